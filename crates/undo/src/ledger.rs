//! Which changes the files hold, and which reverts can be redone.
//!
//! A conversation branches, but its files have one history. So this reads every entry in the order
//! of writing, whichever branch it is on.

use std::collections::{BTreeSet, HashSet};

use prill_protocol::{ChangedFiles, Entry, EntryId, NoteKind, Record, Rewind};

use crate::Direction;
use crate::files::listed;
use crate::tracker::is_unrecorded;

const UNDONE: &str = include_str!("../data/note-undone.md");
const KEPT: &str = include_str!("../data/note-kept.md");
const AGREED: &str = include_str!("../data/note-agreed.md");

#[derive(Clone)]
pub(crate) struct Effect {
    /// A revert to a turn that starts before this entry undoes it.
    pub position: EntryId,
    pub snapshot: String,
    /// The entry that logged it, unless it is the loss of an edit that a redo was forced over.
    pub logged: Option<(EntryId, ChangedFiles)>,
}

#[derive(Clone)]
pub(crate) struct Reverted {
    pub turn: u32,
    pub start: EntryId,
    /// The head that the conversation left.
    pub left: Option<EntryId>,
    pub files: Option<String>,
    /// A turn has begun since.
    pub is_stale: bool,
    undone: Vec<Effect>,
}

/// A revert or redo whose files may not all have been written. A new turn takes them as they are.
#[derive(Clone)]
pub(crate) struct Unfinished {
    pub turn: u32,
    pub files: String,
    /// For a redo: where in `effects` it put the changes back, and their position.
    pub redone_at: Option<(usize, EntryId)>,
}

impl Unfinished {
    pub(crate) fn direction(&self) -> Direction {
        if self.redone_at.is_some() { Direction::Redo } else { Direction::Revert }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    /// The oldest first.
    pub effects: Vec<Effect>,
    pub reverts: Vec<Reverted>,
    pub unfinished: Option<Unfinished>,
}

impl Ledger {
    pub(crate) fn of(entries: &[Entry]) -> Self {
        let mut ledger = Self::default();
        for entry in entries {
            match &entry.record {
                Record::User(_) => {
                    ledger.reverts.retain(|revert| revert.files.is_some());
                    ledger.reverts.iter_mut().for_each(|revert| revert.is_stale = true);
                    ledger.unfinished = None;
                }
                Record::Changed(changed) if !is_unrecorded(changed) => ledger.effects.push(Effect {
                    position: entry.id,
                    snapshot: changed.snapshot.clone(),
                    logged: Some((entry.id, changed.clone())),
                }),
                Record::Rewind(step) => ledger.take(entry.id, step),
                _ => {}
            }
        }
        ledger
    }

    pub(crate) fn since(&self, start: EntryId) -> &[Effect] {
        &self.effects[self.effects.partition_point(|effect| effect.position < start)..]
    }

    pub(crate) fn take(&mut self, id: EntryId, step: &Rewind) {
        match step.clone() {
            Rewind::Revert { turn, start, left, files } => {
                let count = if files.is_some() { self.since(start).len() } else { 0 };
                let undone = self.effects.split_off(self.effects.len() - count);
                self.begin_writing(turn, files.clone(), None);
                self.reverts.push(Reverted { turn, start, left, files, is_stale: false, undone });
            }
            Rewind::Redo { files, displaced } => {
                let Some(Reverted { turn, start, is_stale, undone, .. }) = self.reverts.pop() else { return };
                // Files that come back after a new turn go with that turn.
                let earliest = if is_stale { id } else { start };
                let redone_at = Some((self.effects.len(), earliest));
                self.effects.extend(
                    undone
                        .into_iter()
                        .map(|effect| Effect { position: effect.position.max(earliest), ..effect }),
                );
                self.displace(redone_at, displaced);
                self.begin_writing(turn, files, redone_at);
            }
            Rewind::Finish { files, displaced } => {
                let Some(unfinished) = &mut self.unfinished else { return };
                unfinished.files.clone_from(&files);
                match (unfinished.redone_at, self.reverts.iter_mut().rfind(|revert| revert.files.is_some())) {
                    (None, Some(revert)) => revert.files = Some(files),
                    (redone_at, _) => self.displace(redone_at, displaced),
                }
            }
            Rewind::Done => self.unfinished = None,
            Rewind::Fork => (self.reverts, self.unfinished) = Default::default(),
        }
    }

    fn begin_writing(&mut self, turn: u32, files: Option<String>, redone_at: Option<(usize, EntryId)>) {
        if let Some(files) = files {
            self.unfinished = Some(Unfinished { turn, files, redone_at });
        }
    }

    /// Counts the loss of the user's edits as the first of the redone changes, so the same revert undoes it.
    fn displace(&mut self, redone_at: Option<(usize, EntryId)>, displaced: Option<String>) {
        if let Some(((index, position), snapshot)) = redone_at.zip(displaced) {
            self.effects.insert(index, Effect { position, snapshot, logged: None });
        }
    }

    /// What a model that has read `path` must be told about the files, if anything.
    pub(crate) fn note_for(&self, path: &[Entry]) -> Option<Record> {
        let held = || self.effects.iter().filter_map(|effect| effect.logged.as_ref());
        let in_files: HashSet<EntryId> = held().map(|(id, _)| *id).collect();
        let on_path: HashSet<EntryId> = path.iter().map(|entry| entry.id).collect();
        let kept = held().filter(|(id, _)| !on_path.contains(id)).map(|(_, changed)| changed);
        let undone = path.iter().filter_map(|entry| match &entry.record {
            Record::Changed(changed) if !in_files.contains(&entry.id) => Some(changed),
            _ => None,
        });
        let sentences: Vec<String> =
            sentence(UNDONE, undone).into_iter().chain(sentence(KEPT, kept)).collect();
        let text = if sentences.is_empty() { AGREED.trim().to_owned() } else { sentences.join("\n") };
        // After a later change the same words are news again: the same file may be undone twice.
        let mut told = AGREED.trim();
        for entry in path {
            match &entry.record {
                Record::Note { about: NoteKind::Files, text } => told = text,
                Record::Changed(_) if !sentences.is_empty() => told = "",
                _ => {}
            }
        }
        let is_news = text != told;
        is_news.then_some(Record::Note { about: NoteKind::Files, text })
    }
}

fn sentence<'a>(template: &str, changes: impl Iterator<Item = &'a ChangedFiles>) -> Option<String> {
    let (mut names, mut unnamed) = (BTreeSet::new(), 0);
    for changed in changes {
        names.extend(changed.paths.iter().cloned());
        unnamed += changed.count.saturating_sub(changed.paths.len());
    }
    let names = Vec::from_iter(names);
    (!names.is_empty()).then(|| template.trim().replace("{paths}", &listed(&names, names.len() + unnamed)))
}
