//! What it takes to make a host on the peer. No value of a variable or a setting that could be a
//! key is in it.

use std::path::PathBuf;

use prill_host::{ProcessId, SandboxOptions, raw};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RemoteOptions {
    /// Absolute, or starting with `~`, or relative to the peer's own folder.
    #[serde(with = "raw")]
    pub workspace: PathBuf,
    /// The two homes are replaced by the peer's, and an empty project is found there.
    pub sandbox: SandboxOptions,
    /// Whether output that does not fit in a reply is kept, in the peer's home.
    pub saves_output: bool,
    /// Names that commands must not inherit, besides those that the peer knows to hold keys.
    pub hidden_variables: Vec<String>,
}

/// Absolute paths on the peer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    #[serde(with = "raw")]
    pub workspace: PathBuf,
    #[serde(with = "raw")]
    pub project: PathBuf,
    #[serde(with = "raw")]
    pub prill_home: PathBuf,
    #[serde(with = "raw")]
    pub user_home: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Open {
    pub options: RemoteOptions,
    /// Set when the host was open on an earlier connection.
    pub again: Option<Again>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Again {
    pub place: Place,
    pub shell: Option<String>,
    pub first_process: ProcessId,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Opened {
    pub place: Place,
    pub description: String,
}
