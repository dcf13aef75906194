//! Brings an index up to date: first every `stat`, a level of folders at a time, then the contents.
//! Nothing is copied until it is known what there is, so the caps choose well.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::io::{self, ErrorKind};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use super::Limits;
use super::disk::open_regular;
use super::index::{Index, Node, Originals, Stamp};
use super::rules::{IGNORE_FILE, Rules};
use super::state::{Skip, State};
use super::vault::{Vault, now_ms};
use super::watch::Watcher;
use crate::error::Result;

const MAX_THREADS: usize = 8;
/// Fewer than this are done sooner than a thread starts.
const ITEMS_FOR_A_THREAD: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    /// Applies the rules to everything. The other passes apply them only to what is new, so that a
    /// command that edits the rules does not seem to create or delete files.
    Afresh,
    BetweenCalls,
    DuringCall,
}

pub(super) struct Scan<'a> {
    pub root: &'a Path,
    pub limits: &'a Limits,
    pub index: &'a mut Index,
    pub rules: &'a mut Rules,
    pub watcher: &'a mut Option<Watcher>,
    pub pass: Pass,
}

#[derive(Default)]
pub(super) struct Findings {
    pub originals: Originals,
    pub rules_changed: bool,
    /// The limit on the number of files was met.
    pub is_crowded: bool,
    unread: Vec<(PathBuf, Stamp)>,
}

/// For each folder, the names to look at, or `None` for everything in and below it.
type Level = BTreeMap<PathBuf, Option<BTreeSet<OsString>>>;
/// The names that need attention, each with what is there now.
type Listing = Vec<(OsString, Option<(Stamp, FileType)>)>;

impl Scan<'_> {
    /// Looks at `touched`, or with `None` at the whole tree.
    pub(super) fn run(mut self, vault: &Vault, touched: Option<Vec<PathBuf>>) -> Result<Findings> {
        let mut levels = self.first_levels(touched);
        let mut findings = Findings::default();
        while let Some((depth, level)) = levels.pop_first() {
            let is_live = |folder: &Path| {
                depth == 0 || self.index.get(folder).is_some_and(|node| node.state.is_folder())
            };
            let jobs: Vec<_> = level.into_iter().filter(|(folder, _)| is_live(folder)).collect();
            for (folder, _) in jobs.iter().filter(|(_, names)| names.is_none()) {
                self.watcher.take_if(|watcher| !watcher.watch(self.root, folder));
            }
            let count = AtomicUsize::new(self.index.len);
            let listings = in_parallel(&jobs, |(folder, names)| match names {
                Some(names) => self.look_at(folder, names),
                None => self.list(folder, &count),
            });
            for ((folder, _), listing) in jobs.iter().zip(listings) {
                match listing {
                    Ok(listing) => {
                        let below = self.take_in(folder, listing, &mut findings);
                        if !below.is_empty() {
                            levels
                                .entry(depth + 1)
                                .or_default()
                                .extend(below.into_iter().map(|path| (path, None)));
                        }
                    }
                    Err(why) => self.pass_over(folder, why, &mut findings),
                }
            }
        }
        if !(findings.is_crowded && self.pass == Pass::Afresh) {
            self.read_contents(vault, &mut findings)?;
        }
        findings.originals.retain(|path, original| original.as_ref() != self.index.get(path));
        Ok(findings)
    }

    fn first_levels(&self, touched: Option<Vec<PathBuf>>) -> BTreeMap<usize, Level> {
        let Some(touched) = touched else { return [(0, [(PathBuf::new(), None)].into())].into() };
        let mut levels: BTreeMap<usize, Level> = BTreeMap::new();
        for path in touched.iter().chain(&self.index.hard_links) {
            if let (Some(folder), Some(name)) = (path.parent(), path.file_name()) {
                let level = levels.entry(folder.components().count()).or_default();
                level.entry(folder.to_owned()).or_default().get_or_insert_default().insert(name.to_owned());
            }
        }
        levels
    }

    fn look_at(&self, folder: &Path, names: &BTreeSet<OsString>) -> Result<Listing, Skip> {
        let absolute = self.root.join(folder);
        names
            .iter()
            .map(|name| Ok((name.clone(), seen(fs::symlink_metadata(absolute.join(name)))?)))
            .collect()
    }

    fn list(&self, folder: &Path, count: &AtomicUsize) -> Result<Listing, Skip> {
        let known = self.index.children(folder);
        let entries = match fs::read_dir(self.root.join(folder)) {
            Ok(entries) => Some(entries),
            Err(error) if is_gone(&error) => None,
            Err(_) => return Err(Skip::Unreadable),
        };
        let (mut listing, mut still_there, mut is_full) = (Listing::new(), Vec::new(), false);
        for entry in entries.into_iter().flatten() {
            let entry = entry.map_err(|_| Skip::Unreadable)?;
            let name = entry.file_name();
            let old = known.and_then(|known| known.get_key_value(&name));
            if old.is_none() && count.fetch_add(1, Ordering::Relaxed) >= self.limits.max_files {
                // A known folder is taken in whole, or its deleted files would go unnoticed.
                is_full =
                    known.is_none() || self.pass == Pass::Afresh || listing.len() >= self.limits.max_files;
                if is_full {
                    break;
                }
            }
            let Some((stamp, kind)) = seen(entry.metadata())? else { continue };
            still_there.extend(old.map(|(name, _)| name));
            let is_same = old.is_some_and(|(_, old)| old.stamp == stamp && !old.is_racy);
            if !is_same || stamp.is_folder || self.pass == Pass::Afresh {
                listing.push((name, Some((stamp, kind))));
            }
        }
        if is_full {
            return Err(Skip::OverCap);
        }
        if let Some(known) = known.filter(|known| known.len() != still_there.len()) {
            still_there.sort();
            let gone = known.keys().filter(|name| still_there.binary_search(name).is_err());
            listing.extend(gone.map(|name| (name.clone(), None)));
        }
        Ok(listing)
    }

    /// What is known of a folder that cannot be listed stays as it is: its files were not deleted.
    fn pass_over(&mut self, folder: &Path, why: Skip, findings: &mut Findings) {
        findings.is_crowded |= why == Skip::OverCap;
        if self.index.children(folder).is_none()
            && let Some(node) = self.index.get(folder).cloned()
        {
            self.set(folder, Some(Node { state: State::Skipped(why), ..node }), findings);
        }
    }

    /// Returns the folders to go into.
    fn take_in(&mut self, folder: &Path, listing: Listing, findings: &mut Findings) -> Vec<PathBuf> {
        if listing.iter().any(|(name, _)| name == IGNORE_FILE) {
            self.rules.forget(folder);
            findings.rules_changed = true;
        }
        let mut below = Vec::new();
        for (name, found) in listing {
            let path = folder.join(name);
            let Some((stamp, kind)) = found else {
                self.set(&path, None, findings);
                continue;
            };
            let state = match self.skip(&path, stamp) {
                Some(why) => State::Skipped(why),
                None if kind.is_dir() => State::Folder { mode: stamp.mode },
                None if kind.is_symlink() => fs::read_link(self.root.join(&path))
                    .map_or(State::Skipped(Skip::Unreadable), |target| State::Link { target: target.into() }),
                None if !kind.is_file() => State::Skipped(Skip::Special),
                None if stamp.size > self.limits.max_file_bytes => State::Skipped(Skip::Oversized),
                None => {
                    if !self.is_current(&path, stamp) {
                        findings.unread.push((path, stamp));
                    }
                    continue;
                }
            };
            if state.is_folder() {
                below.push(path.clone());
            }
            let is_racy = kind.is_symlink() && stamp.is_racy(now_ms());
            self.set(&path, Some(Node { state, stamp, is_racy }), findings);
        }
        below
    }

    fn skip(&mut self, path: &Path, stamp: Stamp) -> Option<Skip> {
        match self.index.get(path) {
            Some(old) if self.pass != Pass::Afresh && old.stamp.is_folder == stamp.is_folder => {
                let is_by_rule = |why: &Skip| matches!(why, Skip::Ignored | Skip::Private | Skip::Repository);
                old.state.skip().filter(|why| stamp.is_folder || is_by_rule(why))
            }
            _ => self.rules.skip(path, stamp.is_folder),
        }
    }

    fn is_current(&self, path: &Path, stamp: Stamp) -> bool {
        self.index.get(path).is_some_and(|old| {
            old.stamp == stamp && !old.is_racy && (self.pass != Pass::Afresh || old.state.content().is_some())
        })
    }

    /// Under the cap, files that had a copy come first, and then the smallest.
    fn read_contents(&mut self, vault: &Vault, findings: &mut Findings) -> Result<()> {
        let cap = self.limits.tree_bytes();
        // A tree that fills the cap still has room for what a command writes.
        let cap = if self.pass == Pass::DuringCall { cap.saturating_add(cap / 4) } else { cap };
        let mut unread = std::mem::take(&mut findings.unread);
        let saved = |path: &Path| self.index.get(path).map_or(0, Node::saved_bytes);
        unread.sort_by_cached_key(|(path, stamp)| (saved(path) == 0, stamp.size));
        let mut total = self.index.saved_bytes;
        let (fitting, over): (Vec<_>, Vec<_>) = unread.into_iter().partition(|(path, stamp)| {
            let had = saved(path);
            let fits = stamp.size <= had || total - had + stamp.size <= cap;
            total = total - had + if fits { stamp.size } else { 0 };
            fits
        });
        let nodes = in_parallel(&fitting, |(path, stamp)| read_file(vault, &self.root.join(path), *stamp));
        for ((path, _), node) in fitting.iter().zip(nodes) {
            self.set(path, node?, findings);
        }
        for (path, stamp) in over {
            self.set(
                &path,
                Some(Node { state: State::Skipped(Skip::OverCap), stamp, is_racy: false }),
                findings,
            );
        }
        Ok(())
    }

    fn set(&mut self, path: &Path, node: Option<Node>, findings: &mut Findings) {
        if self.index.get(path) == node.as_ref() {
            return;
        }
        if !node.as_ref().is_some_and(|node| node.state.is_folder()) {
            let names: Vec<_> =
                self.index.children(path).into_iter().flat_map(BTreeMap::keys).cloned().collect();
            names.iter().for_each(|name| self.set(&path.join(name), None, findings));
            self.rules.forget(path);
        }
        let old = self.index.set(path, node);
        findings.originals.entry(path.to_owned()).or_insert(old);
    }
}

fn read_file(vault: &Vault, path: &Path, stamp: Stamp) -> Result<Option<Node>> {
    let is_racy = stamp.is_racy(now_ms());
    let content = match open_regular(rustix::fs::CWD, path) {
        Ok(file) => vault.put_file(file, stamp.size)?,
        Err(error) if is_gone(&error) => return Ok(None),
        Err(error) => Err(error),
    };
    let state =
        content.map_or(State::Skipped(Skip::Unreadable), |content| State::File { mode: stamp.mode, content });
    Ok(Some(Node { state, stamp, is_racy }))
}

fn seen(found: io::Result<Metadata>) -> Result<Option<(Stamp, FileType)>, Skip> {
    match found {
        Ok(found) => Ok(Some((Stamp::of(&found), found.file_type()))),
        Err(error) if is_gone(&error) => Ok(None),
        Err(_) => Err(Skip::Unreadable),
    }
}

fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The results are in the order of `items`.
pub(super) fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    if items.len() < 2 * ITEMS_FOR_A_THREAD {
        return items.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let share = || {
        let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|at| *at < items.len());
        std::iter::from_fn(claim).map(|at| (at, work(&items[at]))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let threads = (items.len() / ITEMS_FOR_A_THREAD).min(MAX_THREADS).min(*CORES);
        let others: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, share).ok()).collect();
        let mut results = share();
        for other in others {
            results.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    });
    results.sort_unstable_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}
