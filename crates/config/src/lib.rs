//! Layered settings with their sources, trust, hooks, credentials and instruction files.

mod bench;
mod bench_file;
mod context;
mod credentials;
pub mod definitions;
mod dotenv;
pub mod edit;
mod environment;
mod files;
mod front_matter;
mod guards;
mod home;
mod hooks;
mod inspect;
pub mod instructions;
mod json;
mod layer;
mod load;
mod lsp;
mod mcp;
mod merge;
mod problem;
mod profile;
mod project;
mod redact;
mod relay;
mod scripts;
mod secrets;
mod settings;
mod shape;
pub mod skills;
mod source;
mod theme;
mod tightening;
mod trust;
mod ui;
mod untrusted;
mod web;
mod wishes;
mod work;
mod yaml;

use std::path::PathBuf;

pub use bench::{BenchSettings, ContenderSettings, JudgeSettings, TrialSettings};
pub use bench_file::{FoundFile, add_key_file, load_for_bench};
pub use context::*;
pub use credentials::{Connection, Credentials, CredentialsError, McpSignIn};
pub use edit::EditError;
pub use environment::Environment;
pub use files::without_dots;
pub use guards::*;
pub use home::Home;
pub use hooks::{Hook, HookEvent, Matcher};
pub use inspect::{Described, Inspected, describe};
pub use load::{LoadOptions, load, load_for_remote, load_unsaved, project_root};
pub use lsp::*;
pub use mcp::{McpOauthSettings, McpServerSettings, McpSettings, McpTarget};
pub use problem::{Problem, Severity};
pub use relay::RelaySettings;
pub use secrets::{known_secrets, mcp_secrets, workspace_secrets};
pub use settings::*;
pub use source::{Provenance, Source};
pub use theme::{remember_theme, remembered_theme};
pub use tightening::{ProjectGuards, Tightening};
pub use trust::{ChangedScript, Trust, TrustError, TrustState};
pub use ui::*;
pub use web::{SearchProvider, SearchSettings, WebSettings};
pub use work::*;

/// Everything that the user has set, merged.
#[derive(Debug, Clone, Default)]
pub struct Config {
    pub settings: Settings,
    pub home: Home,
    pub env: Environment,
    pub cwd: PathBuf,
    /// The root of the repository that holds `cwd`; `cwd` itself outside one.
    pub project: PathBuf,
    pub provenance: Provenance,
    /// The user's, and then a trusted project's.
    pub hooks: Vec<Hook>,
    pub trust: Trust,
    /// The workspace is on another machine, so `project` is a path that does not exist.
    pub is_for_remote: bool,
}

impl Config {
    /// `PRILL_DB`, or else the database in prill's home.
    pub fn database(&self) -> PathBuf {
        match self.env.get("PRILL_DB") {
            Some(path) => files::resolve(path.as_ref(), &self.cwd, &self.env),
            None => self.home.database(),
        }
    }

    /// It may not exist.
    pub fn project_settings_file(&self) -> PathBuf {
        self.project.join(project::SETTINGS_FILE)
    }

    /// Files what is remembered about the project under `identity`, which names its machine and its path.
    pub fn file_under(&mut self, identity: &str) {
        self.project = self.home.no_project().join(files::sha256(identity.as_bytes()));
    }

    /// The strongest layer that set this key, the list that holds it, or any key below it.
    pub fn source(&self, dotted_key: &str) -> Source {
        self.provenance.source(dotted_key)
    }
}
