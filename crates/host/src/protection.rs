//! Requests and replies about the sandbox.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SandboxMode {
    Workspace,
    /// Only temporary folders can be written.
    ReadOnly,
    #[default]
    Off,
}

/// A path in a list may be relative to the project, or start with `~/`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxOptions {
    pub mode: SandboxMode,
    /// The repository's root, all of which is writable. If it is empty, the workspace.
    #[serde(with = "crate::raw")]
    pub project: PathBuf,
    pub network: bool,
    #[serde(with = "crate::raw")]
    pub writable: Vec<PathBuf>,
    #[serde(with = "crate::raw")]
    pub hide: Vec<PathBuf>,
    #[serde(with = "crate::raw")]
    pub expose: Vec<PathBuf>,
    #[serde(with = "crate::raw")]
    pub prill_home: PathBuf,
    #[serde(with = "crate::raw")]
    pub user_home: Option<PathBuf>,
}

/// How well commands are confined. Each text is one sentence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protection {
    Full,
    Partial { gaps: String },
    Absent { cause: String },
}

/// What one command is let out of the sandbox for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Escalation {
    /// The machine's own network, and writing to the caches of package managers.
    Network,
    All,
}

/// Whether a command could change a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Permit {
    Inside,
    /// It is outside the project, and the sandbox is off.
    Unconfined,
    Outside {
        reason: String,
    },
}

/// How the sandbox got in a command's way, as far as can be told.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    Network,
    /// A package manager could not write to its cache.
    Cache,
    Write,
    Hidden(#[serde(with = "crate::raw")] PathBuf),
    /// A program that goes through whole folders came upon a hidden path. Letting it out would only
    /// put the secret in a commit or a copy.
    PassedOver(#[serde(with = "crate::raw")] PathBuf),
    /// A system call was refused.
    Privilege,
    /// The command made a protected path that did not exist, so that was renamed.
    SetAside {
        #[serde(with = "crate::raw")]
        path: PathBuf,
        #[serde(with = "crate::raw")]
        now_at: PathBuf,
    },
}
