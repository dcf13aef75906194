//! Finding text in the transcript, from the end towards the start.

use std::ops::Range;

use prill_view::{Block, Row, Transcript, width};
use unicode_segmentation::UnicodeSegmentation;

use super::viewport::{Place, Viewport};
use crate::composer::Field;

/// The columns that a match has in each of its rows; it has several if it is wrapped.
pub(super) type Match = Vec<(usize, Range<usize>)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Earlier,
    Later,
}

impl Way {
    /// The indices below `count` that lie this way of `from`, the nearest first.
    pub fn beyond(self, from: usize, count: usize) -> Box<dyn Iterator<Item = usize>> {
        match self {
            Self::Earlier => Box::new((0..from.min(count)).rev()),
            Self::Later => Box::new(from + 1..count),
        }
    }
}

#[derive(Default)]
pub(super) struct Search {
    pub field: Field,
    /// A block, and which of its matches.
    pub current: Option<(usize, usize)>,
    /// The block that was expanded to show a match, and folds again when the search moves on.
    opened: Option<usize>,
    /// The matches of the blocks on the screen, with the revision and the width that they hold for.
    known: Vec<((usize, u64, usize), Vec<Match>)>,
}

impl Search {
    pub fn needle(&self) -> String {
        self.field.text().to_lowercase()
    }

    /// Starts again from the end, since the text to find has changed.
    pub fn restart(&mut self, transcript: &mut Transcript, viewport: &mut Viewport) {
        (self.current, self.known) = (None, Vec::new());
        self.step(Way::Earlier, transcript, viewport);
    }

    /// So many blocks have been put before the others, and may hold what was not found.
    pub fn shift(&mut self, added: usize, transcript: &mut Transcript, viewport: &mut Viewport) {
        let current = self.current.iter_mut().map(|(block, _)| block);
        current.chain(&mut self.opened).for_each(|block| *block += added);
        self.known.clear();
        if self.current.is_none() {
            self.restart(transcript, viewport);
        }
    }

    /// Goes to the next match, and round to the other end after the last.
    pub fn step(&mut self, way: Way, transcript: &mut Transcript, viewport: &mut Viewport) {
        let (needle, count) = (self.needle(), transcript.blocks().len());
        if let Some((block, index)) = self.current {
            let matches = find(viewport.rows(transcript.blocks(), block), &needle);
            if let Some(next) = way.beyond(index, matches.len()).next() {
                return self.show(block, next, &matches, transcript, viewport);
            }
        }
        self.opened.take().into_iter().for_each(|block| transcript.toggle(block));
        let from = self.current.take().map_or(count, |(block, _)| block);
        if needle.trim().is_empty() {
            return;
        }
        let again: Box<dyn Iterator<Item = usize>> = match way {
            Way::Earlier => Box::new((from..count).rev()),
            Way::Later => Box::new(0..count.min(from + 1)),
        };
        for block in way.beyond(from, count).chain(again) {
            let matches = self.open(block, &needle, transcript, viewport);
            if let Some(last) = matches.len().checked_sub(1) {
                let index = if way == Way::Earlier { last } else { 0 };
                return self.show(block, index, &matches, transcript, viewport);
            }
        }
    }

    /// The matches in a block that is on the screen.
    pub fn matches(&mut self, blocks: &[Block], block: usize, viewport: &mut Viewport) -> &[Match] {
        let key = (block, blocks[block].revision, viewport.width());
        let at = self.known.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
            let is_shown = |block| viewport.shown().iter().any(|place| place.block == block);
            self.known.retain(|((known, ..), _)| *known != block && is_shown(*known));
            self.known.push((key, find(viewport.rows(blocks, block), &self.needle())));
            self.known.len() - 1
        });
        &self.known[at].1
    }

    /// A block's matches. It is expanded if that shows more of them.
    fn open(
        &mut self,
        index: usize,
        needle: &str,
        transcript: &mut Transcript,
        viewport: &mut Viewport,
    ) -> Vec<Match> {
        let block = &transcript.blocks()[index];
        if !may_hold(&block.text(), needle) {
            return Vec::new();
        }
        let shown = find(viewport.rows(transcript.blocks(), index), needle);
        if block.can_expand() && !block.is_expanded {
            transcript.toggle(index);
            let all = find(viewport.rows(transcript.blocks(), index), needle);
            if all.len() > shown.len() {
                self.opened = Some(index);
                return all;
            }
            transcript.toggle(index);
        }
        shown
    }

    fn show(
        &mut self,
        block: usize,
        index: usize,
        matches: &[Match],
        transcript: &Transcript,
        viewport: &mut Viewport,
    ) {
        self.current = Some((block, index));
        let row = matches[index].first().map_or(0, |(row, _)| *row);
        viewport.reveal(transcript.blocks(), Place { block, row });
    }
}

/// Rules a block out without laying it out. Only letters and digits count, since Markdown's marks are
/// in the source and not on the screen.
fn may_hold(source: &str, needle: &str) -> bool {
    let letters = |text: &str| text.chars().filter(|letter| letter.is_alphanumeric()).collect::<String>();
    match letters(needle) {
        wanted if wanted.is_empty() => source.contains(needle.trim()),
        wanted => letters(&source.to_lowercase()).contains(&wanted),
    }
}

/// Where `needle`, which is in lower case, shows in `rows`.
fn find(rows: &[Row], needle: &str) -> Vec<Match> {
    if needle.trim().is_empty() {
        return Vec::new();
    }
    // The text as it was before wrapping, and where each grapheme of it starts and is shown.
    let (mut text, mut cells) = (String::new(), Vec::new());
    for (index, row) in rows.iter().enumerate() {
        let mut column = 0;
        for grapheme in row.shown().graphemes(true) {
            let columns = column..column + width(grapheme);
            column = columns.end;
            if columns.start >= row.gutter {
                cells.push((text.len(), index, columns));
                text.extend(grapheme.chars().flat_map(char::to_lowercase));
            }
        }
        text += &row.soft_break.map_or("\n".to_owned(), |spaces| " ".repeat(spaces));
    }
    let found = text.match_indices(needle).map(|(start, _)| {
        let first = cells.partition_point(|cell| cell.0 < start);
        let within = &cells[first..cells.partition_point(|cell| cell.0 < start + needle.len())];
        let runs = within.chunk_by(|left, right| left.1 == right.1);
        runs.map(|run| (run[0].1, run[0].2.start..run[run.len() - 1].2.end)).collect()
    });
    found.filter(|found: &Match| !found.is_empty()).collect()
}
