//! What goes wrong between prill and a model.

use prill_testkit::model::{chunk, say};
use prill_testkit::{Response, Scratch};
use serde_json::json;

use crate::harness::{PRILL, Project, assert_has, run};

#[test]
fn with_nothing_set_up_the_message_is_kept_and_the_way_on_is_named() {
    let scratch = Scratch::default();
    run(scratch.command(PRILL).arg("my long question")).refused(2, &["prill connect"]);
    run(scratch.command(PRILL).args(["--provider", "openai", "hi"])).refused(2, &["OPENAI_API_KEY"]);
    run(scratch.command(PRILL).args(["--provider", "olama", "hi"])).refused(2, &["olama", "ollama"]);
    assert_has(&run(scratch.command(PRILL).args(["show", "1"])).ok().stdout, &["my long question"]);
}

#[test]
fn an_unreachable_server_is_named() {
    let project = Project::new([]);
    // Bound but not listening, so it refuses, and no other test can be given its port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    run(project.prill(&["hi"]).env("COMPATIBLE_BASE_URL", format!("http://{address}")))
        .refused(1, &[&address]);
}

#[test]
fn refusals_by_the_provider_are_one_line_and_are_not_retried() {
    let error = |status, message: &str, code: &str| {
        Response::json(status, &json!({"error": {"message": message, "code": code}}))
    };
    let cases = [
        (error(401, "Incorrect API key provided: sk-secret-123456", "invalid_api_key"), "COMPATIBLE_API_KEY"),
        (error(404, "The model `mock` does not exist", "model_not_found"), "prill models"),
        (error(429, "You exceeded your current quota", "insufficient_quota"), "quota"),
        (error(400, "This model's maximum context length is 10 tokens", "context_length_exceeded"), "window"),
    ];
    for (response, expected) in cases {
        let project = Project::new([response]);
        let ran = run(project.prill(&["hi"]).env("COMPATIBLE_API_KEY", "sk-secret-123456"));
        assert!(!ran.stderr.contains("sk-secret"), "{ran:?}");
        ran.refused(1, &[expected]);
        assert_eq!(project.model.requests().len(), 1);
    }
}

#[test]
fn a_broken_stream_is_retried_in_view_and_without_doubled_text() {
    let begun = || chunk(json!({"content": "The ans"}));
    let overload = format!("data: {}\n\n", json!({"error": {"message": "Overloaded", "code": 529}}));
    let broken = [
        Response::events(begun()).stall(),
        Response::events(begun()),
        Response::events(begun()).hang_up(),
        Response::events(begun() + &overload),
        Response::json(429, &json!({"error": {"message": "Slow down"}})).header("retry-after-ms", "50"),
    ];
    for response in broken {
        let project = Project::new([response, say("The answer.")]);
        let ran = project.run(&["--set", "retry.idle_timeout_seconds=1", "hi"]).ok();
        assert_eq!(ran.stdout, "The answer.\n");
        assert_has(&ran.stderr, &["retrying in", "attempt 2 of"]);
        assert_eq!(project.run(&["show", "1"]).ok().stdout.matches("The ans").count(), 1);
    }
}

#[test]
fn text_from_a_stream_that_failed_for_good_is_kept_as_recovered() {
    let project = Project::new([Response::events(chunk(json!({"content": "The ans"}))).hang_up()]);
    assert_eq!(project.run(&["--set", "retry.max_attempts=1", "hi"]).exited(1).stdout, "");
    assert_has(
        &project.run(&["show", "1"]).ok().stdout,
        &["## Recovered output", "The ans", "The turn ended"],
    );
}
