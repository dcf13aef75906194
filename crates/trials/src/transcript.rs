//! A trajectory in Harbor's ATIF, from what passes the relay. So every agent has one, it needs no reader
//! of its own, and it cannot write it to suit itself.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use prill_protocol::Usage;
use serde_json::{Map, Value, json};

/// Steps after so much text are left out.
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Transcript {
    steps: Vec<Value>,
    /// Each request repeats those before it.
    said: HashSet<String>,
    bytes: usize,
}

#[derive(Default)]
struct Reply {
    text: String,
    reasoning: String,
    /// The id, the name and the arguments, by their place in the reply.
    calls: BTreeMap<u64, [String; 3]>,
}

impl Transcript {
    pub fn say(&mut self, source: &str, message: &str) {
        if !message.trim().is_empty() && self.has_room(0) && self.said.insert(format!("{source} {message}")) {
            self.push(json!({"source": source, "message": message}));
        }
    }

    /// Takes what is new in a request on the chat, Responses or Messages wire.
    pub fn asked(&mut self, request: &Value) {
        self.say("system", &text(&request["system"]));
        self.say("system", &text(&request["instructions"]));
        self.say("user", request["input"].as_str().unwrap_or_default());
        let mut results = BTreeMap::new();
        for item in items(&request["messages"]).chain(items(&request["input"])) {
            let blocks = items(&item["content"]).map(|block| (&block["tool_use_id"], &block["content"]));
            let own = [(&item["tool_call_id"], &item["content"]), (&item["call_id"], &item["output"])];
            let found = blocks.chain(own).filter(|(_, content)| !content.is_null());
            results.extend(found.filter_map(|(id, content)| Some((id.as_str()?, content))));
            match item["role"].as_str() {
                Some("system" | "developer") => self.say("system", &text(&item["content"])),
                Some("user") => self.say("user", &text(&item["content"])),
                _ => {}
            }
        }
        for (id, content) in results {
            self.observe(id, content);
        }
    }

    /// A result belongs to the step of the latest call with its id.
    fn observe(&mut self, id: &str, content: &Value) {
        let has = |list: &Value, key: &str| items(list).any(|item| item[key] == id);
        let Some(place) = self.steps.iter().rposition(|step| has(&step["tool_calls"], "tool_call_id")) else {
            return;
        };
        if !has(&self.steps[place]["observation"]["results"], "source_call_id") {
            let content = text(content);
            if self.has_room(content.len()) {
                let results = &mut self.steps[place]["observation"]["results"];
                let new = json!({"source_call_id": id, "content": content});
                *results = items(results).cloned().chain([new]).collect();
            }
        }
    }

    pub fn answered(&mut self, events: &[Value], usage: Option<Usage>, cost_usd: Option<f64>) {
        let mut reply = Reply::default();
        events.iter().for_each(|event| reply.take(event));
        let mut step = json!({"source": "agent", "message": reply.text});
        if !reply.reasoning.is_empty() {
            step["reasoning_content"] = reply.reasoning.into();
        }
        if !reply.calls.is_empty() {
            let call = |[id, name, arguments]: [String; 3]| {
                let parsed =
                    if arguments.is_empty() { Ok(Map::new()) } else { serde_json::from_str(&arguments) };
                let arguments = parsed.map_or_else(|_| json!({"input": arguments}), Value::Object);
                json!({"tool_call_id": id, "function_name": name, "arguments": arguments})
            };
            step["tool_calls"] = reply.calls.into_values().map(call).collect();
        }
        if let Some(usage) = usage {
            step["metrics"] = json!({
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "cached_tokens": usage.cached_tokens,
                "cost_usd": cost_usd,
            });
        }
        self.push(step);
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn into_steps(self) -> Vec<Value> {
        self.steps
    }

    fn push(&mut self, mut step: Value) {
        if self.has_room(step.to_string().len()) {
            (step["step_id"], step["timestamp"]) =
                (json!(self.steps.len() + 1), json!(Timestamp::now().to_string()));
            self.steps.push(step);
        }
    }

    fn has_room(&mut self, bytes: usize) -> bool {
        self.bytes += bytes;
        self.bytes <= MAX_BYTES
    }
}

impl Reply {
    fn take(&mut self, event: &Value) {
        let choice = &event["choices"][0];
        for part in [&choice["delta"], &choice["message"]] {
            self.text += &text(&part["content"]);
            self.reasoning +=
                part["reasoning_content"].as_str().or(part["reasoning"].as_str()).unwrap_or_default();
            for call in items(&part["tool_calls"]) {
                let place = call["index"].as_u64().unwrap_or_else(|| self.next_place());
                self.call(place, [&call["id"], &call["function"]["name"], &call["function"]["arguments"]]);
            }
        }
        let (place, delta) = (event["index"].as_u64(), &event["delta"]);
        match event["type"].as_str() {
            Some("response.output_item.done") => self.item(&event["item"], None),
            Some("content_block_start") => self.item(&event["content_block"], place),
            Some("content_block_delta") => {
                self.text += &text(&delta["text"]);
                self.reasoning += &text(&delta["thinking"]);
                if let Some(place) = place.filter(|place| self.calls.contains_key(place)) {
                    self.call(place, [&Value::Null, &Value::Null, &delta["partial_json"]]);
                }
            }
            _ => {
                items(&event["output"]).chain(items(&event["content"])).for_each(|item| self.item(item, None))
            }
        }
    }

    /// An item of a Responses reply, or a block of a Messages one.
    fn item(&mut self, item: &Value, place: Option<u64>) {
        let place = place.unwrap_or_else(|| self.next_place());
        match item["type"].as_str().unwrap_or_default() {
            "message" => self.text += &text(&item["content"]),
            "text" => self.text += &text(&item["text"]),
            "reasoning" => self.reasoning += &(text(&item["summary"]) + &text(&item["content"])),
            "thinking" => self.reasoning += &text(&item["thinking"]),
            "function_call" => self.call(place, [&item["call_id"], &item["name"], &item["arguments"]]),
            "custom_tool_call" => self.call(place, [&item["call_id"], &item["name"], &item["input"]]),
            "tool_use" => self.call(place, [&item["id"], &item["name"], &item["input"]]),
            _ => {}
        }
    }

    /// Only arguments come in pieces. Some servers repeat the id and the name with each.
    fn call(&mut self, place: u64, [id, name, more]: [&Value; 3]) {
        let call = self.calls.entry(place).or_default();
        for (known, given) in call.iter_mut().zip([id, name]).filter(|(known, _)| known.is_empty()) {
            *known = text(given);
        }
        match more {
            Value::Object(whole) if !whole.is_empty() => call[2] = more.to_string(),
            piece => call[2] += piece.as_str().unwrap_or_default(),
        }
    }

    fn next_place(&self) -> u64 {
        self.calls.last_key_value().map_or(0, |(last, _)| last.saturating_add(1))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string, or the text among a list of parts.
fn text(content: &Value) -> String {
    let parts = || items(content).filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n");
    content.as_str().map_or_else(parts, str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A reply with a call, and the request that brings its result.
    fn exchanges() -> Vec<(Value, Value)> {
        let (system, user) =
            (json!({"role": "system", "content": "rules"}), json!({"role": "user", "content": "fix"}));
        let piece = |function| json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c", "function": function}]}}]});
        let block = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        let output = json!([
            {"type": "reasoning", "summary": [{"text": "hm"}]},
            {"type": "message", "content": [{"text": "on it"}]},
            {"type": "function_call", "call_id": "c", "name": "sh", "arguments": "{\"a\":1}"},
        ]);
        let responses =
            json!({"instructions": "rules", "input": [user, output[2], {"call_id": "c", "output": "ok"}]});
        let result = json!({"role": "user", "content": [{"tool_use_id": "c", "content": [{"text": "ok"}]}]});
        let messages = json!({"system": [{"text": "rules"}], "messages": [user, result]});
        vec![
            (
                json!([
                    {"choices": [{"delta": {"reasoning_content": "hm", "content": "on it"}}]},
                    piece(json!({"name": "sh", "arguments": "{\"a\""})),
                    piece(json!({"name": "sh", "arguments": ":1}"})),
                ]),
                json!({"messages": [system, user, {"role": "tool", "tool_call_id": "c", "content": "ok"}]}),
            ),
            (
                items(&output)
                    .map(|item| json!({"type": "response.output_item.done", "item": item}))
                    .collect(),
                responses.clone(),
            ),
            (json!([{"output": output}]), responses),
            (
                json!([
                    block(0, json!({"thinking": "hm"})),
                    block(1, json!({"text": "on it"})),
                    {"type": "content_block_start", "index": 2, "content_block": {"type": "tool_use", "id": "c", "name": "sh", "input": {}}},
                    block(2, json!({"partial_json": "{\"a\":1}"})),
                ]),
                messages.clone(),
            ),
            (
                json!([{"type": "message", "content": [
                    {"type": "thinking", "thinking": "hm"},
                    {"type": "text", "text": "on it"},
                    {"type": "tool_use", "id": "c", "name": "sh", "input": {"a": 1}},
                ]}]),
                messages,
            ),
        ]
    }

    #[test]
    fn every_wire_gives_the_same_steps() {
        let expected = json!([
            {"source": "system", "message": "rules", "step_id": 1},
            {"source": "user", "message": "fix", "step_id": 2},
            {
                "source": "agent", "message": "on it", "reasoning_content": "hm", "step_id": 3,
                "tool_calls": [{"tool_call_id": "c", "function_name": "sh", "arguments": {"a": 1}}],
                "observation": {"results": [{"source_call_id": "c", "content": "ok"}]},
            },
        ]);
        for (reply, request) in exchanges() {
            let mut transcript = Transcript::default();
            transcript.asked(&request);
            transcript.answered(reply.as_array().unwrap(), None, None);
            transcript.asked(&request);
            transcript.asked(&request);
            let mut steps = transcript.into_steps();
            steps.iter_mut().for_each(|step| _ = step.as_object_mut().unwrap().remove("timestamp"));
            assert_eq!(json!(steps), expected, "{reply}");
        }
    }
}
