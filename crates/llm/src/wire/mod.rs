//! Each wire turns a [`Prompt`] into a body, and events into a [`Draft`].

mod chat;
mod converse;
mod gemini;
mod messages;
mod ollama;
mod responses;

use prill_protocol::{Image, ToolSpec};
use reqwest::Url;
use serde_json::{Map, Value, json};

use crate::draft::Draft;
use crate::failure::Failure;
use crate::prompt::{Item, Piece, Prompt};
use crate::{Endpoint, LlmError, WireKind};

#[derive(PartialEq)]
pub(crate) struct Encoded {
    pub body: Vec<u8>,
    pub headers: Vec<(&'static str, String)>,
}

pub(crate) trait Decoder: Send {
    /// Takes one event of a stream, or the whole body from a server that did not stream.
    fn read(&mut self, name: &str, data: &Value, draft: &mut Draft) -> Result<(), Failure>;

    /// Takes only the usage of an event, on a wire where an error may come with it.
    fn count(&mut self, _data: &Value, _draft: &mut Draft) {}
}

pub(crate) fn decoder(wire: WireKind) -> Box<dyn Decoder> {
    match wire {
        WireKind::Chat => Box::<chat::Stream>::default(),
        WireKind::Ollama => Box::new(ollama::Stream),
        WireKind::Responses => Box::<responses::Stream>::default(),
        WireKind::Messages | WireKind::VertexMessages => Box::<messages::Stream>::default(),
        WireKind::Gemini => Box::new(gemini::Stream),
        WireKind::Converse => Box::<converse::Stream>::default(),
    }
}

pub(crate) fn url(endpoint: &Endpoint) -> Result<Url, LlmError> {
    let model = &endpoint.model;
    let path = match endpoint.wire {
        WireKind::Chat => "chat/completions".to_owned(),
        WireKind::Ollama => "api/chat".to_owned(),
        WireKind::Responses => "responses".to_owned(),
        WireKind::Messages => "messages".to_owned(),
        WireKind::VertexMessages => format!("models/{}:streamRawPredict", escaped(model).replace("%40", "@")),
        WireKind::Gemini => {
            format!("models/{}:streamGenerateContent", escaped(model.trim_start_matches("models/")))
        }
        WireKind::Converse => format!("model/{}/converse-stream", escaped(model)),
    };
    let mut url = crate::http::parse_url(&endpoint.base_url)?;
    url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
    if endpoint.wire == WireKind::Gemini {
        url.query_pairs_mut().append_pair("alt", "sse");
    }
    Ok(url)
}

fn escaped(segment: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    segment.bytes().map(escape).collect()
}

/// Every wire writes what is fixed first, then the history, and last the cap, which shrinks as
/// the window fills. So each body extends the one before.
pub(crate) fn encode(prompt: &Prompt<'_>) -> Result<Encoded, Failure> {
    let mut headers = Vec::new();
    let mut body = match prompt.endpoint.wire {
        WireKind::Chat => chat::encode(prompt),
        WireKind::Ollama => ollama::encode(prompt)?,
        WireKind::Responses => responses::encode(prompt),
        WireKind::Messages | WireKind::VertexMessages => messages::encode(prompt, &mut headers),
        WireKind::Gemini => gemini::encode(prompt),
        WireKind::Converse => converse::encode(prompt),
    };
    for (parent, key) in prompt.adjustments.omitted.iter().filter_map(|pointer| pointer.rsplit_once('/')) {
        if let Some(Value::Object(parent)) = body.pointer_mut(parent) {
            parent.shift_remove(key);
        }
    }
    if let Value::Object(body) = &mut body {
        merge(body, &prompt.endpoint.tuning.extra_body);
    }
    let body = serde_json::to_vec(&body).expect("a JSON value can always be written");
    Ok(Encoded { body, headers })
}

/// Objects merge key by key, and a null removes its key.
fn merge(body: &mut Map<String, Value>, extra: &Map<String, Value>) {
    for (key, value) in extra {
        match (body.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(extra)) => merge(inner, extra),
            (_, Value::Null) => drop(body.shift_remove(key)),
            _ => drop(body.insert(key.clone(), value.clone())),
        }
    }
}

/// Building and reading JSON. `json!` copies what is put into it, so large values go in by `with`.
trait Json: Sized {
    /// Sets a field, unless the value is null or an empty list or object.
    fn with(self, key: &str, value: impl Into<Value>) -> Self;
    fn text(&self) -> &str;
    fn list(&self) -> &[Value];
    fn count(&self) -> u64;
}

impl Json for Value {
    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => {}
            Value::Array(list) if list.is_empty() => {}
            Value::Object(object) if object.is_empty() => {}
            value => self[key] = value,
        }
        self
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn list(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    /// Bounded, so that sums of counts cannot overflow.
    fn count(&self) -> u64 {
        self.as_f64().map_or(0, |count| u64::from(count as u32))
    }
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

/// A tool's name and description, with its schema under the wire's own key.
fn declaration(tool: &ToolSpec, schema_key: &str, schema: Value) -> Value {
    let description = (!tool.description.is_empty()).then_some(tool.description.as_str());
    json!({"name": tool.name}).with("description", description).with(schema_key, schema)
}

/// The tools as the chat wire and Ollama take them.
fn function_tools(prompt: &Prompt<'_>) -> Vec<Value> {
    let function = |tool| declaration(tool, "parameters", tool.parameters.clone());
    prompt.tools.iter().map(|tool| json!({"type": "function"}).with("function", function(tool))).collect()
}

fn joined_text(pieces: &[Piece<'_>]) -> String {
    let texts = pieces.iter().filter_map(|piece| match piece {
        Piece::Text(text) => Some(text.as_ref()),
        Piece::Image(_) => None,
    });
    texts.collect::<Vec<_>>().join("\n\n")
}

/// A reply's text and its reasoning, for wires that have one field for each.
fn flattened(items: &[Item<'_>]) -> (String, String) {
    let (mut said, mut thought) = (String::new(), String::new());
    for item in items {
        match item {
            Item::Text { text, .. } => said.push_str(text),
            Item::Reasoning { text, .. } => thought.push_str(text),
            Item::Call(_) => {}
        }
    }
    (said, thought)
}

fn calls<'a>(items: &'a [Item<'a>]) -> impl Iterator<Item = &'a crate::prompt::Call<'a>> {
    items.iter().filter_map(|item| match item {
        Item::Call(call) => Some(call),
        _ => None,
    })
}

/// Where cache marks go: on the newest turn, and where the request before this one ended, which
/// a provider might not look back far enough to find.
fn is_cache_point(index: usize, prompt: &Prompt<'_>) -> bool {
    matches!(prompt.turns.len() - index, 1 | 3)
}
