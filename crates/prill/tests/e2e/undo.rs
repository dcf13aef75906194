use prill_testkit::model::{ScriptedModel, calls, say};
use prill_testkit::wait_until;
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Project, assert_has, command, finish, signal};

const LINES: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

/// Its model runs each message that starts with `$ ` as a command.
fn obedient() -> Project {
    let project = Project::with(ScriptedModel::answering(|asked| {
        let said = asked.texts("user").pop().unwrap();
        match said
            .lines()
            .find_map(|line| line.strip_prefix("$ "))
            .filter(|_| asked.roles().last() == Some(&"user"))
        {
            Some(line) => calls(&[command(line)]),
            None => say("Done."),
        }
    }));
    project.write("a", LINES);
    project
}

fn files(project: &Project) -> [Option<String>; 3] {
    ["a", "b", "new/c"].map(|path| project.read(path))
}

#[test]
fn a_turn_is_previewed_taken_back_and_brought_again() {
    let edit = ("edit_file", json!({"path": "a", "old_string": "one", "new_string": "ONE"}));
    let project = Project::new([
        say("Hi."),
        calls(&[edit, command("rm b; mkdir new; echo c > new/c")]),
        say("Done."),
        say("Then."),
    ]);
    project.write("a", LINES);
    project.write("b", "bee");
    project.run(&["hello"]).ok();
    let before = files(&project);
    project.run(&["--yes", "-r", "1", "change things"]).ok();
    let after = files(&project);
    assert_ne!(before, after);

    assert_has(&project.run(&["revert", "1", "--dry-run"]).ok().stdout, &["-ONE", "+one", "change things"]);
    assert_eq!(files(&project), after);
    project.run(&["revert", "latest"]).ok();
    assert_eq!((files(&project), project.project().join("new").exists()), (before.clone(), false));
    project.run(&["redo", "1"]).ok();
    assert_eq!(files(&project), after);

    project.run(&["revert", "1", "--to", "2"]).ok();
    project.run(&["-r", "1", "something else"]).ok();
    assert_eq!(project.model.last_request().texts("user")[1..], ["something else"]);
}

#[test]
fn the_users_edits_survive_by_a_merge_or_stop_the_revert() {
    let project = obedient();
    project.run(&["--yes", "$ sed -i.old s/one/ONE/ a; rm a.old"]).ok();
    project.write("b", "mine");
    project.write("a", LINES.replace("one", "ONE, and mine"));
    assert_has(&project.run(&["revert", "1"]).exited(1).stderr, &["nothing was changed", "conflict in a"]);
    assert_eq!(project.read("a").unwrap(), LINES.replace("one", "ONE, and mine"));

    project.write("a", LINES.replace("one", "ONE") + "mine\n");
    project.run(&["revert", "1"]).ok();
    assert_eq!(files(&project), [Some(format!("{LINES}mine\n")), Some("mine".into()), None]);
}

#[test]
fn a_command_that_was_killed_can_be_taken_back() {
    let project = obedient();
    let child = project.prill(&["--yes", "$ echo gone > a; echo > b; exec sleep 20"]).spawn().unwrap();
    wait_until(|| project.read("b").is_some());
    signal(&child, Signal::KILL);
    finish(child);
    project.run(&["show", "1"]).ok();
    project.run(&["revert", "1"]).ok();
    assert_eq!(files(&project), [Some(LINES.into()), None, None]);
}

#[test]
fn a_missing_snapshot_is_an_error_and_deletes_nothing() {
    let project = obedient();
    project.run(&["--yes", "$ echo changed > a"]).ok();
    std::fs::remove_dir_all(project.home_there().join("snapshots")).unwrap();
    project.run(&["revert", "1"]).refused(1, &["snapshot", "missing"]);
    assert_eq!(project.read("a").unwrap(), "changed\n");
}

#[test]
fn hidden_files_are_never_copied_into_the_snapshots() {
    let stored = |settings: &str| {
        let project = obedient();
        project.set(settings);
        project.write("deep/k.pem", "private");
        project.run(&["--yes", "$ true"]).ok();
        let found = crate::harness::run(
            project.command("find").arg(project.home_there().join("snapshots/objects")).args(["-type", "f"]),
        );
        found.ok().stdout.lines().count()
    };
    assert_eq!(stored("sandbox: {hide: ['*.pem']}") + 1, stored(""));
}

#[test]
fn a_turn_that_ran_without_snapshots_is_not_said_to_have_changed_nothing() {
    let project = obedient();
    project.run(&["--yes", "--set", "undo.enabled=false", "$ touch b"]).ok();
    assert_eq!(project.run(&["revert", "1", "--dry-run", "--json"]).ok().json()["has_unrecorded"], true);
}

#[test]
fn a_fork_goes_on_from_its_turn_and_leaves_the_original() {
    let project = obedient();
    project.run_with_input(&[], "first\nsecond\n").ok();
    assert_eq!(project.run(&["fork", "1", "--at", "1", "--json"]).ok().json()["number"], 2);
    project.run(&["-r", "2", "other"]).ok();
    assert_eq!(project.model.last_request().texts("user")[1..], ["other"]);
    assert_has(&project.run(&["show", "1"]).ok().stdout, &["first", "second"]);
    project.run(&["fork", "1", "--at", "9"]).refused(2, &["no turn 9"]);
}

#[test]
fn the_slash_commands_work_on_the_open_conversation() {
    let project = obedient();
    let lines = "$ echo 1 > b\n$ echo 2 > b\n/diff\n/diff all\n/revert\n/redo\n/revert 2 files\nwhat now?\n/fork 1\nin the fork\n";
    let ran = project.run_with_input(&["--yes"], lines).ok();
    assert_has(&ran.stdout, &["-1\n+2", "@@\n+2", "Revert", "Redo", "Revert", "conversation 2, a fork of 1"]);
    assert_eq!(project.read("b").unwrap(), "1\n");
    let requests = project.model.requests();
    assert_has(&requests[4].texts("user")[2], &["<system-note>", "what now?"]);
    assert_eq!(requests[5].texts("user").len(), 2);
}
