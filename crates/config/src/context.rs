//! What the model is sent of a long conversation. The comments here are what `prill config describe` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::MAX_COUNT;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContextSettings {
    /// `history` keeps sending a picture; `user_turn` sends it only during its own turn.
    pub image_retention: ImageRetention,
    /// Compact when the window fills. `/compact` works without it.
    pub auto_compact: bool,
    /// Cut old tool output down to its ends, if that frees enough.
    pub auto_snip: bool,
    /// Have the model summarize the older messages.
    pub auto_summarize: bool,
    /// As a last resort, replace the older messages with a list of the latest steps.
    pub auto_collapse: bool,
    /// The share of the window at which to compact.
    #[schemars(range(min = 0.1, max = 1))]
    pub threshold_ratio: f64,
    /// The share of the window that the latest messages may keep beside a summary.
    #[schemars(range(min = 0, max = 0.5))]
    pub retain_ratio: f64,
    /// The most turns that stay beside a summary.
    pub summarize_keep_recent_turns: usize,
    /// The longest summary. A small window lowers it.
    #[schemars(range(min = 64, max = MAX_COUNT))]
    pub summary_max_tokens: u64,
    /// How many times to ask again for a summary that came back empty or did not fit.
    #[schemars(range(max = 10))]
    pub compaction_retries: u32,
    /// How many times in a row to compact and send again when the provider says that a request is too big.
    #[schemars(range(max = 10))]
    pub max_overflow_retries: u32,
    /// How many of the latest rounds of tool results a snip spares.
    pub snip_keep_recent_tools: usize,
    /// A snip spares a result with no more characters than this.
    pub snip_threshold_chars: usize,
    /// A snip spares a result with no more lines than this.
    pub snip_min_lines: usize,
    /// What estimates of tokens are multiplied by, until the provider's own counts correct them.
    #[schemars(range(min = 0.5, max = 4))]
    pub token_fudge_factor: f64,
    /// Room kept for the reply; 8,192 or a sixth of the window if unset.
    #[schemars(range(max = MAX_COUNT))]
    pub reserved_output_tokens: Option<u64>,
    /// Room kept for errors in estimates; 2,048 or a sixteenth of the window if unset.
    #[schemars(range(max = MAX_COUNT))]
    pub safety_margin_tokens: Option<u64>,
    /// Room kept for a prompt that a proxy adds. prill measures its own.
    #[schemars(range(max = MAX_COUNT))]
    pub fixed_prompt_tokens: u64,
    /// Room kept for tools that a proxy adds. prill measures its own.
    #[schemars(range(max = MAX_COUNT))]
    pub tool_schema_tokens: u64,
}

impl Default for ContextSettings {
    fn default() -> Self {
        Self {
            image_retention: ImageRetention::default(),
            auto_compact: true,
            auto_snip: true,
            auto_summarize: true,
            auto_collapse: true,
            threshold_ratio: 0.8,
            retain_ratio: 0.16,
            summarize_keep_recent_turns: 5,
            summary_max_tokens: 8192,
            compaction_retries: 1,
            max_overflow_retries: 3,
            snip_keep_recent_tools: 2,
            snip_threshold_chars: 1500,
            snip_min_lines: 6,
            token_fudge_factor: 1.1,
            reserved_output_tokens: None,
            safety_margin_tokens: None,
            fixed_prompt_tokens: 0,
            tool_schema_tokens: 0,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContextSwitches {
    /// `context.auto_compact` for this model.
    pub auto_compact: Option<bool>,
    /// `context.auto_snip` for this model.
    pub auto_snip: Option<bool>,
    /// `context.auto_summarize` for this model.
    pub auto_summarize: Option<bool>,
    /// `context.auto_collapse` for this model.
    pub auto_collapse: Option<bool>,
}

impl ContextSwitches {
    pub(crate) fn or(self, weaker: Self) -> Self {
        Self {
            auto_compact: self.auto_compact.or(weaker.auto_compact),
            auto_snip: self.auto_snip.or(weaker.auto_snip),
            auto_summarize: self.auto_summarize.or(weaker.auto_summarize),
            auto_collapse: self.auto_collapse.or(weaker.auto_collapse),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ImageRetention {
    #[default]
    History,
    UserTurn,
}
