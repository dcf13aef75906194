//! The scrollback REPL, on a pseudo-terminal.

use std::process::Command;
use std::time::Duration;

use prill_testkit::model::{call, calls, chunk, ending, say};
use prill_testkit::{Response, Terminal, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Project, assert_has, command};

const ASKS: &str = "approval: {default_mode: require_approval}";
const CTRL_C: &str = "\x03";

fn open(command: &Command, columns: u16, rows: u16) -> Terminal {
    let terminal = Terminal::spawn(command, columns, rows);
    terminal.wait_for("›");
    terminal
}

fn repl(project: &Project) -> Terminal {
    open(&project.prill(&["--repl"]), 80, 24)
}

fn words(text: &str) -> String {
    chunk(json!({"content": text}))
}

fn unending(text: &str) -> Response {
    Response::events(words(text)).stall()
}

/// A command that prints `begun`, and then waits for the file `go`.
fn held_command() -> Response {
    calls(&[command("echo beg''un; until [ -e go ]; do sleep 0.05; done; echo en''ded; exit 3")])
}

#[track_caller]
fn wait_idle(terminal: &Terminal, text: &str) -> String {
    terminal.wait_until(text, |screen| screen.contains(text) && !screen.contains("interrupts"))
}

#[test]
fn a_chat_stays_in_the_scrollback_and_the_terminal_is_given_back() {
    let project = Project::new([say("Some **bold** words \x1b[2J\n\n- one\n- two")]);
    let mut terminal = repl(&project);
    assert_eq!(Vec::from_iter(terminal.modes()), ["1004", "2004", "kitty keys", "raw"]);
    terminal.type_text("\x1b[Ofirst\x1b\rsecond\r");
    wait_idle(&terminal, "two");
    wait_until(|| terminal.raw().contains('\x07'));
    terminal.type_text("\x04");
    assert_eq!(terminal.wait_exit(), 0);
    assert_has(
        &terminal.screen(),
        &["› first\n  second\n", "Some bold words ␛[2J", "one", "two\n", "prill -r 1"],
    );
    assert_eq!((terminal.screen().matches('›').count(), terminal.modes().len()), (1, 0));
}

#[test]
fn three_hundred_lines_stream_through_a_small_pane_once_each() {
    let start = Response::events(words("```\n"));
    let reply = (1..=300)
        .fold(start, |reply, n| reply.then(Duration::from_millis(2), words(&format!("line {n}.\n"))));
    let project = Project::new([reply.then(Duration::ZERO, words("```\nThe end") + &ending("stop"))]);
    let mut command = project.prill(&["--repl"]);
    let mut terminal = open(command.env("XTERM_VERSION", "1"), 60, 20);
    terminal.type_text("go\r");
    wait_until(|| terminal.raw().contains("line 40."));
    terminal.resize(40, 20);
    wait_idle(&terminal, "The end");
    let all = terminal.scrollback();
    let lines: Vec<_> = all.lines().filter_map(|line| Some(line.split_once("line ")?.1.to_owned())).collect();
    assert_eq!(lines, Vec::from_iter((1..=300).map(|n| format!("{n}."))));
    assert!(!all.contains("interrupts") && all.matches('›').count() == 2, "{all}");
    assert!(["[2J", "[3J", "[H", "?1049"].iter().all(|clear| !terminal.raw().contains(clear)));
}

#[test]
fn the_editor_steers_and_queues_while_a_command_prints() {
    let project = Project::new([held_command(), say("Steered."), say("Followed.")]);
    let mut terminal = repl(&project);
    terminal.type_text("start\r");
    terminal.wait_for("begun");
    terminal.type_text("left\rlater\x1b\r日本e\u{301}");
    let screen = terminal
        .wait_until("both waiting", |screen| screen.contains("queued: later") && screen.contains("日本e"));
    assert_has(&screen, &["steering: left", "› 日本e\u{301}"]);
    assert_eq!(terminal.cursor().unwrap().0, 7);
    terminal.type_text("\x1bOQ");
    assert_has(&terminal.wait_for("Queued"), &["Model", "compatible/mock", "Steering", "left"]);
    project.write("go", "");
    wait_idle(&terminal, "Followed.");
    assert_has(
        &terminal.scrollback(),
        &["│ begun", "│ ended", "3", "› left", "Steered.", "› later", "› 日本"],
    );
    assert_eq!(terminal.scrollback().matches("│ begun").count(), 1);
}

#[test]
fn an_approval_shows_a_framed_diff_that_follows_the_file_and_keeps_the_draft() {
    let edit = call("edit_file", json!({"path": "a.txt", "old_string": "old", "new_string": "new"}));
    let project = Project::new([call("read_file", json!({"path": "a.txt"})), edit, say("Edited.")]);
    project.set("approval: {rules: [{tool_name: edit_file, action: require_approval}]}");
    project.write("a.txt", "top\nold\n");
    let mut terminal = repl(&project);
    terminal.type_text("edit\rmy draft");
    assert_has(&terminal.wait_for("Enter confirms"), &["╭", "a.txt", "old", "new", "╰", "Yes", "› my draft"]);
    project.write("a.txt", "saved meanwhile\nold\n");
    terminal
        .wait_until("a new diff", |screen| screen.contains("meanwhile") && screen.contains("Enter confirms"));
    terminal.type_text("y");
    assert_has(&wait_idle(&terminal, "Edited."), &["› my draft"]);
    assert_eq!(project.read("a.txt").unwrap(), "saved meanwhile\nnew\n");
}

#[test]
fn a_flood_of_output_ends_as_the_command_did_and_the_users_own_is_whole() {
    let project = Project::new([calls(&[command("seq 2000")]), say("Counted.")]);
    let mut terminal = repl(&project);
    terminal.type_text("go\r");
    wait_idle(&terminal, "Counted.");
    assert_eq!(terminal.scrollback().matches("│ 1999\n  │ 2000\n").count(), 1);
    terminal.type_text("!seq 7001 7150\r");
    wait_idle(&terminal, "│ 7150");
    assert_eq!(terminal.scrollback().split_once("Counted.").unwrap().1.matches("│ 7").count(), 150);
}

#[test]
fn a_refusal_with_a_reason_works_in_twenty_by_five() {
    let project = Project::new([calls(&[command("touch made")]), say("Fine.")]);
    project.set(ASKS);
    let mut terminal = open(&project.prill(&["--repl"]), 20, 5);
    terminal.type_text("go\r");
    terminal.wait_for("Enter confirms");
    terminal.type_text("ryou may not\r");
    terminal.wait_for("Fine.");
    assert_has(&terminal.scrollback(), &["touch made"]);
    assert_has(&project.model.last_request().results()[0], &["you may not"]);
    assert_eq!(project.read("made"), None);
}

#[test]
fn ctrl_c_clears_then_promotes_then_stops_then_leaves() {
    let project = Project::new([unending("First words"), unending("Second words")]);
    let mut terminal = repl(&project);
    terminal.type_text("start\r");
    terminal.wait_for("First words");
    terminal.type_text("next\x1b\runwanted\x03");
    assert!(!terminal.wait_for("queued: next").contains("unwanted"));
    terminal.type_text(CTRL_C);
    terminal.wait_for("Second words");
    assert!(project.model.last_request().texts("user").last().unwrap().ends_with("\n\nnext"));
    terminal.type_text(CTRL_C);
    wait_idle(&terminal, "Second words");
    terminal.type_text(CTRL_C);
    terminal.wait_for("Ctrl+C again leaves");
    terminal.type_text(CTRL_C);
    assert_eq!((terminal.wait_exit(), project.model.requests().len()), (0, 2));
}

#[test]
fn escape_twice_stops_and_hands_waiting_input_back() {
    let project = Project::new([unending("Words")]);
    let mut terminal = repl(&project);
    terminal.type_text("start\r");
    terminal.wait_for("Words");
    terminal.type_text("wait\rdraft");
    terminal.wait_for("steering: wait");
    terminal.type_text("\x1b[27u\x1b[27u");
    wait_idle(&terminal, "› wait\n  draft");
}

#[test]
fn f4_prints_what_a_call_was_given_and_gave() {
    let project = Project::new([call("read_file", json!({"path": "a.txt", "limit": 77})), say("Read it.")]);
    project.write("a.txt", "alpha\nomega\n");
    let mut terminal = repl(&project);
    terminal.type_text("read\r");
    assert!(!wait_idle(&terminal, "Read it.").contains("omega"));
    terminal.type_text("\x1bOS");
    assert_has(&terminal.wait_for("omega"), &["Read it.", "limit: 77", "alpha"]);
}

#[test]
fn a_paste_is_a_chip_and_sends_nothing_until_enter() {
    let project = Project::new([say("Got it.")]);
    let mut terminal = repl(&project);
    terminal.paste(&"x".repeat(5 << 20));
    terminal.wait_for("[Paste #1, 5,242,880 characters]");
    terminal.type_text("\x7f\x16");
    terminal.wait_for("there is no clipboard here");
    terminal.paste(&"row\r\n".repeat(50));
    terminal.wait_for("› [Paste #2, 50 lines]");
    assert_eq!(project.model.requests().len(), 0);
    terminal.type_text("end\r");
    terminal.wait_for("Got it.");
    assert!(project.model.last_request().texts("user")[0].starts_with(&("row\n".repeat(50) + "end")));
    terminal.type_text("/copy\r");
    terminal.wait_for("Copied");
    assert!(terminal.raw().contains("\x1b]52;c;R290IGl0Lg==\x07"));
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_v_takes_the_clipboards_text_or_its_picture() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    let project = Project::new([]);
    project.write("bin/wl-paste", "#!/bin/sh\nexec /bin/cat \"board/$3\"\n");
    fs::set_permissions(project.project().join("bin/wl-paste"), Permissions::from_mode(0o755)).unwrap();
    project.write("board/text", "see\r\nthis");
    let mut command = project.prill(&["--repl"]);
    let mut terminal =
        open(command.env("PATH", project.project().join("bin")).env("WAYLAND_DISPLAY", "none"), 80, 24);
    terminal.type_text("\x16");
    terminal.wait_for("› see\n  this");
    project.write("board/image/png", b"\x89PNG\r\n\x1a\n");
    terminal.type_text("\x16");
    terminal.wait_for("this [Image #1]");
}

#[test]
fn tab_completes_and_the_users_editor_gets_the_terminal() {
    let project = Project::new([]);
    project.write("src/lexer.rs", "");
    let mut terminal =
        open(project.prill(&["--repl"]).env("EDITOR", "stty -a | grep -o '.icanon' >>"), 80, 100);
    terminal.type_text("/hel\t");
    terminal.wait_for("› /help");
    terminal.type_text("\r");
    assert_has(&terminal.wait_for("Ctrl+R"), &["/model", "Alt+Enter"]);
    terminal.type_text("see @lexe\t");
    terminal.wait_for("› see @src/lexer.rs");
    terminal.type_text("\x07");
    terminal.wait_for("› see @src/lexer.rs  icanon");
}

#[test]
fn resuming_replays_three_turns_and_brings_the_draft_back() {
    let project = Project::new((1..=4).map(|n| say(&format!("Answer {n}"))));
    let mut terminal = repl(&project);
    for n in 1..=4 {
        terminal.type_text(&format!("question {n}\r"));
        wait_idle(&terminal, &format!("Answer {n}"));
    }
    terminal.type_text("unsent");
    terminal.wait_for("› unsent");
    terminal.signal(Signal::TERM);
    terminal.wait_exit();
    let mut terminal = open(&project.prill(&["--repl", "-r", "latest"]), 80, 24);
    let screen = terminal
        .wait_until("the replay", |screen| screen.contains("› unsent") && screen.contains("Answer 4"));
    assert_has(&screen, &["the last 3 of 4 turns", "› question 2", "Answer 2", "Answer 4"]);
    assert!(!screen.contains("Answer 1"));
    terminal.type_text("\x1b[A");
    terminal.wait_until("the history", |screen| screen.matches("› question 4").count() == 2);
}

#[test]
fn a_signal_in_mid_reply_restores_every_mode_and_keeps_the_words() {
    for signal in [Signal::TERM, Signal::HUP] {
        let project = Project::new([unending("Half a rep")]);
        let mut terminal = repl(&project);
        terminal.type_text("go\r");
        terminal.wait_for("Half a rep");
        terminal.signal(signal);
        assert_eq!((terminal.wait_exit(), terminal.modes().len()), (130, 0));
        assert_eq!(terminal.screen().matches("Half a rep").count(), 1);
    }
}

#[test]
fn ctrl_z_gives_the_shell_a_plain_terminal_and_fg_brings_the_draft_back() {
    let project = Project::new([]);
    let script = "set -m; \"$0\" \"$@\"; echo in the shell; read line; fg";
    let mut terminal = open(&project.through("bash", &["-c", script], &["--repl"]), 80, 24);
    terminal.type_text("kept\x1a");
    assert!(!terminal.wait_for("in the shell").contains("kept"));
    assert_eq!(terminal.modes().len(), 0);
    terminal.type_text("\r");
    assert_has(&terminal.wait_for("› kept"), &["in the shell"]);
    terminal.type_text("\x03\x04");
    assert_eq!(terminal.wait_exit(), 0);
}

#[test]
fn a_dumb_terminal_gets_the_plain_loop() {
    let project = Project::new([calls(&[command("touch made")]), say("Done.")]);
    project.set(ASKS);
    let mut terminal = Terminal::spawn(project.prill(&["--repl"]).env("TERM", "dumb"), 120, 24);
    assert_has(&terminal.wait_for("\n>"), &["compatible/mock"]);
    terminal.type_text("go\r");
    terminal.wait_for("Allow it?");
    terminal.type_text("y\r");
    terminal.wait_for("Done.");
    assert_eq!((project.read("made"), terminal.modes().len()), (Some(String::new()), 0));
}
