//! The databases that releases have written, which every later one must open. `scripts/keep-release` adds one.

use std::fs;
use std::path::{Path, PathBuf};

use prill_testkit::model::{ScriptedModel, say};
use rusqlite::Connection;
use serde_json::Value;

use crate::harness::{Project, assert_has};

/// Each release's folder, and a project that has a copy of its database.
fn releases() -> Vec<(PathBuf, Project)> {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")).unwrap();
    let folders = folders.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let releases = Vec::from_iter(folders.map(|release| {
        let project = Project::with(ScriptedModel::answering(|_| say("Still here.")));
        let folder = release.join("conversations");
        project.write(project.home().join("prill.db"), fs::read(folder.join("prill.db")).unwrap());
        (folder, project)
    }));
    assert!(!releases.is_empty());
    releases
}

fn kept(folder: &Path, name: &str) -> Value {
    serde_json::from_slice(&fs::read(folder.join(name)).unwrap()).unwrap()
}

/// A later release may add fields, and changes none.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn every_conversation_is_listed_and_exported_as_it_was() {
    for (folder, project) in releases() {
        let listed = project.run(&["list", "--all", "--json"]).ok().json();
        assert!(holds(&listed, &kept(&folder, "list.json")), "{listed:#}");
        let exported = project.run(&["export", "1", "--format", "json"]).ok().json();
        assert!(holds(&exported, &kept(&folder, "export.json")), "{exported:#}");

        for session in listed.as_array().unwrap() {
            let (number, uuid) = (session["number"].to_string(), session["uuid"].as_str().unwrap());
            assert_has(&project.run(&["show", &number]).ok().stdout, &[uuid, "## User (turn 1)"]);
            assert_eq!(project.run(&["export", &number, "--format", "atif"]).ok().json()["session_id"], uuid);
            assert_eq!(project.run(&["-r", uuid, "-m", "mock", "Go on."]).ok().stdout, "Still here.\n");
        }
    }
}

#[test]
fn a_conversation_goes_on_with_the_same_messages_and_work() {
    for (folder, project) in releases() {
        let lines = "/todos\n/goal\n/agents\n/agents resume a1 Look again.\n/agents wait a1\n";
        let said = project.run_with_input(&["-r", "1"], lines).ok().stdout;
        assert_has(
            &said,
            &["[in_progress] Mend the parser", "Goal: Keep it green", "a1  explore  completed"],
        );

        // After the system prompt, which is each release's own.
        let [to_child, to_main] = <[_; 2]>::try_from(project.model.requests()).ok().unwrap();
        assert_has(&to_child.texts("user").concat(), &["Look around.", "Look again."]);
        let then = kept(&folder, "messages.json");
        let then = then.as_array().unwrap();
        assert_eq!(to_main.messages()[1..=then.len()], then[..]);
    }
}

#[test]
fn a_conversation_that_a_crash_left_is_recovered() {
    for (_, project) in releases() {
        let found = project.run(&["list", "--all", "--search", "crash", "--json"]).ok().json();
        let shown = project.run(&["show", &found[0]["number"].to_string()]).ok().stdout;
        assert_has(&shown, &["Recovered output", "Half a reply", "interrupted"]);
    }
}

#[test]
fn a_newer_database_is_refused_and_left_as_it_was() {
    let (_, project) = releases().pop().unwrap();
    let file = |name: &str| project.home().join(name);
    let contents = |name: &str| ["", "-wal"].map(|end| fs::read(file(&format!("{name}{end}"))).ok());
    let newer = Connection::open(file("prill.db")).unwrap();
    newer.execute_batch("PRAGMA user_version = 9999").unwrap();
    // As a crash leaves it: the new version is only in the write-ahead log.
    for end in ["", "-wal"] {
        fs::copy(file(&format!("prill.db{end}")), file(&format!("crashed.db{end}"))).unwrap();
    }
    drop(newer);

    for name in ["prill.db", "crashed.db"] {
        let (before, path) = (contents(name), file(name));
        for command in [&["list"][..], &["export", "1"], &["delete", "1"], &["-r", "1", "go"], &["go"]] {
            let arguments = [&["--db", path.to_str().unwrap()], command].concat();
            project.run(&arguments).refused(1, &["written by a newer prill", "upgrade"]);
            assert!(contents(name) == before, "{arguments:?} changed it");
        }
    }
    assert_eq!(["prill.db-wal", "prill.db-shm"].map(|name| file(name).exists()), [false; 2]);
    assert_eq!(project.model.requests().len(), 0);
}
