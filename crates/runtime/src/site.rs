//! Where the workspace is, and what a session needs from there besides its `Host`.

use std::sync::Arc;

use prill_config::instructions::{self, Instructions};
use prill_config::{Config, Problem};
use prill_protocol::SessionInfo;
use prill_undo::{Keeper, Tracker, UndoError};
use serde::{Deserialize, Serialize};

use crate::remote::{Machine, origin_of, remote_address};

#[derive(Clone)]
pub(crate) enum Site {
    Here(Tracker),
    There(Arc<Machine>),
}

/// Instruction files, and what was wrong with them.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Guidance {
    pub files: Vec<Instructions>,
    pub problems: Vec<String>,
}

impl From<(Vec<Instructions>, Vec<Problem>)> for Guidance {
    fn from((files, problems): (Vec<Instructions>, Vec<Problem>)) -> Self {
        Self { files, problems: problems.iter().map(ToString::to_string).collect() }
    }
}

/// Whether undo covers what commands change.
#[derive(Serialize, Deserialize)]
pub(crate) struct Cover {
    pub is_whole: bool,
    pub warning: Option<String>,
}

impl Cover {
    /// This waits for the first snapshot of the tree.
    pub(crate) fn of(tracker: &Tracker, wants_warning: bool) -> Self {
        let warning = wants_warning.then(|| tracker.gaps().ok()?.warning).flatten();
        Self { warning, is_whole: tracker.covers_tree() }
    }
}

impl Site {
    pub(crate) fn machine(&self) -> Option<&Arc<Machine>> {
        match self {
            Self::Here(_) => None,
            Self::There(machine) => Some(machine),
        }
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.machine().is_some()
    }

    /// The person at the front end is the one at the other machine, and has no rights on this one.
    pub(crate) fn has_guest(&self) -> bool {
        self.machine().is_some_and(|machine| machine.has_guest)
    }

    pub(crate) fn keeper(&self) -> Arc<dyn Keeper> {
        match self {
            Self::Here(tracker) => Arc::new(tracker.clone()),
            Self::There(machine) => machine.clone(),
        }
    }

    /// What conversations are filed under, and the folder that they work in.
    pub(crate) fn project_and_folder(&self, config: &Config) -> (String, String) {
        match self {
            Self::Here(_) => (config.project.to_string_lossy().into(), config.cwd.to_string_lossy().into()),
            Self::There(machine) => (machine.project(), machine.folder()),
        }
    }

    pub(crate) fn holds(&self, session: &SessionInfo) -> bool {
        origin_of(&session.project) == self.machine().map(|machine| machine.origin.as_str())
    }

    /// The same path on another machine is another folder, and has none of the snapshots.
    pub(crate) fn check_holds(&self, session: &SessionInfo) -> Result<(), UndoError> {
        let (place, remedy) = match remote_address(session) {
            _ if self.holds(session) => return Ok(()),
            Some(address) => ("on another machine", format!("start prill with `--remote {address}`")),
            None => ("on this machine", "start prill without --remote".to_owned()),
        };
        Err(UndoError::Elsewhere { number: session.number, place: place.to_owned(), remedy })
    }

    /// The user's file, then the project's down to the working folder.
    pub(crate) async fn guidance(&self, config: &Config) -> Result<Guidance, String> {
        let mut all =
            if self.has_guest() { Guidance::default() } else { instructions::at_start(config).into() };
        if let Self::There(machine) = self {
            let theirs = machine.guidance().await?;
            all.files.extend(theirs.files);
            all.problems.extend(theirs.problems);
        }
        Ok(all)
    }
}
