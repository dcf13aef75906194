use prill_config::{Credentials, Home};
use prill_testkit::model::say;
use prill_testkit::{Response, Server};
use serde_json::{Value, json};

use crate::harness::Served;

const KEY: &str = "sk-stored-0123456789abcdef";

fn model_server() -> Server {
    Server::start(|request| match request.path.as_str() {
        "/v1/models" => Response::json(200, &json!({"data": [{"id": "mock"}]})),
        "/v1/chat/completions" => say("Hello"),
        _ => Response::not_found(),
    })
}

fn url(server: &Server) -> String {
    server.url() + "/v1"
}

fn has_seen(server: &Server, key: &str) -> bool {
    server.requests().iter().any(|request| format!("{request:?}").contains(key))
}

const USES: [&str; 3] = ["POST /api/connection/models", "POST /api/connection/test", "POST /api/providers"];

#[test]
fn an_endpoint_is_saved_used_and_removed_and_its_key_never_comes_back() {
    let (served, server) =
        (Served::new("# Mine.\nproviders:\n  - name: groq # Kept.\n    models: [a]"), model_server());
    served.ok("POST /api/providers", json!({"name": "lab", "url": url(&server), "key": KEY}));
    let text = served.settings_text();
    assert!(text.contains("# Kept.") && text.contains(&url(&server)) && !text.contains(KEY), "{text}");
    let credentials = || Credentials::load(&Home::at(served.home())).unwrap();
    assert_eq!(credentials().last_connected(), None);

    assert_eq!(
        served.ok("POST /api/connection/test", json!({"name": "lab", "url": url(&server)}))["model"],
        "mock"
    );
    assert!(has_seen(&server, KEY));
    for path in ["/api/providers", "/api/models", "/api/settings"] {
        assert!(!served.get(path).to_string().contains(KEY), "{path}");
    }

    served.ok("DELETE /api/providers/lab", Value::Null);
    assert_eq!(credentials().get("lab"), None);
    assert!(!served.settings_text().contains("lab") && served.settings_text().contains("# Kept."));
}

#[test]
fn a_saved_key_does_not_follow_its_provider_to_a_new_url() {
    for name in ["lab", "compatible", "vllm"] {
        let (served, old, new) = (Served::new(""), model_server(), model_server());
        served.ok("POST /api/providers", json!({"name": name, "url": url(&old), "key": KEY}));
        for request in USES {
            served.ok(request, json!({"name": name, "url": url(&new)}));
        }
        let before = new.requests().len();
        served.get("/api/models");
        assert!(new.requests().len() > before && !has_seen(&new, KEY), "{name}");
    }
}

#[test]
fn a_provider_with_any_other_secret_cannot_be_pointed_elsewhere() {
    let (old, new) = (model_server(), model_server());
    let entry = |more: &str| format!("providers: [{{name: lab, api_url: '{}', {more}}}]", url(&old));
    for (name, settings, variable) in [
        ("lab", entry(&format!("api_key: {KEY}")), "UNUSED"),
        ("lab", entry("api_key_env: MINE"), "MINE"),
        ("lab", entry(&format!("api_key_command: echo {KEY}")), "UNUSED"),
        ("lab", entry(&format!("headers: {{x-key: {KEY}}}")), "UNUSED"),
        ("lab", String::new(), "LAB_API_KEY"),
        ("vllm", String::new(), "VLLM_API_KEY"),
        (
            "vllm",
            format!("models: {{profiles: {{a: {{model: m}}, b: {{provider: vllm, api_key: {KEY}}}}}}}"),
            "UNUSED",
        ),
        ("openai", String::new(), "OPENAI_API_KEY"),
        ("anthropic", String::new(), "UNUSED"),
    ] {
        let served = Served::with_env(&settings, &[(variable, KEY)]);
        for request in USES {
            let answer = served.ask(request, json!({"name": name, "url": url(&new)}));
            answer.assert_refused(422, "does not point it elsewhere");
        }
    }
    assert!(new.requests().is_empty());
}

#[test]
fn a_key_that_a_server_repeats_in_an_error_is_masked() {
    let server =
        Server::start(|_| Response::json(401, &json!({"error": {"message": format!("{KEY} is wrong")}})));
    let served = Served::new("");
    served.ok("POST /api/providers", json!({"name": "lab", "url": url(&server), "key": KEY}));
    let tested = served.ask("POST /api/connection/test", json!({"name": "lab", "model": "mock"}));
    assert!(tested.status >= 400 && !tested.body.contains(KEY), "{tested:?}");
    assert!(!served.get("/api/models").to_string().contains(KEY));
}

#[test]
fn a_run_or_a_draft_cannot_name_a_url_that_was_not_discovered() {
    let (served, server) = (Served::with_env("", &[("LLM_API_KEY", KEY)]), model_server());
    let choice = json!({"model": "mock", "api_url": url(&server), "api_key_env": "LLM_API_KEY"});
    for (request, body) in [
        ("POST /api/plan", json!({"run": {"models": [choice]}})),
        ("POST /api/plan", json!({"run": {"judges": [choice]}})),
        ("POST /api/plan", json!({"judge": {"judges": [choice]}})),
        ("POST /api/draft", json!({"description": "sums", "model": choice})),
    ] {
        served.ask(request, body).assert_refused(422, "not found on this machine");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_bad_form_saves_nothing() {
    let (served, server) = (Served::new(""), model_server());
    let before = served.settings_text();
    for (form, words) in [
        (json!({"name": "lab", "url": url(&server), "api_key_command": "true"}), "unknown field"),
        (json!({"name": "lab", "url": url(&server), "api_key_env": "HOME"}), "unknown field"),
        (json!({"name": "a: b\nc", "url": url(&server)}), "A name starts with a letter"),
        (json!({"name": "lab"}), "needs a URL"),
        (json!({"name": "lab", "url": "not a url"}), "is not a URL"),
        (json!({"name": "vllm", "url": "file:///tmp"}), "neither http nor https"),
        (json!({"name": "lab", "url": url(&server).replace("//", "//me:pass@")}), "has a login"),
    ] {
        served.ask("POST /api/providers", form).assert_refused(422, words);
    }
    assert_eq!(served.settings_text(), before);
    assert!(!served.home().join("credentials").exists());
}
