//! Work that outlasts a turn: todos, the goal and sub-agents. Each is logged whole when it changes.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Spend, grouped};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Todo {
    pub content: String,
    pub status: TodoStatus,
    pub priority: Priority,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    High,
    Medium,
    Low,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Goal {
    pub objective: String,
    pub state: GoalState,
    /// Why it is not active.
    pub reason: Option<String>,
    /// The command that must pass before it is complete.
    pub check: Option<String>,
    pub token_budget: Option<u64>,
    /// Input less cached input, plus output.
    pub tokens_used: u64,
    /// Turns begun for it.
    pub iterations: u32,
    /// Time spent working on it.
    pub elapsed_ms: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GoalState {
    #[default]
    Active,
    Paused,
    Blocked,
    /// Its token budget is spent.
    BudgetLimited,
    /// The provider's rate limit or quota stopped it.
    UsageLimited,
    Complete,
}

impl fmt::Display for GoalState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Active => "active",
            Self::Paused => "paused",
            Self::Blocked => "blocked",
            Self::BudgetLimited => "out of budget",
            Self::UsageLimited => "limited by the provider",
            Self::Complete => "complete",
        })
    }
}

impl Goal {
    /// Such as `3 iterations, 4m 10s, 12,000 of 50,000 tokens`.
    pub fn usage(&self) -> String {
        let budget = self.token_budget.map(|budget| format!(" of {}", grouped(budget))).unwrap_or_default();
        let plural = if self.iterations == 1 { "" } else { "s" };
        let (time, tokens) = (duration(self.elapsed_ms / 1000), grouped(self.tokens_used));
        format!("{} iteration{plural}, {time}, {tokens}{budget} tokens", self.iterations)
    }
}

/// Such as `45s`, `4m 10s` or `2h 05m`.
pub fn duration(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// A sub-agent, as its parent knows it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Child {
    /// Such as `a1`; unique within the conversation.
    pub id: String,
    pub agent: String,
    /// The start of its task, on one line.
    pub title: String,
    /// The sub-agent that started it, if the main agent did not.
    pub parent: Option<String>,
    /// The UUID of its own conversation.
    pub conversation: String,
    pub state: ChildState,
    pub is_background: bool,
    /// It works in a copy of the project.
    pub is_isolated: bool,
    pub spend: Spend,
    /// Its answer, its question, or why it ended.
    pub report: Option<String>,
    /// Its git worktree, while that exists.
    pub worktree: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChildState {
    /// It waits for a slot.
    #[default]
    Queued,
    Running,
    /// It has asked for guidance, and holds no slot.
    Waiting,
    Completed,
    Failed,
    Cancelled,
    /// prill ended while it ran.
    Interrupted,
}

impl ChildState {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

impl fmt::Display for ChildState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Waiting => "waiting for guidance",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        })
    }
}
