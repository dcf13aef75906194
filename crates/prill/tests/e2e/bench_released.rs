//! The runs, tasks and trials that each release wrote still open, and those of a later one are left alone.

use std::fs;
use std::path::{Path, PathBuf};

use prill_testkit::model::{ScriptedModel, say};
use serde_json::{Value, json};

use crate::bench::{asked, column, files, question};
use crate::harness::{Project, Ran, assert_has, run};

const LEAN: &str = "prill,app.prompt=lean";

/// A project with a copy of each release's files.
fn releases() -> Vec<Project> {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    let folders = fs::read_dir(released).unwrap().map(|entry| entry.unwrap().path().join("bench"));
    let copy = |folder: PathBuf| {
        let project = Project::with(ScriptedModel::answering(|_| say("4")));
        run(project.command("cp").arg("-R").arg(folder.join(".")).arg(project.project())).ok();
        project
    };
    let projects = Vec::from_iter(folders.filter(|folder| folder.is_dir()).map(copy));
    assert!(!projects.is_empty());
    projects
}

fn trial(project: &Project, more: &[&str]) -> Ran {
    project.run(&[&["bench", "trial", "--yes", "--json", "--tasks", "tasks"], more].concat())
}

fn trials(project: &Project) -> Vec<Value> {
    project.run(&["bench", "results", "--trials", "--list", "--json"]).ok().json().as_array().unwrap().clone()
}

#[test]
fn a_released_run_is_shown_and_resumed() {
    for project in releases() {
        let shown = project.run(&["bench", "results"]).ok().stdout;
        assert_has(&shown, &["kept, 3 prompts, judged by judge", "mock", "33.3%", "2/3"]);
        let document = project.run(&["bench", "results", "--format", "html"]).ok().stdout;
        assert_has(&document, &["2 + 2?", "It shows no working.", "Two and two.", "Größe?"]);
        project.run(&["bench", "run", "--resume"]).ok();
        assert_eq!(Vec::from_iter(asked(&project).iter().map(question)), ["3 + 1?"]);
        assert_eq!(column(&project, "score"), json!([2, 0, 3]));
    }
}

#[test]
fn a_released_trial_is_shown_and_not_run_again_and_its_task_still_grades() {
    for project in releases() {
        let listed = trials(&project);
        assert_eq!(Vec::from_iter(listed.iter().map(|it| &it["outcome"])), ["fail", "pass"]);
        let shown = project.run(&["bench", "results", "--trial", listed[1]["id"].as_str().unwrap()]).ok();
        assert_has(&shown.stdout, &["Make the answer 42", "+echo 42"]);
        let again = trial(&project, &["reference", LEAN, "--estimate"]).ok().json();
        assert_eq!(again["summary"], "Every trial has a result already.");

        let afresh = trial(&project, &["reference", "nothing", "-j", "1", "--output-dir", "new"]).ok().json();
        assert_eq!([&afresh["results"][0]["outcome"], &afresh["results"][1]["outcome"]], ["pass", "fail"]);
    }
}

#[test]
fn a_newer_run_trial_or_task_is_refused_untouched() {
    let project = releases().remove(0);
    let make_newer = |path: &str, old: &str| {
        let text = project.read(path).unwrap().replacen(old, &old.replace('1', "99"), 1);
        project.write(path, &text);
        Some(text)
    };
    let words = ["format 99", "update prill"];

    let path = &files(&project)[0];
    for text in [make_newer(path, "\"format\": 1").unwrap(), json!({"format": 99, "cases": {}}).to_string()] {
        project.write(path, &text);
        project.run(&["bench", "run", "--resume", path]).refused(2, &words);
        project.run(&["bench", "judge", path, "--judge-model", "j"]).refused(2, &words);
        assert_has(&project.run(&["bench", "run", "--resume"]).exited(2).stderr, &words);
        assert_eq!(project.read(path), Some(text));
    }

    let id = trials(&project)[1]["id"].as_str().unwrap().to_owned();
    let path = format!("eval-results/trials/{id}/result.json");
    let text = make_newer(&path, "\"format\": 1");
    assert_has(&trial(&project, &["reference"]).exited(2).stderr, &words);
    project.run(&["bench", "results", "--trial", &id]).refused(2, &words);
    assert_eq!(project.read(&path), text);

    let task = fs::read_dir(project.project().join("tasks")).unwrap().next().unwrap().unwrap().path();
    make_newer(task.join("task.toml").to_str().unwrap(), "format = 1");
    assert_has(&trial(&project, &["nothing"]).exited(2).stderr, &words);
    assert!(asked(&project).is_empty());
}
