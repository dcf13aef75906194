//! What a session asks of the peer besides the `Host` calls. Each `answer` runs on the peer.

use std::path::Path;
use std::sync::Arc;

use prill_config::{Config, Home, ProjectGuards, instructions};
use prill_host::{Host, HostError, Location};
use prill_policy::{Findings, Ground, Inquiry};
use prill_remote::{Call, Calls, Context, Place, calls};
use prill_text::Masker;
use prill_undo::{Answer, Errand, Keeper, Tracker, TrackerOptions, UndoError};
use serde::{Deserialize, Serialize};

use super::receipt::Claim;
use super::watched::Watched;
use crate::site::{Cover, Guidance};
use crate::status;
use crate::workspace::blocking;

/// All that a peer answers.
pub fn peer_calls() -> Calls {
    Calls::default()
        .with::<Survey>()
        .with::<Guide>()
        .with::<Secrets>()
        .with::<Branch>()
        .with::<Find>()
        .with::<Look>()
        .with::<Undo>()
        .with::<Claim>()
        .with::<Watched<calls::Write>>()
        .with::<Watched<calls::Delete>>()
        .with::<Watched<calls::Run>>()
        .with::<Watched<calls::Start>>()
        .with::<Watched<calls::Control>>()
}

pub(super) fn tracker(peer: &Context, options: TrackerOptions) -> Arc<Tracker> {
    peer.state(|| Tracker::new(options))
}

/// The folders alone, with none of the peer's settings.
fn folders(peer: &Context) -> Config {
    Config { cwd: peer.place().workspace.clone(), project: peer.place().project.clone(), ..Config::default() }
}

/// The temporary folder, which of these paths the project has, and the guards in its settings.
#[derive(Serialize, Deserialize)]
pub(super) struct Survey(pub Vec<String>);

impl Call for Survey {
    const NAME: &'static str = "survey";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = 1 << 20;
    type Reply = (Option<String>, Vec<bool>, ProjectGuards);

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        let Place { project, user_home, prill_home, .. } = peer.place();
        // In the home folder they are the user's own.
        let has = |path: &String| Some(project) != user_home.as_ref() && project.join(path).exists();
        let env = user_home.iter().filter_map(|home| Some(("HOME", home.to_str()?))).collect();
        let config = Config { home: Home::at(prill_home.clone()), env, ..folders(peer) };
        let guards = blocking(move || ProjectGuards::read(&config)).await;
        Ok((std::env::var("TMPDIR").ok(), self.0.iter().map(has).collect(), guards))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Guide {
    /// `None` for those that a turn starts with.
    pub down_to: Option<String>,
}

impl Call for Guide {
    const NAME: &'static str = "instructions";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    type Reply = Guidance;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        let folders = folders(peer);
        let read = move || match self.down_to {
            Some(path) => instructions::governing(&folders, Path::new(&path)),
            None => instructions::of_project(&folders),
        };
        Ok(blocking(read).await.into())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Secrets {
    pub warm_up: Option<TrackerOptions>,
}

impl Call for Secrets {
    const NAME: &'static str = "secrets";
    const CHANGES: bool = false;
    const MAX_REPLY_BYTES: usize = 128 << 10;
    type Reply = Vec<String>;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        if let Some(options) = self.warm_up {
            tracker(peer, options).warm_up();
        }
        let (mut folders, env_files) = (folders(peer), peer.host().env_files().await);
        // Commands are not given the peer's own keys for models, so those need not leave it.
        folders.env = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| !peer.hides_variable(name))
            .collect();
        let secrets = blocking(move || {
            let defaults = Config::default();
            let is_key = |name: &str| prill_providers::is_key_variable(&defaults, name);
            prill_config::workspace_secrets(&folders, &is_key, &env_files)
        });
        let secrets = secrets.await;
        peer.host().mask_saved_output(Masker::new(secrets.clone()));
        Ok(secrets)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Branch;

impl Call for Branch {
    const NAME: &'static str = "branch";
    const CHANGES: bool = false;
    type Reply = Option<String>;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        Ok(status::branch(&peer.place().project))
    }
}

/// Where a path leads, and whether that is a folder.
#[derive(Serialize, Deserialize)]
pub(super) struct Find(pub String);

impl Call for Find {
    const NAME: &'static str = "find";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    const MAX_REPLY_BYTES: usize = 64 << 10;
    type Reply = (Location, bool);

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        let file = peer.host().locate(&self.0).await?;
        let is_folder = file.path.is_dir();
        Ok((file, is_folder))
    }
}

/// The facts for a ruling.
#[derive(Serialize, Deserialize)]
pub(super) struct Look {
    pub inquiry: Inquiry,
    pub ground: Ground,
    pub cover: Option<(TrackerOptions, bool)>,
}

impl Call for Look {
    const NAME: &'static str = "look";
    const CHANGES: bool = false;
    type Reply = (Findings, Option<Cover>);

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        let cover = self.cover.map(|(options, wants_warning)| (tracker(peer, options), wants_warning));
        let look = move || {
            let cover = cover.map(|(tracker, wants_warning)| Cover::of(&tracker, wants_warning));
            (self.inquiry.answer(self.ground), cover)
        };
        Ok(blocking(look).await)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Undo {
    pub snapshots: TrackerOptions,
    pub errand: Errand,
}

impl Call for Undo {
    const NAME: &'static str = "undo";
    /// A plan for the largest tree that undo covers.
    const MAX_REPLY_BYTES: usize = 64 << 20;
    type Reply = Result<Answer, UndoError>;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        let tracker = tracker(peer, self.snapshots);
        Ok(blocking(move || tracker.ask(self.errand)).await)
    }
}
