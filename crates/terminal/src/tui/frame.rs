//! One picture of the screen, and what it takes to get there from the last one.

use std::io::{self, Write};
use std::ops::Range;

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::Line;

/// One row of the screen.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Strip {
    pub line: Line<'static>,
    /// Styles that are laid over these columns, such as a selection's.
    pub marks: Vec<(Range<usize>, Style)>,
}

impl From<Line<'static>> for Strip {
    fn from(line: Line<'static>) -> Self {
        Self { line, marks: Vec::new() }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Frame {
    pub columns: u16,
    /// Blank columns on each side, which strips and the caret do not count.
    pub margin: u16,
    pub base: Style,
    pub strips: Vec<Strip>,
    pub caret: Option<Position>,
}

impl Frame {
    pub fn cells(&self, y: u16) -> Buffer {
        let mut cells = Buffer::empty(Rect::new(0, y, self.columns, 1));
        let Strip { line, marks } = &self.strips[usize::from(y)];
        let inner = Rect::new(self.margin, y, self.columns - 2 * self.margin, 1);
        cells.set_line(inner.x, y, line, inner.width);
        for (x, cell) in (0..).zip(&mut cells.content) {
            let band = line.style.bg.filter(|_| inner.contains(Position::new(x, y)));
            let or = |own, under: Option<Color>| under.filter(|_| own == Color::Reset).unwrap_or(own);
            (cell.fg, cell.bg) = (or(cell.fg, self.base.fg), or(or(cell.bg, band), self.base.bg));
        }
        for (columns, style) in marks {
            let [start, end] = [columns.start, columns.end].map(|x| x.min(inner.width.into()) as u16);
            cells.set_style(Rect::new(inner.x + start, y, end.saturating_sub(start), 1), *style);
        }
        cells
    }
}

/// Knows what the terminal shows. A row that has not changed costs one comparison.
#[derive(Default)]
pub(super) struct Painter {
    shown: Frame,
    cells: Vec<Buffer>,
}

impl Painter {
    /// What to write so that the terminal shows `frame`; nothing if it does already.
    pub fn paint(&mut self, frame: Frame) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        if frame == self.shown {
            return Ok(out);
        }
        out.extend(b"\x1b[?25l");
        let shape = |frame: &Frame| (frame.columns, frame.strips.len());
        let is_new = shape(&frame) != shape(&self.shown);
        if is_new {
            out.extend(b"\x1b[2J");
            let blank = |y| Buffer::empty(Rect::new(0, y as u16, frame.columns, 1));
            self.cells = (0..frame.strips.len()).map(blank).collect();
        }
        let is_all_stale = is_new || frame.base != self.shown.base;
        for (y, shown) in self.cells.iter_mut().enumerate() {
            if is_all_stale || frame.strips[y] != self.shown.strips[y] {
                let cells = frame.cells(y as u16);
                CrosstermBackend::new(&mut out).draw(shown.diff_iter(&cells))?;
                *shown = cells;
            }
        }
        if let Some(caret) = frame.caret {
            write!(out, "\x1b[{};{}H\x1b[?25h", caret.y + 1, caret.x + frame.margin + 1)?;
        }
        self.shown = frame;
        Ok(out)
    }
}
