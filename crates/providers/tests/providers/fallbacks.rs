use std::time::Duration;

use prill_llm::{Delta, ErrorKind};
use prill_testkit::Response;
use serde_json::json;

use crate::servers::{chunk, lm_studio, nobody, refuses, replying, says};
use crate::user::{User, ask};

fn user(first: &str, second: &str, fallbacks: &str) -> User {
    let profiles =
        format!("{{first: {{base_url: '{first}', model: a}}, second: {{base_url: '{second}', model: b}}}}");
    User::new("", &format!("models: {{profiles: {profiles}, fallbacks: [{fallbacks}]}}"))
}

#[tokio::test]
async fn a_broken_reply_is_voided_and_the_next_model_stays_in_use() {
    let first = replying(Response::events(chunk(json!({ "content": "half" }), None)));
    let second = replying(says("whole"));
    let model = user(&first.url(), &second.url(), "first, xai/grok, second").resolve("").await.unwrap().model;
    assert_eq!(second.requests().len(), 0);

    let (reply, deltas) = ask(&*model).await;
    let Delta::Retry { cause, .. } = &deltas[2] else { panic!("{deltas:?}") };
    let skipped =
        "The fallback xai/grok is skipped. There is no key for xAI; set XAI_API_KEY or run `prill connect`.";
    let expected = [
        Delta::Text("half".into()),
        Delta::Notice(skipped.into()),
        Delta::Retry { attempt: 2, max_attempts: 4, wait: Duration::ZERO, cause: cause.clone() },
        Delta::Notice("Falling back to compatible/b.".into()),
        Delta::Text("whole".into()),
    ];
    assert_eq!(
        (reply.unwrap().as_str(), &deltas[..], model.endpoint().model.as_str()),
        ("whole", &expected[..], "b")
    );
    assert_eq!(ask(&*model).await.1, [Delta::Text("whole".into())]);
}

#[tokio::test]
async fn with_nothing_to_void_there_is_only_a_notice() {
    let (first, second) = (replying(refuses(503, "busy")), replying(says("spare")));
    let model = user(&first.url(), &second.url(), "second").resolve("").await.unwrap().model;
    let notice = "Falling back to compatible/b. compatible failed to answer (HTTP 503: busy); try again later or choose another model.";
    assert_eq!(ask(&*model).await.1, [Delta::Notice(notice.into()), Delta::Text("spare".into())]);
}

#[tokio::test]
async fn what_there_is_to_say_of_a_fallback_is_said() {
    let (first, studio) = (replying(refuses(503, "busy")), lm_studio());
    let settings =
        format!("app: {{base_url: '{}', model: a}}\nmodels: {{fallbacks: [lmstudio/on-disk]}}", first.url());
    let user = User::new(&format!("LMSTUDIO_BASE_URL={}", studio.url()), &settings);
    let deltas = ask(&*user.resolve("").await.unwrap().model).await.1;
    assert!(
        matches!(&deltas[1], Delta::Notice(text) if text.starts_with("LM Studio has not loaded")),
        "{deltas:?}"
    );
}

#[tokio::test]
async fn only_errors_that_another_model_may_escape_fall_back() {
    let cases = [
        (refuses(429, "insufficient_quota"), Ok("spare")),
        (refuses(503, "overloaded"), Ok("spare")),
        (refuses(400, "This model's maximum context length is 9 tokens"), Err(ErrorKind::Overflow)),
        (refuses(400, "invalid schema"), Err(ErrorKind::Rejected)),
    ];
    for (refusal, expected) in cases {
        let (first, second) = (replying(refusal), replying(says("spare")));
        let model = user(&first.url(), &second.url(), "second").resolve("").await.unwrap().model;
        assert_eq!(ask(&*model).await.0.as_deref().map_err(|error| error.kind), expected);
    }
    let (first, second) = (replying(refuses(503, "overloaded")), replying(refuses(402, "no credit")));
    let model = user(&first.url(), &second.url(), "second").resolve("").await.unwrap().model;
    assert_eq!(
        (ask(&*model).await.0.unwrap_err().kind, model.endpoint().model.as_str()),
        (ErrorKind::Quota, "a")
    );
}

#[tokio::test]
async fn a_server_that_is_down_at_the_start_is_replaced_but_bad_settings_are_not() {
    let ((down, _held), second) = (nobody(), replying(says("spare")));
    let user = user(&down, &second.url(), "second");
    let notice = format!(
        "Falling back to compatible/b. Nothing answers at {down}; start the server there, or correct base_url."
    );
    assert_eq!(user.resolve("").await.unwrap().notices, [notice]);
    assert_eq!(
        user.gets("--provider xai").await,
        "2: There is no key for xAI; set XAI_API_KEY or run `prill connect`."
    );
}

#[tokio::test]
async fn flags_for_the_first_model_do_not_reach_a_fallback() {
    let (down, _held) = nobody();
    for fallback in ["openai/m", "spare"] {
        let settings = format!(
            "models: {{profiles: {{spare: {{provider: openai, model: m}}}}, fallbacks: [{fallback}]}}"
        );
        let user = User::new("OPENAI_API_KEY=o", &settings)
            .set("app.api_key=flag")
            .set(&format!("app.base_url={down}"));
        assert_eq!(user.gets("--provider vllm").await, "openai/m responses https://api.openai.com/v1 o");
    }
}
