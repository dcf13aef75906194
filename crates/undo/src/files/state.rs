//! What can be at a path, and changes from one such state to another.
//!
//! These are stored by the order of their fields and variants, so a new variant goes last.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The hash of an object in the store.
pub(super) type Id = [u8; blake3::OUT_LEN];

pub(super) fn hex(id: Id) -> String {
    blake3::Hash::from_bytes(id).to_string()
}

pub(super) fn from_hex(text: &str) -> Option<Id> {
    blake3::Hash::from_hex(text).ok().map(Id::from)
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum State {
    Absent,
    Folder {
        mode: u32,
    },
    File {
        mode: u32,
        content: Id,
    },
    Link {
        target: OsString,
    },
    /// Something is there, of which no copy is kept.
    Skipped(Skip),
}

impl State {
    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub(super) fn content(&self) -> Option<Id> {
        if let Self::File { content, .. } = self { Some(*content) } else { None }
    }

    pub(super) fn skip(&self) -> Option<Skip> {
        if let Self::Skipped(why) = self { Some(*why) } else { None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Skip {
    Oversized,
    OverCap,
    Unreadable,
    Ignored,
    Private,
    Special,
    Repository,
    MovedIn,
    AfterCrash,
}

impl Skip {
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::Oversized => "larger than `undo.max_file_bytes`",
            Self::OverCap => "over the cap for one project",
            Self::Unreadable => "unreadable",
            Self::Ignored => "ignored",
            Self::Private => "private",
            Self::Special => "a socket, pipe or device",
            Self::Repository => "git's own",
            Self::MovedIn => "moved here from a place that undo does not cover",
            Self::AfterCrash => "changed long after the command that prill died in",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Change {
    /// Absolute, with no symlink among its folders.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub before: State,
    pub after: State,
}

impl Change {
    pub(super) fn reversed(self) -> Self {
        Self { path: self.path, before: self.after, after: self.before }
    }

    pub(super) fn skip(&self) -> Option<Skip> {
        self.before.skip().or(self.after.skip())
    }
}

/// Each path's changes in order, joined wherever nobody else changed it between two of them.
pub(super) fn by_path(changes: Vec<Change>) -> BTreeMap<PathBuf, Vec<Change>> {
    let mut chains: BTreeMap<PathBuf, Vec<Change>> = BTreeMap::new();
    for mut change in changes {
        let chain = chains.entry(change.path.clone()).or_default();
        if let Some(last) = chain.pop_if(|last| last.after == change.before) {
            change.before = last.before;
        }
        if change.before != change.after || change.skip().is_some() {
            chain.push(change);
        }
    }
    chains.retain(|_, chain| !chain.is_empty());
    chains
}

/// Serde's own form of a path refuses one that is not UTF-8.
pub(super) mod raw_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}
