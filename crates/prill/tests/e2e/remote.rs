//! `--remote`, over whichever transport is chosen.

use std::process::Command;

use prill_testkit::Transport;
use prill_testkit::model::{calls, say};

use crate::harness::{PRILL, Project, assert_has, command, run};

const SHARED: [&str; 4] = ["undo::", "turns::", "guards::", "crashes::"];
/// They are about the variables or the home of the machine that prill was started on.
const ONLY_LOCAL: [&str; 1] = ["turns::commands_do_not_see_provider_keys"];

#[test]
fn the_same_tests_pass_on_a_peer() {
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.args(SHARED).args(ONLY_LOCAL.iter().flat_map(|name| ["--skip", name]));
    let output = tests.env(Transport::VARIABLE, Transport::chosen()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    let is_run = |module: &&str| printed.contains(&format!("test {module}"));
    assert!(output.status.success() && SHARED.iter().all(is_run), "{printed}");
}

/// prill in the project's folder, which the peer shares in these tests.
fn here(project: &Project, arguments: &[&str]) -> crate::harness::Ran {
    run(project.command(PRILL).args(arguments))
}

#[test]
fn conversations_are_filed_under_the_machine_and_its_project() {
    let project = Project::new([calls(&[command("touch made")]), say("Done.")]).on_a_peer();
    project.write("deep/f", "");
    let [option, deep] = project.way_to("deep");
    project.run(&[&option, &deep, "--yes", "make it"]).ok();
    assert_has(&project.run(&["list"]).ok().stdout, &["make it"]);
    assert_has(&project.run(&["show", "latest"]).ok().stdout, &["touch made"]);

    assert_has(&here(&project, &["list"]).ok().stderr, &["no conversations"]);
    assert_has(&here(&project, &["list", "--all"]).ok().stdout, &["make it", &project.way_to("")[1]]);
    assert_has(&here(&project, &["revert", "1"]).stderr, &["--remote", &deep]);
    assert!(project.read("deep/made").is_some());
    assert_has(&project.run(&["revert", "latest"]).ok().stderr, &["prill --remote ", " redo latest"]);
    assert_eq!(project.read("deep/made"), None);
}

#[test]
fn what_cannot_work_remotely_is_refused() {
    let project = Project::new([]).on_a_peer();
    project.run(&["trust"]).refused(2, &["only on this machine"]);
    project.run(&["--cwd", ".", "go"]).refused(2, &["leave --cwd out"]);
    project.run(&["--remote", "box:/srv", "go"]).refused(2, &["ssh://[USER@]HOST[:PORT]/PATH"]);
    assert_has(&here(&project, &["peer"]).exited(1).stderr, &["no prill spoke on stdin"]);
    let [option, nowhere] = project.way_to("nowhere");
    project.run(&[&option, &nowhere, "go"]).refused(1, &["nowhere", "has no such folder"]);
}
