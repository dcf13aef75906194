//! Runs git outside the sandbox, so that it starts no program that a repository names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::error::{Result, WorktreeError};

/// Git waits for ever on a FIFO that is named `.gitignore`.
const WAIT: Duration = Duration::from_secs(300);
const MAX_REASON_CHARS: usize = 400;
const SETTINGS: [&str; 5] = [
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "core.untrackedCache=false",
    "core.protectHFS=true",
    "core.quotePath=false",
];
/// Where git finds the user's own settings, which say what is ignored and whose repositories are safe.
const USERS_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

#[derive(Debug, Clone)]
pub(crate) struct Git(PathBuf);

pub(crate) struct Call {
    command: Command,
    name: String,
    input: Vec<u8>,
}

impl Git {
    /// The first on `PATH` that is in none of the folders that an agent writes to.
    pub fn find(writable: [&Path; 2]) -> Result<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_outside = |git: &Path| !writable.iter().any(|folder| git.starts_with(folder));
        let is_program =
            |git: &Path| git.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        let mut found = std::env::split_paths(&path).map(|folder| folder.join("git"));
        let git = found.find(|git| {
            git.is_absolute()
                && is_program(git)
                && is_outside(git)
                && git.canonicalize().is_ok_and(|git| is_outside(&git))
        });
        git.map(Self).ok_or(WorktreeError::NoGit)
    }

    /// In one of the user's repositories. Only for commands that read no file's contents and write nothing.
    pub fn ask(&self, checkout: &Path, arguments: &[&str]) -> Call {
        let mut call = self.call(checkout, arguments);
        call.command.envs(inherited(&USERS_VARIABLES)).env("GIT_WORK_TREE", checkout);
        call
    }

    /// In a repository of prill's own making, with nobody else's settings.
    pub fn own(&self, repository: &Path, arguments: &[&str]) -> Call {
        let mut call = self.call(repository, arguments);
        call.command.env("GIT_DIR", repository).env("GIT_CONFIG_GLOBAL", "/dev/null");
        call.command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ATTR_NOSYSTEM", "1");
        call
    }

    fn call(&self, folder: &Path, arguments: &[&str]) -> Call {
        let mut command = Command::new(&self.0);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments).current_dir(folder);
        command.env_clear().envs(inherited(&["PATH", "DEVELOPER_DIR"]));
        command.env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1").env("GIT_OPTIONAL_LOCKS", "0");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        Call { command, name: arguments.first().copied().unwrap_or_default().to_owned(), input: Vec::new() }
    }
}

fn inherited<'a>(names: &'a [&str]) -> impl Iterator<Item = (&'a str, std::ffi::OsString)> {
    names.iter().filter_map(|name| Some((*name, std::env::var_os(name)?)))
}

impl Call {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn on(mut self, files: &Path, index: &Path) -> Self {
        self.command.current_dir(files).env("GIT_WORK_TREE", files).env("GIT_INDEX_FILE", index);
        self
    }

    pub fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    pub fn paths(self, paths: &[PathBuf]) -> Self {
        self.input(
            paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]).flatten().copied().collect(),
        )
    }

    pub async fn run(mut self) -> Result<Vec<u8>> {
        let output = self.output().await?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(self.failure(if said.trim().is_empty() { output.status.to_string() } else { said.into_owned() }))
    }

    /// `None` if git's answer is no.
    pub async fn attempt(mut self) -> Result<Option<Vec<u8>>> {
        let output = self.output().await?;
        Ok(output.status.success().then_some(output.stdout))
    }

    pub async fn word(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run().await?).trim().to_owned())
    }

    pub async fn names(self) -> Result<Vec<PathBuf>> {
        let output = self.run().await?;
        Ok(output.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(path_of).collect())
    }

    pub async fn output(&mut self) -> Result<Output> {
        let mut child = self.command.spawn().map_err(|error| self.failure(error))?;
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // If git stops reading, its status says why.
                _ = stdin.write_all(&self.input).await;
            }
        };
        match tokio::time::timeout(WAIT, async { tokio::join!(feed, child.wait_with_output()).1 }).await {
            Ok(output) => output.map_err(|error| self.failure(error)),
            Err(_) => Err(self.failure(format!("it took over {} seconds", WAIT.as_secs()))),
        }
    }

    fn failure(&self, reason: impl ToString) -> WorktreeError {
        let reason = prill_text::one_line(&prill_text::printable(&reason.to_string()), MAX_REASON_CHARS);
        WorktreeError::Git { command: self.name.clone(), reason }
    }
}

pub(crate) fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
