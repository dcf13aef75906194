//! A reply while it arrives.

use prill_protocol::{Block, StopReason, ToolCall, Usage};
use serde_json::Value;

use crate::Delta;
use crate::failure::Failure;

/// The longest replies that models can write are under 2 MB.
const MAX_BYTES: usize = 16 << 20;
const MAX_BLOCKS: usize = 4096;

#[derive(Default)]
pub(crate) struct Draft {
    pub blocks: Vec<Block>,
    pub usage: Usage,
    /// The provider's own figure.
    pub cost_usd: Option<f64>,
    pub stop: Option<StopReason>,
    /// The wire's end marker has come.
    pub is_over: bool,
    /// What has not been shown yet.
    pub fresh: Vec<Delta>,
    /// How many pieces of text, reasoning or calls have come.
    pub pieces: u64,
    bytes: usize,
}

impl Draft {
    pub fn check_size(&self) -> Result<(), Failure> {
        if self.bytes > MAX_BYTES {
            return Err(Failure::too_large("a reply of more than 16 MiB"));
        }
        check_count(&self.blocks)
    }

    /// Adds a block, and returns its place.
    pub fn open(&mut self, block: Block) -> usize {
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    pub fn open_call(&mut self, id: &str, name: &str) -> usize {
        self.pieces += 1;
        self.open(Block::Call(ToolCall { id: id.to_owned(), name: name.to_owned(), ..ToolCall::default() }))
    }

    /// Adds to a block's text, or to a call's arguments.
    pub fn extend(&mut self, place: usize, piece: &str) {
        if piece.is_empty() {
            return;
        }
        self.pieces += 1;
        self.bytes += piece.len();
        self.content(place).push_str(piece);
        match self.blocks[place] {
            Block::Text { .. } => self.fresh.push(Delta::Text(piece.to_owned())),
            Block::Reasoning { .. } => self.fresh.push(Delta::Reasoning(piece.to_owned())),
            Block::Call(_) => {}
        }
    }

    /// Arguments come as pieces of text, or whole as an object.
    pub fn extend_arguments(&mut self, place: usize, arguments: &Value) {
        match arguments {
            Value::Null => {}
            Value::String(piece) => self.extend(place, piece),
            whole => self.extend(place, &whole.to_string()),
        }
    }

    pub fn add_text(&mut self, piece: &str) {
        if !piece.is_empty() && !matches!(self.blocks.last(), Some(Block::Text { replay: None, .. })) {
            self.open(Block::text(""));
        }
        self.extend(self.blocks.len().saturating_sub(1), piece);
    }

    pub fn add_reasoning(&mut self, piece: &str) {
        if !piece.is_empty() && !matches!(self.blocks.last(), Some(Block::Reasoning { replay: None, .. })) {
            self.open(Block::reasoning(""));
        }
        self.extend(self.blocks.len().saturating_sub(1), piece);
    }

    pub fn content(&mut self, place: usize) -> &mut String {
        match &mut self.blocks[place] {
            Block::Text { text, .. } | Block::Reasoning { text, .. } => text,
            Block::Call(call) => &mut call.arguments,
        }
    }

    pub fn replay(&mut self, place: usize) -> &mut Option<Value> {
        match &mut self.blocks[place] {
            Block::Text { replay, .. } | Block::Reasoning { replay, .. } => replay,
            Block::Call(call) => &mut call.replay,
        }
    }

    /// Adds to one string of a block's replay data, such as its signature.
    pub fn extend_replay(&mut self, place: usize, key: &str, piece: &str) {
        if piece.is_empty() {
            return;
        }
        self.bytes += piece.len();
        match &mut self.replay(place).get_or_insert_default()[key] {
            Value::String(kept) => kept.push_str(piece),
            field => *field = piece.into(),
        }
    }

    /// Takes any wire's word for why the reply ended. Some of them mean that it failed.
    pub fn stop_for(&mut self, word: &str) -> Result<(), Failure> {
        self.stop = Some(match word.to_lowercase().as_str() {
            "" => return Ok(()),
            "stop" | "end_turn" | "stop_sequence" | "eos" | "completed" | "tool_calls" | "tool_use"
            | "function_call" => StopReason::End,
            "length"
            | "max_tokens"
            | "max_output_tokens"
            | "model_length"
            | "model_context_window_exceeded" => StopReason::Length,
            "refusal"
            | "content_filter"
            | "content_filtered"
            | "guardrail_intervened"
            | "sensitive"
            | "safety"
            | "recitation"
            | "blocklist"
            | "prohibited_content"
            | "spii"
            | "image_safety"
            | "image_prohibited_content" => StopReason::Refusal,
            "error"
            | "failed"
            | "abort"
            | "network_error"
            | "insufficient_system_resource"
            | "malformed_function_call"
            | "malformed_tool_use"
            | "malformed_model_output" => {
                return Err(Failure::unavailable(format!("the reply ended with `{word}`")));
            }
            _ => StopReason::Other(word.to_owned()),
        });
        Ok(())
    }
}

pub(crate) fn check_count(blocks: &[Block]) -> Result<(), Failure> {
    match blocks.len() > MAX_BLOCKS {
        true => Err(Failure::too_large("a reply of more than 4,096 calls and other parts")),
        false => Ok(()),
    }
}
