//! How hosts and model families depart from their wire. The facts are in `data/`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Endpoint;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Host {
    /// The header that takes the key, in place of a bearer token.
    pub key_header: Option<String>,
    /// The output cap is `max_completion_tokens`, not `max_tokens`.
    pub completion_cap: bool,
    /// With no cap, it stops well short of the model's limit.
    pub low_default_cap: bool,
    pub refuses_stream_options: bool,
    pub refuses_call_ids: bool,
    pub takes_cache_key: bool,
    /// It passes `cache_control` on from the chat wire.
    pub takes_cache_marks: bool,
    /// Fields of the body that have it place the marks itself.
    pub cache_fields: Map<String, Value>,
    /// Call ids are exactly nine letters and digits.
    pub short_ids: bool,
    /// A user message may not follow a tool result.
    pub needs_reply_after_results: bool,
    /// Calls on the chat wire carry Gemini's signatures.
    pub signs_calls: bool,
    pub thinking: ThinkingField,
    /// Where a budget goes beside `chat_template_kwargs`, if it takes one.
    pub budget_field: Option<String>,
    /// The efforts that it takes, where the model's family does not say.
    pub efforts: Vec<String>,
    pub replay: Replay,
    /// Where replayed reasoning goes, if not in `reasoning_content`.
    pub reasoning_field: Option<String>,
}

/// How a host on the chat wire is told to think.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ThinkingField {
    /// `reasoning_effort`
    #[default]
    Effort,
    /// `reasoning: {effort | max_tokens | enabled}`
    Object,
    /// `thinking: {type}`
    Switch,
    SwitchAndEffort,
    /// `enable_thinking`
    Flag,
    /// `chat_template_kwargs`
    Template,
}

/// Whether a host on the chat wire is sent the text of its model's earlier reasoning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Replay {
    #[default]
    Never,
    WhenPresent,
    /// On every assistant message, empty if there was none.
    Always,
    /// As `thinking` parts of the content.
    Parts,
}

impl Host {
    pub fn named(name: &str) -> &'static Self {
        static HOSTS: LazyLock<HashMap<&str, Host>> = LazyLock::new(|| {
            serde_json::from_str(include_str!("../data/hosts.json"))
                .expect("hosts.json is checked by the tests")
        });
        // An unknown host that has Claude is a gateway, and most of those pass marks on.
        static PLAIN: LazyLock<Host> = LazyLock::new(|| Host { takes_cache_marks: true, ..Host::default() });
        HOSTS.get(name).unwrap_or(&PLAIN)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Family {
    /// Patterns for the last segment of the model's id, in lower case with `-` for punctuation.
    /// `^` and `$` stand for its ends, with or without prefixes such as `global.openai.` and `ft:`.
    /// The first family that matches wins.
    names: Vec<String>,
    /// The only hosts where this holds, if not all.
    hosts: Vec<String>,
    pub is_claude: bool,
    /// It caches only up to marks in the request.
    pub cache_marks: bool,
    pub thinking: Option<ThinkingStyle>,
    pub efforts: Vec<String>,
    /// The least and the greatest thinking budget.
    pub budgets: Option<(u64, u64)>,
    /// It thinks by default, but shows none of it unless thinking is asked for.
    pub thinks_unasked: bool,
    pub thinking_beta: Option<String>,
    /// Its thinking is tied to all that came before, unless it is told to drop what no longer fits.
    pub binds_thinking: bool,
    /// It wants a signature on each turn's first call, and takes images inside results.
    pub checks_signatures: bool,
    /// Where its effort goes on Bedrock, if it is not Claude and takes one there.
    pub on_bedrock: Option<BedrockEffort>,
    pub refuses_temperature: bool,
    /// A safe cap for when the model's own limit is unknown.
    pub output_limit: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ThinkingStyle {
    Never,
    /// It thinks, and takes no setting.
    Fixed,
    Budget,
    Effort,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BedrockEffort {
    /// `reasoning_effort`
    Flat,
    /// `reasoning: {effort}`
    Nested,
    /// `reasoningConfig`
    Config,
}

impl Family {
    pub fn of(model: &str, host: &str) -> &'static Self {
        static FAMILIES: LazyLock<Vec<Family>> = LazyLock::new(|| {
            serde_json::from_str(include_str!("../data/families.json"))
                .expect("families.json is checked by the tests")
        });
        static PLAIN: LazyLock<Family> = LazyLock::new(Family::default);
        let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
        let before_version = name.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
        let unprefixed = &name[before_version.rfind(['.', ':']).map_or(0, |end| end + 1)..];
        let names = [&name, unprefixed]
            .map(|name| format!("^{}$", name.replace(|c: char| !c.is_alphanumeric(), "-")));
        let fits = |family: &&Family| {
            (family.hosts.is_empty() || family.hosts.iter().any(|own| own == host))
                && names.iter().any(|name| matches_any(&family.names, name))
        };
        FAMILIES.iter().find(fits).unwrap_or(&PLAIN)
    }
}

/// Whether `text` holds one of the patterns, in which `*` stands for anything.
pub(crate) fn matches_any(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| {
        pattern.split('*').try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    })
}

/// Each effort, and the budget in tokens that stands for it.
const EFFORTS: [(&str, u64); 7] = [
    ("none", 0),
    ("minimal", 1024),
    ("low", 2048),
    ("medium", 8192),
    ("high", 16_384),
    ("xhigh", 24_576),
    ("max", 32_768),
];

/// The words that [`Tuning::reasoning_effort`](crate::Tuning::reasoning_effort) takes, the least first.
pub fn efforts() -> [&'static str; 7] {
    EFFORTS.map(|(name, _)| name)
}

/// The user's wish about thinking, in both of the units that wires use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Thinking<'a> {
    pub is_on: bool,
    /// The nearest effort that the model takes. `None` when the user only turned thinking on.
    pub effort: Option<&'a str>,
    pub budget: Option<u64>,
    /// The user gave the budget, and the effort is derived from it.
    pub is_budgeted: bool,
}

impl<'a> Thinking<'a> {
    pub const ON: Self = Self { is_on: true, effort: None, budget: None, is_budgeted: false };

    /// `None` leaves the matter to the model.
    pub fn wanted(endpoint: &'a Endpoint, host: &'a Host, family: &'a Family) -> Option<Self> {
        let tuning = &endpoint.tuning;
        if endpoint.abilities.reasoning == Some(false)
            || matches!(family.thinking, Some(ThinkingStyle::Never | ThinkingStyle::Fixed))
        {
            return None;
        }
        let (effort, budget) =
            match (&tuning.reasoning_effort, tuning.thinking_budget, tuning.thinking_enabled) {
                (Some(effort), ..) => (effort.as_str(), rank(effort).map(|rank| EFFORTS[rank].1)),
                (None, _, Some(false)) | (None, Some(0), _) => ("none", Some(0)),
                (None, Some(budget), _) => {
                    let enough = EFFORTS[2..5].iter().find(|(_, tokens)| budget <= *tokens);
                    (enough.map_or("high", |(effort, _)| effort), Some(budget))
                }
                (None, None, Some(true)) => return Some(Self::ON),
                (None, None, None) => return None,
            };
        let offered = if family.efforts.is_empty() { &host.efforts } else { &family.efforts };
        Some(Self {
            is_on: effort != "none",
            effort: Some(nearest_effort(effort, offered)),
            budget,
            is_budgeted: tuning.reasoning_effort.is_none(),
        })
    }
}

fn rank(effort: &str) -> Option<usize> {
    EFFORTS.iter().position(|(name, _)| *name == effort)
}

/// A tie goes to the greater effort, and a wish to think is never rounded down to none.
fn nearest_effort<'a>(effort: &'a str, offered: &'a [String]) -> &'a str {
    let Some(wanted) = rank(effort) else { return effort };
    let candidates = offered.iter().rev().filter(|name| wanted == 0 || *name != "none");
    candidates.min_by_key(|name| rank(name).map(|rank| rank.abs_diff(wanted))).map_or(effort, String::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claude_version_is_told_in_every_hosts_spelling() {
        for (model, style, binds) in [
            ("claude-3-5-sonnet-20241022", ThinkingStyle::Never, false),
            ("anthropic/claude-sonnet-4", ThinkingStyle::Budget, false),
            ("claude-opus-4-1@20250805", ThinkingStyle::Budget, false),
            ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", ThinkingStyle::Budget, false),
            ("anthropic/claude-opus-4.8", ThinkingStyle::Effort, false),
            ("global.anthropic.claude-opus-5", ThinkingStyle::Effort, false),
            ("claude-sonnet-5-4", ThinkingStyle::Effort, true),
            ("claude-opus-5-5", ThinkingStyle::Effort, true),
            ("claude-fable-5-1", ThinkingStyle::Effort, true),
        ] {
            let family = Family::of(model, "");
            assert_eq!((family.thinking, family.binds_thinking), (Some(style), binds), "{model}");
        }
    }
}
