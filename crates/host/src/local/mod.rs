//! The machine that prill runs on.

mod files;
mod mount;
mod paths;
mod process;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

pub use mount::is_network_mount;

use crate::{
    CommandRequest, Found, Host, HostError, Links, ListRequest, Loaded, Location, Match, ProcessAction,
    ProcessId, ProcessInfo, Report, SearchRequest, ViewRequest, Viewed, WriteRequest,
};
use paths::Workspace;
use process::Processes;

pub struct LocalOptions {
    pub workspace: PathBuf,
    /// The folder for output that did not fit in a reply. It is made when first needed.
    pub saved_output: Option<PathBuf>,
    /// Says which environment variables commands must not get.
    pub is_hidden_variable: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

pub struct LocalHost {
    workspace: PathBuf,
    processes: Processes,
}

impl LocalHost {
    pub fn new(options: LocalOptions) -> Self {
        Self { workspace: options.workspace.clone(), processes: Processes::new(options) }
    }

    /// Runs `work` off the async threads. Its token fires if the caller stops waiting.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace, &CancellationToken) -> Result<T, HostError> + Send + 'static,
    ) -> Result<T, HostError> {
        let root = self.workspace.clone();
        let dropped = CancellationToken::new();
        let _guard = dropped.clone().drop_guard();
        tokio::task::spawn_blocking(move || work(&Workspace::at(&root)?, &dropped))
            .await
            .map_err(|error| HostError::io("finish the call", &error.into()))?
    }
}

#[async_trait]
impl Host for LocalHost {
    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn description(&self) -> String {
        let system = if cfg!(target_os = "macos") { "macOS" } else { "Linux" };
        format!("{system} {}, {}", std::env::consts::ARCH, self.processes.shell_name())
    }

    async fn locate(&self, path: &str) -> Result<Location, HostError> {
        let path = path.to_owned();
        self.blocking(move |workspace, _| workspace.locate(&path, Links::Follow)).await
    }

    async fn view(&self, request: ViewRequest) -> Result<Viewed, HostError> {
        self.blocking(move |_, dropped| files::view(&request, dropped)).await
    }

    async fn load(&self, path: &str, links: Links) -> Result<Loaded, HostError> {
        let path = path.to_owned();
        self.blocking(move |workspace, _| {
            let file = workspace.locate(&path, links)?;
            if path.ends_with('/') {
                return Err(HostError::IsFolder(path));
            }
            files::load(file)
        })
        .await
    }

    async fn write(&self, request: WriteRequest) -> Result<String, HostError> {
        self.blocking(move |_, _| files::write(&request)).await
    }

    async fn delete(&self, file: Location, version: String) -> Result<(), HostError> {
        self.blocking(move |_, _| files::delete(&file, &version)).await
    }

    async fn list(&self, request: ListRequest) -> Result<Found<String>, HostError> {
        self.blocking(move |workspace, dropped| tree::list(workspace, &request, dropped)).await
    }

    async fn search(&self, request: SearchRequest) -> Result<Found<Match>, HostError> {
        self.blocking(move |workspace, dropped| tree::search(workspace, &request, dropped)).await
    }

    async fn run(
        &self,
        request: CommandRequest,
        timeout: Duration,
        on_output: &(dyn for<'a> Fn(&'a str) + Send + Sync),
        cancel: &CancellationToken,
    ) -> Result<Report, HostError> {
        self.processes.run(request, timeout, on_output, cancel).await
    }

    async fn start(&self, request: CommandRequest) -> Result<(ProcessId, Report), HostError> {
        self.processes.start(request).await
    }

    async fn control(
        &self,
        id: ProcessId,
        action: ProcessAction,
        cancel: &CancellationToken,
    ) -> Result<Report, HostError> {
        self.processes.control(id, action, cancel).await
    }

    async fn processes(&self) -> Result<Vec<ProcessInfo>, HostError> {
        Ok(self.processes.list())
    }

    async fn shutdown(&self) {
        self.processes.shutdown().await;
    }
}

/// What these locks guard is valid after every step, so a panic elsewhere need not spread.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
