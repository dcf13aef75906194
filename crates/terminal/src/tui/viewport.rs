//! The part of the transcript that is on the screen. Only blocks near it are ever laid out, so no
//! step here depends on how long the conversation is.

use std::collections::HashMap;

use prill_view::{Block, BlockView, Options, Row, Theme};

/// Past this many blocks, the rows of those that are off the screen are dropped.
const KEPT_BLOCKS: usize = 400;

/// A row of the transcript.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub block: usize,
    pub row: usize,
}

impl Place {
    pub fn start_of(block: usize) -> Self {
        Self { block, row: 0 }
    }
}

#[derive(Default)]
pub(super) struct Viewport {
    pub theme: Theme,
    pub options: Options,
    width: usize,
    height: usize,
    /// `None` while it follows the end.
    top: Option<Place>,
    shown: Vec<Place>,
    has_more_below: bool,
    views: HashMap<usize, BlockView>,
}

impl Viewport {
    pub fn new(theme: Theme, options: Options) -> Self {
        Self { theme, options, ..Self::default() }
    }

    /// The blocks have been replaced.
    pub fn reset(&mut self) {
        (self.top, self.shown, self.views) = Default::default();
    }

    /// So many blocks have been put before the others. A view of the very start shows the new start.
    pub fn shift(&mut self, added: usize) {
        let top = self.top.iter_mut().filter(|top| **top != Place::default());
        top.chain(&mut self.shown).for_each(|place| place.block += added);
        self.views.clear();
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.height
    }

    /// What the last layout put on each row.
    pub fn shown(&self) -> &[Place] {
        &self.shown
    }

    pub fn has_more_below(&self) -> bool {
        self.has_more_below
    }

    pub fn rows(&mut self, blocks: &[Block], index: usize) -> &[Row] {
        let Some(block) = blocks.get(index) else { return &[] };
        let view = self.views.entry(index).or_default();
        view.update(block, self.width, &self.theme, &self.options);
        view.rows()
    }

    pub fn row(&mut self, blocks: &[Block], place: Place) -> Option<&Row> {
        self.rows(blocks, place.block).get(place.row)
    }

    /// Keeps the same part of the top block in view, although its rows now break elsewhere.
    pub fn set_width(&mut self, blocks: &[Block], width: usize) {
        let Some(top) = self.top.filter(|_| width != self.width) else { return self.width = width };
        let before = self.rows(blocks, top.block).len().max(1);
        self.width = width;
        self.top = Some(Place { row: top.row * self.rows(blocks, top.block).len() / before, ..top });
    }

    /// Works out what is shown. Once the end is in view it is followed again, unless `is_held`.
    pub fn lay_out(&mut self, blocks: &[Block], height: usize, is_held: bool) {
        self.height = height;
        let from_top = self.top.map(|top| self.walk_down(blocks, top, height + 1)).unwrap_or_default();
        self.has_more_below = from_top.len() > height;
        if self.has_more_below {
            self.shown = from_top[..height].to_vec();
        } else {
            self.shown = self.walk_up(blocks, Place::start_of(blocks.len()), height);
            self.top = self.shown.first().copied().filter(|_| is_held);
        }
        if self.views.len() > KEPT_BLOCKS
            && let Some(first) = self.shown.first()
        {
            let near = first.block..first.block + KEPT_BLOCKS / 2;
            self.views.retain(|index, _| near.contains(index));
        }
    }

    pub fn follow(&mut self) {
        self.top = None;
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    /// Keeps the top row where it is while what is below it grows.
    pub fn hold(&mut self) {
        self.top = self.top.or(self.shown.first().copied());
    }

    pub fn go_to(&mut self, top: Place) {
        self.top = Some(top);
    }

    /// Down for a positive count.
    pub fn scroll(&mut self, blocks: &[Block], rows: isize) {
        if rows < 0 {
            self.hold();
        }
        let Some(top) = self.top else { return };
        self.top = match usize::try_from(rows) {
            Ok(rows) => self.walk_down(blocks, top, rows + 1).last().copied(),
            Err(_) => self.walk_up(blocks, top, rows.unsigned_abs()).first().copied().or(Some(top)),
        };
    }

    /// Brings `place` into view, a third of the way down, unless it is there already.
    pub fn reveal(&mut self, blocks: &[Block], place: Place) {
        self.hold();
        let top = self.top.unwrap_or_default();
        if !self.walk_down(blocks, top, self.height.saturating_sub(1)).contains(&place) {
            self.top = self.walk_up(blocks, place, self.height / 3).first().copied().or(Some(place));
        }
    }

    /// Up to `count` rows, from `start` on. A start past the end of a block that shrank is its first row.
    fn walk_down(&mut self, blocks: &[Block], start: Place, count: usize) -> Vec<Place> {
        let mut places = Vec::new();
        for block in start.block..blocks.len() {
            let rows = self.rows(blocks, block).len();
            let first = if block == start.block && start.row < rows { start.row } else { 0 };
            places.extend((first..rows).take(count - places.len()).map(|row| Place { block, row }));
            if places.len() == count {
                break;
            }
        }
        places
    }

    /// Up to `count` rows that end just above `end`, in order.
    fn walk_up(&mut self, blocks: &[Block], end: Place, count: usize) -> Vec<Place> {
        let mut places = Vec::new();
        for block in (0..=end.block).rev() {
            let rows = self.rows(blocks, block).len();
            let rows = if block == end.block { rows.min(end.row) } else { rows };
            places.extend((0..rows).rev().take(count - places.len()).map(|row| Place { block, row }));
            if places.len() == count {
                break;
            }
        }
        places.reverse();
        places
    }

    #[cfg(test)]
    pub fn laid_out_blocks(&self) -> usize {
        self.views.len()
    }
}
