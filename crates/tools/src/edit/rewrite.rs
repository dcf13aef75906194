//! Carries the difference between the old and the new text over to the place that matched, so that
//! whatever the model did not mean to change keeps the file's own spelling.

use std::ops::Range;
use std::time::Instant;

use prill_text::{Line, LineBreaks, Splice};
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use super::indent::Indents;
use super::locate::{Tolerance, margins, pieces};
use crate::diff::TIME_LIMIT;

/// Bounded, so that many matches in one huge line do not each search the rest of it.
const ENDING_REACH: usize = 1000;

pub struct Rewrite<'a> {
    text: &'a str,
    breaks: LineBreaks,
    /// The file's commonest line ending, if it has any.
    usual_ending: Option<&'static str>,
    is_tabbed: bool,
    old: Vec<Line<'a>>,
    new: Vec<Line<'a>>,
    ops: Vec<DiffOp>,
    tolerance: Tolerance,
    deadline: Instant,
}

impl<'a> Rewrite<'a> {
    pub fn new(text: &'a str, old: &'a str, new: &'a str, tolerance: Tolerance) -> Self {
        let breaks = LineBreaks::of(text);
        let (old, new): (Vec<_>, Vec<_>) = (breaks.split(old).collect(), breaks.split(new).collect());
        let deadline = Instant::now() + TIME_LIMIT;
        let texts = |lines: &[Line<'a>]| lines.iter().map(|line| line.text).collect::<Vec<_>>();
        let ops = capture_diff_slices_deadline(Algorithm::Myers, &texts(&old), &texts(&new), Some(deadline));
        let is_tabbed = text.matches("\n\t").count() > text.matches("\n  ").count();
        Self { text, breaks, usual_ending: usual_ending(text), is_tabbed, old, new, ops, tolerance, deadline }
    }

    pub fn at(&self, place: Range<usize>) -> Vec<Splice> {
        let shift = |line: Line<'a>| Line { start: place.start + line.start, ..line };
        let real: Vec<Line> = self.breaks.split(&self.text[place.clone()]).map(shift).collect();
        let start_of = |index: usize| real.get(index).map_or(place.end, |line| line.start);
        // Then the first line's indentation is before the match, and stays for whichever line comes first.
        let starts_inside = place.start > 0 && !self.text[..place.start].ends_with(['\n', '\r']);
        let indents = self.indents(&real, starts_inside);
        let indentation = |index: usize| match margins(self.new[index].text) {
            (leading, "", _) => indents.known(leading),
            (leading, ..) if starts_inside && index == 0 => indents.added(leading),
            (leading, ..) => indents.translate(leading),
        };

        let mut splices = Vec::new();
        let (mut old_at, mut new_at) = (0, 0);
        for op in &self.ops {
            let (old_end, new_end) = (old_at + op.old_range().len(), new_at + op.new_range().len());
            while old_at < old_end && new_at < new_end {
                let (real, old, new) = (real[old_at], self.old[old_at], self.new[new_at]);
                let (before, after) = (margins(old.text), margins(new.text));
                let has_moved = starts_inside && (old_at == 0) != (new_at == 0);
                if has_moved || before.0 != after.0 || before.1.is_empty() != after.1.is_empty() {
                    push(
                        &mut splices,
                        real.start..real.start + margins(real.text).0.len(),
                        &indentation(new_at),
                    );
                }
                self.change_line(real, old.text, new.text, &mut splices);
                if real.ending.is_empty() != new.ending.is_empty() {
                    let end = real.start + real.text.len();
                    push(&mut splices, end..end + real.ending.len(), self.ending(new, end));
                }
                (old_at, new_at) = (old_at + 1, new_at + 1);
            }
            push(&mut splices, start_of(old_at)..start_of(old_end), "");
            let neighbour = real[old_at.saturating_sub(1)];
            for index in new_at..new_end {
                let (_, body, trailing) = margins(self.new[index].text);
                let ending = self.ending(self.new[index], neighbour.start + neighbour.text.len());
                let text = [&indentation(index), body, trailing, ending].concat();
                push(&mut splices, start_of(old_end)..start_of(old_end), &text);
            }
            (old_at, new_at) = (old_end, new_end);
        }
        splices
    }

    /// The ending for a line that the file does not have yet: the next one from the offset `near`.
    fn ending(&self, line: Line<'a>, near: usize) -> &'a str {
        if line.ending.is_empty() {
            return "";
        }
        let next = self.breaks.split(prill_text::head(&self.text[near..], ENDING_REACH)).next();
        let next = next.map(|line| line.ending).filter(|ending| !ending.is_empty());
        next.or(self.usual_ending).unwrap_or(line.ending)
    }

    fn indents(&self, real: &[Line<'a>], skips_first: bool) -> Indents<'a> {
        if self.tolerance == Tolerance::Exact {
            return Indents::default();
        }
        let lines = self.old.iter().zip(real).skip(usize::from(skips_first));
        let pairs = lines.filter(|(old, _)| !old.text.trim().is_empty());
        Indents::new(pairs.map(|(old, real)| (margins(old.text).0, margins(real.text).0)), self.is_tabbed)
    }

    /// Changes what comes after the indentation. `real` is the file's form of the line `old`.
    fn change_line(&self, real: Line, old: &str, new: &str, splices: &mut Vec<Splice>) {
        let start = real.start;
        let (real, old, new) = (margins(real.text), margins(old), margins(new));
        let body = start + real.0.len()..start + real.0.len() + real.1.len();
        match old.1 == new.1 {
            true => {}
            false if real.1 == old.1 && real.1.is_ascii() => push(splices, body.clone(), new.1),
            false => self.change_body(body.clone(), old.1, new.1, splices),
        }
        if new.2 != old.2 {
            push(splices, body.end..body.end + real.2.len(), new.2);
        }
    }

    /// Goes character by character, to keep curly quotes and stray bytes beside the change.
    fn change_body(&self, body: Range<usize>, old: &str, new: &str, splices: &mut Vec<Splice>) {
        let split =
            |text| pieces(text, self.tolerance).map(move |(_, range)| &text[range]).collect::<Vec<&str>>();
        let (real, old, new) = (split(&self.text[body.clone()]), split(old), split(new));
        let (mut real, mut added) = (real.iter(), new.iter().copied());
        let mut at = body.start;
        for op in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(self.deadline)) {
            let end = at + real.by_ref().take(op.old_range().len()).map(|piece| piece.len()).sum::<usize>();
            let text: String = added.by_ref().take(op.new_range().len()).collect();
            if op.tag() != DiffTag::Equal {
                push(splices, at..end, &text);
            }
            at = end;
        }
    }
}

fn push(splices: &mut Vec<Splice>, range: Range<usize>, text: &str) {
    match splices.last_mut() {
        _ if range.is_empty() && text.is_empty() => {}
        Some(last) if last.range.end == range.start => {
            last.range.end = range.end;
            last.text.push_str(text);
        }
        _ => splices.push(Splice { range, text: text.into() }),
    }
}

fn usual_ending(text: &str) -> Option<&'static str> {
    match (text.matches('\n').count(), text.matches("\r\n").count()) {
        (0, _) => text.contains('\r').then_some("\r"),
        (all, with_return) if with_return * 2 > all => Some("\r\n"),
        _ => Some("\n"),
    }
}
