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
use prill_text::Masker;
use tokio_util::sync::CancellationToken;

pub(crate) use files::open;
pub use mount::is_network_mount;
pub use paths::resolve;
pub(crate) use paths::{find_program, is_program};
pub use process::piped::{Piped, Pipes};
pub(crate) use process::sessions::{Sessions, kill as kill_session};
#[cfg(target_os = "linux")]
pub(crate) use process::spawn::pointers;
pub(crate) use process::spawn::{Launch, c_string};
pub use process::spill::save_output;

use crate::sandbox::Sandbox;
use crate::{
    Attached, CommandRequest, Found, Host, HostError, Links, ListRequest, Loaded, Location, Match,
    ProcessAction, ProcessId, ProcessInfo, Protection, Report, SandboxOptions, SearchRequest, ShellInfo,
    ViewRequest, Viewed, WriteRequest,
};
use paths::{Workspace, check_unmoved};
use process::Processes;

#[derive(Clone)]
pub struct LocalOptions {
    pub workspace: PathBuf,
    /// The folder for output that did not fit in a reply. It is made when first needed.
    pub saved_output: Option<PathBuf>,
    /// Says which environment variables commands must not get.
    pub is_hidden_variable: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    pub sandbox: SandboxOptions,
}

pub struct LocalHost {
    sandbox: Arc<Sandbox>,
    processes: Processes,
}

impl LocalHost {
    pub fn new(options: LocalOptions) -> Self {
        Self::with(Arc::new(Sandbox::new(options)))
    }

    /// For a host that takes the place of another, whose ids must not come to mean new processes.
    pub fn counting_processes_from(mut self, first: ProcessId) -> Self {
        self.processes.first_id = first;
        self
    }

    pub(crate) fn with(sandbox: Arc<Sandbox>) -> Self {
        Self { processes: Processes::new(Arc::clone(&sandbox)), sandbox }
    }

    /// Runs `work` off the async threads. Its token fires if the caller stops waiting.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace, &CancellationToken) -> Result<T, HostError> + Send + 'static,
    ) -> Result<T, HostError> {
        let sandbox = Arc::clone(&self.sandbox);
        let dropped = CancellationToken::new();
        let _guard = dropped.clone().drop_guard();
        let work = move || {
            let LocalOptions { workspace, sandbox: SandboxOptions { user_home, .. }, .. } = &sandbox.options;
            work(&Workspace::at(workspace, user_home.as_deref(), sandbox.veil())?, &dropped)
        };
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|error| HostError::io("finish the call", &error.into()))?
    }
}

#[async_trait]
impl Host for LocalHost {
    fn workspace(&self) -> &Path {
        &self.sandbox.options.workspace
    }

    fn description(&self) -> String {
        let system = if cfg!(target_os = "macos") { "macOS" } else { "Linux" };
        format!("{system} {}, {}", std::env::consts::ARCH, self.processes.shell.name())
    }

    async fn protection(&self) -> Protection {
        self.sandbox.protection().await
    }

    fn has_network(&self) -> bool {
        self.sandbox.options.sandbox.network
    }

    async fn env_files(&self) -> Vec<PathBuf> {
        let sandbox = Arc::clone(&self.sandbox);
        tokio::task::spawn_blocking(move || sandbox.list_env_files()).await.unwrap_or_default()
    }

    fn mask_saved_output(&self, masker: Masker) {
        *lock(&self.processes.masker) = masker;
    }

    async fn shells(&self) -> Vec<ShellInfo> {
        self.processes.shell.list()
    }

    async fn use_shell(&self, wanted: Option<&str>) -> Result<ShellInfo, HostError> {
        self.processes.shell.choose(wanted)
    }

    async fn locate(&self, path: &str) -> Result<Location, HostError> {
        let path = path.to_owned();
        self.blocking(move |workspace, _| workspace.locate(&path, Links::Follow)).await
    }

    async fn view(&self, request: ViewRequest) -> Result<Viewed, HostError> {
        self.blocking(move |workspace, dropped| {
            check_unmoved(&request.file, Links::Follow)?;
            workspace.check_visible(&request.file)?;
            files::view(&request, dropped)
        })
        .await
    }

    async fn load(&self, path: &str, links: Links) -> Result<Loaded, HostError> {
        let path = path.to_owned();
        self.blocking(move |workspace, _| {
            let file = workspace.locate(&path, links)?;
            if path.ends_with('/') {
                return Err(HostError::IsFolder(path));
            }
            let (version, content) = files::load(&file)?;
            Ok(Loaded { permit: workspace.veil.permit(&file.path), file, version, content })
        })
        .await
    }

    async fn write(&self, request: WriteRequest) -> Result<String, HostError> {
        self.blocking(move |workspace, _| {
            workspace.check_visible(&request.file)?;
            files::write(&request)
        })
        .await
    }

    async fn delete(&self, file: Location, version: String) -> Result<(), HostError> {
        self.blocking(move |workspace, _| {
            workspace.check_visible(&file)?;
            files::delete(&file, &version)
        })
        .await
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

    async fn attach(&self, script: &str) -> Result<(Attached, tokio::net::UnixStream), HostError> {
        self.processes.attach(script).await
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
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
