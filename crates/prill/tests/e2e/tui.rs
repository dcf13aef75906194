//! The full-screen interface, through a pseudo-terminal.

use prill_testkit::model::{Asked, ScriptedModel, call, calls, chunk, say};
use prill_testkit::{Response, Scratch, Terminal, wait_until};
use serde_json::json;

use crate::harness::{PRILL, Project, assert_has};

const ESC_ESC: &str = "\x1b\x1b";
const CTRL_UP: &str = "\x1b[1;5A";
const CTRL_HOME: &str = "\x1b[1;5H";
const ALT_UP: &str = "\x1b[1;3A";
const FOCUS_LOST: &str = "\x1b[O";
pub const BUSY: &str = "Esc Esc stops";

/// prill, once it has found its model.
pub fn open(project: &Project, arguments: &[&str]) -> Terminal {
    let terminal = Terminal::spawn(project.prill(arguments).env("COLORTERM", "truecolor"), 100, 30);
    terminal.wait_for("mock ·");
    terminal
}

#[track_caller]
pub fn wait_for_end(terminal: &Terminal, reply: &str) -> String {
    terminal.wait_until(reply, |screen| screen.contains(reply) && !screen.contains(BUSY))
}

/// A reply that begins and never ends.
pub fn unfinished(text: &str) -> Response {
    Response::events(chunk(json!({"content": text}))).stall()
}

/// A call that runs until the test writes the file `go`.
fn gate() -> Response {
    call("run_command", json!({"command": "echo wait''ing; until [ -e go ]; do sleep 0.05; done"}))
}

/// What is in the editor, if that is one row.
pub fn draft(screen: &str) -> &str {
    screen.lines().rev().nth(2).unwrap_or("").trim_start_matches([' ', '›'])
}

/// The user's messages, without the notes that prill adds to them.
pub fn said(request: &Asked) -> Vec<String> {
    let typed = |text: &String| text.split("\n\n<system-note>").next().unwrap().to_owned();
    request.texts("user").iter().map(typed).collect()
}

pub fn background(terminal: &Terminal) -> String {
    terminal.inspect(|screen| format!("{:?}", screen.cell(0, 0).unwrap().bgcolor()))
}

#[test]
fn a_first_run_connects_chats_quits_and_resumes() {
    let (scratch, model) = (Scratch::default(), ScriptedModel::answering(|_| say("A **fine** day.")));
    let mut terminal = Terminal::spawn(&scratch.command(PRILL), 100, 30);
    terminal.wait_for("Enter confirms");
    terminal.type_text("compatible\r");
    terminal.wait_for("Base URL");
    terminal.paste(&model.base_url());
    terminal.type_text("\r");
    terminal.wait_for("Key for");
    terminal.type_text("sk-hidden\r");
    terminal.wait_for("─ Model ─");
    terminal.type_text("mock\r");
    wait_for_end(&terminal, "Connected");
    terminal.type_text("How is it?\r");
    assert_has(&wait_for_end(&terminal, "A fine day."), &["How is it?", "mock", "coder", "40% cached"]);
    assert_eq!(model.last_request().0.headers["authorization"], "Bearer sk-hidden");
    assert!(!terminal.raw().contains("sk-hidden"));

    terminal.type_text("/quit\r");
    assert_eq!(terminal.wait_exit(), 0);
    assert_eq!(terminal.screen(), "To go on with this conversation: prill -r 1");
    assert!(terminal.modes().is_empty(), "{:?}", terminal.modes());

    let mut terminal = Terminal::spawn(scratch.command(PRILL).args(["-r", "1"]), 100, 30);
    terminal.wait_for("A fine day.");
    terminal.type_text("And now?\r");
    wait_until(|| said(&model.last_request()) == ["How is it?", "And now?"]);
}

#[test]
fn a_long_conversation_opens_at_its_end_and_its_start_is_read_on_looking_back() {
    let project = Project::new([call("todowrite", json!({"todos": ["Mend it"]})), say("Noted.")]);
    project.run(&["The very start."]).ok();
    let database = rusqlite::Connection::open(project.home().join("prill.db")).unwrap();
    let change = |sql: &str| database.execute_batch(sql).unwrap();
    change(
        r#"WITH RECURSIVE more (id, n) AS (
               SELECT head + 1, 4 FROM sessions UNION ALL SELECT id + 1, n + 1 FROM more WHERE n < 2401
           )
           INSERT INTO entries SELECT 1, id, id - 1, 0, iif(
               n % 2,
               '{"kind":"turn_end","status":"completed"}',
               replace((SELECT record FROM entries WHERE id = 1), 'The very start', 'Message ' || (n / 2))
           ) FROM more;
           UPDATE sessions SET head = (SELECT max(id) FROM entries);
           DROP TRIGGER entries_never_change"#,
    );
    project.run(&["-r", "1"]).ok();

    change("UPDATE entries SET record = '!' || record WHERE id < 1000");
    let mut repl = Terminal::spawn(&project.prill(&["--repl", "-r", "1"]), 100, 30);
    assert_has(&repl.wait_for("Message 1200."), &["the last 3 of 1200 turns"]);
    repl.signal(rustix::process::Signal::TERM);
    repl.wait_exit();
    let mut terminal = open(&project, &["-r", "1"]);
    assert_has(&terminal.wait_for("Message 1200."), &["Mend it"]);

    change("UPDATE entries SET record = substr(record, 2) WHERE id < 1000");
    terminal.type_text(&format!("{CTRL_UP}\r"));
    terminal.wait_for("Turn 1200");
    terminal.type_text(&format!("\x03\x03{CTRL_HOME}"));
    assert_has(&terminal.wait_for("The very start."), &["Noted.", "Message 2."]);
}

#[test]
fn steering_and_follow_ups_show_until_they_are_delivered() {
    let project = Project::new([gate(), say("Steered."), say("Followed.")]);
    let mut terminal = open(&project, &["--yes"]);
    terminal.type_text("Start.\r");
    terminal.wait_for("waiting");
    terminal.type_text("Mistake.\r");
    terminal.wait_for("Steering: Mistake.");
    terminal.type_text(ALT_UP);
    terminal.wait_until("it back", |screen| draft(screen) == "Mistake." && !screen.contains("Steering"));
    terminal.type_text("\x03Go left.\rThen rest.\x1b\r");
    assert_has(&terminal.wait_for("Queued: Then rest."), &["Steering: Go left."]);

    project.write("go", "");
    let screen = wait_for_end(&terminal, "Followed.");
    assert_has(&screen, &["Start.", "Go left.", "Steered.", "Then rest.", "Followed."]);
    assert!(!screen.contains("Steering") && !screen.contains("Queued"), "{screen}");
    assert_eq!(said(&project.model.requests()[1]), ["Start.", "Go left."]);
}

#[test]
fn escape_twice_stops_even_in_one_read_and_keeps_the_draft() {
    let project = Project::new([unfinished("Half a"), say("Whole.")]);
    let mut terminal = open(&project, &[]);
    terminal.type_text("Start.\r");
    terminal.wait_for("Half a");
    terminal.type_text(&format!("Again.{ESC_ESC}"));
    assert_eq!(draft(&terminal.wait_for("interrupted")), "Again.");
    terminal.type_text("\r");
    wait_for_end(&terminal, "Whole.");
}

#[test]
fn an_approval_rings_shows_the_change_and_waits() {
    let write = ("write_file", json!({"path": "a.txt", "content": "approved text\n"}));
    let project = Project::new([calls(&[write]), say("Written.")]);
    let mut terminal = open(&project, &["--set", "approval.default_mode=require_approval"]);
    terminal.type_text(&format!("{FOCUS_LOST}Write it.\r"));
    assert_has(&terminal.wait_for("Enter confirms"), &["a.txt", "approved text"]);
    assert_eq!((project.read("a.txt"), terminal.raw().matches('\x07').count()), (None, 1));
    terminal.type_text("y");
    wait_for_end(&terminal, "Written.");
    assert_eq!(project.read("a.txt").as_deref(), Some("approved text\n"));
    assert_eq!(terminal.raw().matches('\x07').count(), 2);
}

#[test]
fn a_past_message_is_reverted_to_after_a_preview_or_forked_at() {
    let write = call("write_file", json!({"path": "a.txt", "content": "made later\n"}));
    let project = Project::new([say("One."), write, say("Two."), say("Three.")]);
    let mut terminal = open(&project, &["--yes"]);
    for (message, reply) in [("First?\r", "One."), ("Second?\r", "Two.")] {
        terminal.type_text(message);
        wait_for_end(&terminal, reply);
    }
    terminal.type_text(&format!("{CTRL_UP}\r\r"));
    terminal
        .wait_until("the preview", |screen| screen.contains("Revert?") && screen.contains("Enter confirms"));
    assert!(project.read("a.txt").is_some());
    terminal.type_text("y");
    let screen = terminal.wait_until("the message back", |screen| draft(screen) == "Second?");
    assert_eq!((project.read("a.txt"), screen.contains("Two.")), (None, false));

    terminal.type_text("\x03Third?\r");
    wait_for_end(&terminal, "Three.");
    terminal.type_text(&format!("{CTRL_UP}\rfork\r"));
    terminal.wait_until("the fork", |screen| draft(screen) == "Third?" && screen.contains("a fork of 1"));
}

#[test]
fn a_chosen_theme_is_remembered_above_the_settings_and_below_the_flag() {
    let project = Project::new([]);
    project.set("ui: {theme: nord}");
    let mut terminal = open(&project, &[]);
    let nord = background(&terminal);
    terminal.type_text("/theme\rdracula");
    wait_until(|| background(&terminal) == "Rgb(40, 42, 54)");
    terminal.type_text("\r");
    terminal.wait_for("The theme is dracula");
    terminal.type_text("\x04");
    assert_eq!((terminal.wait_exit(), terminal.screen().as_str()), (0, ""));

    assert_eq!(background(&open(&project, &[])), "Rgb(40, 42, 54)");
    assert_eq!(background(&open(&project, &["--theme", "nord"])), nord);
    assert_ne!(nord, "Rgb(40, 42, 54)");
}

#[test]
fn the_draft_goes_to_an_editor_and_survives_a_signal() {
    let project = Project::new([]);
    project.write("edit.sh", "printf 'editor> '; read -r more; printf ' %s' \"$more\" >> \"$1\"");
    let mut terminal = Terminal::spawn(project.prill(&[]).env("EDITOR", "sh edit.sh"), 100, 30);
    terminal.wait_for("mock ·");
    terminal.type_text("Begun\x07");
    terminal.wait_for("editor>");
    assert!(terminal.modes().is_empty(), "{:?}", terminal.modes());
    terminal.type_text("outside\r");
    terminal.wait_until("the edit", |screen| draft(screen) == "Begun outside");
    terminal.signal(rustix::process::Signal::TERM);
    terminal.wait_exit();

    open(&project, &[]).wait_until("the draft", |screen| draft(screen) == "Begun outside");
}

#[test]
fn warnings_about_the_settings_are_on_the_screen() {
    let project = Project::new([]);
    project.set("ui: {mouze: false, mouse: false, keys: {serch: [f5]}}");
    let terminal = open(&project, &[]);
    assert_has(&terminal.screen(), &["mouze", "serch"]);
    assert!(!terminal.modes().contains("1002") && terminal.modes().contains("1049"));
}
