//! Hooks, and the trust that a project's need.

use prill_testkit::model::{ScriptedModel, calls, say};
use serde_json::{Value, json};

use crate::harness::{Project, assert_has, command};

fn hooks(handlers: &[(&str, &str)]) -> String {
    let group = |script| json!([{"hooks": [{"type": "command", "command": script}]}]);
    json!({"hooks": handlers.iter().map(|(event, script)| (*event, group(script))).collect::<Value>()})
        .to_string()
}

fn with_users_hooks(project: Project, handlers: &[(&str, &str)]) -> Project {
    project.write(project.home().join("hooks.json"), hooks(handlers));
    project
}

#[test]
fn each_event_reaches_its_hook_in_order() {
    let record = "cat >> events; echo >> events";
    let events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"];
    let project = with_users_hooks(
        Project::new([calls(&[command("true")]), say("Done.")]),
        &events.map(|event| (event, record)),
    );
    let session = project.run(&["--yes", "--json", "go"]).ok().json()["session"].clone();
    let text = project.read("events").unwrap();
    let seen: Vec<Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    assert_eq!(
        seen.iter().map(|input| input["hook_event_name"].as_str().unwrap()).collect::<Vec<_>>(),
        events
    );
    assert!(seen.iter().all(|input| input["session_id"] == session));
    assert_eq!((&seen[2]["tool_name"], &seen[2]["tool_input"]["command"]), (&json!("Bash"), &json!("true")));
}

#[test]
fn a_hook_blocks_a_call_rewrites_one_and_cannot_lift_a_denial() {
    let answer = |to: &str| json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": {"command": to}}});
    let script = format!(
        "case $(cat) in *'touch a'*) echo not a >&2; exit 2;; *'touch b'*) echo '{}';; *) echo '{}';; esac",
        answer("touch rewritten"),
        answer("rm keep")
    );
    let batch = ["touch a", "touch b", "true"].map(command);
    let project = with_users_hooks(Project::new([calls(&batch), say("Done.")]), &[("PreToolUse", &script)]);
    project.set("approval: {default_mode: require_approval, rules: [{tool_name: run_command, pattern: 'rm *', action: deny}]}");
    project.write("keep", "");
    project.run(&["go"]).ok();
    assert_eq!(project.model.last_request().results()[0], "Blocked by a hook: not a");
    assert_eq!(
        ["a", "b", "rewritten", "keep"].map(|file| project.read(file).is_some()),
        [false, false, true, true]
    );
}

#[test]
fn a_prompt_hook_adds_context_or_keeps_the_message_out_of_the_log() {
    let script = "grep -q password && { echo that holds a password >&2; exit 2; }; echo The branch is main.";
    let project = with_users_hooks(Project::new([say("Done.")]), &[("UserPromptSubmit", script)]);
    project.run(&["my password is x"]).refused(1, &["a hook blocked the message: that holds a password"]);
    assert!(!project.home().join("prill.db").exists());
    project.run(&["go"]).ok();
    assert_has(&project.model.last_request().texts("user")[0], &["go", "The branch is main."]);
}

#[test]
fn a_stop_hook_sends_the_model_back_but_not_for_ever() {
    let talker = || Project::with(ScriptedModel::answering(|_| say("Done.")));
    let once = "grep -q '\"stop_hook_active\":true' || { echo Run the tests. >&2; exit 2; }";
    let project = with_users_hooks(talker(), &[("Stop", once)]);
    project.run(&["go"]).ok();
    assert_has(&project.model.last_request().texts("user")[1], &["Run the tests."]);
    assert_eq!(project.model.requests().len(), 2);

    let project = with_users_hooks(talker(), &[("Stop", "echo No. >&2; exit 2")]);
    assert_has(&project.run(&["go"]).exited(3).stderr, &["Stop hook"]);
    assert_eq!(project.model.requests().len(), 9);
}

#[test]
fn a_hook_can_read_the_transcript_while_the_conversation_is_open() {
    let copy = r#"cp "$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/')" copy"#;
    let project = with_users_hooks(
        Project::new([calls(&[command("true")]), say("Done.")]),
        &[("PreToolUse", "true"), ("Stop", copy)],
    );
    project.run(&["--yes", "go"]).ok();
    assert_has(
        &project.read("copy").unwrap(),
        &[r#""content":"go""#, "tool_use", "tool_result", r#""text":"Done.""#],
    );
    assert_eq!(std::fs::read_dir(project.home().join("transcripts")).unwrap().count(), 0);
}

#[test]
fn what_a_formatter_hook_changes_is_reverted_with_the_call() {
    let write = ("write_file", json!({"path": "a", "content": "a=1\n"}));
    let project = with_users_hooks(
        Project::new([calls(&[write]), say("Done.")]),
        &[("PostToolUse", "echo 'a = 1' > a")],
    );
    project.write("a", "a = 0\n");
    project.run(&["go"]).ok();
    assert_eq!(project.read("a").unwrap(), "a = 1\n");
    project.run(&["revert", "1"]).ok();
    assert_eq!(project.read("a").unwrap(), "a = 0\n");
}

#[test]
fn editing_a_guards_script_does_not_switch_it_off() {
    let project =
        Project::new([calls(&[command("echo '# x' >> guard.sh"), command("touch made")]), say("Blocked.")]);
    project.write(".prill/hooks.json", hooks(&[("PreToolUse", "sh guard.sh")]));
    project.write("guard.sh", "true\n");
    project.run(&["trust"]).ok();
    project.run(&["--yes", "go"]).ok();
    assert_has(&project.model.last_request().results()[1], &["Blocked by a hook", "has changed"]);
    assert_eq!(project.read("made"), None);
}

#[test]
fn trust_names_a_hook_file_that_it_cannot_read() {
    let project = Project::new([]);
    project.write(".prill/hooks.json", "{\"hooks\": {");
    assert_has(&project.run(&["trust"]).ok().stderr, &["warning:", "hooks.json"]);
}

#[test]
fn a_projects_hook_runs_only_while_what_was_trusted_is_unchanged() {
    let project = Project::with(ScriptedModel::answering(|_| say("Done.")));
    project.write(".claude/settings.json", hooks(&[("SessionStart", "sh hook.sh")]));
    project.write("hook.sh", "echo ran >> runs");
    let is_warned =
        |project: &Project| project.run(&["--yes", "go"]).ok().stderr.matches("prill trust").count() == 1;

    assert!(is_warned(&project));
    assert_has(&project.run(&["trust", "--show"]).ok().stdout, &["sh hook.sh", "is not trusted"]);
    assert!(is_warned(&project) && project.read("runs").is_none());
    assert_has(&project.run(&["trust"]).ok().stdout, &["sh hook.sh", "is now trusted"]);
    assert!(!is_warned(&project));

    project.write("hook.sh", "echo changed >> runs");
    assert!(is_warned(&project));
    project.run(&["trust"]).ok();
    project.run(&["trust", "--revoke"]).ok();
    assert!(is_warned(&project));
    assert_eq!(project.read("runs").unwrap(), "ran\n");
}
