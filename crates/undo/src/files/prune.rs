//! Keeps the store under its cap and age: what running processes need stays, then the newest of the rest.
//!
//! Whatever names an object goes before the object does, so pruning can be killed at any point.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Limits;
use super::calls::{self, Start};
use super::index::Index;
use super::journal::{self, name_of};
use super::state::{Id, from_hex, hex};
use super::vault::{Growth, INDEXES, OBJECTS, OWNERS, Vault, milliseconds, now_ms};
use crate::error::Result;

const DAY_MS: u64 = 24 * 60 * 60 * 1000;
/// Pruning leaves this part of the cap free, and is due when as much has been written.
const HEADROOM: u64 = 8;

#[derive(PartialEq, Eq)]
pub(super) enum Urgency {
    NotDue,
    Due,
    /// Processes have been ending before their pruning did.
    Overdue,
}

pub(super) fn urgency(growth: Growth, limits: &Limits) -> Urgency {
    let (headroom, days) = (limits.max_store_bytes / HEADROOM, now_ms().abs_diff(growth.pruned_at) / DAY_MS);
    if growth.bytes_since > headroom * 2 || days >= 7 {
        Urgency::Overdue
    } else if growth.bytes_since > headroom || days >= 1 {
        Urgency::Due
    } else {
        Urgency::NotDue
    }
}

enum Holder {
    Changes(Id),
    IdleJournal(PathBuf),
}

struct Marks {
    sizes: HashMap<Id, u64>,
    kept: HashSet<Id>,
    bytes: u64,
}

impl Marks {
    /// Keeps all of `ids`, and `own_bytes` besides, unless that would pass `cap`.
    fn keep(&mut self, ids: impl IntoIterator<Item = Id>, own_bytes: u64, cap: u64) -> bool {
        let new: HashSet<Id> = ids.into_iter().filter(|id| !self.kept.contains(id)).collect();
        let bytes = self.bytes + own_bytes + new.iter().filter_map(|id| self.sizes.get(id)).sum::<u64>();
        if bytes <= cap {
            self.kept.extend(new);
            self.bytes = bytes;
        }
        bytes <= cap
    }
}

pub(super) fn prune(folder: &Path, limits: &Limits) -> Result<()> {
    // Listing is the slow part, and holds nobody up. What is written after it is left alone.
    let objects = list_objects(&Vault::open(folder)?)?;
    let vault = Vault::open_alone(folder)?;
    let sizes = objects.iter().filter_map(|(_, id, size)| Some(((*id)?, *size))).collect();
    let mut marks = Marks { sizes, kept: HashSet::new(), bytes: 0 };
    let oldest_ms = now_ms().saturating_sub(u64::from(limits.keep_days) * DAY_MS);

    keep_for_calls(&vault, &mut marks, oldest_ms.min(now_ms().saturating_sub(DAY_MS)))?;
    let mut holders = list_changes(&vault, oldest_ms)?;
    let needed = calls::journals_in_use(&vault)?;
    for path in vault.list(INDEXES, "")? {
        if journal::is_in_use(&path) || needed.contains(&name_of(&path)) {
            let (index, length) = journal::read(&path, None);
            marks.keep(contents(&index), length, u64::MAX);
        } else {
            holders.push((modified_ms(&path), Holder::IdleJournal(path)));
        }
    }

    let cap = limits.max_store_bytes - limits.max_store_bytes / HEADROOM;
    let mut is_newest = true;
    holders.sort_by_key(|(time_ms, _)| Reverse(*time_ms));
    for (time_ms, holder) in holders {
        match holder {
            Holder::Changes(id) => {
                let changes = vault.changes(&hex(id)).unwrap_or_default();
                let ids = changes.iter().flat_map(|change| [change.before.content(), change.after.content()]);
                // The latest change can be undone, however large its file.
                marks.keep(
                    ids.flatten().chain([id]),
                    0,
                    if std::mem::take(&mut is_newest) { u64::MAX } else { cap },
                );
            }
            Holder::IdleJournal(path) => {
                let (index, length) = journal::read(&path, None);
                if time_ms < oldest_ms || !marks.keep(contents(&index), length, cap) {
                    fs::remove_file(path).map_err(|error| vault.failure(error))?;
                }
            }
        }
    }
    for (path, ..) in objects.iter().filter(|(_, id, _)| !id.is_some_and(|id| marks.kept.contains(&id))) {
        let _ = fs::remove_file(path);
    }
    vault.set_growth(Growth { pruned_at: now_ms(), bytes_since: 0 });
    Ok(())
}

fn keep_for_calls(vault: &Vault, marks: &mut Marks, oldest_ms: u64) -> Result<()> {
    for marker in calls::markers(vault, None)? {
        let ids: Vec<Id> = match marker.start.filter(|_| marker.began_ms >= oldest_ms) {
            Some(Start::Files(files)) => files.iter().filter_map(|(_, state)| state.content()).collect(),
            Some(Start::Tree { journal, length, .. }) => {
                contents(&journal::read(&vault.path(INDEXES).join(journal), Some(length)).0).collect()
            }
            None => {
                let _ = fs::remove_file(marker.path);
                continue;
            }
        };
        marks.keep(ids, 0, u64::MAX);
    }
    Ok(())
}

/// Every owner's lists of changes that are young enough, the last written first.
fn list_changes(vault: &Vault, oldest_ms: u64) -> Result<Vec<(u64, Holder)>> {
    let mut holders = Vec::new();
    for path in vault.list(OWNERS, "")? {
        let uses = fs::read(&path).map_err(|error| vault.failure(error))?;
        let holder = |line: &str| {
            let (time_ms, id) = line.split_once(' ')?;
            Some((
                time_ms.parse().ok().filter(|time_ms| *time_ms >= oldest_ms)?,
                Holder::Changes(from_hex(id)?),
            ))
        };
        let count = holders.len();
        holders.extend(String::from_utf8_lossy(&uses).lines().rev().filter_map(holder));
        if holders.len() == count {
            let _ = fs::remove_file(path);
        }
    }
    Ok(holders)
}

/// Each file with its size on disk. One with no id is the draft of a process that died.
fn list_objects(vault: &Vault) -> Result<Vec<(PathBuf, Option<Id>, u64)>> {
    let mut objects = Vec::new();
    for folder in vault.list(OBJECTS, "")? {
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            let id = from_hex(&(name_of(&folder) + &entry.file_name().to_string_lossy()));
            objects.push((entry.path(), id, found.len().max(found.blocks() * 512)));
        }
    }
    Ok(objects)
}

fn contents(index: &Index) -> impl Iterator<Item = Id> {
    index.iter().filter_map(|(_, node)| node.state.content())
}

fn modified_ms(path: &Path) -> u64 {
    fs::metadata(path).and_then(|found| found.modified()).map_or(0, milliseconds)
}
