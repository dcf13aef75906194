//! What the composer looks like.

use prill_protocol::Item;
use prill_view::{Theme, clip, width};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Composer;
use super::chips::Kind;
use super::layout::{Drawn, Layout, position, scrolled};
use crate::keys::Action;

const GUTTER: usize = 2;

impl Composer {
    /// The draft after a `›`, in as many rows as it needs, up to `max_rows`.
    pub fn view(&self, columns: usize, max_rows: usize, theme: &Theme) -> Drawn {
        self.columns.set(columns.saturating_sub(GUTTER));
        let layout = Layout::new(&self.buffer, self.columns.get());
        let (row, column) = layout.caret;
        let height = max_rows.saturating_sub(usize::from(self.search.is_some())).max(1).min(layout.height());
        let top = scrolled(self.top.get(), row, height, layout.height());
        self.top.set(top);
        let colour = if self.buffer.text().starts_with('!') { theme.warning } else { theme.accent };
        let lines = (top..top + height).map(|index| {
            let mark = match index {
                0 => Span::styled("› ", Style::new().fg(colour).bold()),
                _ if index == top => Span::styled("↑ ", theme.faint()),
                _ if index + 1 == top + height && index + 1 < layout.height() => {
                    Span::styled("↓ ", theme.faint())
                }
                _ => Span::raw("  "),
            };
            Line::from([vec![mark], layout.spans(index, theme)].concat())
        });
        let mut drawn = Drawn { lines: lines.collect(), caret: Some(position(GUTTER + column, row - top)) };
        if let Some(search) = &self.search {
            let prompt = if search.is_found { "search: " } else { "no match: " };
            let field = search.field.view(prompt, columns, theme);
            drawn.lines.truncate(max_rows.saturating_sub(1));
            drawn.caret = field.caret.map(|caret| position(caret.x.into(), drawn.lines.len()));
            drawn.lines.extend(field.lines);
        }
        drawn
    }

    /// The rows of the menu of completions; none while it is closed.
    pub fn menu(&self, columns: usize, max_rows: usize, theme: &Theme) -> Vec<Line<'static>> {
        let (items, selected) = (&self.menu.items, self.menu.selected);
        let top = scrolled(self.menu_top.get(), selected.unwrap_or(0), max_rows, items.len());
        self.menu_top.set(top);
        let shown: Vec<_> = items
            .iter()
            .zip(0..)
            .skip(top)
            .take(max_rows)
            .map(|(item, at)| (item, Some(at) == selected))
            .collect();
        item_lines(&shown, columns, theme)
    }

    /// A key that is worth telling just now.
    pub fn hint(&self) -> Option<String> {
        let has_paste =
            self.buffer.chips.markers(self.buffer.text()).any(|marker| marker.kind == Kind::Paste);
        has_paste.then(|| format!("{} opens the paste", self.options.keymap.label(Action::OpenPaste)))
    }
}

/// Rows of a menu or a picker, each item with whether it is highlighted.
pub(crate) fn item_lines(items: &[(&Item, bool)], columns: usize, theme: &Theme) -> Vec<Line<'static>> {
    let room = columns.saturating_sub(GUTTER);
    let label = |item: &Item| {
        let text = if item.label.is_empty() { &item.value } else { &item.label };
        if item.is_current { clip(&format!("{text} ✓"), room) } else { clip(text, room) }
    };
    let column = items.iter().map(|(item, _)| width(&label(item))).max().unwrap_or(0).min(room * 3 / 5);
    let line = |&(item, is_highlighted): &(&Item, bool)| {
        let label = label(item);
        let gap = " ".repeat(column.saturating_sub(width(&label)) + 2);
        let detail = clip(&item.detail, room.saturating_sub(width(&label) + gap.len()));
        let detail = if width(&detail) > 1 { gap + &detail } else { String::new() };
        let (mark, style) = match is_highlighted {
            true => ("❯ ", Style::new().fg(theme.accent).bold()),
            false => ("  ", Style::new().fg(theme.text)),
        };
        Line::from(vec![
            Span::styled(clip(mark, columns) + &label, style),
            Span::styled(detail, theme.quiet()),
        ])
    };
    items.iter().map(line).collect()
}
