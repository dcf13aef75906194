//! A task's starting tree after its set-up, and grading in copies of that.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use prill_host::{Ran, Status};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::changes::{Changes, Ignores};
use super::foreign::ROOT_VARIABLE;
use super::task::{INSTALLED, SETUP, Task, read_text};
use crate::error::{Result, TaskError};
use crate::files::{self, Entry, Files};
use crate::making::toolchain::{TABLE, exports};
use crate::runner::{Job, Sealed, gist};
use crate::{blocking, git};

/// The tree's name in the folder that commands are confined to.
pub const APP: &str = "app";
const RESULTS: &str = "\n== results ==\n";

/// It holds no solution and no hidden test, so its builds give nothing away. Contenders get copies.
#[derive(Debug, Clone)]
pub struct Prepared {
    pub task: Task,
    pub folder: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Grade {
    pub reward: f64,
    /// The tests hung, and the reward is 0.
    pub timed_out: bool,
    /// Required tests that reported no pass.
    pub failed: Vec<String>,
    pub output: String,
}

impl Grade {
    pub fn is_pass(&self) -> bool {
        self.reward >= 1.0
    }

    /// From a run of prill's own test.sh, whose exit code the code under test cannot set.
    pub(crate) fn of(ran: Ran) -> Self {
        Self {
            reward: if ran.status == Status::Exited(0) { 1.0 } else { 0.0 },
            timed_out: ran.status == Status::TimedOut,
            failed: results(&ran.output, "missing ").map(str::to_owned).collect(),
            output: ran.output,
        }
    }
}

/// What the runner printed, and what test.sh made of it.
pub(crate) fn halves(output: &str) -> (&str, &str) {
    output.rsplit_once(RESULTS).unwrap_or((output, ""))
}

pub(crate) fn results<'a>(output: &'a str, verdict: &'a str) -> impl Iterator<Item = &'a str> {
    halves(output).1.lines().filter_map(move |line| line.strip_prefix(verdict))
}

impl Task {
    /// Makes the one-commit starting tree in `folder`, and runs the set-up there, with the network.
    pub async fn prepare(
        &self,
        folder: &Path,
        runner: &Sealed,
        cancel: &CancellationToken,
    ) -> Result<Prepared> {
        let (task, tree) = (self.clone(), folder.join(APP));
        blocking(move || {
            let start = task.start()?;
            files::write(&tree, &start)?;
            git::start_repository(&tree, &start)
        })
        .await?;
        if self.about.as_ref().is_some_and(|about| !about.setup.is_empty()) {
            let refusal = |cause| TaskError::Invalid(format!("The task {} {cause}.", self.name));
            let script = read_text(&self.folder, SETUP).map_err(refusal)?;
            if let Err(cause) = set_up(folder, script, self.setup_timeout, runner, cancel).await? {
                return Err(TaskError::Failed(format!(
                    "The set-up of {} failed ({cause}); check the network and the toolchain.",
                    self.name
                )));
            }
        }
        Ok(Prepared { task: self.clone(), folder: folder.to_owned() })
    }
}

impl Prepared {
    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        files::copy(&self.folder, folder)
    }

    /// How the tree in `folder` differs, apart from what the set-up made. Its `.git` and its .gitignore files have no say.
    pub fn changes(&self, folder: &Path) -> Result<Changes> {
        let start = self.task.start()?;
        let ignores = Ignores::new(TABLE.never_changes().filter(|_| self.task.about.is_some()), &start);
        let installed = read_text(&self.task.folder, &format!("tests/{INSTALLED}")).unwrap_or_default();
        let installed: HashSet<&Path> =
            installed.lines().filter(|_| self.task.about.is_some()).map(Path::new).collect();
        let wants = |path: &Path, is_folder| {
            files::holds(&start, path) || !installed.contains(path) && !ignores.cover(path, is_folder)
        };
        let before = files::read(&self.folder.join(APP), wants)?;
        let after =
            files::read(&folder.join(APP), wants).map_err(|error| TaskError::Invalid(error.to_string()))?;
        Ok(Changes::between(&before, &after))
    }

    /// Runs the task's test.sh on a fresh copy with these changes, which it makes in `room`.
    pub async fn grade(
        &self,
        changes: &Changes,
        room: &Path,
        runner: &Sealed,
        cancel: &CancellationToken,
    ) -> Result<Grade> {
        let ran = self.run(Script::Test, changes, room, runner, cancel).await?;
        if self.task.foreign.is_none() || ran.status == Status::TimedOut {
            return Ok(Grade::of(ran));
        }
        let reward = written_reward(room).ok_or_else(|| {
            let (name, said) = (&self.task.name, gist(&ran.output));
            TaskError::Failed(format!(
                "The test.sh of {name} left no reward ({said}); have it write one number."
            ))
        })?;
        Ok(Grade { reward, timed_out: false, failed: Vec::new(), output: ran.output })
    }

    /// What the reference solution changes.
    pub async fn solve(&self, room: &Path, runner: &Sealed, cancel: &CancellationToken) -> Result<Changes> {
        let ran = self.run(Script::Solve, &Changes::default(), room, runner, cancel).await?;
        if ran.status != Status::Exited(0) {
            let (name, said) = (&self.task.name, gist(&ran.output));
            return Err(TaskError::Failed(format!(
                "The solution/solve.sh of {name} failed ({said}); mend it."
            )));
        }
        let (prepared, room) = (self.clone(), room.to_owned());
        blocking(move || prepared.changes(&room)).await
    }

    async fn run(
        &self,
        script: Script,
        changes: &Changes,
        room: &Path,
        runner: &Sealed,
        cancel: &CancellationToken,
    ) -> Result<Ran> {
        let (prepared, changes, folder) = (self.clone(), changes.clone(), room.to_owned());
        blocking(move || {
            prepared.copy_to(&folder)?;
            changes.apply(&folder.join(APP))?;
            let mut part = prepared.task.part(script.folder())?;
            if let Some(foreign) = &prepared.task.foreign {
                foreign.relocate(&mut part);
                files::remove(&folder.join("logs"))?;
                files::make_folder(&folder.join("logs/verifier"))?;
            }
            script.place(&folder, &part)
        })
        .await?;
        let mut job = script.job(room, self.task.verifier_timeout);
        if let Some(foreign) = &self.task.foreign {
            let variables = exports(&foreign.variables);
            job.command =
                format!("{variables}export {ROOT_VARIABLE}=\"${{PWD%/*}}\"\nbash {}", script.path());
        }
        runner.run(job, cancel).await
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Script {
    Test,
    Solve,
}

impl Script {
    fn folder(self) -> &'static str {
        match self {
            Self::Test => "tests",
            Self::Solve => "solution",
        }
    }

    fn path(self) -> &'static str {
        match self {
            Self::Test => "../tests/test.sh",
            Self::Solve => "../solution/solve.sh",
        }
    }

    pub fn place(self, room: &Path, part: &Files) -> Result<()> {
        files::make_folder(&room.join(APP))?;
        files::remove(&room.join(self.folder()))?;
        files::write(&room.join(self.folder()), part)
    }

    pub fn job(self, room: &Path, timeout: Duration) -> Job {
        let paths = "PRILL_APP=. PRILL_TESTS=../tests PRILL_SOLUTION=../solution PRILL_REWARD=none";
        let command = format!("{paths} exec sh {}", self.path());
        Job { command, folder: room.to_owned(), cwd: APP.into(), has_network: false, timeout }
    }
}

/// The inner error says why the script failed.
pub(crate) async fn set_up(
    room: &Path,
    script: String,
    timeout: Duration,
    runner: &Sealed,
    cancel: &CancellationToken,
) -> Result<Result<(), String>> {
    let job = Job { command: script, folder: room.to_owned(), cwd: APP.into(), has_network: true, timeout };
    let ran = runner.run(job, cancel).await?;
    Ok(match ran.status {
        Status::Exited(0) => Ok(()),
        Status::TimedOut => Err(format!("it took over {} s", timeout.as_secs())),
        _ => Err(gist(&ran.output)),
    })
}

/// As Harbor reads it: reward.json wins, and holds either one number or one that is named `reward`.
fn written_reward(room: &Path) -> Option<f64> {
    let names = ["logs/verifier/reward.json", "logs/verifier/reward.txt"].map(Path::new);
    let written = files::read(room, |path, _| names.iter().any(|name| name.starts_with(path))).ok()?;
    let reward = match written.get(names[0]) {
        Some(json) => {
            let rewards: serde_json::Map<_, _> = serde_json::from_slice(json.bytes()).ok()?;
            rewards.get("reward").or(rewards.values().next().filter(|_| rewards.len() == 1))?.as_f64()?
        }
        None => written.get(names[1]).and_then(Entry::text)?.trim().parse().ok()?,
    };
    reward.is_finite().then_some(reward)
}
