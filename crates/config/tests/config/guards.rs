use prill_config::{Home, SandboxSetting};
use serde_json::json;

use crate::{Machine, USER, settings};

#[test]
fn guards_load_with_their_paths_resolved() {
    let machine = Machine::with_settings(
        "approval: {rules: [{tool_name: shell, pattern: rm *, profile: null, action: require-approval}]}
modes: {active: own, profiles: {own: {tools: read_file}}}
sandbox: {mode: off, writable: ~/cache, hide: [secrets], expose: [/etc/x]}
undo: {max_store_bytes: 10_000_000_000}
shell: {program: zsh}",
    );
    let expected = json!({
        "approval": {"rules": [{"tool_name": "shell", "pattern": "rm *", "action": "require_approval"}]},
        "modes": {"active": "own", "profiles": {"own": {"tools": ["read_file"]}}},
        "sandbox": {
            "mode": "off",
            "writable": [machine.root.join("user/cache")],
            "hide": [machine.root.join("repo/secrets")],
            "expose": ["/etc/x"],
        },
        "undo": {"max_store_bytes": 10_000_000_000_u64},
        "shell": {"program": "zsh"},
    });
    assert_eq!(machine.config().settings, settings(expected));
    assert_eq!(
        machine.set(&["sandbox.mode=read_only"]).config().settings.sandbox.mode,
        SandboxSetting::ReadOnly
    );
}

#[test]
fn a_rule_with_a_fault_is_an_error_and_is_dropped_whole() {
    let (config, problems) = Machine::with_settings(
        "approval:
  rules:
    - {tool_name: shell, patern: git *, action: allow}
    - {tool_name: shell, pattern: [a, b], action: allow}
    - {tool_name: shell}
    - {action: never}
    - {action: deny}",
    )
    .load();
    assert_eq!(config.settings, settings(json!({"approval": {"rules": [{"action": "deny"}]}})));
    let actions = "one of allow, warn, require_approval, deny";
    let expected = [
        "3: `approval.rules.0.patern` is not a key of a rule; the nearest known key is `pattern`".to_owned(),
        "4: `approval.rules.1.pattern` must be text; put the value in quotes".to_owned(),
        format!("5: `approval.rules.2` has no `action`; give it {actions}"),
        format!("6: `approval.rules.3.action` must be {actions}; change it or remove it"),
    ];
    assert_eq!(problems, expected.map(|problem| format!("Error {USER}:{problem}.")));
}

#[test]
fn a_project_has_one_state_folder_however_it_is_reached() {
    let machine = Machine::new().link("alias", "repo");
    let state = |name| Home::at("/h").project_state(&machine.root.join(name));
    assert_eq!(state("alias"), state("repo"));
    assert_ne!(state("other"), state("repo"));
    assert_eq!(
        Home::at("/h").project_state("/".as_ref()).to_str(),
        Some("/h/projects/8a5edab282632443219e051e4ade2d1d")
    );
}
