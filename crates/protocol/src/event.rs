use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Delivery, Entry, EntryId, Goal, Intent, Question, Reply, SessionInfo, Spend, Status, Todo, TurnStatus,
    Usage,
};

/// What stands in for the start of a long conversation, until [`crate::Query::Entries`] fetches it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Abridged {
    /// The last entry that is left out. It ends a turn.
    pub last: EntryId,
    /// How many turns are left out.
    pub turns: u32,
    /// As they are at the conversation's end, like `goal`.
    pub todos: Vec<Todo>,
    pub goal: Option<Box<Goal>>,
}

/// All that a front end learns of a session. `--json` prints these, one on a line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The conversation that the following events belong to. It comes when one is opened, and when
    /// its head moves, and `history` then replaces what is shown.
    Session {
        session: SessionInfo,
        /// For an interactive front end, all of it unless it is `abridged`. Otherwise its latest turns.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        history: Vec<Entry>,
        /// Only for prill's own terminal interfaces.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        abridged: Option<Abridged>,
    },
    /// The open conversation has got its number, or a name.
    Saved {
        session: SessionInfo,
    },
    /// For interactive front ends: at the start, and whenever any of it changes.
    Status(Status),
    Reply {
        id: u64,
        reply: Reply,
    },
    TurnStarted,
    /// A slow step with no output of its own, such as `compacting`. It lasts until the next entry,
    /// question or `Idle`.
    Busy {
        doing: String,
    },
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
    /// The whole file, before the `ApprovalRequested` or `ToolStarted` of a call that changes it.
    FilePreview {
        call_id: String,
        path: String,
        /// `None` for a new file.
        before: Option<String>,
        /// `None` for a deletion.
        after: Option<String>,
    },
    /// Several questions can be open at once, since sub-agents ask too.
    ApprovalRequested {
        id: u64,
        /// The sub-agent that asks, if the main agent does not.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        child: Option<String>,
        call_id: String,
        tool: String,
        intent: Intent,
        /// Why it does not simply run.
        why: String,
        /// Whether an answer for the conversation or the project will be kept.
        can_remember: bool,
    },
    /// Something to confirm, choose or type. Pickers are questions too.
    Question(Question),
    /// An answer is no longer taken: what it showed is out of date, or its asker was stopped.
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
    /// What a sub-agent is doing now, on one line. Its state comes as entries.
    ChildActivity {
        child: String,
        doing: String,
        spend: Spend,
    },
    /// Input that arrived during a turn, and waits until `InputTaken` or `InputReturned` names its text.
    InputQueued {
        text: String,
        delivery: Delivery,
    },
    InputTaken {
        text: String,
    },
    /// Input that will not be delivered, and belongs back in the editor.
    InputReturned {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<String>,
    },
    Notice {
        level: Level,
        text: String,
    },
    /// What a slash command has to say: plain text in columns, or a diff if it starts with `--- `.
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
    /// Nothing is running or waiting, but for sub-agents in the background.
    Idle,
    /// How the latest input came out.
    Result(Outcome),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
