//! A peer takes a while to notice a dead link, and replies into it meanwhile. So it keeps a copy of
//! what the project's last call changed, without which that call's snapshot could never be found.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use prill_config::Home;
use prill_host::HostError;
use prill_remote::{Call, Context, Place};
use prill_undo::Recorded;
use serde::{Deserialize, Serialize};

use crate::workspace::blocking;

const FILE: &str = "last-change.json";

/// Names one call. Sent by itself, it asks what that call changed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub conversation: String,
    made: SystemTime,
}

pub(super) fn folder(place: &Place) -> PathBuf {
    Home::at(place.prill_home.clone()).project_state(&place.project)
}

impl Claim {
    pub(super) fn new(conversation: String) -> Self {
        Self { conversation, made: SystemTime::now() }
    }

    pub(super) fn file(&self, recorded: &Recorded, folder: &Path) -> io::Result<()> {
        prill_disk::create_private_folder(folder)?;
        fs::write(folder.join(FILE), serde_json::to_vec(&(self, recorded))?)
    }
}

impl Call for Claim {
    const NAME: &'static str = "claim";
    const CHANGES: bool = false;
    const IS_BRIEF: bool = true;
    type Reply = Option<Recorded>;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        let file = folder(peer.place()).join(FILE);
        let read = move || serde_json::from_slice::<(Self, Recorded)>(&fs::read(file).ok()?).ok();
        Ok(blocking(read).await.filter(|(claim, _)| *claim == self).map(|(_, recorded)| recorded))
    }
}
