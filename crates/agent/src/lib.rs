//! The agent loop: it asks the model, runs the calls that come back, and asks again.
//!
//! It knows no database, file system or particular tool. All of those reach it as traits.

mod calls;
mod circles;
mod compaction;
mod context;
mod ports;
mod recall;
mod size;
mod tool;
mod turn;
mod wording;

pub use compaction::{CompactionOptions, Compactor};
pub use context::{Context, interrupted_results};
pub use ports::{Archive, Gate, Inbox, Journal, JournalError};
pub use recall::recall_spec;
pub use size::{fixed_tokens, guess_usage};
pub use tool::{Action, Arguments, CallContext, Preview, Tool, ToolError, ToolOutput};
pub use turn::{Ending, Turn};
