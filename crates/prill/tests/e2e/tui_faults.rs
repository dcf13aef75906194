//! The full-screen interface in bad terminals, with bad input, and when it is ended from outside.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use prill_testkit::model::{chunk, ending, say};
use prill_testkit::{Response, Terminal, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{PRILL, Project, assert_has};
use crate::tui::{BUSY, background, draft, open, said, unfinished, wait_for_end};

/// A list that comes an item at a time.
fn dripping(items: usize) -> Response {
    let item = |number| chunk(json!({"content": format!("- item {number} of a list that is fairly wide\n")}));
    (1..=items).fold(Response::events(""), |reply, number| reply.then(Duration::from_millis(2), item(number)))
}

/// An interactive shell, whose `$PRILL` is the binary.
fn shell(project: &Project, rows: u16) -> Terminal {
    let mut command = project.command("bash");
    command.envs(project.prill(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args(["--norc", "--noediting"]).env("PS1", "shell> ").env("PRILL", PRILL);
    let terminal = Terminal::spawn(&command, 80, rows);
    terminal.wait_for("shell>");
    terminal
}

#[test]
fn a_long_stream_in_a_short_pane_never_clears_the_screen_or_the_scrollback() {
    let project = Project::new([dripping(300).then(Duration::ZERO, ending("stop"))]);
    let mut terminal = shell(&project, 20);
    terminal.type_text("seq 100; $PRILL\r");
    terminal.wait_for("mock ·");
    let before = terminal.raw().len();
    terminal.type_text("List.\r");
    wait_for_end(&terminal, "item 300");
    let drawn = terminal.raw().split_off(before);
    assert!(!drawn.contains("\x1b[2J") && !drawn.contains("\x1b[3J") && !drawn.contains('\n'));
    let mut frames = drawn.split_terminator("\x1b[?2026l");
    assert!(frames.all(|frame| frame.trim_start_matches('\x07').starts_with("\x1b[?2026h")), "{drawn:?}");

    terminal.type_text("\x04");
    terminal.wait_for("prill -r 1");
    assert!(terminal.scrollback().contains(&(1..=100).map(|n| format!("{n}\n")).collect::<String>()));
}

#[test]
fn pastes_are_chips_and_nothing_is_sent() {
    let project = Project::new([say("Got it.")]);
    let mut terminal = open(&project, &[]);
    let lines = |ending: &str| (1..=50).map(|number| format!("row {number}{ending}")).collect::<String>();
    terminal.paste(&lines("\r\n"));
    assert!(!terminal.wait_for("50 lines").contains("row 1"));
    terminal.type_text("\x1be");
    terminal.wait_for("row 50");
    terminal.type_text("edited");
    terminal.wait_for("edited");
    assert!(project.model.requests().is_empty());
    terminal.type_text("\r");
    wait_for_end(&terminal, "Got it.");
    assert_eq!(said(&project.model.last_request()), [lines("\n") + "edited"]);

    terminal.paste(&format!("{}\r", "x".repeat(99)).repeat(50_000));
    terminal.type_text(" still here");
    assert_has(draft(&terminal.wait_for("still here")), &["50,000 lines"]);
    assert_eq!(project.model.requests().len(), 1);
}

#[test]
fn a_paste_that_the_terminal_does_not_mark_is_not_sent_either() {
    for arguments in [&[][..], &["--repl"]] {
        let project = Project::new([]);
        let mut terminal = Terminal::spawn(&project.prill(arguments), 80, 24);
        terminal.wait_for("mock ·");
        terminal.type_text(&(1..=50).map(|number| format!("row {number}\r")).collect::<String>());
        terminal.wait_for("[Paste #1, 50 lines]");
        assert!(project.model.requests().is_empty());
    }
}

#[test]
fn a_burst_of_keys_is_read_to_its_end() {
    let project = Project::new([]);
    let mut terminal = open(&project, &[]);
    terminal.type_text(&("word ".repeat(1000) + "END"));
    terminal.wait_for("END");
}

#[test]
fn wide_text_typed_during_a_reply_has_the_cursor_at_the_caret() {
    let project = Project::new([dripping(200).stall()]);
    let mut terminal = open(&project, &[]);
    terminal.type_text("List.\r");
    terminal.wait_for("item");
    terminal.type_text("日本👩‍💻e\u{301}");
    terminal.wait_until("both", |screen| screen.contains("item 200") && screen.contains("e\u{301}"));
    let start = 3;
    assert_eq!(terminal.cursor(), Some((start + 7, 27)));
    terminal.type_text("\x1b[D\x1b[D");
    wait_until(|| terminal.cursor() == Some((start + 4, 27)));
}

#[test]
fn a_signal_restores_every_mode() {
    for signal in [Signal::TERM, Signal::HUP] {
        let project = Project::new([unfinished("Half a")]);
        let mut terminal = open(&project, &[]);
        terminal.type_text("Start.\r");
        terminal.wait_for("Half a");
        assert!(terminal.modes().contains("raw"));
        terminal.signal(signal);
        assert_eq!(terminal.wait_exit(), 130);
        assert!(terminal.modes().is_empty(), "{:?}", terminal.modes());
        assert_has(&project.run(&["show", "1"]).ok().stdout, &["Half a"]);
    }
}

#[test]
fn ctrl_z_gives_the_shell_its_terminal_and_fg_redraws() {
    let project = Project::new([]);
    let mut terminal = shell(&project, 24);
    terminal.type_text("$PRILL\r");
    terminal.wait_for("mock ·");
    terminal.type_text("kept\x1a");
    terminal.wait_for("Stopped");
    assert!(terminal.modes().is_empty(), "{:?}", terminal.modes());
    terminal.type_text("fg\r");
    terminal.wait_for("mock ·");
    terminal.type_text(" on");
    terminal.wait_until("the draft", |screen| draft(screen) == "kept on");
}

#[test]
fn it_works_at_twenty_by_five_and_through_resizes_in_mid_stream() {
    let project = Project::new([say("Tiny."), dripping(150).stall()]);
    let mut terminal = Terminal::spawn(&project.prill(&[]), 20, 5);
    terminal.wait_for("mock");
    terminal.type_text("Hi.\r");
    terminal.wait_for("Tiny.");
    terminal.type_text("List.\r");
    for (columns, rows) in [(100, 30), (1, 1), (33, 9), (20, 5), (70, 20)] {
        terminal.resize(columns, rows);
        let drawn = terminal.raw().len();
        terminal.type_text("\x0c");
        wait_until(|| terminal.raw().len() > drawn);
    }
    terminal.wait_until("the end, drawn for the last size", |screen| {
        let rows: Vec<&str> = screen.lines().collect();
        let has = |row: usize, text| rows.get(row).is_some_and(|row| row.contains(text));
        has(13, "item 150 of a list that is fairly wide") && has(15, BUSY) && has(19, "mock")
    });
}

#[test]
fn with_no_clipboard_a_paste_says_so_and_a_copy_asks_the_terminal() {
    let project = Project::new([say("Some `code` 日本.")]);
    let mut terminal = open(&project, &[]);
    terminal.type_text("Hi.\r");
    wait_for_end(&terminal, "Some");
    terminal.type_text("\x16");
    terminal.wait_for("no clipboard");
    terminal.type_text("/copy\r");
    terminal.wait_for("Copied");
    assert!(terminal.raw().contains(&format!("\x1b]52;c;{}", BASE64_STANDARD.encode("Some `code` 日本."))));
}

#[test]
fn over_ssh_the_wheel_scrolls_and_a_drag_asks_the_terminal_to_copy() {
    let project = Project::new([dripping(40).then(Duration::ZERO, ending("stop"))]);
    let mut terminal = Terminal::spawn(project.prill(&[]).env("SSH_CONNECTION", "set"), 80, 24);
    terminal.wait_for("mock ·");
    terminal.type_text("Make a list.\r");
    wait_for_end(&terminal, "item 40");
    terminal.type_text(&"\x1b[<64;10;5M".repeat(20));
    assert_eq!(terminal.wait_for("Make a list.").lines().nth(1), Some(" › Make a list."));
    terminal.type_text("\x1b[<0;1;2M\x1b[<32;9;2M\x1b[<0;9;2m");
    terminal.wait_for("Copied");
    assert!(terminal.raw().contains(&format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode("Make a"))));
}

#[test]
fn a_broken_theme_is_named_and_the_default_is_used() {
    let project = Project::new([]);
    project.write(project.home().join("themes/rose.json"), "{\"bg\": \"#ff0000\",, }");
    let terminal = open(&project, &["--theme", "rose"]);
    terminal.wait_for("rose.json");
    assert_eq!(background(&terminal), background(&open(&project, &[])));
}

#[test]
fn config_check_names_a_bad_key_and_a_missing_theme() {
    let project = Project::new([]);
    project.set("ui: {theme: drakula, keys: {sned: [f5]}}");
    let ran = project.run(&["config", "check"]).ok();
    assert_has(&format!("{}{}", ran.stdout, ran.stderr), &["did you mean `send`", "did you mean `dracula`"]);
}

#[test]
fn no_color_and_a_model_s_escapes_reach_the_terminal_as_nothing() {
    let project = Project::new([say("# Plain\n\n\x1b]0;title\x07\x1b[31mtext")]);
    let mut terminal = Terminal::spawn(project.prill(&[]).env("NO_COLOR", "1"), 80, 24);
    terminal.wait_for("mock ·");
    terminal.type_text("Hi.\r");
    wait_for_end(&terminal, "text");
    let raw = terminal.raw();
    assert!(["38;", "48;", "\x1b[31m", "\x1b]0;"].iter().all(|code| !raw.contains(code)), "{raw:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_huge_resumed_conversation_takes_keys_and_then_sleeps() {
    let reply: String = (1..=2000).map(|number| format!("- {number}\n")).collect();
    let project = Project::new(vec![say(&reply); 50]);
    let whole = ["snip", "summarize", "collapse"].map(|name| format!("--set=context.auto_{name}=false"));
    project.run_with_input(&whole.each_ref().map(String::as_str), "More.\n".repeat(50)).ok();
    let mut terminal = open(&project, &["-r", "latest"]);
    terminal.wait_for("2000");
    terminal.type_text("typed");
    terminal.wait_for("typed");

    let switches = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", terminal.id())).unwrap();
        let states =
            threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("status")).ok());
        states
            .map(|state| state.lines().filter(|line| line.contains("ctxt")).collect())
            .collect::<Vec<String>>()
    };
    wait_until(|| {
        let before = switches();
        std::thread::sleep(Duration::from_secs(2));
        switches() == before
    });
}
