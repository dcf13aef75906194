//! Picking things out of what models write.

use prill_protocol::AssistantMessage;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

/// The answer and the thinking. The loose wires have parted them already; the others leave tags alone.
pub(crate) fn answer_and_thinking(reply: &AssistantMessage) -> (String, String) {
    let (text, reasoning) = (reply.text(), reply.reasoning());
    let (thought, answer) = match (text.trim_start().strip_prefix("<think>"), text.split_once("</think>")) {
        (Some(rest), _) => rest.split_once("</think>").unwrap_or((rest, "")),
        (None, Some(parts)) if reasoning.is_empty() && !parts.0.contains("<think>") => parts,
        _ => ("", text.as_str()),
    };
    (answer.trim().to_owned(), (reasoning + thought).trim().to_owned())
}

/// The first fenced block, or else the whole text.
pub(crate) fn code(text: &str) -> &str {
    let inside = text.split_once("```").and_then(|(_, rest)| rest.split_once('\n'));
    inside.map_or(text, |(_, rest)| rest.split("```").next().unwrap_or(rest))
}

/// The outermost JSON objects in `text`, whatever stands round them.
pub(crate) fn json_objects(mut text: &str) -> Vec<Map<String, Value>> {
    let mut objects = Vec::new();
    while let Some(start) = text.find('{') {
        let mut stream = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        let length = match stream.next() {
            Some(Ok(object)) => {
                objects.push(object);
                stream.byte_offset()
            }
            _ => 1,
        };
        text = &text[start + length..];
    }
    objects
}

/// The first `digits` hex digits of the SHA-256.
pub(crate) fn hash(text: &str, digits: usize) -> String {
    hex::encode(Sha256::digest(text)).chars().take(digits).collect()
}

pub(crate) fn now() -> String {
    jiff::ZonedDateTime::now().strftime("%Y-%m-%dT%H:%M:%S").to_string()
}
