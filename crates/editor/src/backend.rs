//! What the servers need from the binary.

use std::fmt;
use std::path::PathBuf;

use async_trait::async_trait;
use prill_protocol::{SessionHandle, SessionInfo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each call reads the settings afresh. A `cwd` of `None` is the folder that prill was started for.
#[async_trait]
pub trait Backend: Send + Sync {
    async fn open(&self, wanted: Wanted) -> Result<Opened, Refusal>;

    /// Fails as `open` would, except for a conversation that is in use. It starts nothing.
    fn vet(&self, wanted: &Wanted) -> Result<(), Refusal>;

    /// The latest first: those of the project that holds `cwd`, or with `all`, of every project.
    async fn list(&self, cwd: Option<PathBuf>, all: bool, limit: u32) -> Result<Vec<SessionInfo>, Refusal>;

    fn check(&self, buffer: Option<&Buffer>) -> Result<Checked, Refusal>;

    /// What the project asks for, unless that is nothing or is trusted.
    fn trust_question(&self) -> Result<Option<String>, Refusal>;

    /// Fails unless `question` is still what the project asks.
    fn grant_trust(&self, question: &str) -> Result<(), Refusal>;
}

#[derive(Default)]
pub struct Wanted {
    pub cwd: Option<PathBuf>,
    /// A selector, as for `prill resume`.
    pub resume: Option<String>,
    /// By name.
    pub servers: Vec<(String, McpServer)>,
}

pub enum McpServer {
    Program { command: String, args: Vec<String>, env: Vec<(String, String)> },
    Http { url: String, headers: Vec<(String, String)>, is_sse: bool },
}

pub struct Opened {
    pub session: SessionHandle,
    pub workspace: Workspace,
}

#[derive(Serialize, JsonSchema)]
pub struct Workspace {
    pub cwd: String,
    /// The repository root, or the working folder outside a repository.
    pub project: String,
    /// A folder that the client can write to and the model can read.
    pub uploads: String,
    /// Warnings about the settings.
    pub problems: Vec<Problem>,
}

/// Each holds a sentence for the user.
pub enum Refusal {
    Settings(String, Vec<Problem>),
    NoSuchConversation(String),
    Failed(String),
}

/// A settings file as the editor has it.
#[derive(Deserialize, JsonSchema)]
pub struct Buffer {
    pub path: String,
    pub text: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    /// No problem is an error.
    pub valid: bool,
    pub problems: Vec<Problem>,
    pub files: SettingsFiles,
}

/// Neither need exist.
#[derive(Serialize, JsonSchema)]
pub struct SettingsFiles {
    pub user: String,
    pub project: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Problem {
    pub severity: Severity,
    /// A file's path, a variable's name or a flag.
    pub origin: String,
    /// From 1.
    pub line: Option<usize>,
    pub message: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warning,
    Error,
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(out, "{}{line}: {}.", self.origin, self.message)
    }
}
