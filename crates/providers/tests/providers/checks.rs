use prill_providers::{Choice, Tested, diagnose, test_connection};
use prill_testkit::{Response, Server};
use serde_json::json;

use crate::servers::{chunk, refuses, replying, says};
use crate::user::{User, connection};

async fn report(user: &User) -> Vec<String> {
    let findings = diagnose(&user.config(), &Choice::default()).await;
    findings
        .into_iter()
        .map(|it| {
            format!("{:?} {}: {} {}", it.status, it.topic, it.detail, it.remedy.unwrap_or_default())
                .trim()
                .to_owned()
        })
        .collect()
}

fn calling(arguments: &'static str) -> Server {
    let call = json!({ "index": 0, "id": "1", "function": { "name": "read_file", "arguments": arguments } });
    Server::start(move |request| match (request.path.as_str(), request.body["tools"].is_array()) {
        ("/v1/models", _) => Response::json(
            200,
            &json!({ "data": [{ "id": "m", "owned_by": "vllm", "max_model_len": 4096 }] }),
        ),
        ("/v1/chat/completions", true) => {
            Response::events(chunk(json!({ "tool_calls": [call] }), Some("tool_calls")))
        }
        ("/v1/chat/completions", false) => says("OK"),
        _ => Response::not_found(),
    })
}

#[tokio::test]
async fn a_connection_is_proved_by_a_reply() {
    let server = Server::start(|request| match request.headers["authorization"].as_str() {
        "Bearer right" => says("OK"),
        _ => refuses(401, "bad key"),
    });
    let config = User::new(
        &format!("XAI_API_KEY=right XAI_BASE_URL={} XAI_MODEL=env", server.url()),
        "app: {provider: groq}",
    )
    .config();
    let error = test_connection(&config, "xai", &connection("wrong", "", "m")).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "xai refused the API key (HTTP 401: bad key); check the key or run `prill connect`."
    );
    let notices = [
        "XAI_MODEL is set and wins over what is saved; unset it to use that.",
        "Your settings choose groq; pass `--provider xai` to use this one.",
    ];
    let expected =
        Tested { model: "m".into(), context_window: 128_000, notices: notices.map(String::from).into() };
    assert_eq!(test_connection(&config, "xai", &connection("right", "", "m")).await, Ok(expected));
    let caps: Vec<_> =
        server.requests().into_iter().map(|request| request.body["max_tokens"].clone()).collect();
    assert_eq!(caps, [256, 256]);
}

#[tokio::test]
async fn the_doctor_makes_a_real_tool_call() {
    let server = calling(r#"{"path":"notes.txt"}"#);
    let url = server.url();
    let user = User::new("", "models: {fallbacks: [xai/grok]}").beside(&[&server]);
    let expected = [
        "Ok keys: No provider has a key in the environment or the credentials file.",
        &format!("Ok local servers: vLLM at {url} has m."),
        &format!("Ok model: vllm/m at {url}/v1, on the chat wire, with no key."),
        "Warn window: 4096 tokens, with the lean prompt. A few files will fill it; start the server with a larger \
         one, or choose another model.",
        "Ok answer: The model answers.",
        "Ok tools: The model called a tool natively.",
        "Warn fallbacks: xai/grok cannot be used. There is no key for xAI; set XAI_API_KEY or run `prill connect`.",
    ];
    assert_eq!(report(&user).await, expected);
}

#[tokio::test]
async fn the_doctor_says_what_fails() {
    let remedy = "Try `--set app.tool_calls=text`, or switch on the server's tool parser.";
    let cases = [
        (replying(says("OK")), format!("Fail tools: The model was asked to call a tool, and only talked. {remedy}")),
        (calling("{}"), format!("Warn tools: The model made a call, but not the one that it was asked for. {remedy}")),
        (
            replying(refuses(401, "bad key secret-key-1")),
            "Fail answer: xai refused the API key (HTTP 401: bad key [redacted]); check XAI_API_KEY or run `prill connect`.".into(),
        ),
    ];
    for (server, expected) in cases {
        let report =
            report(&User::new(&format!("XAI_API_KEY=secret-key-1 XAI_BASE_URL={}", server.url()), "")).await;
        assert_eq!(
            [&report[0], report.last().unwrap()],
            ["Ok keys: Found for xai (XAI_API_KEY).", &expected]
        );
    }
    let user = User::new("", "");
    user.write("home/.prill/credentials", "{");
    let damaged = format!(
        "{}:1: the file is damaged; mend it, or move it away and connect again.",
        user.path("home/.prill/credentials")
    );
    let expected = [
        format!("Fail keys: {damaged}"),
        "Ok local servers: None on discovery.ports [].".into(),
        format!("Fail model: {damaged}"),
    ];
    assert_eq!(report(&user).await, expected);
}
