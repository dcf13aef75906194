//! One call for each method of [`Host`]. A larger call can hold one of these, and answer it as a step.

use std::path::PathBuf;
use std::time::Duration;

use prill_host::raw::AsBytes;
use prill_host::{
    CommandRequest, Found, Host, HostError, Links, ListRequest, Loaded, Location, MAX_LOADED_BYTES, Match,
    ProcessAction, ProcessId, ProcessInfo, Protection, Report, SearchRequest, ShellInfo, ViewRequest, Viewed,
    WriteRequest,
};
use serde::{Deserialize, Serialize};

use crate::{Call, Calls, Context, MAX_FRAME_BYTES};

const MAX_LIST_BYTES: usize = 32 << 20;

pub(crate) fn add_calls(calls: Calls) -> Calls {
    let calls = calls.with::<Protect>().with::<EnvFiles>().with::<Shells>().with::<UseShell>();
    let calls = calls.with::<Locate>().with::<View>().with::<Load>().with::<Write>().with::<Delete>();
    let calls = calls.with::<List>().with::<Search>();
    calls.with::<Run>().with::<Start>().with::<Control>().with::<Processes>().with::<Shutdown>()
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Protect;

impl Call for Protect {
    const NAME: &'static str = "protect";
    const CHANGES: bool = false;
    type Reply = Protection;

    async fn answer(self, peer: &Context) -> Result<Protection, HostError> {
        Ok(peer.host().protection().await)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EnvFiles;

impl Call for EnvFiles {
    const NAME: &'static str = "env_files";
    const CHANGES: bool = false;
    type Reply = AsBytes<Vec<PathBuf>>;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        Ok(AsBytes(peer.host().env_files().await))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Shells;

impl Call for Shells {
    const NAME: &'static str = "shells";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = 64 << 10;
    type Reply = Vec<ShellInfo>;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        Ok(peer.host().shells().await)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct UseShell(pub Option<String>);

impl Call for UseShell {
    const NAME: &'static str = "use_shell";
    /// The choice is lost with the connection.
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = 16 << 10;
    /// With the host's new description.
    type Reply = (ShellInfo, String);

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        Ok((peer.host().use_shell(self.0.as_deref()).await?, peer.host().description()))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Locate(pub String);

impl Call for Locate {
    const NAME: &'static str = "locate";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = 64 << 10;
    type Reply = Location;

    async fn answer(self, peer: &Context) -> Result<Location, HostError> {
        peer.host().locate(&self.0).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct View(pub ViewRequest);

impl Call for View {
    const NAME: &'static str = "view";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = MAX_FRAME_BYTES;
    type Reply = Viewed;

    async fn answer(self, peer: &Context) -> Result<Viewed, HostError> {
        peer.host().view(self.0).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Load {
    pub path: String,
    pub links: Links,
}

impl Call for Load {
    const NAME: &'static str = "load";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = MAX_LOADED_BYTES as usize + (64 << 10);
    type Reply = Loaded;

    async fn answer(self, peer: &Context) -> Result<Loaded, HostError> {
        peer.host().load(&self.path, self.links).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Write(pub WriteRequest);

impl Call for Write {
    const NAME: &'static str = "write";
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = 64 << 10;
    type Reply = String;

    async fn answer(self, peer: &Context) -> Result<String, HostError> {
        peer.host().write(self.0).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Delete {
    pub file: Location,
    pub version: String,
}

impl Call for Delete {
    const NAME: &'static str = "delete";
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = 64 << 10;
    type Reply = ();

    async fn answer(self, peer: &Context) -> Result<(), HostError> {
        peer.host().delete(self.file, self.version).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct List(pub ListRequest);

impl Call for List {
    const NAME: &'static str = "list";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = MAX_LIST_BYTES;
    type Reply = Found<String>;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        peer.host().list(self.0).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Search(pub SearchRequest);

impl Call for Search {
    const NAME: &'static str = "search";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = MAX_LIST_BYTES;
    type Reply = Found<Match>;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        peer.host().search(self.0).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub request: CommandRequest,
    pub timeout: Duration,
}

impl Call for Run {
    const NAME: &'static str = "run";
    type Reply = Report;

    async fn answer(self, peer: &Context) -> Result<Report, HostError> {
        peer.host().run(self.request, self.timeout, &|text| peer.output(text), peer.cancel()).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Start(pub CommandRequest);

impl Call for Start {
    const NAME: &'static str = "start";
    type Reply = (ProcessId, Report);

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        peer.host().start(self.0).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Control {
    pub id: ProcessId,
    pub action: ProcessAction,
}

impl Call for Control {
    const NAME: &'static str = "control";
    type Reply = Report;

    async fn answer(self, peer: &Context) -> Result<Report, HostError> {
        peer.host().control(self.id, self.action, peer.cancel()).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Processes;

impl Call for Processes {
    const NAME: &'static str = "processes";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    /// Each of 64 commands may be 120 KiB long.
    const MAX_REPLY_BYTES: usize = 8 << 20;
    type Reply = Vec<ProcessInfo>;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        peer.host().processes().await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Shutdown;

impl Call for Shutdown {
    const NAME: &'static str = "shutdown";
    type Reply = ();

    async fn answer(self, peer: &Context) -> Result<(), HostError> {
        peer.host().shutdown().await;
        Ok(())
    }
}
