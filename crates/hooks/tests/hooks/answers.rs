use prill_hooks::{HookOutcome, HookPermission, Occasion};
use serde_json::{Value, json};

use crate::{PROMPT, Project, STOP, blocked, noticed};

/// One hook for each answer, named `cat 0`, `cat 1` and so on.
fn answering(event: &str, answers: &[String]) -> Project {
    let handlers = (0..answers.len()).map(|index| json!({"command": format!("cat {index}")}));
    let project = Project::with(event, handlers.collect());
    answers.iter().enumerate().for_each(|(index, answer)| project.write(&index.to_string(), answer));
    project
}

fn specific(output: Value) -> String {
    json!({"hookSpecificOutput": output}).to_string()
}

fn decided(decision: &str) -> String {
    specific(json!({"permissionDecision": decision, "permissionDecisionReason": format!("I {decision}")}))
}

fn permitted(permission: HookPermission) -> HookOutcome {
    HookOutcome { permission: Some(permission), ..HookOutcome::default() }
}

#[tokio::test]
async fn exit_2_blocks_and_other_failures_only_warn() {
    for (command, expected) in [
        ("echo chatter; echo more >&2", HookOutcome::default()),
        ("echo no >&2; exit 2", blocked("no")),
        (r#"echo '{"decision": "approve"}'; echo no >&2; exit 2"#, blocked("no")),
        (r#"echo '{"decision": "block", "reason": "no"}'; exit 2"#, blocked("no")),
        ("exit 2", blocked("The PreToolUse hook `exit 2` objected, and gave no reason.")),
        (
            "echo a. >&2; exit 1",
            noticed("The PreToolUse hook `echo a. >&2; exit 1` failed (exit status: 1): a."),
        ),
        ("kill -9 $$", noticed("The PreToolUse hook `kill -9 $$` failed (signal: 9 (SIGKILL)).")),
    ] {
        assert_eq!(Project::with("PreToolUse", json!({"command": command})).before_ls().await, expected);
    }
}

#[tokio::test]
async fn the_strictest_decision_wins_in_any_of_its_forms() {
    let ask = permitted(HookPermission::Ask("I ask".into()));
    let rewrite = specific(json!({"permissionDecision": "allow", "updatedInput": {"command": "x"}}));
    let both =
        json!({"decision": "block", "reason": "old", "hookSpecificOutput": {"permissionDecision": "allow"}});
    for (answers, expected) in [
        (vec![decided("allow")], permitted(HookPermission::Allow)),
        (vec![r#"{"decision": "approve"}"#.into()], permitted(HookPermission::Allow)),
        (vec![decided("allow"), decided("ask")], ask.clone()),
        (vec![decided("ask"), decided("allow")], ask),
        (vec![decided("deny"), rewrite, both.to_string()], blocked("I deny\nold")),
        (vec![format!("checking\n{}", decided("deny"))], blocked("I deny")),
        (vec![format!("\u{feff}{}\r\n", decided("deny"))], blocked("I deny")),
    ] {
        assert_eq!(answering("PreToolUse", &answers).before_ls().await, expected);
    }
}

#[tokio::test]
async fn a_permission_request_can_be_answered() {
    let input = json!({"command": "ls"});
    let request =
        Occasion::PermissionRequest { tool: "run_command", call_id: "c", input: input.as_object().unwrap() };
    let update = json!({"command": "ls -l"});
    for (decision, expected) in [
        (
            json!({"behavior": "allow", "updatedInput": update}),
            HookOutcome { updated_input: update.as_object().cloned(), ..permitted(HookPermission::Allow) },
        ),
        (json!({"behavior": "deny", "message": "no"}), blocked("no")),
        (
            json!({"behavior": "deny", "message": "no", "interrupt": true}),
            HookOutcome { stop: Some("no".into()), ..blocked("no") },
        ),
    ] {
        let project = answering("PermissionRequest", &[specific(json!({"decision": decision}))]);
        assert_eq!(project.run(request).await, expected);
    }
}

#[tokio::test]
async fn an_answer_that_cannot_be_used_is_a_failure() {
    for (answer, cause) in [
        (r#"{"decision": "block""#.to_owned(), "it starts like JSON but is not; print one JSON object"),
        (decided("never"), "\"never\" is no decision; use allow, ask, deny or block"),
        (
            specific(json!({"permissionDecision": "allow", "updatedInput": "x"})),
            "`updatedInput` must be an object",
        ),
    ] {
        let notice = format!("The PreToolUse hook `cat 0` gave an answer that cannot be used: {cause}.");
        assert_eq!(answering("PreToolUse", &[answer]).before_ls().await, noticed(&notice));
    }
}

#[tokio::test]
async fn context_is_gathered_in_order_up_to_a_cap() {
    let answers =
        ["plain\n".into(), specific(json!({"additionalContext": "json"})), "語".repeat(9000), "late".into()];
    let context = vec!["plain".into(), "json".into(), "語".repeat(3323) + "\n[The rest was cut.]"];
    let expected = HookOutcome { context, ..HookOutcome::default() };
    assert_eq!(answering("UserPromptSubmit", &answers).run(PROMPT).await, expected);
    assert_eq!(
        answering("SessionStart", &answers).run(Occasion::SessionStart { source: "startup" }).await,
        expected
    );
}

#[tokio::test]
async fn a_hook_can_end_the_turn_and_speak_to_the_user() {
    let answer = json!({"continue": false, "stopReason": "enough", "systemMessage": "a\x1b[2J"}).to_string();
    let expected = HookOutcome { stop: Some("enough".into()), ..noticed("a␛[2J") };
    assert_eq!(answering("PreToolUse", &[answer.clone(), decided("allow")]).before_ls().await, expected);
    assert_eq!(answering("Interrupt", &[answer]).run(Occasion::Interrupt).await, noticed("a␛[2J"));
}

#[tokio::test]
async fn what_a_block_and_a_closed_failure_do_depends_on_the_event() {
    for (event, occasion, can_block, closes) in [
        ("UserPromptSubmit", PROMPT, true, true),
        ("Stop", STOP, true, false),
        ("SessionStart", Occasion::SessionStart { source: "resume" }, false, false),
        ("SessionEnd", Occasion::SessionEnd { reason: "other" }, false, false),
        ("Interrupt", Occasion::Interrupt, false, false),
    ] {
        let outcome = Project::with(event, json!({"command": "echo no >&2; exit 2"})).run(occasion).await;
        assert_eq!(outcome, if can_block { blocked("no") } else { noticed("no") });

        let twice = json!([{"command": "exit 1"}, {"command": "exit 1", "fail_closed": true}]);
        let notice = format!("The {event} hook `exit 1` failed (exit status: 1).");
        let block = closes.then(|| format!("{notice} It is set to block when it fails."));
        assert_eq!(
            Project::with(event, twice).run(occasion).await,
            HookOutcome { block, ..noticed(&notice) }
        );
    }
}

#[tokio::test]
async fn changed_arguments_come_back_whole_and_in_one_spelling() {
    let updated = async |tool, input, changes: Value| {
        let answers = [changes, json!({})].map(|changes| specific(json!({"updatedInput": changes})));
        json!(answering("PreToolUse", &answers).before(tool, input).await.updated_input)
    };
    let command = json!({"cmd": "a", "script": "b", "timeout": 9, "escalate": "network", "workdir": "x"});
    assert_eq!(
        updated("run_command", command.clone(), json!({"command": "c", "timeout": 9000})).await,
        json!({"command": "c", "timeout": 9, "escalate": "network", "cwd": "x"})
    );
    assert_eq!(
        updated("run_command", command.clone(), json!({"timeout": 1500, "escalate": null})).await,
        json!({"command": "a", "timeout_ms": 1500, "cwd": "x"})
    );
    assert_eq!(updated("run_command", command, json!({"command": "a"})).await, Value::Null);
    for spelling in ["file_path", "path"] {
        assert_eq!(
            updated("write_file", json!({"path": "a", "text": "t"}), json!({spelling: "/b"})).await,
            json!({"file_path": "/b", "content": "t"})
        );
    }
    assert_eq!(updated("mcp__s__t", json!({"a": 1, "b": 2}), json!({"b": 3})).await, json!({"a": 1, "b": 3}));
}

#[tokio::test]
async fn a_denial_is_not_lost_to_half_a_character_or_a_flood() {
    let answer = r#"printf %s '{"decision": "block", "reason": "no\ud83d"}'"#;
    let project = Project::with("PreToolUse", json!({"command": answer}));
    assert_eq!(project.before_ls().await, blocked("no\u{fffd}"));

    let flood = format!("yes | head -c 5000000; {answer}");
    let project = Project::with("PreToolUse", json!({"command": flood, "fail_closed": true}));
    assert!(project.before_ls().await.block.unwrap().contains("longer than 4 MiB"));
}
