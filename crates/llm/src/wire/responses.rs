//! OpenAI Responses, with nothing stored on the server.

use prill_protocol::{Block, Image, StopReason, Usage};
use serde_json::{Value, json};

use super::chat::reported_cost;
use super::{Decoder, Json, data_url, declaration};
use crate::Delta;
use crate::draft::Draft;
use crate::failure::Failure;
use crate::prompt::{Item, Outcome, Piece, Prompt, Turn, is_blank};
use crate::quirks::ThinkingStyle;

const LEAST_CAP: u64 = 16;

pub(super) fn encode(prompt: &Prompt<'_>) -> Value {
    let wish = prompt.thinking();
    let by_family = prompt.family.thinking.map(|style| style != ThinkingStyle::Never);
    let reasons = wish.is_some() || prompt.endpoint.abilities.reasoning.or(by_family) == Some(true);
    let reasoning = json!({})
        .with("effort", wish.and_then(|wish| wish.effort))
        .with("summary", reasons.then_some("auto"));
    let tools = prompt.tools.iter().map(|tool| {
        declaration(tool, "parameters", tool.parameters.clone())
            .with("type", "function")
            .with("strict", false)
    });
    // A deployment's name may not tell that its model reasons, and without this the reasoning is lost.
    let may_reason = reasons || prompt.endpoint.abilities.reasoning.or(by_family).is_none();
    json!({"model": prompt.endpoint.model, "stream": true, "store": false})
        .with("include", may_reason.then(|| json!(["reasoning.encrypted_content"])))
        .with("reasoning", reasoning)
        .with("prompt_cache_key", Some(prompt.cache_key).filter(|key| !key.is_empty()))
        .with("temperature", prompt.temperature())
        .with("tools", Value::from_iter(tools))
        .with("instructions", prompt.system())
        .with("input", input(prompt))
        .with("max_output_tokens", prompt.cap().map(|cap| cap.max(LEAST_CAP)))
}

fn input(prompt: &Prompt<'_>) -> Vec<Value> {
    let mut input = Vec::new();
    for turn in &prompt.turns {
        match turn {
            Turn::User { results, pieces } => {
                input.extend(results.iter().map(output));
                let parts = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => text_part(text),
                    Piece::Image(image) => image_part(image),
                });
                if !pieces.is_empty() {
                    input.push(
                        json!({"type": "message", "role": "user"}).with("content", Value::from_iter(parts)),
                    );
                }
            }
            Turn::Assistant(items) => {
                // An item with an id is refused unless the reasoning that led to it is there too.
                let is_intact = items.iter().all(|item| match item {
                    Item::Reasoning { replay: Some(item), .. } => is_replayable(item),
                    _ => true,
                });
                input.extend(items.iter().filter_map(|item| reply_item(item, is_intact)));
            }
        }
    }
    input
}

fn text_part(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}

fn image_part(image: &Image) -> Value {
    json!({"type": "input_image", "detail": "auto"}).with("image_url", data_url(image))
}

fn output(result: &Outcome<'_>) -> Value {
    let output = match result.images.as_slice() {
        [] => Value::from(result.text.as_ref()),
        images => [text_part(&result.text)]
            .into_iter()
            .chain(images.iter().map(|image| image_part(image)))
            .collect(),
    };
    json!({"type": "function_call_output", "call_id": result.id}).with("output", output)
}

/// With nothing stored, an id alone refers to nothing.
fn is_replayable(reasoning: &Value) -> bool {
    !reasoning["encrypted_content"].text().is_empty() || !reasoning["content"].list().is_empty()
}

fn reply_item(item: &Item<'_>, is_intact: bool) -> Option<Value> {
    let field = |replay: Option<&Value>, key: &str| replay.and_then(|replay| replay.get(key)).cloned();
    let id = |replay| field(replay, "id").filter(|_| is_intact);
    match item {
        Item::Reasoning { replay, .. } => replay.filter(|_| is_intact).cloned(),
        Item::Text { text, replay } => {
            let message = json!({"type": "message", "role": "assistant"}).with("phase", field(*replay, "phase"));
            match id(*replay) {
                Some(id) => Some(
                    message
                        .with("id", id)
                        .with("status", "completed")
                        .with("content", json!([{"type": "output_text", "text": text, "annotations": []}])),
                ),
                None => (!is_blank(text)).then(|| message.with("content", text.as_ref())),
            }
        }
        Item::Call(call) => Some(
            json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments_text()})
                .with("id", id(call.replay))
                .with("status", id(call.replay).map(|_| "completed")),
        ),
    }
}

#[derive(Default)]
pub(super) struct Stream {
    items: Vec<OpenItem>,
    has_refused: bool,
}

struct OpenItem {
    index: Option<u64>,
    id: String,
    /// The first of its blocks, which holds the replay data.
    place: usize,
    /// The part of a summary that is being written, and its block.
    part: (u64, usize),
    is_done: bool,
}

impl Decoder for Stream {
    fn read(&mut self, name: &str, data: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let index = data["output_index"].as_u64();
        let kind = data["type"].as_str().unwrap_or(name);
        let piece = data["delta"].text();
        let mut open = |like| self.find_or_open(index, data["item_id"].text(), like, draft);
        match kind.strip_prefix("response.").unwrap_or(kind) {
            "output_item.added" => self.read_item(index, &data["item"], false, draft),
            "output_item.done" => self.read_item(index, &data["item"], true, draft),
            kind @ ("output_text.delta" | "refusal.delta") => {
                let known = open(Block::text(""));
                self.has_refused |= kind == "refusal.delta";
                draft.extend(self.items[known].place, piece);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta" => {
                let known = open(Block::reasoning(""));
                self.items[known].extend_summary(data["summary_index"].count(), piece, draft);
            }
            "function_call_arguments.delta" => {
                let known = open(Block::Call(Default::default()));
                draft.extend(self.items[known].place, piece);
            }
            "completed" | "incomplete" | "failed" | "done" => return self.end(&data["response"], draft),
            _ if data["output"].is_array() => return self.end(data, draft),
            _ => {}
        }
        Ok(())
    }
}

impl OpenItem {
    fn extend_summary(&mut self, part: u64, piece: &str, draft: &mut Draft) {
        if part != self.part.0 && !draft.content(self.part.1).is_empty() {
            draft.fresh.push(Delta::Reasoning("\n\n".to_owned()));
            self.part.1 = draft.open(Block::reasoning(""));
        }
        self.part.0 = part;
        draft.extend(self.part.1, piece);
    }
}

impl Stream {
    /// Goes by id, then by index, since servers leave out one or the other or change the id.
    fn find_or_open(&mut self, index: Option<u64>, id: &str, like: Block, draft: &mut Draft) -> usize {
        let find = |is_it: &dyn Fn(&OpenItem) -> bool| {
            let kind = std::mem::discriminant(&like);
            self.items
                .iter()
                .rposition(|item| std::mem::discriminant(&draft.blocks[item.place]) == kind && is_it(item))
        };
        let known = find(&|item| !id.is_empty() && item.id == id)
            .or_else(|| find(&|item| index.is_some() && item.index == index))
            .or_else(|| {
                find(&|item| index.is_none() && !item.is_done && (id.is_empty() || item.id.is_empty()))
            });
        known.unwrap_or_else(|| {
            let place = draft.open(like);
            self.items.push(OpenItem { index, id: id.to_owned(), place, part: (0, place), is_done: false });
            self.items.len() - 1
        })
    }

    fn read_item(&mut self, index: Option<u64>, item: &Value, is_done: bool, draft: &mut Draft) {
        let like = match item["type"].text() {
            "message" => Block::text(""),
            "reasoning" => Block::reasoning(""),
            "function_call" => Block::Call(Default::default()),
            _ => return,
        };
        let id = item["id"].as_str().unwrap_or(item["call_id"].text());
        let known = self.find_or_open(index, id, like, draft);
        let open = &mut self.items[known];
        let place = open.place;
        if let Block::Call(call) = &mut draft.blocks[place] {
            (call.id, call.name) = (item["call_id"].text().to_owned(), item["name"].text().to_owned());
            draft.pieces += 1;
        }
        if !is_done {
            return;
        }
        let was_done = std::mem::replace(&mut open.is_done, true);
        if item["type"] == "reasoning" {
            // Azure may give the encrypted reasoning only in the last event.
            if !was_done
                || draft.replay(place).as_ref().is_none_or(|kept| kept["encrypted_content"].is_null())
            {
                let kept = json!({"type": "reasoning", "summary": item["summary"].list()});
                let keys = ["id", "content", "encrypted_content"];
                *draft.replay(place) =
                    Some(keys.iter().fold(kept, |kept, key| kept.with(key, item[key].clone())));
            }
            if draft.content(place).is_empty() {
                for (number, part) in (0..).zip(item["summary"].list().iter().chain(item["content"].list())) {
                    open.extend_summary(number, part["text"].text(), draft);
                }
            }
            return;
        }
        let parts = item["content"].list();
        self.has_refused |= parts.iter().any(|part| part["type"] == "refusal");
        let texts = parts.iter().flat_map(|part| [part["text"].text(), part["refusal"].text()]);
        let whole: String = texts.chain([item["arguments"].text()]).collect();
        match whole.strip_prefix(draft.content(place).as_str()) {
            Some(rest) => draft.extend(place, rest),
            None if whole.is_empty() => {}
            None => *draft.content(place) = whole,
        }
        let replay = Value::Null.with("id", item["id"].clone()).with("phase", item["phase"].clone());
        *draft.replay(place) = Some(replay).filter(Value::is_object);
    }

    fn end(&mut self, response: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let usage = &response["usage"];
        draft.usage = Usage {
            input_tokens: usage["input_tokens"].count(),
            cached_tokens: usage["input_tokens_details"]["cached_tokens"].count(),
            cache_write_tokens: usage["input_tokens_details"]["cache_write_tokens"].count(),
            output_tokens: usage["output_tokens"].count(),
        };
        draft.cost_usd = reported_cost(usage);
        if response["error"].is_object() {
            return Err(Failure::from_event("", response));
        }
        let was_streamed = !self.items.is_empty();
        for (index, item) in (0..).zip(response["output"].list()) {
            // An item that cannot be matched to a streamed one may be the same under another id.
            let is_matched =
                self.items.iter().any(|open| open.id == item["id"].text() || open.index == Some(index));
            let is_new_call = item["type"] == "function_call"
                && !draft
                    .blocks
                    .iter()
                    .any(|block| matches!(block, Block::Call(call) if call.id == item["call_id"].text()));
            if !was_streamed || is_matched || is_new_call {
                self.read_item(Some(index), item, true, draft);
                draft.check_size()?;
            }
        }
        draft.is_over = true;
        let reason = response["incomplete_details"]["reason"].as_str();
        draft.stop_for(match reason.or(response["status"].as_str()) {
            Some("incomplete") => "length",
            word => word.unwrap_or("completed"),
        })?;
        if self.has_refused {
            draft.stop = Some(StopReason::Refusal);
        }
        Ok(())
    }
}
