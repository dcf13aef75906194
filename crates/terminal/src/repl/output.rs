//! A running tool's output, appended a line at a time.

use std::collections::VecDeque;

use prill_protocol::grouped;
use prill_view::{Row, Tool, ToolState, plain};
use ratatui::style::Style;
use ratatui::text::Span;

use super::feed::Pen;

/// A flood would push the conversation out of the terminal's scrollback, so only its ends are printed.
const FIRST_LINES: usize = 500;
const LAST_LINES: usize = 10;
const LINE_BYTES: usize = 2000;
const GUTTER: &str = "  │ ";
const GUTTER_COLUMNS: usize = 4;

#[derive(Default)]
pub(super) struct Output {
    unended: String,
    ready: Vec<String>,
    /// The latest of the lines after the first ones.
    held: VecDeque<String>,
    lines: usize,
    last: String,
}

impl Output {
    pub fn push(&mut self, text: &str, is_whole: bool) {
        for piece in text.split_inclusive('\n') {
            let room =
                if is_whole { usize::MAX } else { (LINE_BYTES + 4).saturating_sub(self.unended.len()) };
            self.unended += prill_text::head(piece, room);
            if piece.ends_with('\n') {
                self.end_line(is_whole);
            }
        }
    }

    fn end_line(&mut self, is_whole: bool) {
        let line = std::mem::take(&mut self.unended);
        let line = line.trim_end();
        let is_cut = !is_whole && line.len() > LINE_BYTES;
        self.last =
            if is_cut { format!("{}…", prill_text::head(line, LINE_BYTES)) } else { line.to_owned() };
        self.lines += 1;
        if is_whole || self.lines <= FIRST_LINES {
            self.ready.push(self.last.clone());
        } else {
            self.held.drain(..(self.held.len() + 1).saturating_sub(LAST_LINES));
            self.held.push_back(self.last.clone());
        }
    }

    pub fn take_rows(&mut self, pen: &Pen) -> Vec<Row> {
        self.ready.drain(..).flat_map(|line| indented(&line, pen.theme.quiet(), pen)).collect()
    }

    /// What is known but not printed.
    pub fn pending(&self, pen: &Pen) -> Vec<Row> {
        let skipped = if self.held.is_empty() { 0 } else { self.lines - FIRST_LINES - self.held.len() };
        let gap = (skipped > 0).then(|| format!("… {} more lines", grouped(skipped as u64)));
        let lines = gap.iter().chain(&self.held).chain(Some(&self.unended).filter(|line| !line.is_empty()));
        lines.flat_map(|line| indented(line, pen.theme.quiet(), pen)).collect()
    }

    /// The rest, and how a failed call ended, which is the last line of its result.
    pub fn finish(mut self, tool: &Tool, pen: &Pen) -> Vec<Row> {
        if !self.unended.is_empty() {
            self.end_line(pen.options.tool_output == prill_view::ToolOutput::Full);
        }
        let mut rows = [self.take_rows(pen), self.pending(pen)].concat();
        if tool.state == ToolState::Error {
            let ending =
                tool.output.trim_end().lines().last().filter(|line| *line != self.last).unwrap_or("failed");
            rows.extend(indented(&prill_text::one_line(ending, 300), Style::new().fg(pen.theme.error), pen));
        }
        rows
    }
}

fn indented(line: &str, style: Style, pen: &Pen) -> Vec<Row> {
    let (gutter, taken) = if pen.columns > 4 * GUTTER_COLUMNS { (GUTTER, GUTTER_COLUMNS) } else { ("", 0) };
    let mut rows = plain(line, pen.columns - taken, style);
    rows.resize(rows.len().max(1), Row::default());
    rows.iter_mut().for_each(|row| row.line.spans.insert(0, Span::styled(gutter, pen.theme.frame())));
    rows
}
