//! What the relay knows of the wires: what may pass, and where a reply says what it used.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use prill_protocol::Usage;
use serde::Deserialize;
use serde_json::{Map, Value};

pub static RULES: LazyLock<Rules> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../data/relay.json")).unwrap_or_default());

#[derive(Default, Deserialize)]
pub struct Rules {
    paths: Vec<String>,
    model_paths: Vec<String>,
    /// The contender's headers that are passed on.
    pub headers: Vec<String>,
    /// These would have the provider search or fetch for the contender, or ask another model.
    outreaching_keys: Vec<String>,
    outreaching_tools: Vec<String>,
    /// Where a part of a message can name an attachment by its address, which the provider then fetches.
    link_places: Vec<String>,
    usage: Counts,
}

#[derive(Default, Deserialize)]
struct Counts {
    places: Vec<String>,
    input: Vec<String>,
    output: Vec<String>,
    total: Vec<String>,
    cached: Vec<String>,
    written: Vec<String>,
    /// These two are not part of `input`.
    cached_apart: Vec<String>,
    written_apart: Vec<String>,
}

impl Rules {
    /// Whether `path` asks `model` for a reply. A provider's other routes, such as files, stay shut.
    pub fn allows(&self, path: &str, model: &str) -> bool {
        let names_it = |known: &String| {
            percent_decode_str(path).decode_utf8_lossy()
                == known.replace("{model}", model.trim_start_matches("models/"))
        };
        self.paths.iter().any(|known| known == path) || self.model_paths.iter().any(names_it)
    }

    /// Holds a request to the one model, and to tools that run inside the seal.
    pub fn confine(&self, body: &mut Map<String, Value>, model: &str) {
        if let Some(named) = body.get_mut("model") {
            *named = model.into();
        }
        body.retain(|key, _| !self.outreaching_keys.contains(key));
        let reaches_out = |tool: &Value| {
            let keys = tool.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
            let mut words = keys.chain(tool["type"].as_str());
            words.any(|word| self.outreaching_tools.iter().any(|start| word.starts_with(start)))
        };
        if let Some(Value::Array(tools)) = body.get_mut("tools") {
            tools.retain(|tool| !reaches_out(tool));
        }
    }

    /// Whether the provider would have to fetch one of the request's attachments.
    pub fn has_link(&self, request: &Value) -> bool {
        let is_link = |place: &String| {
            request.pointer(place).and_then(Value::as_str).is_some_and(|it| !it.starts_with("data:"))
        };
        match request {
            Value::Array(items) => items.iter().any(|item| self.has_link(item)),
            Value::Object(fields) => {
                // A call's arguments and a tool's schema can have any shape, and nobody fetches them.
                let is_data = |key: &str| {
                    fields.contains_key("name")
                        && ["input", "args", "arguments", "parameters", "input_schema"].contains(&key)
                };
                self.link_places.iter().any(is_link)
                    || fields.iter().any(|(key, value)| !is_data(key) && self.has_link(value))
            }
            _ => false,
        }
    }

    /// Counts grow as a reply streams, so the largest of each is the last.
    pub fn usage(&self, events: &[Value]) -> Option<Usage> {
        let counts = &self.usage;
        let places = events.iter().flat_map(|event| counts.places.iter().filter_map(|it| event.pointer(it)));
        let places: Vec<&Value> = places.collect();
        let most = |names: &[String]| {
            places
                .iter()
                .flat_map(|place| names.iter().filter_map(|name| place.pointer(name)?.as_u64()))
                .max()
        };
        most(&counts.input).or(most(&counts.output))?;
        let count = |names: &[String]| most(names).unwrap_or(0);
        let (read, written) = (count(&counts.cached_apart), count(&counts.written_apart));
        let (input, cached) = (count(&counts.input), count(&counts.cached));
        // Gateways give both spellings, and then the prompt's count is whole already.
        let apart = if most(&counts.cached).is_some() { 0 } else { read.saturating_add(written) };
        let input_tokens = input.saturating_add(apart);
        Some(Usage {
            input_tokens,
            cached_tokens: cached.max(read),
            cache_write_tokens: written.max(count(&counts.written)),
            // Some leave thinking out of the output, but not out of the total.
            output_tokens: count(&counts.output).max(count(&counts.total).saturating_sub(input_tokens)),
        })
    }
}

/// The JSON in a reply: one document, server-sent events, lines, or Amazon's frames.
pub fn events(body: &[u8]) -> Vec<Value> {
    if let Ok(whole) = serde_json::from_slice(body) {
        return vec![whole];
    }
    let payloads: Vec<&[u8]> = if body.first() == Some(&0) {
        let mut rest = body;
        std::iter::from_fn(|| frame(&mut rest)).collect()
    } else {
        body.split(|byte| *byte == b'\n').map(|line| line.strip_prefix(b"data:").unwrap_or(line)).collect()
    };
    payloads.into_iter().filter_map(|payload| serde_json::from_slice(payload).ok()).collect()
}

/// Two lengths and a checksum, headers, the payload, and a checksum.
fn frame<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = |at: usize| Some(u32::from_be_bytes(*rest.get(at..)?.first_chunk()?) as usize);
    let (whole, headers) = (length(0)?, length(4)?);
    let payload = rest.get(headers.checked_add(12)?..whole.checked_sub(4)?)?;
    *rest = rest.get(whole..)?;
    Some(payload)
}

/// What a reply that began well says went wrong.
pub fn fault(events: &[Value]) -> Option<String> {
    let error = events.iter().find_map(|event| {
        let error = [&event["error"], &event["response"]["error"]].into_iter().find(|it| !it.is_null());
        error.or((event["type"] == "error").then_some(event))
    })?;
    Some(error["message"].as_str().or(error.as_str()).unwrap_or("it gave no cause").to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn usage_is_read_on_every_wire() {
        let payload =
            br#"{"usage":{"inputTokens":60,"cacheReadInputTokens":40,"outputTokens":7,"totalTokens":107}}"#;
        let length = (payload.len() as u32 + 18).to_be_bytes();
        let amazon = [&length[..], &[0, 0, 0, 2], b"sums", b"hd", payload, b"sums"].concat();
        let replies: [&[u8]; 6] = [
            b"data: {\"usage\":null}\r\n\r\ndata: {\"usage\":{\"prompt_tokens\":100,\"completion_tokens\":2,\
              \"total_tokens\":107,\"prompt_tokens_details\":{\"cached_tokens\":40}}}\n\ndata: [DONE]\n\n",
            b"event: done\ndata: {\"response\":{\"usage\":{\"input_tokens\":100,\"output_tokens\":7,\
              \"input_tokens_details\":{\"cached_tokens\":40}}}}\n\n",
            b"data:{\"message\":{\"usage\":{\"input_tokens\":60,\"cache_read_input_tokens\":40,\"output_tokens\":1}}}\n\n\
              data:{\"usage\":{\"output_tokens\":7}}\n\n",
            b"{\n\"usageMetadata\": {\"promptTokenCount\":100,\"cachedContentTokenCount\":40,\n\
              \"candidatesTokenCount\":3,\"totalTokenCount\":107}}",
            b"{\"usage\":{\"prompt_tokens\":100,\"completion_tokens\":7,\"cache_read_input_tokens\":40,\
              \"prompt_tokens_details\":{\"cached_tokens\":40}}}",
            &amazon,
        ];
        let expected =
            Usage { input_tokens: 100, cached_tokens: 40, cache_write_tokens: 0, output_tokens: 7 };
        for reply in replies {
            assert_eq!(RULES.usage(&events(reply)), Some(expected), "{}", String::from_utf8_lossy(reply));
        }
        let ollama =
            events(b"{\"done\":false}\n{\"done\":true,\"prompt_eval_count\":100,\"eval_count\":7}\n");
        assert_eq!(RULES.usage(&ollama), Some(Usage { cached_tokens: 0, ..expected }));
        assert_eq!(RULES.usage(&events(b"data: {\"choices\":[]}\n\n")), None);
    }

    #[test]
    fn an_attachment_by_address_is_seen_on_every_wire() {
        let parts = |url: &str| {
            [
                json!({"type": "image_url", "image_url": {"url": url}}),
                json!({"type": "file", "file": {"file_data": url}}),
                json!({"type": "input_image", "image_url": url}),
                json!({"type": "input_file", "file_url": url}),
                json!({"type": "tool_result", "content": [{"type": "document", "source": {"url": url}}]}),
                json!({"fileData": {"fileUri": url}}),
                json!({"document": {"name": "fix", "source": {"s3Location": {"uri": url}}}}),
            ]
        };
        let has_link = |part: &Value| RULES.has_link(&json!({"input": [{"content": [part]}]}));
        let url = "https://example.com/fix.patch";
        for (linked, inline) in parts(url).iter().zip(parts("data:image/png;base64,AAAA")) {
            assert!(has_link(linked) && !has_link(&inline), "{linked}");
        }
        assert!(!has_link(&json!({"type": "text", "text": url})));
        assert!(!has_link(&json!({"type": "tool_use", "name": "post", "input": {"image_url": url}})));
    }

    #[test]
    fn only_a_question_to_the_one_model_passes() {
        assert!(RULES.allows("/messages", "m") && RULES.allows("/model/us.a%3A0/converse-stream", "us.a:0"));
        for path in [
            "/files",
            "/api/pull",
            "/messages/batches",
            "/models/other:streamGenerateContent",
            "/../messages",
        ] {
            assert!(!RULES.allows(path, "m"), "{path}");
        }
        let own = [
            json!({"type": "function", "name": "web_search"}),
            json!({"name": "mcp__db", "input_schema": {}}),
        ];
        let tools = json!([{"type": "web_search_20250305"}, own[0], {"googleSearch": {}}, own[1]]);
        let mut body = json!({"model": "other:online", "web_search_options": {}, "tools": tools});
        RULES.confine(body.as_object_mut().unwrap(), "m");
        assert_eq!(body, json!({"model": "m", "tools": own}));
    }
}
