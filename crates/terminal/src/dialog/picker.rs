//! A list that narrows as the user types.

use std::cell::Cell;
use std::cmp::Reverse;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use prill_protocol::Item;
use prill_view::{Theme, clip};
use ratatui::text::Line;

use crate::composer::{item_lines, scrolled};

const MAX_ROWS: usize = 12;

pub(super) struct Picker {
    items: Vec<Item>,
    takes_other: bool,
    /// What was typed, as the last row, if that is an answer.
    other: Option<Item>,
    /// Indexes of items, the best first.
    matches: Vec<usize>,
    selected: usize,
    top: Cell<usize>,
}

impl Picker {
    pub fn new(items: Vec<Item>, takes_other: bool) -> Self {
        let mut picker =
            Self { items, takes_other, other: None, matches: Vec::new(), selected: 0, top: Cell::new(0) };
        picker.narrow("");
        picker
    }

    pub fn narrow(&mut self, query: &str) {
        let query = query.trim();
        let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let in_detail = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Substring);
        let (mut matcher, mut chars) = (Matcher::new(Config::DEFAULT), Vec::new());
        let mut score =
            |pattern: &Pattern, text: &str| pattern.score(Utf32Str::new(text, &mut chars), &mut matcher);
        let ranks = self.items.iter().enumerate().filter_map(|(index, item)| {
            let is_exact = item.value.eq_ignore_ascii_case(query) || item.label.eq_ignore_ascii_case(query);
            let by_name = score(&pattern, if item.label.is_empty() { &item.value } else { &item.label });
            let score = by_name
                .or_else(|| score(&in_detail, &format!("{} {} {}", item.label, item.value, item.detail)))?;
            Some((Reverse((is_exact && !query.is_empty(), by_name.is_some(), score)), index))
        });
        let mut ranks: Vec<_> = ranks.collect();
        ranks.sort_unstable();
        self.matches = ranks.into_iter().map(|(_, index)| index).collect();
        let is_new = !query.is_empty() && self.items.iter().all(|item| item.value != query);
        self.other = (self.takes_other && is_new).then(|| Item::new(query, "as typed"));
        self.selected = self.items.iter().position(|item| item.is_current && query.is_empty()).unwrap_or(0);
    }

    fn count(&self) -> usize {
        self.matches.len() + usize::from(self.other.is_some())
    }

    fn row(&self, row: usize) -> Option<&Item> {
        self.matches.get(row).map(|index| &self.items[*index]).or(self.other.as_ref())
    }

    pub fn highlighted(&self) -> Option<&Item> {
        self.row(self.selected)
    }

    /// A single step wraps round, and a longer one stops at the end.
    pub fn step(&mut self, rows: isize) {
        let count = self.count().max(1);
        self.selected = match rows {
            -1 | 1 => (self.selected + count).saturating_add_signed(rows) % count,
            _ => self.selected.saturating_add_signed(rows).min(count - 1),
        };
    }

    /// Such as `3/120`, if the list is long.
    pub fn place(&self) -> Option<String> {
        (self.items.len() > MAX_ROWS && self.count() > 0)
            .then(|| format!("{}/{}", self.selected + 1, self.count()))
    }

    /// The same however far it is narrowed, so that nothing jumps.
    pub fn height(&self) -> usize {
        (self.items.len() + usize::from(self.takes_other)).clamp(1, MAX_ROWS)
    }

    pub fn lines(&self, columns: usize, height: usize, theme: &Theme) -> Vec<Line<'static>> {
        let top = scrolled(self.top.get(), self.selected, height, self.count());
        self.top.set(top);
        let rows =
            (top..self.count()).take(height).filter_map(|row| Some((self.row(row)?, row == self.selected)));
        let mut lines = item_lines(&rows.collect::<Vec<_>>(), columns, theme);
        if lines.is_empty() {
            lines.push(Line::styled(clip("  no matches", columns), theme.quiet()));
        }
        lines.resize(height, Line::default());
        lines
    }
}
