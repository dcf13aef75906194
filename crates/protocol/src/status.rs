use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Spend;

/// The state of a session, for a status bar.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// `provider/model`; `None` until one is found.
    pub model: Option<String>,
    /// The profile that named the model, if one did.
    pub profile: Option<String>,
    pub effort: Option<String>,
    pub mode: String,
    /// `workspace`, `read-only` or `off`; `partial` or `none` where the system cannot give what is set.
    pub sandbox: String,
    /// The working folder, with `~` for the home folder.
    pub folder: String,
    pub branch: Option<String>,
    pub context_tokens: u64,
    /// 0 until a model is found.
    pub window_tokens: u64,
    /// The whole conversation's, with its sub-agents.
    pub spend: Spend,
    pub thinking: Thinking,
}

/// How much of the model's reasoning is on the screen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Thinking {
    Hidden,
    #[default]
    Folded,
    Shown,
}
