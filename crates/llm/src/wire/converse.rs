//! Amazon Bedrock Converse.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prill_protocol::{Block, Image, Usage};
use serde_json::{Value, json};

use super::messages::thinking_fields;
use super::{Decoder, Json, declaration, is_cache_point};
use crate::draft::Draft;
use crate::failure::Failure;
use crate::prompt::{Item, Outcome, Piece, Prompt, Turn, is_blank};
use crate::quirks::BedrockEffort;

const REDACTED: &str = "redactedContent";

pub(super) fn encode(prompt: &Prompt<'_>) -> Value {
    let family = prompt.family;
    let cap = if family.is_claude { Some(prompt.required_cap()) } else { prompt.cap() };
    let mark = |is_wanted: bool| {
        (is_wanted && family.cache_marks).then(|| json!({"cachePoint": {"type": "default"}}))
    };
    let tools = prompt.tools.iter().map(|tool| {
        json!({}).with("toolSpec", declaration(tool, "inputSchema", json!({"json": tool.parameters})))
    });
    let system =
        prompt.system().map(|text| Value::from_iter([json!({"text": text})].into_iter().chain(mark(true))));
    let messages = prompt.turns.iter().enumerate().map(|(index, turn)| match turn {
        Turn::User { results, pieces } => {
            // Only Claude is sure to take images inside a result, and a mark straight after one.
            let loose = results
                .iter()
                .filter(|result| !holds_images(result, prompt))
                .flat_map(|result| &result.images);
            let is_marked = is_cache_point(index, prompt) && (family.is_claude || !pieces.is_empty());
            let pieces = pieces.iter().map(|piece| match piece {
                Piece::Text(text) => json!({"text": text}),
                Piece::Image(image) => image_block(image),
            });
            let results = results.iter().map(|result| result_block(result, prompt));
            let blocks =
                results.chain(loose.map(|image| image_block(image))).chain(pieces).chain(mark(is_marked));
            json!({"role": "user"}).with("content", Value::from_iter(blocks))
        }
        Turn::Assistant(items) => {
            let blocks = items.iter().filter_map(|item| reply_block(item, prompt));
            json!({"role": "assistant"}).with("content", Value::from_iter(blocks))
        }
    });
    json!({})
        .with("additionalModelRequestFields", model_fields(prompt, cap))
        .with("toolConfig", json!({}).with("tools", Value::from_iter(tools)))
        .with("system", system)
        .with("messages", Value::from_iter(messages))
        .with("inferenceConfig", json!({}).with("temperature", prompt.temperature()).with("maxTokens", cap))
}

fn model_fields(prompt: &Prompt<'_>, cap: Option<u64>) -> Option<Value> {
    if prompt.family.is_claude {
        let (fields, beta) = thinking_fields(prompt, cap?);
        return Some(fields.with("anthropic_beta", Vec::from_iter(beta)));
    }
    let wish = prompt.thinking()?;
    let effort = wish.effort.filter(|effort| *effort != "none");
    Some(match prompt.family.on_bedrock? {
        BedrockEffort::Flat => json!({"reasoning_effort": effort?}),
        BedrockEffort::Nested => json!({"reasoning": {"effort": effort?}}),
        BedrockEffort::Config if wish.is_on => {
            json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": effort.unwrap_or("medium")}})
        }
        BedrockEffort::Config => return None,
    })
}

fn holds_images(result: &Outcome<'_>, prompt: &Prompt<'_>) -> bool {
    prompt.family.is_claude && !result.is_error
}

fn image_block(image: &Image) -> Value {
    json!({"image": {"format": image.media_type.trim_start_matches("image/"), "source": {"bytes": image.base64}}})
}

fn result_block(result: &Outcome<'_>, prompt: &Prompt<'_>) -> Value {
    let images =
        result.images.iter().filter(|_| holds_images(result, prompt)).map(|image| image_block(image));
    let block = json!({"toolUseId": result.id})
        .with("content", Value::from_iter([json!({"text": result.text})].into_iter().chain(images)))
        .with("status", (result.is_error && prompt.family.is_claude).then_some("error"));
    json!({}).with("toolResult", block)
}

fn reply_block(item: &Item<'_>, prompt: &Prompt<'_>) -> Option<Value> {
    match item {
        Item::Text { text, .. } => (!is_blank(text)).then(|| json!({"text": text})),
        Item::Reasoning { text, replay } => {
            let content = match replay.map(|replay| (replay.get(REDACTED), &replay["signature"])) {
                Some((Some(data), _)) => json!({REDACTED: data}),
                Some((None, signature)) => json!({"reasoningText": {"text": text, "signature": signature}}),
                // Claude and DeepSeek refuse reasoning that is not signed.
                None if prompt.family.is_claude || prompt.endpoint.tuning.replay_reasoning != Some(true) => {
                    return None;
                }
                None => json!({"reasoningText": {"text": text}}),
            };
            Some(json!({}).with("reasoningContent", content))
        }
        Item::Call(call) => {
            Some(json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.arguments()}}))
        }
    }
}

#[derive(Default)]
pub(super) struct Stream {
    /// The place of each block, by its index on the wire.
    places: HashMap<u64, usize>,
}

impl Decoder for Stream {
    fn read(&mut self, name: &str, data: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let index = data["contentBlockIndex"].count();
        match name {
            "contentBlockStart" => self.read_block(index, &data["start"], draft),
            "contentBlockDelta" => self.read_block(index, &data["delta"], draft),
            _ if name.ends_with("Exception") => return Err(Failure::from_event(name, data)),
            _ => {}
        }
        for (index, block) in (0..).zip(data["output"]["message"]["content"].list()) {
            self.read_block(index, block, draft);
        }
        draft.stop_for(data["stopReason"].text())?;
        let usage = &data["usage"];
        if usage.is_object() {
            let (read, written) =
                (usage["cacheReadInputTokens"].count(), usage["cacheWriteInputTokens"].count());
            draft.usage = Usage {
                input_tokens: usage["inputTokens"].count() + read + written,
                cached_tokens: read,
                cache_write_tokens: written,
                output_tokens: usage["outputTokens"].count(),
            };
            draft.is_over = draft.stop.is_some();
        }
        Ok(())
    }
}

impl Stream {
    /// Takes the start of a block, a piece of one, or a whole one.
    fn read_block(&mut self, index: u64, block: &Value, draft: &mut Draft) {
        let (call, reasoning) = (&block["toolUse"], &block["reasoningContent"]);
        let open = self.places.get(&index).copied();
        if call.is_object() {
            let open =
                open.filter(|&place| call["name"].is_null() && matches!(draft.blocks[place], Block::Call(_)));
            let place =
                open.unwrap_or_else(|| draft.open_call(call["toolUseId"].text(), call["name"].text()));
            self.places.insert(index, place);
            draft.extend_arguments(place, &call["input"]);
        } else if reasoning.is_object() {
            let open = open.filter(|&place| matches!(draft.blocks[place], Block::Reasoning { .. }));
            let place = open.unwrap_or_else(|| draft.open(Block::reasoning("")));
            self.places.insert(index, place);
            let plain = reasoning.get("reasoningText").unwrap_or(reasoning);
            draft.extend(place, plain["text"].text());
            draft.extend_replay(place, "signature", plain["signature"].text());
            if let Some(more) = reasoning[REDACTED].as_str() {
                let kept = &mut draft.replay(place).get_or_insert_default()[REDACTED];
                *kept = joined_base64(kept.text(), more).into();
            }
        } else {
            draft.add_text(block["text"].text());
        }
    }
}

/// Each piece has its own padding, so the text cannot simply be joined.
fn joined_base64(first: &str, second: &str) -> String {
    match (BASE64_STANDARD.decode(first), BASE64_STANDARD.decode(second)) {
        (Ok(first), Ok(second)) => BASE64_STANDARD.encode([first, second].concat()),
        _ => format!("{first}{second}"),
    }
}
