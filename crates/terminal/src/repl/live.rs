//! What is below the scrollback: unfinished text, the work under way, the editor or a dialog, and a
//! line of status. In a small window the editor is served first.

use prill_protocol::{Delivery, GoalState, Status, TodoStatus, dollars, duration};
use prill_view::{Transcript, clip};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Repl;
use super::feed::Pen;
use crate::composer::{Drawn, position};
use crate::keys::Action;

const MENU_ROWS: usize = 8;
const EDITOR_ROWS: usize = 12;
const PENDING_ROWS: usize = 12;
/// Of sub-agents, and of waiting input.
const LISTED: usize = 4;

impl Repl {
    pub(super) fn live(&self) -> Drawn {
        let Pen { columns, theme, .. } = &self.pen;
        let (columns, rows) = (*columns, self.rows);
        let (input, below) = if self.dialogs.is_open() {
            let draft = Some(self.composer.text()).filter(|text| !text.is_empty() && rows > 8);
            let draft = Vec::from_iter(draft.map(|text| self.quiet(&format!("› {text}"))));
            (self.dialogs.view(columns, rows - draft.len(), theme), draft)
        } else if let Some(picker) = &self.theme_picker {
            (picker.view(columns, rows, theme), Vec::new())
        } else {
            let editor = self.composer.view(columns, (rows / 2).min(EDITOR_ROWS), theme);
            let room = rows.saturating_sub(editor.lines.len());
            let mut below = self.composer.menu(columns, room.min(MENU_ROWS), theme);
            below.extend((below.is_empty() && room > 0).then(|| self.footer()));
            (editor, below)
        };
        let mut room = rows.saturating_sub(input.lines.len() + below.len());
        let mut work = self.work();
        work.truncate(room);
        room -= work.len();
        let has_gap = room > 2;
        room -= usize::from(has_gap);
        let pending =
            self.feed.pending(&self.transcript, room.min(PENDING_ROWS).min(rows.div_ceil(2)), &self.pen);
        let mut lines: Vec<_> =
            pending.into_iter().map(|row| row.line).chain(has_gap.then(Line::default)).chain(work).collect();
        let caret = input.caret.map(|caret| position(caret.x.into(), lines.len() + usize::from(caret.y)));
        lines.extend(input.lines.into_iter().chain(below));
        Drawn { lines, caret }
    }

    fn quiet(&self, text: &str) -> Line<'static> {
        Line::styled(clip(text, self.pen.columns), self.pen.theme.quiet())
    }

    fn work(&self) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        if let Some((activity, since)) = self.transcript.activity.as_ref().zip(self.busy_since)
            && !self.dialogs.is_open()
        {
            let (time, key) = (duration(since.elapsed().as_secs()), self.keymap.label(Action::Interrupt));
            let label = clip(&format!("● {}", activity.label()), self.pen.columns);
            let rest =
                clip(&format!(" {time} · {key} interrupts"), self.pen.columns - prill_view::width(&label));
            let mut line = Line::from(Span::styled(label, Style::new().fg(self.pen.theme.accent)));
            line.push_span(Span::styled(rest, self.pen.theme.quiet()));
            lines.push(line);
        }
        lines.extend(work_lines(&self.transcript).iter().map(|text| self.quiet(&format!("  {text}"))));
        lines
    }

    fn footer(&self) -> Line<'static> {
        let withdraw = || format!("{} takes waiting input back", self.keymap.label(Action::Withdraw));
        let hint = self.hint().or_else(|| self.composer.hint());
        let hint = hint.or_else(|| (!self.transcript.waiting.is_empty()).then(withdraw));
        let text = hint.unwrap_or_else(|| status_line(&self.transcript.status));
        Line::styled(clip(&format!("  {text}"), self.pen.columns), self.pen.theme.faint())
    }
}

fn work_lines(transcript: &Transcript) -> Vec<String> {
    let waiting = transcript.waiting.iter().map(|waiting| {
        let when = if waiting.delivery == Delivery::Steer { "steering" } else { "queued" };
        format!("{when}: {}", prill_text::head(&waiting.text, 2000))
    });
    let children = transcript.live_children().map(|(child, doing)| {
        let doing =
            if doing.is_empty() { String::new() } else { format!(" ({})", prill_text::one_line(doing, 40)) };
        format!("{} {}{doing}: {}", child.id, child.agent, child.title)
    });
    let mut lines = [few(waiting.collect()), few(children.collect())].concat();
    if let Some(goal) = transcript.goal.as_ref().filter(|goal| goal.state != GoalState::Complete) {
        lines.push(format!("goal {} ({}): {}", goal.state, goal.usage(), goal.objective));
    }
    if transcript.todos.iter().any(|todo| matches!(todo.status, TodoStatus::Pending | TodoStatus::InProgress))
    {
        lines.push(crate::printer::todo_line(&transcript.todos));
    }
    lines
}

fn few(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > LISTED {
        let more = lines.split_off(LISTED - 1).len();
        lines.push(format!("and {more} more"));
    }
    lines
}

fn status_line(status: &Status) -> String {
    let used =
        (status.context_tokens * 100).checked_div(status.window_tokens).filter(|_| status.context_tokens > 0);
    let parts = [
        status.model.clone(),
        Some(status.mode.clone()),
        Some(format!("sandbox {}", status.sandbox))
            .filter(|_| !matches!(status.sandbox.as_str(), "" | "workspace")),
        status.branch.clone(),
        used.map(|percent| format!("{percent}% of context")),
        status.spend.cost_usd().map(dollars),
    ];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}
