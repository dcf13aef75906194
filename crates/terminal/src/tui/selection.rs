//! Text that is selected with the mouse. It is held by places in the transcript, so it stays on its
//! text while that scrolls.

use std::ops::Range;

use prill_view::{Block, Row, width};
use unicode_segmentation::UnicodeSegmentation;

use super::viewport::{Place, Viewport};

/// A row, and a column in it.
pub(super) type Point = (Place, usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Selection {
    pub anchor: Point,
    pub head: Point,
}

impl Selection {
    /// The word, path or address at `point`.
    pub fn word(row: &Row, (place, column): Point) -> Option<Self> {
        let is_border =
            |text: &str| text.starts_with(|c: char| c.is_whitespace() || "\"'`()[]{}<>,;│".contains(c));
        let mut word = 0..0;
        for grapheme in row.shown().graphemes(true) {
            word.end += width(grapheme);
            if is_border(grapheme) {
                if word.end > column {
                    word.end -= width(grapheme);
                    break;
                }
                word.start = word.end;
            }
        }
        word.contains(&column).then(|| Self { anchor: (place, word.start), head: (place, word.end - 1) })
    }

    fn ends(self) -> (Point, Point) {
        (self.anchor.min(self.head), self.anchor.max(self.head))
    }

    /// What is selected of the row at `place`.
    pub fn columns(self, place: Place) -> Option<Range<usize>> {
        let (first, last) = self.ends();
        let start = if place == first.0 { first.1 } else { 0 };
        let end = if place == last.0 { last.1 + 1 } else { usize::MAX };
        (first.0..=last.0).contains(&place).then_some(start..end)
    }

    /// Without gutters, and with wrapped lines joined.
    pub fn text(self, blocks: &[Block], viewport: &mut Viewport) -> String {
        let (first, last) = self.ends();
        let mut selected = Vec::new();
        for block in first.0.block..=last.0.block {
            let rows = viewport.rows(blocks, block).iter().enumerate();
            selected.extend(
                rows.filter_map(|(row, text)| {
                    self.columns(Place { block, row }).map(|at| (text.clone(), at))
                }),
            );
        }
        prill_view::copy(selected.iter().map(|(row, columns)| (row, columns.clone())))
    }
}
