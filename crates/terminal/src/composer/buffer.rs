//! Text with a caret. The caret moves by whole units, and a unit is a grapheme or a chip's marker.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::chips::{self, Chips};
use crate::keys::Action;

const UNDO_STEPS: usize = 200;

/// Edits of one kind in a row are one step of undo, and kills in a row are yanked together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Run {
    #[default]
    None,
    Typing,
    Erasing,
    Killing,
}

#[derive(Debug, Clone, Default)]
struct State {
    text: String,
    caret: usize,
}

#[derive(Debug, Default)]
pub(super) struct Buffer {
    now: State,
    /// Only ever added to, so a marker that is undone or yanked back still has its content.
    pub chips: Chips,
    undone: Vec<State>,
    done: Vec<State>,
    killed: String,
    run: Run,
}

impl Buffer {
    pub fn text(&self) -> &str {
        &self.now.text
    }

    pub fn caret(&self) -> usize {
        self.now.caret
    }

    pub fn before_caret(&self) -> &str {
        &self.now.text[..self.now.caret]
    }

    /// The units of `range`, which starts and ends between units, each with whether it is a chip.
    pub fn units(&self, range: Range<usize>) -> Vec<(Range<usize>, bool)> {
        let (mut units, mut at) = (Vec::new(), range.start);
        let markers = self.chips.markers(&self.now.text[range.clone()]).map(|marker| marker.range);
        for marker in markers.chain(std::iter::once(range.len()..range.len())) {
            let marker = range.start + marker.start..range.start + marker.end;
            let graphemes = self.now.text[at..marker.start].grapheme_indices(true);
            units.extend(graphemes.map(|(start, grapheme)| (at + start..at + start + grapheme.len(), false)));
            at = marker.end;
            units.extend((!marker.is_empty()).then_some((marker, true)));
        }
        units
    }

    /// The line that `at` is in, without its ending.
    pub fn line_at(&self, at: usize) -> Range<usize> {
        let text = &self.now.text;
        text[..at].rfind('\n').map_or(0, |end| end + 1)
            ..text[at..].find('\n').map_or(text.len(), |end| at + end)
    }

    pub fn move_to(&mut self, at: usize) {
        let line = self.line_at(at);
        let inside = self.units(line).into_iter().find(|(unit, _)| unit.start < at && at < unit.end);
        self.now.caret = inside.map_or(at, |(unit, _)| unit.end);
        self.run = Run::None;
    }

    pub fn type_char(&mut self, c: char) {
        if c == ' ' && !self.before_caret().ends_with(' ') {
            self.run = Run::None;
        }
        self.edit(self.caret()..self.caret(), c.encode_utf8(&mut [0; 4]), Run::Typing);
    }

    pub fn insert(&mut self, text: &str) {
        self.replace(self.caret()..self.caret(), text);
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        self.edit(range, text, Run::None);
    }

    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text().len(), text);
    }

    /// As new, but for what was killed last.
    pub fn reset(&mut self) {
        let killed = self.chips.expand(&self.killed, chips::INLINE_BYTES);
        *self = Self { killed, ..Self::default() };
    }

    fn edit(&mut self, range: Range<usize>, text: &str, run: Run) {
        if self.now.text[range.clone()] == *text {
            return self.move_to(range.end);
        }
        if run == Run::None || run != self.run {
            self.done.drain(..self.done.len().saturating_sub(UNDO_STEPS));
            self.done.push(self.now.clone());
        }
        self.undone.clear();
        self.now.text.replace_range(range.clone(), text);
        self.move_to(range.start + text.len());
        self.run = run;
    }

    /// Carries out a readline action. False if `action` is none.
    pub fn apply(&mut self, action: Action) -> bool {
        let (caret, line) = (self.caret(), self.line_at(self.caret()));
        match action {
            Action::Left => self.move_to(self.previous(caret)),
            Action::Right => self.move_to(self.next(caret)),
            Action::WordLeft => self.move_to(self.word_start(is_word)),
            Action::WordRight => self.move_to(self.word_end()),
            Action::LineStart => self.move_to(line.start),
            Action::LineEnd => self.move_to(line.end),
            Action::Backspace => self.edit(self.previous(caret)..caret, "", Run::Erasing),
            Action::Delete => self.edit(caret..self.next(caret), "", Run::Erasing),
            Action::KillWordBack => self.kill(self.word_start(is_word)..caret),
            Action::KillToBlank => self.kill(self.word_start(|unit| !unit.trim().is_empty())..caret),
            Action::KillWord => self.kill(caret..self.word_end()),
            Action::KillToStart => self.kill(line.start.min(self.previous(caret))..caret),
            Action::KillToEnd => self.kill(caret..line.end.max(self.next(caret))),
            Action::Yank => self.insert(&self.killed.clone()),
            Action::Transpose => self.transpose(line),
            Action::Undo | Action::Redo => self.travel(action == Action::Undo),
            _ => return false,
        }
        true
    }

    fn previous(&self, at: usize) -> usize {
        let units = self.units(self.line_at(at).start..at);
        units.last().map_or(at.saturating_sub(1), |(unit, _)| unit.start)
    }

    fn next(&self, at: usize) -> usize {
        let units = self.units(at..self.line_at(at).end);
        units.first().map_or((at + 1).min(self.text().len()), |(unit, _)| unit.end)
    }

    fn word_start(&self, belongs: impl Fn(&str) -> bool) -> usize {
        self.word_among(self.units(0..self.caret()).into_iter().rev(), belongs).map_or(0, |unit| unit.start)
    }

    fn word_end(&self) -> usize {
        let end = self.text().len();
        self.word_among(self.units(self.caret()..end).into_iter(), is_word).map_or(end, |unit| unit.end)
    }

    /// The last unit of the first word.
    fn word_among(
        &self,
        units: impl Iterator<Item = (Range<usize>, bool)>,
        belongs: impl Fn(&str) -> bool,
    ) -> Option<Range<usize>> {
        let belongs = |unit: &Range<usize>| belongs(&self.text()[unit.clone()]);
        units.map(|(unit, _)| unit).skip_while(|unit| !belongs(unit)).take_while(belongs).last()
    }

    fn kill(&mut self, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        if self.run != Run::Killing {
            self.killed.clear();
        }
        let at = if range.start < self.caret() { 0 } else { self.killed.len() };
        self.killed.insert_str(at, &self.now.text[range.clone()]);
        self.run = Run::None;
        self.edit(range, "", Run::Killing);
    }

    fn transpose(&mut self, line: Range<usize>) {
        let middle = if self.caret() == line.end { self.previous(line.end) } else { self.caret() };
        if middle > line.start {
            let (start, end) = (self.previous(middle), self.next(middle));
            self.replace(start..end, &[&self.text()[middle..end], &self.text()[start..middle]].concat());
        }
    }

    fn travel(&mut self, is_back: bool) {
        let (from, to) =
            if is_back { (&mut self.done, &mut self.undone) } else { (&mut self.undone, &mut self.done) };
        if let Some(state) = from.pop() {
            to.push(std::mem::replace(&mut self.now, state));
        }
        self.run = Run::None;
    }
}

fn is_word(unit: &str) -> bool {
    unit.chars().any(|c| c.is_alphanumeric() || c == '_')
}
