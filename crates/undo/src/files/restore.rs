//! Planning a restoration, and carrying it out.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::disk;
use super::resolve::{Outcome, Step, resolve};
use super::show::{self, FilePreview, listed};
use super::snapshots::Snapshots;
use super::state::{Change, State};
use super::vault::{Vault, private};
use crate::error::{Result, UndoError};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Take back these snapshots' changes. The oldest comes first.
    Undo(Vec<String>),
    /// Make whichever of this snapshot's changes have not been made.
    Finish(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Restoration {
    steps: Vec<Step>,
    pub(crate) files: Vec<FilePreview>,
    /// Where the project was when the changes were made, if it has moved since.
    pub(crate) moved_from: Option<String>,
    /// Of all that it writes. Undoing that takes the restoration back.
    pub(crate) snapshot: String,
    /// Of the user's edits that force takes out. Undoing that brings them back.
    pub(crate) displaced: Option<String>,
}

/// A restoration that has been checked. No other is under way, and its objects cannot be pruned.
pub(crate) struct Writer<'a> {
    snapshots: &'a Snapshots,
    restoration: &'a Restoration,
    vault: Vault,
    _turn: File,
}

impl Snapshots {
    /// Touches nothing outside the store.
    pub(crate) fn plan(&self, owner: &str, request: &Request, force: bool) -> Result<Restoration> {
        let (vault, root) = (self.vault()?, self.root());
        let (mut wanted, mut roots) = (Vec::new(), Vec::new());
        let mut deleted_project = false;
        match request {
            Request::Finish(snapshot) => (wanted, roots) = vault.changes_and_roots(snapshot)?,
            Request::Undo(snapshots) => {
                for snapshot in snapshots.iter().rev() {
                    let (changes, made_in) = vault.changes_and_roots(snapshot)?;
                    wanted.extend(changes.into_iter().rev().map(Change::reversed));
                    deleted_project |= made_in.is_empty();
                    roots.extend(made_in);
                }
            }
        }
        roots.sort();
        roots.dedup();
        let mut moved_from = None;
        for old in roots.iter_mut().filter(|_| !deleted_project) {
            if is_gone(old.as_ref(), &wanted) {
                follow_move(old.as_ref(), &root, &mut wanted)?;
                moved_from = Some(show::name(Path::new(""), old.as_ref()));
                *old = root.clone().into();
            }
        }
        let steps = resolve(&vault, wanted.clone(), force)?;
        let mut written: Vec<Change> = writes(&steps).map(|step| step.change.clone()).collect();
        self.check_objects(&vault, &written)?;
        if let Request::Finish(_) = request {
            // The snapshot stands for both attempts. The first still holds wherever the user has not stepped in.
            let edited = writes(&steps).filter(|step| step.outcome >= Outcome::Merged);
            let edited: HashSet<_> = edited.map(|step| &step.change.path).collect();
            wanted.retain(|change| !edited.contains(&change.path));
            let settled: HashSet<_> = wanted.iter().map(|change| &change.path).collect();
            written.retain(|change| !settled.contains(&change.path));
            written.extend(wanted);
        }
        let displaced: Vec<Change> = writes(&steps)
            .filter(|step| step.outcome == Outcome::Overwritten)
            .map(|step| Change { after: step.expected.clone(), ..step.change.clone() })
            .collect();
        Ok(Restoration {
            files: show::previews(&vault, &root, &steps)?,
            snapshot: vault.put_changes(owner, &written, &roots)?,
            displaced: (!displaced.is_empty())
                .then(|| vault.put_changes(owner, &displaced, &roots))
                .transpose()?,
            moved_from,
            steps,
        })
    }

    /// Fails unless all of `restoration` can be carried out on the files as they are now.
    pub(crate) fn prepare<'a>(&'a self, restoration: &'a Restoration) -> Result<Writer<'a>> {
        let root = self.root();
        let having = |outcome| {
            let steps = restoration.steps.iter().filter(|step| step.outcome == outcome);
            let names: Vec<String> = steps.map(|step| show::name(&root, &step.change.path)).collect();
            (!names.is_empty()).then(|| listed(&names, names.len()))
        };
        let conflict = having(Outcome::Conflict).map(UndoError::Conflict);
        if let Some(error) = conflict.or_else(|| having(Outcome::Blocked).map(UndoError::Blocked)) {
            return Err(error);
        }
        let vault = self.vault()?;
        let turn =
            private().write(true).open(vault.path("restoring")).map_err(|error| vault.failure(error))?;
        let _ = turn.lock();
        self.check_objects(&vault, &vault.changes(&restoration.snapshot)?)?;
        for step in writes(&restoration.steps) {
            if disk::inspect(&step.change.path)? != step.change.before {
                return Err(UndoError::Outdated(show::name(&root, &step.change.path)));
            }
            if step.outcome >= Outcome::Merged {
                step.change.before.content().map_or(Ok(()), |content| vault.sync(content))?;
            }
        }
        Ok(Writer { snapshots: self, restoration, vault, _turn: turn })
    }

    /// Both ends, since what is overwritten must be there to bring back.
    fn check_objects(&self, vault: &Vault, changes: &[Change]) -> Result<()> {
        let is_sound = |state: &State| state.content().is_none_or(|content| vault.is_sound(content));
        match changes.iter().find(|change| !is_sound(&change.before) || !is_sound(&change.after)) {
            Some(change) => Err(UndoError::Missing(show::name(&self.root(), &change.path))),
            None => Ok(()),
        }
    }
}

impl Writer<'_> {
    /// Each item is one step on disk, made as it is asked for. Stopping after any leaves a state
    /// from which the same snapshot can be finished or undone.
    pub(crate) fn steps(&self) -> impl Iterator<Item = Result<()>> {
        let steps = &self.restoration.steps;
        let mut swept = HashSet::new();
        for Step { change, .. } in steps.iter().filter(|step| step.change.before.skip().is_none()) {
            if swept.insert(change.path.parent()) {
                disk::remove_draft_beside(&change.path);
            }
        }
        let (mut removals, mut additions) = (Vec::new(), Vec::new());
        for Step { change, .. } in writes(steps) {
            let mut change = change.clone();
            let is_swap = change.before.is_folder() != change.after.is_folder();
            if change.before != State::Absent && (is_swap || change.after == State::Absent) {
                removals.push(Change { after: State::Absent, ..change.clone() });
                change.before = State::Absent;
            }
            if change.after != State::Absent {
                additions.push(change);
            }
        }
        removals.into_iter().rev().chain(additions).map(|change| self.write(&change))
    }

    fn write(&self, change: &Change) -> Result<()> {
        let failed = |cause: String| UndoError::Unwritable {
            path: show::name(&self.snapshots.root(), &change.path),
            cause,
        };
        if disk::inspect(&change.path)? != change.before {
            return Err(failed("something else has just changed it".to_owned()));
        }
        disk::write(&self.vault, change).map_err(|error| failed(error.to_string()))
    }
}

/// A project that the user moved is not made again. One that the changes themselves make is.
fn is_gone(root: &Path, changes: &[Change]) -> bool {
    !root.symlink_metadata().is_ok_and(|found| found.is_dir())
        && changes.iter().any(|change| change.path.starts_with(root))
        && changes.iter().all(|change| change.path != root)
}

/// Takes `new` for the project that was at `old`, if it has a file just as the changes expect to find it.
fn follow_move(old: &Path, new: &Path, changes: &mut [Change]) -> Result<()> {
    let (mut seen, mut is_same_project) = (HashSet::new(), false);
    // What files will hold once the changes from after the move are taken back.
    let mut rewound = HashMap::new();
    for change in changes {
        let Ok(within) = change.path.strip_prefix(old) else {
            rewound.insert(change.path.clone(), change.after.content());
            continue;
        };
        change.path = new.join(within);
        // Any project may have an empty file of that name.
        let expected = change.before.content().filter(|content| blake3::hash(b"") != *content);
        if !is_same_project && seen.insert(change.path.clone()) && expected.is_some() {
            let on_disk = || disk::inspect(&change.path).ok()?.content();
            is_same_project = rewound.get(&change.path).copied().unwrap_or_else(on_disk) == expected;
        }
    }
    if is_same_project { Ok(()) } else { Err(UndoError::ProjectGone(old.into())) }
}

fn writes(steps: &[Step]) -> impl Iterator<Item = &Step> {
    steps.iter().filter(|step| step.change.before != step.change.after)
}
