//! Ollama's native API, the only one of its APIs that can set the context window.

use prill_protocol::Usage;
use serde_json::{Value, json};

use super::{Decoder, Json, calls, flattened, function_tools, joined_text};
use crate::ErrorKind;
use crate::draft::Draft;
use crate::failure::Failure;
use crate::prompt::{Piece, Prompt, Turn};
use crate::quirks::ThinkingStyle;

/// Prose averages a little over four, and code fewer.
const GENEROUS_BYTES_PER_TOKEN: u64 = 5;

pub(super) fn encode(prompt: &Prompt<'_>) -> Result<Value, Failure> {
    let window = prompt.endpoint.abilities.context_window;
    let least_tokens = prompt.size().text_bytes as u64 / GENEROUS_BYTES_PER_TOKEN;
    // Builds that predate `truncate` would drop the oldest messages without a word.
    if least_tokens > window {
        let detail = format!("it has more than {least_tokens} tokens, and the window holds {window}");
        return Err(Failure::permanent(ErrorKind::Overflow, detail));
    }
    let think = prompt.thinking().map(|wish| match wish.effort {
        Some(effort) if prompt.family.thinking == Some(ThinkingStyle::Effort) => Value::from(effort),
        _ => wish.is_on.into(),
    });
    let options = json!({"num_ctx": window})
        .with("temperature", prompt.temperature())
        .with("repeat_penalty", prompt.must_copy_exactly().then_some(1.0))
        .with("num_predict", prompt.cap());
    Ok(json!({"model": prompt.endpoint.model, "stream": true, "truncate": false})
        .with("think", think)
        .with("tools", function_tools(prompt))
        .with("messages", messages(prompt))
        .with("options", options))
}

fn messages(prompt: &Prompt<'_>) -> Vec<Value> {
    let mut messages = Vec::from_iter(prompt.system().map(|text| json!({"role": "system", "content": text})));
    for turn in &prompt.turns {
        match turn {
            Turn::User { results, pieces } => {
                for result in results {
                    messages.push(json!({"role": "tool", "tool_name": result.name, "content": result.text}));
                }
                // Many templates show images only in a user message.
                let mut images: Vec<_> =
                    results.iter().flat_map(|result| result.images.iter().copied()).collect();
                let mut lines: Vec<_> = images.iter().map(|image| image.label()).collect();
                lines.extend(Some(joined_text(pieces)).filter(|text| !text.is_empty()));
                images.extend(pieces.iter().filter_map(|piece| match piece {
                    Piece::Image(image) => Some(*image),
                    Piece::Text(_) => None,
                }));
                if !lines.is_empty() || !images.is_empty() {
                    let images = Value::from_iter(images.iter().map(|image| image.base64.as_str()));
                    messages.push(
                        json!({"role": "user"}).with("content", lines.join("\n")).with("images", images),
                    );
                }
            }
            Turn::Assistant(items) => {
                let (text, reasoning) = flattened(items);
                let is_replayed =
                    !reasoning.is_empty() && prompt.endpoint.tuning.replay_reasoning != Some(false);
                let calls = calls(items)
                    .map(|call| json!({"function": {"name": call.name, "arguments": call.arguments()}}));
                messages.push(
                    json!({"role": "assistant"})
                        .with("content", text)
                        .with("thinking", is_replayed.then_some(reasoning))
                        .with("tool_calls", Value::from_iter(calls)),
                );
            }
        }
    }
    messages
}

pub(super) struct Stream;

impl Decoder for Stream {
    fn read(&mut self, _: &str, data: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let message = &data["message"];
        draft.add_reasoning(message["thinking"].text());
        draft.add_text(message["content"].text());
        for call in message["tool_calls"].list() {
            let place = draft.open_call(call["id"].text(), call["function"]["name"].text());
            draft.extend_arguments(place, &call["function"]["arguments"]);
        }
        if data["done"] == true {
            draft.usage = Usage {
                input_tokens: data["prompt_eval_count"].count(),
                cached_tokens: data["prompt_eval_cached_count"].count(),
                output_tokens: data["eval_count"].count(),
                ..Usage::default()
            };
            draft.is_over = true;
            draft.stop_for(data["done_reason"].as_str().unwrap_or("stop"))?;
        }
        Ok(())
    }
}
