//! Signals and `kill -9`, at the worst moments.

use std::io::{BufRead, BufReader};
use std::process::Child;

use prill_testkit::model::{call, calls, calls_chunk, chunk, ending, say};
use prill_testkit::{Response, wait_until};
use rusqlite::Connection;
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Project, Sleeper, assert_has, command, finish, signal};

fn wait_for_checkpoint(project: &Project) {
    let database = Connection::open(project.home().join("prill.db")).unwrap();
    wait_until(|| database.query_row("SELECT count(*) > 0 FROM checkpoints", [], |row| row.get(0)).unwrap());
}

fn wait_for_event(child: &mut Child, kind: &str) {
    let mut events = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(events.any(|line| line.unwrap().starts_with(&format!("{{\"type\":\"{kind}\""))));
}

#[test]
fn a_killed_reply_comes_back_as_recovered_and_is_never_sent() {
    let project =
        Project::new([Response::events(chunk(json!({"content": "Half an ans"}))).stall(), say("Whole.")]);
    let mut child = project.prill(&["--json", "question"]).spawn().unwrap();
    wait_for_event(&mut child, "text_delta");
    wait_for_checkpoint(&project);
    signal(&child, Signal::KILL);
    finish(child);

    let shown = project.run(&["show", "latest"]).ok().stdout;
    assert_has(&shown, &["question", "## Recovered output", "Half an ans"]);
    assert!(!shown.contains("## Assistant"), "{shown}");
    project.run(&["-r", "latest", "again"]).ok();
    assert!(!project.model.last_request().0.body.to_string().contains("Half an ans"));
    project.model.assert_requests_only_grew();
}

#[test]
fn a_kill_during_the_second_of_three_calls_reruns_nothing() {
    let three = [
        command("echo 1 >> log"),
        command("echo 2 >> log; echo working; exec sleep 20"),
        command("echo 3 >> log"),
    ];
    let project = Project::new([calls(&three), say("I see.")]);
    let mut child = project.prill(&["--json", "--yes", "go"]).spawn().unwrap();
    wait_for_event(&mut child, "tool_output");
    wait_for_checkpoint(&project);
    signal(&child, Signal::KILL);
    finish(child);

    project.run(&["--yes", "-r", "latest", "what happened?"]).ok();
    assert_eq!(project.read("log").unwrap(), "1\n2\n");
    let results = project.model.last_request().results();
    let unknown: Vec<bool> =
        results.iter().map(|text| text.contains("interrupted, effects unknown")).collect();
    assert_eq!(unknown, [false, true, true]);
    assert_has(&project.run(&["show", "1"]).ok().stdout, &["## Recovered output", "working"]);
}

/// The tests themselves may be, and prill would inherit that.
#[allow(unsafe_code)]
fn not_under_nohup(prill: &mut std::process::Command) -> &mut std::process::Command {
    // SAFETY: `signal` is safe between fork and exec, and no handler is installed.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(prill, || {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    }
}

#[test]
fn a_signal_ends_the_whole_command_and_keeps_its_output() {
    for sent in [Signal::INT, Signal::TERM, Signal::HUP] {
        let sleeper = Sleeper::new(1);
        let two = [command(&format!("(echo begun; {}) | cat", sleeper.0)), command("touch second")];
        let project = Project::new([calls(&two), say("I see.")]);
        let mut child = not_under_nohup(&mut project.prill(&["--json", "--yes", "go"])).spawn().unwrap();
        wait_for_event(&mut child, "tool_output");
        wait_until(|| sleeper.is_running());
        signal(&child, sent);
        assert_eq!(finish(child).exited(130).json()["status"], "interrupted");
        wait_until(|| !sleeper.is_running());

        project.run(&["-r", "latest", "what happened?"]).ok();
        assert_has(&project.model.last_request().results().join("\n"), &["begun", "Not run"]);
        assert_eq!(project.read("second"), None);
    }
}

#[test]
fn background_processes_end_with_prill() {
    let sleepers = [Sleeper::new(2), Sleeper::new(3)];
    let project = Project::new([
        calls(&[command(&format!("{} & echo up", sleepers[0].0))]),
        call("run_command", json!({"command": sleepers[1].0, "background": true})),
        calls(&[command("until [ -e seen ]; do sleep 0.01; done")]),
        say("Started."),
    ]);
    let child = project.prill(&["--yes", "go"]).spawn().unwrap();
    wait_until(|| sleepers.iter().all(Sleeper::is_running));
    project.write("seen", "");
    finish(child).ok();
    wait_until(|| !sleepers.iter().any(Sleeper::is_running));
}

#[test]
fn a_signal_stops_the_agent_while_nobody_reads_its_output() {
    let flood = chunk(json!({"content": "word ".repeat(100_000)}))
        + &calls_chunk(&[command("touch begun; sleep 20")]);
    let project =
        Project::new([Response::events(flood + &ending("tool_calls")), calls(&[command("touch after")])]);
    let mut child = project.prill(&["--yes", "go"]).spawn().unwrap();
    wait_until(|| project.read("begun").is_some());
    signal(&child, Signal::TERM);
    assert_eq!((child.wait().unwrap().code(), project.model.requests().len()), (Some(130), 1));
}

#[test]
fn under_nohup_a_hang_up_is_ignored() {
    let project =
        Project::new([calls(&[command("touch begun; until [ -e go ]; do sleep 0.01; done")]), say("Done.")]);
    let child = project.through("nohup", &[], &["--yes", "go"]).spawn().unwrap();
    wait_until(|| project.read("begun").is_some());
    signal(&child, Signal::HUP);
    project.write("go", "");
    assert_eq!(finish(child).ok().stdout, "Done.\n");
}
