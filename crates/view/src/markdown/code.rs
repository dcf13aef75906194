use ratatui::style::{Color, Style};
use ratatui::text::Span;

use crate::highlight::Highlighter;
use crate::wrap::{Break, one_row, wrap};
use crate::{Row, Theme};

/// A code block that may still grow. Each whole line is highlighted once.
#[derive(Debug, Default)]
pub(super) struct Code {
    info: String,
    /// The text of `lines`.
    source: String,
    pub lines: Vec<Vec<Span<'static>>>,
    highlighter: Highlighter,
}

impl Code {
    fn new(info: &str) -> Self {
        Self { info: info.to_owned(), highlighter: Highlighter::for_language(info), ..Self::default() }
    }

    pub fn nth<'a>(codes: &'a mut Vec<Self>, index: usize, info: &str) -> &'a mut Self {
        if codes.get(index).is_none_or(|code| code.info != info) {
            codes.truncate(index);
            codes.push(Self::new(info));
        }
        &mut codes[index]
    }

    /// Catches up with `text`, and returns its last line, which may yet grow and so is not in `lines`.
    pub fn advance(&mut self, text: &str, theme: &Theme) -> Option<Vec<Span<'static>>> {
        let text = text.trim_end();
        if !text.starts_with(&self.source) {
            *self = Self::new(&self.info);
        }
        let (whole, plain) = (super::whole_lines(text), Style::new().fg(theme.text));
        for line in whole[self.source.len()..].lines() {
            self.lines.push(self.highlighter.line(line, plain, theme));
        }
        self.source.push_str(&whole[self.source.len()..]);
        (!text.is_empty()).then(|| self.highlighter.clone().line(&text[whole.len()..], plain, theme))
    }
}

pub(super) fn rows(line: &[Span<'_>], width: usize, theme: &Theme) -> impl Iterator<Item = Row> {
    wrap(line, width, Break::Anywhere).into_iter().map(|row| row.on(theme.md_code_bg))
}

/// Code with no background of its own keeps its fences.
pub(super) fn edge(info: &str, width: usize, theme: &Theme) -> Option<Row> {
    (theme.md_code_bg == Color::Reset)
        .then(|| one_row([Span::styled(format!("```{info}"), theme.faint())], width))
}
