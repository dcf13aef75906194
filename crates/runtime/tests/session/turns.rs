use prill_protocol::{Decision, Delivery, Event, Op, TurnStatus};
use prill_testkit::Response;
use prill_testkit::model::{ScriptedModel, call, chunk, say};
use serde_json::json;

use crate::{Driver, write_f};

#[tokio::test]
async fn steering_comes_before_the_next_call_and_a_follow_up_after_the_turn() {
    let mut driver = Driver::new([write_f(), say("First."), say("Second.")]);
    driver.submit("start", Delivery::Steer);
    let id = driver.question().await;
    driver.submit("afterwards", Delivery::FollowUp);
    driver.submit("use tabs", Delivery::Steer);
    driver.decide(id, Decision::Allow);

    assert_eq!([driver.outcome().await.text, driver.outcome().await.text], ["First.", "Second."]);
    let requests = driver.model.requests();
    assert_eq!(requests[1].roles(), ["system", "user", "assistant", "tool", "user"]);
    assert_eq!(requests[1].texts("user")[1..], ["use tabs"]);
    assert_eq!(requests[2].texts("user")[1..], ["use tabs", "afterwards"]);
    driver.model.assert_requests_only_grew();
}

#[tokio::test]
async fn steering_during_the_last_reply_is_answered_in_the_same_turn() {
    let (release, released) = std::sync::mpsc::channel();
    let mut driver = Driver::with(ScriptedModel::answering(move |asked| match asked.texts("user").len() {
        1 => released.recv().map(|()| say("Done.")).unwrap(),
        _ => say("And that too."),
    }));
    driver.submit("start", Delivery::Steer);
    while driver.model.requests().is_empty() {
        tokio::task::yield_now().await;
    }
    driver.submit("one more thing", Delivery::Steer);
    driver.until(|event| matches!(event, Event::InputQueued { .. }).then_some(())).await;
    release.send(()).unwrap();
    assert_eq!(driver.outcome().await.text, "And that too.");
}

#[tokio::test]
async fn a_refusal_reaches_the_model_with_its_reason() {
    let mut driver = Driver::new([write_f(), say("Understood.")]);
    driver.submit("start", Delivery::Steer);
    let id = driver.question().await;
    driver.decide(id + 1, Decision::Allow);
    driver.decide(id, Decision::Refuse { reason: Some("not that file".into()) });
    driver.outcome().await;
    assert_eq!(driver.model.last_request().results(), ["The user refused this call: not that file"]);
    assert_eq!(driver.scratch.read("f"), None);
}

#[tokio::test]
async fn a_file_that_changes_while_an_approval_waits_is_not_written() {
    let mut driver = Driver::new([call("read_file", json!({"path": "f"})), write_f(), say("It changed.")]);
    driver.scratch.write("f", "one\n");
    driver.submit("start", Delivery::Steer);
    let id = driver.question().await;
    driver.scratch.write("f", "one\nthe user's line\n");
    driver.decide(id, Decision::Allow);
    driver.outcome().await;
    assert_eq!(driver.scratch.read("f").unwrap(), "one\nthe user's line\n");
}

#[tokio::test]
async fn a_cancel_during_an_approval_answers_the_call_and_returns_waiting_input() {
    let mut driver = Driver::new([write_f(), say("Fine.")]);
    driver.submit("start", Delivery::Steer);
    driver.question().await;
    driver.submit("later", Delivery::FollowUp);
    driver.submit("now", Delivery::Steer);
    driver.session.send(Op::Cancel);
    for expected in ["now", "later"] {
        let returned = driver
            .until(|event| if let Event::InputReturned { text, .. } = event { Some(text) } else { None });
        assert_eq!(returned.await, expected);
    }
    assert_eq!(driver.outcome().await.status, TurnStatus::Interrupted);

    driver.submit("never mind", Delivery::Steer);
    assert_eq!(driver.outcome().await.status, TurnStatus::Completed);
    assert_eq!(driver.model.last_request().results(), ["Not run: the turn was interrupted."]);
    assert_eq!(driver.scratch.read("f"), None);
}

#[tokio::test]
async fn a_cancel_keeps_what_had_streamed_and_cuts_a_retry_wait_short() {
    let busy = Response::json(429, &json!({"error": {"message": "busy"}})).header("retry-after", "100");
    let mut driver =
        Driver::new([Response::events(chunk(json!({"content": "So far"}))).stall(), busy, say("Fine.")]);
    for text in ["one", "two"] {
        driver.submit(text, Delivery::Steer);
        driver
            .until(|event| matches!(event, Event::TextDelta { .. } | Event::Retrying { .. }).then_some(()))
            .await;
        driver.session.send(Op::Cancel);
        assert_eq!(driver.outcome().await.status, TurnStatus::Interrupted);
    }
    driver.submit("three", Delivery::Steer);
    driver.outcome().await;
    assert_eq!(driver.model.last_request().texts("assistant"), ["So far", "(no reply)"]);
    driver.model.assert_requests_only_grew();
}

#[tokio::test]
async fn a_question_is_asked_anew_when_the_file_changes() {
    let edit = call("edit_file", json!({"path": "f", "old_string": "one", "new_string": "ONE"}));
    let mut driver = Driver::new([edit, say("Done.")]);
    driver.scratch.write("f", "one\n");
    driver.submit("start", Delivery::Steer);
    let first = driver.question().await;
    driver.scratch.write("f", "one\nmine\n");
    let second = driver.question().await;
    driver.decide(first, Decision::Refuse { reason: None });
    driver.decide(second, Decision::Allow);
    driver.outcome().await;
    assert_eq!(driver.scratch.read("f").unwrap(), "ONE\nmine\n");
}

#[tokio::test]
async fn an_answer_is_remembered_for_that_command_and_as_long_as_asked() {
    let run = |line: &str| call("run_command", json!({"command": line}));
    let turn = || [run("echo a"), run("echo a"), run("echo b"), run("echo b"), say("Done.")];
    let mut driver = Driver::new(turn().into_iter().chain(turn()));
    let mut answers =
        vec![Decision::Allow, Decision::Allow, Decision::AllowForProject, Decision::AllowForConversation];
    let mut asked = Vec::new();
    for _ in 0..2 {
        driver.submit("start", Delivery::Steer);
        while let Some(event) = driver.session.next().await {
            match event {
                Event::ApprovalRequested { id, intent, .. } => {
                    asked.push(intent.title);
                    driver.decide(id, answers.pop().unwrap());
                }
                Event::Result(_) => break,
                _ => {}
            }
        }
        driver.session.send(Op::Command { line: "/new".into() });
        driver.until(|event| matches!(event, Event::CommandOutput { .. }).then_some(())).await;
    }
    assert_eq!(asked, ["echo a", "echo b", "echo a", "echo a"]);
}

#[tokio::test]
async fn approving_a_plan_switches_to_coder_and_carries_it_out() {
    let mut driver = Driver::new([say("First write f."), write_f(), say("Done.")]);
    driver.session.send(Op::Command { line: "/mode planner".into() });
    driver.submit("plan it", Delivery::FollowUp);
    let id = driver
        .until(|event| if let Event::Question(question) = event { Some(question.id) } else { None })
        .await;
    driver.decide(id, Decision::Allow);
    let id = driver.question().await;
    driver.decide(id, Decision::Allow);
    driver.outcome().await;
    assert_eq!(driver.scratch.read("f").unwrap(), "agent\n");
    driver.model.assert_requests_only_grew();
}
