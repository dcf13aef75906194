//! What files held before some calls changed them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::snapshots::Snapshots;
use super::state::State;
use crate::error::Result;

/// No snapshot is as large.
const MAX_BYTES: u64 = 1 << 40;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Original {
    Absent,
    File { bytes: Vec<u8>, is_executable: bool },
    Link(PathBuf),
}

impl Snapshots {
    /// By path from the project's root. What is outside it, or has no copy, is left out.
    pub(crate) fn originals(&self, snapshots: &[&str]) -> Result<BTreeMap<PathBuf, Original>> {
        let (vault, root, mut states) = (self.vault()?, self.root(), BTreeMap::new());
        for snapshot in snapshots {
            for change in vault.changes(snapshot)? {
                if let Ok(path) = change.path.strip_prefix(&root) {
                    states.entry(path.to_owned()).or_insert(change.before);
                }
            }
        }
        let mut originals = BTreeMap::new();
        for (path, state) in states {
            let original = match state {
                State::Absent | State::Folder { .. } => Some(Original::Absent),
                State::Link { target } => Some(Original::Link(target.into())),
                State::File { mode, content } => vault
                    .get(content, MAX_BYTES, &path.to_string_lossy())?
                    .map(|bytes| Original::File { bytes, is_executable: mode & 0o100 != 0 }),
                State::Skipped(_) => None,
            };
            originals.extend(original.map(|original| (path, original)));
        }
        Ok(originals)
    }
}
