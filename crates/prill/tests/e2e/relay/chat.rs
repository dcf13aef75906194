//! A peer with a terminal chats as a guest.

use prill_testkit::model::{ScriptedModel, call, calls, say};
use prill_testkit::{Scratch, Terminal, wait_until};
use serde_json::json;

use super::rig::{Relay, SECRET};
use super::wire::Wire;
use crate::harness::{Project, Sleeper, assert_has, command};
use crate::tui::{draft, unfinished, wait_for_end};

fn open(line: &std::process::Command) -> Terminal {
    let terminal = Terminal::spawn(line, 160, 40);
    terminal.wait_for("mock ·");
    terminal
}

#[test]
fn a_guest_approves_a_change_to_its_own_files_and_comes_back_to_the_conversation() {
    let replies = [call("write_file", json!({"path": "made.txt", "content": "hello\n"})), say("Written.")];
    let mut relay =
        Relay::of(Project::new(replies), &[], &["--set", "approval.default_mode=require_approval"]);
    let machine = Scratch::default();
    machine.write("plan.txt", "the peer's plan");
    let mut terminal = open(&relay.line(&machine));
    assert_eq!(relay.peers()[0]["is_chatting"], true);
    terminal.type_text("follow @plan.txt now\r");
    assert_has(&terminal.wait_for("Enter confirms"), &["made.txt", "hello"]);
    assert_eq!(machine.read("made.txt"), None);
    terminal.type_text("y");
    wait_for_end(&terminal, "Written.");
    assert_eq!((machine.read("made.txt"), relay.host.read("made.txt")), (Some("hello\n".into()), None));
    assert_has(&relay.host.model.last_request().texts("user").concat(), &["the peer's plan"]);

    terminal.type_text("/theme nord \r");
    terminal.wait_for("The theme is nord");
    terminal.type_text("/quit\r");
    assert_eq!((terminal.wait_exit(), terminal.modes().len()), (0, 0));
    assert_has(&terminal.screen(), &["/resume 1"]);
    let theme = |scratch: &Scratch| prill_config::remembered_theme(&prill_config::Home::at(scratch.home()));
    assert_eq!((theme(&machine), theme(&relay.host)), (Some("nord".into()), None));
    relay.server.wait_for("box left.");
    assert_has(&relay.host.run(&["list", "--all"]).ok().stderr, &["no conversations"]);

    let mut terminal = open(relay.line(&machine).env("PRILL_PEER_CHAT", "repl"));
    terminal.type_text("/resume 1\r");
    terminal.wait_for("Written.");
    relay.host.run(&["relay", "revoke", "box"]).ok();
    assert_eq!((terminal.wait_exit(), terminal.modes().len()), (1, 0));
    assert_has(&terminal.screen(), &["wrong, expired or revoked"]);
}

#[test]
fn a_guest_reaches_nothing_of_the_hosts_or_of_another_peers() {
    let (relay, one, other) =
        (Relay::new([say("First."), say("Second.")], &[]), Scratch::default(), Scratch::default());
    relay.host.write("AGENTS.md", "the host's own words");
    relay.host.write("private.txt", "the host's own words");
    let mut first = open(&relay.line(&one));
    first.type_text("my own affairs\r");
    wait_for_end(&first, "First.");

    let mut second = open(&relay.line(&other));
    for line in ["/config", "/connect", "/import", "/resume 1"] {
        let errors = |screen: &str| screen.matches('✗').count();
        let before = errors(&second.screen());
        second.paste(line);
        second.type_text(" \r");
        second.wait_until(line, |screen| errors(screen) > before);
    }
    second.type_text("read @private.txt and @AGENTS.md please\r");
    let seen = wait_for_end(&second, "Second.") + &relay.host.model.last_request().0.body.to_string();
    for private in
        ["the host's own words", "my own affairs", SECRET, &relay.host.home().display().to_string()]
    {
        assert!(!seen.contains(private), "{private} is in {seen}");
    }
}

#[test]
fn a_chat_that_loses_its_link_goes_on_and_repeats_nothing() {
    let sleeper = Sleeper::new(74);
    let line = format!("echo once >>runs; {}", sleeper.0);
    let model = ScriptedModel::answering(move |asked| match (asked.results().len(), asked.roles().last()) {
        (0, _) => calls(&[command(&line)]),
        (_, Some(&"user")) => say("Still here."),
        _ => unfinished("The host heard of the tools' connection first."),
    });
    let (relay, machine) = (Relay::of(Project::with(model), &[], &[]), Scratch::default());
    let wire = Wire::to(&relay);
    let mut terminal = open(relay.line(&machine).env("RC_HOST", &wire.url));
    terminal.type_text("run it\r");
    wait_until(|| sleeper.is_running());
    wire.cut();
    terminal.wait_for("Reconnecting.");
    terminal.type_text("go on\r");
    terminal.wait_until("the message back", |screen| screen.contains("Not sent") && draft(screen) == "go on");
    wire.mend();
    assert_has(&terminal.wait_for("Reconnected."), &["run it"]);
    terminal.type_text("\r");
    wait_for_end(&terminal, "Still here.");
    assert_has(&relay.host.model.last_request().results()[0], &["Outcome unknown"]);
    assert_eq!((machine.read("runs").unwrap(), sleeper.is_running()), ("once\n".into(), false));
}
