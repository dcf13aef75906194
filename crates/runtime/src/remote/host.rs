//! The remote host as a session's tools see it, which keeps each of their calls to two round trips.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use prill_host::{
    Attached, CommandRequest, Found, Host, HostError, Links, ListRequest, Loaded, Location, Match,
    ProcessAction, ProcessId, ProcessInfo, Protection, Report, SearchRequest, ShellInfo, Status, ViewRequest,
    Viewed, WriteRequest,
};
use prill_remote::calls;
use prill_text::Masker;
use tokio_util::sync::CancellationToken;

use super::Machine;
use super::calls::Find;

/// More than a host itself remembers, though it forgets those that have ended first.
const MOST_STARTED: usize = 1024;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[async_trait]
impl Host for Machine {
    fn workspace(&self) -> &Path {
        self.host.workspace()
    }

    fn description(&self) -> String {
        self.host.description()
    }

    async fn protection(&self) -> Protection {
        self.host.protection().await
    }

    fn has_network(&self) -> bool {
        self.host.has_network()
    }

    /// Whoever asks means to open them, and they are not on this machine.
    async fn env_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn mask_saved_output(&self, _keys_of_this_machine: Masker) {}

    async fn shells(&self) -> Vec<ShellInfo> {
        self.host.shells().await
    }

    async fn use_shell(&self, wanted: Option<&str>) -> Result<ShellInfo, HostError> {
        self.host.use_shell(wanted).await
    }

    async fn locate(&self, path: &str) -> Result<Location, HostError> {
        let (file, is_folder) = self.host.call(Find(path.to_owned())).await?;
        *lock(&self.located_folder) = is_folder.then(|| file.path.clone());
        Ok(file)
    }

    /// A folder is listed next, which would be a third round trip.
    async fn view(&self, request: ViewRequest) -> Result<Viewed, HostError> {
        if lock(&self.located_folder).take_if(|folder| *folder == request.file.path).is_some() {
            return Err(HostError::IsFolder(request.file.name));
        }
        self.host.view(request).await
    }

    async fn load(&self, path: &str, links: Links) -> Result<Loaded, HostError> {
        self.host.load(path, links).await
    }

    async fn write(&self, request: WriteRequest) -> Result<String, HostError> {
        self.change(calls::Write(request), &|_| {}, &CancellationToken::new()).await
    }

    async fn delete(&self, file: Location, version: String) -> Result<(), HostError> {
        self.change(calls::Delete { file, version }, &|_| {}, &CancellationToken::new()).await
    }

    async fn list(&self, request: ListRequest) -> Result<Found<String>, HostError> {
        self.host.list(request).await
    }

    async fn search(&self, request: SearchRequest) -> Result<Found<Match>, HostError> {
        self.host.search(request).await
    }

    async fn run(
        &self,
        request: CommandRequest,
        timeout: Duration,
        on_output: &(dyn for<'a> Fn(&'a str) + Send + Sync),
        cancel: &CancellationToken,
    ) -> Result<Report, HostError> {
        self.change(calls::Run { request, timeout }, on_output, cancel).await
    }

    async fn start(&self, request: CommandRequest) -> Result<(ProcessId, Report), HostError> {
        let (command, escalation) = (request.command.clone(), request.escalation);
        let (id, report) = self.change(calls::Start(request), &|_| {}, &CancellationToken::new()).await?;
        let mut started = lock(&self.started);
        if started.len() == MOST_STARTED {
            let oldest_ended = started.iter().position(|process| process.status != Status::Running);
            started.remove(oldest_ended.unwrap_or(0));
        }
        started.push(ProcessInfo { id, command, status: report.status, escalation });
        Ok((id, report))
    }

    async fn attach(&self, script: &str) -> Result<(Attached, tokio::net::UnixStream), HostError> {
        self.host.attach(script).await
    }

    async fn control(
        &self,
        id: ProcessId,
        action: ProcessAction,
        cancel: &CancellationToken,
    ) -> Result<Report, HostError> {
        let report = self.change(calls::Control { id, action }, &|_| {}, cancel).await?;
        if let Some(process) = lock(&self.started).iter_mut().find(|process| process.id == id) {
            process.status = report.status;
        }
        Ok(report)
    }

    async fn processes(&self) -> Result<Vec<ProcessInfo>, HostError> {
        self.host.processes().await
    }

    async fn started(&self) -> Result<Vec<ProcessInfo>, HostError> {
        Ok(lock(&self.started).clone())
    }

    async fn shutdown(&self) {
        self.host.shutdown().await;
    }
}
