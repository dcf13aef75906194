use prill_protocol::StopReason;

use super::*;
use crate::{ErrorKind, Tuning};

fn effort(effort: &str) -> Tuning {
    Tuning { reasoning_effort: Some(effort.to_owned()), ..Tuning::default() }
}

fn budget(tokens: u64) -> Tuning {
    Tuning { thinking_budget: Some(tokens), ..Tuning::default() }
}

fn foreign(blocks: impl IntoIterator<Item = Block>) -> AssistantMessage {
    AssistantMessage { blocks: blocks.into_iter().collect(), ..AssistantMessage::default() }
}

#[test]
fn a_plain_chat_request_has_nothing_optional() {
    let tool = json!({"name": "read", "description": "Reads a file.", "parameters": tools()[0].parameters});
    let expected = json!({
        "model": "m1",
        "stream": true,
        "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": tool}],
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
    });
    assert_eq!(encode(&plain_chat(), &[user("Hi")]), expected);
}

#[test]
fn thinking_is_asked_for_in_each_models_own_terms() {
    use WireKind::*;
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    let google = "/generationConfig/thinkingConfig";
    let level = "/generationConfig/thinkingConfig/thinkingLevel";
    let bedrock = "/additionalModelRequestFields";
    for (wire, host, model, tuning, pointer, expected) in [
        (Chat, "acme", "m1", effort("high"), "/reasoning_effort", json!("high")),
        (Chat, "openai", "gpt-5-mini", effort("none"), "/reasoning_effort", json!("minimal")),
        (Chat, "openai", "gpt-4o", effort("high"), "/reasoning_effort", json!(null)),
        (Chat, "openrouter", "qwen/qwen3", budget(3000), "/reasoning", json!({"max_tokens": 3000})),
        (Chat, "deepseek", "deepseek-v4", budget(0), "/thinking", json!({"type": "disabled"})),
        (Chat, "mistral", "mistral-small", effort("low"), "/reasoning_effort", json!("high")),
        (Chat, "vllm", "qwen3", effort("none"), "/chat_template_kwargs", json!({"enable_thinking": false})),
        (Ollama, "ollama", "qwen3:8b", effort("high"), "/think", json!(true)),
        (Ollama, "ollama", "gpt-oss:20b", effort("max"), "/think", json!("high")),
        (
            Responses,
            "openai",
            "o3",
            budget(3000),
            "/reasoning",
            json!({"effort": "medium", "summary": "auto"}),
        ),
        (Responses, "openai", "gpt-4.1", Tuning::default(), "/include", json!(null)),
        (Messages, "anthropic", "claude-3-5-haiku-latest", effort("high"), "/thinking", json!(null)),
        (
            Messages,
            "anthropic",
            "claude-sonnet-4-20250514",
            effort("low"),
            "/thinking/budget_tokens",
            json!(2048),
        ),
        (Messages, "anthropic", "claude-haiku-4-5", budget(99_000), "/thinking/budget_tokens", json!(24_000)),
        (
            Messages,
            "anthropic",
            "claude-opus-4-6",
            effort("xhigh"),
            "/output_config",
            json!({"effort": "max"}),
        ),
        (Messages, "anthropic", "claude-opus-5", Tuning::default(), "/thinking", adaptive.clone()),
        (
            Messages,
            "anthropic",
            "claude-opus-5-1",
            effort("high"),
            "/thinking/block_binding/prefix_mismatch_behavior",
            json!("drop_block"),
        ),
        (
            VertexMessages,
            "vertex",
            "claude-opus-4@20250514",
            budget(10),
            "/thinking/budget_tokens",
            json!(1024),
        ),
        (
            Converse,
            "bedrock",
            "us.anthropic.claude-opus-4-7",
            effort("low"),
            "/additionalModelRequestFields/thinking",
            adaptive,
        ),
        (Messages, "anthropic", "claude-opus-4-7", effort("none"), "/thinking/type", json!("disabled")),
        (Messages, "anthropic", "claude-fable-5", effort("none"), "/output_config/effort", json!("low")),
        (Gemini, "google", "gemini-4-argon", effort("none"), level, json!("LOW")),
        (Gemini, "google", "gemini-3.8-flash", effort("minimal"), level, json!("LOW")),
        (Gemini, "google", "gemini-3.5-flash", effort("none"), level, json!("MINIMAL")),
        (Gemini, "google", "gemma-4-31b-it", effort("medium"), level, json!("HIGH")),
        (Ollama, "ollama", "gemma4:31b", effort("none"), "/think", json!(false)),
        (Chat, "xai", "grok-4.3", effort("none"), "/reasoning_effort", json!("none")),
        (Chat, "xai", "grok-4.7", effort("none"), "/reasoning_effort", json!("low")),
        (Chat, "xai", "grok-4.5", effort("max"), "/reasoning_effort", json!("xhigh")),
        (Chat, "xai", "grok-4.20-0309-reasoning", effort("low"), "/reasoning_effort", json!(null)),
        (Chat, "openrouter", "x-ai/grok-4.7", effort("none"), "/reasoning", json!({"effort": "low"})),
        (Chat, "openrouter", "qwen/qwen3", effort("none"), "/reasoning", json!({"enabled": false})),
        (Responses, "openai", "gpt-6.2-sol", effort("none"), "/reasoning/effort", json!("low")),
        (Responses, "openai", "gpt-6-sol", effort("none"), "/reasoning/effort", json!("none")),
        (
            Converse,
            "bedrock",
            "global.openai.gpt-5.6-sol",
            effort("low"),
            bedrock,
            json!({"reasoning": {"effort": "low"}}),
        ),
        (
            Converse,
            "bedrock",
            "openai.gpt-oss-20b-1:0",
            effort("max"),
            bedrock,
            json!({"reasoning_effort": "high"}),
        ),
        (Converse, "bedrock", "us.xai.grok-4.7", effort("low"), bedrock, json!(null)),
        (Gemini, "google", "gemini-2.5-pro", effort("none"), google, json!({"thinkingBudget": 128})),
        (Gemini, "google", "gemini-2.5-flash", Tuning::default(), google, json!({"includeThoughts": true})),
        (
            Gemini,
            "google",
            "gemini-3-pro-preview",
            effort("medium"),
            google,
            json!({"includeThoughts": true, "thinkingLevel": "HIGH"}),
        ),
    ] {
        let body = encode(&Endpoint { tuning, ..endpoint(wire, host, model) }, &[user("Hi")]);
        assert_eq!(body.pointer(pointer).unwrap_or(&Value::Null), &expected, "{model}");
    }
}

#[test]
fn temperature_is_left_out_where_it_would_be_refused() {
    for (wire, model, tuning, is_sent) in [
        (WireKind::Responses, "gpt-4o", Tuning::default(), true),
        (WireKind::Responses, "gpt-5.2", Tuning::default(), false),
        (WireKind::Responses, "us-gov.openai.gpt-5.6-sol", Tuning::default(), false),
        (WireKind::Messages, "claude-sonnet-4-5", Tuning::default(), true),
        (WireKind::Messages, "claude-sonnet-4-5", effort("low"), false),
        (WireKind::Messages, "claude-opus-4-7", Tuning::default(), false),
    ] {
        let tuning = Tuning { temperature: Some(0.5), ..tuning };
        let body = encode(&Endpoint { tuning, ..endpoint(wire, "acme", model) }, &[user("Hi")]);
        assert_eq!(body["temperature"] == 0.5, is_sent, "{model}");
    }
}

#[test]
fn claude_is_cached_behind_a_gateway() {
    let sent = |host, model| {
        let body = encode(&endpoint(WireKind::Chat, host, model), &[user("Hi")]);
        (body.to_string().matches("cache_control").count(), body["providerOptions"].clone())
    };
    assert_eq!(sent("", "claude-opus-5"), (2, Value::Null));
    assert_eq!(sent("vercel", "anthropic/claude-opus-5"), (0, json!({"gateway": {"caching": "auto"}})));
    assert_eq!(
        [sent("vercel", "openai/gpt-5"), sent("llamacpp", "claude-distill")],
        [(0, Value::Null), (0, Value::Null)]
    );
}

#[test]
fn a_cap_is_sent_only_where_needed_and_always_fits() {
    let cap = |wire, host, max_tokens, bytes: usize| {
        let mut endpoint = endpoint(wire, host, "m1");
        (endpoint.abilities.max_output_tokens, endpoint.tuning.max_tokens) = (Some(64_000), max_tokens);
        let body =
            encode_text(&endpoint, Request { system: "", ..request(&[], &[user(&"x".repeat(bytes))]) });
        serde_json::from_str::<Value>(&body).unwrap()["max_tokens"].as_u64()
    };
    assert_eq!(cap(WireKind::Chat, "vllm", None, 3), None);
    assert_eq!(cap(WireKind::Chat, "vllm", Some(100), 3), Some(100));
    assert_eq!(cap(WireKind::Chat, "deepseek", None, 3), Some(64_000));
    assert_eq!(cap(WireKind::Messages, "acme", None, 3), Some(64_000));
    assert_eq!(cap(WireKind::Messages, "acme", None, 300_000), Some(28_000));
    assert_eq!(cap(WireKind::Chat, "vllm", Some(500_000), 300_000), Some(28_000));
}

#[test]
fn ollama_is_given_the_window_and_never_a_prompt_that_it_would_cut() {
    let mut ollama = endpoint(WireKind::Ollama, "ollama", "m1");
    let messages = [user(&"word ".repeat(6000))];
    ollama.abilities.context_window = 8192;
    let body = encode(&ollama, &messages);
    assert_eq!((&body["options"], &body["truncate"]), (&json!({"num_ctx": 8192}), &json!(false)));
    ollama.abilities.context_window = 4096;
    let outcome = wire::encode(&Prompt::new(&ollama, &Adjustments::default(), request(&[], &messages)));
    assert_eq!(outcome.err().map(|failure| failure.kind), Some(ErrorKind::Overflow));
}

#[test]
fn a_damaged_history_is_made_valid() {
    let cut = ToolCall { cut_off: true, ..call("same", "read", r#"{"path": "a"}"#) };
    let calls = [call("same", "a.b c", "{oops"), call("x", "read", "{\"path\": \"a\",}"), cut];
    let empty = AssistantMessage {
        stop: StopReason::Length,
        ..foreign([Block::reasoning("Hm"), Block::text(" \n")])
    };
    let messages =
        [vec![user("A"), Message::Assistant(empty), user("B")], answered(foreign(calls.map(Block::Call)))];
    let body = encode(&plain_chat(), &messages.concat());
    let renamed = &body["messages"][5]["tool_call_id"];
    assert_ne!(renamed, "same");
    let sent = |id: &Value, name, arguments| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
    let calls = [
        sent(&json!("same"), "a_b_c", "{}"),
        sent(&json!("x"), "read", r#"{"path":"a"}"#),
        sent(renamed, "read", "{}"),
    ];
    assert_eq!(body["messages"][1], json!({"role": "user", "content": "A\n\nB"}));
    assert_eq!(body["messages"][2], json!({"role": "assistant", "content": "", "tool_calls": calls}));
}

#[test]
fn a_model_without_vision_gets_a_placeholder() {
    let mut blind = plain_chat();
    blind.abilities.vision = false;
    let read = call("x", "read", "{}");
    let returned = ToolResult { images: vec![image("b.png", "BBBB")], ..result(&read, "ok") };
    let messages = [
        user_with("Look", &[image("a.png", "AAAA")]),
        Message::Assistant(foreign([Block::Call(read)])),
        Message::Tool(returned),
    ];
    let body = encode(&blind, &messages);
    assert_eq!(body["messages"][1]["content"], "Look\n\n[image a.png, 2x1] (not shown to this model)");
    assert_eq!(body["messages"][3]["content"], "ok\n[image b.png, 2x1] (not shown to this model)");
}

#[test]
fn reasoning_is_replayed_to_the_hosts_that_want_it() {
    let replayed = |host, replay_reasoning, is_own: bool| {
        let mut endpoint = endpoint(WireKind::Chat, host, "m1");
        endpoint.tuning.replay_reasoning = replay_reasoning;
        let reply =
            read(&if is_own { endpoint.clone() } else { plain_chat() }, fixtures::stream(WireKind::Chat));
        encode(&endpoint, &[vec![user("Hi")], answered(reply)].concat())["messages"][2]["reasoning_content"]
            .clone()
    };
    assert_eq!(replayed("deepseek", None, true), fixtures::THOUGHT);
    assert_eq!(replayed("deepseek", None, false), "");
    assert_eq!(replayed("llamacpp", Some(false), true), Value::Null);
    assert_eq!(replayed("groq", None, true), Value::Null);
    assert_eq!(replayed("groq", Some(true), true), fixtures::THOUGHT);
}

#[test]
fn the_extra_body_is_merged_last() {
    let mut ollama = endpoint(WireKind::Ollama, "ollama", "m1");
    ollama.tuning.extra_body = json!({"options": {"seed": 1}, "tools": null}).as_object().unwrap().clone();
    let body = encode(&ollama, &[user("Hi")]);
    assert_eq!((&body["options"], body.get("tools")), (&json!({"num_ctx": 128_000, "seed": 1}), None));
}
