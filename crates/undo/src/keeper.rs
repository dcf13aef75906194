//! What revert, redo, fork and diff ask of the snapshots, as plain data, so that those may be on
//! another machine while the log is on this one.

use prill_protocol::Record;
use serde::{Deserialize, Serialize};

use crate::Tracker;
use crate::error::{Result, UndoError};
use crate::files::{Recorded, Request, Restoration};

#[derive(Debug, Serialize, Deserialize)]
pub struct Errand(pub(crate) Task);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Task {
    Plan { owner: String, request: Request, force: bool },
    Check(Restoration),
    Restore(Restoration, Effort),
    Recover { owner: String },
    Diff(Vec<String>),
    CommitsSince(i64),
    Share { owner: String, heir: String },
    Forget { owner: String },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answer(Given);

#[derive(Debug, Serialize, Deserialize)]
enum Given {
    Nothing,
    Plan(Restoration),
    IsWhole(bool),
    Recovered(Option<Recorded>),
    Text(String),
    Lines(Vec<String>),
}

/// How far a restoration goes.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Effort {
    /// To the first failure, or for this many steps on disk.
    Steps(usize),
    PastFailures,
}

/// Whoever has a project's snapshots. Every method blocks.
pub trait Keeper: Send + Sync {
    fn ask(&self, errand: Errand) -> Result<Answer>;

    /// Checks that all of it can be written, calls `log`, and writes. Says whether it came to the end.
    fn restore(
        &self,
        files: &Restoration,
        effort: Effort,
        log: &mut dyn FnMut() -> Result<()>,
    ) -> Result<bool> {
        self.ask(Errand(Task::Check(files.clone())))?;
        log()?;
        match self.ask(Errand(Task::Restore(files.clone(), effort)))?.0 {
            Given::IsWhole(is_whole) => Ok(is_whole),
            _ => Err(misfit()),
        }
    }

    /// The record for calls that a dead process left open. The caller holds the conversation's log.
    fn recover(&self, conversation: &str) -> Result<Option<Record>> {
        match self.ask(Errand(Task::Recover { owner: conversation.to_owned() }))?.0 {
            Given::Recovered(recorded) => Ok(recorded.map(|recorded| recorded.into_record(true))),
            _ => Err(misfit()),
        }
    }

    /// Deletes what only this conversation used.
    fn forget(&self, conversation: &str) -> Result<()> {
        self.ask(Errand(Task::Forget { owner: conversation.to_owned() })).map(drop)
    }
}

impl dyn Keeper + '_ {
    pub(crate) fn plan(&self, owner: &str, request: Request, force: bool) -> Result<Restoration> {
        match self.ask(Errand(Task::Plan { owner: owner.to_owned(), request, force }))?.0 {
            Given::Plan(restoration) => Ok(restoration),
            _ => Err(misfit()),
        }
    }

    pub(crate) fn diff(&self, snapshots: Vec<String>) -> Result<String> {
        match self.ask(Errand(Task::Diff(snapshots)))?.0 {
            Given::Text(diff) => Ok(diff),
            _ => Err(misfit()),
        }
    }

    /// None if they cannot be had: messages can be reverted without the other machine.
    pub(crate) fn commits_since(&self, time_ms: i64) -> Vec<String> {
        match self.ask(Errand(Task::CommitsSince(time_ms))) {
            Ok(Answer(Given::Lines(commits))) => commits,
            _ => Vec::new(),
        }
    }

    pub(crate) fn share(&self, owner: &str, heir: &str) -> Result<()> {
        self.ask(Errand(Task::Share { owner: owner.to_owned(), heir: heir.to_owned() })).map(drop)
    }
}

fn misfit() -> UndoError {
    UndoError::Unreachable("its answer does not fit the question; run the same prill on both machines".into())
}

impl Keeper for Tracker {
    fn ask(&self, Errand(task): Errand) -> Result<Answer> {
        let snapshots = &self.snapshots;
        Ok(Answer(match task {
            Task::Plan { owner, request, force } => Given::Plan(snapshots.plan(&owner, &request, force)?),
            Task::Check(files) => snapshots.prepare(&files).map(|_| Given::Nothing)?,
            Task::Restore(files, effort) => Given::IsWhole(self.restore(&files, effort, &mut || Ok(()))?),
            Task::Recover { owner } => Given::Recovered(snapshots.recover(&owner)?),
            Task::Diff(names) => {
                Given::Text(snapshots.diff(&Vec::from_iter(names.iter().map(String::as_str)))?)
            }
            Task::CommitsSince(time_ms) => Given::Lines(snapshots.commits_since(time_ms)),
            Task::Share { owner, heir } => snapshots.share(&owner, &heir).map(|()| Given::Nothing)?,
            Task::Forget { owner } => snapshots.forget(&owner).map(|()| Given::Nothing)?,
        }))
    }

    /// With one check, whose lock is held to the end.
    fn restore(
        &self,
        files: &Restoration,
        effort: Effort,
        log: &mut dyn FnMut() -> Result<()>,
    ) -> Result<bool> {
        let writer = self.snapshots.prepare(files)?;
        log()?;
        match effort {
            Effort::Steps(limit) => {
                Ok(writer.steps().take(limit).try_fold(0, |count, step| step.map(|()| count + 1))? != limit)
            }
            Effort::PastFailures => {
                let failures: Vec<_> = writer.steps().filter_map(Result::err).collect();
                failures.into_iter().next().map_or(Ok(true), Err)
            }
        }
    }
}
