//! Tool calls that are under way. Each leaves a marker on disk from which a crash is recovered.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::state::State;
use super::tree::Tally;
use super::vault::{CALLS, Vault, key, milliseconds, now_ms};
use crate::error::Result;

/// What a call may change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// Anything in the project, as a command may.
    Tree,
    /// One file, wherever it is. A relative path starts at the project's root.
    File(PathBuf),
}

/// Stands for a call between `before` and `after`. Dropping it forgets the call.
#[must_use]
pub struct Ticket {
    pub(super) owner: String,
    pub(super) began_ms: u64,
    pub(super) watched: Watched,
    marker: Option<TempPath>,
}

pub(super) enum Watched {
    Nothing,
    Tree(Tally),
    Files(Vec<(OsString, State)>),
}

/// How things were when a call began.
#[derive(Serialize, Deserialize)]
pub(super) enum Start {
    Tree { root: OsString, journal: String, length: u64 },
    Files(Vec<(OsString, State)>),
}

pub(super) struct Marker {
    pub path: PathBuf,
    pub began_ms: u64,
    /// `None` if the process died while writing it, which was before the call ran.
    pub start: Option<Start>,
}

impl Ticket {
    /// Leaves the call open, as a crash would, so that what it changed can be recovered.
    pub fn abandon(self) {
        let _ = self.marker.map(TempPath::keep);
    }

    pub(crate) fn is_covered(&self) -> bool {
        !matches!(self.watched, Watched::Nothing)
    }

    pub(super) fn uncovered(owner: &str) -> Self {
        Self { owner: owner.to_owned(), began_ms: now_ms(), watched: Watched::Nothing, marker: None }
    }

    pub(super) fn issue(vault: &Vault, owner: &str, start: &Start, watched: Watched) -> Result<Self> {
        let write = || {
            let mut marker =
                vault.draft_in(CALLS, tempfile::Builder::new().prefix(&key(owner.as_bytes())))?;
            marker.write_all(&postcard::to_stdvec(start).map_err(io::Error::other)?)?;
            Ok(marker.into_temp_path())
        };
        let marker = write().map_err(|error| vault.failure(error))?;
        Ok(Self { watched, marker: Some(marker), ..Self::uncovered(owner) })
    }
}

/// Takes no lock, so that resuming a conversation does not wait for another process's pruning.
pub(super) fn has_markers(store: &Path, owner: &str) -> bool {
    let (prefix, entries) = (key(owner.as_bytes()), fs::read_dir(store.join(CALLS)));
    entries
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.file_name().to_string_lossy().starts_with(&prefix))
}

/// Those of one owner, or of all; the oldest first.
pub(super) fn markers(vault: &Vault, owner: Option<&str>) -> Result<Vec<Marker>> {
    let read = |path: &Path| {
        let began_ms = milliseconds(fs::metadata(path).ok()?.modified().ok()?);
        Some(Marker {
            path: path.to_owned(),
            began_ms,
            start: postcard::from_bytes(&fs::read(path).ok()?).ok(),
        })
    };
    let prefix = owner.map(|owner| key(owner.as_bytes())).unwrap_or_default();
    let mut markers: Vec<_> = vault.list(CALLS, &prefix)?.iter().filter_map(|path| read(path)).collect();
    markers.sort_by_key(|marker| marker.began_ms);
    Ok(markers)
}

pub(super) fn journals_in_use(vault: &Vault) -> Result<HashSet<String>> {
    let journal = |marker: Marker| match marker.start? {
        Start::Tree { journal, .. } => Some(journal),
        Start::Files(_) => None,
    };
    Ok(markers(vault, None)?.into_iter().filter_map(journal).collect())
}
