//! One conversation, moved between every pair of wires.

use super::fixtures::{SIGNATURE, THOUGHT, stream};
use super::*;
use crate::ToolCalls;

fn endpoints() -> Vec<Endpoint> {
    use WireKind::*;
    let mut endpoints = [
        (Chat, "openai", "gpt-5.2"),
        (Chat, "azure", "my-deployment"),
        (Chat, "mistral", "mistral-medium-latest"),
        (Chat, "deepseek", "deepseek-v4-pro"),
        (Chat, "openrouter", "anthropic/claude-sonnet-4.5"),
        (Ollama, "ollama", "qwen3"),
        (Responses, "openai", "gpt-5.2"),
        (Messages, "anthropic", "claude-sonnet-4-5"),
        (Messages, "anthropic", "claude-opus-5-1"),
        (VertexMessages, "vertex", "claude-opus-4-7"),
        (Gemini, "google", "gemini-3-pro-preview"),
        (Gemini, "vertex", "gemini-2.5-pro"),
        (Converse, "bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        (Converse, "bedrock", "us.amazon.nova-2-lite-v1:0"),
        (Chat, "llamacpp", "smollm2"),
    ]
    .map(|(wire, host, model)| endpoint(wire, host, model));
    for endpoint in &mut endpoints {
        (endpoint.tuning.reasoning_effort, endpoint.tuning.temperature) =
            (Some("high".to_owned()), Some(0.5));
        if endpoint.host == "llamacpp" {
            endpoint.abilities.tool_calls = ToolCalls::Text;
        }
    }
    endpoints.into()
}

/// The model thinks and makes two calls. One returns an image, and the other fails in silence.
fn add_round(endpoint: &Endpoint, messages: &mut Vec<Message>) {
    let mut body = stream(endpoint.wire);
    if endpoint.wire == WireKind::Responses {
        // OpenAI never repeats the id of an item.
        body = String::from_utf8(body)
            .unwrap()
            .replace("\",\"id\":\"", &format!("\",\"id\":\"{}", messages.len()))
            .into();
    }
    let reply = Reading::of(endpoint, messages, [&body[..]]).outcome.unwrap();
    let calls: Vec<_> = reply.calls().cloned().collect();
    messages.extend([
        Message::Assistant(reply),
        Message::Tool(ToolResult { images: vec![image("b.png", "BBBB")], ..result(&calls[0], "A picture.") }),
        Message::Tool(ToolResult { is_error: true, ..result(&calls[1], "") }),
    ]);
}

/// Each request of a conversation that starts on `first`, moves to `second` and comes back.
fn journey<'a>(first: &'a Endpoint, second: &'a Endpoint) -> Vec<(&'a Endpoint, Vec<Message>)> {
    let mut messages = vec![user_with("What is this?", &[image("a.png", "AAAA")])];
    let mut requests = vec![(first, messages.clone())];
    add_round(first, &mut messages);
    requests.push((second, messages.clone()));
    add_round(second, &mut messages);
    messages.push(user("Stop, and tell me."));
    requests.extend([(second, messages.clone()), (first, messages.clone())]);
    let cut = ToolCall { cut_off: true, ..call("an id/that no wire takes", "no.such tool", "{\"pa") };
    let ending = |blocks| AssistantMessage { blocks, origin: first.origin(), ..AssistantMessage::default() };
    messages.extend(answered(ending(vec![Block::text("\n"), Block::Call(cut)])));
    messages.extend([Message::Assistant(ending(vec![Block::text("A cat.")])), user("Sure?")]);
    messages.extend([Message::Assistant(ending(vec![Block::reasoning("Hm")])), user("Go on.")]);
    requests.extend([(second, messages.clone()), (first, messages)]);
    requests
}

#[test]
fn reasoning_goes_back_only_to_its_origin() {
    let endpoints = endpoints();
    for first in &endpoints {
        for second in &endpoints {
            let (_, messages) = &journey(first, second)[1];
            let body = encode(second, messages).to_string();
            let is_home = first.origin() == second.origin();
            let signs = !matches!(first.wire, WireKind::Chat | WireKind::Ollama);
            assert_eq!(body.contains(SIGNATURE), is_home && signs, "{body}");
            assert!(is_home || !body.contains(THOUGHT), "{body}");
            assert!(
                ["AAAA", "BBBB", "Voilà 語", "A picture."].iter().all(|kept| body.contains(kept)),
                "{body}"
            );
        }
    }
}

#[test]
fn each_request_extends_the_last_byte_for_byte() {
    for endpoint in endpoints() {
        let mut last = String::new();
        for (_, messages) in journey(&endpoint, &endpoint) {
            let body = encode_text(&endpoint, request(&tools(), &messages))
                .replace(r#","cache_control":{"type":"ephemeral"}"#, "")
                .replace(r#",{"cachePoint":{"type":"default"}}"#, "");
            assert!(body.starts_with(&last), "{last}\n{body}");
            // What follows the history's closing bracket is the cap and its like.
            last = body[..body.rfind(']').unwrap()].to_owned();
        }
    }
}

#[test]
fn caching_is_switched_on() {
    for endpoint in endpoints() {
        let body = encode(&endpoint, &journey(&endpoint, &endpoint)[2].1).to_string();
        let marks = body.matches("cache_control").count() + body.matches("cachePoint").count();
        let expected = match (endpoint.wire, endpoint.host.as_str()) {
            (WireKind::Messages | WireKind::VertexMessages, _) => 4,
            (WireKind::Converse, _) if endpoint.model.contains("nova") => 2,
            (WireKind::Converse, _) | (_, "openrouter") => 3,
            _ => 0,
        };
        let has_key = matches!(endpoint.host.as_str(), "openai" | "azure" | "mistral");
        assert_eq!((marks, body.contains("conversation-1")), (expected, has_key), "{body}");
    }
}

#[test]
#[ignore = "prints the requests that scripts/real/vendor_schemas.py checks"]
fn print_requests() {
    let (endpoints, tools) = (endpoints(), tools());
    for first in &endpoints {
        for second in &endpoints {
            let journey = journey(first, second);
            // A summary is asked for without tools.
            let requests = journey.iter().map(|step| (step, &tools[..])).chain([(&journey[4], &[][..])]);
            for ((endpoint, messages), tools) in requests {
                let body: Value =
                    serde_json::from_str(&encode_text(endpoint, request(tools, messages))).unwrap();
                let Endpoint { wire, host, model, .. } = endpoint;
                println!("\n{}", json!({"wire": wire, "host": host, "model": model, "body": body}));
            }
        }
    }
}
