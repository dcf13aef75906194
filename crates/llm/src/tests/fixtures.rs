//! One reply on each wire: it thinks, says "Voilà 語", and reads two files.

use serde_json::{Value, json};

use crate::WireKind;

pub const WIRES: [WireKind; 7] = [
    WireKind::Chat,
    WireKind::Ollama,
    WireKind::Responses,
    WireKind::Messages,
    WireKind::VertexMessages,
    WireKind::Gemini,
    WireKind::Converse,
];
pub const THOUGHT: &str = "Two files.";
pub const SIGNATURE: &str = "c2lnbmVk";
const FIRST: &str = r#"{"path":"a"}"#;
const SECOND: &str = r#"{"path":"b"}"#;

pub fn events(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

pub fn chat_delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

pub fn chat_stream(deltas: impl IntoIterator<Item = Value>, reason: &str) -> String {
    let end = json!({"choices": [{"delta": {}, "finish_reason": reason}]});
    events(&deltas.into_iter().map(chat_delta).chain([end]).collect::<Vec<_>>()) + "data: [DONE]\n\n"
}

pub fn frame(kind: &str, name: &str, payload: &Value) -> Vec<u8> {
    let header = |name: &str, value: &str| {
        [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat()
    };
    let headers = [header(":message-type", kind), header(&format!(":{kind}-type"), name)].concat();
    let payload = payload.to_string();
    let mut frame =
        [16 + headers.len() + payload.len(), headers.len()].map(|n| (n as u32).to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(headers.iter().chain(payload.as_bytes()));
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

pub fn stream(wire: WireKind) -> Vec<u8> {
    match wire {
        WireKind::Chat => chat().into(),
        WireKind::Ollama => ollama().into(),
        WireKind::Responses => responses().into(),
        WireKind::Messages | WireKind::VertexMessages => messages().into(),
        WireKind::Gemini => events(&gemini()).replace('\n', "\r\n").into(),
        WireKind::Converse => converse(),
    }
}

/// The same reply from a server that does not stream.
pub fn whole(wire: WireKind) -> Value {
    match wire {
        WireKind::Chat => {
            json!({"usage": chat_usage(), "choices": [{"finish_reason": "tool_calls", "message": {
                "reasoning_content": THOUGHT,
                "content": "Voilà 語",
                "tool_calls": [
                    {"id": "functions.read:0", "function": {"name": "read", "arguments": FIRST}},
                    {"id": "functions.read:1", "function": {"name": "read", "arguments": SECOND}},
                ],
            }}]})
        }
        WireKind::Ollama => json!({
            "message": {"thinking": THOUGHT, "content": "Voilà 語", "tool_calls": ollama_calls()},
            "done": true, "prompt_eval_count": 100, "eval_count": 20,
        }),
        WireKind::Responses => response(),
        WireKind::Messages | WireKind::VertexMessages => json!({
            "type": "message",
            "content": [
                {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE},
                {"type": "text", "text": "Voilà 語"},
                {"type": "tool_use", "id": "toolu_1", "name": "read", "input": {"path": "a"}},
                {"type": "tool_use", "id": "toolu_2", "name": "read", "input": {"path": "b"}},
            ],
            "stop_reason": "tool_use",
            "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 20},
        }),
        WireKind::Gemini => gemini().into(),
        WireKind::Converse => {
            json!({"stopReason": "tool_use", "usage": converse_usage(), "output": {"message": {"content": [
                {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": SIGNATURE}}},
                {"text": "Voilà 語"},
                {"toolUse": {"toolUseId": "tooluse_1", "name": "read", "input": {"path": "a"}}},
                {"toolUse": {"toolUseId": "tooluse_2", "name": "read", "input": {"path": "b"}}},
            ]}}})
        }
    }
}

fn chat_usage() -> Value {
    json!({"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 60}})
}

fn chat() -> String {
    let start = |index: u8| json!({"index": index, "id": format!("functions.read:{index}"), "function": {"name": "read"}});
    let more = |index: u8, piece: &str| json!({"index": index, "id": null, "function": {"arguments": piece}});
    let deltas = [
        json!({"role": "assistant", "content": null, "reasoning_content": THOUGHT}),
        json!({"content": "Voilà "}),
        json!({"content": "語"}),
        json!({"tool_calls": [start(0), start(1)]}),
        json!({"tool_calls": [more(0, &FIRST[..5]), more(1, SECOND), more(0, &FIRST[5..])]}),
    ];
    let usage = events(&[json!({"choices": [], "usage": chat_usage()})]);
    let stream = chat_stream(deltas, "tool_calls").replace("data: [DONE]", &format!("{usage}data: [DONE]"));
    format!("\u{feff}: waiting\n\n{stream}")
}

fn ollama_calls() -> Value {
    ["a", "b"].map(|path| json!({"function": {"name": "read", "arguments": {"path": path}}})).into()
}

fn ollama() -> String {
    let lines = [
        json!({"message": {"content": "", "thinking": THOUGHT}, "done": false}),
        json!({"message": {"content": "Voilà 語"}, "done": false}),
        json!({"message": {"content": "", "tool_calls": ollama_calls()}, "done": false}),
        json!({"done": true, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 20}),
    ];
    lines.map(|line| format!("{line}\n")).concat()
}

fn response() -> Value {
    json!({
        "status": "completed",
        "error": null,
        "output": [
            {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": THOUGHT}], "encrypted_content": SIGNATURE},
            {"type": "message", "id": "msg_1", "phase": "commentary", "content": [{"type": "output_text", "text": "Voilà 語"}]},
            {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "read", "arguments": FIRST},
            {"type": "function_call", "id": "fc_2", "call_id": "call_2", "name": "read", "arguments": SECOND},
        ],
        "usage": {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 60}},
    })
}

fn responses() -> String {
    let deltas = [
        ("reasoning_summary_text", THOUGHT),
        ("output_text", "Voilà 語"),
        ("function_call_arguments", FIRST),
        ("function_call_arguments", ""),
    ];
    let mut all = Vec::new();
    for (index, (kind, delta)) in deltas.into_iter().enumerate() {
        let mut item = response()["output"][index].clone();
        // As on Azure, it comes only with the last event.
        item["encrypted_content"] = Value::Null;
        all.extend([
            json!({"type": "response.output_item.added", "output_index": index, "item": item}),
            json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": delta}),
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        ]);
    }
    all.push(json!({"type": "response.completed", "response": response()}));
    events(&all)
}

fn messages() -> String {
    let start =
        |index: u8, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let more = |index: u8, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage = json!({"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1});
    let all = [
        json!({"type": "message_start", "message": {"usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        more(0, json!({"type": "thinking_delta", "thinking": THOUGHT})),
        more(0, json!({"type": "signature_delta", "signature": SIGNATURE})),
        json!({"type": "ping"}),
        start(1, json!({"type": "text", "text": ""})),
        more(1, json!({"type": "text_delta", "text": "Voilà 語"})),
        start(2, json!({"type": "tool_use", "id": "toolu_1", "name": "read", "input": {}})),
        more(2, json!({"type": "input_json_delta", "partial_json": FIRST})),
        start(3, json!({"type": "tool_use", "id": "toolu_2", "name": "read", "input": {}})),
        more(3, json!({"type": "input_json_delta", "partial_json": SECOND})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 20}}),
        json!({"type": "message_stop"}),
    ];
    all.map(|event| format!("event: {}\ndata: {event}  \n\n", event["type"].as_str().unwrap())).concat()
}

fn gemini() -> Vec<Value> {
    let read = |path| json!({"name": "read", "args": {"path": path}});
    let calls =
        json!([{"functionCall": read("a"), "thoughtSignature": SIGNATURE}, {"functionCall": read("b")}]);
    let usage = json!({"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 15, "thoughtsTokenCount": 5});
    vec![
        json!({"candidates": [{"content": {"parts": [{"text": THOUGHT, "thought": true}, {"text": "Voilà "}]}}]}),
        json!({"candidates": [{"content": {"parts": [{"text": "語"}]}}]}),
        json!({"candidates": [{"content": {"parts": calls}, "finishReason": "STOP"}], "usageMetadata": usage}),
    ]
}

fn converse_usage() -> Value {
    json!({"inputTokens": 40, "cacheReadInputTokens": 60, "outputTokens": 20})
}

fn converse() -> Vec<u8> {
    let more = |index: u8, delta| {
        ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta, "p": "abc"}))
    };
    let start = |index: u8, id: &str| {
        (
            "contentBlockStart",
            json!({"contentBlockIndex": index, "start": {"toolUse": {"toolUseId": id, "name": "read"}}}),
        )
    };
    let all = [
        ("messageStart", json!({"role": "assistant"})),
        more(0, json!({"reasoningContent": {"text": THOUGHT}})),
        more(0, json!({"reasoningContent": {"signature": SIGNATURE}})),
        more(1, json!({"text": "Voilà 語"})),
        start(2, "tooluse_1"),
        more(2, json!({"toolUse": {"input": FIRST}})),
        start(3, "tooluse_2"),
        more(3, json!({"toolUse": {"input": SECOND}})),
        ("messageStop", json!({"stopReason": "tool_use"})),
        ("metadata", json!({"usage": converse_usage()})),
    ];
    all.iter().flat_map(|(name, payload)| frame("event", name, payload)).collect()
}
