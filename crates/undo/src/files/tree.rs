//! Follows one tree from call to call.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::Limits;
use super::calls;
use super::index::{Index, Node, Originals, TICK_MS};
use super::journal::{self, Journal};
use super::rules::Rules;
use super::scan::{Findings, Pass, Scan, in_parallel};
use super::state::{Change, Skip, State};
use super::vault::{Vault, key, milliseconds};
use super::watch::Watcher;
use crate::error::Result;

/// Gathers the changes made while one call runs.
pub(super) type Tally = Arc<Mutex<Originals>>;

pub(super) struct Tree {
    pub root: PathBuf,
    pub index: Index,
    limits: Limits,
    excluded: Vec<PathBuf>,
    rules: Rules,
    rules_changed: bool,
    watcher: Option<Watcher>,
    /// Watching starts with the first command, since closing a watcher delays the process's exit.
    wants_watcher: bool,
    journal: Option<Journal>,
    tallies: Vec<Weak<Mutex<Originals>>>,
}

impl Tree {
    pub(super) fn new(root: PathBuf, index: Index, excluded: Vec<PathBuf>, limits: Limits) -> Self {
        let rules = Rules::new(&root, &excluded);
        let (watcher, journal, tallies) = (None, None, Vec::new());
        Self {
            root,
            index,
            limits,
            excluded,
            rules,
            rules_changed: false,
            watcher,
            wants_watcher: false,
            journal,
            tallies,
        }
    }

    /// `None` if the tree has too many files.
    pub(super) fn baseline(mut self, vault: &Vault, watch: bool) -> Result<Option<Self>> {
        self.index = journal::latest(vault, &self.key())?;
        self.forget_lost_copies(vault);
        if self.scan(vault, Pass::Afresh, None)?.is_crowded {
            return Ok(None);
        }
        self.start_journal(vault)?;
        self.wants_watcher = watch;
        Ok(Some(self))
    }

    /// Someone has removed the store, and with it the copies that the index names.
    pub(super) fn is_orphaned(&self) -> bool {
        self.journal.as_ref().is_some_and(Journal::is_deleted)
    }

    /// The journal and its length, which together name the tree's present state.
    pub(super) fn position(&self) -> (String, u64) {
        self.journal.as_ref().map(|journal| (journal.name.clone(), journal.length)).unwrap_or_default()
    }

    /// Takes in the user's edits, and starts to gather a call's. `None` if there are now too many files.
    pub(super) fn begin(&mut self, vault: &Vault) -> Result<Option<Tally>> {
        self.tallies.retain(|tally| tally.strong_count() > 0);
        let is_idle = self.tallies.is_empty();
        self.catch_up(vault, if is_idle { Pass::BetweenCalls } else { Pass::DuringCall })?;
        if is_idle && self.rules_changed {
            self.rules = Rules::new(&self.root, &self.excluded);
            if self.scan(vault, Pass::Afresh, None)?.is_crowded {
                return Ok(None);
            }
        }
        if is_idle && self.journal.as_ref().is_some_and(Journal::is_bloated) {
            self.start_journal(vault)?;
        }
        let tally = Tally::default();
        self.tallies.push(Arc::downgrade(&tally));
        Ok(Some(tally))
    }

    /// `None` if `tally` is from an index that has since been given up.
    pub(super) fn end(&mut self, vault: &Vault, tally: &Tally, began_ms: u64) -> Result<Option<Vec<Change>>> {
        if !self.tallies.iter().any(|own| own.as_ptr() == Arc::as_ptr(tally)) {
            return Ok(None);
        }
        self.catch_up(vault, Pass::DuringCall)?;
        Ok(Some(self.changes(&tally.lock().unwrap_or_else(PoisonError::into_inner), began_ms, u64::MAX)))
    }

    /// What differs from the index, for a call that began at `began_ms` and was over by `ended_ms`.
    pub(super) fn compare(mut self, vault: &Vault, began_ms: u64, ended_ms: u64) -> Result<Vec<Change>> {
        let findings = self.scan(vault, Pass::DuringCall, None)?;
        Ok(self.changes(&findings.originals, began_ms, ended_ms))
    }

    /// Otherwise a file that never changes would never be copied again.
    fn forget_lost_copies(&mut self, vault: &Vault) {
        let mut copies: Vec<_> = self.index.iter().filter_map(|(_, node)| node.state.content()).collect();
        copies.sort_unstable();
        let lost: HashSet<_> =
            in_parallel(&copies, |id| (!vault.has(*id)).then_some(*id)).into_iter().flatten().collect();
        if !lost.is_empty() {
            let is_lost = |node: &Node| node.state.content().is_some_and(|id| lost.contains(&id));
            let paths: Vec<_> =
                self.index.iter().filter(|(_, node)| is_lost(node)).map(|(path, _)| path).collect();
            paths.iter().for_each(|path| drop(self.index.set(path, None)));
        }
    }

    fn catch_up(&mut self, vault: &Vault, pass: Pass) -> Result<()> {
        let touched = self.watcher.as_mut().and_then(Watcher::drain);
        if std::mem::take(&mut self.wants_watcher) {
            self.watcher = Watcher::new();
        }
        self.scan(vault, pass, touched).map(drop)
    }

    fn scan(&mut self, vault: &Vault, pass: Pass, touched: Option<Vec<PathBuf>>) -> Result<Findings> {
        let Self { root, limits, index, rules, watcher, .. } = self;
        let findings = Scan { root, limits, index, rules, watcher, pass }.run(vault, touched)?;
        self.rules_changed = pass != Pass::Afresh && (self.rules_changed || findings.rules_changed);
        if let Some(journal) = self.journal.as_mut().filter(|_| !findings.originals.is_empty()) {
            let updates = findings.originals.keys().map(|path| (path.clone(), self.index.get(path)));
            journal.append(updates).map_err(|error| vault.failure(error))?;
        }
        for tally in self.tallies.iter().filter_map(Weak::upgrade) {
            let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
            for (path, original) in &findings.originals {
                tally.entry(path.clone()).or_insert_with(|| original.clone());
            }
        }
        Ok(findings)
    }

    fn changes(&self, originals: &Originals, began_ms: u64, ended_ms: u64) -> Vec<Change> {
        let saved = originals.values().flatten().filter(|node| node.state.content().is_some());
        let known_inodes: HashSet<u64> = saved.map(|node| node.stamp.inode).collect();
        let state = |node: Option<&Node>| node.map_or(State::Absent, |node| node.state.clone());
        let mut changes = Vec::new();
        for (path, old) in originals {
            let (old, new) = (old.as_ref(), self.index.get(path));
            let (before, mut after) = (state(old), state(new));
            let written = |node: Option<&Node>| node.map(|node| (node.stamp.size, node.stamp.modified_ns));
            if before == after && (before.skip().is_none() || written(old) == written(new)) {
                continue;
            }
            let path = self.root.join(path);
            if let Some(new) = new.filter(|new| new.state.content().is_some()) {
                // Undoing its arrival would delete the only copy.
                if !known_inodes.contains(&new.stamp.inode) && was_born_before(&path, began_ms) {
                    after = State::Skipped(Skip::MovedIn);
                } else if new.stamp.changed_ms() > ended_ms {
                    after = State::Skipped(Skip::AfterCrash);
                }
            }
            changes.push(Change { path, before, after });
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    fn start_journal(&mut self, vault: &Vault) -> Result<()> {
        let needed = calls::journals_in_use(vault)?;
        self.journal = None;
        self.journal = Some(Journal::create(vault, &self.key(), &self.index, &needed)?);
        Ok(())
    }

    /// An index made under another cap would hold too much or too little.
    fn key(&self) -> String {
        key(&[self.root.as_os_str().as_encoded_bytes(), &self.limits.tree_bytes().to_le_bytes()].concat())
    }
}

fn was_born_before(path: &Path, time_ms: u64) -> bool {
    let born = fs::symlink_metadata(path).and_then(|found| found.created()).map(milliseconds);
    // Some file systems give zero for a time that they do not keep.
    born.is_ok_and(|born| born > 0 && born + TICK_MS < time_ms)
}
