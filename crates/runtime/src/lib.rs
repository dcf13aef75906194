//! Turns settings into live sessions. A front end gets a [`prill_protocol::SessionHandle`] from
//! [`start`], and nothing else.

mod approvals;
mod attachments;
mod commands;
mod conversation;
mod history;
mod inbox;
mod model;
mod prompt;
mod recorder;
mod serve;
mod session;

pub use approvals::Approvals;
pub use history::{open_store, read_conversation};
pub use serve::start;
pub use session::{Opening, SessionOptions};
