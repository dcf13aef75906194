//! Language servers, and what the user has said about running and installing them. The comments on
//! settings are what `prill config describe` prints.

use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::settings::MAX_COUNT;
use crate::{Config, Home, TrustState, files};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LspSettings {
    /// Give the model `lsp` and `lsp_status`, and check its edits, in a trusted project.
    pub enabled: bool,
    /// How long a lookup waits, and the first edit while its server loads the project.
    #[schemars(range(min = 0, max = 600_000))]
    pub poll_timeout_ms: u64,
    /// How long an edit waits for its diagnostics. Later ones come as a note.
    #[schemars(range(min = 0, max = 600_000))]
    pub edit_wait_timeout_ms: u64,
    /// The most diagnostics in one report.
    #[schemars(range(min = 0, max = MAX_COUNT))]
    pub max_diagnostics: usize,
    /// The most characters in one report of diagnostics.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_injection_chars: usize,
    /// The most characters of one diagnostic.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_message_chars: usize,
    /// Report warnings as well as errors.
    pub include_warnings: bool,
    /// `native` is TypeScript 7's own server, and `legacy` the adapter for earlier versions. `auto` goes
    /// by the project's version.
    pub typescript_mode: TypescriptMode,
    /// Whether a missing server is installed from npm. `ask` asks once, and remembers.
    pub install: InstallSetting,
    /// By language: changes to a built-in server, or a server of your own.
    pub servers: IndexMap<String, LanguageServerSettings>,
}

impl Default for LspSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            poll_timeout_ms: 5000,
            edit_wait_timeout_ms: 1000,
            max_diagnostics: 20,
            max_injection_chars: 12_000,
            max_message_chars: 1000,
            include_warnings: true,
            typescript_mode: TypescriptMode::Auto,
            install: InstallSetting::Ask,
            servers: IndexMap::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TypescriptMode {
    Auto,
    Native,
    Legacy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InstallSetting {
    Ask,
    Always,
    Never,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LanguageServerSettings {
    /// `false` leaves this language without a server.
    pub enabled: Option<bool>,
    /// The server's program, by name or by a path from the project's root.
    pub cmd: Option<String>,
    /// The program's arguments.
    pub args: Option<Vec<String>>,
    /// The endings of the language's files, such as `lua`, or whole names, such as `Dockerfile`.
    pub extensions: Option<Vec<String>>,
    /// The folder to serve, from the project's root.
    pub workspace_root: Option<PathBuf>,
    /// Without `workspace_root`, the outermost folder that holds one of these files is served.
    pub root_markers: Option<Vec<String>>,
    /// The server's `initializationOptions`, over the built-in ones.
    pub init_opts: Option<Map<String, Value>>,
    /// What the server gets when it asks for its settings, over the built-in ones.
    pub settings: Option<Map<String, Value>>,
}

/// Whether a project's language servers may start, since they run its code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServerTrust {
    Given,
    /// The project asks for nothing, so the question has not come up. `is_told` is whether the user has
    /// heard how to give it.
    Open {
        is_told: bool,
    },
    /// The user has said no, here or to the project's settings.
    Withheld,
}

impl Config {
    /// Read afresh, so that `prill trust` in another terminal takes effect at once.
    pub fn server_trust(&self) -> ServerTrust {
        match (self.trust.state, read_word(&self.server_trust_file()).as_deref()) {
            (TrustState::Untrusted | TrustState::Changed, _) | (_, Some("no")) => ServerTrust::Withheld,
            (TrustState::Trusted, _) | (_, Some("yes")) => ServerTrust::Given,
            (TrustState::NotNeeded, word) => ServerTrust::Open { is_told: word.is_some() },
        }
    }

    pub fn remember_server_trust(&self, trust: ServerTrust) -> io::Result<()> {
        let word = match trust {
            ServerTrust::Given => "yes",
            ServerTrust::Open { .. } => "told",
            ServerTrust::Withheld => "no",
        };
        write_word(&self.server_trust_file(), word)
    }

    /// `None` if the user is yet to be asked.
    pub fn may_install_servers(&self) -> Option<bool> {
        match self.settings.lsp.install {
            InstallSetting::Always => Some(true),
            InstallSetting::Never => Some(false),
            InstallSetting::Ask => read_word(&self.home.install_answer_file()).map(|word| word == "yes"),
        }
    }

    pub fn remember_install_answer(&self, may_install: bool) -> io::Result<()> {
        write_word(&self.home.install_answer_file(), if may_install { "yes" } else { "no" })
    }

    fn server_trust_file(&self) -> PathBuf {
        self.home.project_state(&self.project).join("language-servers")
    }
}

impl Home {
    /// Those that prill has installed.
    pub fn language_servers(&self) -> PathBuf {
        self.path().join("language-servers")
    }

    fn install_answer_file(&self) -> PathBuf {
        self.language_servers().join("may-install")
    }
}

fn read_word(path: &Path) -> Option<String> {
    Some(files::read(path).ok()??.trim().to_owned())
}

fn write_word(path: &Path, word: &str) -> io::Result<()> {
    files::replace(path, &format!("{word}\n"))
}
