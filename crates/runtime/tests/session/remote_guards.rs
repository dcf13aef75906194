//! The user's hooks and the project's settings, in a remote workspace.

use std::os::unix::fs::symlink;

use prill_protocol::Decision;
use prill_testkit::model::{ScriptedModel, call, say};
use prill_testkit::{Response, Scratch};
use serde_json::{Value, json};

use crate::peer::{Peer, reasons_to_ask};
use crate::remote::{REFUSE, run};

fn read(path: &str) -> Response {
    call("read_file", json!({"path": path}))
}

fn write(path: &str) -> Response {
    call("write_file", json!({"path": path, "content": "x"}))
}

fn with_secret() -> Peer {
    let peer = Peer::new("ssh://box");
    peer.disk.write("vault/key", "hush");
    symlink("vault", peer.disk.project().join("docs")).unwrap();
    peer
}

fn before_tools(hooks: Value) -> String {
    format!("hooks: {}", json!({"PreToolUse": hooks}))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_guard_hook_blocks_commands_and_paths_also_through_the_peers_links() {
    let peer = with_secret();
    let settings = before_tools(json!([
        {"if": "Bash(touch *)", "command": "echo no touching >&2; exit 2"},
        {"if": "Edit(/vault/**)", "command": "echo no writing >&2; exit 2"},
        {"matcher": "Read", "command": r#"! grep -qF "$PRILL_PROJECT_DIR/vault/" || { echo no reading >&2; exit 2; }"#},
    ]));
    let replies = [
        run("touch made"),
        write("docs/new"),
        read("x/../vault/key"),
        read("docs/key"),
        write("free"),
        say("."),
    ];
    let mut driver = peer.driver(ScriptedModel::new(replies), &settings).await;
    driver.deciding("go", Decision::Allow).await;
    let blocked =
        ["touching", "writing", "reading", "reading"].map(|it| format!("Blocked by a hook: no {it}"));
    assert_eq!(driver.model.last_request().results()[..4], blocked);
    assert_eq!(
        ["made", "vault/new", "free"].map(|name| peer.disk.read(name).is_some()),
        [false, false, true]
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_hook_gets_no_path_that_opens_here_and_may_answer_with_an_address() {
    let (peer, marks) = (with_secret(), Scratch::default());
    let answer = r#"{"hookSpecificOutput": {"updatedInput": {"file_path": "%s/moved"}}}"#;
    let seen = marks.project().join("seen");
    let command = format!("{{ cat; ls -A; }} >{}; printf '{answer}' \"$PRILL_PROJECT_DIR\"", seen.display());
    let settings = before_tools(json!([{"command": command}]));
    let mut driver = peer.driver(ScriptedModel::new([write("f"), say(".")]), &settings).await;
    driver.scratch.write("near", "");
    driver.deciding("go", Decision::Allow).await;

    let seen: Value = serde_json::from_str(&marks.read("seen").unwrap()).unwrap();
    let address = format!("ssh://box{}", peer.disk.project().display());
    assert_eq!((&seen["cwd"], &seen["tool_input"]["file_path"]), (&json!(address), &json!(address + "/f")));
    assert_eq!((peer.disk.read("f"), peer.disk.read("moved")), (None, Some("x".into())));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_hooks_yes_to_a_link_is_no_yes_to_where_it_leads() {
    let peer = with_secret();
    let allow = r#"echo '{"hookSpecificOutput": {"permissionDecision": "allow"}}'"#;
    let hooks = before_tools(json!(
        ["docs", "notes"].map(|it| json!({"if": format!("Edit(/{it}/**)"), "command": allow}))
    ));
    let settings = format!("approval: {{default_mode: require_approval}}\n{hooks}");
    let mut driver =
        peer.driver(ScriptedModel::new([write("notes/a"), write("docs/a"), say(".")]), &settings).await;
    assert_eq!(reasons_to_ask(&driver.deciding("go", REFUSE).await).len(), 1);
    assert_eq!((peer.disk.read("notes/a"), peer.disk.read("vault/a")), (Some("x".into()), None));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_projects_settings_tighten_the_guards() {
    let peer = with_secret();
    peer.disk.write("deep/a.pem", "hush");
    peer.disk.write(
        ".prill/config.yaml",
        "approval: {default_mode: require_approval,\n  \
         rules: [{pattern: 'vault/*', action: deny}, {pattern: 'touch *', action: deny}]}\n\
         sandbox: {hide: ['*.pem']}\nweb: {enabled: false}",
    );
    let model = ScriptedModel::new([
        run("touch a"),
        run("mkdir b"),
        read("docs/key"),
        read("deep/a.pem"),
        write("f"),
        say("."),
    ]);
    let mut driver = peer.driver(model, "approval: {rules: [{pattern: 'mkdir *', action: deny}]}").await;
    let events = driver.deciding("go", Decision::Allow).await;
    let request = driver.model.last_request();
    let results = request.results();
    assert!(results[0].starts_with("Refused: the rule `deny touch *`"), "{results:?}");
    assert!(results[1].starts_with("Refused: the rule `deny mkdir *`"), "{results:?}");
    assert!(!results.concat().contains("hush"), "{results:?}");
    assert_eq!(reasons_to_ask(&events).len(), 1, "{events:?}");
    assert!(!request.tool_names().iter().any(|name| name.starts_with("web")));
    assert!(!format!("{events:?}").contains("were ignored"), "{events:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_projects_settings_loosen_nothing_and_their_faults_are_shown() {
    let peer = with_secret();
    peer.disk.write(
        ".prill/config.yaml",
        "approval: {default_mode: allow, rules: [{tool_name: write_file, action: allow},\n  \
         {tool_name: run_command, pattern: touch a, action: require_approval}]}\n\
         sandbox: {mode: 'off', network: 3}\napp: {model: other}",
    );
    let settings = "approval: {default_mode: require_approval, rules: [{pattern: 'touch *', action: deny}]}";
    let mut driver = peer.driver(ScriptedModel::new([run("touch a"), write("f"), say(".")]), settings).await;
    let events = driver.deciding("go", REFUSE).await;
    assert!(driver.model.last_request().results()[0].starts_with("Refused: the rule"));
    assert_eq!((reasons_to_ask(&events).len(), peer.disk.read("f")), (1, None));
    let shown = format!("{events:?}");
    for text in [
        "app.model",
        "approval.default_mode",
        "approval.rules",
        "sandbox.mode",
        "could outrank",
        "config.yaml:3",
    ] {
        assert!(shown.contains(text), "{text}: {shown}");
    }
}
