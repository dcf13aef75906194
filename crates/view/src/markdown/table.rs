//! Tables: columns where they fit, and otherwise a list of records.

use pulldown_cmark::Alignment;
use ratatui::text::Span;

use crate::wrap::{Break, one_row, wrap};
use crate::{Row, Theme, width};

const COLUMN_GAP: usize = 2;
/// A column that has to wrap is unreadable if it is narrower.
const MIN_COLUMN: usize = 10;

/// Its lines.
type Cell = Vec<Vec<Span<'static>>>;

pub(super) struct Table {
    alignments: Vec<Alignment>,
    /// The first is the header.
    records: Vec<Vec<Cell>>,
    record: Vec<Cell>,
    cell: Cell,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, records: Vec::new(), record: Vec::new(), cell: Vec::new() }
    }

    pub fn add_line(&mut self, spans: Vec<Span<'static>>) {
        self.cell.push(spans);
    }

    pub fn end_cell(&mut self) {
        self.record.push(std::mem::take(&mut self.cell));
    }

    pub fn end_row(&mut self) {
        self.record.resize(self.alignments.len(), Cell::new());
        self.records.push(std::mem::take(&mut self.record));
    }

    pub fn draw(&self, room: usize, theme: &Theme) -> Vec<Row> {
        let Some(widths) = self.column_widths(room) else { return self.as_records(room, theme) };
        let drawn: Vec<_> = self.records.iter().map(|record| self.in_columns(record, &widths)).collect();
        let Some((header, body)) = drawn.split_first() else { return Vec::new() };
        let rule: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
        let rule = one_row([Span::styled(rule.join(&" ".repeat(COLUMN_GAP)), theme.frame())], room);
        let is_wrapped = body.iter().any(|rows| rows.len() > 1);
        [header.clone(), vec![rule], if is_wrapped { body.join(&Row::default()) } else { body.concat() }]
            .concat()
    }

    /// The widest columns give way first.
    fn column_widths(&self, room: usize) -> Option<Vec<usize>> {
        let natural: Vec<usize> = (0..self.alignments.len())
            .map(|column| {
                let rows = self.records.iter().flat_map(|record| cell_rows(&record[column], room));
                rows.map(|row| if row.soft_break.is_some() { room } else { width(&row.shown()) })
                    .fold(1, usize::max)
            })
            .collect();
        let room = room.checked_sub(COLUMN_GAP * natural.len().saturating_sub(1))?;
        let capped = |cap: usize| natural.iter().map(move |width| cap.min(*width));
        let cap =
            (MIN_COLUMN..=room.max(MIN_COLUMN)).rev().find(|cap| capped(*cap).sum::<usize>() <= room)?;
        Some(capped(cap).collect())
    }

    fn in_columns(&self, record: &[Cell], widths: &[usize]) -> Vec<Row> {
        let cells: Vec<_> = record.iter().zip(widths).map(|(cell, width)| cell_rows(cell, *width)).collect();
        let mut rows = vec![Row::default(); cells.iter().map(Vec::len).max().unwrap_or(0)];
        for (at, row) in rows.iter_mut().enumerate() {
            let mut blanks = 0;
            for ((cell, column), alignment) in cells.iter().zip(widths).zip(&self.alignments) {
                let used = cell.get(at).map_or(0, |piece| width(&piece.shown()));
                let spare = column.saturating_sub(used);
                let before = match alignment {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                blanks += before;
                if used > 0 {
                    row.line.spans.push(Span::raw(" ".repeat(std::mem::take(&mut blanks))));
                    row.line.spans.extend(cell[at].line.spans.iter().cloned());
                }
                blanks += spare - before + COLUMN_GAP;
            }
        }
        rows
    }

    fn as_records(&self, room: usize, theme: &Theme) -> Vec<Row> {
        let Some((header, body)) = self.records.split_first() else { return Vec::new() };
        if body.is_empty() {
            return header.iter().flat_map(|cell| cell_rows(cell, room)).collect();
        }
        let field = |(name, value): (&Cell, &Cell)| {
            let (mut spans, value) = (name.join(&Span::raw(" ")), value.join(&Span::raw(" ")));
            spans.extend((!spans.is_empty()).then(|| Span::styled(": ", theme.quiet())));
            wrap(&[spans, value].concat(), room, Break::Words)
        };
        let records = body.iter().map(|record| header.iter().zip(record).flat_map(field).collect());
        records.collect::<Vec<Vec<Row>>>().join(&Row::default())
    }
}

fn cell_rows(cell: &Cell, width: usize) -> Vec<Row> {
    cell.iter().flat_map(|line| wrap(line, width, Break::Words)).collect()
}

/// What stands for a table until its last row has come, since any row can move every column.
pub(super) fn arriving(lines: &str, width: usize, theme: &Theme) -> Row {
    let is_rule = |line: &str| line.trim_matches(['|', '-', ':', ' ']).is_empty();
    let latest = lines.lines().rfind(|line| !is_rule(line)).unwrap_or("");
    let cells: Vec<_> = latest
        .split('|')
        .map(|cell| cell.trim_matches([' ', '*', '`']))
        .filter(|cell| !cell.is_empty())
        .collect();
    let place = match lines.lines().count().saturating_sub(2) {
        0 => "table".to_owned(),
        row => format!("table, row {row}"),
    };
    one_row([Span::styled(format!("{place}: {}", cells.join(" · ")), theme.faint())], width)
}
