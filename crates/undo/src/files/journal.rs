//! An index on disk: a whole copy, then each update, in checksummed frames. It is the next run's
//! cache, what recovery compares the tree with, and what keeps the tree's objects from being pruned.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::index::{Index, Node};
use super::vault::{INDEXES, Vault, now_ms};
use crate::error::Result;

const MAX_BYTES: u64 = 1 << 30;
const SLACK_BYTES: u64 = 1 << 20;

pub(super) struct Journal {
    file: File,
    pub name: String,
    pub length: u64,
    first_length: u64,
}

impl Journal {
    /// Takes the place of the tree's earlier journals, but for those in use or named in `needed`.
    pub(super) fn create(vault: &Vault, tree: &str, index: &Index, needed: &HashSet<String>) -> Result<Self> {
        let create = || {
            let mut draft =
                vault.draft_in(INDEXES, tempfile::Builder::new().prefix("draft").rand_bytes(12))?;
            let _ = draft.as_file().try_lock();
            let whole = frame(index.iter().map(|(path, node)| (path, Some(node))))?;
            draft.write_all(&whole)?;
            let name = name_of(draft.path()).replacen("draft", &format!("{tree}-{:016}-", now_ms()), 1);
            let file = draft.persist(vault.path(INDEXES).join(&name))?;
            Ok(Self { file, name, length: whole.len() as u64, first_length: whole.len() as u64 })
        };
        let journal = create().map_err(|error| vault.failure(error))?;
        for path in vault.list(INDEXES, tree)? {
            let name = name_of(&path);
            if name != journal.name && !needed.contains(&name) && !is_in_use(&path) {
                let _ = fs::remove_file(path);
            }
        }
        Ok(journal)
    }

    pub(super) fn append<'a>(
        &mut self,
        updates: impl Iterator<Item = (PathBuf, Option<&'a Node>)>,
    ) -> io::Result<()> {
        let bytes = frame(updates)?;
        self.file.write_all(&bytes)?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    pub(super) fn is_deleted(&self) -> bool {
        !self.file.metadata().is_ok_and(|found| found.nlink() > 0)
    }

    pub(super) fn is_bloated(&self) -> bool {
        self.length > self.first_length * 2 + SLACK_BYTES
    }
}

/// The newest index of `tree` that can be read, or an empty one.
pub(super) fn latest(vault: &Vault, tree: &str) -> Result<Index> {
    let mut paths = vault.list(INDEXES, tree)?;
    paths.sort();
    Ok(paths.iter().rev().map(|path| read(path, None).0).find(|index| index.len > 0).unwrap_or_default())
}

/// The index as of the first `length` bytes, and how many of them were sound.
pub(super) fn read(path: &Path, length: Option<u64>) -> (Index, u64) {
    let (mut index, mut bytes) = (Index::default(), Vec::new());
    let _ = File::open(path).and_then(|file| file.take(length.unwrap_or(MAX_BYTES)).read_to_end(&mut bytes));
    let mut rest = bytes.as_slice();
    while let Some((mut body, after)) = next_frame(rest) {
        while let Ok(((path, node), more)) = postcard::take_from_bytes::<(OsString, Option<Node>)>(body) {
            index.set(Path::new(&path), node);
            body = more;
        }
        rest = after;
    }
    (index, (bytes.len() - rest.len()) as u64)
}

pub(super) fn is_in_use(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn frame<'a>(updates: impl Iterator<Item = (PathBuf, Option<&'a Node>)>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; 8];
    for (path, node) in updates {
        bytes = postcard::to_extend(&(path.as_os_str(), node), bytes).map_err(io::Error::other)?;
    }
    let length = u32::try_from(bytes.len() - 8).map_err(io::Error::other)?;
    // Inverted, so that a run of zeros is no frame.
    let header = [length, !crc32fast::hash(&bytes[8..])].map(u32::to_le_bytes);
    bytes[..8].copy_from_slice(header.as_flattened());
    Ok(bytes)
}

fn next_frame(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let (body, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    (!crc32fast::hash(body) == u32::from_le_bytes(*checksum)).then_some((body, rest))
}
