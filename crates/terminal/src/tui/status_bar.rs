//! The last row: what is in use on the left, and what has been used on the right.

use std::time::Duration;

use prill_protocol::{Status, dollars, duration};
use prill_view::{Theme, width};
use ratatui::style::Style;
use ratatui::text::Line;

use super::parts::{INDENT, fit, left, right};

/// From this share of the window on, the figure is a warning.
const NEARLY_FULL_PERCENT: u64 = 80;

pub(super) fn status_bar(status: &Status, worked: Duration, columns: usize, theme: &Theme) -> Line<'static> {
    let quiet = theme.quiet();
    let warning_if = |is_grave| if is_grave { Style::new().fg(theme.warning) } else { quiet };
    let is_exposed = !matches!(status.sandbox.as_str(), "workspace" | "read-only");
    let sandbox = match status.sandbox.as_str() {
        "" => String::new(),
        "workspace" => "sandboxed".to_owned(),
        "read-only" => "read-only".to_owned(),
        "off" | "none" => "no sandbox".to_owned(),
        other => format!("{other} sandbox"),
    };
    let mut parts = vec![
        left(0, model(status, columns), theme.base()),
        left(3, &status.mode, quiet),
        left(if is_exposed { 1 } else { 7 }, sandbox, warning_if(is_exposed)),
        left(5, status.branch.as_deref().unwrap_or(""), quiet),
    ];
    if let Some(percent) = (status.context_tokens * 100).checked_div(status.window_tokens) {
        let text = format!("{percent}% of {}", rounded(status.window_tokens));
        parts.push(right(2, text, warning_if(percent >= NEARLY_FULL_PERCENT)));
    }
    let spend = &status.spend;
    if let Some(rate) = spend.usage.cache_hit_rate() {
        parts.push(right(8, format!("{:.0}% cached", (rate * 100.0).floor()), quiet));
    }
    match spend.cost_usd() {
        Some(cost) => parts.push(right(4, dollars(cost), quiet)),
        None if spend.priced_usd > 0.0 => {
            parts.push(right(4, format!("≥{}", dollars(spend.priced_usd)), quiet))
        }
        None => {}
    }
    if worked.as_secs() > 0 {
        parts.push(right(6, duration(worked.as_secs()), quiet));
    }
    fit(INDENT.into(), parts, columns, theme.faint())
}

/// Without its provider, if that would crowd out the rest.
fn model(status: &Status, columns: usize) -> String {
    let Some(name) = &status.model else { return String::new() };
    let short =
        name.rsplit_once('/').filter(|_| width(name) > columns / 4).map_or(name.as_str(), |pair| pair.1);
    status.effort.as_ref().map_or_else(|| short.to_owned(), |effort| format!("{short} {effort}"))
}

fn rounded(tokens: u64) -> String {
    match tokens {
        ..1000 => tokens.to_string(),
        1000..1_000_000 => format!("{}k", tokens / 1000),
        _ => format!("{}M", (tokens / 100_000) as f64 / 10.0),
    }
}
