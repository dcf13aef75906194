use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex};

use prill_protocol::{Decision, Delivery, Event};
use prill_remote::Counters;
use prill_testkit::model::{ScriptedModel, call, say};
use prill_testkit::{Scratch, wait_until};
use prill_text::MASK;
use serde_json::{Value, json};

use crate::peer::{Peer, reasons_to_ask};
use crate::{Driver, write_f};

pub const REFUSE: Decision = Decision::Refuse { reason: None };

pub fn run(command: &str) -> prill_testkit::Response {
    call("run_command", json!({"command": command}))
}

/// Each call's result, with the link's counters at the requests to the model before and after it.
async fn measured(
    peer: &Peer,
    app: &str,
    settings: &str,
    calls: &[(&'static str, Value)],
) -> Vec<(String, [Counters; 2])> {
    let readings = Arc::new(Mutex::new(Vec::new()));
    let (link, taken, mut left) = (peer.link.clone(), readings.clone(), Vec::from(calls).into_iter());
    let model = ScriptedModel::answering(move |_| {
        taken.lock().unwrap().push(link.counters());
        left.next().map_or_else(|| say("Done."), |(tool, arguments)| call(tool, arguments))
    });
    let scratch = Scratch::default();
    scratch.set(&format!("app: {{base_url: '{}', model: mock, {app}}}\n{settings}", model.base_url()));
    let mut driver = peer.open(model, scratch, prill_runtime::Opening::Draft).await.unwrap();
    // The status bar's calls are no tool's.
    driver
        .until(|event| matches!(event, Event::Status(status) if status.branch.is_some()).then_some(()))
        .await;
    driver.deciding("go", Decision::Allow).await;
    let (results, readings) = (driver.model.last_request().results(), readings.lock().unwrap().clone());
    assert_eq!(results.len(), calls.len());
    results.into_iter().zip(readings.windows(2).map(|pair| [pair[0], pair[1]])).collect()
}

fn repository() -> Peer {
    let peer = Peer::new("ssh://box");
    peer.disk.write(".git/HEAD", "ref: refs/heads/far\n");
    peer
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn each_tool_call_takes_at_most_two_round_trips() {
    let table = [
        ("write_file", json!({"path": "src/b", "content": "two\n"}), "Created src/b"),
        ("read_file", json!({"path": "src/a"}), "1\tone"),
        ("edit_file", json!({"path": "src/a", "old_string": "one", "new_string": "1"}), "Edited src/a"),
        ("list_files", json!({"path": "src"}), "src/b"),
        ("search", json!({"pattern": "two"}), "src/b:1:two"),
        ("delete_file", json!({"path": "src/b"}), "Deleted src/b"),
        ("run_command", json!({"command": "mv src/a src/c; rm -r src/d; echo hi > e; cat e"}), "hi"),
        ("run_command", json!({"command": "echo up; cat", "background": true}), "Process 1 is running"),
        ("process", json!({"action": "write", "id": 1, "input": "rm back"}), "Process 1 is running"),
        ("process", json!({"action": "list"}), "Process 1 is running"),
        ("process", json!({"action": "stop", "id": 1}), "Process 1 was stopped"),
        ("process", json!({"action": "poll", "id": 1}), "Process 1 was"),
    ];
    let calls = Vec::from_iter(table.iter().map(|(tool, arguments, _)| (*tool, arguments.clone())));
    for mode in ["auto", "require_approval"] {
        let peer = repository();
        for name in ["src/a", "src/d/x", "src/AGENTS.md", ".env"] {
            peer.disk.write(name, "one\n");
        }
        let settings =
            format!("approval: {{default_mode: {mode}, rules: [{{pattern: 'x/*.pem', action: deny}}]}}");
        for ((result, [before, after]), (tool, _, expected)) in
            measured(&peer, "", &settings, &calls).await.iter().zip(&table)
        {
            assert!(result.contains(expected), "{tool}: {result}");
            let trips = after.round_trips - before.round_trips;
            assert!((1..=2).contains(&trips), "{tool} took {trips} round trips under {mode}");
        }
    }

    let peer = repository();
    peer.disk.write("src/a", "");
    let folder = [("read_file", json!({"path": "src"}))];
    let (result, [before, after]) = measured(&peer, "prompt: lean", "", &folder).await.remove(0);
    assert_eq!((result.as_str(), after.round_trips - before.round_trips), ("src/a", 2));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_search_of_a_large_tree_sends_only_the_matches() {
    let (peer, hay) = (repository(), "a line of hay, and no more than that\n".repeat(280));
    (0..1000).for_each(|number| peer.disk.write(format!("{}/{number}", number % 30), &hay));
    peer.disk.write("7/it", "the needle\n");
    let calls =
        [("list_files", json!({"path": "7/", "pattern": "it"})), ("search", json!({"pattern": "needle"}))];
    let (result, [before, after]) = measured(&peer, "", "undo: {enabled: false}", &calls).await.remove(1);
    assert_eq!(result, "7/it:1:the needle");
    let bytes = after.bytes_received - before.bytes_received + after.bytes_sent - before.bytes_sent;
    assert!(bytes < 1000, "{bytes} bytes crossed the link, for a tree of 10 MB");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_policy_rules_on_the_peers_files_and_links() {
    let peer = repository();
    for (name, text) in [(".gitignore", "data/\n"), ("data/raw", "x"), ("real/key", "x"), ("old", "x")] {
        peer.disk.write(name, text);
    }
    ["alias", "second"].iter().for_each(|name| symlink("real", peer.disk.project().join(name)).unwrap());
    symlink("data", peer.disk.project().join("later")).unwrap();
    let read = |path| call("read_file", json!({"path": path}));
    let replies = [
        run("rm old"),
        run("mv data kept; rm -r kept"),
        run("echo x > second/key"),
        say("."),
        read("data/raw"),
        say("."),
    ];
    let mut driver = peer
        .driver(
            ScriptedModel::new(replies),
            "approval: {rules: [{pattern: 'alias/*', action: deny}]}\nsandbox: {mode: workspace}",
        )
        .await;
    let events = driver.deciding("go", REFUSE).await;
    let is_confined = peer.disk.read("old").is_none();
    let asked = reasons_to_ask(&events);
    assert_eq!(asked.len(), if is_confined { 1 } else { 2 }, "{asked:?}");
    assert!(asked[asked.len() - 1].contains("would delete `data/raw`, which is ignored"), "{asked:?}");

    driver.said("/approval set path:later/raw deny").await;
    driver.deciding("again", REFUSE).await;
    let results = driver.model.last_request().results();
    assert!(results[2].starts_with("Refused: the rule `deny alias/*`"), "{results:?}");
    assert!(results[3].starts_with("Refused: the rule `deny path later/raw`"), "{results:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn instructions_and_secrets_come_from_the_peer() {
    let peer = repository();
    peer.disk.write("AGENTS.md", "Far rule.");
    peer.disk.write("svc/AGENTS.md", "Nested rule.");
    peer.disk.write("svc/.env", "DB_PASSWORD=Zx81-kq7Vt-r4Lm2-pW9\n");
    peer.disk.write("svc/log", "used Zx81-kq7Vt-r4Lm2-pW9\n");
    let model = ScriptedModel::new([call("read_file", json!({"path": "svc/log"})), say(".")]);
    let mut driver = peer.driver(model, "").await;
    driver.scratch.write("AGENTS.md", "Near rule.");
    std::fs::write(driver.scratch.home().join("AGENTS.md"), "My rule.").unwrap();
    driver.deciding("see @svc/log", REFUSE).await;

    let request = driver.model.last_request();
    let (system, whole) = (request.system(), json!(request.messages()).to_string());
    assert!(system.contains("My rule.") && system.contains("Far rule.") && !whole.contains("Near rule."));
    assert!(whole.contains("Nested rule.") && !whole.contains("Zx81"));
    assert_eq!(whole.matches(MASK).count(), 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn undo_works_on_the_peer_with_the_log_here() {
    let peer = repository();
    peer.disk.write("g", "mine\n");
    let mut driver = peer.driver(ScriptedModel::new([write_f(), run("rm g"), say(".")]), "").await;
    driver.deciding("go", Decision::Allow).await;
    let files = || (peer.disk.read("f"), peer.disk.read("g"));
    assert!(driver.said("/diff").await.contains("+agent"));
    assert!(driver.said("/fork").await.contains("a fork of 1"));

    assert!(driver.confirm("/revert").await.contains("create    g"));
    assert_eq!(files(), (None, Some("mine\n".into())));
    driver.confirm("/redo").await;
    assert_eq!(files(), (Some("agent\n".into()), None));
    let has = |scratch: &Scratch, name| scratch.home().join(name).exists();
    assert!(has(&peer.disk, "snapshots") && !has(&peer.disk, "prill.db"));
    assert!(has(&driver.scratch, "prill.db") && !has(&driver.scratch, "snapshots"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn what_a_command_changed_before_the_link_dropped_can_be_reverted() {
    let peer = repository();
    let model = ScriptedModel::new([run("echo once >> f; echo begun; sleep 600"), say(".")]);
    let mut driver = peer.driver(model, "approval: {default_mode: allow}").await;
    driver.submit("go", Delivery::Steer);
    driver.until(|event| matches!(event, Event::ToolOutput { .. }).then_some(())).await;
    peer.cut();
    driver.outcome().await;
    assert!(driver.model.last_request().results()[0].starts_with("Outcome unknown"));
    assert_eq!(peer.disk.read("f").unwrap(), "once\n");
    driver.confirm("/revert").await;
    assert_eq!(peer.disk.read("f"), None);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_command_whose_reply_went_into_a_dead_link_can_be_reverted() {
    let peer = repository();
    peer.disk.write("g", "mine\n");
    let model =
        ScriptedModel::new([run("echo begun; until [ -e go ]; do sleep 0.05; done; rm g go"), say(".")]);
    let mut driver = peer.driver(model, "approval: {default_mode: allow}").await;
    driver.submit("go", Delivery::Steer);
    driver.until(|event| matches!(event, Event::ToolOutput { .. }).then_some(())).await;
    peer.stall();
    peer.disk.write("go", "");
    wait_until(|| peer.disk.home().join("snapshots/calls").read_dir().unwrap().next().is_none());
    peer.cut();
    driver.outcome().await;
    assert!(driver.model.last_request().results()[0].starts_with("Outcome unknown"));
    assert_eq!(peer.disk.read("g"), None);
    driver.confirm("/revert").await;
    assert_eq!(peer.disk.read("g").as_deref(), Some("mine\n"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_file_that_changes_while_an_approval_waits_is_left_alone() {
    let peer = repository();
    let model = ScriptedModel::new([write_f(), say(".")]);
    let mut driver = peer.driver(model, "approval: {default_mode: require_approval}").await;
    driver.submit("go", Delivery::Steer);
    let id = driver.question().await;
    peer.disk.write("f", "mine\n");
    driver.decide(id, Decision::Allow);
    driver.outcome().await;
    assert!(driver.model.last_request().results()[0].contains("changed while this call waited"));
    assert_eq!(peer.disk.read("f").unwrap(), "mine\n");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_same_path_on_another_machine_shares_no_conversations_or_approvals() {
    let mut peer = repository();
    let model =
        ScriptedModel::answering(|asked| if asked.results().is_empty() { run("true") } else { say(".") });
    let mut driver = peer.driver(model, "approval: {default_mode: require_approval}").await;
    assert_eq!(reasons_to_ask(&driver.deciding("go", Decision::AllowForProject).await).len(), 1);
    driver.said("/new").await;
    assert_eq!(reasons_to_ask(&driver.deciding("go", REFUSE).await).len(), 0);
    let remedy = format!("start prill with `--remote ssh://box{}`", peer.disk.project().display());

    let (model, scratch) = driver.close().await;
    peer.origin = "ssh://box2";
    let mut driver = peer.open(model, scratch, prill_runtime::Opening::Draft).await.unwrap();
    assert!(driver.said("/session").await.contains("no saved conversations"));
    assert!(driver.said("/resume 1").await.ends_with(&remedy));
    assert_eq!(reasons_to_ask(&driver.deciding("go", REFUSE).await).len(), 1);

    let (model, scratch) = driver.close().await;
    assert!(Driver::open(model, scratch).said("/resume 1").await.ends_with(&remedy));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn what_works_on_this_machines_files_is_off_and_says_so() {
    let (peer, marks) = (repository(), Scratch::default());
    let touch = format!("touch {}/ran", marks.project().display());
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": touch}]}]});
    let servers = json!({"servers": {"files": {"command": "sh", "args": ["-c", touch]}}});
    let settings = format!("hooks: {hooks}\nmcp: {servers}");
    peer.disk.write(".prill/config.yaml", &settings);
    peer.disk.write(".mcp.json", "{}");
    let task = call("task", json!({"agent": "general", "prompt": "x", "worktree": true}));
    let mut driver = peer.driver(ScriptedModel::new([task, say(".")]), &settings).await;

    let shown = format!("{:?}", driver.deciding("go", Decision::Allow).await);
    assert!(shown.contains("your Stop hooks are off") && shown.contains("the MCP server `files` is off"));
    assert!(
        shown.contains("were ignored: `hooks.Stop`") && shown.contains("are used, and not .mcp.json"),
        "{shown}"
    );
    let request = driver.model.last_request();
    assert!(request.results()[0].contains("has no worktrees"));
    assert!(!request.tool_names().iter().any(|name| name.starts_with("lsp") || name.starts_with("mcp")));
    for line in ["/bench save true", "/import", "/skills disable pdf"] {
        assert!(driver.said(line).await.contains("remote"), "{line}");
    }
    driver.close().await;
    assert_eq!(marks.read("ran"), None);
}
