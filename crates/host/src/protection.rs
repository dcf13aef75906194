//! Requests and replies about the sandbox.

use std::path::PathBuf;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SandboxMode {
    Workspace,
    /// Only temporary folders can be written.
    ReadOnly,
    #[default]
    Off,
}

/// A path in a list may be relative to the project, or start with `~/`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SandboxOptions {
    pub mode: SandboxMode,
    /// The repository's root, all of which is writable. If it is empty, the workspace.
    pub project: PathBuf,
    pub network: bool,
    pub writable: Vec<PathBuf>,
    pub hide: Vec<PathBuf>,
    pub expose: Vec<PathBuf>,
    pub prill_home: PathBuf,
    pub user_home: Option<PathBuf>,
}

/// How well commands are confined. Each text is one sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Protection {
    Full,
    Partial { gaps: String },
    Absent { cause: String },
}

/// What one command is let out of the sandbox for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Escalation {
    /// The machine's own network, and writing to the caches of package managers.
    Network,
    All,
}

/// Whether a command could change a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Permit {
    Inside,
    /// It is outside the project, and the sandbox is off.
    Unconfined,
    Outside {
        reason: String,
    },
}

/// How the sandbox got in a command's way, as far as can be told.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    Network,
    /// A package manager could not write to its cache.
    Cache,
    Write,
    Hidden(PathBuf),
    /// A program that goes through whole folders came upon a hidden path. Letting it out would only
    /// put the secret in a commit or a copy.
    PassedOver(PathBuf),
    /// A system call was refused.
    Privilege,
    /// The command made a protected path that did not exist, so that was renamed.
    SetAside {
        path: PathBuf,
        now_at: PathBuf,
    },
}
