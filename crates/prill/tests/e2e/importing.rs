use std::fs;
use std::path::Path;

use prill_testkit::Terminal;
use prill_testkit::model::say;
use serde_json::{Value, json};

use crate::harness::{Project, assert_has, run};

/// A conversation of Pi's, in which each request is answered after one call.
fn history(id: &str, cwd: &Path, turns: &[(&str, &str)]) -> String {
    let messages = turns.iter().flat_map(|(request, output)| {
        [
            json!({"role": "user", "content": request}),
            json!({"role": "assistant", "content": [{"type": "toolCall", "id": "c|1", "name": "bash", "arguments": {"command": "cat"}}]}),
            json!({"role": "toolResult", "toolCallId": "c|1", "content": output}),
            json!({"role": "assistant", "content": format!("Answered {request}.")}),
        ]
    });
    let entries = messages.map(|message| json!({"type": "message", "message": message}));
    [json!({"type": "session", "id": id, "cwd": cwd})]
        .into_iter()
        .chain(entries)
        .map(|line| format!("{line}\n"))
        .collect()
}

impl Project {
    fn keep_history(&self, id: &str, cwd: &Path, turns: &[(&str, &str)]) {
        self.write(format!("../pi/sessions/--p--/{id}.jsonl"), history(id, cwd, turns));
    }

    fn with_pi(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = self.prill(arguments);
        command.env("PI_CODING_AGENT_DIR", self.project().with_file_name("pi"));
        command
    }

    fn import_last(&self) -> (Value, Value) {
        let imported = run(&mut self.with_pi(&["import", "pi", "--last", "--json"])).ok().json();
        (imported["status"].clone(), imported["session"]["number"].clone())
    }

    fn conversations(&self) -> usize {
        self.run(&["list", "--all", "--json"]).ok().json().as_array().unwrap().len()
    }
}

#[test]
fn an_import_joins_this_project_goes_on_and_leaks_no_known_secret() {
    let project = Project::new([say("Going on.")]);
    project.write(".env", "API_TOKEN=tok-4f9a8c7e6d5b4a39\n");
    let source =
        history("s", Path::new("/gone"), &[("first", "API_TOKEN=tok-4f9a8c7e6d5b4a39")]) + "{\"type\":\"mess";
    project.write("old.jsonl", &source);

    let ran = project.run(&["import", "pi", "old.jsonl"]).ok();
    assert_eq!(ran.stdout, "Imported 1 turn as conversation 1: first\n");
    assert_has(&ran.stderr, &["old.jsonl:6: skipped a line that is cut off", "prill resume 1"]);
    assert_eq!(project.read("old.jsonl"), Some(source));

    assert_eq!(project.run(&["-r", "latest", "second"]).ok().stdout, "Going on.\n");
    let request = project.model.last_request();
    assert_eq!(request.roles(), ["system", "user", "assistant", "tool", "assistant", "user"]);
    assert_eq!(request.results(), [format!("API_TOKEN={}", prill_text::MASK)]);
    assert_has(&request.texts("user")[1], &["was held in Pi", "second"]);
}

#[test]
fn a_secret_that_the_other_model_repeated_is_masked_too() {
    let (project, secret) = (Project::new([say("Going on.")]), "tok-4f9a\\8c7e6d5b4a39");
    project.write(".env", format!("API_TOKEN='{secret}'\n"));
    let call = json!({"type": "tool_use", "id": "c", "name": "Write", "input": {"lines": [secret]}});
    let lines = [
        json!({"type": "user", "message": {"content": "first"}}),
        json!({"type": "user", "isCompactSummary": true, "message": {"content": secret}}),
        json!({"type": "user", "message": {"content": secret}}),
        json!({"type": "assistant", "message": {"content": [{"type": "text", "text": secret}, call]}}),
        json!({"type": "ai-title", "aiTitle": secret}),
    ];
    project.write("old.jsonl", lines.map(|line| format!("{line}\n")).concat());
    project.run(&["import", "claude-code", "old.jsonl"]).ok();
    project.run(&["-r", "latest", "second"]).ok();
    let sent = project.model.last_request().0.body.to_string();
    assert_eq!(sent.matches(prill_text::MASK).count(), 4, "{sent}");
    assert!(!project.run(&["export", "latest", "--format", "json"]).ok().stdout.contains("tok-4f9a"));
}

#[test]
fn importing_again_makes_no_copy_and_loses_nothing() {
    let project = Project::new([say("Mine.")]);
    let keep = |turns: &[(&str, &str)]| project.keep_history("s", &project.project(), turns);
    let shown = |number: &str| project.run(&["show", number]).ok().stdout;
    keep(&[("first", "1")]);
    assert_eq!(project.import_last(), (json!("new"), json!(1)));
    assert_eq!(project.import_last(), (json!("unchanged"), json!(1)));

    keep(&[("first", "1"), ("second", "2")]);
    assert_eq!(project.import_last(), (json!("updated"), json!(1)));
    project.run(&["-r", "1", "asked of prill"]).ok();
    assert_eq!((project.import_last(), project.conversations()), ((json!("unchanged"), json!(1)), 1));

    keep(&[("first", "1"), ("second", "2"), ("third", "3")]);
    assert_eq!(project.import_last(), (json!("diverged"), json!(2)));
    assert_eq!((project.import_last(), project.conversations()), ((json!("unchanged"), json!(2)), 2));
    assert_has(&shown("1"), &["Answered first.", "Answered second.", "Mine."]);
    assert_has(&shown("2"), &["Answered first.", "Answered second.", "Answered third."]);
    assert!(!shown("1").contains("third") && !shown("2").contains("Mine."));
}

#[test]
fn the_last_is_this_projects_and_a_script_gets_a_list() {
    let project = Project::new([]);
    let elsewhere = project.project().with_file_name("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    project.keep_history("here", &project.project(), &[("about this", "")]);
    let older = fs::File::open(project.project().join("../pi/sessions/--p--/here.jsonl")).unwrap();
    older.set_modified(std::time::UNIX_EPOCH).unwrap();
    project.keep_history("there", &elsewhere, &[("about that", "")]);

    assert_has(&run(&mut project.with_pi(&["import"])).ok().stdout, &["about this", "about that"]);
    assert_has(&run(&mut project.with_pi(&["import", "pi", "--last"])).ok().stdout, &["1: about this"]);
    let ran = run(&mut project.with_pi(&["import", "pi", "--last", "--all"])).ok();
    assert_has(&ran.stderr, &["resume 2", "elsewhere"]);
    assert_has(
        &run(&mut project.with_pi(&["import", "pi", "the"])).ok().stdout,
        &["Already imported as conversation 2"],
    );
    assert!(!project.run(&["list"]).ok().stdout.contains("about that"));
}

#[test]
fn what_cannot_be_imported_is_named_and_leaves_nothing() {
    let project = Project::new([]);
    project.write("notes.txt", "not a history");
    project.run(&["import", "cursor"]).refused(2, &["cursor", "claude-code"]);
    project.run(&["import", "codex", "missing.jsonl"]).refused(2, &["missing.jsonl"]);
    project.run(&["import", "codex", "--last"]).refused(1, &[".codex/sessions"]);
    project.run(&["import", "codex", "notes.txt"]).refused(1, &["notes.txt", "no Codex conversation"]);
    assert_eq!(project.conversations(), 0);
}

#[test]
fn the_picker_imports_and_opens_a_conversation() {
    let project = Project::new([say("Going on.")]);
    project.keep_history("a", &project.project(), &[("about apples", "red")]);
    project.keep_history("b", &project.project(), &[("about plums", "blue")]);
    let mut terminal = Terminal::spawn(&project.with_pi(&[]), 100, 30);
    terminal.wait_for("mock");
    terminal.type_text("/import\r");
    terminal.wait_for("about plums");
    terminal.type_text("apples\r");
    terminal.wait_for("Imported 1 turn");
    terminal.type_text("more\r");
    assert_has(&terminal.wait_for("Going on."), &["Answered about apples."]);
    assert_eq!(project.model.last_request().results(), ["red"]);
}
