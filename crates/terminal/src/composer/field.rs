//! One line of input, with the editor's keys.

use crossterm::event::KeyEvent;
use prill_view::{Theme, clip, width};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::buffer::Buffer;
use super::chips::INLINE_BYTES;
use super::layout::{Drawn, cells, position};
use crate::keys::{Keymap, Scope, typed};

#[derive(Default)]
pub struct Field {
    buffer: Buffer,
    is_secret: bool,
}

impl Field {
    /// One that shows a dot for each character.
    pub fn secret() -> Self {
        Self { is_secret: true, ..Self::default() }
    }

    pub fn text(&self) -> &str {
        self.buffer.text()
    }

    /// False if `key` neither types, edits nor moves.
    pub fn on_key(&mut self, key: KeyEvent, keymap: &Keymap) -> bool {
        match typed(key) {
            Some(c) => self.buffer.type_char(c),
            None => return keymap.action(key, Scope::Editor).is_some_and(|action| self.buffer.apply(action)),
        }
        true
    }

    pub fn on_paste(&mut self, text: &str) {
        let text = super::normalise(prill_text::head(text, INLINE_BYTES));
        self.buffer.insert(&text.trim_matches('\n').replace('\n', " "));
    }

    /// One row, which scrolls sideways to keep the caret in view.
    pub fn view(&self, prompt: &str, columns: usize, theme: &Theme) -> Drawn {
        let prompt = clip(prompt, columns * 2 / 3);
        let room = columns.saturating_sub(width(&prompt) + 1);
        let mut cells: Vec<_> = cells(&self.buffer, 0..self.text().len(), room).collect();
        if self.is_secret {
            cells.iter_mut().for_each(|cell| (cell.shown, cell.width) = ("•".into(), 1));
        }
        let caret = cells.partition_point(|cell| cell.bytes.start < self.buffer.caret());
        let (mut first, mut end, mut used) = (caret, caret, 0);
        while first > 0 && used + cells[first - 1].width <= room {
            (first, used) = (first - 1, used + cells[first - 1].width);
        }
        let caret = Some(position(width(&prompt) + used, 0));
        while end < cells.len() && used + cells[end].width <= room {
            (end, used) = (end + 1, used + cells[end].width);
        }
        let shown: String = cells[first..end].iter().map(|cell| cell.shown.as_ref()).collect();
        let spans = [(prompt, theme.accent), (shown, theme.text)];
        Drawn {
            lines: vec![Line::from_iter(
                spans.map(|(text, colour)| Span::styled(text, Style::new().fg(colour))),
            )],
            caret,
        }
    }
}
