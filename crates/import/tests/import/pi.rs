use prill_import::Harness::Pi;
use serde_json::{Value, json};

use crate::rig::Log;

fn entry(id: &str, parent: Option<&str>, message: Value) -> Value {
    json!({"type": "message", "id": id, "parentId": parent, "message": message})
}

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "content": [{"type": "text", "text": text}]})
}

pub fn tree() -> Vec<Value> {
    let call = json!({"role": "assistant", "content": [{"type": "toolCall", "id": "c", "name": "ls", "arguments": {}}]});
    vec![
        json!({"type": "session", "version": 3, "id": "s", "cwd": "/p"}),
        entry("1", None, said("user", "one")),
        entry("2", Some("1"), said("assistant", "1")),
        entry("left", Some("2"), said("user", "mistake")),
        entry("3", Some("2"), said("user", "two")),
        json!({"type": "model_change", "id": "4", "parentId": "3"}),
        entry("5", Some("4"), call),
        entry("6", Some("5"), json!({"role": "toolResult", "toolCallId": "c", "content": "a.rs"})),
        json!({"type": "compaction", "id": "7", "parentId": "6", "summary": "Counted.", "firstKeptEntryId": "4"}),
        entry("8", Some("7"), said("assistant", "2")),
        entry(
            "9",
            Some("8"),
            json!({"role": "bashExecution", "command": "pwd", "output": "/p", "excludeFromContext": true}),
        ),
        json!({"type": "session_info", "id": "10", "parentId": "9", "name": "Counting"}),
    ]
}

#[test]
fn the_last_entry_is_the_leaf_and_a_compaction_may_come_in_mid_turn() {
    let log = Log::of_lines(Pi, &tree());
    let first = ["user: one", "reply: 1", "Completed"];
    let second = [
        "user: two",
        "reply: ls{}",
        "result: a.rs",
        "summary: Counted.",
        "reply: 2",
        "Completed",
        "ran: pwd > /p",
    ];
    assert_eq!(log.shown(), [&first[..], &second].concat());
    assert_eq!(log.context(), ["Counted.", "ls{}", "a.rs", "2"]);
    assert_eq!(log.report.title.as_deref(), Some("Counting"));
}

#[test]
fn the_first_version_is_a_list_that_counts_its_header() {
    let message = |message: Value| json!({"type": "message", "message": message});
    let lines = [
        json!({"type": "session", "id": "s"}),
        message(said("user", "one")),
        message(json!({"role": "assistant", "content": [], "stopReason": "error"})),
        message(said("user", "two")),
        message(said("assistant", "2")),
        json!({"type": "compaction", "summary": "Counted.", "firstKeptEntryIndex": 3}),
    ];
    let log = Log::of_lines(Pi, &lines);
    assert_eq!(log.shown()[..2], ["user: one", "Failed"]);
    assert_eq!(log.context(), ["Counted.\n\ntwo", "2"]);
}
