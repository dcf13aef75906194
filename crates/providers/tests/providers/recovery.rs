use prill_llm::ErrorKind;
use prill_providers::{models, test_connection};
use prill_testkit::{Response, Server};
use serde_json::json;

use crate::servers::{paths, refuses, replying, says};
use crate::user::{User, ask, connection};

const USE_RESPONSES: &str = "To use function tools, use /v1/responses";

fn responds(text: &str) -> Response {
    let message = json!({ "type": "message", "content": [{ "type": "output_text", "text": text }] });
    let end =
        json!({ "type": "response.completed", "response": { "status": "completed", "output": [message] } });
    Response::events(format!("data: {end}\n\n"))
}

fn posts(server: &Server) -> Vec<String> {
    server
        .requests()
        .into_iter()
        .filter(|request| request.method == "POST")
        .map(|request| request.path)
        .collect()
}

#[tokio::test]
async fn a_model_that_asks_for_the_responses_api_gets_it_from_then_on() {
    let deployment = "/openai/deployments/m/chat/completions?api-version=1";
    for (name, given, chat, responses) in [
        ("OPENAI", "", "/v1/chat/completions", "/v1/responses"),
        ("AZURE", "", "/openai/v1/chat/completions", "/openai/v1/responses"),
        ("AZURE", deployment, deployment, "/openai/v1/responses"),
    ] {
        let server = Server::start(move |request| match request.path.as_str() {
            path if path == chat => refuses(400, USE_RESPONSES),
            path if path == responses => responds("hello"),
            _ => Response::not_found(),
        });
        let user = User::new(&format!("{name}_API_KEY=k {name}_BASE_URL={}{given}", server.url()), "");
        let model = user.resolve("-m m").await.unwrap().model;
        for _ in 0..2 {
            assert_eq!(ask(&*model).await.0.unwrap(), "hello");
        }
        assert_eq!(posts(&server), [chat, responses, responses]);
    }
}

#[tokio::test]
async fn where_the_responses_api_is_missing_or_ruled_out_the_setting_is_named() {
    for (settings, requests) in [("", 2), ("app: {request_mode: chat-completions}", 1)] {
        let server = Server::start(|request| match request.path.as_str() {
            "/v1/chat/completions" => refuses(400, USE_RESPONSES),
            _ => Response::not_found(),
        });
        let user = User::new(&format!("OPENAI_BASE_URL={}", server.url()), settings);
        let error = ask(&*user.resolve("-m m").await.unwrap().model).await.0.unwrap_err();
        let expected = format!(
            "openai takes this request for m only on the Responses API (HTTP 400: {USE_RESPONSES}); \
             set `request_mode: responses`, with a URL that has that API."
        );
        assert_eq!((error.message, posts(&server).len()), (expected, requests));
    }
}

#[tokio::test]
async fn a_connections_test_meets_what_only_tools_bring_on() {
    let server = Server::start(|request| match request.path.as_str() {
        "/v1/chat/completions" if request.body["tools"].is_array() => refuses(400, USE_RESPONSES),
        "/v1/chat/completions" => says("OK"),
        "/v1/responses" => responds("OK"),
        _ => Response::not_found(),
    });
    let user = User::new("", "");
    let tested = test_connection(&user.config(), "openai", &connection("k", &server.url(), "m")).await;
    assert_eq!(
        tested.unwrap().notices,
        ["openai wants the Responses API for m, so that is tried; `request_mode: responses` starts there."]
    );
}

#[tokio::test]
async fn a_missing_v1_below_a_path_is_found_once() {
    let server = Server::start(|request| match request.path.as_str() {
        "/gw/v1/chat/completions" => says("hello"),
        "/gw/v1/models" => Response::json(200, &json!({ "data": [{ "id": "m" }] })),
        _ => Response::not_found(),
    });
    let user = |path| User::new(&format!("GROQ_API_KEY=g GROQ_BASE_URL={}{path}", server.url()), "");
    let model = user("/gw").resolve("").await.unwrap().model;
    for _ in 0..2 {
        assert_eq!(ask(&*model).await.0.unwrap(), "hello");
    }
    let exact = user("/gw/chat/completions").resolve("").await.unwrap().model;
    assert_eq!(ask(&*exact).await.0.unwrap_err().kind, ErrorKind::Rejected);
    let (without, with) = ("/gw/chat/completions", "/gw/v1/chat/completions");
    assert_eq!(paths(&server), [without, with, with, without]);
    let list = models(&user("/gw").config(), "groq").await.unwrap();
    assert_eq!((list.models.len(), list.note), (1, None));
}

#[tokio::test]
async fn a_key_command_runs_once_more_for_each_refused_request() {
    for provider in ["xai", "vertex"] {
        let server = replying(refuses(401, "expired"));
        let command = r#"'printf x >> "$HOME/runs"; cat "$HOME/runs"'"#;
        let settings = format!(
            "app: {{provider: {provider}, base_url: '{}', api_key_command: {command}}}",
            server.url()
        );
        let user = User::new("", &settings);
        let model = user.resolve("").await.unwrap().model;
        assert_eq!(ask(&*model).await.0.unwrap_err().kind, ErrorKind::Auth);
        let keys: Vec<_> =
            server.requests().iter().map(|request| request.headers["authorization"].clone()).collect();
        assert_eq!(keys, ["Bearer x", "Bearer xx"], "{provider}");
    }
}
