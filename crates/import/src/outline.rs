//! The model's context with its texts left out, which tells how many messages a compaction keeps.

use std::collections::HashMap;

use prill_agent::Context;
use prill_protocol::{
    AssistantMessage, Block, Compaction, Ran, Record, Strategy, ToolCall, ToolResult, UserMessage,
};

const SUMMARY: &str = include_str!("../prompts/summary.md");
const BYTES_PER_TOKEN: usize = 4;

#[derive(Default)]
pub(crate) struct Outline {
    context: Context,
    /// The bytes in each message.
    sizes: Vec<usize>,
    /// How many messages are behind the latest summary.
    dropped: usize,
    /// For each of the source's entries, the first request or reply at or after it.
    marks: HashMap<String, usize>,
    unplaced_marks: Vec<String>,
}

impl Outline {
    /// Names the point before the next message, so that a compaction can keep what follows.
    pub(crate) fn mark(&mut self, name: &str) {
        self.unplaced_marks.push(name.to_owned());
    }

    pub(crate) fn begin_reply(&mut self) {
        self.place_marks(self.sizes.len());
    }

    pub(crate) fn add(&mut self, record: &Record) {
        let Some((emptied, bytes)) = emptied(record) else { return };
        self.context.replay(emptied);
        self.sizes.resize(self.context.messages().len(), 0);
        let Some(last) = self.sizes.len().checked_sub(1) else { return };
        self.sizes[last] += bytes;
        if let Record::User(_) = record {
            self.place_marks(last);
        }
    }

    pub(crate) fn compact(&mut self, summary: &str, kept_from: Option<&str>) -> Compaction {
        let start = kept_from.and_then(|name| self.marks.get(name).copied()).unwrap_or(self.sizes.len());
        let start = start.clamp(self.dropped, self.sizes.len());
        let opening = SUMMARY.trim_end().replace("{summary}", summary);
        let tokens = |sizes: &[usize]| (sizes.iter().sum::<usize>() / BYTES_PER_TOKEN) as u64;
        Compaction {
            strategy: Strategy::Summarize,
            tokens_before: tokens(&self.sizes[std::mem::replace(&mut self.dropped, start)..]),
            tokens_after: tokens(&self.sizes[start..]) + tokens(&[opening.len()]),
            summary: summary.to_owned(),
            kept: Some(self.sizes.len() - start),
            opening,
            cuts: Vec::new(),
            tool: Some(prill_agent::recall_spec()),
        }
    }

    fn place_marks(&mut self, message: usize) {
        self.marks.extend(self.unplaced_marks.drain(..).map(|name| (name, message)));
    }
}

/// A record of the same shape with nothing in it, and the bytes of what the model would read.
fn emptied(record: &Record) -> Option<(Record, usize)> {
    Some(match record {
        Record::User(message) => (Record::User(UserMessage::from_text("")), message.text().len()),
        Record::Assistant(reply) => {
            let blocks = reply.calls().map(|_| Block::Call(ToolCall::default())).collect();
            let bytes = reply.text().len() + reply.calls().map(|call| call.arguments.len()).sum::<usize>();
            (Record::Assistant(AssistantMessage { blocks, ..AssistantMessage::default() }), bytes)
        }
        Record::ToolResult(result) => (Record::ToolResult(ToolResult::default()), result.text.len()),
        Record::Ran(ran) => {
            (Record::Ran(Ran { is_shared: ran.is_shared, ..Ran::default() }), ran.output.len())
        }
        Record::TurnEnd { .. } => (record.clone(), 0),
        _ => return None,
    })
}
