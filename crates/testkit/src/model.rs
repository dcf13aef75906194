//! A model that says what a test tells it to, on the OpenAI chat wire.

use serde_json::{Value, json};

use crate::{Received, Response, Server};

/// What every scripted reply reports as its usage.
pub const PROMPT_TOKENS: u64 = 1000;
pub const CACHED_TOKENS: u64 = 400;
pub const OUTPUT_TOKENS: u64 = 20;

pub struct ScriptedModel {
    server: Server,
}

impl ScriptedModel {
    /// Gives `replies` in order, and refuses any request after them.
    pub fn new(replies: impl IntoIterator<Item = Response>) -> Self {
        let mut replies = Vec::from_iter(replies).into_iter();
        let refusal = || Response::json(400, &json!({"error": {"message": "the script has ended"}}));
        Self::answering(move |_| replies.next().unwrap_or_else(refusal))
    }

    pub fn answering(mut script: impl FnMut(&Asked) -> Response + Send + 'static) -> Self {
        let server = Server::start(move |request| match is_chat(request) {
            true => script(&Asked(request.clone())),
            false => Response::not_found(),
        });
        Self { server }
    }

    pub fn base_url(&self) -> String {
        self.server.url() + "/v1"
    }

    pub fn requests(&self) -> Vec<Asked> {
        self.server.requests().into_iter().filter(is_chat).map(Asked).collect()
    }

    pub fn last_request(&self) -> Asked {
        self.requests().pop().expect("the model was asked")
    }

    /// Panics unless each request starts with the whole of the one before.
    pub fn assert_requests_only_grew(&self) {
        let requests = self.requests();
        assert!(requests.len() > 1, "there is nothing to compare");
        for (earlier, later) in requests.iter().zip(&requests[1..]) {
            assert_eq!(earlier.0.body["tools"].to_string(), later.0.body["tools"].to_string());
            assert_eq!(earlier.messages(), &later.messages()[..earlier.messages().len()]);
        }
    }
}

fn is_chat(request: &Received) -> bool {
    request.path.ends_with("/chat/completions")
}

/// A chat request, as the model got it.
#[derive(Debug, Clone)]
pub struct Asked(pub Received);

impl Asked {
    pub fn messages(&self) -> &[Value] {
        self.0.body["messages"].as_array().unwrap()
    }

    pub fn roles(&self) -> Vec<&str> {
        self.messages().iter().map(|message| message["role"].as_str().unwrap()).collect()
    }

    /// The text of each message with this role.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let text = |message: &Value| match &message["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        self.messages().iter().filter(|message| message["role"] == role).map(text).collect()
    }

    pub fn system(&self) -> String {
        self.texts("system").concat()
    }

    pub fn results(&self) -> Vec<String> {
        self.texts("tool")
    }

    pub fn tool_names(&self) -> Vec<&str> {
        let tools = self.0.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
    }
}

/// One event of a stream.
pub fn chunk(delta: Value) -> String {
    format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta}]}))
}

/// The events that end a stream.
pub fn ending(finish_reason: &str) -> String {
    let finish = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]});
    let usage = json!({"choices": [], "usage": {
        "prompt_tokens": PROMPT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
    }});
    format!("data: {finish}\n\ndata: {usage}\n\ndata: [DONE]\n\n")
}

pub fn say(text: &str) -> Response {
    Response::events(chunk(json!({"content": text})) + &ending("stop"))
}

pub fn call(name: &str, arguments: Value) -> Response {
    calls(&[(name, arguments)])
}

pub fn calls(calls: &[(&str, Value)]) -> Response {
    Response::events(calls_chunk(calls) + &ending("tool_calls"))
}

/// Arguments that are a string are sent as they are, so they can be broken.
pub fn calls_chunk(calls: &[(&str, Value)]) -> String {
    let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        json!({"index": index, "id": format!("call_{index}"), "function": {"name": name, "arguments": arguments}})
    });
    chunk(json!({"tool_calls": calls.collect::<Vec<_>>()}))
}
