//! A conversation as a document.

mod atif;
mod markdown;

pub use atif::atif;
pub use markdown::markdown;
use prill_protocol::{Entry, SessionInfo};
use serde_json::{Value, json};

/// The log itself, from which every request can be rebuilt.
pub fn json(session: &SessionInfo, entries: &[Entry]) -> Value {
    json!({"format": "prill-conversation", "version": 1, "session": session, "entries": entries})
}
