use serde::{Deserialize, Serialize};

/// A cut in what the model is sent. The log itself loses nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Compaction {
    pub strategy: Strategy,
    pub tokens_before: u64,
    pub tokens_after: u64,
    /// What stands for the messages that were dropped; empty for a snip.
    pub summary: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    #[default]
    Snip,
    Summarize,
    Collapse,
}
