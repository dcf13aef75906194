use std::io;
use std::path::{Path, PathBuf};

use prill_store::StoreError;
use serde::{Deserialize, Serialize};

pub(crate) type Result<T, E = UndoError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub enum UndoError {
    #[error(
        "cannot keep snapshots in {path} ({cause}); check its permissions and free space, or set `undo.enabled: false`"
    )]
    Unusable { path: PathBuf, cause: String },
    #[error(
        "the snapshots in {0} are in a format that this prill does not know; upgrade prill, or move them aside"
    )]
    UnknownFormat(PathBuf),
    #[error(
        "the snapshot of {0} is missing or damaged, perhaps pruned for age or size; revert fewer turns, or only the conversation with --conversation"
    )]
    Missing(String),
    #[error(
        "nothing was changed, because the project is no longer at {0}; run this in its new folder, move it back, or revert only the conversation with --conversation"
    )]
    ProjectGone(PathBuf),
    #[error(
        "the interrupted revert or redo cannot go on ({0}); mend that, or add --force to give it up and leave the files as they are"
    )]
    Stuck(String),
    #[error(
        "the interrupted revert or redo was given up ({0}); check the files, since some are not restored"
    )]
    GivenUp(String),
    #[error("no snapshots were kept of those calls, so files cannot be reverted; leave out --files")]
    Unrecorded,
    #[error("cannot read {path} ({cause}); check its permissions")]
    Unreadable { path: String, cause: String },
    #[error("cannot restore {path} ({cause}); fix that, then run `revert` to finish or `redo` to go back")]
    Unwritable { path: String, cause: String },
    #[error(
        "nothing was changed, because your own edits conflict in {0}; take them out, or add --force, which keeps them in the snapshots"
    )]
    Conflict(String),
    #[error("nothing was changed, because something else is in the way of {0}; move it aside and try again")]
    Blocked(String),
    #[error("nothing was changed, because {0} has changed since the preview; try again")]
    Outdated(String),
    #[error("there is no turn {asked}; choose one from 1 to {last}, as `prill export` numbers them")]
    NoSuchTurn { asked: u32, last: u32 },
    #[error("the conversation has no turns; send a message first, or `redo` if they were reverted")]
    NoTurns,
    #[error("no changes to files are left to revert there; name an earlier turn, or leave out --files")]
    NoChanges,
    #[error("there is nothing to redo; `redo` takes back the latest `revert`")]
    NothingToRedo,
    #[error("the conversation has gone on since the last revert; `redo --force` brings back its files alone")]
    MovedOn,
    #[error("turn {0} has not ended; wait for it, or fork at an earlier turn")]
    StillRunning(u32),
    #[error("the snapshots are on the other machine: {0}")]
    Unreachable(String),
    #[error("conversation {number} works {place}; {remedy}")]
    Elsewhere { number: i64, place: String, remedy: String },
    /// The log never leaves its machine.
    #[serde(skip)]
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl UndoError {
    /// Whether the user named a conversation or a turn wrongly.
    pub fn is_bad_usage(&self) -> bool {
        match self {
            Self::Store(error) => error.is_bad_usage(),
            other => matches!(other, Self::NoSuchTurn { .. } | Self::Elsewhere { .. }),
        }
    }

    /// Trying again may do, so it is no reason to give a revert up.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Outdated(_) | Self::Unreachable(_) | Self::Store(_))
    }

    /// The sentence without its next step.
    pub(crate) fn cause(&self) -> String {
        let sentence = self.to_string();
        let cause = sentence.rsplit_once("; ").map_or(&*sentence, |(cause, _)| cause);
        cause.trim_start_matches("nothing was changed, because ").to_owned()
    }

    pub(crate) fn unusable(path: &Path, error: &io::Error) -> Self {
        Self::Unusable { path: path.to_owned(), cause: error.to_string() }
    }
}
