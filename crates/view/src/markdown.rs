use ratatui::style::Style;

use crate::{Row, Theme, plain};

/// A whole Markdown text.
pub fn markdown(text: &str, width: usize, theme: &Theme) -> Vec<Row> {
    plain(text, width, Style::new().fg(theme.text))
}

/// Markdown that is still arriving. Each update draws only what has not settled.
#[derive(Debug, Default)]
pub struct MarkdownStream {
    rows: Vec<Row>,
    settled: usize,
}

impl MarkdownStream {
    /// `text` is all of it so far. If the width, the theme or the earlier text differs, it starts again.
    pub fn update(&mut self, text: &str, is_whole: bool, width: usize, theme: &Theme) {
        self.rows = markdown(text, width, theme);
        self.settled = if is_whole { self.rows.len() } else { self.rows.len().saturating_sub(2) };
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// How many rows at the start more text cannot change.
    pub fn settled(&self) -> usize {
        self.settled
    }
}
