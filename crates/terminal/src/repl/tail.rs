//! The last rows of the terminal, which are redrawn in place. All that is above them is the
//! terminal's own scrollback, and is never touched again. The cursor only ever moves by steps, so
//! nothing is asked of the terminal and no scrolling region is needed.

use std::fmt::Write;

use prill_view::{Row, width};
use ratatui::layout::Position;

use crate::composer::Drawn;

const ERASE_ROW: &str = "\r\x1b[K";
/// No row is like this, not even a blank one, so each is written again.
const UNKNOWN: &str = "\0";

#[derive(Debug, Default)]
pub(super) struct Tail {
    /// Each row as it was written, and its width.
    shown: Vec<(String, usize)>,
    /// Where the cursor was left among them.
    cursor: Position,
    has_caret: bool,
}

impl Tail {
    /// What to write so that `finished` joins the scrollback, and `live` is below it. `live` must fit
    /// the screen.
    pub fn frame(&mut self, finished: &[Row], live: Drawn) -> String {
        let rows = live.lines.into_iter().map(Row::from);
        let mut rows: Vec<(String, usize)> = rows.map(|row| (row.ansi(), width(&row.shown()))).collect();
        rows.resize(rows.len().max(1), Default::default());
        let last = rows.len() - 1;
        let cursor = live.caret.unwrap_or(crate::composer::position(0, last));
        if finished.is_empty()
            && (&rows, cursor, live.caret.is_some()) == (&self.shown, self.cursor, self.has_caret)
        {
            return String::new();
        }
        let mut out = "\x1b[?25l".to_owned();
        if finished.is_empty() {
            up(&mut out, self.cursor.y.into());
        } else {
            out += &self.erase();
            finished.iter().for_each(|row| out.extend([&row.ansi(), "\r\n"]));
        }
        // With no wrapping, a terminal that has its own idea of an emoji's width cannot shift the rows.
        out += "\x1b[?7l";
        for (index, row) in rows.iter().enumerate() {
            if self.shown.get(index) != Some(row) {
                out.extend([ERASE_ROW, &row.0]);
            }
            out += if index < last { "\r\n" } else { "\r" };
        }
        out += "\x1b[?7h";
        if self.shown.len() > rows.len() {
            erase_below(&mut out);
        }
        up(&mut out, last.saturating_sub(cursor.y.into()));
        if cursor.x > 0 {
            let _ = write!(out, "\x1b[{}C", cursor.x);
        }
        out += if live.caret.is_some() { "\x1b[?25h" } else { "" };
        *self = Self { shown: rows, cursor, has_caret: live.caret.is_some() };
        out
    }

    /// What to write to take the rows away, and leave the cursor where they began.
    pub fn erase(&mut self) -> String {
        let Self { shown, cursor, .. } = std::mem::take(self);
        let mut out = String::new();
        up(&mut out, cursor.y.into());
        out += ERASE_ROW;
        if shown.len() > 1 {
            erase_below(&mut out);
        }
        out
    }

    /// The terminal has wrapped the rows again, to be `columns` wide. Any that it has pushed above its
    /// `screen_rows` are out of reach.
    pub fn rewrapped(&mut self, columns: usize, screen_rows: usize) {
        let columns = columns.max(1);
        let height =
            |rows: &[(String, usize)]| rows.iter().map(|(_, width)| width.div_ceil(columns).max(1)).sum();
        let (above, rest) = self.shown.split_at(usize::from(self.cursor.y).min(self.shown.len()));
        let own: usize = height(&rest[..rest.len().min(1)]);
        let row = height(above) + (usize::from(self.cursor.x) / columns).min(own.saturating_sub(1));
        self.cursor = crate::composer::position(0, row);
        self.shown = vec![(UNKNOWN.to_owned(), 0); height(&self.shown).min(screen_rows)];
    }
}

fn up(out: &mut String, rows: usize) {
    if rows > 0 {
        let _ = write!(out, "\x1b[{rows}A");
    }
}

/// It starts a row down, since tmux takes an erase from the top corner for a clear, and saves the screen.
fn erase_below(out: &mut String) {
    *out += "\r\n\x1b[J\x1b[A";
}

#[cfg(test)]
mod tests {
    use ratatui::text::Line;

    use super::*;

    fn live(rows: usize, columns: usize) -> Drawn {
        Drawn { lines: vec![Line::raw("x".repeat(columns)); rows], caret: Some(Position::new(5, 2)) }
    }

    #[test]
    fn a_frame_that_changes_nothing_writes_nothing() {
        let mut tail = Tail::default();
        assert!(tail.frame(&[], live(3, 9)).contains("xxx"));
        assert_eq!(tail.frame(&[], live(3, 9)), "");
    }

    #[test]
    fn after_a_shrink_it_climbs_the_wrapped_rows_and_does_not_scroll_a_full_screen() {
        let mut tail = Tail::default();
        tail.frame(&[], live(4, 30));
        tail.rewrapped(20, 5);
        let frame = tail.frame(&[], live(5, 0));
        assert!(frame.starts_with("\x1b[?25l\x1b[4A"), "{frame:?}");
        assert_eq!((frame.matches('\n').count(), frame.matches(ERASE_ROW).count()), (4, 5));
    }
}
