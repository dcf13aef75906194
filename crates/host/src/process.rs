//! Requests and replies about commands.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Escalation, Limits, Obstacle};

/// Counted from 1 by each host. Not the operating system's number.
pub type ProcessId = u32;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandRequest {
    pub command: String,
    /// For the output in each report.
    pub limits: Limits,
    pub escalation: Option<Escalation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProcessAction {
    Poll(Wait),
    Write { input: String, then_close: bool },
    Stop,
}

/// Either wait ends when the process does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    /// Briefly, for new output.
    ForOutput,
    ForExit(Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Running,
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// By a cancel or [`ProcessAction::Stop`].
    Stopped,
}

impl Status {
    pub(crate) fn of(exit: rustix::process::WaitStatus) -> Self {
        let signalled = exit.terminating_signal().map_or(Self::Stopped, Self::Signalled);
        exit.exit_status().map_or(signalled, Self::Exited)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub status: Status,
    pub output: Output,
    pub obstacle: Option<Obstacle>,
}

/// Clean text: all of it, or its two ends.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub head: String,
    pub omitted: Option<Omitted>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Omitted {
    pub bytes: u64,
    pub lines: u64,
    /// What comes after the gap.
    pub tail: String,
    pub saved: Option<Saved>,
}

/// A file with the output from its start.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    #[serde(with = "crate::raw")]
    pub path: PathBuf,
    pub is_complete: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessInfo {
    pub id: ProcessId,
    pub command: String,
    pub status: Status,
    pub escalation: Option<Escalation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellInfo {
    pub name: String,
    #[serde(with = "crate::raw")]
    pub path: PathBuf,
    pub is_current: bool,
}

/// Dropping it kills the process and all that it started.
pub type Attached = Box<dyn Attachment>;

#[async_trait]
pub trait Attachment: Send + Sync {
    async fn exited(&self) -> Status;

    /// The two ends of what it has written to stderr since the last call.
    async fn take_errors(&self) -> String;
}
