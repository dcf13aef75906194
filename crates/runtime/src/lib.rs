//! Turns settings into live sessions. A front end gets a [`prill_protocol::SessionHandle`] from
//! [`start`], and nothing else.

mod attachments;
pub mod browser;
mod budget;
mod commands;
mod compaction;
mod conversation;
mod events;
mod extensions;
mod gate;
mod guest;
mod history;
mod import;
mod inbox;
mod mentions;
mod model;
mod past;
mod prompt;
mod purse;
mod queries;
mod questions;
mod recap;
mod recorder;
mod remote;
mod rewind;
mod serve;
mod session;
mod site;
mod status;
mod tally;
mod transcript;
mod turn;
mod work;
mod workspace;

pub use budget::Budget;
pub use commands::{SaveTask, Score, Scores, TaskSeed, token_budget};
pub use extensions::diagnose_mcp;
pub use gate::Consent;
pub use history::{open_store, read_conversation};
pub use import::{Imported, import};
pub use remote::{Destination, Remote, peer_calls, remote_address};
pub use rewind::{Rewinder, Step};
pub use serve::start;
pub use session::{Opening, SessionOptions};
pub use work::GoalWish;
pub use workspace::hidden_variables;
