//! How a task's commands are run: set-ups and tests are other people's code.

use std::path::PathBuf;
use std::time::Duration;

use prill_config::{Config, SandboxSetting};
use prill_host::{Ran, Seal, SealOptions, SealedCommand, Status};
use tokio_util::sync::CancellationToken;

use crate::error::{Result, TaskError};

/// npm marks these lines as errors too.
const NPM_ADVICE: [&str; 3] = ["A complete log", "Note that you can also", "tarball, folder"];

#[derive(Debug, Clone)]
pub(crate) struct Job {
    /// For a POSIX shell. It holds no absolute path, so `folder` may appear anywhere.
    pub command: String,
    /// All that it needs to read and write, besides the system and the toolchains.
    pub folder: PathBuf,
    /// From `folder`.
    pub cwd: PathBuf,
    pub has_network: bool,
    pub timeout: Duration,
}

/// Runs each job in a seal of its own, as far as this machine has one.
#[derive(Debug, Clone, Default)]
pub struct Sealed {
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

impl Sealed {
    /// One that hides the project and `tasks`, and what it cannot hold. With no seal at all it is
    /// refused, unless the user has turned the sandbox off.
    pub(crate) async fn checked(
        config: &Config,
        tasks: PathBuf,
        folder: PathBuf,
    ) -> Result<(Self, Option<String>)> {
        let sandbox = &config.settings.sandbox;
        let own = [config.project.clone(), config.home.path().to_owned(), tasks];
        let sealed = Self {
            readable: sandbox
                .expose
                .iter()
                .filter(|path| !path.starts_with(&config.project))
                .cloned()
                .collect(),
            hidden: sandbox.hide.iter().cloned().chain(own).collect(),
        };
        let seal = sealed.open(folder, false).await?;
        let (held, gaps) = (seal.held(), seal.gaps().map(str::to_owned));
        seal.close().await;
        if !(held.files && held.network) && sandbox.mode != SandboxSetting::Off {
            return Err(TaskError::Invalid(format!(
                "This runs the project's code, which cannot be confined here. {} `--sandbox off` runs it all the same.",
                gaps.unwrap_or_default()
            )));
        }
        Ok((sealed, gaps))
    }

    async fn open(&self, folder: PathBuf, network: bool) -> Result<Seal> {
        let Self { readable, hidden } = self.clone();
        Seal::open(SealOptions { folder, readable, hidden, network }).await.map_err(failed)
    }

    /// Nothing that the job started outlives the call. One that a cancel cut short has no result.
    pub(crate) async fn run(&self, job: Job, cancel: &CancellationToken) -> Result<Ran> {
        let ran = async {
            let seal = self.open(job.folder, job.has_network).await?;
            let ran = seal.run(SealedCommand::shell(&job.command, job.cwd, job.timeout), cancel).await;
            seal.close().await;
            ran.map_err(failed)
        };
        let ran = ran.await;
        let is_stopped = cancel.is_cancelled() || ran.as_ref().is_ok_and(|ran| ran.status == Status::Stopped);
        if is_stopped { Err(TaskError::Cancelled) } else { ran }
    }
}

fn failed(error: impl ToString) -> TaskError {
    TaskError::Failed(error.to_string())
}

/// The line of a command's output that most likely says why it failed.
pub(crate) fn gist(output: &str) -> String {
    let lines = || output.lines().rev().map(str::trim).filter(|line| !line.is_empty());
    let is_telling =
        |line: &&str| ["error", "not found", "cannot"].iter().any(|it| line.to_lowercase().contains(it));
    let is_summary = |line: &&str| line.starts_with("==") || NPM_ADVICE.iter().any(|it| line.contains(it));
    let line = lines()
        .filter(|line| !is_summary(line) && *line != "npm error 404")
        .find(is_telling)
        .or_else(|| lines().next());
    prill_text::one_line(&prill_text::printable(line.unwrap_or("no output")), 200)
}
