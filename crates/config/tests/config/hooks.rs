use serde_json::{Value, json};

use crate::{Machine, PROJECT, USER};

const OWN: &str = "user/.prill/hooks.json";

fn stop(command: &str) -> String {
    json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}).to_string()
}

fn commands(machine: &Machine) -> Vec<String> {
    machine.load().0.hooks.into_iter().map(|hook| hook.command).collect()
}

#[test]
fn the_hooks_of_every_file_add_up_with_the_users_first() {
    let names = [
        USER,
        OWN,
        "repo/extra.yaml",
        PROJECT,
        "repo/.prill/hooks.json",
        "repo/.claude/settings.json",
        "repo/.claude/settings.local.json",
        "repo/.codex/hooks.json",
    ];
    let machine = names.iter().fold(Machine::new(), |machine, name| machine.file(name, stop(name)));
    let machine = machine.extra("extra.yaml");
    assert_eq!(commands(&machine), names[..3]);
    let machine = machine.trusted();
    assert_eq!(commands(&machine), names);
    let inspected = machine.config().inspect().into_iter().filter(|value| value.key == "hooks.Stop");
    assert_eq!(inspected.map(|value| value.value).collect::<Value>(), json!(names));

    let machine = machine.file(names[6], r#"{"disableAllHooks": true}"#).trusted();
    assert_eq!(commands(&machine), [&names[..5], &names[7..]].concat());
}

#[test]
fn a_hook_may_be_written_short_or_in_full() {
    let machine = Machine::with_settings(
        "hooks:
  Interrupt: {command: true}
  Notification: [{command: never}]
  PreToolUse:
    - matcher: Edit|Write
      hooks:
        - {command: a b, args: ['${CLAUDE_PROJECT_DIR}/x', \"it's\", 1], timeout: 0.5, fail_closed: yes}
        - {command: b, if: Edit(*.rs), async: true, statusMessage: Checking}",
    )
    .file(OWN, r#"{"Stop": [{"matcher": "*", "command": "c", "onFailure": "block"}]}"#);
    let shown = machine.config().hooks.into_iter().map(|hook| {
        let (command, timeout) = (machine.short(&hook.command), hook.timeout.as_secs_f64());
        json!([hook.event, hook.matcher, hook.condition, command, timeout, hook.fail_closed, hook.is_async])
    });
    let expected = json!([
        ["Interrupt", null, null, "true", 3.0, false, false],
        ["PreToolUse", "Edit|Write", null, r"'a b' repo/x 'it'\''s' 1", 0.5, true, false],
        ["PreToolUse", "Edit|Write", "Edit(*.rs)", "b", 600.0, false, true],
        ["Stop", null, null, "c", 600.0, true, false],
    ]);
    assert_eq!(shown.collect::<Value>(), expected);
}

#[test]
fn a_broken_hook_or_file_is_a_named_warning_and_the_rest_is_read() {
    let handlers = json!([
        {"type": "prompt", "prompt": "p"}, {}, {"command": "x", "timeout": -1}, {"command": ["x"]},
        {"command": "x", "matcher": "(?!Read)"}, {"command": "kept", "failClosed": true},
    ]);
    let machine = Machine::new()
        .file(OWN, json!({"hooks": {"PreToolUze": [], "Stop": [{"hooks": handlers}]}}).to_string())
        .file("repo/.prill/hooks.json", "[]")
        .file("repo/.claude/settings.json", "{\n\"hooks\": {:}}")
        .file("private", stop("secret"))
        .link("repo/.claude/settings.local.json", "private")
        .fifo("repo/.codex/hooks.json");
    let skipped = |reason| format!("{OWN}: a `Stop` hook was skipped: {reason}");
    let expected = [
        format!("{OWN}: the unknown hook event `PreToolUze` was ignored; the nearest known event is `PreToolUse`"),
        skipped("its type is `prompt`; prill runs only `command` hooks"),
        skipped("it has no `command`; give it one"),
        skipped("its `timeout` must be a positive number of seconds"),
        skipped("its `command` is a list or a map; give it one value"),
        skipped("its `matcher` is not a regular expression that prill reads (look-around is not supported); change it"),
        format!("{OWN}: `failClosed` in a `Stop` hook was ignored; the nearest known key is `fail_closed`"),
        "repo/.claude/settings.local.json: it is a link that leads out of the project, so it was skipped; copy the file in".into(),
        "repo/.prill/hooks.json: its hooks were skipped; write it as `{\"hooks\": {…}}`".into(),
        "repo/.claude/settings.json:2: this is not valid JSON, so the file's hooks were skipped; check the commas and quotes here".into(),
        "repo/.codex/hooks.json: it is not a regular file; put a text file in its place".into(),
    ];
    assert_eq!(machine.load().1, expected.map(|problem| format!("Warning {problem}.")));
    assert_eq!(commands(&machine), ["kept"]);
}

#[test]
fn the_number_of_hooks_is_bounded() {
    let (config, problems) =
        Machine::new().file(OWN, json!({"Stop": vec![json!({"command": "x"}); 999]}).to_string()).load();
    let reason = "a `Stop` hook was skipped: a file may have 200 hooks; join some into one script";
    assert_eq!((config.hooks.len(), problems), (200, vec![format!("Warning {OWN}: {reason}.")]));
}

#[test]
fn a_hook_file_may_have_comments_and_trailing_commas() {
    let text = "// Mine.\n{\"hooks\": {\"Stop\": [{\"command\": \"a // b\",},],},}";
    let machine = Machine::new().file("user/.prill/hooks.json", text);
    assert_eq!(commands(&machine), ["a // b"]);
}
