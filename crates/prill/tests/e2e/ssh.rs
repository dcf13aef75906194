//! `--remote ssh://`. The tests that are ignored need the real ssh and sshd: `scripts/test-real ssh`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use prill_testkit::model::{calls, say};
use prill_testkit::{Terminal, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{PRILL, Project, Sleeper, assert_has, command, finish, run};
use crate::tui::wait_for_end;

fn running(lines: &[&str]) -> Project {
    Project::new(lines.iter().map(|line| calls(&[command(line)])).chain([say("Done.")])).on_a_peer()
}

fn origin(project: &Project) -> String {
    project.way_to("")[1].strip_suffix(project.project().to_str().unwrap()).unwrap().into()
}

fn at(project: &Project, path: &str) -> PathBuf {
    project.root().join(path)
}

fn put_script(project: &Project, path: &str, script: &str) {
    project.write(at(project, path), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(at(project, path), Permissions::from_mode(0o755)).unwrap();
}

fn uninstall(project: &Project) {
    fs::remove_file(at(project, "peer/.local/bin/prill")).unwrap();
}

fn copies(project: &Project) -> Vec<PathBuf> {
    fs::read_dir(project.home_there().join("bin"))
        .into_iter()
        .flatten()
        .map(|it| it.unwrap().path())
        .collect()
}

fn results(project: &Project) -> Vec<String> {
    project.model.last_request().results()
}

#[test]
fn a_killed_link_leaves_the_outcome_unknown_and_the_next_call_reconnects() {
    let sleeper = Sleeper::new(8);
    let project = running(&[&format!("echo once >>log; {}", sleeper.0), "cat log"]);
    let prill = project.prill(&["--yes", "go"]).spawn().unwrap();
    wait_until(|| sleeper.is_running());
    let ssh = project.read(at(&project, "ssh.id")).unwrap().trim().parse().unwrap();
    kill_process(Pid::from_raw(ssh).unwrap(), Signal::KILL).unwrap();
    finish(prill).ok();
    assert_has(&results(&project)[0], &["Outcome unknown: the link to ", " dropped", "not sent again"]);
    assert_eq!(results(&project)[1], "once\n");
    wait_until(|| !sleeper.is_running());
    project.run(&["revert", "1"]).ok();
    assert_eq!(project.read("log"), None);
}

#[test]
fn ssh_ignores_an_interrupt_and_its_last_words_are_in_the_error() {
    let project = running(&[]);
    fs::remove_file(at(&project, "bin/ssh")).unwrap();
    put_script(&project, "bin/ssh", "kill -INT $$; echo 'Still here.' >&2; exit 255");
    assert_has(
        &project.run(&["go"]).exited(1).stderr,
        &["error: ssh could not log in", "(Still here); check that `ssh "],
    );
}

#[test]
fn a_path_is_never_shell_syntax_and_a_noisy_login_is_no_obstacle() {
    let (project, name) = (running(&["pwd"]), "-o a'b\" $(touch x);`touch y` %41");
    fs::create_dir(at(&project, "peer").join(name)).unwrap();
    project.write(at(&project, "login"), r"printf 'Welcome\n\377no end'; echo 'You have mail.' >&2");
    let ran = project.run(&["--remote", &format!("{}/~/{name}", origin(&project)), "--yes", "go"]).ok();
    assert_eq!(results(&project), [format!("{}/peer/{name}\n", project.root().display())]);
    assert!(!ran.stdout.contains("Welcome") && !at(&project, "peer/x").exists());
}

#[test]
fn commands_there_have_the_keys_of_neither_machine() {
    let project = running(&["env"]);
    project.set("providers: [{name: mine, base_url: 'http://127.0.0.1:9/v1', api_key_env: MY_SECRET}]");
    let login = "env >$HOME/arrived; export GROQ_API_KEY=sk-there MY_SECRET=sk-named DB=dev";
    project.write(at(&project, "login"), login);
    run(project.prill(&["--yes", "go"]).env("COMPATIBLE_API_KEY", "sk-here")).ok();
    let listed = results(&project).concat();
    assert!(
        listed.contains("DB=dev") && !listed.contains("_API_KEY") && !listed.contains("MY_SECRET"),
        "{listed}"
    );
    assert!(!project.read(at(&project, "peer/arrived")).unwrap().contains("sk-here"));
}

#[test]
fn without_prill_there_the_user_is_told_what_to_do() {
    let project = running(&[]);
    uninstall(&project);
    project
        .run_with_input(&["go"], "y\n")
        .refused(1, &["prill is not on", "--yes", "install prill", ".prill/bin/prill-"]);
    put_script(&project, "peer/bin/prill", "exit 2");
    project.run(&["go"]).refused(1, &["is another version", "--yes"]);
    put_script(&project, "peer/bin/uname", "[ $1 = -s ] && echo SunOS || echo sun4u");
    project.run(&["--yes", "go"]).refused(1, &["not SunOS sun4u", "install prill"]);
    assert_eq!((copies(&project), project.model.requests().len()), (vec![], 0));
}

#[test]
#[ignore = "needs sshd"]
fn prill_is_copied_once_and_only_if_it_arrives_whole() {
    let project = Project::new([calls(&[command("echo ran")]), say("Done."), say("Again.")]).on_a_peer();
    uninstall(&project);
    put_script(&project, "peer/bin/head", "/usr/bin/head \"$@\" | tr a b");
    assert_has(&project.run(&["--yes", "go"]).exited(1).stderr, &["was not copied", "another hash"]);
    assert_eq!(copies(&project), [""; 0].map(PathBuf::from));

    fs::remove_file(at(&project, "peer/bin/head")).unwrap();
    assert_has(&project.run(&["--yes", "go"]).ok().stderr, &["Copying prill"]);
    let [copy] = &copies(&project)[..] else { panic!("{:?}", copies(&project)) };
    assert!(fs::read(copy).unwrap() == fs::read(PRILL).unwrap());
    assert_eq!(
        (copy.metadata().unwrap().permissions().mode() & 0o777, results(&project)),
        (0o700, vec!["ran\n".into()])
    );
    assert!(!project.run(&["go"]).ok().stderr.contains("Copying"));
}

#[test]
#[ignore = "needs sshd"]
fn errors_of_ssh_reach_the_user() {
    let project = running(&[]);
    project.write(at(&project, "ssh.config"), "UserKnownHostsFile /dev/null\nStrictHostKeyChecking yes");
    assert_has(
        &project.run(&["go"]).exited(1).stderr,
        &["error: ssh could not log in to box", "Host key verification failed"],
    );
    project.write(at(&project, "ssh.config"), "PubkeyAuthentication no");
    assert_has(
        &project.run(&["--json", "go"]).exited(1).stdout,
        &["Permission denied", "check that `ssh box` works"],
    );
}

#[test]
#[ignore = "needs sshd"]
fn the_users_agent_is_not_lent_even_if_their_config_says_so() {
    let project = running(&["echo ${SSH_AUTH_SOCK-none}"]);
    let socket = at(&project, "agent");
    let mut agent = project.command(at(&project, "sshd/bin/ssh-agent").to_str().unwrap());
    let mut agent = agent.args(["-D", "-a"]).arg(&socket).spawn().unwrap();
    wait_until(|| socket.exists());
    project.write(at(&project, "ssh.config"), format!("IdentityAgent {}", socket.display()));
    let mut by_hand = Command::new(at(&project, "bin/ssh"));
    let by_hand = by_hand.args(["-T", "-oRemoteCommand=none", "box", "echo ${SSH_AUTH_SOCK-none}"]).output();
    let ran = project.run(&["--yes", "--sandbox", "off", "go"]);
    agent.kill().and_then(|()| agent.wait()).unwrap();
    assert!(by_hand.unwrap().stdout.starts_with(b"/"));
    assert_eq!((ran.code, results(&project)), (Some(0), vec!["none\n".into()]));
}

fn lock_the_key(project: &Project) {
    fs::remove_file(at(project, "identity")).unwrap();
    symlink(at(project, "sshd/locked"), at(project, "identity")).unwrap();
}

#[test]
#[ignore = "needs sshd"]
fn ssh_asks_its_questions_before_the_full_screen_and_never_in_it() {
    let project = running(&["echo rem''ote"]);
    project
        .write(at(&project, "ssh.config"), format!("UserKnownHostsFile {}", at(&project, "known").display()));
    lock_the_key(&project);
    uninstall(&project);
    let mut terminal = Terminal::spawn(&project.prill(&[]), 120, 30);
    for (question, answer) in
        [("continue connecting", "yes\r"), ("passphrase", "sesame\r"), ("y or n", "y\r")]
    {
        terminal.wait_for(question);
        terminal.type_text(answer);
    }
    terminal.wait_for("mock ·");
    terminal.type_text("go\r");
    wait_for_end(&terminal, "Done.");
    assert_eq!(results(&project), ["remote\n"]);

    let ssh = project.read(at(&project, "ssh.id")).unwrap().trim().parse().unwrap();
    kill_process(Pid::from_raw(ssh).unwrap(), Signal::KILL).unwrap();
    terminal.type_text("/shell use sh\r");
    terminal.wait_for("link");
    terminal.type_text("/shell use sh\r");
    assert!(!terminal.wait_for("denied").contains("passphrase"));
    terminal.type_text("/quit\r");
    assert_eq!(terminal.wait_exit(), 0);
    assert_has(&terminal.screen(), &["prill --remote ssh://box/", " -r 1"]);
}

#[test]
#[ignore = "needs sshd"]
fn ctrl_c_leaves_a_question_of_ssh_and_later_stops_only_the_command() {
    let sleeper = Sleeper::new(9);
    let project = running(&[&sleeper.0]);
    lock_the_key(&project);
    let mut terminal = Terminal::spawn(&project.prill(&["--yes", "go"]), 120, 30);
    terminal.wait_for("passphrase");
    terminal.type_text("\x03");
    assert_eq!(terminal.wait_exit(), 130);

    let mut terminal = Terminal::spawn(&project.prill(&["--yes", "go"]), 120, 30);
    terminal.wait_for("passphrase");
    terminal.type_text("sesame\r");
    wait_until(|| sleeper.is_running());
    terminal.type_text("\x03");
    assert_eq!(terminal.wait_exit(), 130);
    assert_has(&project.run(&["show", "1"]).ok().stdout, &["The command was stopped"]);
}
