//! A conversation as a document.

mod atif;
mod markdown;

pub use atif::atif;
pub use markdown::markdown;
use prill_protocol::{Entry, SessionInfo};
use serde::Serialize;

/// The log itself, from which every request can be rebuilt.
pub fn json<'a>(session: &'a SessionInfo, entries: &'a [Entry]) -> impl Serialize {
    #[derive(Serialize)]
    struct Document<'a> {
        format: &'a str,
        version: u32,
        session: &'a SessionInfo,
        entries: &'a [Entry],
    }

    Document { format: "prill-conversation", version: 1, session, entries }
}
