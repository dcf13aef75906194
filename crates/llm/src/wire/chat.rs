//! OpenAI chat completions, and the many hosts that copy it.

use prill_protocol::{Block, Image, StopReason, Usage};
use serde_json::{Value, json};

use super::gemini::UNSIGNED;
use super::{Decoder, Json, calls, data_url, flattened, function_tools, is_cache_point, joined_text};
use crate::arguments::Nesting;
use crate::draft::Draft;
use crate::failure::Failure;
use crate::prompt::{Item, Outcome, Piece, Prompt, Turn};
use crate::quirks::{Replay, ThinkingField};

pub(super) fn encode(prompt: &Prompt<'_>) -> Value {
    let host = prompt.host;
    let body = json!({"model": prompt.endpoint.model, "stream": true})
        .with("stream_options", (!host.refuses_stream_options).then(|| json!({"include_usage": true})))
        .with(
            "prompt_cache_key",
            Some(prompt.cache_key).filter(|key| host.takes_cache_key && !key.is_empty()),
        )
        .with("temperature", prompt.temperature());
    let cache_fields = host.cache_fields.iter().filter(|_| needs_cache_marks(prompt));
    let body = cache_fields.fold(body, |body, (key, value)| body.with(key, value.clone()));
    let is_renamed = host.completion_cap || prompt.adjustments.completion_cap;
    with_thinking(body, prompt)
        .with("tools", function_tools(prompt))
        .with("messages", messages(prompt))
        .with(if is_renamed { "max_completion_tokens" } else { "max_tokens" }, prompt.cap())
}

fn needs_cache_marks(prompt: &Prompt<'_>) -> bool {
    prompt.family.is_claude && !prompt.adjustments.no_cache_marks
}

fn with_thinking(body: Value, prompt: &Prompt<'_>) -> Value {
    let Some(wish) = prompt.thinking() else { return body };
    let switch = json!({"type": if wish.is_on { "enabled" } else { "disabled" }});
    let effort = wish.effort.filter(|_| wish.is_on);
    let budget = wish.budget.filter(|_| wish.is_on && wish.is_budgeted);
    match prompt.host.thinking {
        ThinkingField::Effort => body.with("reasoning_effort", wish.effort),
        ThinkingField::Object => body.with(
            "reasoning",
            // A model that cannot stop thinking refuses to be told to, so it gets its least effort.
            match (budget, wish.effort.filter(|effort| *effort != "none")) {
                (Some(budget), _) => json!({"max_tokens": budget}),
                (None, Some(effort)) => json!({"effort": effort}),
                (None, None) => json!({"enabled": wish.is_on}),
            },
        ),
        ThinkingField::Switch => body.with("thinking", switch),
        ThinkingField::SwitchAndEffort => body.with("thinking", switch).with("reasoning_effort", effort),
        ThinkingField::Flag => body.with("enable_thinking", wish.is_on).with("thinking_budget", budget),
        ThinkingField::Template => {
            let arguments = json!({"enable_thinking": wish.is_on}).with("reasoning_effort", effort);
            let body = body.with("chat_template_kwargs", arguments);
            prompt.host.budget_field.iter().fold(body, |body, field| body.with(field, budget))
        }
    }
}

fn messages(prompt: &Prompt<'_>) -> Vec<Value> {
    let has_marks = prompt.host.takes_cache_marks && needs_cache_marks(prompt);
    // A mark needs a list of parts, and a message must keep its form once the mark has moved on.
    let content = |text: &str| if has_marks { Value::Array(vec![text_part(text)]) } else { text.into() };
    let mark = |messages: &mut Vec<Value>| {
        let parts = messages.last_mut().and_then(|message| message["content"].as_array_mut());
        if has_marks && let Some(part) = parts.and_then(|parts| parts.last_mut()) {
            part["cache_control"] = json!({"type": "ephemeral"});
        }
    };
    let mut messages =
        Vec::from_iter(prompt.system().map(|text| json!({"role": "system"}).with("content", content(text))));
    mark(&mut messages);
    for (index, turn) in prompt.turns.iter().enumerate() {
        match turn {
            Turn::Assistant(items) => messages.push(assistant(items, prompt)),
            Turn::User { results, pieces } => {
                for result in results {
                    messages.push(
                        json!({"role": "tool", "tool_call_id": result.id})
                            .with("content", content(&result.text)),
                    );
                }
                let parts = parts_with_images(results, pieces);
                if let Some(said) =
                    parts.or_else(|| (!pieces.is_empty()).then(|| content(&joined_text(pieces))))
                {
                    if prompt.host.needs_reply_after_results && !results.is_empty() {
                        messages.push(json!({"role": "assistant", "content": "(results received)"}));
                    }
                    messages.push(json!({"role": "user"}).with("content", said));
                }
                if is_cache_point(index, prompt) {
                    mark(&mut messages);
                }
            }
        }
    }
    messages
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The user's content as parts, if the turn has an image. Only a user message can hold one.
fn parts_with_images(results: &[Outcome<'_>], pieces: &[Piece<'_>]) -> Option<Value> {
    let image_part = |image: &Image| {
        json!({"type": "image_url"}).with("image_url", json!({}).with("url", data_url(image)))
    };
    let returned = results.iter().flat_map(|result| &result.images);
    let mut parts: Vec<_> =
        returned.flat_map(|image| [text_part(&image.label()), image_part(image)]).collect();
    if parts.is_empty() && pieces.iter().all(|piece| matches!(piece, Piece::Text(_))) {
        return None;
    }
    parts.extend(pieces.iter().map(|piece| match piece {
        Piece::Text(text) => text_part(text),
        Piece::Image(image) => image_part(image),
    }));
    Some(parts.into())
}

fn assistant(items: &[Item<'_>], prompt: &Prompt<'_>) -> Value {
    let host = prompt.host;
    let (text, reasoning) = flattened(items);
    let replay = match (prompt.endpoint.tuning.replay_reasoning, host.replay) {
        (Some(false), _) => Replay::Never,
        _ if prompt.adjustments.replay_reasoning => Replay::Always,
        (Some(true), Replay::Never) => Replay::WhenPresent,
        (_, replay) => replay,
    };
    let message = json!({"role": "assistant"});
    let field = host.reasoning_field.as_deref().unwrap_or("reasoning_content");
    let message = match (replay, reasoning.is_empty()) {
        (Replay::Always, _) | (Replay::WhenPresent, false) => {
            message.with("content", text).with(field, reasoning)
        }
        (Replay::Parts, false) => {
            let thinking = json!({"type": "thinking", "thinking": [text_part(&reasoning)]});
            let parts = [thinking].into_iter().chain((!text.is_empty()).then(|| text_part(&text)));
            message.with("content", Value::from_iter(parts))
        }
        _ => message.with("content", text),
    };
    let details = items.iter().flat_map(|item| match item {
        Item::Reasoning { replay: Some(details), .. } => details.list(),
        _ => &[],
    });
    let tool_calls = calls(items).enumerate().map(|(index, call)| {
        let needs_signature = index == 0 && host.signs_calls && prompt.family.checks_signatures;
        let stand_in = || needs_signature.then(|| json!({"google": {"thought_signature": UNSIGNED}}));
        json!({"id": call.id, "type": "function"})
            .with("function", json!({"name": call.name, "arguments": call.arguments_text()}))
            .with("extra_content", call.replay.cloned().or_else(stand_in))
    });
    message
        .with("reasoning_details", Value::from_iter(details.cloned()))
        .with("tool_calls", Value::from_iter(tool_calls))
}

#[derive(Default)]
pub(super) struct Stream {
    calls: Vec<OpenCall>,
    has_refused: bool,
}

struct OpenCall {
    index: Option<u64>,
    id: String,
    name: String,
    place: usize,
}

/// Reasoning has the first block, since its signature may come after everything else.
const REASONING: usize = 0;

impl Decoder for Stream {
    fn read(&mut self, _: &str, data: &Value, draft: &mut Draft) -> Result<(), Failure> {
        if draft.blocks.is_empty() {
            draft.open(Block::reasoning(""));
        }
        let choice = &data["choices"][0];
        self.count(data, draft);
        if choice["error"].is_object() {
            return Err(Failure::from_event("", choice));
        }
        let is_whole = !choice["delta"].is_object() && choice["message"].is_object();
        let delta = &choice[if is_whole { "message" } else { "delta" }];
        read_reasoning(delta, draft);
        draft.add_text(delta["content"].text());
        for part in delta["content"].list() {
            part["thinking"].list().iter().for_each(|inner| draft.extend(REASONING, inner["text"].text()));
            draft.extend(REASONING, part["thinking"].text());
            draft.add_text(part["text"].text());
        }
        self.has_refused |= !delta["refusal"].text().is_empty();
        draft.add_text(delta["refusal"].text());
        for call in delta["tool_calls"].list() {
            self.read_call(call, draft);
            draft.check_size()?;
        }
        draft.stop_for(choice["finish_reason"].text())?;
        if self.has_refused && draft.stop == Some(StopReason::End) {
            draft.stop = Some(StopReason::Refusal);
        }
        if data["object"] == "chat.completion" && is_whole {
            draft.stop.get_or_insert_default();
        }
        Ok(())
    }

    fn count(&mut self, data: &Value, draft: &mut Draft) {
        for usage in [&data["x_groq"]["usage"], &data["choices"][0]["usage"], &data["usage"]] {
            read_usage(usage, draft);
        }
    }
}

impl Stream {
    fn read_call(&mut self, delta: &Value, draft: &mut Draft) {
        let (index, id) = (delta["index"].as_u64(), delta["id"].text());
        let (name, arguments) = (delta["function"]["name"].text(), &delta["function"]["arguments"]);
        // Some servers put a fresh id on every piece, but only a name starts a call.
        let is_nameless_piece = name.is_empty() && !self.calls.iter().any(|call| call.id == id);
        let known = self.calls.iter().rposition(|call| {
            let is_at_index = index.is_none() || call.index == index;
            is_at_index && (id.is_empty() || call.id.is_empty() || call.id == id || is_nameless_piece)
        });
        let continued = known.filter(|&known| {
            let call = &self.calls[known];
            if name.is_empty() || call.name.is_empty() {
                return true;
            }
            // A name that comes again is only an echo, unless new arguments start with it.
            let starts_anew = arguments.is_object() || arguments.text().trim_start().starts_with('{');
            let so_far = draft.content(call.place).as_bytes();
            let is_complete = || Nesting::default().find_end(so_far).is_some();
            name == call.name && !((starts_anew || id != call.id) && is_complete())
        });
        let known = continued.unwrap_or_else(|| {
            let place = draft.open_call("", "");
            self.calls.push(OpenCall { index, id: String::new(), name: String::new(), place });
            self.calls.len() - 1
        });
        let open = &mut self.calls[known];
        if let Block::Call(call) = &mut draft.blocks[open.place] {
            if open.id.is_empty() {
                (open.id, call.id) = (id.to_owned(), id.to_owned());
            }
            if open.name.is_empty() {
                (open.name, call.name) = (name.to_owned(), name.to_owned());
            }
            if delta["extra_content"].is_object() {
                call.replay = Some(delta["extra_content"].clone());
            }
        }
        draft.extend_arguments(open.place, arguments);
    }
}

fn read_reasoning(delta: &Value, draft: &mut Draft) {
    let fields = ["reasoning_content", "reasoning", "reasoning_text"].map(|key| delta[key].text());
    let plain = fields.into_iter().find(|text| !text.is_empty());
    draft.extend(REASONING, plain.unwrap_or_default());
    for detail in delta["reasoning_details"].list().iter().filter(|detail| detail.is_object()) {
        if plain.is_none() {
            draft.extend(REASONING, detail["text"].text());
            draft.extend(REASONING, detail["summary"].text());
        }
        if let Value::Array(details) = draft.replay(REASONING).get_or_insert_with(|| json!([])) {
            merge_detail(details, detail);
        }
    }
}

/// Pieces of one text or summary are joined. Encrypted entries stay apart.
fn merge_detail(details: &mut Vec<Value>, piece: &Value) {
    let open = details.last_mut().filter(|last| {
        let is_signed = !last["signature"].text().is_empty() && !piece["text"].text().is_empty();
        last["type"] == piece["type"]
            && last["index"] == piece["index"]
            && piece["data"].is_null()
            && !is_signed
    });
    let Some(open) = open else { return details.push(piece.clone()) };
    for (key, value) in piece.as_object().into_iter().flatten() {
        match (key.as_str(), &mut open[key]) {
            ("text" | "summary", Value::String(text)) => text.push_str(value.text()),
            (_, field) if field.is_null() || *field == "" => *field = value.clone(),
            _ => {}
        }
    }
}

fn read_usage(usage: &Value, draft: &mut Draft) {
    let (input_tokens, completion) = (usage["prompt_tokens"].count(), usage["completion_tokens"].count());
    if input_tokens + completion == 0 {
        return;
    }
    let details = &usage["prompt_tokens_details"];
    let cached = [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"], &usage["cached_tokens"]];
    draft.usage = Usage {
        input_tokens,
        cached_tokens: cached.map(Json::count).into_iter().max().unwrap_or(0),
        cache_write_tokens: details["cache_write_tokens"]
            .count()
            .max(usage["cache_creation_input_tokens"].count()),
        // xAI and Google count reasoning only in the total.
        output_tokens: completion.max(usage["total_tokens"].count().saturating_sub(input_tokens)),
    };
    draft.cost_usd = reported_cost(usage);
}

/// A larger figure is a fault, and sums of such figures would not be finite.
const MAX_COST_USD: f64 = 1e6;

/// What OpenRouter or xAI says that the reply cost.
pub(super) fn reported_cost(usage: &Value) -> Option<f64> {
    let on_own_key =
        usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    let dollars = usage["cost"].as_f64().map(|cost| cost + on_own_key.unwrap_or(0.0));
    dollars
        .or(usage["cost_in_usd_ticks"].as_f64().map(|ticks| ticks / 1e10))
        .filter(|cost| (0.0..MAX_COST_USD).contains(cost))
}
