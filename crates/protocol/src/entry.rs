//! The log. A conversation is an append-only tree of entries; what the model is sent and what the
//! screen shows are both functions of one path through it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AssistantMessage, Child, Compaction, Goal, Origin, Spend, Todo, ToolResult, ToolSpec, Usage, UserMessage,
};

pub type EntryId = i64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub id: EntryId,
    pub parent: Option<EntryId>,
    /// Milliseconds since the Unix epoch.
    pub created_ms: i64,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Record {
    Setup(Setup),
    User(UserMessage),
    Assistant(AssistantMessage),
    ToolResult(ToolResult),
    /// Something that prill tells the model, at the tail so that the prefix stays as it is.
    Note {
        about: NoteKind,
        text: String,
    },
    /// The model that the user named for this turn, which could not be had.
    Wanted {
        provider: Option<String>,
        model: Option<String>,
    },
    /// What an attempt at a reply cost before it failed.
    Wasted {
        usage: Usage,
        cost_usd: Option<f64>,
    },
    /// Output that was streaming when the process died or the stream failed.
    /// It is shown, and never sent to a model.
    Recovered(Partial),
    /// What the call whose result follows did to files. It is never sent to a model.
    Changed(ChangedFiles),
    /// A step of undo. It is never sent to a model.
    Rewind(Rewind),
    /// A command that the user ran with `!`, or a goal's check.
    Ran(Ran),
    Compacted(Compaction),
    /// What a request outside the conversation cost: a summary's, or a sub-agent's.
    Charged {
        usage: Usage,
        cost_usd: Option<f64>,
    },
    /// The whole list. This and the next two are state: the model learns of them from results and notes.
    Todos {
        todos: Vec<Todo>,
    },
    /// `None` once it is cleared.
    Goal {
        goal: Option<Goal>,
    },
    Child(Child),
    TurnEnd {
        status: TurnStatus,
        /// Why, unless it completed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
}

impl Record {
    /// It can be logged while output is streaming, and does not take that output's place.
    pub fn is_aside(&self) -> bool {
        use Record::{Changed, Charged, Child, Goal, Todos, Wasted};
        matches!(self, Wasted { .. } | Changed(_) | Charged { .. } | Todos { .. } | Goal { .. } | Child(_))
    }
}

/// While it runs, `ToolStarted` and `ToolOutput` events carry its `call_id`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ran {
    pub call_id: String,
    pub command: String,
    pub output: String,
    pub is_error: bool,
    /// The model is told of it.
    pub is_shared: bool,
}

/// The model and the fixed start of every request, until the next `Setup`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setup {
    pub model: Origin,
    /// The profile that named the model, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    pub system: String,
    pub tools: Vec<ToolSpec>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "topic", rename_all = "snake_case")]
pub enum NoteKind {
    Date,
    /// The instruction file of a folder that the agent has begun to work in.
    Instructions {
        path: String,
    },
    /// The folder or the instructions are no longer what the system prompt says.
    Briefing,
    /// The model is repeating itself, or its reply was unusable.
    Correction,
    /// What one of the user's hooks has to say.
    Hook,
    Mode {
        name: String,
    },
    /// After an undo, the files are not as the conversation left them, or are so again.
    Files,
    /// What a language server found after an edit's result had gone.
    Diagnostics,
    /// The skills are no longer those that the system prompt lists.
    Skills,
    /// The instructions of a skill that has been loaded.
    Skill {
        name: String,
        path: String,
    },
    /// What came before was another agent's, with other tools.
    Import,
    /// The goal has changed, or its budget is spent.
    Goal,
    /// A sub-agent's report or question, or for a sub-agent, its parent's message.
    Child {
        id: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFiles {
    /// Names the whole list, with each file's content before and after, in the snapshot store.
    pub snapshot: String,
    pub count: usize,
    /// The first few.
    pub paths: Vec<String>,
    /// It was worked out after a crash, so it may hold edits that the user made since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recovered: bool,
}

/// A step that has `files` is logged before any is written, and followed by `Done` once all are.
/// `files` names the snapshot of what it writes, and `displaced` that of what it was forced over.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Rewind {
    Revert {
        turn: u32,
        /// That turn's first entry.
        start: EntryId,
        /// The head that the conversation left, unless only files were reverted.
        left: Option<EntryId>,
        files: Option<String>,
    },
    Redo {
        files: Option<String>,
        displaced: Option<String>,
    },
    /// Takes up a revert or redo that has no `Done`.
    Finish {
        files: String,
        displaced: Option<String>,
    },
    Done,
    /// What comes before was copied from another conversation.
    Fork,
}

/// The index of each turn's first message. A message that steers a running turn starts none.
pub fn turn_starts(entries: &[Entry]) -> Vec<usize> {
    let (mut starts, mut is_running) = (Vec::new(), false);
    for (index, entry) in entries.iter().enumerate() {
        match entry.record {
            Record::User(_) if !is_running => {
                starts.push(index);
                is_running = true;
            }
            Record::TurnEnd { .. } => is_running = false,
            _ => {}
        }
    }
    starts
}

/// Streamed output that has not become an entry yet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Partial {
    pub text: String,
    pub reasoning: String,
    /// What the running tool call has printed.
    pub tool_output: String,
}

impl Partial {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.reasoning.is_empty() && self.tool_output.is_empty()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TurnStatus {
    Completed,
    Failed,
    /// A cap on rounds or cost was reached, or the model went in circles.
    Stopped,
    /// By the user, or by a crash.
    Interrupted,
}

impl TurnStatus {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Completed => 0,
            Self::Failed => 1,
            Self::Stopped => 3,
            Self::Interrupted => 130,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionInfo {
    /// Short, for typing. Never reused within a database, and 0 until it is saved.
    pub number: i64,
    pub uuid: String,
    pub name: Option<String>,
    /// The repository root, or the working folder outside a repository.
    pub project: String,
    pub cwd: String,
    pub created_ms: i64,
    pub updated_ms: i64,
    /// The start of the latest user message, on one line.
    pub preview: String,
    /// `provider/model`, from the latest `Setup`.
    pub model: Option<String>,
    pub spend: Spend,
}
