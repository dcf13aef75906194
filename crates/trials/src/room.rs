//! Where one process keeps its trees: those that are set up, and the copies that contenders work in.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prill_bench::{BenchError, Result};
use prill_config::Home;
use prill_host::{Seal, SealOptions};
use prill_tasks::{Prepared, Sealed, Task};
use tokio_util::sync::CancellationToken;

use crate::handle::{blocking, cancelled, failed, of_task};
use crate::relay::lock;
use crate::store::unwritable;
use crate::{Seals, TaskRef};

const LOCK: &str = "lock";
/// Beyond those in use. One can hold gigabytes of builds.
const SPARE_TREES: usize = 3;
/// A set-up that failed so often is left alone for a while, in place of failing for each trial.
const MAX_SET_UPS: u32 = 2;
const SULK: Duration = Duration::from_secs(300);

pub struct Room {
    pub seals: Seals,
    pub gaps: Option<String>,
    count: AtomicU64,
    /// The last used is last.
    slots: Mutex<VecDeque<(Key, Arc<Slot>)>>,
    folder: Folder,
    _lock: File,
}

/// A task's folder and hash.
type Key = (PathBuf, String);
type Slot = tokio::sync::Mutex<Readiness>;

#[derive(Default)]
struct Readiness {
    tree: Option<Arc<Tree>>,
    failures: u32,
    last_failure: Option<(Instant, BenchError)>,
}

/// A task's starting tree after its set-up. It never meets a contender, a solution or a hidden test.
pub struct Tree {
    pub prepared: Prepared,
    _folder: Folder,
}

/// Removed when it is dropped.
pub struct Folder(pub PathBuf);

impl Folder {
    /// The same, off the async threads.
    pub async fn remove(self) {
        let _ = blocking(move || drop(self)).await;
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = prill_disk::remove_folder(&self.0);
    }
}

impl Room {
    pub async fn open(home: &Home) -> Result<Self> {
        let (home, top) = (home.clone(), home.cache().join("trials"));
        let claim = move || claim(&home, &top).map_err(|error| unwritable(&top, &error));
        let (folder, lock) = blocking(claim).await??;
        let probe = Folder(folder.0.join("probe"));
        fs::create_dir(&probe.0).map_err(|error| unwritable(&probe.0, &error))?;
        let options = SealOptions { folder: probe.0.clone(), ..SealOptions::default() };
        let seal = Seal::open(options).await.map_err(failed)?;
        let (seals, gaps) = (seal.held().into(), seal.gaps().map(str::to_owned));
        seal.close().await;
        Ok(Self { seals, gaps, count: AtomicU64::new(0), slots: Mutex::default(), folder, _lock: lock })
    }

    /// It does not exist yet.
    pub fn new_folder(&self) -> Folder {
        Folder(self.folder.0.join(self.count.fetch_add(1, Ordering::Relaxed).to_string()))
    }

    /// Sets the task up, unless that is done.
    pub async fn tree(
        &self,
        task: &TaskRef,
        folder: &Path,
        runner: &Sealed,
        cancel: &CancellationToken,
    ) -> Result<Arc<Tree>> {
        let slot = self.slot((folder.to_owned(), task.digest.clone())).await;
        let mut slot = cancel.run_until_cancelled(slot.lock()).await.ok_or_else(cancelled)?;
        if let Some(tree) = &slot.tree {
            return Ok(Arc::clone(tree));
        }
        if let Some((when, error)) = &slot.last_failure
            && slot.failures >= MAX_SET_UPS
            && when.elapsed() < SULK
        {
            return Err(error.clone());
        }
        let made = self.set_up(task, folder, runner, cancel).await.map(Arc::new);
        match &made {
            Ok(tree) => slot.tree = Some(Arc::clone(tree)),
            Err(_) if cancel.is_cancelled() => {}
            Err(error) => {
                (slot.failures, slot.last_failure) =
                    (slot.failures + 1, Some((Instant::now(), error.clone())))
            }
        }
        made
    }

    async fn set_up(
        &self,
        wanted: &TaskRef,
        from: &Path,
        runner: &Sealed,
        cancel: &CancellationToken,
    ) -> Result<Tree> {
        let from = from.to_owned();
        let load = move || Task::load(&from).and_then(|task| Ok((task.hash()?, task)));
        let (digest, mut task) = blocking(load).await?.map_err(of_task)?;
        task.name.clone_from(&wanted.name);
        if digest != wanted.digest {
            return Err(failed(format!(
                "The task {} has changed since the run began; start it again.",
                task.name
            )));
        }
        let folder = self.new_folder();
        let prepared = task.prepare(&folder.0, runner, cancel).await.map_err(of_task)?;
        Ok(Tree { prepared, _folder: folder })
    }

    async fn slot(&self, key: Key) -> Arc<Slot> {
        let (slot, stale) = {
            let mut slots = lock(&self.slots);
            let old = slots.iter().position(|(known, _)| *known == key).and_then(|place| slots.remove(place));
            let slot = old.map(|(_, slot)| slot).unwrap_or_default();
            slots.push_back((key, Arc::clone(&slot)));
            let is_idle = |slot: &Arc<Slot>| {
                let has_no_user =
                    |it: &Readiness| it.tree.as_ref().is_none_or(|it| Arc::strong_count(it) == 1);
                Arc::strong_count(slot) == 1 && slot.try_lock().is_ok_and(|it| has_no_user(&it))
            };
            let idle = Vec::from_iter((0..slots.len()).filter(|place| is_idle(&slots[*place].1)));
            (slot, idle.first().filter(|_| idle.len() > SPARE_TREES).and_then(|oldest| slots.remove(*oldest)))
        };
        if let Some(stale) = stale {
            let _ = blocking(move || drop(stale)).await;
        }
        slot
    }
}

/// A new folder under `top`, locked for as long as this process lives. Those of dead ones are removed.
fn claim(home: &Home, top: &Path) -> std::io::Result<(Folder, File)> {
    home.create()?;
    fs::create_dir_all(top)?;
    let turn = File::create(top.join(LOCK))?;
    turn.lock()?;
    let folders = fs::read_dir(top)?.flatten().map(|entry| entry.path()).filter(|path| path.is_dir());
    let is_left =
        |folder: &PathBuf| File::open(folder.join(LOCK)).ok().is_none_or(|it| it.try_lock().is_ok());
    folders.filter(is_left).for_each(|folder| drop(Folder(folder)));
    let folder = Folder(tempfile::Builder::new().prefix("run-").tempdir_in(top)?.keep().canonicalize()?);
    let lock = File::create(folder.0.join(LOCK))?;
    lock.lock()?;
    Ok((folder, lock))
}
