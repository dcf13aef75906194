//! Gemini, direct or on Vertex.

use prill_protocol::{Block, Image, StopReason, Usage};
use serde_json::{Value, json};

use super::{Decoder, Json, declaration};
use crate::draft::Draft;
use crate::failure::Failure;
use crate::prompt::{Item, Outcome, Piece, Prompt, Turn};
use crate::quirks::ThinkingStyle;

/// Google's documented stand-in for the signature of a call that Gemini did not make.
pub(super) const UNSIGNED: &str = "skip_thought_signature_validator";
const SIGNATURE: &str = "thoughtSignature";

pub(super) fn encode(prompt: &Prompt<'_>) -> Value {
    let declarations: Vec<_> = prompt
        .tools
        .iter()
        .map(|tool| declaration(tool, "parametersJsonSchema", tool.parameters.clone()))
        .collect();
    let tools =
        (!declarations.is_empty()).then(|| vec![json!({}).with("functionDeclarations", declarations)]);
    let config = json!({})
        .with("temperature", prompt.temperature())
        .with("thinkingConfig", thinking_config(prompt))
        .with("maxOutputTokens", prompt.cap());
    json!({})
        .with("systemInstruction", prompt.system().map(|text| json!({"parts": [{"text": text}]})))
        .with("tools", tools)
        .with("contents", contents(prompt))
        .with("generationConfig", config)
}

fn thinking_config(prompt: &Prompt<'_>) -> Option<Value> {
    let family = prompt.family;
    let Some(wish) = prompt.thinking() else {
        let by_family = family.thinking.map(|style| style != ThinkingStyle::Never);
        let reasons = prompt.endpoint.abilities.reasoning.or(by_family) == Some(true);
        return reasons.then(|| json!({"includeThoughts": true}));
    };
    let config = json!({}).with("includeThoughts", wish.is_on.then_some(true));
    if family.thinking == Some(ThinkingStyle::Effort) {
        return Some(config.with("thinkingLevel", wish.effort.map(str::to_uppercase)));
    }
    let (least, most) = family.budgets.unwrap_or((0, u64::MAX));
    // -1 lets the model choose.
    Some(
        config
            .with("thinkingBudget", wish.budget.map_or(json!(-1), |budget| budget.clamp(least, most).into())),
    )
}

fn contents(prompt: &Prompt<'_>) -> Vec<Value> {
    let mut contents = Vec::new();
    let mut add = |role: &str, parts: Vec<Value>| {
        if !parts.is_empty() {
            contents.push(json!({"role": role}).with("parts", parts));
        }
    };
    for turn in &prompt.turns {
        match turn {
            Turn::Assistant(items) => add("model", reply_parts(items, prompt)),
            // A turn of responses holds as many parts as there were calls, so the rest follows it.
            Turn::User { results, pieces } => {
                add("user", results.iter().map(|result| response_part(result, prompt)).collect());
                let loose = results
                    .iter()
                    .filter(|_| !prompt.family.checks_signatures)
                    .flat_map(|result| &result.images);
                let loose = loose.flat_map(|image| [json!({"text": image.label()}), image_part(image)]);
                let pieces = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => json!({"text": text}),
                    Piece::Image(image) => image_part(image),
                });
                add("user", loose.chain(pieces).collect());
            }
        }
    }
    contents
}

fn image_part(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
}

fn response_part(result: &Outcome<'_>, prompt: &Prompt<'_>) -> Value {
    let images =
        result.images.iter().filter(|_| prompt.family.checks_signatures).map(|image| image_part(image));
    let response = json!({"name": result.name})
        .with("id", (!prompt.host.refuses_call_ids).then_some(result.id.as_ref()))
        .with(
            "response",
            json!({}).with(if result.is_error { "error" } else { "output" }, result.text.as_ref()),
        )
        .with("parts", Value::from_iter(images));
    json!({}).with("functionResponse", response)
}

fn reply_parts(items: &[Item<'_>], prompt: &Prompt<'_>) -> Vec<Value> {
    let signature = |replay: Option<&Value>| replay.and_then(|replay| replay.get(SIGNATURE)).cloned();
    let mut stand_in = prompt.family.checks_signatures.then(|| Value::from(UNSIGNED));
    let parts = items.iter().filter_map(|item| match item {
        Item::Text { text, replay } => Some(json!({"text": text}).with(SIGNATURE, signature(*replay))),
        Item::Reasoning { text, replay } => signature(*replay)
            .map(|signature| json!({"text": text, "thought": true}).with(SIGNATURE, signature)),
        Item::Call(call) => {
            let function = json!({"name": call.name, "args": call.arguments()})
                .with("id", (!prompt.host.refuses_call_ids).then_some(call.id.as_ref()));
            Some(
                json!({})
                    .with("functionCall", function)
                    .with(SIGNATURE, signature(call.replay).or(stand_in.take())),
            )
        }
    });
    parts.collect()
}

pub(super) struct Stream;

impl Decoder for Stream {
    fn read(&mut self, _: &str, data: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let candidate = &data["candidates"][0];
        for part in candidate["content"]["parts"].list() {
            read_part(part, draft);
        }
        let usage = &data["usageMetadata"];
        if usage["promptTokenCount"].is_number() {
            draft.usage = Usage {
                input_tokens: usage["promptTokenCount"].count(),
                cached_tokens: usage["cachedContentTokenCount"].count(),
                cache_write_tokens: 0,
                output_tokens: usage["candidatesTokenCount"].count() + usage["thoughtsTokenCount"].count(),
            };
        }
        if data["promptFeedback"]["blockReason"].is_string() {
            draft.stop = Some(StopReason::Refusal);
        }
        match candidate["finishReason"].text() {
            "FINISH_REASON_UNSPECIFIED" => Ok(()),
            word => draft.stop_for(word),
        }
    }
}

/// A signed part keeps a block to itself, since the signature goes back on exactly that part.
fn read_part(part: &Value, draft: &mut Draft) {
    let (text, signature) = (part["text"].text(), part[SIGNATURE].text());
    let call = &part["functionCall"];
    let place = match (part["thought"] == true, signature.is_empty()) {
        _ if call.is_object() => draft.open_call(call["id"].text(), call["name"].text()),
        (true, true) => return draft.add_reasoning(text),
        (false, true) => return draft.add_text(text),
        (true, false) => draft.open(Block::reasoning("")),
        (false, false) => draft.open(Block::text("")),
    };
    match call.is_object() {
        true => draft.extend_arguments(place, &call["args"]),
        false => draft.extend(place, text),
    }
    draft.extend_replay(place, SIGNATURE, signature);
}
