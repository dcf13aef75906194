//! A goal whose provider is down for longer than the retries last.

use std::time::Duration;

use prill_protocol::{Event, Goal, GoalState, Op, Outcome, Record, TurnStatus};
use prill_store::{Journal, SessionLog, Store};
use prill_testkit::Response;
use prill_testkit::model::{ScriptedModel, call, say};
use serde_json::json;

use crate::Driver;

fn down() -> Response {
    Response::json(503, &json!({"error": {"message": "down"}}))
}

/// Takes up a goal that has run for this many minutes.
async fn pursuing(minutes: u64, replies: impl IntoIterator<Item = Response>) -> Driver {
    let mut driver = Driver::with_settings(ScriptedModel::new(replies), "retry: {max_attempts: 1}");
    let project = driver.scratch.project().to_str().unwrap().to_owned();
    let mut log = SessionLog::new(project.clone(), project);
    log.save(&Store::open(&driver.scratch.home().join("prill.db"), Journal::WriteAhead).unwrap()).unwrap();
    let goal = Goal { objective: "tidy".into(), state: GoalState::Paused, ..Goal::default() };
    log.append(Record::Goal { goal: Some(Goal { elapsed_ms: minutes * 60_000, ..goal }) }).unwrap();
    let number = log.info().number;
    drop(log);
    assert!(driver.said(&format!("/resume {number}")).await.starts_with("Going on"));
    driver.command("/goal resume");
    driver
}

/// Skips each wait. Gives the attempts that were announced, and the outcome.
async fn wait_out(driver: &mut Driver) -> (Vec<u32>, Outcome) {
    let mut attempts = Vec::new();
    loop {
        match driver.session.next().await.unwrap() {
            Event::Retrying { attempt, wait_ms, .. } => {
                attempts.push(attempt);
                tokio::time::pause();
                tokio::time::advance(Duration::from_millis(wait_ms)).await;
                tokio::time::resume();
            }
            Event::Result(outcome) => return (attempts, outcome),
            _ => {}
        }
    }
}

#[tokio::test]
async fn a_goal_goes_on_when_the_provider_is_back_and_each_outage_is_counted_afresh() {
    let complete = call("update_goal", json!({"status": "complete"}));
    let replies = [down(), down(), call("todoread", json!({})), down(), complete, say("Done.")];
    let mut driver = pursuing(10, replies).await;
    let (attempts, outcome) = wait_out(&mut driver).await;
    assert_eq!((attempts, outcome.text.as_str()), (vec![2, 3, 2], "Done."));
    driver.model.assert_requests_only_grew();
}

#[tokio::test]
async fn a_goal_waits_as_long_as_it_has_run_and_at_most_an_hour() {
    for (minutes, waits) in [(3, 3), (600, 60)] {
        let mut driver = pursuing(minutes, std::iter::repeat_with(down).take(100)).await;
        let (attempts, outcome) = wait_out(&mut driver).await;
        assert!(attempts.len() >= waits && attempts.len() <= (waits + 1).min(60), "{attempts:?}");
        assert_eq!(outcome.status, TurnStatus::Failed);
    }
}

#[tokio::test]
async fn the_wait_can_be_interrupted() {
    let mut driver = pursuing(10, [down()]).await;
    driver.until(|event| matches!(event, Event::Retrying { .. }).then_some(())).await;
    driver.session.send(Op::Cancel);
    assert_eq!(driver.outcome().await.status, TurnStatus::Interrupted);
}
