//! The vocabulary that every part of prill shares. Nothing here does I/O.

mod command;
mod compaction;
mod entry;
mod event;
mod handle;
mod intent;
mod job;
mod message;
mod op;
mod query;
mod question;
mod secret;
mod status;
mod usage;
mod work;

pub use command::{COMMANDS, Command, CommandSpec};
pub use compaction::{Compaction, Cut, Strategy};
pub use entry::{
    ChangedFiles, Entry, EntryId, NoteKind, Partial, Ran, Record, Rewind, SessionInfo, Setup, TurnStatus,
    turn_starts,
};
pub use event::{Abridged, Event, Level, Outcome};
pub use handle::{SessionHandle, SessionPort, connect};
pub use intent::{Effect, Intent, Reach};
pub use job::Ending;
pub use message::{
    AssistantMessage, Block, FileStamp, Image, Message, Origin, Part, StopReason, ToolCall, ToolResult,
    ToolSpec, UserMessage,
};
pub use op::{Decision, Delivery, Input, Op};
pub use query::{Draft, Item, Memo, Query, Reply};
pub use question::{Form, Question};
pub use secret::Secret;
pub use status::{Status, Thinking};
pub use usage::{Spend, Usage, dollars, grouped};
pub use work::{Child, ChildState, Goal, GoalState, Priority, Todo, TodoStatus, duration};
