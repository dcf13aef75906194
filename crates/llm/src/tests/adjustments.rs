//! What a client learns from a host's refusals and replies.

use prill_testkit::{Received, Response, Server};

use super::fixtures::{SIGNATURE, stream};
use super::served::*;
use super::*;
use crate::{ErrorKind, connect};

#[tokio::test]
async fn refused_tools_become_text_calls_from_then_on() {
    let server = serve([refusing(400, "m1 does not support tools"), saying("Hello")]);
    let model = connect(at(&server));
    let notice = Delta::Notice("acme has no native tools for m1, so calls are written as text.".into());
    assert_eq!(send(&*model, &[user("Hi")]).await.1, [notice, text("Hello")]);
    assert_eq!(send(&*model, &[user("Hi")]).await.1, [text("Hello")]);
    let native: Vec<_> = server.requests().iter().map(|received| received.body["tools"].is_array()).collect();
    assert_eq!(native, [true, false, false]);
}

#[tokio::test]
async fn one_bad_image_never_fails_later_requests() {
    let images = ["AAAA", "BBBB", "CCCC"].map(|data| image(&data.to_lowercase(), data));
    for (status, message, bad, expected) in [
        (400, "Could not process image", "BBBB", ["AB", "A", "AC"].as_slice()),
        (400, "Could not process image", "AAAA", &["AB", "A", "", "C"]),
        (413, "Too large", "AAAA", &["AB", "B", "BC"]),
    ] {
        let server = Server::start(move |received| match received.body.to_string().contains(bad) {
            true => refusing(status, message),
            false => saying("Hello"),
        });
        let model = connect(at(&server));
        let (outcome, deltas) = send(&*model, &[user_with("Look", &images[..2])]).await;
        assert!(outcome.is_ok() && matches!(deltas[0], Delta::Notice(_)), "{deltas:?}");
        assert_eq!(send(&*model, &[user_with("Look", &images)]).await.1, [text("Hello")]);
        let sent = |body: String| {
            "ABC".chars().filter(|c| body.contains(&c.to_string().repeat(4))).collect::<String>()
        };
        assert_eq!(
            server.requests().iter().map(|received| sent(received.body.to_string())).collect::<Vec<_>>(),
            expected
        );
    }
}

#[tokio::test]
async fn a_remedy_that_did_not_help_is_forgotten() {
    let server = serve([refusing(413, "Too large"), refusing(413, "Too large"), saying("Hello")]);
    let (model, messages) = (connect(at(&server)), [user_with("Look", &[image("a", "AAAA")])]);
    assert_eq!(send(&*model, &messages).await.0.unwrap_err().kind, ErrorKind::Overflow);
    send(&*model, &messages).await.0.unwrap();
    assert_eq!(server.requests()[2].body, server.requests()[0].body);
}

#[tokio::test]
async fn a_field_that_the_user_did_not_ask_for_is_given_up() {
    let renamed = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    let server =
        serve([refusing(400, "Unknown field stream_options"), refusing(400, renamed), saying("Hello")]);
    let mut endpoint = at(&server);
    endpoint.tuning.max_tokens = Some(99);
    assert_eq!(ask(endpoint).await.1, [text("Hello")]);
    let body = server.requests().remove(2).body;
    let keys: Vec<_> = body.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["model", "stream", "tools", "messages", "max_completion_tokens"]);
}

#[tokio::test]
async fn refused_cache_marks_are_given_up() {
    let server = serve([refusing(400, "Unknown key cache_control"), saying("Hello")]);
    assert_eq!(ask(Endpoint { model: "claude-opus-5".into(), ..at(&server) }).await.1, [text("Hello")]);
    assert_eq!(server.requests()[1].body["messages"][1], json!({"role": "user", "content": "Hi"}));
}

#[tokio::test]
async fn a_beta_or_an_output_limit_that_the_host_lacks_is_given_up() {
    let answer = Response::events(stream(WireKind::Messages));
    let server =
        serve([refusing(400, "invalid beta flag"), refusing(400, "max_tokens: 64000 > 16000"), answer]);
    ask(Endpoint { wire: WireKind::Messages, model: "claude-opus-5-5".into(), ..at(&server) })
        .await
        .0
        .unwrap();
    let sent = server.requests().into_iter().map(|Received { headers, body, .. }| {
        json!([
            headers.contains_key("anthropic-beta"),
            body["thinking"]["block_binding"].is_object(),
            body["max_tokens"]
        ])
    });
    assert_eq!(
        Value::from_iter(sent),
        json!([[true, true, 64_000], [false, false, 64_000], [false, false, 8192]])
    );
}

#[tokio::test]
async fn a_refused_signature_is_left_out() {
    let reply = stream(WireKind::Messages);
    let server =
        serve([refusing(400, "Invalid `signature` in `thinking` block"), Response::events(reply.clone())]);
    let endpoint = Endpoint { wire: WireKind::Messages, ..at(&server) };
    let messages = [vec![user("Hi")], answered(read(&endpoint, reply))].concat();
    send(&*connect(endpoint), &messages).await.0.unwrap();
    let signed: Vec<_> =
        server.requests().iter().map(|received| received.body.to_string().contains(SIGNATURE)).collect();
    assert_eq!(signed, [true, false]);
}

#[tokio::test]
async fn a_template_that_opens_the_thought_is_remembered() {
    let server = serve([saying("Hm.</think>Hello")]);
    let model = connect(at(&server));
    assert_eq!(send(&*model, &[user("Hi")]).await.0.unwrap(), "Hello");
    assert_eq!(send(&*model, &[user("Hi")]).await.1, [Delta::Reasoning("Hm.".into()), text("Hello")]);
}
