//! The session's side of its own calls to the peer.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use prill_hooks::FarWorkspace;
use prill_host::{Host, HostError, ProcessInfo};
use prill_policy::{Findings, Ground, Inquiry};
use prill_remote::{Pending, RemoteHost};
use prill_undo::{Answer, Errand, Keeper, TrackerOptions, UndoError};
use tokio::runtime::Handle;

use super::calls::{Branch, Guide, Look, Secrets, Undo};
use crate::site::{Cover, Guidance};

pub(crate) struct Machine {
    pub origin: String,
    pub has_guest: bool,
    pub(super) host: RemoteHost,
    pub(super) snapshots: TrackerOptions,
    pub(super) started: Mutex<Vec<ProcessInfo>>,
    /// The path last located, if it is a folder.
    pub(super) located_folder: Mutex<Option<PathBuf>>,
    ground: Ground,
    runtime: Handle,
}

/// Instruction files that are on their way.
pub(crate) struct ComingGuidance(Pending<Guidance>);

impl ComingGuidance {
    pub(crate) async fn arrive(self) -> Option<Guidance> {
        self.0.reply().await.ok()
    }
}

impl Machine {
    pub(super) fn new(
        host: RemoteHost,
        origin: String,
        has_guest: bool,
        ground: Ground,
        snapshots: TrackerOptions,
    ) -> Self {
        let (started, located_folder) = Default::default();
        Self {
            origin,
            has_guest,
            host,
            snapshots,
            started,
            located_folder,
            ground,
            runtime: Handle::current(),
        }
    }

    pub(crate) fn project(&self) -> String {
        format!("{}{}", self.origin, self.ground.project.display())
    }

    pub(crate) fn folder(&self) -> String {
        format!("{}{}", self.origin, self.ground.cwd.display())
    }

    pub(crate) fn for_hooks(&self, target: Option<&Path>) -> FarWorkspace {
        let Ground { project, home, .. } = self.ground.clone();
        FarWorkspace { origin: self.origin.clone(), project, home, target: target.map(Path::to_owned) }
    }

    pub(crate) async fn guidance(&self) -> Result<Guidance, String> {
        self.host.call(Guide { down_to: None }).await.map_err(|error| error.to_string())
    }

    /// It travels with the call that works on `path`.
    pub(crate) async fn send_for_guidance(&self, path: &Path) -> Option<ComingGuidance> {
        let down_to = Some(path.to_string_lossy().into_owned());
        self.host.ahead(Guide { down_to }).await.ok().map(ComingGuidance)
    }

    /// Meanwhile the sandbox is set up and, if wanted, the first snapshot begun, so that no call waits for them.
    pub(crate) async fn secrets(&self, warms_snapshots: bool) -> Result<Vec<String>, HostError> {
        let warm_up = warms_snapshots.then(|| self.snapshots.clone());
        tokio::join!(self.host.call(Secrets { warm_up }), self.host.protection()).0
    }

    pub(crate) async fn branch(&self) -> Option<String> {
        self.host.call(Branch).await.ok().flatten().map(|name| prill_text::one_line(&name, 200))
    }

    /// With `Some`, it also finds out whether undo covers commands, and with `Some(true)` what it leaves out.
    pub(crate) async fn look(
        &self,
        inquiry: Inquiry,
        cover: Option<bool>,
    ) -> Result<(Findings, Option<Cover>), HostError> {
        if inquiry.is_empty() && cover.is_none() {
            return Ok(Default::default());
        }
        let cover = cover.map(|wants_warning| (self.snapshots.clone(), wants_warning));
        self.host.call(Look { inquiry, ground: self.ground.clone(), cover }).await
    }
}

impl Keeper for Machine {
    /// The link's own tasks go on meanwhile, on another thread. So the caller must hold no lock that a
    /// task may wait for.
    fn ask(&self, errand: Errand) -> Result<Answer, UndoError> {
        let call = self.host.call(Undo { snapshots: self.snapshots.clone(), errand });
        let answer = tokio::task::block_in_place(|| self.runtime.block_on(call));
        answer.map_err(|error| UndoError::Unreachable(error.to_string()))?
    }
}
