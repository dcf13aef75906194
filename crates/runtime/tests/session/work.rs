//! Goals and sub-agents, while the user is there.

use prill_protocol::{Decision, Delivery, Event, Op};
use prill_testkit::Response;
use prill_testkit::model::{ScriptedModel, call, say};
use serde_json::json;

use crate::{Driver, write_f};

#[tokio::test]
async fn the_users_input_goes_before_the_goal_and_a_pause_lets_the_turn_finish() {
    let complete = call("update_goal", json!({"status": "complete"}));
    let second = call("write_file", json!({"path": "g", "content": ""}));
    let mut driver = Driver::new([write_f(), say("One."), second, say("Two."), complete, say("Three.")]);
    driver.command("/goal tidy up");
    let id = driver.question().await;
    driver.submit("and this", Delivery::FollowUp);
    driver.decide(id, Decision::Allow);
    let id = driver.question().await;
    assert!(driver.said("/goal pause").await.contains("paused"));
    driver.decide(id, Decision::Allow);
    assert_eq!(driver.outcome().await.text, "Two.");
    driver.idle().await;
    assert_eq!(driver.model.requests()[2].texts("user")[1], "and this");

    driver.command("/goal resume");
    assert_eq!(driver.outcome().await.text, "Three.");
    assert!(driver.said("/goal").await.contains("complete\nUsed: 3 iterations"));
    driver.model.assert_requests_only_grew();
}

#[tokio::test]
async fn an_interrupt_pauses_the_goal_and_cancels_children_in_the_background() {
    let mut replies =
        vec![say("Started."), call("task", json!({"agent": "general", "prompt": "x", "background": true}))];
    let model = ScriptedModel::answering(move |asked| match asked.system().contains("You are a sub-agent") {
        true => Response::events("").stall(),
        false => replies.pop().unwrap(),
    });
    let mut driver = Driver::with(model);
    driver.command("/goal delegate it");
    driver.outcome().await;
    assert!(driver.said("/new").await.contains("sub-agents are running"));
    driver.session.send(Op::Cancel);
    assert!(driver.said("/agents wait a1").await.contains("cancelled"));
    assert!(driver.said("/goal status").await.contains("paused"));
}

#[tokio::test]
async fn a_child_asks_the_user_in_its_own_name_while_its_parent_is_idle() {
    let mut main =
        vec![say("Told."), say("Started."), call("task", json!({"prompt": "x", "background": true}))];
    let mut child = vec![say("Refused."), write_f()];
    let mut driver = Driver::with(ScriptedModel::answering(move |asked| {
        if asked.system().contains("You are a sub-agent") { &mut child } else { &mut main }.pop().unwrap()
    }));
    driver.submit("go", Delivery::FollowUp);
    let asked = driver.until(|event| match event {
        Event::ApprovalRequested { id, child, .. } => Some((id, child)),
        _ => None,
    });
    let (id, child) = asked.await;
    assert_eq!(child.as_deref(), Some("a1"));
    assert!(driver.said("/agents message a1 be brief").await.contains("before its next step"));
    while driver.model.requests().len() < 3 {
        tokio::task::yield_now().await;
    }
    driver.decide(id, Decision::Refuse { reason: None });
    while driver.outcome().await.text != "Told." {}
    assert!(driver.model.requests()[3].texts("user").last().unwrap().ends_with("be brief"));
}
