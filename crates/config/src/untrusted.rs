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
    at(&entry.parts(), user)
}

fn at<'a>(key: &[&str], tree: &'a Value) -> &'a Value {
    key.iter().fold(tree, |tree, part| &tree[part])
}

/// A new profile could take the name of a model that the user asks for, and send it elsewhere.
fn has_profile(user: &Value, name: &str) -> bool {
    user["models"]["profiles"].get(name).is_some()
}

/// Whether it may take effect over `user`, the tree of the user's own settings.
pub(crate) fn is_allowed(entry: &Entry, user: &Value) -> bool {
    judge(&entry.parts(), &entry.value, user).1
}

/// In words, whether a project may set a key of [`crate::describe`]. A list counts as one value.
pub(crate) fn condition(key: &str) -> &'static str {
    let parts: Vec<_> = key.split('.').take_while(|part| *part != "N").collect();
    judge(&parts, &Value::Null, &Value::Null).0
}

/// The key's condition in words, and whether `value` meets it.
fn judge(key: &[&str], value: &Value, user: &Value) -> (&'static str, bool) {
    const FREE: (&str, bool) = ("yes", true);
    const NEVER: (&str, bool) = ("no", false);
    const ONLY_FALSE: &str = "only false";
    const KEEPS_OFF: &str = "if it turns on nothing that you have turned off";
    const OWN_PROFILE: &str = "for a profile that you have";
    let current = at(key, user);
    let as_strict = |loosest_first: &[&str], default| {
        let rank =
            |mode: &Value| loosest_first.iter().position(|known| *known == mode.as_str().unwrap_or(default));
        ("no looser than yours", rank(value) >= rank(current))
    };
    let as_low = |default: Option<f64>| {
        let is_low = |cap| current.as_f64().or(default).is_none_or(|current| cap <= current);
        ("no higher than yours", value.as_f64().is_some_and(is_low))
    };
    let (goal, agents) = (GoalSettings::default(), AgentSettings::default());
    match *key {
        ["app", "max_rounds" | "max_cost"] | ["goal", "default_token_budget"] => as_low(None),
        ["goal", "max_stalled_turns"] => as_low(Some(goal.max_stalled_turns.into())),
        ["goal", "check_timeout_seconds"] => as_low(Some(goal.check_timeout_seconds)),
        ["agents", "max_depth"] => as_low(Some(agents.max_depth.into())),
        ["agents", "max_running"] => as_low(Some(agents.max_running.into())),
        ["agents", "max_rounds"] => as_low(Some(agents.max_rounds.into())),
        // A theme's name becomes a file's.
        ["ui", "theme"] => {
            ("a name, not a path", value.as_str().is_some_and(|name| !name.contains(['/', '\\'])))
        }
        // A project must not hide warnings, or what the agent runs.
        ["ui", "notification_threshold"] => {
            ("if it hides nothing more", as_strict(&NOTICES_FEWEST_FIRST, "info").1)
        }
        ["ui", "show_tool_args"] => ("only true", *value != false),
        ["approval", "default_mode"] => as_strict(&APPROVAL_LOOSEST_FIRST, "auto"),
        ["sandbox", "mode"] => as_strict(&SANDBOX_LOOSEST_FIRST, "workspace"),
        ["sandbox", "network"] => (ONLY_FALSE, *value != true),
        ["web", "enabled" | "allow_private_networks"] | ["lsp", "enabled"] => (ONLY_FALSE, *value == false),
        ["mcp", "servers", _] => FREE,
        ["mcp", "servers", _, "enabled"] => (KEEPS_OFF, *value == false || *current != false),
        ["lsp", "include_warnings" | "typescript_mode" | "max_diagnostics" | "max_message_chars"] => FREE,
        ["skills", "enabled" | "scan_project" | "scan_user"] => {
            (KEEPS_OFF, *value == false || *value == true && *current != false)
        }
        // The list replaces the user's, and must not bring back what they have turned off.
        ["skills", "disabled"] => {
            let has = |name| value.as_array().is_some_and(|names| names.contains(name));
            (KEEPS_OFF, current.as_array().into_iter().flatten().all(has))
        }
        ["app", key] if MODEL_KEYS.contains(&key) => FREE,
        ["models", "profiles", name] => (OWN_PROFILE, has_profile(user, name)),
        ["models", "profiles", name, key] if MODEL_KEYS.contains(&key) => {
            (OWN_PROFILE, has_profile(user, name))
        }
        ["models", "active_main" | "active_sub"] => {
            ("to a profile that you have", value.as_str().is_some_and(|name| has_profile(user, name)))
        }
        ["prompt", "system_append"]
        | ["ui", "reasoning_display" | "verbosity" | "tool_output" | "notify" | "mouse"]
        | ["ui", "max_preview_lines" | "max_preview_chars"]
        | ["tool_output", "max_chars" | "max_lines"] => FREE,
        ["sandbox", "hide"] => ("added to yours", true),
        ["approval", "rules"] => {
            ("rules that deny or ask", value.as_array().into_iter().flatten().all(is_tightening))
        }
        _ => NEVER,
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
