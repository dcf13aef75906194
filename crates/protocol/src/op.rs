use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Memo, Query};

/// All that a front end can ask of a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Op {
    /// Starts a turn, or reaches a running one as `delivery` says.
    Submit {
        #[serde(flatten)]
        input: Input,
        #[serde(default)]
        delivery: Delivery,
    },
    /// A slash command, such as `/model fast`, or a shell command after `!` or `!!`. During a turn,
    /// one that only looks is answered at once, and any other waits like a follow-up.
    Command {
        line: String,
    },
    /// Answers [`crate::Event::ApprovalRequested`] or [`crate::Event::Question`].
    Decide {
        id: u64,
        decision: Decision,
    },
    /// Stops the running turn, and hands back the input that was waiting.
    Cancel,
    /// Stops the running turn, and goes straight on with the input that was waiting.
    Promote,
    /// Hands back the input that is waiting, and lets the turn go on.
    Withdraw,
    /// Answered by an [`crate::Event::Reply`] with this id, also during a turn.
    Query {
        id: u64,
        query: Query,
    },
    Remember(Memo),
    /// Replaces the list of files that have unsaved changes in an editor. No tool writes or deletes those.
    Unsaved {
        paths: Vec<String>,
    },
    /// From now on, each write and deletion comes with its [`crate::Event::FilePreview`].
    WantPreviews,
    /// Cancels, ends the session's processes, and closes the event stream.
    Shutdown,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    /// Each `@path` in it that names a file attaches that file.
    pub text: String,
    /// Pictures to attach, as paths or base64 `data:` URLs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

impl Input {
    /// What follows this in `text` is quoted from an editor, so an `@` there attaches nothing.
    pub const CONTEXT: &str = "\n\n<context>\n";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// Before the next model call.
    #[default]
    Steer,
    /// As a turn of its own, after this one.
    FollowUp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "answer", rename_all = "snake_case")]
pub enum Decision {
    Allow,
    AllowForConversation,
    AllowForProject,
    /// What was chosen or typed.
    Answer {
        text: String,
    },
    /// The model is told the reason.
    Refuse {
        reason: Option<String>,
    },
}
