//! What a repository's own settings may do before it is trusted: nothing that runs, redirects, reads or
//! loosens anything.

use serde_json::Value;

use crate::merge::Entry;
use crate::{AgentSettings, GoalSettings};

const MODEL_KEYS: [&str; 9] = [
    "model",
    "max_tokens",
    "max_context_tokens",
    "temperature",
    "reasoning_effort",
    "thinking_budget",
    "thinking_enabled",
    "tool_calls",
    "prompt",
];

const APPROVAL_LOOSEST_FIRST: [&str; 5] = ["allow", "warn", "auto", "require_approval", "deny"];
const SANDBOX_LOOSEST_FIRST: [&str; 3] = ["off", "workspace", "read-only"];
const NOTICES_FEWEST_FIRST: [&str; 4] = ["error", "warning", "info", "debug"];
/// Tools by their own names. Any other name may be an alias of one of them.
const TOOLS: [&str; 7] =
    ["read_file", "write_file", "edit_file", "delete_file", "list_files", "search", "run_command"];

/// The user's own value for an entry's key.
pub(crate) fn current<'a>(entry: &Entry, user: &'a Value) -> &'a Value {
    entry.path.iter().fold(user, |tree, part| &tree[part])
}

/// A new profile could take the name of a model that the user asks for, and send it elsewhere.
fn has_profile(user: &Value, name: &str) -> bool {
    user["models"]["profiles"].get(name).is_some()
}

/// Whether it may take effect over `user`, the tree of the user's own settings.
pub(crate) fn is_allowed(entry: &Entry, user: &Value) -> bool {
    let (value, current) = (&entry.value, current(entry, user));
    let is_as_strict = |loosest_first: &[&str], default| {
        let rank =
            |mode: &Value| loosest_first.iter().position(|known| *known == mode.as_str().unwrap_or(default));
        rank(value) >= rank(current)
    };
    let is_as_low = |default: Option<f64>| {
        value.as_f64().is_some_and(|cap| current.as_f64().or(default).is_none_or(|current| cap <= current))
    };
    let (goal, agents) = (GoalSettings::default(), AgentSettings::default());
    match entry.parts()[..] {
        ["app", "max_rounds" | "max_cost"] | ["goal", "default_token_budget"] => is_as_low(None),
        ["goal", "max_stalled_turns"] => is_as_low(Some(goal.max_stalled_turns.into())),
        ["goal", "check_timeout_seconds"] => is_as_low(Some(goal.check_timeout_seconds)),
        ["agents", "max_depth"] => is_as_low(Some(agents.max_depth.into())),
        ["agents", "max_running"] => is_as_low(Some(agents.max_running.into())),
        ["agents", "max_rounds"] => is_as_low(Some(agents.max_rounds.into())),
        // A theme's name becomes a file's.
        ["ui", "theme"] => value.as_str().is_some_and(|name| !name.contains(['/', '\\'])),
        // A project must not hide warnings, or what the agent runs.
        ["ui", "notification_threshold"] => is_as_strict(&NOTICES_FEWEST_FIRST, "info"),
        ["ui", "show_tool_args"] => *value != false,
        ["approval", "default_mode"] => is_as_strict(&APPROVAL_LOOSEST_FIRST, "auto"),
        ["sandbox", "mode"] => is_as_strict(&SANDBOX_LOOSEST_FIRST, "workspace"),
        ["sandbox", "network"] => *value != true,
        ["web", "enabled" | "allow_private_networks"] => *value == false,
        ["mcp", "servers", _] => true,
        ["mcp", "servers", _, "enabled"] => *value == false || *current != false,
        ["lsp", "enabled"] => *value == false,
        ["lsp", "include_warnings" | "typescript_mode" | "max_diagnostics" | "max_message_chars"] => true,
        ["skills", "enabled" | "scan_project" | "scan_user"] => {
            *value == false || *value == true && *current != false
        }
        // The list replaces the user's, and must not bring back what they have turned off.
        ["skills", "disabled"] => (current.as_array().into_iter().flatten())
            .all(|name| value.as_array().is_some_and(|names| names.contains(name))),
        ["app", key] => MODEL_KEYS.contains(&key),
        ["models", "profiles", name] => has_profile(user, name),
        ["models", "profiles", name, key] => has_profile(user, name) && MODEL_KEYS.contains(&key),
        ["models", "active_main" | "active_sub"] => {
            value.as_str().is_some_and(|name| has_profile(user, name))
        }
        ["prompt", "system_append"]
        | ["ui", "reasoning_display" | "verbosity" | "tool_output" | "notify" | "mouse"]
        | ["ui", "max_preview_lines" | "max_preview_chars"]
        | ["tool_output", "max_chars" | "max_lines"]
        | ["sandbox", "hide"] => true,
        ["approval", "rules"] => value.as_array().into_iter().flatten().all(is_tightening),
        _ => false,
    }
}

/// Once trusted, a model's name can choose the provider.
pub(crate) fn names_a_model(entry: &Entry) -> bool {
    matches!(entry.parts()[..], ["app", "model"] | ["models", "profiles", _, "model"])
}

/// Whether a change to it voids trust.
pub(crate) fn is_hashed(entry: &Entry, user: &Value) -> bool {
    match entry.parts()[..] {
        _ if names_a_model(entry) => true,
        ["models", "profiles", _, key] => !MODEL_KEYS.contains(&key),
        _ => !is_allowed(entry, user),
    }
}

pub(crate) fn is_tightening(rule: &Value) -> bool {
    rule["action"] == "deny" || rule["action"] == "require_approval"
}

/// Whether a project's rule could turn a call that the user denies into a question, by being more specific.
pub(crate) fn could_lift_a_denial(rule: &Value, user: &Value) -> bool {
    let mut denials =
        user["approval"]["rules"].as_array().into_iter().flatten().filter(|own| own["action"] == "deny");
    rule["action"] == "require_approval"
        && (user["approval"]["default_mode"] == "deny" || denials.any(|denial| !are_apart(rule, denial)))
}

/// Only if no call can plainly match both.
fn are_apart(one: &Value, other: &Value) -> bool {
    fn tool(rule: &Value) -> Option<&str> {
        rule["tool_name"].as_str().filter(|name| TOOLS.contains(name))
    }
    fn program(rule: &Value) -> Option<&str> {
        let (first, _) = rule["pattern"].as_str()?.split_once(' ')?;
        first.bytes().all(|byte| byte.is_ascii_lowercase()).then_some(first)
    }
    [tool, program].iter().any(|part| part(one).zip(part(other)).is_some_and(|(one, other)| one != other))
}

/// A whole profile, price or body is named once.
pub(crate) fn shown_key<'a>(entry: &'a Entry, user: &Value) -> Vec<&'a str> {
    let mut parts = entry.parts();
    parts.truncate(match parts[..] {
        ["models", "profiles", name, ..] if has_profile(user, name) => 4,
        ["app", ..] => 2,
        _ => 3,
    });
    parts
}
