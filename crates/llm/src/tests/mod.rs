mod adjustments;
mod errors;
mod fixtures;
mod recorded;
mod requests;
mod served;
mod streams;
mod switching;
mod text_calls;
mod transport;

use prill_protocol::{
    AssistantMessage, Block, Image, Message, Part, ToolCall, ToolResult, ToolSpec, UserMessage,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::adjustments::Adjustments;
use crate::failure::Failure;
use crate::prompt::Prompt;
use crate::reader::Reader;
use crate::{Abilities, Delta, Endpoint, Request, WireKind, wire};

fn endpoint(wire: WireKind, host: &str, model: &str) -> Endpoint {
    Endpoint {
        provider: host.to_owned(),
        host: host.to_owned(),
        model: model.to_owned(),
        wire,
        abilities: Abilities { vision: true, ..Abilities::default() },
        ..Endpoint::default()
    }
}

fn plain_chat() -> Endpoint {
    endpoint(WireKind::Chat, "acme", "m1")
}

fn tools() -> Vec<ToolSpec> {
    let parameters = json!({
        "type": "object",
        "properties": {"path": {"type": "string"}, "limit": {"type": "integer"}},
        "required": ["path"],
    });
    vec![ToolSpec { name: "read".to_owned(), description: "Reads a file.".to_owned(), parameters }]
}

fn request<'a>(tools: &'a [ToolSpec], messages: &'a [Message]) -> Request<'a> {
    Request { system: "Be brief.", tools, messages, cache_key: "conversation-1" }
}

fn user(text: &str) -> Message {
    Message::User(UserMessage::from_text(text))
}

fn image(name: &str, base64: &str) -> Image {
    Image { name: name.into(), media_type: "image/png".into(), width: 2, height: 1, base64: base64.into() }
}

fn user_with(text: &str, images: &[Image]) -> Message {
    let images = images.iter().cloned().map(Part::Image);
    Message::User(UserMessage {
        parts: [Part::Text { text: text.to_owned() }].into_iter().chain(images).collect(),
        ..UserMessage::default()
    })
}

fn call(id: &str, name: &str, arguments: &str) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), arguments: arguments.into(), ..ToolCall::default() }
}

fn result(call: &ToolCall, text: &str) -> ToolResult {
    ToolResult {
        call_id: call.id.clone(),
        name: call.name.clone(),
        text: text.into(),
        ..ToolResult::default()
    }
}

/// A reply, and a result for each of its calls.
fn answered(reply: AssistantMessage) -> Vec<Message> {
    let results: Vec<_> = reply.calls().map(|call| Message::Tool(result(call, "ok"))).collect();
    [Message::Assistant(reply)].into_iter().chain(results).collect()
}

fn encode_text(endpoint: &Endpoint, request: Request<'_>) -> String {
    let encoded = wire::encode(&Prompt::new(endpoint, &Adjustments::default(), request)).unwrap();
    String::from_utf8(encoded.body).unwrap()
}

fn encode(endpoint: &Endpoint, messages: &[Message]) -> Value {
    serde_json::from_str(&encode_text(endpoint, request(&tools(), messages))).unwrap()
}

/// All that a caller can see of a response body.
#[derive(Debug, PartialEq)]
struct Reading {
    outcome: Result<AssistantMessage, Failure>,
    text: String,
    reasoning: String,
}

impl Reading {
    fn of<'b>(endpoint: &Endpoint, history: &[Message], pieces: impl IntoIterator<Item = &'b [u8]>) -> Self {
        // Ids that have to be made up are then the same each time.
        fastrand::seed(1);
        let (tools, mut adjustments) = (tools(), Adjustments::default());
        let (mut text, mut reasoning) = (String::new(), String::new());
        let mut on_delta = |delta| match delta {
            Delta::Text(piece) => text.push_str(&piece),
            Delta::Reasoning(piece) => reasoning.push_str(&piece),
            other => panic!("a reader sent {other:?}"),
        };
        let mut reader = Reader::new(endpoint, &adjustments, request(&tools, history));
        let fed = pieces.into_iter().try_for_each(|piece| reader.feed(piece, &mut on_delta));
        let outcome = fed.and_then(|()| reader.finish(&mut adjustments, &mut on_delta));
        Self { outcome, text, reasoning }
    }

    fn whole(endpoint: &Endpoint, body: &[u8]) -> Self {
        Self::of(endpoint, &[], [body])
    }
}

fn read(endpoint: &Endpoint, body: impl AsRef<[u8]>) -> AssistantMessage {
    Reading::whole(endpoint, body.as_ref()).outcome.unwrap()
}

fn without_ids(mut blocks: Vec<Block>) -> Vec<Block> {
    for block in &mut blocks {
        if let Block::Call(call) = block {
            assert_ne!(std::mem::take(&mut call.id), "");
        }
    }
    blocks
}

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(7),
        ..Config::default()
    })
}

fn assert_splitting_changes_nothing(endpoint: &Endpoint, body: &[u8], cases: u32) {
    let whole = Reading::whole(endpoint, body);
    assert_eq!(Reading::of(endpoint, &[], body.chunks(1)), whole);
    let check = |mut cuts: Vec<usize>| {
        cuts.extend([0, body.len()]);
        cuts.sort_unstable();
        prop_assert_eq!(
            &Reading::of(endpoint, &[], cuts.windows(2).map(|cut| &body[cut[0]..cut[1]])),
            &whole
        );
        Ok(())
    };
    runner(cases).run(&prop::collection::vec(0..=body.len(), 1..40), check).unwrap();
}
