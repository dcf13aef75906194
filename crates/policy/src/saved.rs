//! The file of a project's answers and `/approval set` rules.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use prill_config::RuleAction;
use prill_protocol::Effect;
use prill_text::one_line;
use serde::{Deserialize, Serialize};

use crate::{Call, PolicyError};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Saved {
    version: u32,
    pub rules: Vec<SavedRule>,
    pub answers: Vec<Answer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedRule {
    pub target: String,
    pub action: RuleAction,
}

/// Exactly what the user said yes to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Answer {
    Read { path: String },
    Change { path: String },
    Command { command: String, leaves_sandbox: Option<String> },
    Input { command: String, input: String },
    Fetch { host: String, is_private: bool },
    WebSearch,
    Mcp { server: String, tool: String },
    Tool { name: String },
}

impl Default for Saved {
    fn default() -> Self {
        Self { version: VERSION, rules: Vec::new(), answers: Vec::new() }
    }
}

impl Answer {
    pub fn to(call: &Call) -> Self {
        match call.effect {
            Effect::Read { path } => Self::Read { path: path.clone() },
            Effect::Write { path, .. } | Effect::Delete { path } => Self::Change { path: path.clone() },
            Effect::Command { command, .. } => Self::Command {
                command: command.clone(),
                leaves_sandbox: call.leaves_sandbox.map(str::to_owned),
            },
            Effect::ProcessInput { command, input } => {
                Self::Input { command: command.clone(), input: input.clone() }
            }
            Effect::Fetch { host, private, .. } => {
                Self::Fetch { host: host.clone(), is_private: private.is_some() }
            }
            Effect::WebSearch { .. } => Self::WebSearch,
            Effect::Mcp { server, tool, .. } => Self::Mcp { server: server.clone(), tool: tool.clone() },
            Effect::Internal => Self::Tool { name: call.tool.into() },
        }
    }

    /// A yes to a private address is a yes to its domain too, but not the other way round.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Fetch { host, is_private: true }, Self::Fetch { host: other, .. }) => host == other,
            _ => self == other,
        }
    }

    pub fn in_words(&self) -> String {
        let short = |text| one_line(text, 100);
        match self {
            Self::Read { path } => format!("reading {path}"),
            Self::Change { path } => format!("changing {path}"),
            Self::Command { command, leaves_sandbox } => match leaves_sandbox.as_deref() {
                None => format!("running `{}`", short(command)),
                Some("network") => format!("running `{}` with the network", short(command)),
                Some(_) => format!("running `{}` outside the sandbox", short(command)),
            },
            Self::Input { command, input } => format!("typing `{}` into `{}`", short(input), short(command)),
            Self::Fetch { host, is_private: false } => format!("fetching from {host}"),
            Self::Fetch { host, is_private: true } => format!("fetching from {host}, on a private address"),
            Self::WebSearch => "searching the web".into(),
            Self::Mcp { server, tool } => {
                format!("using `{}` on the MCP server `{}`", short(tool), short(server))
            }
            Self::Tool { name } => format!("using `{name}`"),
        }
    }
}

/// Tells one writing of the file from another.
pub type Stamp = Option<(u64, u64, i64, i64)>;

pub struct SavedFile {
    pub folder: PathBuf,
}

impl SavedFile {
    fn path(&self) -> PathBuf {
        self.folder.join("approvals.json")
    }

    pub fn stamp(&self) -> Stamp {
        fs::metadata(self.path()).ok().map(|it| (it.ino(), it.size(), it.mtime(), it.mtime_nsec()))
    }

    pub fn read(&self) -> Result<Saved, PolicyError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let path = self.path();
        let damaged = |cause: String| PolicyError::Damaged { path: path.clone(), cause };
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() && metadata.len() <= MAX_BYTES => {}
            Ok(_) => return Err(damaged("it is too large, or not a file".into())),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Saved::default());
            }
            Err(error) => return Err(damaged(error.kind().to_string())),
        }
        let mut bytes = Vec::new();
        let read = File::open(&path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
        read.map_err(|error| damaged(error.kind().to_string()))?;
        if serde_json::from_slice::<Versioned>(&bytes).is_ok_and(|it| it.version > VERSION) {
            return Err(PolicyError::Newer(path));
        }
        serde_json::from_slice(&bytes).map_err(|error| damaged(one_line(&error.to_string(), 100)))
    }

    /// Reads, changes and replaces the file while other processes wait.
    pub fn update<T>(
        &self,
        change: impl FnOnce(&mut Saved) -> Result<T, PolicyError>,
    ) -> Result<T, PolicyError> {
        let failed = |error: io::Error| PolicyError::Write { path: self.path(), cause: error.kind() };
        prill_disk::create_private_folder(&self.folder).map_err(failed)?;
        let lock = self.folder.join("approvals.lock");
        let lock = OpenOptions::new().create(true).append(true).mode(0o600).open(lock).map_err(failed)?;
        lock.lock().map_err(failed)?;

        let mut saved = self.read()?;
        let outcome = change(&mut saved)?;
        let bytes = serde_json::to_vec_pretty(&saved).map_err(|error| failed(error.into()))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(PolicyError::Full);
        }
        prill_disk::write_private(&self.path(), &bytes, prill_disk::Flush::Now).map_err(failed)?;
        Ok(outcome)
    }
}
