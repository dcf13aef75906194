//! Every front end comes through one door, so none leaves a mark of its own on the log.

use std::fs;

use prill_testkit::model::{ScriptedModel, calls, chunk, ending, say};
use prill_testkit::{Response, Terminal};
use serde_json::{Value, json};

use crate::acp::{new_session, text};
use crate::client::Client;
use crate::harness::{Project, command};
use crate::rpc::edit;

/// Each message, and the reply that ends its turn.
const TURNS: [(&str, &str); 2] = [("Mend @a.txt now", "Mended."), ("Thanks", "Welcome.")];

fn script() -> ScriptedModel {
    ScriptedModel::answering(|asked| match (asked.results().len(), asked.texts("assistant").concat()) {
        (0, _) => {
            let todo = json!({"todos": [{"content": "Mend", "status": "in_progress", "priority": "high"}]});
            calls(&[
                ("todowrite", todo),
                edit("a.txt", "one", "two"),
                command("cat a.txt"),
                edit("none.txt", "a", "b"),
            ])
        }
        (_, said) if said.contains(TURNS[0].1) => say(TURNS[1].1),
        _ => {
            let thought = chunk(json!({"reasoning_content": "It took."}));
            Response::events(thought + &chunk(json!({"content": TURNS[0].1})) + &ending("stop"))
        }
    })
}

fn in_terminal(project: &Project, arguments: &[&str], busy: &str) {
    let mut terminal = Terminal::spawn(&project.prill(arguments), 100, 40);
    terminal.wait_for("›");
    for (message, reply) in TURNS {
        terminal.paste(message);
        terminal.wait_for(message);
        terminal.type_text("\r");
        terminal.wait_until(reply, |screen| screen.contains(reply) && !screen.contains(busy));
    }
    terminal.type_text("\x04");
    assert_eq!(terminal.wait_exit(), 0);
}

fn one_shot(project: &Project) {
    project.run(&[TURNS[0].0]).ok();
    project.run(&["-r", "latest", TURNS[1].0]).ok();
}

fn rpc(project: &Project) {
    let mut client = Client::rpc(project);
    client.open(json!({}));
    TURNS.iter().for_each(|(message, reply)| assert_eq!(client.turn(message)["text"], *reply));
    client.hang_up();
}

fn acp(project: &Project) {
    let mut client = Client::acp(project, json!({}));
    let id = new_session(&mut client, &project.project());
    TURNS.iter().for_each(|(message, _)| drop(client.call("session/prompt", text(&id, message))));
    client.hang_up();
}

/// The latest conversation, without what differs between any two runs: ids, times and snapshots' names.
fn latest_log(project: &Project) -> Vec<Value> {
    let mut entries =
        project.run(&["export", "latest", "--json"]).ok().json()["entries"].as_array().unwrap().clone();
    for entry in &mut entries {
        let entry = entry.as_object_mut().unwrap();
        entry.retain(|key, _| !["id", "parent", "created_ms", "snapshot"].contains(&key.as_str()));
        if entry.get("about").is_some_and(|about| about["topic"] == "date") {
            entry.remove("text");
        }
    }
    entries
}

#[test]
fn one_conversation_leaves_the_same_log_through_all_five() {
    let project = Project::with(script());
    project.set("approval: {default_mode: allow}");
    let log_of = |converse: &dyn Fn(&Project)| {
        project.write("a.txt", "one\n");
        converse(&project);
        assert_eq!(project.read("a.txt").unwrap(), "two\n");
        let log = latest_log(&project);
        project.run(&["delete", "latest", "--yes"]).ok();
        fs::remove_file(project.project().join("a.txt")).unwrap();
        log
    };
    let expected = log_of(&one_shot);
    let kinds: Vec<_> = expected.iter().map(|entry| entry["kind"].as_str().unwrap()).collect();
    let count = |kind| kinds.iter().filter(|it| **it == kind).count();
    assert_eq!(
        ["user", "assistant", "tool_result", "todos", "changed"].map(count),
        [2, 3, 4, 1, 1],
        "{kinds:?}"
    );

    assert_eq!(log_of(&|project| in_terminal(project, &[], crate::tui::BUSY)), expected, "the full screen");
    assert_eq!(log_of(&|project| in_terminal(project, &["--repl"], "interrupts")), expected, "the REPL");
    assert_eq!(log_of(&rpc), expected, "RPC");
    assert_eq!(log_of(&acp), expected, "ACP");
}
