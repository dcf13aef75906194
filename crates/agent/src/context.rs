//! What the model is sent, as a function of the log.
//!
//! A record only ever adds to the tail, so each request extends the last and caches stay warm.
//! Compaction and dropping old pictures are the exceptions.

mod gauge;
pub(crate) mod standing;

use std::mem;

use prill_protocol::{
    AssistantMessage, Block, Compaction, Cut, Message, Part, Ran, Record, Setup, ToolCall, ToolResult,
    ToolSpec, TurnStatus, UserMessage,
};
use serde::{Deserialize, Serialize};

use self::gauge::Gauge;
use self::standing::Standing;
use crate::size::{self, Size};
use crate::wording::{filled, image_gone, note};
use crate::{Journal, JournalError};

const NO_REPLY: &str = "(no reply)";
const WAS_INTERRUPTED: &str = "The previous turn was interrupted before it finished.";
const EFFECTS_UNKNOWN: &str = "This call was interrupted, effects unknown: prill stopped before it had a result. Check before you repeat it.";
const RAN_TOKENS: u64 = 4000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Context {
    setup: Option<Setup>,
    /// The setup's, and then `recall`.
    tools: Vec<ToolSpec>,
    recall: Option<ToolSpec>,
    messages: Vec<Message>,
    /// How many calls of the latest reply have no result yet.
    open_calls: usize,
    /// What arrived meanwhile, and waits for the last of those results.
    held: Vec<Part>,
    /// Pictures leave the context when their turn is complete.
    drops_images: bool,
    /// The messages before this one have lost theirs.
    images_from: usize,
    gauge: Gauge,
    pub(crate) standing: Standing,
    /// The latest summary. Once there is one, the first part of the first message is its opening.
    pub(crate) summary: Option<String>,
    /// The guessed size of the messages when compaction last did what it could.
    pub(crate) settled: u64,
}

impl Context {
    pub fn new(drops_images: bool) -> Self {
        Self { drops_images, ..Self::default() }
    }

    pub fn setup(&self) -> Option<&Setup> {
        self.setup.as_ref()
    }

    /// The tools on offer.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The size of the next request, in constant time.
    pub fn tokens(&self) -> u64 {
        self.gauge.tokens()
    }

    /// Whether [`Self::tokens`] rests on the provider's count of an earlier form of this request.
    pub fn is_counted(&self) -> bool {
        self.gauge.is_anchored()
    }

    /// What guesses are multiplied by, until the provider's counts outweigh it.
    pub fn set_fudge_factor(&mut self, factor: f64) {
        self.gauge.fudge = factor;
    }

    /// [`Self::tokens`], shared out among the kinds of thing that are there.
    pub fn parts(&self) -> Vec<(&'static str, u64)> {
        let [mut summary, mut user, mut notes, mut replies, mut reasoning, mut results, mut images] = [0; 7];
        for (index, message) in self.messages.iter().enumerate() {
            let Size { text, optional } = Size::of(message);
            match message {
                Message::User(message) => {
                    images += optional;
                    for (place, text) in standing::texts(message).enumerate() {
                        *match (index, place) {
                            (0, 0) if self.summary.is_some() => &mut summary,
                            _ if text.starts_with("<system-note>") => &mut notes,
                            _ => &mut user,
                        } += size::tokens(text);
                    }
                }
                Message::Assistant(_) => (replies, reasoning) = (replies + text, reasoning + optional),
                Message::Tool(_) => (results, images) = (results + text, images + optional),
            }
        }
        let parts = [
            ("system prompt", self.setup().map_or(0, |setup| size::tokens(&setup.system))),
            ("tools", size::of_tools(&self.tools)),
            ("summary", summary),
            ("your messages", user),
            ("notes and rules", notes),
            ("replies and calls", replies),
            ("reasoning", reasoning),
            ("tool results", results),
            ("images", images),
        ];
        let scale = self.tokens() as f64 / parts.iter().map(|(_, guess)| guess).sum::<u64>() as f64;
        let there = parts.into_iter().filter(|(_, guess)| *guess > 0);
        there.map(|(name, guess)| (name, (guess as f64 * scale).round() as u64)).collect()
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
            Record::Setup(setup) => {
                self.setup = Some(setup);
                self.measure_again();
            }
            Record::User(message) => {
                self.standing.request(&message);
                self.push_user(message.parts);
            }
            Record::Note { about, text } => {
                self.standing.note(about, &text);
                self.push_note(&text);
            }
            Record::Ran(ran) if ran.is_shared => self.push_note(&told(&ran)),
            Record::Assistant(reply) => self.push_reply(reply),
            Record::ToolResult(result) => self.push_result(result),
            Record::Compacted(compaction) => self.compact(compaction),
            Record::Wanted { .. }
            | Record::Wasted { .. }
            | Record::Recovered(_)
            | Record::Changed(_)
            | Record::Rewind(_)
            | Record::Ran(_)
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

    /// The guessed sizes of the fixed start and of the messages.
    pub(crate) fn guesses(&self) -> (u64, u64) {
        (self.gauge.fixed(), self.gauge.messages().total())
    }

    pub(crate) fn has_recall(&self) -> bool {
        self.recall.is_some()
    }

    /// What [`Self::tokens`] would be after `compaction`.
    pub(crate) fn tokens_after(&self, compaction: &Compaction) -> u64 {
        let kept = compaction.kept.map_or(0, |kept| self.messages.len().saturating_sub(kept));
        let mut trial = Self {
            setup: self.setup.clone(),
            recall: self.recall.clone(),
            messages: self.messages[kept..].to_vec(),
            ..Self::default()
        };
        trial.compact(compaction.clone());
        self.gauge.scaled(trial.gauge.fixed() + trial.settled)
    }

    fn push(&mut self, message: Message) {
        self.gauge.grow(Size::of(&message));
        self.messages.push(message);
    }

    /// Many chat templates refuse two user messages in a row. The last one has not been sent yet,
    /// or a reply would follow it, so adding to it changes no prefix.
    fn push_user(&mut self, parts: Vec<Part>) {
        match self.messages.last_mut() {
            _ if self.open_calls > 0 => self.held.extend(parts),
            Some(Message::User(last)) => {
                self.gauge.grow(parts.iter().map(Size::of_part).sum());
                last.parts.extend(parts);
            }
            _ => self.push(Message::User(UserMessage { parts, ..UserMessage::default() })),
        }
    }

    fn push_note(&mut self, text: &str) {
        self.push_user(vec![Part::Text { text: note(text) }]);
    }

    /// Providers refuse a reply with nothing in it.
    fn push_reply(&mut self, mut reply: AssistantMessage) {
        self.close_round();
        self.open_calls = reply.calls().count();
        if self.open_calls == 0 && reply.text().trim().is_empty() {
            reply.blocks = vec![Block::text(NO_REPLY)];
        }
        let (usage, reply) = (reply.usage, Message::Assistant(reply));
        self.gauge.count_reply(Size::of(&reply), usage);
        self.messages.push(reply);
    }

    fn push_result(&mut self, result: ToolResult) {
        self.push(Message::Tool(ToolResult { diff: None, ..result }));
        match self.open_calls {
            0 | 1 => self.close_round(),
            _ => self.open_calls -= 1,
        }
    }

    fn close_round(&mut self) {
        self.open_calls = 0;
        let held = mem::take(&mut self.held);
        if !held.is_empty() {
            self.push_user(held);
        }
    }

    fn end_turn(&mut self, status: TurnStatus) {
        self.close_round();
        self.standing.end_turn(status);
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
        let recent = &mut self.messages[self.images_from..];
        let before: Size = recent.iter().map(Size::of).sum();
        for message in &mut *recent {
            match message {
                Message::User(message) => {
                    for part in &mut message.parts {
                        if let Part::Image(image) = part {
                            *part = Part::Text { text: image_gone(image) };
                        }
                    }
                }
                Message::Tool(result) => drop_images(result),
                Message::Assistant(_) => {}
            }
        }
        let after = recent.iter().map(Size::of).sum();
        if after != before {
            self.gauge.reset(self.gauge.fixed(), self.gauge.messages() + after - before);
        }
        self.images_from = self.messages.len();
    }

    fn compact(&mut self, compaction: Compaction) {
        for cut in compaction.cuts {
            if let Some(Message::Tool(result)) = self.messages.iter_mut().nth_back(cut.back) {
                shorten(result, cut);
            }
        }
        if let Some(kept) = compaction.kept {
            self.messages.drain(..self.messages.len().saturating_sub(kept));
            let opening = Part::Text { text: compaction.opening };
            match self.messages.first_mut() {
                Some(Message::User(first)) => first.parts.insert(0, opening),
                _ => {
                    let first = UserMessage { parts: vec![opening], ..UserMessage::default() };
                    self.messages.insert(0, Message::User(first));
                }
            }
            (self.summary, self.images_from) = (Some(compaction.summary), 0);
        }
        self.recall = compaction.tool.or(self.recall.take());
        self.measure_again();
        self.settled = self.gauge.messages().total();
    }

    fn measure_again(&mut self) {
        self.tools = self.setup.iter().flat_map(|setup| &setup.tools).chain(&self.recall).cloned().collect();
        let system = self.setup().map_or(0, |setup| size::tokens(&setup.system));
        self.gauge.reset(system + size::of_tools(&self.tools), self.messages.iter().map(Size::of).sum());
    }
}

fn shorten(result: &mut ToolResult, cut: Cut) {
    let (head, tail) = (prill_text::head(&result.text, cut.head), prill_text::tail(&result.text, cut.tail));
    if let Some(count @ 1..) = result.text.len().checked_sub(head.len() + tail.len()) {
        let marker = filled("result_cut", &[("count", &count.to_string()), ("id", &result.call_id)]);
        result.text = format!("{head}\n{marker}\n{tail}");
    }
    drop_images(result);
}

fn drop_images(result: &mut ToolResult) {
    for image in result.images.drain(..) {
        result.text += &format!("\n{}", image_gone(&image));
    }
}

fn told(ran: &Ran) -> String {
    let outcome = if ran.is_error { "failed" } else { "succeeded" };
    let output = size::clipped(ran.output.trim_end(), RAN_TOKENS);
    filled("ran", &[("outcome", outcome), ("command", &ran.command), ("output", &output)])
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
    fn what_arrives_among_results_waits_for_the_last_of_them() {
        let call = |id: &str| Block::Call(ToolCall { id: id.into(), ..Default::default() });
        let result = |id: &str| Record::ToolResult(ToolResult { call_id: id.into(), ..Default::default() });
        let ran = |is_shared| {
            Record::Ran(Ran {
                command: "make".into(),
                output: "{command}\n".into(),
                is_shared,
                ..Ran::default()
            })
        };
        let reply = AssistantMessage { blocks: vec![call("a"), call("b")], ..Default::default() };
        let mut context = Context::default();
        for record in [Record::Assistant(reply), ran(true), result("a"), ran(false), user("wait")] {
            context.replay(record);
        }
        assert_eq!(context.unanswered().len(), 1);
        context.replay(Record::Todos { todos: Vec::new() });
        context.replay(result("b"));
        let told = "user: <system-note>\nThis command was run outside your calls, and succeeded:\n\
                    $ make\n{command}\n</system-note>\n\nwait";
        assert_eq!(texts(&context), ["assistant: ", "tool: a", "tool: b", told]);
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
