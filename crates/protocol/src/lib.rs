//! The vocabulary that every part of prill shares. Nothing here does I/O.

mod command;
mod entry;
mod event;
mod handle;
mod intent;
mod message;
mod op;
mod secret;
mod usage;

pub use command::{COMMANDS, Command, CommandSpec};
pub use entry::{
    ChangedFiles, Entry, EntryId, NoteKind, Partial, Record, Rewind, SessionInfo, Setup, TurnStatus,
    turn_starts,
};
pub use event::{Event, Level, Outcome};
pub use handle::{SessionHandle, SessionPort, connect};
pub use intent::{Effect, Intent, Reach};
pub use message::{
    AssistantMessage, Block, FileStamp, Image, Message, Origin, Part, StopReason, ToolCall, ToolResult,
    ToolSpec, UserMessage,
};
pub use op::{Decision, Delivery, Input, Op};
pub use secret::Secret;
pub use usage::{Spend, Usage, dollars, grouped};
