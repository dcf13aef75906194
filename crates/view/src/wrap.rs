//! Styled text into rows of a given width.

use std::ops::Range;

use prill_text::printable;
use ratatui::buffer::CellWidth;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use crate::Row;

const TAB_STOP: usize = 4;

/// The columns that printable text takes, counted as a ratatui buffer does: a grapheme at a time.
pub fn width(text: &str) -> usize {
    let of_grapheme =
        |grapheme: &str| if grapheme.len() == 1 { 1 } else { usize::from(grapheme.cell_width()) };
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(of_grapheme).sum() }
}

/// Any text on one printable line, ending in `…` if it had to be cut.
pub fn clip(text: &str, max_width: usize) -> String {
    let start = prill_text::head(text, max_width.saturating_mul(32).saturating_add(32));
    let line = printable(start).replace(['\n', '\t'], " ");
    if start.len() == text.len() && width(&line) <= max_width {
        return line;
    }
    let mut used = 0;
    let kept = line.graphemes(true).take_while(|grapheme| {
        used += width(grapheme);
        used < max_width
    });
    kept.chain((max_width > 0).then_some("…")).collect()
}

/// Any text in one style, wrapped between words.
pub fn plain(text: &str, width: usize, style: Style) -> Vec<Row> {
    text.lines().flat_map(|line| wrap(&[Span::styled(line, style)], width, Break::Words)).collect()
}

/// Like [`plain`], but the last cell of a table's row wraps within its own column.
pub(crate) fn in_columns(text: &str, max_width: usize, style: Style) -> Vec<Row> {
    let draw = |line: &str| {
        let (start, last) = line.split_at(line.trim_end().rfind("  ").map_or(0, |gap| gap + 2));
        let indent = width(start);
        if indent > max_width / 2 || start.contains('\t') || printable(start) != start {
            return wrap(&[Span::styled(line, style)], max_width, Break::Words);
        }
        let mut rows = wrap(&[Span::styled(last, style)], max_width - indent, Break::Words);
        rows[0].lead(Span::styled(start.to_owned(), style));
        rows[1..].iter_mut().for_each(|row| row.prefix(Span::raw(" ".repeat(indent))));
        rows
    };
    text.lines().flat_map(draw).collect()
}

/// A program's output, or anything else in which every space counts.
pub(crate) fn verbatim(text: &str, width: usize, style: Style) -> Vec<Row> {
    text.lines().flat_map(|line| wrap(&[Span::styled(line, style)], width, Break::Anywhere)).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Break {
    Words,
    /// For code, where every space counts.
    Anywhere,
}

struct Cell<'a> {
    text: &'a str,
    width: usize,
    style: Style,
}

/// One line, which holds no newline, as one row or more.
pub(crate) fn wrap(spans: &[Span<'_>], max_width: usize, rule: Break) -> Vec<Row> {
    let max_width = max_width.max(1);
    let texts: Vec<_> = spans.iter().map(|span| printable(&span.content)).collect();
    let (mut cells, mut column) = (Vec::new(), 0);
    for (text, span) in texts.iter().zip(spans) {
        for grapheme in text.graphemes(true) {
            let (text, width) = match (grapheme, width(grapheme)) {
                ("\t", _) => ("\t", (TAB_STOP - column % TAB_STOP).min(max_width)),
                ("\n", _) => (" ", 1),
                (_, width) if width > max_width => ("…", 1),
                fitting => fitting,
            };
            column += width;
            cells.push(Cell { text, width, style: span.style });
        }
    }
    let (mut rows, mut rest) = (Vec::new(), cells.as_slice());
    loop {
        let gap = next_break(rest, max_width, rule);
        let mut row = assemble(&rest[..gap.start]);
        rest = &rest[gap.end..];
        row.soft_break = (!rest.is_empty()).then_some(gap.len());
        rows.push(row);
        if rest.is_empty() {
            return rows;
        }
    }
}

/// The spaces, if any, between the end of this row and the start of the next.
fn next_break(cells: &[Cell<'_>], max_width: usize, rule: Break) -> Range<usize> {
    let mut used = 0;
    let overflow = cells.iter().position(|cell| {
        used += cell.width;
        used > max_width
    });
    let Some(overflow) = overflow else { return cells.len()..cells.len() };
    let is_space = |at: usize| cells[at].text == " ";
    // Scripts with wide letters have no spaces, and break anywhere but before their punctuation.
    let is_between_wide = |at: usize| {
        (cells[at].width == 2 || cells[at - 1].width == 2)
            && !cells[at].text.starts_with(['。', '、', '，', '）', '」', '！', '？', '.', ',', ')'])
    };
    let can_break = |at: &usize| !is_space(at - 1) && (is_space(*at) || is_between_wide(*at));
    match (1..=overflow).rev().find(can_break).filter(|_| rule == Break::Words) {
        Some(start) => start..(start..cells.len()).find(|at| !is_space(*at)).unwrap_or(cells.len()),
        None => overflow..overflow,
    }
}

fn assemble(cells: &[Cell<'_>]) -> Row {
    let (mut row, mut column) = (Row::default(), 0);
    for run in cells.chunk_by(|left, right| left.style == right.style) {
        let mut text = String::with_capacity(run.len());
        for cell in run {
            if cell.text == "\t" {
                row.tabs.push(column..column + cell.width);
                text.push_str(&" ".repeat(cell.width));
            } else {
                text.push_str(cell.text);
            }
            column += cell.width;
        }
        row.line.spans.push(Span::styled(text, run[0].style));
    }
    row
}

/// What `draw` makes of the width beside `mark`, with the mark before its first row and blanks before
/// the others. A width too small for both is all given to the content.
pub(crate) fn hang(mark: Span<'static>, max_width: usize, draw: impl FnOnce(usize) -> Vec<Row>) -> Vec<Row> {
    let indent = width(&mark.content);
    if max_width < indent + MIN_CONTENT {
        return draw(max_width);
    }
    let (mut rows, mut mark) = (draw(max_width - indent), Some(mark));
    for row in &mut rows {
        row.prefix(mark.take().unwrap_or_else(|| Span::raw(" ".repeat(indent))));
    }
    rows
}

pub(crate) const MIN_CONTENT: usize = 4;

/// Spans on one row, cut where the width ends.
pub(crate) fn one_row(spans: impl IntoIterator<Item = Span<'static>>, mut room: usize) -> Row {
    let mut line = Line::default();
    for span in spans {
        let text = clip(&span.content, room);
        let is_cut = text.ends_with('…') && !span.content.ends_with('…');
        room = if is_cut { 0 } else { room.saturating_sub(width(&text)) };
        line.spans.push(Span::styled(text, span.style));
    }
    line.into()
}

/// Like [`hang`], with a bar before every row.
pub(crate) fn barred(style: Style, max_width: usize, draw: impl FnOnce(usize) -> Vec<Row>) -> Vec<Row> {
    if max_width < 2 + MIN_CONTENT {
        return draw(max_width);
    }
    let mut rows = draw(max_width - 2);
    rows.iter_mut().for_each(|row| row.prefix(Span::styled("│ ", style)));
    rows
}
