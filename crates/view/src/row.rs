use std::fmt::Write;
use std::ops::Range;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use crate::width;

/// One row of the screen, with what it takes to copy it as the text that it came from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row {
    /// Never wider than was asked for, and not padded: a background in `line.style` is meant for the
    /// whole row, which is how `Line` draws itself as a widget.
    pub line: Line<'static>,
    /// How many columns at the start are not content.
    pub gutter: usize,
    /// If the next row goes on with this line: how many spaces the break replaced.
    pub soft_break: Option<usize>,
    /// The columns that stand for tabs, counted from the end of the gutter.
    pub(crate) tabs: Vec<Range<usize>>,
}

impl Row {
    /// All that is on the screen, with the gutter.
    pub fn shown(&self) -> String {
        self.line.spans.iter().map(|span| span.content.as_ref()).collect()
    }

    /// The content that starts within these columns of the screen.
    pub fn slice(&self, columns: Range<usize>) -> String {
        let (mut text, mut column) = (String::new(), 0_usize);
        for grapheme in self.line.spans.iter().flat_map(|span| span.content.graphemes(true)) {
            if let Some(at) = column.checked_sub(self.gutter).filter(|_| columns.contains(&column)) {
                match self.tabs.iter().find(|tab| tab.contains(&at)) {
                    Some(tab) if tab.start == at => text.push('\t'),
                    Some(_) => {}
                    None => text.push_str(grapheme),
                }
            }
            column += width(grapheme);
        }
        text
    }

    /// The row with escape sequences for its styles, and no newline. The styles are reset at its end.
    pub fn ansi(&self) -> String {
        let mut out = String::new();
        if let Some(band) = self.line.style.bg.filter(|colour| *colour != Color::Reset) {
            // Erasing fills the row with no spaces to be copied or to wrap after a resize.
            let _ = write!(out, "\x1b[{}m\x1b[K\x1b[0m", sgr(Style::new().bg(band)));
        }
        for span in &self.line.spans {
            let _ = match sgr(self.line.style.patch(span.style)).as_str() {
                "" => write!(out, "{}", span.content),
                codes => write!(out, "\x1b[{codes}m{}\x1b[0m", span.content),
            };
        }
        out
    }

    /// Puts content before the row's own, unless a gutter is in the way.
    pub(crate) fn lead(&mut self, content: Span<'static>) {
        if self.gutter > 0 {
            return self.prefix(content);
        }
        let shift = width(&content.content);
        self.tabs.iter_mut().for_each(|tab| *tab = tab.start + shift..tab.end + shift);
        self.line.spans.insert(0, content);
    }

    /// Gives the whole row a background.
    pub(crate) fn on(mut self, colour: Color) -> Self {
        self.line.style = crate::theme::band(colour).patch(self.line.style);
        self
    }

    pub(crate) fn prefix(&mut self, gutter: Span<'static>) {
        if !gutter.content.is_empty() {
            self.gutter += width(&gutter.content);
            self.line.spans.insert(0, gutter);
        }
    }
}

impl From<Line<'static>> for Row {
    fn from(line: Line<'static>) -> Self {
        Self { line, ..Self::default() }
    }
}

/// A selection as text, with no gutters and with wrapped lines joined. Each row comes with the columns
/// that are selected in it: `0..usize::MAX` for all.
pub fn copy<'a>(selection: impl IntoIterator<Item = (&'a Row, Range<usize>)>) -> String {
    let (mut text, mut joint) = (String::new(), String::new());
    for (row, columns) in selection {
        text.extend([joint, row.slice(columns)]);
        joint = row.soft_break.map_or("\n".to_owned(), |spaces| " ".repeat(spaces));
    }
    text
}

fn sgr(style: Style) -> String {
    let modifiers = [
        (Modifier::BOLD, "1"),
        (Modifier::DIM, "2"),
        (Modifier::ITALIC, "3"),
        (Modifier::UNDERLINED, "4"),
        (Modifier::REVERSED, "7"),
        (Modifier::CROSSED_OUT, "9"),
    ];
    let modifiers = modifiers.into_iter().filter(|(modifier, _)| style.add_modifier.contains(*modifier));
    let colours = [(style.fg, 30), (style.bg, 40)].into_iter().filter_map(|(colour, base)| {
        Some(match colour? {
            Color::Rgb(red, green, blue) => format!("{};2;{red};{green};{blue}", base + 8),
            Color::Indexed(index) => format!("{};5;{index}", base + 8),
            named => match crate::theme::ANSI.iter().position(|(_, colour)| *colour == named)? {
                index @ ..8 => (base + index).to_string(),
                index => (base + 52 + index).to_string(),
            },
        })
    });
    modifiers.map(|(_, code)| code.to_owned()).chain(colours).collect::<Vec<_>>().join(";")
}
