//! Works out what each path must become for some changes to be made on top of the user's own edits.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::{self, DRAFT};
use super::merge::merge;
use super::state::{Change, Skip, State, by_path};
use super::vault::Vault;
use crate::error::Result;

const MAX_MERGE_BYTES: u64 = 16 << 20;
const NEW_FOLDER_MODE: u32 = 0o755;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Step {
    /// From what is there now. It changes nothing unless the outcome allows it.
    pub change: Change,
    /// What would be there if the user had not touched it.
    pub expected: State,
    pub outcome: Outcome,
}

/// Of two for one path, the later here counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Outcome {
    Clean,
    Skipped(Skip),
    /// A folder that would go holds other files.
    Occupied,
    Merged,
    Overwritten,
    Conflict,
    /// Not even force helps: a folder in its place holds other files, or its own folder is none now.
    Blocked,
}

type Steps = BTreeMap<PathBuf, Step>;

/// In the order of their paths, so a folder comes before what it holds.
pub(super) fn resolve(vault: &Vault, changes: Vec<Change>, force: bool) -> Result<Vec<Step>> {
    let mut steps = Steps::new();
    for (path, chain) in by_path(changes) {
        let step = resolve_path(vault, &path, &chain, force)?;
        steps.insert(path, step);
    }
    let paths: Vec<PathBuf> = steps.keys().cloned().collect();
    paths.iter().rev().for_each(|path| spare_if_occupied(&mut steps, path));
    paths.iter().try_for_each(|path| provide_folders(&mut steps, path))?;
    Ok(steps.into_values().collect())
}

fn resolve_path(vault: &Vault, path: &Path, chain: &[Change], force: bool) -> Result<Step> {
    // Force can put a copy back over something of which none was kept.
    let skip = |change: &Change| change.skip().filter(|_| !(force && change.after.content().is_some()));
    let mut outcome = chain.iter().filter_map(skip).map(Outcome::Skipped).max().unwrap_or(Outcome::Clean);
    let possible: Vec<&Change> = chain.iter().filter(|change| skip(change).is_none()).collect();
    let now = match outcome {
        Outcome::Skipped(why) if possible.is_empty() => State::Skipped(why),
        _ => disk::capture(vault, path)?,
    };
    let mut state = now.clone();
    for change in &possible {
        let (next, how) = match reconcile(vault, change, &state)? {
            Some(reconciled) => reconciled,
            None if state.skip().is_some() => (state, Outcome::Blocked),
            None if force => (change.after.clone(), Outcome::Overwritten),
            None => (state, Outcome::Conflict),
        };
        (state, outcome) = (next, outcome.max(how));
    }
    let expected = possible.first().map_or_else(|| now.clone(), |change| change.before.clone());
    let after = if outcome >= Outcome::Conflict { now.clone() } else { state };
    Ok(Step { change: Change { path: path.to_owned(), before: now, after }, expected, outcome })
}

/// `now` with `change` made to it, or `None` if that conflicts with how it came to differ.
fn reconcile(vault: &Vault, change: &Change, now: &State) -> Result<Option<(State, Outcome)>> {
    let Change { path, before, after } = change;
    let clean = |state: &State| Ok(Some((state.clone(), Outcome::Clean)));
    match (before, now, after) {
        _ if now == before || now == after => clean(after),
        (
            State::File { mode: old_mode, content: base },
            State::File { mode: own_mode, content: ours },
            State::File { mode, content: theirs },
        ) => {
            let mode = if own_mode == old_mode { *mode } else { *own_mode };
            let content = if ours == base || ours == theirs {
                *theirs
            } else if theirs == base {
                *ours
            } else {
                let read = |id| vault.get(id, MAX_MERGE_BYTES, &path.display().to_string());
                let texts = (read(*base)?, read(*ours)?, read(*theirs)?);
                let (Some(base), Some(ours), Some(theirs)) = texts else { return Ok(None) };
                let Some(merged) = merge(&base, &ours, &theirs) else { return Ok(None) };
                vault.put(&merged)?
            };
            Ok(Some((State::File { mode, content }, Outcome::Merged)))
        }
        // Only a folder's mode is at stake, and the user's stands.
        (_, State::Folder { .. }, State::Folder { .. })
        | (State::Folder { .. }, State::Absent, State::Folder { .. }) => clean(now),
        (State::Folder { .. }, State::Folder { .. }, _) => clean(after),
        // Swapping a folder for a file takes two steps, and was stopped between them.
        (_, State::Absent, _) if before.is_folder() != after.is_folder() => clean(after),
        _ => Ok(None),
    }
}

/// A folder goes only if everything in it does.
fn spare_if_occupied(steps: &mut Steps, path: &Path) {
    if !steps.get(path).is_some_and(|step| step.change.before.is_folder() && !step.change.after.is_folder()) {
        return;
    }
    let goes = |entry: fs::DirEntry| {
        entry.file_name() == DRAFT
            || steps.get(&entry.path()).is_some_and(|step| step.change.after == State::Absent)
    };
    let is_emptied = fs::read_dir(path).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(goes)));
    if let Some(step) = steps.get_mut(path).filter(|_| !is_emptied) {
        step.outcome = if step.change.after == State::Absent { Outcome::Occupied } else { Outcome::Blocked };
        step.change.after = step.change.before.clone();
    }
}

/// Something is written only where every folder above it is, or will be, a real one.
fn provide_folders(steps: &mut Steps, path: &Path) -> Result<()> {
    if steps
        .get(path)
        .is_none_or(|step| step.change.after == State::Absent || step.change.after == step.change.before)
    {
        return Ok(());
    }
    let (mut missing, mut obstacle) = (Vec::new(), None);
    for folder in path.ancestors().skip(1) {
        let (before, after, outcome) = match steps.get(folder) {
            Some(step) => (step.change.before.clone(), step.change.after.clone(), step.outcome),
            None => disk::inspect(folder).map(|now| (now.clone(), now, Outcome::Clean))?,
        };
        match after {
            State::Folder { .. } => break,
            State::Absent => {
                let change = Change {
                    path: folder.to_owned(),
                    before,
                    after: State::Folder { mode: NEW_FOLDER_MODE },
                };
                missing.push((folder.to_owned(), Step { change, expected: State::Absent, outcome }));
            }
            _ => {
                obstacle = Some(if outcome == Outcome::Conflict { outcome } else { Outcome::Blocked });
                break;
            }
        }
    }
    match obstacle.zip(steps.get_mut(path)) {
        Some((outcome, step)) => (step.outcome, step.change.after) = (outcome, step.change.before.clone()),
        None => steps.extend(missing),
    }
    Ok(())
}
