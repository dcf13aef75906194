//! Scores models on a set of prompts: sets, runs, checks, judges and statistics.
//!
//! [`Bench`] is the one handle. It reads a [`Set`], plans a [`Job`] that writes [`Run`]s, and sums
//! those up in a [`Leaderboard`]. Nothing here prints or prompts.

mod ask;
mod author;
mod bench;
mod checks;
mod error;
mod files;
mod job;
mod judge;
mod limits;
mod machine;
mod models;
mod report;
mod run;
mod set;
pub mod stats;
mod text;

pub use author::DraftRequest;
pub use bench::{Bench, Loading, SettingsFile};
pub use error::{BenchError, Result};
pub use job::{Estimate, EstimateLine, Event, Finished, Job, JudgeRequest, RunRequest, StartedRun, Thinking};
pub use models::ModelChoice;
pub use report::*;
pub use run::folder::{RunList, RunSummary};
pub use run::record::*;
pub use set::Set;
pub use set::prompt::*;
pub use stats::Interval;
