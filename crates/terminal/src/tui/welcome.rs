//! What a conversation shows before its first message.

use prill_view::{Theme, clip, width};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

/// Exactly `rows` rows, with as much in their middle as fits.
pub(super) fn welcome(folder: &str, columns: usize, rows: usize, theme: &Theme) -> Vec<Line<'static>> {
    let key = |text| Span::styled(text, theme.quiet());
    let words = |text| Span::styled(text, theme.faint());
    let name = Span::styled("prill", Style::new().fg(theme.accent).bold());
    let mut lines = vec![
        vec![name, words(concat!(" ", env!("CARGO_PKG_VERSION")))],
        vec![Span::styled(clip(folder, columns), theme.quiet())],
        vec![],
        vec![key("/"), words(" commands   "), key("@"), words(" files   "), key("!"), words(" shell")],
    ];
    let wide = |spans: &[Span]| spans.iter().map(|span| width(&span.content)).sum::<usize>();
    lines.retain(|spans| wide(spans) <= columns);
    lines.truncate(rows);
    let mut all = vec![Line::default(); (rows - lines.len()) / 2];
    all.extend(lines.into_iter().map(|spans| {
        let pad = Span::raw(" ".repeat((columns - wide(&spans)) / 2));
        std::iter::once(pad).chain(spans).collect::<Line>()
    }));
    all.resize(rows, Line::default());
    all
}
