//! stdout and stderr. Whatever a model or a file put in the text, it reaches them as text.

use std::io::{self, IsTerminal, Write};

use prill_protocol::Level;
use prill_text::printable;
use serde::Serialize;
use unicode_segmentation::UnicodeSegmentation;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    Bold,
    Dim,
    Red,
    Green,
    Yellow,
}

impl Style {
    fn code(self) -> u8 {
        match self {
            Self::Plain => 0,
            Self::Bold => 1,
            Self::Dim => 2,
            Self::Red => 31,
            Self::Green => 32,
            Self::Yellow => 33,
        }
    }
}

pub struct Console {
    pub(crate) out_is_terminal: bool,
    pub(crate) err_is_terminal: bool,
    has_colour: bool,
    out_in_line: bool,
    err_in_line: bool,
    failure: Option<io::Error>,
}

impl Console {
    pub fn new(allows_colour: bool) -> Self {
        let (out_is_terminal, err_is_terminal) = (io::stdout().is_terminal(), io::stderr().is_terminal());
        let has_colour = allows_colour && err_is_terminal;
        Self {
            out_is_terminal,
            err_is_terminal,
            has_colour,
            out_in_line: false,
            err_in_line: false,
            failure: None,
        }
    }

    /// Whole lines on stdout.
    pub fn print(&mut self, text: &str) {
        self.out(text);
        self.end_lines();
    }

    /// One line of JSON on stdout.
    pub fn print_json(&mut self, value: &impl Serialize) {
        match serde_json::to_string(value) {
            Ok(json) => self.write_out(&(prill_text::printable_json(json) + "\n")),
            Err(error) => self.failure = Some(error.into()),
        }
    }

    pub fn notice(&mut self, level: Level, text: &str) {
        match level {
            Level::Info => self.line(Style::Dim, text),
            Level::Warning => self.line(Style::Yellow, &format!("warning: {text}")),
            Level::Error => self.line(Style::Red, &format!("error: {text}")),
        }
    }

    /// `code`, unless stdout could not be written: a script must not take a lost answer for success.
    pub fn exit_code(&mut self, code: u8) -> u8 {
        let Some(error) = self.failure.take() else { return code };
        self.notice(
            Level::Error,
            &format!("cannot write the output ({error}); check where it is redirected"),
        );
        code.max(1)
    }

    pub(crate) fn out(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.end_err_line();
        self.write_out(&printable(text));
        self.out_in_line = !text.ends_with('\n');
    }

    pub(crate) fn err(&mut self, style: Style, text: &str) {
        if text.is_empty() {
            return;
        }
        self.end_out_line();
        let shown = printable(text);
        let styled = if self.has_colour {
            format!("\x1b[{}m{shown}\x1b[0m", style.code())
        } else {
            shown.into_owned()
        };
        self.write_err(&styled);
        self.err_in_line = !text.ends_with('\n');
    }

    pub(crate) fn line(&mut self, style: Style, text: &str) {
        self.end_lines();
        self.err(style, text);
        self.end_err_line();
    }

    /// Goes on with a block on stderr, which may have stopped in mid-line.
    pub(crate) fn indented(&mut self, style: Style, text: &str) {
        let mut block = String::new();
        for (index, line) in text.split_inclusive('\n').enumerate() {
            block += if index == 0 && self.err_in_line { "" } else { "  " };
            block += line;
        }
        self.err(style, &block);
    }

    pub(crate) fn end_lines(&mut self) {
        self.end_out_line();
        self.end_err_line();
    }

    /// The user's Enter has ended the line that a prompt was on.
    pub(crate) fn note_enter(&mut self) {
        self.err_in_line = false;
    }

    /// Clears the unfinished line on stderr, on a terminal.
    pub(crate) fn clear_line(&mut self) {
        if self.err_is_terminal && self.err_in_line {
            self.write_err("\r\x1b[K");
            self.err_in_line = false;
        }
    }

    /// Takes back `text`, the last thing printed, if all of it is still on the screen.
    pub(crate) fn erase(&mut self, text: &str) -> bool {
        let Ok(size) = rustix::termios::tcgetwinsize(io::stdout()) else { return false };
        let rows_up = rows_below_start(&printable(text), size.ws_col.into());
        if rows_up >= usize::from(size.ws_row) {
            return false;
        }
        let up = if rows_up > 0 { format!("\x1b[{rows_up}A") } else { String::new() };
        self.write_out(&format!("\r{up}\x1b[J"));
        self.out_in_line = false;
        true
    }

    fn end_out_line(&mut self) {
        if std::mem::take(&mut self.out_in_line) {
            self.write_out("\n");
        }
    }

    fn end_err_line(&mut self) {
        if std::mem::take(&mut self.err_in_line) {
            self.write_err("\n");
        }
    }

    /// A reader that has had enough, such as `head`, is no failure.
    fn write_out(&mut self, text: &str) {
        let mut out = io::stdout().lock();
        match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => self.failure = Some(error),
            _ => {}
        }
    }

    fn write_err(&mut self, text: &str) {
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

/// How far printing `text` from the left edge moves the cursor down.
fn rows_below_start(text: &str, columns: usize) -> usize {
    let (mut rows, mut column) = (0, 0);
    for grapheme in text.graphemes(true) {
        match (grapheme, prill_view::width(grapheme)) {
            ("\n", _) => (rows, column) = (rows + 1, 0),
            ("\t", _) => column = ((column / 8 + 1) * 8).min(columns.saturating_sub(1)),
            (_, width) if column + width > columns => (rows, column) = (rows + 1, width),
            (_, width) => column += width,
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_follow_wrapping_and_wide_characters() {
        assert_eq!(
            ["abcd", "abcde", "ab\n", "a語語語語"].map(|text| rows_below_start(text, 4)),
            [0, 1, 1, 2]
        );
    }
}
