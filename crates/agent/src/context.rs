//! What the model is sent, as a function of the log.
//!
//! A record only ever adds to the tail, so each request extends the last and caches stay warm.
//! Dropping old pictures is the one exception.

use prill_protocol::{
    AssistantMessage, Block, Message, Part, Record, Setup, ToolCall, ToolResult, TurnStatus, UserMessage,
};

use crate::{Journal, JournalError};

const NO_REPLY: &str = "(no reply)";
const WAS_INTERRUPTED: &str = "The previous turn was interrupted before it finished.";
const EFFECTS_UNKNOWN: &str = "This call was interrupted, effects unknown: prill stopped before it had a result. Check before you repeat it.";

#[derive(Debug, Default)]
pub struct Context {
    setup: Option<Setup>,
    messages: Vec<Message>,
    /// Pictures leave the context when their turn is complete.
    drops_images: bool,
    /// The messages before this one have lost theirs.
    images_from: usize,
}

impl Context {
    pub fn new(drops_images: bool) -> Self {
        Self { drops_images, ..Self::default() }
    }

    pub fn setup(&self) -> Option<&Setup> {
        self.setup.as_ref()
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The one way that a live conversation grows: into the log first, so the two never differ.
    pub fn append(&mut self, journal: &dyn Journal, record: Record) -> Result<(), JournalError> {
        journal.append(record.clone())?;
        self.replay(record);
        Ok(())
    }

    /// Takes in a record that is in the log already.
    pub fn replay(&mut self, record: Record) {
        match record {
            Record::Setup(setup) => self.setup = Some(setup),
            Record::User(message) => self.push_user(message),
            Record::Note { text, .. } => self.push_note(&text),
            Record::Assistant(reply) => self.push_reply(reply),
            Record::ToolResult(result) => self.messages.push(Message::Tool(result)),
            Record::Wanted { .. }
            | Record::Wasted { .. }
            | Record::Recovered(_)
            | Record::Changed(_)
            | Record::Rewind(_)
            | Record::Ran(_)
            | Record::Compacted(_)
            | Record::Charged { .. }
            | Record::Todos { .. }
            | Record::Goal { .. }
            | Record::Child(_) => {}
            Record::TurnEnd { status, .. } => self.end_turn(status),
        }
    }

    /// The calls of the latest reply that have no result yet.
    pub fn unanswered(&self) -> Vec<ToolCall> {
        let answered =
            self.messages.iter().rev().take_while(|message| matches!(message, Message::Tool(_))).count();
        match self.messages.iter().nth_back(answered) {
            Some(Message::Assistant(reply)) => reply.calls().skip(answered).cloned().collect(),
            _ => Vec::new(),
        }
    }

    /// Many chat templates refuse two user messages in a row. The last one has not been sent yet,
    /// or a reply would follow it, so adding to it changes no prefix.
    fn push_user(&mut self, message: UserMessage) {
        match self.messages.last_mut() {
            Some(Message::User(last)) => last.parts.extend(message.parts),
            _ => self.messages.push(Message::User(message)),
        }
    }

    fn push_note(&mut self, text: &str) {
        self.push_user(UserMessage::from_text(format!("<system-note>\n{text}\n</system-note>")));
    }

    /// Providers refuse a reply with nothing in it.
    fn push_reply(&mut self, mut reply: AssistantMessage) {
        if reply.calls().next().is_none() && reply.text().trim().is_empty() {
            reply.blocks = vec![Block::text(NO_REPLY)];
        }
        self.messages.push(Message::Assistant(reply));
    }

    fn end_turn(&mut self, status: TurnStatus) {
        if let Some(Message::User(_)) = self.messages.last() {
            self.push_reply(AssistantMessage::default());
        }
        match status {
            TurnStatus::Completed if self.drops_images => self.drop_images(),
            TurnStatus::Interrupted => self.push_note(WAS_INTERRUPTED),
            _ => {}
        }
    }

    fn drop_images(&mut self) {
        for message in &mut self.messages[self.images_from..] {
            match message {
                Message::User(message) => {
                    for part in &mut message.parts {
                        if let Part::Image(image) = part {
                            *part = Part::Text { text: format!("{} is no longer shown.", image.label()) };
                        }
                    }
                }
                Message::Tool(result) => {
                    for image in result.images.drain(..) {
                        result.text += &format!("\n{} is no longer shown.", image.label());
                    }
                }
                Message::Assistant(_) => {}
            }
        }
        self.images_from = self.messages.len();
    }
}

/// A result for each call that a crash left without one. Nothing is run again.
pub fn interrupted_results(context: &Context) -> Vec<Record> {
    let result = |call: ToolCall| ToolResult {
        call_id: call.id,
        name: call.name,
        text: EFFECTS_UNKNOWN.to_owned(),
        is_error: true,
        ..ToolResult::default()
    };
    context.unanswered().into_iter().map(result).map(Record::ToolResult).collect()
}

#[cfg(test)]
mod tests {
    use prill_protocol::NoteKind;

    use super::*;

    fn user(text: &str) -> Record {
        Record::User(UserMessage::from_text(text))
    }

    fn texts(context: &Context) -> Vec<String> {
        let text = |message: &Message| match message {
            Message::User(message) => format!("user: {}", message.text()),
            Message::Assistant(reply) => format!("assistant: {}", reply.text()),
            Message::Tool(result) => format!("tool: {}", result.call_id),
        };
        context.messages().iter().map(text).collect()
    }

    #[test]
    fn roles_alternate_and_a_sent_message_never_changes() {
        let mut context = Context::default();
        context.replay(Record::Note { about: NoteKind::Date, text: "Monday".into() });
        context.replay(user("one"));
        context.replay(Record::TurnEnd { status: TurnStatus::Failed, reason: None });
        context.replay(user("two"));
        assert_eq!(
            texts(&context),
            ["user: <system-note>\nMonday\n</system-note>\n\none", "assistant: (no reply)", "user: two"]
        );
    }

    #[test]
    fn only_calls_without_a_result_are_closed_after_a_crash() {
        let call = |id: &str| Block::Call(ToolCall { id: id.into(), ..Default::default() });
        let mut context = Context::default();
        context.replay(Record::Assistant(AssistantMessage {
            blocks: vec![call("a"), call("b"), call("c")],
            ..Default::default()
        }));
        context.replay(Record::ToolResult(ToolResult { call_id: "a".into(), ..Default::default() }));
        interrupted_results(&context).into_iter().for_each(|record| context.replay(record));
        assert_eq!(texts(&context), ["assistant: ", "tool: a", "tool: b", "tool: c"]);
        assert_eq!(interrupted_results(&context), []);
    }
}
