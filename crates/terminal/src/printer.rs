//! Shows events as scrolling text: the model's words on stdout, and all else on stderr.

use std::collections::HashMap;
use std::time::Duration;

use prill_protocol::{
    Child, ChildState, Delivery, Effect, Entry, Event, Form, Goal, GoalState, Intent, Level, Outcome,
    Question, Ran, Record, Spend, Todo, TodoStatus, ToolResult, TurnStatus, grouped,
};
use prill_text::one_line;
use tokio::time::{Instant, sleep_until};

use crate::console::{Console, Style};

const TITLE_CHARS: usize = 200;
const DIFF_LINES: usize = 40;
const SECOND: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Each event as a line on stdout.
    Json,
    Text {
        shows_reasoning: bool,
        notes_thinking: bool,
    },
}

pub struct Printer<'a> {
    pub(crate) console: &'a mut Console,
    format: Format,
    /// The text of the reply on its way. Off a terminal it is held until the reply is whole,
    /// because a retry could not take it back there.
    reply: String,
    is_thinking: bool,
    /// The call whose live output is on the screen.
    printing_call: Option<String>,
    /// The call whose diff was shown for approval.
    asked_call: Option<String>,
    retry_at: Option<Instant>,
    /// Goals and sub-agents are logged at every change, and only a new state gets a line.
    goal: Option<(GoalState, String)>,
    children: HashMap<String, ChildState>,
    number: i64,
    model: String,
}

impl<'a> Printer<'a> {
    pub fn new(console: &'a mut Console, format: Format) -> Self {
        let (reply, model) = Default::default();
        Self {
            console,
            format,
            reply,
            is_thinking: false,
            printing_call: None,
            asked_call: None,
            retry_at: None,
            goal: None,
            children: HashMap::new(),
            number: 0,
            model,
        }
    }

    /// Reports a run that could not start as one that failed, so `--json` always ends the same way.
    pub fn refuse(mut self, error: String, exit_code: u8) -> u8 {
        self.show(&Event::Result(Outcome::failed(error, exit_code)));
        exit_code
    }

    pub(crate) fn show(&mut self, event: &Event) {
        if self.retry_at.take().is_some() {
            self.console.clear_line();
        }
        match (event, self.format) {
            (Event::Notice { level, text }, _) => self.console.notice(*level, text),
            (Event::CommandFailed { error, .. }, _) => self.console.notice(Level::Error, error),
            (Event::Result(outcome), _) => self.outcome(outcome),
            (_, Format::Json) => {}
            (Event::ReasoningDelta { text }, Format::Text { shows_reasoning: true, .. }) => {
                self.console.err(Style::Dim, text);
            }
            (Event::ReasoningDelta { .. }, Format::Text { notes_thinking: true, .. })
                if !self.is_thinking =>
            {
                self.is_thinking = true;
                self.console.line(Style::Dim, "thinking…");
            }
            _ => self.progress(event),
        }
        if self.format == Format::Json {
            self.console.print_json(event);
        }
    }

    /// Keeps a retry's countdown on the screen. It never finishes, so it belongs in a `select!`.
    pub(crate) async fn count_down(&mut self) {
        while let Some(retry_at) = self.retry_at.filter(|at| *at > Instant::now()) {
            let seconds = retry_at.duration_since(Instant::now()).as_secs() as u32;
            self.console.clear_line();
            self.console.err(Style::Dim, &format!("retrying in {} s", seconds + 1));
            sleep_until(retry_at - SECOND * seconds).await;
        }
        if self.retry_at.take().is_some() {
            self.console.clear_line();
        }
        std::future::pending().await
    }

    /// The end of a resumed conversation, as a reminder.
    pub(crate) fn recall(&mut self, history: &[Entry]) {
        for entry in history {
            match &entry.record {
                Record::User(message) => {
                    self.console.line(Style::Bold, &format!("> {}", one_line(&message.shown(), 500)))
                }
                Record::Assistant(reply) => self.console.line(Style::Plain, reply.text().trim()),
                Record::Recovered(partial) => {
                    self.console.line(Style::Yellow, "Recovered output (interrupted, not a finished reply):");
                    self.console.indented(Style::Dim, &format!("{}{}", partial.text, partial.tool_output));
                }
                _ => {}
            }
        }
        self.console.end_lines();
    }

    fn progress(&mut self, event: &Event) {
        match event {
            Event::Session { session, .. } => {
                self.number = session.number;
                self.model = session.model.clone().unwrap_or_default();
            }
            Event::Saved { session } => self.number = session.number,
            Event::Busy { doing } => self.console.line(Style::Dim, &format!("{doing}…")),
            Event::Question(question) => self.question(question),
            Event::TextDelta { text } => {
                self.reply += text;
                if self.console.out_is_terminal {
                    self.console.out(text);
                }
            }
            Event::Retrying { attempt, max_attempts, wait_ms, cause } => {
                self.retry(
                    &format!("attempt {attempt} of {max_attempts}"),
                    Duration::from_millis(*wait_ms),
                    cause,
                );
            }
            Event::Entry { entry } => self.record(&entry.record),
            Event::ApprovalRequested { child, call_id, tool, intent, why, .. } => {
                self.asked_call = Some(call_id.clone());
                let asker = child
                    .as_ref()
                    .map_or_else(|| tool.clone(), |child| format!("{tool} of sub-agent {child}"));
                self.approval(&asker, intent, why);
            }
            Event::ToolStarted { tool, intent, .. } => {
                self.console.line(Style::Bold, &format!("● {tool} {}", one_line(&intent.title, TITLE_CHARS)));
            }
            Event::ToolOutput { call_id, text } => {
                self.printing_call = Some(call_id.clone());
                self.console.indented(Style::Dim, text);
            }
            Event::InputQueued { delivery: Delivery::Steer, .. } => {
                self.console.line(Style::Dim, "(the model will get this before its next step)");
            }
            Event::InputQueued { .. } => self.console.line(Style::Dim, "(queued for after this turn)"),
            Event::InputReturned { text, .. } => {
                self.console.line(Style::Yellow, &format!("not sent: {text}"))
            }
            Event::CommandOutput { text } => self.console.print(text),
            Event::TurnEnded { turn, conversation } if *turn != Spend::default() => {
                self.bill(turn, conversation)
            }
            _ => {}
        }
    }

    fn retry(&mut self, attempt: &str, wait: Duration, cause: &str) {
        let void = std::mem::take(&mut self.reply);
        if self.console.out_is_terminal && !void.is_empty() && !self.console.erase(&void) {
            self.console.line(Style::Dim, "(the unfinished reply above is discarded)");
        }
        let text = format!("{cause}; retrying in {:.1} s ({attempt})", wait.as_secs_f64());
        self.console.notice(Level::Warning, &text);
        self.retry_at = (self.console.err_is_terminal && wait > SECOND).then(|| Instant::now() + wait);
    }

    fn record(&mut self, record: &Record) {
        match record {
            Record::Setup(setup) => self.model = setup.model.to_string(),
            Record::Assistant(reply) => {
                let (streamed, text) = (std::mem::take(&mut self.reply), reply.text());
                let is_on_screen = self.console.out_is_terminal && !streamed.is_empty();
                if !is_on_screen && !text.trim().is_empty() {
                    self.console.out(&text);
                }
                self.console.end_lines();
                self.is_thinking = false;
                self.model = reply.origin.to_string();
            }
            Record::ToolResult(result) => self.result(result),
            Record::Recovered(_) => self.reply.clear(),
            Record::Ran(ran) => self.ran(ran),
            Record::Compacted(compaction) => {
                let [before, after] = [compaction.tokens_before, compaction.tokens_after].map(grouped);
                self.console.line(Style::Dim, &format!("compacted: {before} → {after} tokens"));
            }
            Record::Todos { todos } => self.console.line(Style::Dim, &format!("  {}", todo_line(todos))),
            Record::Goal { goal } => self.goal(goal.as_ref()),
            Record::Child(child) => self.child(child),
            _ => {}
        }
    }

    fn ran(&mut self, ran: &Ran) {
        if self.printing_call.take().is_none_or(|id| id != ran.call_id) {
            self.console.indented(Style::Dim, &ran.output);
        } else if ran.is_error {
            let ending = one_line(ran.output.lines().last().unwrap_or("failed"), TITLE_CHARS);
            self.console.line(Style::Red, &format!("  {ending}"));
        }
        self.console.end_lines();
    }

    fn goal(&mut self, goal: Option<&Goal>) {
        let gist = goal.map(|goal| (goal.state, goal.objective.clone()));
        if std::mem::replace(&mut self.goal, gist) == self.goal {
            return;
        }
        let line = goal.map_or_else(
            || "goal cleared".to_owned(),
            |goal| {
                let about = one_line(goal.reason.as_ref().unwrap_or(&goal.objective), TITLE_CHARS);
                let usage = if goal.iterations > 0 { format!(" ({})", goal.usage()) } else { String::new() };
                format!("goal {}: {about}{usage}", goal.state)
            },
        );
        self.console.line(Style::Dim, &line);
    }

    fn child(&mut self, child: &Child) {
        if self.children.insert(child.id.clone(), child.state) != Some(child.state) {
            let about = child.report.as_ref().filter(|_| !child.state.is_live()).unwrap_or(&child.title);
            let about = one_line(about, TITLE_CHARS);
            self.console
                .line(Style::Dim, &format!("  {} ({}) {}: {about}", child.id, child.agent, child.state));
        }
    }

    /// All that comes before the question itself.
    fn question(&mut self, question: &Question) {
        self.console.line(Style::Plain, question.detail.trim_end());
        question.diff.lines().for_each(|line| self.diff_line(line));
        if let Form::Choose { items, .. } = &question.form {
            let rows = items.iter().zip(1..).map(|(item, number): (_, usize)| {
                [number.to_string(), item.label.clone(), item.detail.clone()]
            });
            self.console.indented(Style::Plain, &crate::table(rows));
        }
    }

    fn result(&mut self, result: &ToolResult) {
        self.console.end_lines();
        // A command's output is on the screen already, and its last line says how it ended.
        let was_printed = self.printing_call.take().is_some_and(|id| id == result.call_id);
        if result.is_error {
            let cause = if was_printed { result.text.lines().last() } else { result.text.lines().next() };
            self.console.line(
                Style::Red,
                &format!("  {}: {}", result.name, one_line(cause.unwrap_or(""), TITLE_CHARS)),
            );
        }
        if let Some(diff) = result.diff.as_ref().filter(|_| self.asked_call.as_ref() != Some(&result.call_id))
        {
            self.diff(diff, DIFF_LINES);
        }
    }

    /// Nothing is shortened here: the user approves what they see.
    fn approval(&mut self, tool: &str, intent: &Intent, why: &str) {
        self.console.line(Style::Yellow, &format!("{tool} needs approval ({why}):"));
        match &intent.effect {
            Effect::Write { path, diff } => {
                self.console.indented(Style::Bold, path);
                self.diff(diff, usize::MAX);
            }
            Effect::Read { path } | Effect::Delete { path } => self.console.indented(Style::Bold, path),
            Effect::Command { command, .. } => self.console.indented(Style::Bold, command),
            Effect::ProcessInput { command, input } => {
                self.console.indented(Style::Bold, &format!("type into `{command}`:\n{input}"));
            }
            Effect::Fetch { url: sent, .. } | Effect::WebSearch { query: sent, .. } => {
                self.console.indented(Style::Bold, sent)
            }
            Effect::Mcp { server, tool, arguments, .. } => {
                self.console.indented(Style::Bold, &format!("{server}: {tool}\n{arguments}"));
            }
            Effect::Internal => self.console.indented(Style::Bold, &intent.title),
        }
        self.console.end_lines();
    }

    fn diff(&mut self, diff: &str, max_lines: usize) {
        let lines: Vec<&str> =
            diff.lines().skip_while(|line| line.starts_with("--- ") || line.starts_with("+++ ")).collect();
        lines.iter().take(max_lines).for_each(|line| self.diff_line(line));
        if lines.len() > max_lines {
            self.console.line(Style::Dim, &format!("  … {} more lines", lines.len() - max_lines));
        }
    }

    fn diff_line(&mut self, line: &str) {
        let style = match line.as_bytes().first() {
            Some(b'+') => Style::Green,
            Some(b'-') => Style::Red,
            _ => Style::Dim,
        };
        self.console.line(style, &format!("  {line}"));
    }

    fn bill(&mut self, turn: &Spend, conversation: &Spend) {
        let mut line = format!("{}: {turn}", self.model);
        if self.number > 0 {
            line += &format!(" · conversation {}", self.number);
        }
        if conversation.replies > turn.replies {
            line += &format!(" · in all: {conversation}");
        }
        self.console.line(Style::Dim, &line);
    }

    fn outcome(&mut self, outcome: &Outcome) {
        // Text is left only when the log could not take it, and then this is its one copy.
        let unlogged = std::mem::take(&mut self.reply);
        if !self.console.out_is_terminal {
            self.console.out(&unlogged);
        }
        self.console.end_lines();
        self.is_thinking = false;
        match (outcome.status, &outcome.error) {
            (TurnStatus::Failed, Some(error)) => self.console.notice(Level::Error, error),
            (TurnStatus::Stopped, Some(reason)) => {
                self.console.line(Style::Yellow, &format!("stopped: {reason}"))
            }
            (_, Some(reason)) => self.console.line(Style::Yellow, reason),
            (_, None) => {}
        }
    }
}

/// Such as `todos 1/3: Write the tests`.
pub(crate) fn todo_line(todos: &[Todo]) -> String {
    let with = |status| todos.iter().filter(move |todo| todo.status == status);
    let (done, all) =
        (with(TodoStatus::Completed).count(), todos.len() - with(TodoStatus::Cancelled).count());
    let next = with(TodoStatus::InProgress).chain(with(TodoStatus::Pending)).next();
    let next = next.map(|todo| format!(": {}", one_line(&todo.content, TITLE_CHARS))).unwrap_or_default();
    format!("todos {done}/{all}{next}")
}
