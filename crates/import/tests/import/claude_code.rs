use prill_import::Harness::ClaudeCode;
use serde_json::{Value, json};

use crate::rig::{Log, PICTURE};

fn user(id: &str, parent: Option<&str>, content: Value) -> Value {
    json!({"type": "user", "uuid": id, "parentUuid": parent, "message": {"role": "user", "content": content}})
}

fn reply(id: &str, parent: &str, message: &str, block: Value) -> Value {
    json!({"type": "assistant", "uuid": id, "parentUuid": parent, "message": {"id": message, "content": [block]}})
}

fn said(id: &str, parent: &str, text: &str) -> Value {
    reply(id, parent, id, json!({"type": "text", "text": text}))
}

fn call(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"n": id}})
}

fn result(id: &str) -> Value {
    json!([{"type": "tool_result", "tool_use_id": id, "content": format!("out {id}")}])
}

fn with(mut line: Value, key: &str) -> Value {
    line[key] = true.into();
    line
}

pub fn parallel_calls() -> Vec<Value> {
    vec![
        user("u1", None, json!("<system-reminder>hidden</system-reminder>\nlook")),
        reply("a1", "u1", "m1", json!({"type": "thinking", "thinking": "hm", "signature": "s"})),
        reply("a2", "a1", "m1", call("x")),
        reply("a3", "a2", "m1", call("y")),
        user("r2", Some("a3"), result("y")),
        user("r1", Some("a2"), result("x")),
        json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "and hurry"}}),
        with(user("side", None, json!("a sub-agent's job")), "isSidechain"),
        said("a4", "r1", "done"),
        json!({"type": "custom-title", "customTitle": "Mine"}),
        json!({"type": "ai-title", "aiTitle": "Generated"}),
    ]
}

#[test]
fn parallel_calls_fork_the_tree_and_are_all_kept() {
    let log = Log::of_lines(ClaudeCode, &parallel_calls());
    let calls = r#"reply: (hm) Bash{"n":"x"} Bash{"n":"y"}"#;
    assert_eq!(
        log.shown(),
        [
            "user: look",
            calls,
            "result: out x",
            "result: out y",
            "user: and hurry",
            "reply: done",
            "Completed"
        ]
    );
    assert_eq!(
        (log.report.title.as_deref(), log.report.turns, log.report.skipped.len()),
        (Some("Mine"), 1, 0)
    );
}

#[test]
fn a_rewound_branch_is_left_out_and_a_missing_parent_is_the_line_before() {
    let lines = [
        user("u1", None, json!("one")),
        said("a1", "u1", "1"),
        user("u2", Some("a1"), json!("mistake")),
        reply("a2", "u2", "m2", call("x")),
        user("r2", Some("a2"), result("x")),
        user("u3", Some("a1"), json!("two")),
        said("a3", "gone", "2"),
    ];
    assert_eq!(Log::of_lines(ClaudeCode, &lines).context(), ["one", "1", "two", "2"]);
}

#[test]
fn all_is_shown_and_the_model_starts_at_the_last_compaction() {
    for after in ["summary", "a2"] {
        let kept = json!({"preservedMessages": {"anchorUuid": "summary", "uuids": ["u2", "a2"]}});
        let lines = [
            user("u1", None, json!("one")),
            said("a1", "u1", "1"),
            user("u2", Some("a1"), json!("two")),
            said("a2", "u2", "2"),
            json!({"type": "system", "subtype": "compact_boundary", "uuid": "b", "logicalParentUuid": "a2", "compactMetadata": kept}),
            with(user("summary", Some("b"), json!("We counted.")), "isCompactSummary"),
            user("u3", Some(after), json!("three")),
            said("a3", "u3", "3"),
        ];
        let log = Log::of_lines(ClaudeCode, &lines);
        assert_eq!((log.report.turns, log.shown()[0].as_str()), (3, "user: one"));
        assert_eq!(log.context(), ["We counted.\n\ntwo", "2", "three", "3"]);
    }
}

#[test]
fn commands_interruptions_and_pictures() {
    let picture = json!({"type": "image", "source": {"type": "base64", "data": PICTURE}});
    let lines = [
        user("1", None, json!("<command-name>/model</command-name>")),
        user("2", Some("1"), json!("<local-command-stdout>Set</local-command-stdout>")),
        user("3", Some("2"), json!("<bash-input>ls</bash-input>")),
        user("4", Some("3"), json!("<bash-stdout>a.rs</bash-stdout><bash-stderr></bash-stderr>")),
        user("5", Some("4"), json!("<command-name>/fix</command-name>\n<command-args>a.rs</command-args>")),
        with(user("6", Some("5"), json!("Fix a.rs with care.")), "isMeta"),
        reply("7", "6", "m", call("x")),
        user("8", Some("7"), json!("[Request interrupted by user for tool use]")),
        user("9", Some("8"), json!([picture, {"type": "text", "text": "see"}])),
    ];
    let log = Log::of_lines(ClaudeCode, &lines);
    let (call, error) = (r#"reply: Bash{"n":"x"}"#, "error: This call was interrupted, and has no result.");
    assert_eq!(
        log.shown(),
        [
            "ran: ls > a.rs",
            "user: /fix a.rs",
            call,
            error,
            "Interrupted",
            "user: see +picture",
            "Interrupted"
        ]
    );
    assert!(log.context()[0].ends_with("Fix a.rs with care."));
}

#[test]
fn a_link_that_was_not_written_loses_nothing_and_a_branch_that_is_left_is_named() {
    let linked = [
        user("u1", None, json!("one")),
        said("a1", "u1", "1"),
        user("u2", Some("a1"), json!("two")),
        said("a2", "u2", "2"),
    ];
    let damages: [fn(&mut Value); 3] = [
        |line| line["parentUuid"] = Value::Null,
        |line| _ = line.as_object_mut().unwrap().remove("parentUuid"),
        |line| _ = (line["uuid"] == "a2").then(|| line["parentUuid"].take()),
    ];
    for damage in damages {
        let mut lines = linked.clone();
        lines.iter_mut().for_each(damage);
        assert_eq!(Log::of_lines(ClaudeCode, &lines).context(), ["one", "1", "two", "2"]);
    }
    let log = Log::of_lines(ClaudeCode, &[&linked[..], &[user("u3", None, json!("anew"))]].concat());
    assert_eq!(log.shown()[0], "user: anew");
    assert_eq!(
        log.report.skipped,
        ["history.jsonl:1: skipped a request on a branch that the conversation left, and 1 more like it"]
    );
}

#[test]
fn a_history_that_was_written_twice_is_read_once() {
    let once = parallel_calls()[..6].to_vec();
    let end = [said("a4", "r1", "done")];
    let twice = Log::of_lines(ClaudeCode, &[&once[..], &once, &end].concat());
    assert_eq!(twice.shown(), Log::of_lines(ClaudeCode, &[&once[..], &end].concat()).shown());
    assert!(twice.report.skipped.is_empty());
}

#[test]
fn an_editors_note_is_for_the_model_and_a_document_and_a_failure_are_named() {
    let pdf = json!({"type": "document", "source": {"type": "base64", "data": "JVBERg=="}});
    let mut failure = with(said("4", "3", "Limit reached"), "isApiErrorMessage");
    failure["message"]["model"] = "<synthetic>".into();
    let lines = [
        user("1", None, json!([{"text": "<ide_opened_file>a.rs</ide_opened_file>"}, {"text": "fix"}])),
        said("2", "1", "ok"),
        user("3", Some("2"), json!([pdf])),
        failure,
    ];
    let log = Log::of_lines(ClaudeCode, &lines);
    let document = "user: [an attached document that could not be imported]";
    assert_eq!(log.shown(), ["user: fix", "reply: ok", "Completed", document, "Failed: Limit reached"]);
    assert!(log.context()[0].contains("a.rs"));
    assert_eq!(log.report.skipped, ["history.jsonl:3: skipped an attached document"]);
}

#[test]
fn mentioned_files_join_their_request_and_those_read_again_do_not() {
    let attached = |id, parent, attachment: Value| json!({"type": "attachment", "uuid": id, "parentUuid": parent, "attachment": attachment});
    let file = |kind, file: Value| json!({"type": "file", "filename": "/p/a.rs", "content": {"type": kind, "file": file}});
    let lines = [
        user("1", None, json!("see @a.rs")),
        attached("2", "1", file("text", json!({"content": "fn a() {}\n"}))),
        attached("3", "2", json!({"type": "date_change"})),
        attached("4", "3", file("image", json!({"base64": PICTURE}))),
        attached("5", "4", json!({"type": "directory", "path": "/p", "content": "a.rs"})),
        attached("6", "5", file("pdf", json!({}))),
        said("7", "6", "ok"),
        attached("8", "7", file("text", json!({"content": "again"}))),
        user("9", Some("8"), json!("more")),
    ];
    let log = Log::of_lines(ClaudeCode, &lines);
    assert_eq!(
        log.shown(),
        ["user: see @a.rs +picture", "reply: ok", "Completed", "user: more", "Interrupted"]
    );
    let read =
        "see @a.rs\n\n<file path=\"/p/a.rs\">\nfn a() {}\n</file>\n\n<folder path=\"/p\">\na.rs\n</folder>";
    assert!(log.context()[0].starts_with(read), "{:?}", log.context());
    assert_eq!(log.report.skipped, ["history.jsonl:1: skipped an attached document"]);
}
