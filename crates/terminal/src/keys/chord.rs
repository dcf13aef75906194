//! One key with its modifiers, as settings spell it and as terminals send it.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Chord {
    code: KeyCode,
    modifiers: KeyModifiers,
}

/// The first name of each is the one that is shown.
const MODIFIERS: &[(&[&str], KeyModifiers)] = &[
    (&["Ctrl", "control"], KeyModifiers::CONTROL),
    (&["Alt", "meta", "option"], KeyModifiers::ALT),
    (&["Shift"], KeyModifiers::SHIFT),
    (&["Super", "cmd"], KeyModifiers::SUPER),
];

const NAMED: &[(&[&str], KeyCode)] = &[
    (&["Enter", "return"], KeyCode::Enter),
    (&["Tab"], KeyCode::Tab),
    (&["Esc", "escape"], KeyCode::Esc),
    (&["Space"], KeyCode::Char(' ')),
    (&["Backspace"], KeyCode::Backspace),
    (&["Delete", "del"], KeyCode::Delete),
    (&["Insert"], KeyCode::Insert),
    (&["Home"], KeyCode::Home),
    (&["End"], KeyCode::End),
    (&["PageUp", "pgup"], KeyCode::PageUp),
    (&["PageDown", "pgdn"], KeyCode::PageDown),
    (&["↑", "up"], KeyCode::Up),
    (&["↓", "down"], KeyCode::Down),
    (&["←", "left"], KeyCode::Left),
    (&["→", "right"], KeyCode::Right),
];

fn named<T: Copy>(table: &[(&[&str], T)], word: &str) -> Option<T> {
    table.iter().find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(word))).map(|row| row.1)
}

impl Chord {
    /// Such as `ctrl+j`, `Alt-Enter` or `f2`.
    pub fn parse(spelling: &str) -> Option<Self> {
        let (mut rest, mut modifiers) = (spelling.trim(), KeyModifiers::NONE);
        while let Some((word, after)) = rest.split_once(['+', '-']).filter(|(word, _)| !word.is_empty()) {
            modifiers |= named(MODIFIERS, word.trim())?;
            rest = after.trim();
        }
        let rest = rest.to_lowercase();
        let function = || rest.strip_prefix('f')?.parse().ok().filter(|number| (1..=24).contains(number));
        let code = named(NAMED, &rest)
            .or_else(|| rest.parse().ok().map(KeyCode::Char))
            .or_else(|| function().map(KeyCode::F))?;
        Some(KeyEvent::new(code, modifiers).into())
    }

    pub fn event(self) -> KeyEvent {
        KeyEvent::new(self.code, self.modifiers)
    }
}

/// The character that `key` types, if it is no command.
pub fn typed(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|c| !c.is_control() && (key.modifiers - KeyModifiers::SHIFT).is_empty())
}

/// Terminals have several ways to send one key.
impl From<KeyEvent> for Chord {
    fn from(key: KeyEvent) -> Self {
        let (shift, control) = (KeyModifiers::SHIFT, key.modifiers.contains(KeyModifiers::CONTROL));
        let (code, modifiers) = match key.code {
            KeyCode::BackTab => (KeyCode::Tab, key.modifiers | shift),
            // All of these are the byte 0x1f in a terminal that has no keyboard protocol.
            KeyCode::Char('7' | '/' | '-') if control => (KeyCode::Char('_'), key.modifiers - shift),
            KeyCode::Char('-') if key.modifiers.contains(shift) => {
                (KeyCode::Char('_'), key.modifiers - shift)
            }
            KeyCode::Char(c) if c.is_ascii_uppercase() => {
                (KeyCode::Char(c.to_ascii_lowercase()), key.modifiers | shift)
            }
            KeyCode::Char(c) if c.is_ascii_punctuation() => (key.code, key.modifiers - shift),
            code => (code, key.modifiers),
        };
        Self { code, modifiers }
    }
}

impl fmt::Display for Chord {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (names, _) in MODIFIERS.iter().filter(|(_, modifier)| self.modifiers.contains(*modifier)) {
            write!(out, "{}+", names[0])?;
        }
        match (NAMED.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((names, _)), _) => out.write_str(names[0]),
            (None, KeyCode::Char(c)) => write!(out, "{}", c.to_ascii_uppercase()),
            (None, code) => write!(out, "{code}"),
        }
    }
}
