use prill_agent::ToolOutput;
use prill_protocol::Effect;
use serde_json::json;

use crate::rig::{Rig, eventually, is_alive};

async fn start(rig: &Rig, command: &str) -> String {
    rig.text("run_command", json!({"command": command, "background": true})).await
}

#[tokio::test]
async fn a_process_takes_input_and_each_output_is_reported_once() {
    let rig = Rig::new();
    let command = "read a; printf \"$a? \"; read b; echo got $b; cat >/dev/null; exit 4";
    assert_eq!(start(&rig, command).await, "[Process 1 is running. No new output.]");

    let write = rig.prepare("process", json!({"action": "write", "id": 1, "input": "name"})).await.unwrap();
    assert_eq!(write.intent.effect, Effect::ProcessInput { command: command.into(), input: "name\n".into() });
    assert_eq!(rig.finish(write).await.unwrap().text, "name? \n[Process 1 is running.]");
    let answer = rig.text("process", json!({"action": "write", "id": "1", "input": "x\n"})).await;
    assert_eq!(answer, "got x\n[Process 1 is running.]");

    rig.text("process", json!({"action": "write", "id": 1, "close": true})).await;
    let ended = rig.call("process", json!({"action": "poll", "id": 1, "wait": 30})).await;
    assert_eq!(ended, Ok(ToolOutput::error("[Process 1 exited with code 4. No new output.]")));
    assert_eq!(
        rig.refusal("process", json!({"action": "write", "id": 1, "input": "late"})).await,
        "Process 1 does not take input now, so some or all of it was not sent; poll it to see why."
    );
}

#[tokio::test]
async fn a_process_outlasts_a_cancelled_wait_and_ends_when_stopped() {
    let rig = Rig::new();
    assert_eq!(rig.text("process", json!({"action": "list"})).await, "There are no background processes.");
    start(&rig, "sleep 600 & echo $! >p; mv p pid; wait").await;
    eventually("started", || rig.root.join("pid").exists()).await;
    rig.cancel.cancel();
    let polled = rig.text("process", json!({"action": "poll", "id": 1, "wait": 600})).await;
    assert_eq!(polled, "[Process 1 is running. No new output.]");
    let listed = rig.text("process", json!({"action": "list"})).await;
    assert_eq!(listed, "Process 1 is running: sleep 600 & echo $! >p; mv p pid; wait");

    let stopped = rig.call("process", json!({"action": "stop", "id": 1})).await;
    assert_eq!(stopped, Ok(ToolOutput::text("[Process 1 was stopped. No new output.]")));
    assert!(!is_alive(&rig.string("pid")));
    assert_eq!(
        rig.refusal("process", json!({"action": "poll", "id": 2})).await,
        "There is no background process 2; list the processes to see their ids."
    );
}
