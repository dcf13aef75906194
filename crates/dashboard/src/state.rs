//! What requests share.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::State;
use prill_bench::{Bench, Filter};
use prill_config::Severity;
use tokio::sync::OnceCell;

use crate::jobs::Jobs;
use crate::refusal::Refusal;

pub(crate) type App = State<Arc<Shared>>;

pub(crate) struct Shared {
    bench: Bench,
    /// Held while a file is read, changed and written back.
    editing: Mutex<()>,
    warmth: OnceCell<()>,
    pub jobs: Jobs,
    pub hidden: Vec<PathBuf>,
}

impl Shared {
    pub fn new(bench: Bench, hidden: Vec<PathBuf>) -> Self {
        Self { bench, editing: Mutex::default(), warmth: OnceCell::new(), jobs: Jobs::default(), hidden }
    }

    /// Reads the runs into the bench's cache, once. Whoever asks meanwhile waits, and does not read them too.
    pub async fn warm_up(self: &Arc<Self>) {
        let read = async || drop(self.read(|bench| bench.leaderboard(&Filter::default())).await);
        self.warmth.get_or_init(read).await;
    }

    /// Does `work` off the async threads, under the settings as they are on the disk now.
    pub async fn read<T: Send + 'static, E: Into<Refusal>>(
        self: &Arc<Self>,
        work: impl FnOnce(&Bench) -> Result<T, E> + Send + 'static,
    ) -> Result<T, Refusal> {
        let shared = self.clone();
        blocking(move || work(&shared.current()?).map_err(Into::into)).await
    }

    /// As [`Self::read`], one at a time.
    pub async fn edit<T: Send + 'static, E: Into<Refusal>>(
        self: &Arc<Self>,
        work: impl FnOnce(&Bench) -> Result<T, E> + Send + 'static,
    ) -> Result<T, Refusal> {
        let shared = self.clone();
        blocking(move || {
            let _turn = lock(&shared.editing);
            work(&shared.current()?).map_err(Into::into)
        })
        .await
    }

    pub async fn bench(self: &Arc<Self>) -> Result<Bench, Refusal> {
        self.read(|bench| Ok::<_, Refusal>(bench.clone())).await
    }

    fn current(&self) -> Result<Bench, Refusal> {
        let (bench, problems) = self.bench.reloaded();
        let error = problems.iter().find(|problem| problem.severity == Severity::Error);
        error.map_or(Ok(bench), |error| Err(Refusal::invalid(error)))
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(Refusal::crashed()))
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
