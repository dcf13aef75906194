use prill_import::Harness::GrokBuild;
use serde_json::{Value, json};

use crate::rig::{Folder, Log, jsonl};

fn update(kind: &str, mut fields: Value) -> Value {
    fields["sessionUpdate"] = kind.into();
    json!({"timestamp": 1_784_278_801, "params": {"update": fields}})
}

fn request(index: u32, text: &str) -> Value {
    update(
        "user_message_chunk",
        json!({"content": {"type": "text", "text": text}, "_meta": {"promptIndex": index}}),
    )
}

fn chunk(text: &str) -> Value {
    update("agent_message_chunk", json!({"content": {"type": "text", "text": text}}))
}

pub fn updates() -> Vec<Value> {
    let shown = json!([{"type": "content", "content": {"type": "text", "text": "shown"}}]);
    vec![
        request(0, "one"),
        update(
            "tool_call",
            json!({"toolCallId": "a", "title": "Read", "_meta": {"x.ai/tool": {"name": "read_file"}}}),
        ),
        update("tool_call", json!({"toolCallId": "b", "title": "grep", "rawInput": {"q": 1}})),
        update("tool_call_update", json!({"toolCallId": "b", "status": "failed", "content": shown})),
        update("tool_call_update", json!({"toolCallId": "a", "status": "completed"})),
        chunk("two"),
        chunk(" "),
        chunk("words"),
        request(1, "mistake"),
        chunk("oops"),
        update("rewind_marker", json!({"target_prompt_index": 1})),
        update("compaction_checkpoint", json!({"checkpoint_file": "checkpoints/1.json"})),
        request(1, "two"),
        chunk("2"),
    ]
}

#[test]
fn the_log_is_preferred_with_the_results_that_the_model_read() {
    let folder = Folder::default();
    let meta = |text: &str| json!({"type": "user", "content": text, "synthetic_reason": "compaction_meta"});
    let history = json!({"compacted_history": [meta("<user_info>a Mac</user_info>"), meta("Counted.")]});
    folder.write("s/checkpoints/1.json", history.to_string());
    folder.write("s/summary.json", json!({"info": {"id": "s"}, "generated_title": "Counting"}).to_string());
    folder.write(
        "s/chat_history.jsonl",
        jsonl(&[json!({"type": "tool_result", "tool_call_id": "a", "content": "read"})]),
    );
    folder.write("s/updates.jsonl", jsonl(&updates()));

    let log = Log::of(GrokBuild, folder.0.path()).unwrap();
    let first = [
        "user: one",
        r#"reply: read_file{} grep{"q":1}"#,
        "result: read",
        "error: shown",
        "reply: two words",
        "Completed",
    ];
    assert_eq!(
        log.shown(),
        [&first[..], &["summary: Counted.", "user: two", "reply: 2", "Completed"]].concat()
    );
    assert_eq!(
        (log.report.title.as_deref(), log.times[0], log.report.skipped),
        (Some("Counting"), 1_784_278_801_000, vec![])
    );
}

#[test]
fn the_context_alone_is_enough_in_either_format() {
    let call = json!({"id": "c", "function": {"name": "ls", "arguments": "{broken"}});
    let lines = [
        json!({"type": "system", "content": "rules"}),
        json!({"type": "user", "content": "<user_info>a Mac</user_info>"}),
        json!({"type": "user", "content": "<user_query>\none\n</user_query>"}),
        json!({"role": "assistant", "content": "", "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": "c", "content": "a.rs"}),
        json!({"type": "user", "content": "a reminder", "synthetic_reason": "system_reminder"}),
        json!({"type": "user", "content": "hurry", "synthetic_reason": "interjection"}),
        json!({"type": "assistant", "content": "1"}),
    ];
    assert_eq!(
        Log::of_lines(GrokBuild, &lines).context(),
        ["one", r#"ls{"input":"{broken"}"#, "a.rs", "hurry", "1"]
    );
}
