//! Recording what calls change.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::calls::{self, Scope, Start, Ticket, Watched};
use super::gaps::Gaps;
use super::index::Index;
use super::prune::{self, Urgency};
use super::state::{Change, State, by_path};
use super::tree::Tree;
use super::vault::{INDEXES, Vault};
use super::{commits, disk, journal, show};
use crate::error::{Result, UndoError};

/// Long enough for the first request to have left, and far shorter than a model takes to answer it.
const WARM_UP_DELAY: Duration = Duration::from_millis(100);
/// After a crash, a file that changed later than this into the call is taken to be the user's work.
const LONGEST_COMMAND_MS: u64 = 30 * 60 * 1000;
const MAX_NAMED: usize = 12;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TrackerOptions {
    pub root: PathBuf,
    /// `snapshots/` in prill's home. Neither is ever copied.
    pub store_dir: PathBuf,
    /// Files and folders that snapshots of the tree leave out.
    pub excluded: Vec<PathBuf>,
    pub limits: Limits,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub max_file_bytes: u64,
    /// Beyond this, or half of `max_store_bytes`, a tree's largest files are left out.
    pub max_tree_bytes: u64,
    /// A tree with more files and folders is not covered at all.
    pub max_files: usize,
    pub max_store_bytes: u64,
    pub keep_days: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_file_bytes: 10 << 20,
            max_tree_bytes: 256 << 20,
            max_files: 100_000,
            max_store_bytes: 2 << 30,
            keep_days: 30,
        }
    }
}

impl Limits {
    pub(super) fn tree_bytes(&self) -> u64 {
        self.max_tree_bytes.min(self.max_store_bytes / 2)
    }
}

/// What a call changed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Recorded {
    pub(crate) snapshot: String,
    pub(crate) count: u32,
    pub(crate) paths: Vec<String>,
}

pub(crate) struct Snapshots {
    options: TrackerOptions,
    watch: bool,
    root: OnceLock<PathBuf>,
    /// Empty until the baseline is taken, and then holding no tree if that has too many files.
    tree: Mutex<Option<Option<Tree>>>,
    is_warming: AtomicBool,
    is_pruning: AtomicBool,
}

impl Snapshots {
    pub(crate) fn new(options: TrackerOptions, watch: bool) -> Self {
        let (is_warming, is_pruning) = Default::default();
        Self { options, watch, root: OnceLock::new(), tree: Mutex::new(None), is_warming, is_pruning }
    }

    /// A failure here comes up again, and is reported, when the first call needs the baseline.
    pub(crate) fn warm_up(self: &Arc<Self>) {
        if self.is_warming.swap(true, Ordering::Relaxed) {
            return;
        }
        let weak = Arc::downgrade(self);
        let _ = thread::Builder::new().name("snapshots".to_owned()).spawn(move || {
            thread::sleep(WARM_UP_DELAY);
            let snapshots = weak.upgrade()?;
            let vault = snapshots.vault().ok()?;
            snapshots.with_tree(&vault, |_| Ok(())).ok()?;
            snapshots.tidy(vault);
            Some(())
        });
    }

    pub(crate) fn covers_tree(&self) -> bool {
        self.vault().and_then(|vault| self.with_tree(&vault, |tree| Ok(tree.is_some()))).unwrap_or(false)
    }

    pub(crate) fn gaps(&self) -> Result<Gaps> {
        self.with_tree(&self.vault()?, |tree| {
            let everything = || Gaps::everything(&self.root(), self.options.limits.max_files);
            Ok(tree.as_ref().map_or_else(everything, |tree| Gaps::of(&tree.index)))
        })
    }

    pub(crate) fn before(&self, owner: &str, scope: &Scope) -> Result<Ticket> {
        let vault = self.vault()?;
        match scope {
            Scope::File(path) => {
                let capture = |path: PathBuf| disk::capture(&vault, &path).map(|state| (path.into(), state));
                let files: Vec<_> = disk::affected_by(&self.root().join(path))
                    .into_iter()
                    .map(capture)
                    .collect::<Result<_>>()?;
                Ticket::issue(&vault, owner, &Start::Files(files.clone()), Watched::Files(files))
            }
            Scope::Tree => self.with_tree(&vault, |slot| {
                let Some(tree) = slot else { return Ok(Ticket::uncovered(owner)) };
                let Some(tally) = tree.begin(&vault)? else {
                    *slot = None;
                    return Ok(Ticket::uncovered(owner));
                };
                let (journal, length) = tree.position();
                let start = Start::Tree { root: tree.root.clone().into(), journal, length };
                Ticket::issue(&vault, owner, &start, Watched::Tree(tally))
            }),
        }
    }

    pub(crate) fn after(self: &Arc<Self>, ticket: Ticket) -> Result<Option<Recorded>> {
        let vault = self.vault()?;
        let changes = match &ticket.watched {
            Watched::Nothing => Vec::new(),
            Watched::Files(files) => compare_files(&vault, files)?,
            Watched::Tree(tally) => {
                let end = |tree: &mut Tree| tree.end(&vault, tally, ticket.began_ms);
                let changes = self.with_tree(&vault, |tree| tree.as_mut().map_or(Ok(None), end))?;
                changes
                    .ok_or_else(|| vault.failure(io::Error::other("they were lost while the command ran")))?
            }
        };
        let recorded = self.record(&vault, &ticket.owner, &changes)?;
        drop(ticket);
        self.tidy(vault);
        Ok(recorded)
    }

    /// What changed since the calls that `owner`'s last process died in began.
    pub(crate) fn recover(&self, owner: &str) -> Result<Option<Recorded>> {
        if !calls::has_markers(&self.options.store_dir, owner) {
            return Ok(None);
        }
        let vault = self.vault()?;
        let (markers, mut changes) = (calls::markers(&vault, Some(owner))?, Vec::<Change>::new());
        let mut is_whole = true;
        for marker in &markers {
            let mut found = match &marker.start {
                None => continue,
                Some(Start::Files(files)) => compare_files(&vault, files)?,
                Some(Start::Tree { root, journal, length }) => {
                    let (index, sound) = journal::read(&vault.path(INDEXES).join(journal), Some(*length));
                    if sound != *length {
                        is_whole = false;
                        continue;
                    }
                    self.tree_at(root.into(), index).compare(
                        &vault,
                        marker.began_ms,
                        marker.began_ms + LONGEST_COMMAND_MS,
                    )?
                }
            };
            // Of calls that overlapped, the first knows how a file was before them all.
            found.retain(|change| changes.binary_search_by(|known| known.path.cmp(&change.path)).is_err());
            changes.extend(found);
            changes.sort_by(|a, b| a.path.cmp(&b.path));
        }
        let recorded = self.record(&vault, owner, &changes)?;
        markers
            .iter()
            .try_for_each(|marker| fs::remove_file(&marker.path))
            .map_err(|error| vault.failure(error))?;
        if recorded.is_none() && !is_whole {
            return Err(UndoError::Missing("the files before the interrupted command".to_owned()));
        }
        Ok(recorded)
    }

    /// A unified diff of these snapshots' changes. The oldest comes first.
    pub(crate) fn diff(&self, snapshots: &[&str]) -> Result<String> {
        let (vault, mut changes) = (self.vault()?, Vec::new());
        for snapshot in snapshots {
            changes.extend(vault.changes(snapshot)?);
        }
        show::diff(&vault, &self.root(), &by_path(changes).into_values().flatten().collect::<Vec<_>>())
    }

    pub(crate) fn commits_since(&self, time_ms: i64) -> Vec<String> {
        commits::since(&self.root(), time_ms)
    }

    /// Keeps for `heir` too whatever is kept for `owner`.
    pub(crate) fn share(&self, owner: &str, heir: &str) -> Result<()> {
        let Some(vault) = self.existing_vault()? else { return Ok(()) };
        match fs::read(vault.uses_of(owner)) {
            Ok(uses) => vault.add_uses(heir, &uses),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(vault.failure(error)),
        }
    }

    /// Deletes whatever was kept for `owner` alone.
    pub(crate) fn forget(&self, owner: &str) -> Result<()> {
        let vault = match self.existing_vault() {
            // The prill that can read them prunes them for age.
            Ok(None) | Err(UndoError::UnknownFormat(_)) => return Ok(()),
            Ok(Some(vault)) => vault,
            Err(error) => return Err(error),
        };
        let markers = calls::markers(&vault, Some(owner))?.into_iter().map(|marker| marker.path);
        let paths: Vec<PathBuf> =
            markers.chain(Some(vault.uses_of(owner)).filter(|path| path.exists())).collect();
        paths.iter().try_for_each(fs::remove_file).map_err(|error| vault.failure(error))?;
        drop(vault);
        if paths.is_empty() { Ok(()) } else { self.prune() }
    }

    pub(crate) fn prune(&self) -> Result<()> {
        prune::prune(&self.options.store_dir, &self.options.limits)
    }

    pub(super) fn vault(&self) -> Result<Vault> {
        Vault::open(&self.options.store_dir)
    }

    fn existing_vault(&self) -> Result<Option<Vault>> {
        self.options.store_dir.exists().then(|| self.vault()).transpose()
    }

    pub(super) fn root(&self) -> PathBuf {
        let root = &self.options.root;
        self.root
            .get_or_init(|| {
                fs::canonicalize(root).or_else(|_| std::path::absolute(root)).unwrap_or_else(|_| root.clone())
            })
            .clone()
    }

    /// A failure or a panic may leave the index half updated, so the next call starts from the last sound one.
    fn with_tree<T>(&self, vault: &Vault, work: impl FnOnce(&mut Option<Tree>) -> Result<T>) -> Result<T> {
        let mut slot = self.tree.lock().unwrap_or_else(PoisonError::into_inner);
        let mut tree = match slot.take().filter(|tree| !tree.as_ref().is_some_and(Tree::is_orphaned)) {
            Some(tree) => tree,
            None => self.tree_at(self.root(), Index::default()).baseline(vault, self.watch)?,
        };
        let done = work(&mut tree)?;
        *slot = Some(tree);
        Ok(done)
    }

    fn tree_at(&self, root: PathBuf, index: Index) -> Tree {
        let store =
            fs::canonicalize(&self.options.store_dir).unwrap_or_else(|_| self.options.store_dir.clone());
        let own = store.ancestors().take(2).map(Path::to_owned);
        Tree::new(
            root,
            index,
            own.chain(self.options.excluded.iter().cloned()).collect(),
            self.options.limits,
        )
    }

    fn record(&self, vault: &Vault, owner: &str, changes: &[Change]) -> Result<Option<Recorded>> {
        if changes.is_empty() {
            return Ok(None);
        }
        let root = self.root();
        let paths = changes.iter().take(MAX_NAMED).map(|change| show::name(&root, &change.path)).collect();
        // A call that deleted the project names none, so that a revert may bring it back.
        let roots = root.is_dir().then(|| root.into());
        Ok(Some(Recorded {
            snapshot: vault.put_changes(owner, changes, roots.as_slice())?,
            count: changes.len() as u32,
            paths,
        }))
    }

    /// Prunes if that is due. One that fails leaves it due.
    fn tidy(self: &Arc<Self>, vault: Vault) {
        let urgency = prune::urgency(vault.growth(), &self.options.limits);
        drop(vault);
        if urgency == Urgency::Overdue {
            let _ = self.prune();
        } else if urgency == Urgency::Due && !self.is_pruning.swap(true, Ordering::Relaxed) {
            let snapshots = self.clone();
            let _ = thread::Builder::new().name("pruning".to_owned()).spawn(move || {
                let _ = snapshots.prune();
                snapshots.is_pruning.store(false, Ordering::Relaxed);
            });
        }
    }
}

fn compare_files(vault: &Vault, files: &[(OsString, State)]) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for (path, before) in files {
        let after = disk::capture(vault, Path::new(path))?;
        // There is no telling whether a skipped file was written, so it is named in case it was.
        if after != *before || after.skip().is_some() {
            changes.push(Change { path: path.into(), before: before.clone(), after });
        }
    }
    Ok(changes)
}
