//! Finds the fix among the packages that a set-up installed. A test runner may depend on a later
//! release of the very project that it tests.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::toolchain::TABLE;
use crate::error::Result;
use crate::files::{self, Entry, Files};
use crate::format::changes::Ignores;
use crate::format::prepared::APP;

/// A shorter line could be in any file.
const SHORTEST_LINE: usize = 12;
const MAX_BYTES: u64 = 2 << 20;

/// An installed file with the name of a changed one, most of its lines, and most of those that are new.
pub(super) fn of_the_fix(room: &Path, draft: &Draft) -> Result<Option<PathBuf>> {
    let installed = Ignores::new(TABLE.installed.iter().map(String::as_str), &Files::new());
    let is_installed = |path: &Path| match path.strip_prefix(APP) {
        Ok(path) => !draft.start.contains_key(path) && installed.cover(path, false),
        Err(_) => TABLE.downloads.iter().any(|folder| path.starts_with(folder)),
    };
    let old = LazyCell::new(|| -> HashSet<&str> {
        draft.start.values().filter_map(Entry::text).flat_map(lines).collect()
    });
    let is_copy = |fixed: &str, found: &str| {
        let (fixed, found) = (lines(fixed), lines(found));
        let has_most = |wanted: &HashSet<&str>| 2 * wanted.intersection(&found).count() > wanted.len();
        has_most(&fixed) && has_most(&(&fixed - &*old))
    };
    let mut copy = None;
    files::walk(room, |path, about| {
        let namesakes = draft.code.0.iter().filter(|(own, _)| own.file_name() == path.file_name());
        for fixed in namesakes.filter_map(|(_, change)| change.after.as_ref()?.text()) {
            if about.is_file() && about.len() <= MAX_BYTES && is_installed(path) {
                let found = std::fs::read_to_string(room.join(path)).unwrap_or_default();
                if is_copy(fixed, &found) {
                    copy = Some(path.strip_prefix(APP).unwrap_or(path).to_owned());
                }
            }
        }
        Ok(copy.is_none())
    })?;
    Ok(copy)
}

fn lines(text: &str) -> HashSet<&str> {
    text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE).collect()
}
