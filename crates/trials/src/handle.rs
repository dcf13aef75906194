//! The handle, and what a seal must keep from a contender.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use prill_bench::{Bench, BenchError, Result};
use prill_config::Config;
use prill_tasks::{Sealed, TaskError};
use tokio::sync::OnceCell;

use crate::Store;
use crate::room::Room;

/// Clones share the trees that have been set up.
#[derive(Clone)]
pub struct Trials {
    pub(crate) bench: Bench,
    store: Store,
    hidden: Vec<PathBuf>,
    room: Arc<OnceCell<Room>>,
}

impl Trials {
    pub fn new(bench: &Bench) -> Self {
        let (config, results) = (bench.config(), bench.results_dir());
        // Tasks and the pick are the project's, so its trials are the same from each of its folders.
        let is_usual = config.settings.bench.output_dir.is_none() && config.bench_folder() == config.cwd;
        let results = match results.file_name() {
            Some(name) if is_usual => config.project.join(name),
            _ => results,
        };
        let store = Store::at(results.join("trials"));
        Self { bench: bench.clone(), store, hidden: Vec::new(), room: Arc::default() }
    }

    pub fn with_store(self, store: Store) -> Self {
        Self { store, ..self }
    }

    /// More places that hold tasks or results.
    pub fn hiding(mut self, paths: Vec<PathBuf>) -> Self {
        self.hidden.extend(paths);
        self
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn tasks_dir(&self) -> PathBuf {
        prill_tasks::default_folder(self.config())
    }

    pub fn usual_concurrency(&self) -> usize {
        let half_the_cores =
            || std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        self.config().settings.bench.trials.concurrency.unwrap_or_else(half_the_cores)
    }

    /// What this machine cannot seal, if anything.
    pub async fn gaps(&self) -> Result<Option<String>> {
        Ok(self.room().await?.gaps.clone())
    }

    pub(crate) fn config(&self) -> &Config {
        self.bench.config()
    }

    pub(crate) fn prill(&self) -> Result<PathBuf> {
        let gone =
            |_| BenchError::Failed("prill's own program has been moved or replaced; start it again.".into());
        std::env::current_exe().and_then(|path| path.canonicalize()).map_err(gone)
    }

    pub(crate) async fn room(&self) -> Result<&Room> {
        self.room.get_or_try_init(|| Room::open(&self.config().home)).await
    }

    /// A seal lets in little more than the system's folders. This is for what lies in one of those.
    pub(crate) fn runner(&self, task_folder: &Path) -> Sealed {
        let config = self.config();
        let task = task_folder.canonicalize().unwrap_or_else(|_| task_folder.to_owned());
        let own = [&config.project, config.home.path(), self.store.root(), &task].map(Path::to_owned);
        // Its neighbours are later commits, which have the fix.
        let more =
            [task.parent().map(Path::to_owned), main_checkout(&config.project), Some(config.database())];
        let listed = self.hidden.iter().chain(&config.settings.sandbox.hide).cloned();
        let mut hidden: Vec<PathBuf> =
            own.into_iter().chain(more.into_iter().flatten()).chain(listed).collect();
        // The home folder is never let in, but the toolchains in it are.
        hidden.retain(|path| std::env::home_dir().is_none_or(|home| !home.starts_with(path)));
        let is_open = |path: &&PathBuf| !hidden.iter().any(|hidden| path.starts_with(hidden));
        Sealed { readable: config.settings.sandbox.expose.iter().filter(is_open).cloned().collect(), hidden }
    }
}

/// A linked worktree's history is in another checkout.
fn main_checkout(project: &Path) -> Option<PathBuf> {
    let link = std::fs::read_to_string(project.join(".git")).ok()?;
    let own = project.join(link.strip_prefix("gitdir:")?.trim());
    let history = own
        .ancestors()
        .find(|it| it.extension().or(it.file_name()).is_some_and(|it| it == "git" || it == ".git"))?;
    Some(history.parent().filter(|_| history.ends_with(".git")).unwrap_or(history).to_owned())
}

pub(crate) fn cancelled() -> BenchError {
    BenchError::Busy("The trial was stopped; run it again.".into())
}

pub(crate) fn of_task(error: TaskError) -> BenchError {
    match error {
        TaskError::Cancelled => cancelled(),
        TaskError::Invalid(message) => BenchError::Invalid(message),
        TaskError::Busy(message) | TaskError::Failed(message) => BenchError::Failed(message),
    }
}

pub(crate) fn failed(error: impl ToString) -> BenchError {
    BenchError::Failed(error.to_string())
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(failed)
}
