//! Where each unit of a buffer goes on the screen.

use std::borrow::Cow;
use std::ops::Range;

use prill_view::{Theme, width};
use ratatui::layout::Position;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::buffer::Buffer;

const TAB_COLUMNS: &str = "    ";

/// Rows for the screen, and where among them the terminal's cursor belongs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Drawn {
    pub lines: Vec<Line<'static>>,
    pub caret: Option<Position>,
}

pub(super) struct Cell<'a> {
    pub bytes: Range<usize>,
    pub shown: Cow<'a, str>,
    pub width: usize,
    is_chip: bool,
}

/// The cells of one line of `buffer`, none wider than `room`.
pub(super) fn cells(buffer: &Buffer, line: Range<usize>, room: usize) -> impl Iterator<Item = Cell<'_>> {
    buffer.units(line).into_iter().map(move |(bytes, is_chip)| {
        let shown = match &buffer.text()[bytes.clone()] {
            "\t" => TAB_COLUMNS.into(),
            unit => prill_text::printable(unit),
        };
        let shown = if width(&shown) > room { prill_view::clip(&shown, room).into() } else { shown };
        Cell { bytes, width: width(&shown), shown, is_chip }
    })
}

struct Row<'a> {
    cells: Vec<Cell<'a>>,
    /// The last place in it that the caret can take.
    last: usize,
}

pub(super) struct Layout<'a> {
    rows: Vec<Row<'a>>,
    /// The row and the column.
    pub caret: (usize, usize),
}

impl<'a> Layout<'a> {
    /// Wraps between words. The last of the `columns` is kept for a space or the caret.
    pub fn new(buffer: &'a Buffer, columns: usize) -> Self {
        let room = columns.saturating_sub(1).max(1);
        let (mut rows, mut start) = (Vec::new(), 0);
        for text in buffer.text().split('\n') {
            let (mut row, mut used) = (Vec::<Cell>::new(), 0);
            for cell in cells(buffer, start..start + text.len(), room) {
                while used + cell.width > room + usize::from(cell.shown == " ") {
                    let cut =
                        row.iter().rposition(|cell| cell.shown == " ").map_or(row.len(), |blank| blank + 1);
                    let word = row.split_off(cut);
                    used = word.iter().map(|cell| cell.width).sum();
                    let last = row.last().map_or(start, |cell| cell.bytes.start);
                    rows.push(Row { cells: std::mem::replace(&mut row, word), last });
                }
                used += cell.width;
                row.push(cell);
            }
            if used > room {
                rows.push(Row { last: start + text.len() - 1, cells: std::mem::take(&mut row) });
            }
            rows.push(Row { cells: row, last: start + text.len() });
            start += text.len() + 1;
        }
        let caret = buffer.caret();
        let index = rows.iter().position(|row| caret <= row.last).unwrap_or(0);
        let before = rows[index].cells.iter().filter(|cell| cell.bytes.start < caret);
        Self { caret: (index, before.map(|cell| cell.width).sum()), rows }
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    /// The place in the text that is nearest to `column` of `row`.
    pub fn place(&self, row: usize, column: usize) -> Option<usize> {
        let (row, mut used) = (self.rows.get(row)?, 0);
        let under = row.cells.iter().find(|cell| {
            used += cell.width;
            used > column
        });
        Some(under.map_or(row.last, |cell| cell.bytes.start))
    }

    pub fn spans(&self, row: usize, theme: &Theme) -> Vec<Span<'static>> {
        let runs = self.rows[row].cells.chunk_by(|left, right| left.is_chip == right.is_chip);
        runs.map(|run| {
            let style = if run[0].is_chip {
                Style::new().fg(theme.accent).bold()
            } else {
                Style::new().fg(theme.text)
            };
            Span::styled(run.iter().map(|cell| cell.shown.as_ref()).collect::<String>(), style)
        })
        .collect()
    }
}

pub(crate) fn position(column: usize, row: usize) -> Position {
    Position::new(column.try_into().unwrap_or(u16::MAX), row.try_into().unwrap_or(u16::MAX))
}

/// The first row of a window of `height` rows that shows `row`, moved as little as may be from `top`.
pub(crate) fn scrolled(top: usize, row: usize, height: usize, total: usize) -> usize {
    top.min(total.saturating_sub(height)).clamp((row + 1).saturating_sub(height.max(1)), row)
}
