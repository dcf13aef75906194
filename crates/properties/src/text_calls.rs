//! Calls and thinking written in a reply's text. The first byte says whether the model was asked to
//! write calls so, and whether the output limit ended the text.

use prill_llm::{Endpoint, ToolCalls, WireKind, offline, parse_arguments};
use prill_protocol::{AssistantMessage, Block, ToolCall};
use serde_json::{Value, json};

use crate::streams::{Reading, answered, endpoint, request};
use crate::{choice, uneven_pieces};

/// How the text is split changes nothing, and prose is left alone. A model that was not asked can call
/// only what was offered. Any argument survives being written as text and read again.
pub fn text_calls(input: &[u8]) {
    let (number, bytes) = choice(input);
    let (is_invited, is_cut, text) = (number & 1 == 1, number & 2 == 2, String::from_utf8_lossy(bytes));
    let whole = read([&*text], is_invited, is_cut);
    let mut rest = &*text;
    let pieces = uneven_pieces(text.as_bytes()).into_iter().map(|piece| {
        let (piece, after) = rest.split_at(rest.ceil_char_boundary(piece.len()));
        rest = after;
        piece
    });
    let split = read(pieces, is_invited, is_cut);
    assert_eq!(split.outcome, whole.outcome);

    let reply = whole.outcome.unwrap();
    assert!(is_invited || reply.calls().all(|call| call.name == "read"), "{reply:?}");
    assert!(is_cut || reply.calls().all(|call| !call.cut_off), "{reply:?}");
    // What turns out to have been thinking has been shown as text by then.
    if !text.contains("</think>") {
        assert_eq!((split.text.trim(), split.reasoning), (whole.text.trim(), whole.reasoning));
        assert_eq!(whole.text.trim(), reply.text().trim());
    }
    if !text.contains(['<', '[', '{']) {
        assert_eq!(reply.text(), text);
    }

    let arguments = json!({"path": text});
    let call = ToolCall { name: "read".into(), arguments: arguments.to_string(), ..ToolCall::default() };
    let again = read([&*written(call)], true, false).outcome.unwrap();
    let calls = again.calls().map(|call| Value::Object(parse_arguments(&call.arguments).unwrap()));
    assert_eq!(calls.collect::<Vec<_>>(), [arguments]);
}

fn model(is_invited: bool) -> Endpoint {
    let mut model = endpoint(WireKind::Ollama);
    model.abilities.tool_calls = if is_invited { ToolCalls::Text } else { ToolCalls::Native };
    model
}

fn read<'t>(pieces: impl IntoIterator<Item = &'t str>, is_invited: bool, is_cut: bool) -> Reading {
    let lines = pieces.into_iter().map(|piece| format!(r#"{{"message":{{"content":{}}}}}"#, json!(piece)));
    let end = json!({"done": true, "done_reason": if is_cut { "length" } else { "stop" }});
    let body: String = lines.chain([end.to_string()]).collect();
    Reading::of(&model(is_invited), [body.as_bytes()])
}

/// The call as the next request shows it to the model.
fn written(call: ToolCall) -> String {
    let history = answered(AssistantMessage { blocks: vec![Block::Call(call)], ..Default::default() });
    let body: Value =
        serde_json::from_slice(&offline::encode(&model(true), request(&history)).unwrap()).unwrap();
    let reply = body["messages"].as_array().unwrap().iter().rfind(|message| message["role"] == "assistant");
    reply.unwrap()["content"].as_str().unwrap().to_owned()
}
