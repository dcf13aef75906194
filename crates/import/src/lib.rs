//! Reads other agents' conversations as prill's own records. It never writes to a source, and
//! holds little more than one record of it in memory.

mod candidates;
mod claude_code;
mod codex;
mod content;
mod error;
mod grok;
mod harness;
mod lines;
mod opencode;
mod outline;
mod pi;
mod skipped;
mod source;
mod weaver;

use std::ops::ControlFlow;

use prill_protocol::{Image, Record};

pub use candidates::candidates;
pub use error::ImportError;
pub use harness::Harness;
pub use source::Source;

use crate::weaver::Weaver;

/// Where a conversation goes as it is read.
pub trait Destination {
    /// The next record, with when it was made, in milliseconds since the Unix epoch.
    fn take(&mut self, created_ms: i64, record: Record) -> ControlFlow<()>;

    /// A picture as every provider will take it, if it can be one.
    fn picture(&self, bytes: &[u8]) -> Option<Image>;
}

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub title: Option<String>,
    pub turns: u64,
    /// What was left out, a sentence for each kind.
    pub skipped: Vec<String>,
}

/// Gives `destination` a whole log: every turn ends, and every call has one result.
pub fn read(source: &Source, destination: &mut dyn Destination) -> Result<Report, ImportError> {
    let mut weaver = Weaver::new(source, destination);
    match source.harness {
        Harness::ClaudeCode => claude_code::read(source, &mut weaver),
        Harness::Codex => codex::read(source, &mut weaver),
        Harness::OpenCode => opencode::read(source, &mut weaver),
        Harness::Pi => pi::read(source, &mut weaver),
        Harness::GrokBuild => grok::read(source, &mut weaver),
    }?;
    weaver.finish()
}
