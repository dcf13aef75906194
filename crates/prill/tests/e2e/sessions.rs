use std::fs;

use prill_testkit::model::{ScriptedModel, call, chunk, say};
use prill_testkit::{Response, Scratch, Server, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{PRILL, Project, assert_has, finish, run, signal};

fn echoing() -> Project {
    Project::with(ScriptedModel::answering(|asked| say(&format!("Reply {}.", asked.texts("user").len()))))
}

fn numbers(listed: &Value) -> Vec<i64> {
    listed.as_array().unwrap().iter().map(|session| session["number"].as_i64().unwrap()).collect()
}

#[test]
fn every_way_of_resuming_extends_the_same_requests() {
    let project = echoing();
    let uuid = project.run(&["new", "--name", "parser", "--json", "start"]).ok().json()["session"].clone();
    let uuid = uuid.as_str().unwrap();
    project.run(&["chat", "-s", "1", "by number"]).ok();
    project.run(&["--session", uuid, "by uuid"]).ok();
    project.run(&["-r", &uuid[..13], "by prefix"]).ok();
    project.run(&["resume", "latest", "by latest"]).ok();
    assert_eq!(project.run_with_input(&["resume"], "1\nby picking\n").ok().stdout, "Reply 6.\n");
    project.model.assert_requests_only_grew();
    assert_has(&project.run(&["list"]).ok().stdout, &["1", uuid, "compatible/mock", "[parser] by picking"]);
}

#[test]
fn new_without_a_message_names_the_conversation_for_later() {
    let project = echoing();
    assert_has(&project.run(&["new", "--name", "later"]).ok().stderr, &["Started conversation 1"]);
    assert_eq!(project.run(&["chat", "-s", "1", "now"]).ok().stdout, "Reply 1.\n");
}

#[test]
fn list_and_latest_keep_to_the_project() {
    let project = echoing();
    project.write("sub/file", "");
    project.write("../other/file", "");
    project.run(&["--cwd", "sub", "here"]).ok();
    project.run(&["--cwd", "../other", "there"]).ok();
    assert_eq!(numbers(&project.run(&["list", "--json"]).ok().json()), [1]);
    assert_eq!(numbers(&project.run(&["list", "--all", "--json"]).ok().json()), [2, 1]);
    assert_has(&project.run(&["show", "latest"]).ok().stdout, &["here"]);
    assert_has(&project.run(&["show", "latest", "--all"]).ok().stdout, &["there"]);
}

#[test]
fn conversations_are_searched_by_words() {
    let project = echoing();
    project.run_with_input(&[], "add a parser\n/new\nmend the Parser\n/new\nother\n").ok();
    assert_eq!(numbers(&project.run(&["list", "--search", "parser", "--json"]).ok().json()), [2, 1]);
    let listed = project.run_with_input(&[], "/session all add\n").ok().stdout;
    assert_eq!(listed.lines().filter(|line| line.contains("mock")).count(), 1, "{listed}");
    assert_has(&listed, &["1", "add a parser"]);
    project.run_with_input(&[], "/resume lexer\n").refused(2, &["no conversation has `lexer`", "`all`"]);
}

#[test]
fn a_long_conversation_resumes_the_same_without_reading_its_start() {
    let steps = [
        ("read_file", json!({"path": "sub/f"})),
        ("todowrite", json!({"todos": ["Mend it"]})),
        ("task", json!({"agent": "explore", "prompt": "Look."})),
        ("create_goal", json!({"objective": "Mend all of it"})),
        ("update_goal", json!({"status": "blocked", "reason": "no key"})),
    ];
    let project = Project::with(ScriptedModel::answering(move |asked| {
        let said = asked.texts("user").pop().unwrap();
        let is_start =
            asked.tool_names().contains(&"create_goal") && asked.texts("user")[0].starts_with("start");
        match steps.get(asked.results().len()).filter(|_| is_start) {
            Some((tool, arguments)) => call(tool, arguments.clone()),
            None if said.starts_with("write") && asked.roles().last() == Some(&"user") => {
                call("write_file", json!({"path": "sub/f", "content": ""}))
            }
            None => say("Done."),
        }
    }));
    project.write("sub/f", "one\n");
    project.write("sub/AGENTS.md", "The nested rule.");
    project.run_with_input(&["-m", "chosen"], "start\nmore\n/compact\n");

    let [marked, whole] = ["prill.db", "whole.db"].map(|name| project.home().join(name));
    let change = |sql: &str| rusqlite::Connection::open(&marked).unwrap().execute_batch(sql).unwrap();
    change(
        r#"WITH RECURSIVE more (id) AS (
               SELECT head + 1 FROM sessions WHERE number = 1 UNION ALL SELECT id + 1 FROM more WHERE id < 2100
           )
           INSERT INTO entries SELECT 1, id, id - 1, 0, '{"kind":"turn_end","status":"completed"}' FROM more;
           UPDATE sessions SET head = 2100 WHERE number = 1"#,
    );
    fs::copy(&marked, &whole).unwrap();
    project.run(&["-r", "1"]).ok();
    change("DROP TRIGGER entries_never_change; UPDATE entries SET record = 'unreadable' WHERE id < 2000");

    let [from_bookmark, from_start] = [marked, whole].map(|database| {
        project.write("sub/f", "one\n");
        let arguments = ["--yes", "-r", "1", "--db", database.to_str().unwrap()];
        let ran = project.run_with_input(&arguments, "/todos\n/goal\n/agents\n/tokens\nwrite\n").ok();
        assert_eq!(project.read("sub/f").unwrap(), "", "the model had read it, so it may write it");
        let request = project.model.requests().into_iter().nth_back(1).unwrap();
        (ran.stdout, request.0.body)
    });
    assert_has(&from_bookmark.0, &["Mend it", "Mend all of it", "no key", "a1", "completed"]);
    assert_eq!(from_bookmark.1["model"], "chosen");
    assert_eq!(from_bookmark, from_start);
}

#[test]
fn a_conversation_is_shown_exported_and_deleted() {
    let project = Project::new([call("run_command", json!({"command": "echo out"})), say("Done.")]);
    project.run(&["--yes", "go"]).ok();
    let markdown = project.run(&["export", "1"]).ok().stdout;
    assert_has(
        &markdown,
        &["## User (turn 1)\n\ngo", "**Call: run_command**", "echo out", "```text\nout\n", "Done."],
    );
    let log = project.run(&["export", "1", "--format", "json"]).ok().json();
    assert_eq!(log["entries"][1]["system"], project.model.last_request().system());
    let atif = project.run(&["export", "1", "--format", "atif"]).ok().json();
    assert_eq!(atif["final_metrics"]["total_prompt_tokens"], 2000);

    project.run(&["delete", "1"]).ok();
    project.run(&["show", "1"]).refused(2, &["no conversation \"1\"", "prill list"]);
}

#[test]
fn the_database_can_be_named_and_looking_creates_none() {
    let project = echoing();
    project.run(&["list"]).ok();
    project.run_with_input(&[], "/help\n").ok();
    project.run(&["--db", "flag.db", "one"]).ok();
    run(project.prill(&["two"]).env("PRILL_DB", "variable.db")).ok();
    assert!(!project.home().join("prill.db").exists());
    assert_has(&project.run(&["--db", "flag.db", "list"]).ok().stdout, &["one"]);
    assert_has(&project.run(&["--db", "variable.db", "list"]).ok().stdout, &["two"]);
}

#[test]
fn without_auto_save_only_what_is_saved_is_kept() {
    let project = echoing();
    project.set("session: {auto_save: false}");
    project.run_with_input(&[], "forgotten\n/new\nbefore\n/save kept\nafter\n").ok();
    assert_eq!(numbers(&project.run(&["list", "--json"]).ok().json()), [1]);
    assert_has(
        &project.run(&["show", "1"]).ok().stdout,
        &["# kept", "before", "Reply 1.", "after", "Reply 2."],
    );
}

#[test]
fn a_resumed_conversation_keeps_its_model_unless_another_is_named() {
    let project = echoing();
    project.run(&["-m", "chosen", "one"]).ok();
    project.run(&["-r", "1", "two"]).ok();
    project.run(&["-r", "1", "-m", "other", "three"]).ok();
    let models: Vec<Value> =
        project.model.requests().iter().map(|asked| asked.0.body["model"].clone()).collect();
    assert_eq!(models, ["chosen", "chosen", "other"]);
    project.model.assert_requests_only_grew();
}

#[test]
fn a_message_for_a_model_that_is_down_never_goes_to_the_default() {
    let project = echoing();
    project.run(&["-m", "ollama/smol", "private words"]).exited(1);
    assert_has(&project.run(&["-r", "latest", "go on"]).exited(1).stderr, &["--model", "Ollama"]);
    project.run_with_input(&[], "/model ollama/smol\nprivate words\n").exited(2);
    assert_eq!(project.model.requests().len(), 0);
}

#[test]
fn a_message_that_its_model_refused_never_goes_to_an_earlier_one() {
    let refusal = || Response::json(400, &json!({"error": {"message": "No."}}));
    let project = Project::new([say("One."), refusal(), say("Two."), refusal(), say("Three."), say("Four.")]);
    project.run(&["-m", "cloud", "public words"]).ok();
    project.run(&["-r", "1", "-m", "local", "private words"]).exited(1);
    project.run(&["-r", "1", "go on"]).ok();
    project.run(&["-r", "1", "--provider", "openai", "with no key"]).exited(2);
    project.run(&["-r", "1", "-m", "local", "more private words"]).exited(1);
    project.run(&["-r", "1", "go on"]).ok();
    let too_small = ["-r", "1", "--set", "app.max_context_tokens=64"];
    project.run_with_input(&too_small, "/model tiny\nwords that do not fit\n").exited(1);
    project.run(&["-r", "1", "go on"]).ok();
    let models = Vec::from_iter(project.model.requests().iter().map(|asked| asked.0.body["model"].clone()));
    assert_eq!(models, ["cloud", "local", "local", "local", "local", "tiny"]);
}

#[test]
fn a_conversation_with_a_discovered_server_resumes_there() {
    let server = Server::start(|request| match request.path.as_str() {
        "/v1/models" => Response::json(200, &json!({"data": [{"id": "found"}]})),
        "/v1/chat/completions" => say("Here."),
        _ => Response::not_found(),
    });
    let scratch = Scratch::default();
    scratch.set(&format!("discovery: {{ports: [{}]}}", server.port()));
    for arguments in [&["one"][..], &["-r", "latest", "two"]] {
        assert_eq!(run(scratch.command(PRILL).args(arguments)).ok().stdout, "Here.\n");
    }
}

#[test]
fn a_file_changed_between_two_runs_is_not_overwritten() {
    let write = call("write_file", json!({"path": "f", "content": "agent\n"}));
    let project = Project::new([call("read_file", json!({"path": "f"})), say("Read."), write, say("Stale.")]);
    project.write("f", "one\n");
    project.run(&["read it"]).ok();
    project.write("f", "one\nthe user's line\n");
    project.run(&["--yes", "-r", "latest", "rewrite it"]).ok();
    assert_eq!(project.read("f").unwrap(), "one\nthe user's line\n");
}

#[test]
fn eight_processes_share_a_new_database() {
    let project = Project::with(ScriptedModel::answering(|asked| match asked.results().len() {
        round @ ..5 => call("run_command", json!({"command": format!("echo {round}")})),
        _ => say("Done."),
    }));
    let children: Vec<_> = (0..8).map(|_| project.prill(&["--yes", "go"]).spawn().unwrap()).collect();
    for child in children {
        assert_eq!(finish(child).ok().stdout, "Done.\n");
    }
    assert_eq!(numbers(&project.run(&["list", "--json"]).ok().json()).len(), 8);
}

#[test]
fn a_second_process_on_one_conversation_is_told_and_can_still_look() {
    let project = Project::new([Response::events(chunk(json!({"content": "So"}))).stall()]);
    let first = project.prill(&["the first message"]).spawn().unwrap();
    wait_until(|| project.model.requests().len() == 1);

    project.run(&["-r", "1", "second"]).refused(1, &["conversation 1 is open in another prill"]);
    project.run(&["delete", "1"]).refused(1, &["open in another prill"]);
    assert!(project.run(&["show", "1"]).ok().stdout.ends_with("## User (turn 1)\n\nthe first message\n"));
    signal(&first, Signal::INT);
    finish(first).exited(130);
}

#[test]
fn a_damaged_database_is_kept() {
    let project = echoing();
    let path = project.home().join("prill.db");
    fs::write(&path, "this was once a database").unwrap();
    project.run(&["go"]).refused(1, &["prill.db is damaged", "--db"]);
    assert_eq!(fs::read_to_string(path).unwrap(), "this was once a database");
}

#[test]
fn a_database_that_cannot_grow_stops_the_turn_and_keeps_the_rest() {
    let long = "word ".repeat(100_000);
    let project = Project::new([say("Short."), say(&long), say("Again.")]);
    project.run(&["one"]).ok();
    let limit = ["-c", "trap '' XFSZ; ulimit -f 200; exec \"$0\" \"$@\""];
    let ran = run(&mut project.through("bash", &limit, &["-r", "1", "two"])).exited(1);
    assert_has(&ran.stderr, &["error:", "prill.db", "space"]);
    assert_eq!(ran.stdout.trim(), long.trim());

    assert_eq!(project.run(&["-r", "1", "three"]).ok().stdout, "Again.\n");
    project.model.assert_requests_only_grew();
}
