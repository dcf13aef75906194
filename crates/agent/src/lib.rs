//! The agent loop: it asks the model, runs the calls that come back, and asks again.
//!
//! It knows no database, file system or particular tool. All of those reach it as traits.

mod calls;
mod circles;
mod context;
mod ports;
mod tool;
mod turn;

pub use context::{Context, interrupted_results};
pub use ports::{Gate, Inbox, Journal, JournalError};
pub use tool::{Action, Arguments, CallContext, Tool, ToolError, ToolOutput};
pub use turn::{Caps, Ending, Progress, Turn};
