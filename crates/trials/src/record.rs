//! How a trial went.

use jiff::Timestamp;
use prill_host::Held;
use prill_protocol::Usage;
use serde::{Deserialize, Serialize};

use crate::TrialSpec;

pub(crate) const FORMAT: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    Fail,
    /// The trial's cap on time or on cost stopped the contender. The task counts as unsolved.
    Timeout,
    /// It says nothing of the contender, so it is not scored, and is run again.
    Error,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Timeout => "timeout",
            Self::Error => "error",
        }
    }
}

/// Which seals held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seals {
    /// The contender could not read the checkout, the tasks, or other trials.
    pub files: bool,
    /// It could reach nothing but its model.
    pub network: bool,
    /// It could see no other process, and left none running.
    pub processes: bool,
}

impl Seals {
    pub fn are_whole(self) -> bool {
        self.files && self.network && self.processes
    }
}

impl From<Held> for Seals {
    fn from(Held { files, network, processes }: Held) -> Self {
        Self { files, network, processes }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TrialResult {
    pub format: u32,
    pub id: String,
    pub spec: TrialSpec,
    pub outcome: Outcome,
    /// One sentence, for all but a pass.
    pub reason: Option<String>,
    /// The contender's own, without set-up and grading.
    pub seconds: f64,
    /// `None` if the model has no price, or did not say what it used.
    pub cost_usd: Option<f64>,
    pub usage: Usage,
    /// How many replies the model gave.
    pub requests: u64,
    pub seals: Seals,
    #[serde(with = "as_text")]
    pub finished: Timestamp,
    pub prill_version: String,
}

mod as_text {
    use super::*;

    pub fn serialize<S: serde::Serializer>(time: &Timestamp, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(time)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Timestamp, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

impl TrialResult {
    /// For a trial that could not be started.
    pub fn error(spec: &TrialSpec, reason: impl Into<String>) -> Self {
        Self {
            format: FORMAT,
            id: spec.id(),
            spec: spec.clone(),
            outcome: Outcome::Error,
            reason: Some(reason.into()),
            seconds: 0.0,
            cost_usd: Some(0.0),
            usage: Usage::default(),
            requests: 0,
            seals: Seals::default(),
            finished: Timestamp::now(),
            prill_version: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }

    pub fn is_final(&self) -> bool {
        self.outcome != Outcome::Error
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Artifact {
    /// In Harbor's ATIF.
    Transcript,
    Diff,
    TestOutput,
    /// What the contender printed.
    AgentOutput,
}

impl Artifact {
    pub const ALL: [Self; 4] = [Self::Transcript, Self::Diff, Self::TestOutput, Self::AgentOutput];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Transcript => "trajectory.json",
            Self::Diff => "diff.patch",
            Self::TestOutput => "tests.log",
            Self::AgentOutput => "agent.log",
        }
    }
}
