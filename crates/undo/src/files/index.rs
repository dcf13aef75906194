//! The last known state of a tree. Paths are relative to its root.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::state::State;

const NANOS: i64 = 1_000_000_000;
/// Longer than a tick of the clock that the kernel stamps files with.
pub(super) const TICK_MS: u64 = 25;
/// FAT counts in two seconds.
const COARSE_TICK_MS: u64 = 2_000 + TICK_MS;

/// What `stat` says, which changes whenever the content does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified_ns: i64,
    pub changed_ns: i64,
    pub mode: u32,
    pub is_folder: bool,
    pub has_other_names: bool,
}

impl Stamp {
    pub(super) fn of(found: &Metadata) -> Self {
        let identity = Self { inode: found.ino(), mode: found.mode() & 0o7777, ..Self::default() };
        if found.is_dir() {
            return Self { is_folder: true, ..identity };
        }
        Self {
            size: found.len(),
            modified_ns: found.mtime().wrapping_mul(NANOS).wrapping_add(found.mtime_nsec()),
            changed_ns: found.ctime().wrapping_mul(NANOS).wrapping_add(found.ctime_nsec()),
            has_other_names: found.nlink() > 1,
            ..identity
        }
    }

    pub(super) fn changed_ms(&self) -> u64 {
        u64::try_from(self.changed_ns / 1_000_000).unwrap_or(0)
    }

    /// Whether another write at `now_ms` could leave the stamp as it is.
    pub(super) fn is_racy(&self, now_ms: u64) -> bool {
        let tick = if self.changed_ns % (NANOS / 100) == 0 { COARSE_TICK_MS } else { TICK_MS };
        now_ms < self.changed_ms() + tick
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Node {
    pub state: State,
    pub stamp: Stamp,
    /// The stamp was too fresh to vouch for the state.
    pub is_racy: bool,
}

impl Node {
    pub(super) fn saved_bytes(&self) -> u64 {
        self.state.content().map_or(0, |_| self.stamp.size)
    }
}

/// What each path that has changed held at first.
pub(super) type Originals = HashMap<PathBuf, Option<Node>>;

#[derive(Default)]
pub(super) struct Index {
    folders: HashMap<PathBuf, BTreeMap<OsString, Node>>,
    pub len: usize,
    pub saved_bytes: u64,
    /// A write through another name of these raises no event in their folder.
    pub hard_links: HashSet<PathBuf>,
}

impl Index {
    pub(super) fn children(&self, folder: &Path) -> Option<&BTreeMap<OsString, Node>> {
        self.folders.get(folder)
    }

    pub(super) fn get(&self, path: &Path) -> Option<&Node> {
        self.folders.get(path.parent()?)?.get(path.file_name()?)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (PathBuf, &Node)> {
        self.folders
            .iter()
            .flat_map(|(folder, nodes)| nodes.iter().map(|(name, node)| (folder.join(name), node)))
    }

    /// Returns what was there.
    pub(super) fn set(&mut self, path: &Path, node: Option<Node>) -> Option<Node> {
        let (folder, name) = (path.parent()?, path.file_name()?);
        if node.as_ref().is_some_and(|node| node.stamp.has_other_names && node.state.content().is_some()) {
            self.hard_links.insert(path.to_owned());
        } else if !self.hard_links.is_empty() {
            self.hard_links.remove(path);
        }
        let old = match node {
            Some(node) => {
                self.len += 1;
                self.saved_bytes += node.saved_bytes();
                self.folders.entry(folder.to_owned()).or_default().insert(name.to_owned(), node)
            }
            None => self.folders.get_mut(folder)?.remove(name),
        }?;
        self.len -= 1;
        self.saved_bytes -= old.saved_bytes();
        if self.folders.get(folder).is_some_and(BTreeMap::is_empty) {
            self.folders.remove(folder);
        }
        Some(old)
    }
}
