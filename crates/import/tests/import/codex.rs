use prill_import::Harness::Codex;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

use crate::rig::{Folder, Log, jsonl};

fn header() -> Value {
    json!({"type": "session_meta", "payload": {"id": "s1", "cwd": "/p", "source": "cli"}})
}

fn item(payload: Value) -> Value {
    json!({"timestamp": "2026-01-02T03:04:05Z", "type": "response_item", "payload": payload})
}

fn event(payload: Value) -> Value {
    json!({"type": "event_msg", "payload": payload})
}

fn message(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})
}

fn turn(request: &str, answer: &str) -> Vec<Value> {
    vec![
        item(message("user", request)),
        event(json!({"type": "user_message", "message": request})),
        item(message("assistant", answer)),
        event(json!({"type": "agent_message", "message": answer})),
    ]
}

pub fn with_tools() -> Vec<Value> {
    let failed = json!({"output": "no", "metadata": {"exit_code": 1}}).to_string();
    vec![
        header(),
        item(message("developer", "rules")),
        item(message("user", "<environment_context>\n<cwd>/p</cwd>\n</environment_context>")),
        item(message("user", "<my_tag>fix</my_tag>")),
        event(json!({"type": "user_message", "message": "<my_tag>fix</my_tag>"})),
        item(json!({"type": "reasoning", "summary": [{"text": "hm"}], "encrypted_content": "e"})),
        item(
            json!({"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{\"cmd\":\"ls\"}"}),
        ),
        item(json!({"type": "function_call_output", "call_id": "c", "output": failed})),
        item(
            json!({"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": "*** Begin"}),
        ),
        item(json!({"type": "custom_tool_call_output", "call_id": "c", "output": [{"text": "ok"}]})),
        item(json!({"type": "function_call_output", "call_id": "orphan", "output": "lost"})),
        item(message("assistant", "done")),
    ]
}

#[test]
fn only_what_the_user_typed_is_a_request_and_every_call_has_object_arguments() {
    let log = Log::of_lines(Codex, &with_tools());
    let (first, second) = (r#"reply: (hm) shell{"cmd":"ls"}"#, r#"reply: apply_patch{"input":"*** Begin"}"#);
    assert_eq!(
        log.shown(),
        ["user: <my_tag>fix</my_tag>", first, "error: no", second, "result: ok", "reply: done", "Completed"]
    );
    assert_eq!(log.times[0], 1_767_323_045_000);
}

#[test]
fn turns_that_were_rolled_back_are_left_out() {
    let back = |turns: u32| vec![event(json!({"type": "thread_rolled_back", "num_turns": turns}))];
    let parts = [
        vec![header()],
        turn("a", "1"),
        turn("b", "2"),
        turn("c", "3"),
        back(1),
        turn("d", "4"),
        back(2),
        turn("e", "5"),
    ];
    assert_eq!(Log::of_lines(Codex, &parts.concat()).context(), ["a", "1", "e", "5"]);
}

#[test]
fn a_readable_summary_starts_the_context_and_an_encrypted_one_does_not() {
    let compacted = |last: Value| {
        let payload = json!({"message": "Counted.", "replacement_history": [message("user", "a"), last]});
        let lines = [
            vec![header()],
            turn("a", "1"),
            vec![json!({"type": "compacted", "payload": payload})],
            turn("b", "2"),
        ];
        Log::of_lines(Codex, &lines.concat()).context()
    };
    assert_eq!(compacted(message("user", "Counted.")), ["a\n\nCounted.\n\nb", "2"]);
    assert_eq!(compacted(json!({"type": "compaction", "encrypted_content": "e"})), ["a", "1", "b", "2"]);
}

#[test]
fn a_fork_starts_in_its_compressed_parent() {
    let (folder, mut fork) = (Folder::default(), header());
    fork["payload"]["history_base"] = json!({"thread_id": "base", "end_ordinal_exclusive": 9});
    let path =
        folder.write("sessions/2026/01/02/rollout-fork.jsonl", jsonl(&[vec![fork], turn("d", "4")].concat()));
    let alone = Log::of(Codex, &path).unwrap();
    assert!(alone.report.skipped[0].contains("a file that is gone"));

    let frames = [[vec![header()], turn("a", "1")].concat(), [turn("b", "2"), turn("c", "3")].concat()];
    let frames = frames.map(|lines| compress_to_vec(jsonl(&lines).as_bytes(), CompressionLevel::Fastest));
    folder.write("archived_sessions/rollout-base.jsonl.zst", frames.concat());
    assert_eq!(Log::of(Codex, &path).unwrap().context(), ["a", "1", "b", "2", "d", "4"]);
}

#[test]
fn the_oldest_files_have_no_envelope() {
    let lines = [
        json!({"id": "s", "instructions": ""}),
        json!({"record_type": "state"}),
        message("user", "a"),
        message("assistant", "1"),
    ];
    let log = Log::of_lines(Codex, &lines);
    assert_eq!((log.context(), log.report.skipped), (vec!["a".to_owned(), "1".to_owned()], vec![]));
}

#[test]
fn a_request_may_be_only_an_event_and_is_shown_without_the_editors_context() {
    let request = "# Context from my IDE setup:\n\n## Active file: a.rs\n\n## My request for Codex:\nfix\n";
    let converted = vec![
        event(json!({"type": "user_message", "message": request})),
        item(json!({"role": "assistant", "content": [{"text": "done"}]})),
    ];
    for lines in [turn(request, "done"), converted] {
        let log = Log::of_lines(Codex, &[vec![header()], lines].concat());
        assert_eq!(log.shown(), ["user: fix", "reply: done", "Completed"]);
        assert_eq!(log.context(), [request, "done"]);
    }
}

#[test]
fn a_torn_header_does_not_cost_the_first_request() {
    let (folder, text) = (Folder::default(), format!("{{\"type\":\"sess\n{}", jsonl(&turn("a", "1"))));
    assert_eq!(Log::of(Codex, &folder.write("h.jsonl", text)).unwrap().context(), ["a", "1"]);
}
