use crossterm::event::{KeyCode, KeyModifiers};

use super::*;

/// The event for a key as settings spell it.
pub(crate) fn key(spelling: &str) -> KeyEvent {
    Chord::parse(spelling).unwrap().event()
}

fn keymap(settings: &[(&str, &[&str])]) -> (Keymap, Vec<String>) {
    let settings: Vec<(String, Vec<String>)> = settings
        .iter()
        .map(|(name, keys)| (name.to_string(), keys.iter().map(|key| key.to_string()).collect()))
        .collect();
    Keymap::new(settings.iter().map(|(name, keys)| (name, keys)))
}

#[test]
fn every_default_key_reaches_its_action() {
    let keymap = Keymap::default();
    for row in TABLE {
        for spelling in row.keys.split(' ') {
            assert_eq!(keymap.action(key(spelling), row.scope), Some(row.action), "{spelling}");
        }
    }
}

#[test]
fn the_manual_lists_every_action() {
    let manual = include_str!("../../../../docs/keys.md");
    let missing: Vec<_> =
        TABLE.iter().map(|row| row.name).filter(|name| !manual.contains(&format!("`{name}`"))).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn a_key_is_the_same_however_the_terminal_sends_it() {
    let keymap = Keymap::default();
    for c in ['7', '_', '/'] {
        assert!(keymap.is(KeyEvent::new(KeyCode::Char(c), KeyModifiers::CONTROL), Action::Undo));
    }
    assert!(keymap.is(KeyEvent::new(KeyCode::Char('Z'), KeyModifiers::ALT), Action::Redo));
    assert_eq!(Chord::parse(" Control - PgUp ").unwrap().to_string(), "Ctrl+PageUp");
    assert_eq!(Chord::parse("alt++").unwrap().to_string(), "Alt++");
}

#[test]
fn a_rebound_key_leaves_the_action_that_had_it() {
    let (keymap, problems) = keymap(&[("send", &["ctrl+o"]), ("newline", &["enter"]), ("suspend", &[])]);
    assert_eq!(problems, [""; 0]);
    assert_eq!(keymap.action(key("enter"), Scope::Editor), Some(Action::Newline));
    assert_eq!(keymap.action(key("ctrl+o"), Scope::Editor), Some(Action::Send));
    assert_eq!(keymap.action(key("ctrl+o"), Scope::Screen), None);
    assert_eq!(keymap.action(key("ctrl+z"), Scope::Session), None);
    assert!(keymap.help(Scope::Session).starts_with("Ctrl+O "));
}

#[test]
fn bad_bindings_are_named_and_leave_the_defaults() {
    let (bound, problems) =
        keymap(&[("newlin", &["f5"]), ("undo", &["hyper+x"]), ("yank", &["y", "f6"]), ("redo", &["f6"])]);
    assert_eq!(
        problems,
        [
            "ui.keys.newlin is not an action; did you mean `newline`?",
            "ui.keys.undo: `hyper+x` is not a key; write one like `ctrl+j`, `alt+enter` or `f2`",
            "ui.keys.yank: `y` types a character; add `ctrl+` or `alt+`",
            "ui.keys.redo: `f6` is already given to `yank`; choose another key",
        ]
    );
    assert_eq!([Action::Undo, Action::Yank].map(|action| bound.label(action)), ["Ctrl+_", "F6"]);
    let (bound, problems) = keymap(&[("newline", &["enter"])]);
    assert!(problems[0].contains("leaves `send` with no key") && bound.is(key("enter"), Action::Send));
}
