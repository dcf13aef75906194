//! Carries the difference between the old and the new text over to the place that matched, so that
//! whatever the model did not mean to change keeps the file's own spelling.

use std::ops::Range;
use std::time::Instant;

use prill_text::{DIFF_TIME, DiffOp, DiffTag, Line, LineBreaks, Splice, diff_until};

use super::edges::{self, LINE_REACH};
use super::indent::Indents;
use super::locate::{Tolerance, margins, pieces};
use super::style::Style;

pub struct Rewrite<'a> {
    text: &'a str,
    breaks: LineBreaks,
    /// The file's commonest line ending, if it has any.
    usual_ending: Option<&'static str>,
    /// Only after a loose match, since new text is otherwise taken as it is.
    style: Option<Style>,
    old: Vec<Line<'a>>,
    new: Vec<Line<'a>>,
    ops: Vec<DiffOp>,
    tolerance: Tolerance,
    deadline: Instant,
}

impl<'a> Rewrite<'a> {
    pub fn new(text: &'a str, old: &'a str, new: &'a str, tolerance: Tolerance) -> Self {
        let breaks = LineBreaks::of(text);
        let style = (tolerance == Tolerance::Loose)
            .then(|| Style::of(text, breaks).or_else(|| Style::of(new, breaks)).unwrap_or_default());
        let (old, new): (Vec<_>, Vec<_>) = (breaks.split(old).collect(), breaks.split(new).collect());
        let deadline = Instant::now() + DIFF_TIME;
        let texts = |lines: &[Line<'a>]| lines.iter().map(|line| line.text).collect::<Vec<_>>();
        let ops = diff_until(&texts(&old), &texts(&new), deadline);
        Self { text, breaks, usual_ending: usual_ending(text), style, old, new, ops, tolerance, deadline }
    }

    /// `None` if it is not clear how the new lines, or the line after them, are to be indented.
    pub fn at(&self, place: Range<usize>) -> Option<Vec<Splice>> {
        let Some(style) = self.style else {
            return self.splices(&self.lines(place), |index, _| Some(margins(self.new[index].text).0.into()));
        };
        let (place, around) = edges::widen(self.text, place, self.breaks);
        if edges::joins_next_line(self.text, &place, &self.new, self.breaks) {
            return None;
        }
        let real = self.lines(place);
        let indents = Indents::new(style, [&real, &self.old], &self.new, &around)?;
        let starts_inside = around.outer_margin.is_some();
        self.splices(&real, |index, replaced| {
            let new = self.new[index];
            let same = replaced.filter(|&at| {
                let (before, after) = (margins(self.old[at].text), margins(new.text));
                let has_moved = starts_inside && (at == 0) != (index == 0);
                // A blank line that loses its ending would pass its white space on to the next.
                let is_cut = after.1.is_empty() && new.ending.is_empty() && !real[at].ending.is_empty();
                !has_moved && !is_cut && before.0 == after.0 && before.1.is_empty() == after.1.is_empty()
            });
            indents.margin(index, same.map(|at| margins(real[at].text).0))
        })
    }

    fn lines(&self, place: Range<usize>) -> Vec<Line<'a>> {
        let shift = |line: Line<'a>| Line { start: place.start + line.start, ..line };
        self.breaks.split(&self.text[place.clone()]).map(shift).collect()
    }

    /// `margin` is given the index of a new line, and of the old one that it replaces.
    fn splices(
        &self,
        real: &[Line<'a>],
        margin: impl Fn(usize, Option<usize>) -> Option<String>,
    ) -> Option<Vec<Splice>> {
        let end = real.last().map(|line| line.start + line.text.len())?;
        let start_of = |index: usize| real.get(index).map_or(end, |line| line.start);
        let mut splices = Vec::new();
        let (mut old_at, mut new_at) = (0, 0);
        for op in &self.ops {
            let (old_end, new_end) = (old_at + op.old_range().len(), new_at + op.new_range().len());
            while old_at < old_end && new_at < new_end {
                let (real, old, new) = (real[old_at], self.old[old_at], self.new[new_at]);
                let (present, wanted) = (margins(real.text).0, margin(new_at, Some(old_at))?);
                if present != wanted {
                    push(&mut splices, real.start..real.start + present.len(), &wanted);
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
                let text = [&margin(index, None)?, body, trailing, ending].concat();
                push(&mut splices, start_of(old_end)..start_of(old_end), &text);
            }
            (old_at, new_at) = (old_end, new_end);
        }
        Some(splices)
    }

    /// The ending for a line that the file does not have yet: the next one from the offset `near`.
    fn ending(&self, line: Line<'a>, near: usize) -> &'a str {
        if line.ending.is_empty() {
            return "";
        }
        let next = self.breaks.split(prill_text::head(&self.text[near..], LINE_REACH)).next();
        let next = next.map(|line| line.ending).filter(|ending| !ending.is_empty());
        next.or(self.usual_ending).unwrap_or(line.ending)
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
        for op in diff_until(&old, &new, self.deadline) {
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
