//! Todos, goals and sub-agents.

use prill_protocol::{Child, ChildState, Goal, GoalState, Todo, TodoStatus, dollars, grouped};
use prill_text::one_line;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Pen, hushed};
use crate::wrap::{Break, barred, hang, one_row, wrap};
use crate::{Row, Theme, markdown, plain};

/// A todo list, with a sign for each item's state.
pub fn checklist<'a>(todos: impl IntoIterator<Item = &'a Todo>, width: usize, theme: &Theme) -> Vec<Row> {
    let item = |todo: &Todo| {
        let text = Style::new().fg(theme.text);
        let (sign, sign_style, style) = match todo.status {
            TodoStatus::Pending => ("○ ", theme.quiet(), theme.quiet()),
            TodoStatus::InProgress => ("● ", theme.accent.into(), text),
            TodoStatus::Completed => ("✓ ", theme.ok.into(), theme.faint()),
            TodoStatus::Cancelled => ("– ", theme.faint(), theme.faint().crossed_out()),
        };
        hang(Span::styled(sign, sign_style), width, |width| plain(&todo.content, width, style))
    };
    todos.into_iter().flat_map(item).collect()
}

impl Pen<'_> {
    /// A list that is already on the screen shows only what changed.
    pub(super) fn todos(&self, todos: &[Todo], changed: Option<&[usize]>) -> Vec<Row> {
        let theme = self.theme;
        let count = |status| todos.iter().filter(|todo| todo.status == status).count();
        let progress = match todos.len() - count(TodoStatus::Cancelled) {
            0 => " none".to_owned(),
            total => format!(" {} of {total} done", count(TodoStatus::Completed)),
        };
        let heading = [Span::styled("Todos", theme.tool_title_fg), Span::styled(progress, theme.quiet())];
        let mut rows = self.beside("≡", theme.quiet(), |width| vec![one_row(heading, width)]);
        let is_shown = |at: &usize| self.is_expanded || changed.is_none_or(|changed| changed.contains(at));
        let shown = (0..todos.len()).filter(is_shown).map(|at| &todos[at]);
        rows.extend(self.indented(|width| checklist(shown, width, theme)));
        rows
    }

    pub(super) fn goal(&self, goal: Option<&Goal>) -> Vec<Row> {
        let theme = self.theme;
        let Some(goal) = goal else {
            return self.signed("◆", theme.quiet(), "Goal cleared", theme.quiet());
        };
        let style = match goal.state {
            GoalState::Active => theme.accent.into(),
            GoalState::Paused => theme.quiet(),
            GoalState::Complete => theme.ok.into(),
            GoalState::Blocked | GoalState::BudgetLimited | GoalState::UsageLimited => theme.warning.into(),
        };
        let heading = [
            Span::styled(format!("Goal {}: ", goal.state), style),
            Span::styled(one_line(&goal.objective, 400), theme.text),
        ];
        let details = [
            goal.reason.clone(),
            goal.check
                .as_ref()
                .filter(|_| goal.state == GoalState::Active)
                .map(|check| format!("Check: {check}")),
            (goal.iterations > 0).then(|| goal.usage()),
        ];
        let details = details.into_iter().flatten().collect::<Vec<_>>().join("\n");
        self.beside("◆", style, |width| {
            [wrap(&heading, width, Break::Words), plain(&details, width, theme.quiet())].concat()
        })
    }

    /// Two rows while it runs, so that what is below stays put.
    pub(super) fn child(&self, child: &Child, doing: &str) -> Vec<Row> {
        let theme = self.theme;
        let (sign, style, band) = match child.state {
            ChildState::Queued => ("○", theme.faint(), theme.subagent_pending_bg),
            ChildState::Running => ("●", theme.subagent_pending_fg.into(), theme.subagent_pending_bg),
            ChildState::Waiting => ("?", theme.warning.into(), theme.subagent_pending_bg),
            ChildState::Completed => ("✓", theme.subagent_ok_fg.into(), theme.subagent_ok_bg),
            ChildState::Failed => ("✗", theme.tool_err_fg.into(), theme.tool_err_bg),
            ChildState::Cancelled | ChildState::Interrupted => ("■", theme.quiet(), theme.subagent_ok_bg),
        };
        let heading = [
            Span::styled(format!("Agent {} ", child.id), theme.tool_title_fg),
            Span::styled(format!("{}: {}", child.agent, child.title), theme.quiet()),
        ];
        let usage = child.spend.usage;
        let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        let facts = [
            Some(child.state.to_string()),
            child.parent.as_ref().map(|parent| format!("for {parent}")),
            (child.is_background && child.state.is_live()).then(|| "in the background".to_owned()),
            (tokens > 0).then(|| format!("{} tokens", grouped(tokens))),
            child.spend.cost_usd().filter(|cost| *cost > 0.0).map(dollars),
            (!doing.is_empty()).then(|| doing.to_owned()),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let mut rows = self.beside(sign, style, |width| {
            let mut rows =
                vec![one_row(heading, width), one_row([Span::styled(facts, theme.faint())], width)];
            if let Some(worktree) = child.worktree.as_ref().filter(|_| !child.state.is_live()) {
                rows.extend(plain(&format!("worktree: {worktree}"), width, theme.faint()));
            }
            let report = child.report.as_deref().unwrap_or("");
            // A question or a failure is for the user; an answer is for the parent.
            if self.is_expanded || matches!(child.state, ChildState::Waiting | ChildState::Failed) {
                rows.extend(barred(theme.frame(), width, |width| markdown(report, width, &hushed(theme))));
            }
            rows
        });
        rows.iter_mut().for_each(|row| *row = std::mem::take(row).on(band));
        rows
    }
}
