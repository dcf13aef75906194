//! A line of parts, which sheds the least needed ones when the screen is narrow.

use prill_view::{clip, width};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

const JOINT: &str = " · ";
/// The least space between the left parts and the right ones.
const GAP: usize = 2;
/// Text starts under that of the transcript and the editor, past their marks.
pub(super) const INDENT: &str = "  ";

pub(super) struct Part {
    text: String,
    style: Style,
    /// The highest goes first.
    rank: u8,
    is_on_right: bool,
}

pub(super) fn left(rank: u8, text: impl AsRef<str>, style: Style) -> Part {
    Part { text: clip(text.as_ref(), usize::from(u16::MAX)), style, rank, is_on_right: false }
}

pub(super) fn right(rank: u8, text: impl AsRef<str>, style: Style) -> Part {
    Part { is_on_right: true, ..left(rank, text, style) }
}

/// `mark`, then as many of `parts` as fit. The last one left is cut if it has to be.
pub(super) fn fit(mark: Span<'static>, mut parts: Vec<Part>, columns: usize, joint: Style) -> Line<'static> {
    let room = columns.saturating_sub(width(&mark.content));
    parts.retain(|part| !part.text.is_empty());
    let needed = |parts: &[Part]| {
        let between =
            |pair: &[Part]| if pair[0].is_on_right == pair[1].is_on_right { width(JOINT) } else { GAP };
        parts.iter().map(|part| width(&part.text)).chain(parts.windows(2).map(between)).sum::<usize>()
    };
    parts.sort_by_key(|part| part.is_on_right);
    while parts.len() > 1
        && needed(&parts) > room
        && let Some(least) = (0..parts.len()).max_by_key(|at| parts[*at].rank)
    {
        parts.remove(least);
    }
    let spare = room.saturating_sub(needed(&parts));
    let (mut line, mut side) = (Line::from(mark), None);
    for part in parts {
        match (side.replace(part.is_on_right), part.is_on_right) {
            (None, false) => {}
            (None, true) => line.push_span(" ".repeat(spare)),
            (Some(false), true) => line.push_span(" ".repeat(spare + GAP)),
            (Some(_), _) => line.push_span(Span::styled(JOINT, joint)),
        }
        line.push_span(Span::styled(clip(&part.text, room), part.style));
    }
    line
}
