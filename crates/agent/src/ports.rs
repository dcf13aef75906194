//! What the loop needs from the session round it.

use async_trait::async_trait;
use prill_protocol::{Event, Record};

use crate::{Action, Arguments, Ending, Tool, ToolError};

pub trait Journal: Send + Sync {
    /// Makes `record` durable. The loop takes no step that rests on a record before this returns.
    fn append(&self, record: Record) -> Result<(), JournalError>;

    /// Shows something that is happening now.
    fn report(&self, event: Event);
}

/// Where the model rereads what was compacted.
pub trait Archive: Send + Sync {
    /// Shows `see` the whole conversation, oldest first, without holding it all in memory. It may block.
    fn visit(&self, see: &mut dyn FnMut(Record)) -> Result<(), JournalError>;
}

/// The log cannot be written, so the turn cannot go on.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct JournalError(pub String);

/// The loop runs no action but one that it got from here.
#[async_trait]
pub trait Gate: Send + Sync {
    /// Prepares the call, and returns its action if it may run. The future is dropped on a cancel.
    async fn admit(&self, call_id: &str, tool: &dyn Tool, arguments: Arguments) -> Result<Action, ToolError>;
}

/// What arrives during a turn, to be put before the next model call.
#[async_trait]
pub trait Inbox: Send + Sync {
    async fn take(&self) -> Vec<Record>;

    /// Whether the user has said something that needs an answer.
    fn has_steering(&self) -> bool;

    /// State that survives a compaction word for word, such as the todos. Each text explains itself.
    fn pinned(&self) -> Vec<String> {
        Vec::new()
    }

    /// Asked before each model call, perhaps more than once.
    fn must_stop(&self) -> Option<Ending> {
        None
    }

    /// Messages are about to be cut or dropped. `focus` is there if the user asked for that.
    async fn before_compaction(&self, _focus: Option<&str>) {}
}
