use std::os::unix::fs::symlink;

use prill_hooks::{HookEvent, HookOutcome, Occasion};
use serde_json::{Value, json};

use crate::{PROMPT, Project, STOP, blocked};

fn seen(project: &Project) -> Value {
    project.take("seen").map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
}

#[tokio::test]
async fn each_event_has_its_fields() {
    let arguments = json!({"command": "ls"});
    let (tool, call_id, input) = ("run_command", "c1", arguments.as_object().unwrap());
    let call = |more: Value| {
        let mut call = json!({"tool_name": "Bash", "tool_input": input, "tool_use_id": "c1", "prill_tool_name": "run_command"});
        call.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        call
    };
    let after = |is_error| Occasion::PostToolUse { tool, call_id, input, output: "a", is_error };
    let response = json!({"success": true, "output": "a", "stdout": "a", "stderr": "", "interrupted": false});
    for (event, occasion, mut expected) in [
        ("SessionStart", Occasion::SessionStart { source: "resume" }, json!({"source": "resume"})),
        ("SessionEnd", Occasion::SessionEnd { reason: "other" }, json!({"reason": "other"})),
        ("UserPromptSubmit", PROMPT, json!({"prompt": "Hello"})),
        ("PreToolUse", Occasion::PreToolUse { tool, call_id, input }, call(json!({}))),
        ("PermissionRequest", Occasion::PermissionRequest { tool, call_id, input }, call(json!({}))),
        ("PostToolUse", after(false), call(json!({"tool_response": response}))),
        ("PostToolUseFailure", after(true), call(json!({"error": "a"}))),
        ("Stop", STOP, json!({"stop_hook_active": true, "last_assistant_message": "Done"})),
        ("Interrupt", Occasion::Interrupt, json!({})),
    ] {
        let common = json!({
            "session_id": "s1", "transcript_path": null, "cwd": "ROOT/sub", "hook_event_name": event,
            "model": "m", "permission_mode": "default",
        });
        expected.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        let project = Project::with(event, json!({"command": "cat > seen"}));
        assert_eq!(project.run(occasion).await, HookOutcome::default());
        assert_eq!(seen(&project), expected);
    }
}

#[tokio::test]
async fn a_script_sees_what_the_tool_will_use_however_it_was_spelt() {
    let project = Project::with("PreToolUse", json!({"command": "cat > seen"}));
    symlink("../.env", project.root.join("sub/link")).unwrap();
    symlink("loop", project.root.join("sub/loop")).unwrap();
    let cases = json!([
        ["run_command", {"Cmd": "rm x", "code": "ls", "command": null}, "Bash", {"command": "rm x"}],
        ["run_command", {"command": ["bash", "-lc", "rm x"], "timeout": "2"}, "Bash", {"command": "rm x", "timeout": 2000}],
        ["run_command", {"script": ["rm", "a b"], "timeout_ms": 50, "background": "yes"},
            "Bash", {"command": "rm 'a b'", "timeout": 50, "run_in_background": true}],
        ["read_file", {"file_path": "harmless", "PATH": "x/../../.env", "start_line": 2},
            "Read", {"file_path": "ROOT/.env", "offset": 2}],
        ["read_file", {"path": "loop"}, "Read", {"file_path": "ROOT/sub/loop"}],
        ["write_file", {"targetFile": "link", "data": {"a": 1}},
            "Write", {"file_path": "ROOT/.env", "content": "{\n  \"a\": 1\n}\n"}],
        ["edit_file", {"file": 7, "oldText": "a", "replace": 1, "all": true},
            "Edit", {"file_path": "ROOT/sub/7", "old_string": "a", "new_string": "1", "replace_all": true}],
        ["delete_file", {"path": "./link"}, "Write", {"file_path": "ROOT/sub/link", "content": ""}],
        ["list_files", {"glob": "*.rs", "dir": ".."}, "Glob", {"pattern": "*.rs", "path": "ROOT"}],
        ["search", {"query": "a", "include": "*.rs", "ignore_case": true}, "Grep", {"pattern": "a", "glob": "*.rs", "-i": true}],
        ["mcp__s__t", {"path": "a", "content": 1}, "mcp__s__t", {"path": "a", "content": 1}],
    ]);
    for case in cases.as_array().unwrap() {
        project.before(case[0].as_str().unwrap(), case[1].clone()).await;
        let seen = seen(&project);
        assert_eq!([&seen["tool_name"], &seen["tool_input"]], [&case[2], &case[3]]);
    }
}

#[tokio::test]
async fn a_matcher_takes_their_names_and_ours() {
    let tools = ["run_command", "read_file", "write_file", "edit_file", "delete_file", "mcp__git__push"];
    for (matcher, expected) in [
        ("Bash", &tools[..1]),
        ("run_command, Read", &tools[..2]),
        ("Edit|MultiEdit|Write", &tools[2..5]),
        ("^apply_patch$", &tools[2..5]),
        ("mcp__git__.*", &tools[5..]),
        ("mcp__git", &[]),
        ("*", &tools),
        ("", &tools),
    ] {
        let project = Project::with("PreToolUse", json!({"matcher": matcher, "command": "exit 2"}));
        for tool in tools {
            let ran = project.before(tool, json!({})).await.block.is_some();
            assert_eq!(ran, expected.contains(&tool), "{matcher} {tool}");
        }
    }
    let project = Project::with("SessionStart", json!({"matcher": "resume", "command": "echo back"}));
    assert_eq!(project.run(Occasion::SessionStart { source: "resume" }).await.context, ["back"]);
    assert_eq!(project.run(Occasion::SessionStart { source: "startup" }).await, HookOutcome::default());
}

#[tokio::test]
async fn a_condition_narrows_a_hook() {
    for (rule, tool, matching, others) in [
        (
            "Bash(git push *)",
            "run_command",
            &["git push", "a && X=1 git push -f", "echo $(git push)"][..],
            &["git pushx", "echo git push"][..],
        ),
        ("Bash(npm test:*)", "run_command", &["npm test -- a"], &["npm i"]),
        ("Bash(ls)", "run_command", &["ls", "a\nls | b"], &["ls -l"]),
        ("Edit(*.ts)", "write_file", &["a.ts", "b/a.ts"], &["a.tsx"]),
        ("Edit(/sub/**/x)", "edit_file", &["x", "a/b/x"], &["../x", "ax"]),
        ("Read", "read_file", &["a"], &[]),
        ("Read(*)", "edit_file", &[], &["a"]),
        ("mcp__git", "mcp__git__push", &["a"], &[]),
    ] {
        let project = Project::with("PreToolUse", json!({"if": rule, "command": "exit 2"}));
        for subject in matching.iter().chain(others) {
            let ran =
                project.before(tool, json!({"command": subject, "path": subject})).await.block.is_some();
            assert_eq!(ran, matching.contains(subject), "{rule} {subject}");
        }
    }
}

#[tokio::test]
async fn claudes_hooks_tell_success_from_failure_and_the_others_see_both() {
    let say = |word| json!({"command": format!("echo {word} >&2; exit 2")});
    let claude = json!({"hooks": {"PostToolUse": say("success"), "PostToolUseFailure": say("failure")}});
    let codex = json!({"hooks": {"PostToolUse": say("any")}});
    let project = Project::with_files(&[
        (".claude/settings.json", &claude.to_string()),
        (".codex/hooks.json", &codex.to_string()),
    ]);
    let input = &Default::default();
    let after =
        |is_error| Occasion::PostToolUse { tool: "run_command", call_id: "c", input, output: "", is_error };
    assert_eq!(project.run(after(false)).await, blocked("success\nany"));
    assert_eq!(project.run(after(true)).await, blocked("failure\nany"));

    let hooks = Project::with("PostToolUseFailure", say("failure")).hooks;
    assert_eq!([HookEvent::PostToolUse, HookEvent::PreToolUse].map(|event| hooks.has(event)), [true, false]);
}
