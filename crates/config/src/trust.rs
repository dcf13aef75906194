//! The user's consent to what a repository would run, redirect or loosen, recorded by a hash of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use serde_json::{Value, json};

use crate::merge::Entry;
use crate::scripts::{self, Scripts};
use crate::{Config, Hook, files, mcp, wishes};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TrustState {
    #[default]
    NotNeeded,
    Untrusted,
    /// Something else was trusted here before.
    Changed,
    Trusted,
}

impl TrustState {
    pub fn is_lacking(self) -> bool {
        matches!(self, Self::Untrusted | Self::Changed)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Trust {
    pub state: TrustState,
    /// All that would run, redirect or loosen: one line each, uncut and safe to print.
    pub items: Vec<String>,
    /// The SHA-256 of what `items` describes.
    pub hash: Option<String>,
    #[serde(skip)]
    project: PathBuf,
    /// By the command that names them.
    #[serde(skip)]
    scripts: BTreeMap<String, Scripts>,
    /// A hash for each item that a command or a sub-agent asks for.
    #[serde(skip)]
    definitions: BTreeSet<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: trust cannot be changed ({}); check the folder's permissions and free space.", path.display(), cause.kind())]
pub struct TrustError {
    path: PathBuf,
    cause: io::Error,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{}` has changed since this project was trusted; review it, run `prill trust` and start prill again", wishes::shown(&.0.to_string_lossy()))]
pub struct ChangedScript(PathBuf);

impl Trust {
    /// `entries` and `hooks` are the parsed values that take effect, so no file is read a second time.
    pub(crate) fn of(config: &Config, entries: &[&Entry], hooks: &[Hook]) -> Self {
        Self::recorded_in(&record(config), config, entries, hooks)
    }

    pub(crate) fn recorded_in(record: &Path, config: &Config, entries: &[&Entry], hooks: &[Hook]) -> Self {
        let key_commands = entries.iter().flat_map(|entry| key_commands(entry));
        let servers = mcp::command_lines(entries);
        let commands = (hooks.iter().map(|hook| hook.command.as_str()).chain(key_commands))
            .chain(servers.iter().map(String::as_str));
        let mut read = Scripts::new();
        let scripts: BTreeMap<_, _> = (commands.collect::<BTreeSet<_>>().into_iter())
            .map(|command| (command.to_owned(), scripts::named_by(command, &config.project, &mut read)))
            .collect();
        let named: Vec<_> = read.iter().map(|(path, sum)| (path.to_string_lossy(), sum)).collect();

        let values: BTreeMap<_, _> = entries.iter().map(|entry| (&entry.path, &entry.value)).collect();
        let covered = json!([values.into_iter().collect::<Vec<_>>(), hooks, named]);
        let hash = files::sha256(covered.to_string().as_bytes());
        let state = match files::read(record) {
            Ok(Some(trusted)) if trusted.trim() == hash => TrustState::Trusted,
            Ok(Some(_)) => TrustState::Changed,
            _ => TrustState::Untrusted,
        };
        let items = (entries.iter().flat_map(|entry| wishes::of_setting(entry)))
            .chain(hooks.iter().map(|hook| wishes::of_hook(hook, &config.project)))
            .chain(named.iter().map(|(path, _)| format!("Run the script {path}")));
        let items = items.map(|item| wishes::shown(&item)).collect();
        Self { state, items, hash: Some(hash), project: config.project.clone(), scripts, ..Self::default() }
    }

    pub(crate) fn add_definitions(
        &mut self,
        items: impl Iterator<Item = String>,
        hashes: BTreeSet<String>,
        agreed: &BTreeSet<String>,
    ) {
        self.state = match self.state {
            state if hashes.is_empty() => state,
            TrustState::NotNeeded | TrustState::Trusted if hashes.is_subset(agreed) => TrustState::Trusted,
            TrustState::NotNeeded if agreed.is_empty() => TrustState::Untrusted,
            TrustState::NotNeeded | TrustState::Trusted => TrustState::Changed,
            state => state,
        };
        self.items.extend(items);
        self.definitions = hashes;
    }

    /// Whether each command that both have names the same scripts, with the same contents.
    pub(crate) fn has_same_scripts(&self, other: &Self) -> bool {
        self.scripts.iter().all(|(command, own)| other.scripts.get(command).is_none_or(|other| other == own))
    }

    /// As [`Self::check_scripts`], before each start of an MCP server.
    pub fn check_server_scripts(&self, name: &str) -> Result<(), ChangedScript> {
        let start = mcp::line_start(name);
        let line = self.scripts.keys().find(|line| line.starts_with(&start));
        line.map_or(Ok(()), |line| self.check_scripts(line))
    }

    /// Call it before each run of a hook's command or an `api_key_command`, since the agent can edit the
    /// scripts that they name. A command that is not the project's passes.
    pub fn check_scripts(&self, command: &str) -> Result<(), ChangedScript> {
        let command = command.strip_prefix(&enter(&self.project)).unwrap_or(command);
        let Some(trusted) = self.scripts.get(command).filter(|_| self.state == TrustState::Trusted) else {
            return Ok(());
        };
        let now = scripts::named_by(command, &self.project, &mut Scripts::new());
        match trusted.keys().chain(now.keys()).find(|path| trusted.get(*path) != now.get(*path)) {
            Some(path) => Err(ChangedScript(path.clone())),
            None => Ok(()),
        }
    }
}

fn key_commands(entry: &Entry) -> Vec<&str> {
    match (&entry.parts()[..], &entry.value) {
        (["providers"], Value::Array(providers)) => {
            providers.iter().filter_map(|provider| provider["api_key_command"].as_str()).collect()
        }
        (
            ["app", "api_key_command"] | ["models", "profiles", _, "api_key_command"],
            Value::String(command),
        ) => {
            vec![command]
        }
        _ => Vec::new(),
    }
}

fn enter(project: &Path) -> String {
    format!("cd {} || exit; ", prill_text::shell_word(&project.to_string_lossy()))
}

/// A project's key commands start at its root, or a relative path could name a script that was not hashed.
pub(crate) fn root_key_commands(entry: &mut Entry, project: &Path) {
    if key_commands(entry).is_empty() {
        return;
    }
    let commands = match &mut entry.value {
        Value::Array(providers) => {
            providers.iter_mut().filter_map(|it| it.get_mut("api_key_command")).collect()
        }
        command => vec![command],
    };
    for command in commands {
        if let Value::String(command) = command {
            command.insert_str(0, &enter(project));
        }
    }
}

fn record(config: &Config) -> PathBuf {
    config.home.project_state(&config.project).join("trust")
}

/// Apart from the rest, so that an edited definition does not switch a project's hooks off.
fn definitions_record(config: &Config) -> PathBuf {
    record(config).with_file_name("trusted-definitions")
}

pub(crate) fn agreed_definitions(config: &Config) -> BTreeSet<String> {
    let text = files::read(&definitions_record(config)).ok().flatten().unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

impl Config {
    pub fn trust(&self) -> &Trust {
        &self.trust
    }

    /// Trusts what `trust` shows, whatever the files hold by now. Load the settings again to apply it.
    pub fn grant_trust(&self) -> Result<(), TrustError> {
        self.record_trust(&self.trust)
    }

    pub(crate) fn record_trust(&self, trust: &Trust) -> Result<(), TrustError> {
        for (path, hashes) in [
            (record(self), Vec::from_iter(&trust.hash)),
            (definitions_record(self), Vec::from_iter(&trust.definitions)),
        ] {
            if !hashes.is_empty() {
                grant(&path, &hashes)?;
            }
        }
        Ok(())
    }

    pub fn revoke_trust(&self) -> Result<(), TrustError> {
        revoke(&record(self)).and_then(|()| revoke(&definitions_record(self)))
    }
}

pub(crate) fn grant(record: &Path, hashes: &[&String]) -> Result<(), TrustError> {
    let text: String = hashes.iter().map(|hash| format!("{hash}\n")).collect();
    files::replace(record, &text).map_err(|cause| TrustError { path: record.to_owned(), cause })
}

pub(crate) fn revoke(record: &Path) -> Result<(), TrustError> {
    match fs::remove_file(record) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(TrustError { path: record.to_owned(), cause })
        }
        _ => Ok(()),
    }
}
