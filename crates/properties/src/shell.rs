//! Shell commands. They are only parsed and judged, and none is run.

use std::sync::LazyLock;

use prill_config::{Config, Home};
use prill_policy::{Call, Policy, Ruling};
use prill_protocol::Effect;
use serde_json::json;

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let rules = json!([{"tool_name": "run_command", "pattern": "touch *", "action": "deny"}]);
    let config = Config {
        settings: serde_json::from_value(json!({"approval": {"rules": rules}})).unwrap(),
        home: Home::at("/nonexistent/.prill"),
        env: [("HOME", "/nonexistent")].into_iter().collect(),
        cwd: "/nonexistent/project".into(),
        project: "/nonexistent/project".into(),
        ..Config::default()
    };
    Policy::new(&config).0
});

/// No text hides a denied command on the line before or after it, or inside `bash -c`. Quoted text is data.
pub fn shell(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (ruling, quoted) = (judge(&text), format!("'{}'", text.replace('\'', r"'\''")));
    assert!(matches!(judge(&format!("touch m\n{text}")), Ruling::Deny(_)));
    match ruling {
        // A here-document may go on to the end, and a function may take the name.
        Ruling::Allow if !text.replace("\\\n", "").contains("<<") && !text.contains("touch") => {
            assert_ne!(judge(&format!("{text}\n\ntouch m")), Ruling::Allow);
        }
        Ruling::Deny(_) => assert_ne!(judge(&format!("bash -c -- {quoted}")), Ruling::Allow),
        _ => {}
    }
    if !text.contains(|c: char| c.is_control() && !c.is_whitespace()) {
        assert_eq!(judge(&format!("echo {quoted}")), Ruling::Allow);
    }
}

fn judge(command: &str) -> Ruling {
    let effect = &Effect::Command { command: command.into(), background: false };
    let call = Call { tool: "run_command", effect, leaves_sandbox: None, is_covered: true };
    POLICY.rule_on(&call)
}
