//! What stays in view above the editor: the goal, open todos, running sub-agents and waiting input.

use prill_protocol::{ChildState, Delivery, GoalState, Todo, TodoStatus};
use prill_view::{Theme, Transcript, clip, width};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::parts::{INDENT, fit, left, right};

const MAX_TODOS: usize = 4;

/// At most `max_rows` rows. Waiting input gets its rows first, and todos theirs last.
pub(super) fn pinned(
    transcript: &Transcript,
    withdraw_key: &str,
    columns: usize,
    max_rows: usize,
    theme: &Theme,
) -> Vec<Line<'static>> {
    let pen = Pen { columns, theme };
    let mut room = max_rows;
    let mut take = |rows: Vec<Line<'static>>| {
        let rows = pen.cut(rows, room);
        room -= rows.len();
        rows
    };
    let waiting = take(pen.waiting(transcript, withdraw_key));
    let goal = take(pen.goal(transcript).into_iter().collect());
    let children = take(pen.children(transcript));
    // A list that nothing is working through keeps only its next item.
    let todos = pen.todos(&transcript.todos, room.min(if transcript.is_busy() { MAX_TODOS } else { 1 }));
    [goal, todos, children, waiting].concat()
}

struct Pen<'a> {
    columns: usize,
    theme: &'a Theme,
}

impl Pen<'_> {
    /// `text` is cut to leave room for `aside`, unless that would take over half of the row.
    fn row(&self, mark: Span<'static>, text: &str, style: Style, aside: &str) -> Line<'static> {
        let aside = if width(aside) > self.columns / 2 { "" } else { aside };
        let text = clip(text, self.columns.saturating_sub(width(&mark.content) + width(aside) + 2));
        fit(mark, vec![left(0, text, style), right(1, aside, self.theme.faint())], self.columns, style)
    }

    fn cut(&self, mut rows: Vec<Line<'static>>, room: usize) -> Vec<Line<'static>> {
        if rows.len() > room && room > 1 {
            let more = format!("and {} more", rows.len() - room + 1);
            rows[room - 1] = self.row(INDENT.into(), &more, self.theme.faint(), "");
        }
        rows.truncate(room);
        rows
    }

    fn mark(&self, mark: &'static str) -> Span<'static> {
        Span::styled(mark, Style::new().fg(self.theme.accent))
    }

    fn goal(&self, transcript: &Transcript) -> Option<Line<'static>> {
        let goal = transcript.goal.as_ref().filter(|goal| goal.state != GoalState::Complete)?;
        let (text, style) = match goal.state {
            GoalState::Active => (format!("Goal: {}", goal.objective), self.theme.base()),
            state => (format!("Goal, {state}: {}", goal.objective), Style::new().fg(self.theme.warning)),
        };
        Some(self.row(self.mark("◆ "), &text, style, &goal.usage()))
    }

    fn todos(&self, todos: &[Todo], max_rows: usize) -> Vec<Line<'static>> {
        let with = |status| todos.iter().filter(move |todo| todo.status == status);
        let done = with(TodoStatus::Completed).count();
        let mut progress = format!("{done} of {} done", todos.len() - with(TodoStatus::Cancelled).count());
        let open = with(TodoStatus::InProgress).chain(with(TodoStatus::Pending)).take(max_rows);
        open.map(|todo| {
            let (mark, style) = match todo.status {
                TodoStatus::InProgress => (self.mark("● "), self.theme.base()),
                _ => (Span::styled("○ ", self.theme.faint()), self.theme.quiet()),
            };
            self.row(mark, &todo.content, style, &std::mem::take(&mut progress))
        })
        .collect()
    }

    fn children(&self, transcript: &Transcript) -> Vec<Line<'static>> {
        let rows = transcript.live_children().map(|(child, doing)| {
            let is_told = child.state == ChildState::Running && !doing.is_empty();
            let doing = if is_told { clip(doing, self.columns / 3) } else { child.state.to_string() };
            let text = format!("Agent {} {}: {}", child.id, child.agent, child.title);
            self.row(self.mark("● "), &text, self.theme.quiet(), &doing)
        });
        rows.collect()
    }

    fn waiting(&self, transcript: &Transcript, withdraw_key: &str) -> Vec<Line<'static>> {
        let mut hint = format!("{withdraw_key} takes it back");
        let rows = transcript.waiting.iter().map(|waiting| {
            let label = match waiting.delivery {
                Delivery::Steer => "↳ Steering: ",
                Delivery::FollowUp => "↳ Queued: ",
            };
            self.row(self.mark(label), &waiting.text, self.theme.quiet(), &std::mem::take(&mut hint))
        });
        rows.collect()
    }
}
