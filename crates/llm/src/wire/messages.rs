//! Anthropic Messages, direct or on Vertex.

use std::collections::HashMap;

use prill_protocol::{Block, Image};
use serde_json::{Value, json};

use super::{Decoder, Json, declaration, is_cache_point};
use crate::WireKind;
use crate::draft::Draft;
use crate::failure::Failure;
use crate::prompt::{Item, Outcome, Piece, Prompt, Turn, is_blank};
use crate::quirks::{Thinking, ThinkingStyle};

const LEAST_BUDGET: u64 = 1024;
const USUAL_BUDGET: u64 = 8192;

pub(super) fn encode(prompt: &Prompt<'_>, headers: &mut Vec<(&'static str, String)>) -> Value {
    let cap = prompt.required_cap();
    let (fields, beta) = thinking_fields(prompt, cap);
    headers.extend(beta.map(|beta| ("anthropic-beta", beta.to_owned())));
    let body = match prompt.endpoint.wire {
        WireKind::VertexMessages => fields.with("anthropic_version", "vertex-2023-10-16"),
        _ => fields.with("model", prompt.endpoint.model.as_str()),
    };
    let tools = prompt.tools.iter().map(|tool| declaration(tool, "input_schema", tool.parameters.clone()));
    let messages = prompt.turns.iter().enumerate().map(|(index, turn)| match turn {
        Turn::User { results, pieces } => {
            let pieces = pieces.iter().map(|piece| match piece {
                Piece::Text(text) => text_block(text),
                Piece::Image(image) => image_block(image),
            });
            let of_errors = results.iter().filter(|result| result.is_error).flat_map(|result| &result.images);
            let blocks = results
                .iter()
                .map(result_block)
                .chain(of_errors.map(|image| image_block(image)))
                .chain(pieces);
            let blocks = if is_cache_point(index, prompt) { marked(blocks) } else { blocks.collect() };
            json!({"role": "user"}).with("content", blocks)
        }
        Turn::Assistant(items) => json!({"role": "assistant"})
            .with("content", Value::from_iter(items.iter().filter_map(reply_block))),
    });
    body.with("stream", true)
        .with("temperature", prompt.temperature())
        .with("tools", marked(tools))
        .with("system", marked(prompt.system().map(text_block).into_iter()))
        .with("messages", Value::from_iter(messages))
        .with("max_tokens", cap)
}

/// Claude's fields for thinking, and the beta that they need. Bedrock takes the same.
pub(super) fn thinking_fields<'a>(prompt: &Prompt<'a>, cap: u64) -> (Value, Option<&'a str>) {
    let family = prompt.family;
    let Some(wish) = prompt.thinking().or(family.thinks_unasked.then_some(Thinking::ON)) else {
        return (json!({}), None);
    };
    // A model that cannot stop thinking has been given its least effort instead.
    if wish.effort == Some("none") {
        return (json!({"thinking": {"type": "disabled"}}), None);
    }
    let beta = family.thinking_beta.as_deref().filter(|_| !prompt.adjustments.no_betas);
    if family.is_claude && family.thinking == Some(ThinkingStyle::Effort) {
        let binding = (family.binds_thinking && beta.is_some())
            .then(|| json!({"prefix_mismatch_behavior": "drop_block"}));
        let thinking = json!({"type": "adaptive", "display": "summarized"}).with("block_binding", binding);
        return (
            json!({"thinking": thinking}).with("output_config", json!({}).with("effort", wish.effort)),
            beta,
        );
    }
    // A quarter of the cap is kept for the answer.
    let budget = wish.budget.unwrap_or(USUAL_BUDGET).min(cap - cap / 4).max(LEAST_BUDGET);
    if budget >= cap || (family.is_claude && is_in_unthinking_turn(prompt)) {
        return (json!({}), None);
    }
    (json!({"thinking": {"type": "enabled", "budget_tokens": budget}}), beta)
}

/// With a budget, a run of calls must have begun with thinking, which another model's has not.
fn is_in_unthinking_turn(prompt: &Prompt<'_>) -> bool {
    let is_request = |turn: &Turn<'_>| matches!(turn, Turn::User { results, .. } if results.is_empty());
    let start = prompt.turns.iter().rposition(is_request).map_or(0, |index| index + 1);
    match prompt.turns.get(start) {
        Some(Turn::Assistant(items)) => {
            !matches!(items.first(), Some(Item::Reasoning { replay: Some(_), .. }))
        }
        _ => false,
    }
}

fn marked(blocks: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut blocks: Vec<_> = blocks.collect();
    if let Some(last) = blocks.last_mut() {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
    blocks
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image_block(image: &Image) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}})
}

fn result_block(result: &Outcome<'_>) -> Value {
    let images = result.images.iter().filter(|_| !result.is_error).map(|image| image_block(image));
    json!({"type": "tool_result", "tool_use_id": result.id})
        .with("content", Value::from_iter([text_block(&result.text)].into_iter().chain(images)))
        .with("is_error", result.is_error.then_some(true))
}

fn reply_block(item: &Item<'_>) -> Option<Value> {
    match item {
        Item::Text { text, .. } => (!is_blank(text)).then(|| text_block(text)),
        Item::Reasoning { text, replay } => replay.map(|replay| match replay.get("data") {
            Some(data) => json!({"type": "redacted_thinking", "data": data}),
            None => json!({"type": "thinking", "thinking": text, "signature": replay["signature"]}),
        }),
        Item::Call(call) => {
            Some(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments()}))
        }
    }
}

#[derive(Default)]
pub(super) struct Stream {
    /// The place of each block that we know how to read, by its index on the wire.
    places: HashMap<u64, usize>,
    /// `input_tokens` leaves out the cache, and each figure may be revised alone.
    uncached_tokens: u64,
}

impl Decoder for Stream {
    fn read(&mut self, name: &str, data: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let index = data["index"].count();
        match data["type"].as_str().unwrap_or(name) {
            "message_start" => self.read_usage(&data["message"]["usage"], draft),
            "content_block_start" => match open_block(&data["content_block"], draft) {
                Some(place) => drop(self.places.insert(index, place)),
                None => drop(self.places.remove(&index)),
            },
            "content_block_delta" => match self.places.get(&index) {
                Some(&place) => extend_block(place, &data["delta"], draft),
                None => draft.add_text(data["delta"]["text"].text()),
            },
            "message_delta" => {
                self.read_usage(&data["usage"], draft);
                draft.stop_for(data["delta"]["stop_reason"].text())?;
            }
            "message_stop" => draft.is_over = true,
            "message" => {
                for block in data["content"].list() {
                    open_block(block, draft);
                }
                self.read_usage(&data["usage"], draft);
                draft.is_over = true;
                draft.stop_for(data["stop_reason"].text())?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn open_block(block: &Value, draft: &mut Draft) -> Option<usize> {
    let place = match block["type"].text() {
        "text" => draft.open(Block::text("")),
        "thinking" | "redacted_thinking" => draft.open(Block::reasoning("")),
        "tool_use" => draft.open_call(block["id"].text(), block["name"].text()),
        _ => return None,
    };
    extend_block(place, block, draft);
    if block["input"].as_object().is_some_and(|input| !input.is_empty()) {
        draft.extend_arguments(place, &block["input"]);
    }
    Some(place)
}

fn extend_block(place: usize, piece: &Value, draft: &mut Draft) {
    for key in ["text", "thinking", "partial_json"] {
        draft.extend(place, piece[key].text());
    }
    for key in ["signature", "data"] {
        draft.extend_replay(place, key, piece[key].text());
    }
}

impl Stream {
    fn read_usage(&mut self, usage: &Value, draft: &mut Draft) {
        let total = &mut draft.usage;
        for (key, count) in [
            ("input_tokens", &mut self.uncached_tokens),
            ("cache_read_input_tokens", &mut total.cached_tokens),
            ("cache_creation_input_tokens", &mut total.cache_write_tokens),
            ("output_tokens", &mut total.output_tokens),
        ] {
            if usage[key].is_number() {
                *count = usage[key].count();
            }
        }
        total.input_tokens = self.uncached_tokens + total.cached_tokens + total.cache_write_tokens;
    }
}
