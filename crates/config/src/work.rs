//! Goals and sub-agents. The comments here are what `prill config describe` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::{MAX_COUNT, MAX_SECONDS};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GoalSettings {
    /// The tokens that a new goal may use; no limit if unset.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub default_token_budget: Option<u64>,
    /// A goal is blocked after this many turns in a row that bring nothing new.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_stalled_turns: u32,
    /// How long a goal's check may run.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub check_timeout_seconds: f64,
}

impl Default for GoalSettings {
    fn default() -> Self {
        Self { default_token_budget: None, max_stalled_turns: 3, check_timeout_seconds: 1800.0 }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentSettings {
    /// How deep sub-agents may nest. With 1 they cannot start their own, and with 0 there are none.
    #[schemars(range(min = 0, max = 8))]
    pub max_depth: u32,
    /// How many sub-agents run at once. The rest wait.
    #[schemars(range(min = 1, max = 64))]
    pub max_running: u32,
    /// The most replies that one sub-agent may make, over all its turns.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_rounds: u32,
    /// Have `verify` check the work of each sub-agent that has changed files.
    pub verify: bool,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self { max_depth: 1, max_running: 4, max_rounds: 200, verify: true }
    }
}
