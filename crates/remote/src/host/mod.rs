//! [`Host`], by calls to a peer.

mod channel;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use prill_host::{
    Attached, CommandRequest, Found, Host, HostError, Links, ListRequest, Loaded, Location, Match,
    ProcessAction, ProcessId, ProcessInfo, Protection, Report, SearchRequest, ShellInfo, ViewRequest, Viewed,
    WriteRequest,
};
use prill_text::{Masker, one_line};
use tokio::sync::OnceCell;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::link::Connection;
use crate::opening::{Again, Open, Opened};
use crate::wire::kind;
use crate::{Call, Link, Pending, Place, RemoteOptions, calls, lock};
use channel::{Channel, Manner};

/// Each connection counts its processes from another thousand, so that an old id names no new one.
const PROCESSES_PER_CONNECTION: u64 = 1000;
const SHUTDOWN_WAIT: Duration = Duration::from_secs(10);
const MAX_DESCRIPTION_CHARS: usize = 100;

/// Dropping it ends what it started.
pub struct RemoteHost {
    link: Link,
    options: RemoteOptions,
    place: Place,
    protection: OnceCell<Protection>,
    state: Mutex<State>,
}

struct State {
    channel: Channel,
    description: String,
    shell: Option<String>,
}

impl RemoteHost {
    pub async fn open(link: &Link, mut options: RemoteOptions) -> Result<Self, HostError> {
        (options.sandbox.prill_home, options.sandbox.user_home) = Default::default();
        let (channel, opening) =
            Channel::open(link, connect(link).await?, &Open { options: options.clone(), again: None })?;
        let Opened { place, description } = opening.reply().await?;
        let Place { workspace, project, prill_home, user_home } = &place;
        if ![workspace, project, prill_home].into_iter().chain(user_home).all(|path| path.is_absolute()) {
            let name = link.name();
            return Err(HostError::Link(format!("prill on {name} has no absolute home; set HOME there.")));
        }
        let state = Mutex::new(State { channel, description, shell: None });
        Ok(Self { link: link.clone(), options, place, protection: OnceCell::new(), state })
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub async fn call<C: Call>(&self, call: C) -> Result<C::Reply, HostError> {
        let pending = self.channel().await?.send(&call, Manner::Plain)?;
        drop(call);
        pending.reply().await
    }

    /// A call that streams text, or can be asked to stop early and still reply.
    pub async fn call_live<C: Call>(
        &self,
        call: C,
        on_output: &(dyn for<'a> Fn(&'a str) + Send + Sync),
        cancel: &CancellationToken,
    ) -> Result<C::Reply, HostError> {
        let channel = tokio::select! {
            biased;
            channel = self.channel() => channel?,
            () = cancel.cancelled() => {
                return Err(HostError::Link(format!("Cancelled before it was sent to {}.", self.link.name())));
            }
        };
        let manner = if cancel.is_cancelled() { Manner::Cancelled } else { Manner::Plain };
        let pending = channel.send(&call, manner)?;
        drop(call);
        pending.follow(on_output, cancel).await
    }

    /// Sends a call without waiting for it. This host's later calls start on the peer only when it has
    /// finished, well or not. Dropping the [`Pending`] does not stop it.
    pub async fn ahead<C: Call>(&self, call: C) -> Result<Pending<C::Reply>, HostError> {
        self.channel().await?.send(&call, Manner::Ahead)
    }

    /// After a drop, the host is opened again in the same flight as the call that follows.
    async fn channel(&self) -> Result<Channel, HostError> {
        let connection = connect(&self.link).await?;
        let mut state = lock(&self.state);
        if connection.number > state.channel.connection.number {
            let first_process = (connection.number - 1) % 1_000_000 * PROCESSES_PER_CONNECTION + 1;
            let again = Again {
                place: self.place.clone(),
                shell: state.shell.clone(),
                first_process: first_process as ProcessId,
            };
            let open = Open { options: self.options.clone(), again: Some(again) };
            state.channel = Channel::open(&self.link, connection, &open)?.0;
        }
        Ok(state.channel.clone())
    }
}

async fn connect(link: &Link) -> Result<Arc<Connection>, HostError> {
    link.connection().await.map_err(|error| HostError::Link(error.to_string()))
}

impl Drop for RemoteHost {
    fn drop(&mut self) {
        let Channel { connection, host, .. } = &lock(&self.state).channel;
        connection.outbox.send(kind::CLOSE, *host, &[]);
    }
}

#[async_trait]
impl Host for RemoteHost {
    fn workspace(&self) -> &Path {
        &self.place.workspace
    }

    fn description(&self) -> String {
        one_line(&lock(&self.state).description, MAX_DESCRIPTION_CHARS)
    }

    /// With no answer it is absent for now, so that nothing is allowed on the strength of a sandbox.
    async fn protection(&self) -> Protection {
        let known = self.protection.get_or_try_init(|| self.call(calls::Protect)).await;
        known.cloned().unwrap_or_else(|error| Protection::Absent { cause: error.to_string() })
    }

    fn has_network(&self) -> bool {
        self.options.sandbox.network
    }

    async fn env_files(&self) -> Vec<PathBuf> {
        self.call(calls::EnvFiles).await.map(|paths| paths.0).unwrap_or_default()
    }

    fn mask_saved_output(&self, _keys_of_this_machine: Masker) {}

    async fn shells(&self) -> Vec<ShellInfo> {
        self.call(calls::Shells).await.unwrap_or_default()
    }

    async fn use_shell(&self, wanted: Option<&str>) -> Result<ShellInfo, HostError> {
        let wanted = wanted.map(str::to_owned);
        let (shell, description) = self.call(calls::UseShell(wanted.clone())).await?;
        let mut state = lock(&self.state);
        (state.shell, state.description) = (wanted, description);
        Ok(shell)
    }

    async fn locate(&self, path: &str) -> Result<Location, HostError> {
        self.call(calls::Locate(path.into())).await
    }

    async fn view(&self, request: ViewRequest) -> Result<Viewed, HostError> {
        self.call(calls::View(request)).await
    }

    async fn load(&self, path: &str, links: Links) -> Result<Loaded, HostError> {
        self.call(calls::Load { path: path.into(), links }).await
    }

    async fn write(&self, request: WriteRequest) -> Result<String, HostError> {
        self.call(calls::Write(request)).await
    }

    async fn delete(&self, file: Location, version: String) -> Result<(), HostError> {
        self.call(calls::Delete { file, version }).await
    }

    async fn list(&self, request: ListRequest) -> Result<Found<String>, HostError> {
        self.call(calls::List(request)).await
    }

    async fn search(&self, request: SearchRequest) -> Result<Found<Match>, HostError> {
        self.call(calls::Search(request)).await
    }

    async fn run(
        &self,
        request: CommandRequest,
        timeout: Duration,
        on_output: &(dyn for<'a> Fn(&'a str) + Send + Sync),
        cancel: &CancellationToken,
    ) -> Result<Report, HostError> {
        self.call_live(calls::Run { request, timeout }, on_output, cancel).await
    }

    async fn start(&self, request: CommandRequest) -> Result<(ProcessId, Report), HostError> {
        self.call(calls::Start(request)).await
    }

    async fn attach(&self, _script: &str) -> Result<(Attached, tokio::net::UnixStream), HostError> {
        let name = self.link.name();
        Err(HostError::Link(format!("Language servers do not run over a link; start prill on {name}.")))
    }

    async fn control(
        &self,
        id: ProcessId,
        action: ProcessAction,
        cancel: &CancellationToken,
    ) -> Result<Report, HostError> {
        self.call_live(calls::Control { id, action }, &|_| {}, cancel).await
    }

    async fn processes(&self) -> Result<Vec<ProcessInfo>, HostError> {
        self.call(calls::Processes).await
    }

    /// It never dials: a peer that has lost its link ends everything by itself.
    async fn shutdown(&self) {
        let sent = lock(&self.state).channel.send(&calls::Shutdown, Manner::Plain);
        if let Ok(pending) = sent {
            let _ = timeout(SHUTDOWN_WAIT, pending.reply()).await;
        }
    }
}
