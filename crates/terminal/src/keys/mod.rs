//! Named actions and the keys that they have, for the editor and both interactive front ends.

mod chord;
mod table;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

use crossterm::event::KeyEvent;

use chord::Chord;
pub use chord::typed;
pub use table::{Action, Scope};
use table::{Row, TABLE};

/// Cheap to clone.
#[derive(Debug, Clone)]
pub struct Keymap {
    /// In the order of the table's rows.
    chords: Arc<[Vec<Chord>]>,
}

impl Default for Keymap {
    fn default() -> Self {
        Self { chords: TABLE.iter().map(defaults).collect() }
    }
}

fn defaults(row: &Row) -> Vec<Chord> {
    row.keys.split(' ').filter_map(Chord::parse).collect()
}

impl Keymap {
    /// The defaults with `ui.keys` laid over them, and a sentence for each thing there that cannot
    /// be used. A key that is given to one action leaves those that had it by default.
    pub fn new<'a>(settings: impl IntoIterator<Item = (&'a String, &'a Vec<String>)>) -> (Self, Vec<String>) {
        let mut chords: Vec<Vec<Chord>> = TABLE.iter().map(defaults).collect();
        let (mut given, mut problems) = (Vec::new(), Vec::new());
        for (name, spellings) in settings {
            let Some(index) = TABLE.iter().position(|row| row.name == name) else {
                let advice = match prill_text::nearest(name, TABLE.iter().map(|row| row.name)) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "docs/keys.md lists them".to_owned(),
                };
                problems.push(format!("ui.keys.{name} is not an action; {advice}"));
                continue;
            };
            let mut keys = Vec::new();
            for spelling in spellings {
                match usable(spelling, &given) {
                    Ok(chord) => keys.push(chord),
                    Err(problem) => problems.push(format!("ui.keys.{name}: {problem}")),
                }
            }
            if keys.is_empty() && !spellings.is_empty() {
                continue;
            }
            let own = defaults(&TABLE[index]);
            for chord in keys.iter().filter(|chord| !own.contains(chord)) {
                chords.iter_mut().for_each(|others| others.retain(|other| other != chord));
                given.push((*chord, TABLE[index].name));
            }
            chords[index] = keys;
        }
        let keymap = Self { chords: chords.into() };
        if keymap.chords_of(Action::Send).is_empty() {
            problems
                .push("ui.keys leaves `send` with no key, so the defaults are used; give it one".to_owned());
            return (Self::default(), problems);
        }
        (keymap, problems)
    }

    /// What `key` means to `scope`.
    pub fn action(&self, key: KeyEvent, scope: Scope) -> Option<Action> {
        let chord = Chord::from(key);
        let listens = |row: &Row| row.scope == scope || (row.scope, scope) == (Scope::Session, Scope::Screen);
        self.rows().find(|(row, chords)| listens(row) && chords.contains(&chord)).map(|(row, _)| row.action)
    }

    pub fn is(&self, key: KeyEvent, action: Action) -> bool {
        self.chords_of(action).contains(&key.into())
    }

    /// The action's first key, such as `Ctrl+O`.
    pub fn label(&self, action: Action) -> String {
        self.chords_of(action).first().map_or_else(|| "(no key)".to_owned(), Chord::to_string)
    }

    /// The keys of the editor and of the front end `scope`, in two columns.
    pub fn help(&self, scope: Scope) -> String {
        let is_told =
            |row: &Row| !row.summary.is_empty() && (row.scope != Scope::Screen || scope == Scope::Screen);
        crate::table(self.rows().filter(|(row, chords)| is_told(row) && !chords.is_empty()).map(
            |(row, chords)| {
                [chords.iter().map(Chord::to_string).collect::<Vec<_>>().join(", "), row.summary.to_owned()]
            },
        ))
    }

    fn rows(&self) -> impl Iterator<Item = (&'static Row, &Vec<Chord>)> {
        TABLE.iter().zip(self.chords.iter())
    }

    fn chords_of(&self, action: Action) -> &[Chord] {
        self.rows().find(|(row, _)| row.action == action).map_or(&[], |(_, chords)| chords)
    }
}

fn usable(spelling: &str, given: &[(Chord, &str)]) -> Result<Chord, String> {
    let chord = Chord::parse(spelling)
        .ok_or_else(|| format!("`{spelling}` is not a key; write one like `ctrl+j`, `alt+enter` or `f2`"))?;
    if typed(chord.event()).is_some() {
        return Err(format!("`{spelling}` types a character; add `ctrl+` or `alt+`"));
    }
    match given.iter().find(|(other, _)| *other == chord) {
        Some((_, owner)) => Err(format!("`{spelling}` is already given to `{owner}`; choose another key")),
        None => Ok(chord),
    }
}
