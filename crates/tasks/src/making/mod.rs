//! From two versions of a project to a task that is proven to work.

mod copies;
pub(crate) mod draft;
mod inline;
pub(crate) mod needs;
pub(crate) mod toolchain;
pub(crate) mod workshop;
pub(crate) mod writing;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::TaskError;

/// Why a change makes no task, in the order in which that is found out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoParent,
    Shallow,
    Revert,
    NoCode,
    NoTests,
    TooManyFiles,
    Submodule,
    Unreadable,
    NestedTests,
    NoRunner,
    SetupFailed,
    FixInstalled,
    Hangs,
    ReferenceFails,
    NothingFails,
    Flaky,
}

impl Reason {
    /// Whether a change that fell out for this had changed both code and tests.
    pub(crate) fn is_after_screening(self) -> bool {
        self > Self::NoTests
    }

    pub(crate) fn because(self, detail: impl Into<String>) -> Stop {
        Stop::Dropped(self, detail.into())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoParent => "it is the first commit",
            Self::Shallow => "its parent is not in this shallow clone",
            Self::Revert => "it is a revert",
            Self::NoCode => "it changes no code",
            Self::NoTests => "it changes no tests",
            Self::TooManyFiles => "it changes too many files",
            Self::Submodule => "it needs a submodule",
            Self::Unreadable => "its files cannot be read",
            Self::NestedTests => "its inline tests cannot be split from the code",
            Self::NoRunner => "no test command was found",
            Self::SetupFailed => "the set-up fails",
            Self::FixInstalled => "the set-up installs a copy of the fix",
            Self::Hangs => "the tests hang",
            Self::ReferenceFails => "the tests fail even with the change",
            Self::NothingFails => "no test goes from failing to passing",
            Self::Flaky => "the tests that decide are flaky",
        })
    }
}

pub(crate) enum Stop {
    /// This change makes no task, and the next may.
    Dropped(Reason, String),
    Broken(TaskError),
}

impl From<TaskError> for Stop {
    fn from(error: TaskError) -> Self {
        Self::Broken(error)
    }
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        reason.because("")
    }
}
