//! Keeps an edit from reaching the lines on either side of its match.

use std::ops::Range;

use prill_text::{Line, LineBreaks, head, tail};

use super::indent::Surroundings;
use super::locate::margins;

/// Bounded, so that many matches in one huge line do not each search the rest of it.
pub const LINE_REACH: usize = 1000;

/// The old and the new text for a loose match. White space after the old text's last line ending is
/// the next line's margin, which is not the edit's to change.
pub fn without_next_margin<'a>(old: &'a str, new: &'a str, breaks: LineBreaks) -> (&'a str, &'a str) {
    match whole_lines(old, breaks) {
        Some(old) => (old, whole_lines(new, breaks).unwrap_or(new)),
        None => (old, new),
    }
}

/// Widens a loose match that starts with the first text of a line to the start of that line.
pub fn widen<'a>(text: &'a str, place: Range<usize>, breaks: LineBreaks) -> (Range<usize>, Surroundings<'a>) {
    let (margin, body, _) = margins(line_before(text, place.start, breaks));
    let found = &text[place.clone()];
    let starts_line = body.is_empty() && (margin.is_empty() || !first_line(found, breaks).trim().is_empty());
    let rest = first_line(head(&text[place.end..], LINE_REACH), breaks);
    let runs_on = whole_lines(found, breaks).is_none() && !rest.trim().is_empty();
    let start = if starts_line { place.start - margin.len() } else { place.start };
    (start..place.end, Surroundings { outer_margin: (!starts_line).then_some(margin), runs_on })
}

/// Whether the line after the match would end up behind the new text, or behind what precedes it.
pub fn joins_next_line(text: &str, place: &Range<usize>, new: &[Line], breaks: LineBreaks) -> bool {
    let ends_line = || match new {
        [only] if only.text.is_empty() => line_before(text, place.start, breaks).is_empty(),
        lines => lines.last().is_some_and(|last| last.text.is_empty()),
    };
    place.end < text.len() && whole_lines(&text[place.clone()], breaks).is_some() && !ends_line()
}

/// Whether deleting exactly `place` would hand the margin before it to the line after it.
pub fn strands_margin(text: &str, place: &Range<usize>, breaks: LineBreaks) -> bool {
    let (margin, body, _) = margins(line_before(text, place.start, breaks));
    let found = &text[place.clone()];
    let takes_other_margin = whole_lines(found, breaks).is_some_and(|lines| &found[lines.len()..] != margin);
    let is_indented_text = body.is_empty() && !margin.is_empty() && !found.trim().is_empty();
    is_indented_text && takes_other_margin && place.end < text.len()
}

/// `text` up to its last line ending, if only white space follows that.
fn whole_lines(text: &str, breaks: LineBreaks) -> Option<&str> {
    let last = breaks.split(text).last()?;
    last.text.trim().is_empty().then(|| &text[..last.start])
}

fn first_line(text: &str, breaks: LineBreaks) -> &str {
    breaks.split(text).next().map_or("", |line| line.text)
}

fn line_before(text: &str, offset: usize, breaks: LineBreaks) -> &str {
    let ends_line = |c| c == '\n' || c == '\r' && breaks == LineBreaks::Return;
    tail(&text[..offset], LINE_REACH).rsplit(ends_line).next().unwrap_or("")
}
