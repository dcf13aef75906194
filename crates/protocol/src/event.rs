use serde::{Deserialize, Serialize};

use crate::{Delivery, Entry, Intent, SessionInfo, Spend, TurnStatus, Usage};

/// All that a front end learns of a session. `--json` prints these, one on a line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The conversation that the following events belong to.
    Session {
        session: SessionInfo,
        /// Its latest turns, when it was resumed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        history: Vec<Entry>,
    },
    TurnStarted,
    TextDelta {
        text: String,
    },
    ReasoningDelta {
        text: String,
    },
    /// The request will be sent again. The deltas since the last entry are void.
    Retrying {
        attempt: u32,
        max_attempts: u32,
        wait_ms: u64,
        cause: String,
    },
    /// Appended to the log. It replaces the deltas that led up to it.
    Entry {
        entry: Entry,
    },
    ApprovalRequested {
        id: u64,
        call_id: String,
        tool: String,
        intent: Intent,
        /// Why it does not simply run.
        why: String,
        /// Whether an answer for the conversation or the project will be kept.
        can_remember: bool,
    },
    /// Something to confirm, such as a plan or a revert.
    Question {
        id: u64,
        text: String,
    },
    /// What it showed is out of date, so an answer is no longer taken.
    QuestionWithdrawn {
        id: u64,
    },
    ToolStarted {
        call_id: String,
        tool: String,
        intent: Intent,
    },
    ToolOutput {
        call_id: String,
        text: String,
    },
    /// Input that arrived during a turn, and waits.
    InputQueued {
        text: String,
        delivery: Delivery,
    },
    /// Waiting input that will not be delivered, because the turn was cancelled.
    InputReturned {
        text: String,
    },
    Notice {
        level: Level,
        text: String,
    },
    /// What a slash command has to say.
    CommandOutput {
        text: String,
    },
    CommandFailed {
        error: String,
        /// It would have changed how later messages are handled.
        changes_course: bool,
    },
    TurnEnded {
        turn: Spend,
        conversation: Spend,
    },
    /// Nothing is running or waiting.
    Idle,
    /// How the latest input came out.
    Result(Outcome),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The conversation's UUID; `None` if prill failed before there was one.
    pub session: Option<String>,
    pub status: TurnStatus,
    /// The model's last reply in the turn.
    pub text: String,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    /// Why, unless it completed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What a one-shot run exits with.
    pub exit_code: u8,
}

impl Outcome {
    /// The exit code for a fault in the arguments or the settings.
    pub const BAD_USAGE: u8 = 2;

    pub fn failed(error: String, exit_code: u8) -> Self {
        Self {
            session: None,
            status: TurnStatus::Failed,
            text: String::new(),
            usage: Usage::default(),
            cost_usd: None,
            error: Some(error),
            exit_code,
        }
    }
}
