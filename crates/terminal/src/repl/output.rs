//! A running tool's output, appended a line at a time. The host has already thinned out a flood.

use prill_view::{Row, Tool, ToolState, plain};
use ratatui::style::Style;
use ratatui::text::Span;

use super::feed::Pen;

const LAST_LINES: usize = 10;
const GUTTER: &str = "  │ ";
const GUTTER_COLUMNS: usize = 4;

#[derive(Default)]
pub(super) struct Output {
    unprinted: String,
    /// The last line printed that was not blank.
    last: String,
}

impl Output {
    pub fn push(&mut self, text: &str) {
        self.unprinted += text;
    }

    /// The lines that have ended.
    pub fn take_rows(&mut self, pen: &Pen) -> Vec<Row> {
        let ended: String =
            self.unprinted.drain(..self.unprinted.rfind('\n').map_or(0, |end| end + 1)).collect();
        if let Some(line) = ended.trim_end().lines().next_back() {
            line.trim().clone_into(&mut self.last);
        }
        barred(&ended, pen.theme.quiet(), pen)
    }

    pub fn pending(&self, pen: &Pen) -> Vec<Row> {
        barred(&self.unprinted, pen.theme.quiet(), pen)
    }

    /// The rest, and then whatever the result ends with that was not shown: how a command failed, or
    /// the end of a flood.
    pub fn finish(mut self, tool: &Tool, pen: &Pen) -> Vec<Row> {
        self.unprinted
            .extend((!self.unprinted.is_empty() && !self.unprinted.ends_with('\n')).then_some('\n'));
        let mut rows = self.take_rows(pen);
        let from_end = tool.output.trim_end().lines().rev().take(LAST_LINES);
        let mut unseen: Vec<_> = from_end.take_while(|line| line.trim() != self.last).collect();
        unseen.reverse();
        let failure = (tool.state == ToolState::Error).then(|| unseen.pop().unwrap_or("failed"));
        rows.extend(barred(unseen.join("\n").trim_matches('\n'), pen.theme.quiet(), pen));
        rows.extend(barred(failure.unwrap_or(""), Style::new().fg(pen.theme.error), pen));
        rows
    }
}

fn barred(text: &str, style: Style, pen: &Pen) -> Vec<Row> {
    let (gutter, taken) = if pen.columns > 4 * GUTTER_COLUMNS { (GUTTER, GUTTER_COLUMNS) } else { ("", 0) };
    let mut rows = plain(text, pen.columns - taken, style);
    rows.iter_mut().for_each(|row| row.line.spans.insert(0, Span::styled(gutter, pen.theme.frame())));
    rows
}
