use ratatui::style::Style;

use crate::{Row, Theme, plain};

/// A unified diff of one file or several, in full, each under its name.
pub fn diff(unified: &str, width: usize, theme: &Theme) -> Vec<Row> {
    plain(unified, width, Style::new().fg(theme.text))
}
