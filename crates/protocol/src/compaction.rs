use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ToolSpec, grouped};

/// A cut in what the model is sent. The log itself loses nothing.
///
/// It holds the whole edit, so replaying it depends on no setting. Messages are counted from the newest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Compaction {
    pub strategy: Strategy,
    pub tokens_before: u64,
    pub tokens_after: u64,
    /// What stands for the messages that were dropped; empty for a snip.
    pub summary: String,
    /// How many messages stay, unless all do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<usize>,
    /// What the model reads before those: the summary, with all that survives word for word.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub opening: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<Cut>,
    /// The tool that rereads what is gone, if it is on offer from here on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolSpec>,
}

/// A tool result loses its pictures, and its text but for so many bytes at each end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cut {
    /// How many messages follow it.
    pub back: usize,
    pub head: usize,
    pub tail: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    #[default]
    Snip,
    Summarize,
    Collapse,
}

/// Such as `Summarized the conversation: about 24,100 tokens to 6,200`.
impl fmt::Display for Compaction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let did = match self.strategy {
            Strategy::Snip => "Snipped",
            Strategy::Summarize => "Summarized",
            Strategy::Collapse => "Collapsed",
        };
        let (before, after) = (grouped(self.tokens_before), grouped(self.tokens_after));
        write!(out, "{did} the conversation: about {before} tokens to {after}")
    }
}
