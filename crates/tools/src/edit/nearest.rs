//! The lines to show when a match fails.

use std::collections::HashSet;
use std::ops::Range;

use prill_text::{LineBreaks, window};

const MAX_LINES: usize = 12;
const MAX_LINE_BYTES: usize = 200;
const MIN_LIKENESS: f64 = 0.2;

/// The stretch of `text` that shares the most three-byte runs with `old`, and a line on either side.
pub fn lines(text: &str, old: &str, breaks: LineBreaks) -> Vec<(usize, String)> {
    let old: Vec<&str> = breaks.split(old.trim()).map(|line| line.text).take(MAX_LINES - 2).collect();
    let wanted: HashSet<&[u8]> = old.iter().flat_map(|line| runs(line)).collect();
    let wanted_count: usize = old.iter().map(|line| runs(line).count()).sum();
    let lines = || breaks.split(text).filter(|line| line.start < text.len()).map(|line| line.text);
    let count = |line| (runs(line).filter(|run| wanted.contains(run)).count(), runs(line).count());
    let counts: Vec<(usize, usize)> = lines().map(count).collect();

    let likeness = |stretch: &[(usize, usize)]| {
        let (shared, all) = stretch.iter().fold((0, 0), |sum, line| (sum.0 + line.0, sum.1 + line.1));
        2.0 * shared.min(wanted_count) as f64 / (all + wanted_count).max(1) as f64
    };
    let stretches = counts.windows(old.len().min(counts.len()).max(1)).map(likeness).enumerate();
    let best = stretches.rev().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, score)| *score >= MIN_LIKENESS);
    let Some((first, _)) = best else { return Vec::new() };
    numbered(text, first..first + old.len(), breaks)
}

/// The lines that `place` is in, and a line on either side.
pub fn around(text: &str, place: &Range<usize>, breaks: LineBreaks) -> Vec<(usize, String)> {
    let first = breaks.split(&text[..place.start]).count() - 1;
    let count = breaks.split(text[place.clone()].trim_end()).take(MAX_LINES - 2).count();
    numbered(text, first..first + count, breaks)
}

fn numbered(text: &str, indexes: Range<usize>, breaks: LineBreaks) -> Vec<(usize, String)> {
    let lines = breaks.split(text).filter(|line| line.start < text.len()).enumerate();
    let shown = lines.take(indexes.end + 1).skip(indexes.start.saturating_sub(1));
    shown.map(|(index, line)| (index + 1, window(line.text, 0, MAX_LINE_BYTES))).collect()
}

fn runs(line: &str) -> impl Iterator<Item = &[u8]> {
    line.trim().as_bytes().windows(3)
}
