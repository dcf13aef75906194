//! Response bodies on each wire. The first byte chooses the wire.

use std::collections::HashSet;
use std::sync::LazyLock;

use prill_llm::{Delta, Endpoint, Request, WireKind, offline};
use prill_protocol::{AssistantMessage, Message, ToolResult, ToolSpec, UserMessage};
use serde_json::json;

use crate::{choice, uneven_pieces};

const WIRES: [WireKind; 6] = [
    WireKind::Chat,
    WireKind::Ollama,
    WireKind::Responses,
    WireKind::Messages,
    WireKind::Gemini,
    WireKind::Converse,
];

pub(crate) static TOOLS: LazyLock<[ToolSpec; 1]> = LazyLock::new(|| {
    let properties = json!({"path": {"type": "string"}, "n": {"type": ["integer", "boolean"]}});
    let parameters = json!({"type": "object", "properties": properties});
    [ToolSpec { name: "read".into(), description: "Reads.".into(), parameters }]
});

/// Chunking does not change the reading. Calls have distinct ids, and any reply can be sent back on any wire.
pub fn streams(input: &[u8]) {
    let (number, body) = choice(input);
    let wire = WIRES[number % WIRES.len()];
    let body = if wire == WireKind::Converse { &event_frames(body) } else { body };
    let own = endpoint(wire);
    let whole = Reading::of(&own, [body]);
    assert_eq!(Reading::of(&own, uneven_pieces(body)), whole);

    let Ok(reply) = whole.outcome else { return };
    let mut ids = HashSet::new();
    assert!(reply.calls().all(|call| !call.id.is_empty() && ids.insert(&call.id)), "{reply:?}");
    assert!(reply.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0), "{reply:?}");
    let stored = serde_json::to_string(&reply).unwrap();
    assert_eq!(serde_json::from_str::<AssistantMessage>(&stored).unwrap().text(), reply.text());
    let history = answered(reply);
    for wire in [wire, WIRES[body.len() % WIRES.len()]] {
        let sent = offline::encode(&endpoint(wire), request(&history)).unwrap();
        assert!(serde_json::from_slice::<serde::de::IgnoredAny>(&sent).is_ok());
    }
}

pub(crate) fn endpoint(wire: WireKind) -> Endpoint {
    Endpoint { wire, ..Endpoint::default() }
}

pub(crate) fn request(messages: &[Message]) -> Request<'_> {
    Request { system: "", tools: &*TOOLS, messages, cache_key: "" }
}

/// A request, the reply, and a result for each of its calls.
pub(crate) fn answered(reply: AssistantMessage) -> Vec<Message> {
    let result = |call: &prill_protocol::ToolCall| {
        Message::Tool(ToolResult { call_id: call.id.clone(), name: call.name.clone(), ..Default::default() })
    };
    let results: Vec<_> = reply.calls().map(result).collect();
    [vec![Message::User(UserMessage::from_text("Go.")), Message::Assistant(reply)], results].concat()
}

/// All that a caller can see of a response body.
#[derive(Debug, PartialEq)]
pub(crate) struct Reading {
    pub outcome: Result<AssistantMessage, String>,
    pub text: String,
    pub reasoning: String,
}

impl Reading {
    pub(crate) fn of<'b>(endpoint: &Endpoint, pieces: impl IntoIterator<Item = &'b [u8]>) -> Self {
        // Ids that have to be made up are then the same each time.
        fastrand::seed(1);
        let (mut text, mut reasoning) = (String::new(), String::new());
        let outcome = offline::decode(endpoint, request(&[]), pieces, &mut |delta| match delta {
            Delta::Text(piece) => text.push_str(&piece),
            Delta::Reasoning(piece) => reasoning.push_str(&piece),
            other => panic!("a reader sent {other:?}"),
        });
        Self { outcome, text, reasoning }
    }
}

/// A fuzzer cannot guess checksums, so each line becomes a frame. `name {…}` is an event, `=bytes{…}`
/// has those bytes for its headers, and `!bytes` goes in as it is.
fn event_frames(lines: &[u8]) -> Vec<u8> {
    let frame = |line: &[u8]| {
        let (head, payload) = line.split_at(line.iter().position(|&byte| byte == b'{').unwrap_or(line.len()));
        let headers = match head {
            [b'!', ..] => return line[1..].to_vec(),
            [b'=', headers @ ..] => headers.to_vec(),
            name => {
                let name = name.trim_ascii();
                [b"\x0b:event-type\x07", &(name.len() as u16).to_be_bytes()[..], name].concat()
            }
        };
        let lengths = [16 + headers.len() + payload.len(), headers.len()];
        let mut frame = lengths.map(|length| (length as u32).to_be_bytes()).concat();
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        frame.extend(headers.iter().chain(payload));
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        frame
    };
    lines.split(|&byte| byte == b'\n').flat_map(frame).collect()
}
