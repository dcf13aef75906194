//! Events and log entries, as `session/update`s.

use std::collections::HashSet;
use std::mem;
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    ClientCapabilities, ContentBlock, ContentChunk, ImageContent, MessageId, Notice, NoticeSeverity, Plan,
    PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionId, SessionNotification, SessionUpdate, ToolCall,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields as Fields, ToolKind,
};
use prill_protocol::{
    AssistantMessage, Child, ChildState, Entry, Event, Input, Level, Priority, Record, Todo, TodoStatus,
    ToolResult, UserMessage,
};

use super::Connection;
use super::calls::Calls;
use super::markdown::fenced;

pub(super) struct Narrator {
    pub client: Connection,
    pub id: SessionId,
    pub abilities: ClientCapabilities,
    pub calls: Calls,
    children: HashSet<String>,
    /// Since the last reply.
    has_streamed_text: bool,
    has_streamed_thought: bool,
}

impl Narrator {
    pub(super) fn new(
        client: Connection,
        id: SessionId,
        abilities: ClientCapabilities,
        cwd: PathBuf,
    ) -> Self {
        let (calls, children) = (Calls::new(cwd), HashSet::new());
        Self { client, id, abilities, calls, children, has_streamed_text: false, has_streamed_thought: false }
    }

    /// A connection that has failed is noticed by its reader, which ends every session.
    pub(super) fn send(&self, update: SessionUpdate) {
        let _ = self.client.send_notification(SessionNotification::new(self.id.clone(), update));
    }

    pub(super) fn update(&self, call: ToolCallUpdate) {
        self.send(SessionUpdate::ToolCallUpdate(call));
    }

    /// prill's own words, as a paragraph apart from the model's.
    pub(super) fn say(&self, text: &str) {
        self.send(SessionUpdate::AgentMessageChunk(chunk(format!("\n\n{text}\n\n"))));
    }

    pub(super) fn notice(&self, level: Level, text: &str) {
        let (severity, label) = match level {
            Level::Info => (NoticeSeverity::Info, ""),
            Level::Warning => (NoticeSeverity::Warning, "Warning: "),
            Level::Error => (NoticeSeverity::Error, "Error: "),
        };
        if self.abilities.session.as_ref().is_some_and(|session| session.notices.is_some()) {
            self.send(SessionUpdate::Notice(Notice::new(severity, text)));
        } else {
            self.say(&format!("{label}{text}"));
        }
    }

    pub(super) fn tell(&mut self, event: Event) {
        match event {
            Event::TextDelta { text } => {
                self.has_streamed_text = true;
                self.send(SessionUpdate::AgentMessageChunk(chunk(text)));
            }
            Event::ReasoningDelta { text } => {
                self.has_streamed_thought = true;
                self.send(SessionUpdate::AgentThoughtChunk(chunk(text)));
            }
            Event::Retrying { attempt, max_attempts, cause, .. } => {
                let text = format!(
                    "{}; retrying (attempt {attempt} of {max_attempts}).",
                    cause.trim_end_matches('.')
                );
                // ACP cannot take back what it has streamed.
                if mem::take(&mut self.has_streamed_text) {
                    self.say(&format!("The unfinished reply above is discarded: {text}"));
                } else {
                    self.notice(Level::Warning, &text);
                }
            }
            Event::Entry { entry } => self.record(&entry.record),
            Event::FilePreview { call_id, path, before, after } => {
                self.calls.preview(call_id, path, before, after)
            }
            Event::ToolStarted { call_id, tool, intent } => {
                self.make_known(&call_id, &tool, "");
                let started = self.calls.started(&call_id, &tool, &intent);
                self.update(started);
            }
            Event::ToolOutput { call_id, text } => {
                self.calls.printed(&call_id, &text).into_iter().for_each(|update| self.update(update));
            }
            Event::ChildActivity { child, doing, .. } if self.children.contains(&child) => {
                let fields = Fields::new().content(vec![fenced("", &doing).into()]);
                self.update(ToolCallUpdate::new(child_call(&child), fields));
            }
            // After a revert or a reset. What was shown stays, but the plan can be put right.
            Event::Session { history, .. } => {
                let todos = history.iter().rev().find_map(|entry| match &entry.record {
                    Record::Todos { todos } => Some(todos.as_slice()),
                    _ => None,
                });
                self.send(plan(todos.unwrap_or_default()));
            }
            Event::Notice { level, text } => self.notice(level, &text),
            Event::CommandOutput { text } => {
                self.say(&fenced(if text.starts_with("--- ") { "diff" } else { "" }, &text))
            }
            Event::CommandFailed { error, .. } => self.say(&format!("Error: {error}")),
            _ => {}
        }
    }

    pub(super) fn replay(&mut self, history: &[Entry]) {
        for entry in history {
            match &entry.record {
                Record::User(message) if !message.is_automatic => self.replay_message(entry, message),
                Record::Recovered(partial) if !partial.text.is_empty() => self.say(&partial.text),
                Record::TurnEnd { reason: Some(reason), .. } => {
                    self.say(&format!("The turn ended: {reason}"))
                }
                record => self.record(record),
            }
        }
        self.end_turn();
    }

    pub(super) fn end_turn(&mut self) {
        (self.has_streamed_text, self.has_streamed_thought) = (false, false);
        self.calls.abandon().into_iter().for_each(|update| self.update(update));
    }

    fn replay_message(&self, entry: &Entry, message: &UserMessage) {
        let shown = message.shown();
        let text = shown.split(Input::CONTEXT).next().filter(|text| !text.is_empty()).map(ContentBlock::from);
        let images =
            message.images().map(|it| ContentBlock::Image(ImageContent::new(&it.base64, &it.media_type)));
        for block in text.into_iter().chain(images) {
            let id = MessageId::new(entry.id.to_string());
            self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(block).message_id(id)));
        }
    }

    fn record(&mut self, record: &Record) {
        match record {
            Record::Assistant(reply) => self.reply(reply),
            Record::ToolResult(result) => self.result(result),
            Record::Ran(ran) => {
                self.make_known(
                    &ran.call_id,
                    "run_command",
                    &serde_json::json!({"command": ran.command}).to_string(),
                );
                let (call_id, text) = (ran.call_id.clone(), ran.output.clone());
                self.result(&ToolResult { call_id, text, is_error: ran.is_error, ..ToolResult::default() });
            }
            Record::Todos { todos } => self.send(plan(todos)),
            Record::Child(child) => self.child(child),
            Record::Compacted(compaction) => self.say(&format!("{compaction}.")),
            _ => {}
        }
    }

    fn reply(&mut self, reply: &AssistantMessage) {
        let (thought, text) = (reply.reasoning(), reply.text());
        if !mem::take(&mut self.has_streamed_thought) && !thought.is_empty() {
            self.send(SessionUpdate::AgentThoughtChunk(chunk(thought)));
        }
        if !mem::take(&mut self.has_streamed_text) && !text.is_empty() {
            self.send(SessionUpdate::AgentMessageChunk(chunk(text)));
        }
        reply.calls().for_each(|call| self.make_known(&call.id, &call.name, &call.arguments));
    }

    fn make_known(&mut self, id: &str, tool: &str, arguments: &str) {
        if !self.calls.is_open(id) {
            let call = self.calls.begin(id, tool, arguments);
            self.send(SessionUpdate::ToolCall(call));
        }
    }

    fn result(&mut self, result: &ToolResult) {
        self.make_known(&result.call_id, &result.name, "");
        let ended = self.calls.ended(result);
        self.update(ended);
    }

    fn child(&mut self, child: &Child) {
        if self.children.insert(child.id.clone()) {
            let title = format!("Sub-agent {} ({}): {}", child.id, child.agent, child.title);
            self.send(SessionUpdate::ToolCall(
                ToolCall::new(child_call(&child.id), title).kind(ToolKind::Think),
            ));
        }
        let status = match child.state {
            ChildState::Queued | ChildState::Waiting => ToolCallStatus::Pending,
            ChildState::Running => ToolCallStatus::InProgress,
            ChildState::Completed => ToolCallStatus::Completed,
            ChildState::Failed | ChildState::Cancelled | ChildState::Interrupted => ToolCallStatus::Failed,
        };
        let report = child.report.clone().map(|report| vec![report.into()]);
        self.update(ToolCallUpdate::new(child_call(&child.id), Fields::new().status(status).content(report)));
    }
}

fn chunk(text: String) -> ContentChunk {
    ContentChunk::new(text.into())
}

fn child_call(child: &str) -> String {
    format!("sub-agent-{child}")
}

/// A plan has no cancelled entries.
fn plan(todos: &[Todo]) -> SessionUpdate {
    let entry = |todo: &Todo| {
        let priority = match todo.priority {
            Priority::High => PlanEntryPriority::High,
            Priority::Medium => PlanEntryPriority::Medium,
            Priority::Low => PlanEntryPriority::Low,
        };
        let status = match todo.status {
            TodoStatus::Pending => PlanEntryStatus::Pending,
            TodoStatus::InProgress => PlanEntryStatus::InProgress,
            TodoStatus::Completed => PlanEntryStatus::Completed,
            TodoStatus::Cancelled => return None,
        };
        Some(PlanEntry::new(&todo.content, priority, status))
    };
    SessionUpdate::Plan(Plan::new(todos.iter().filter_map(entry).collect()))
}
