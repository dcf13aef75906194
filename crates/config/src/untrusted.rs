//! What a repository's own settings may do: nothing that runs, redirects, reads or loosens anything.

use indexmap::IndexSet;
use serde_json::Value;

use crate::merge::Entry;
use crate::{Problem, Severity, redact};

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

/// The entries that may take effect over `user`, the tree of the user's own settings.
pub(crate) fn filter(mut layer: Vec<Entry>, user: &Value, problems: &mut Vec<Problem>) -> Vec<Entry> {
    layer.retain(|entry| entry.is_active);
    let (allowed, mut ignored): (Vec<_>, Vec<_>) =
        layer.into_iter().partition(|entry| is_allowed(entry, user));
    ignored.retain(|entry| entry.value != *current(entry, user));
    if let Some(first) = ignored.first() {
        let keys: IndexSet<_> = ignored.iter().map(|entry| redact::dotted(&shown_key(entry, user))).collect();
        let message = format!(
            "ignored {}, which a project's file may not set or loosen; if you trust the file, `--config` applies it in full",
            redact::names(keys.into_iter())
        );
        problems.push(Problem::at(Severity::Warning, &first.source, &message));
    }
    allowed
}

fn current<'a>(entry: &Entry, user: &'a Value) -> &'a Value {
    entry.path.iter().fold(user, |tree, part| &tree[part])
}

/// A new profile could take the name of a model that the user asks for, and send it elsewhere.
fn has_profile(user: &Value, name: &str) -> bool {
    user["models"]["profiles"].get(name).is_some()
}

fn is_allowed(entry: &Entry, user: &Value) -> bool {
    let (value, current) = (&entry.value, current(entry, user));
    match entry.parts()[..] {
        ["app", "max_rounds" | "max_cost"] => {
            value.as_f64().is_some_and(|cap| current.as_f64().is_none_or(|current| cap <= current))
        }
        ["approval", "default_mode"] => {
            let rank = |mode: &Value| {
                APPROVAL_LOOSEST_FIRST.iter().position(|known| *known == mode.as_str().unwrap_or("auto"))
            };
            rank(value) >= rank(current)
        }
        ["app", key] => MODEL_KEYS.contains(&key),
        ["models", "profiles", name] => has_profile(user, name),
        ["models", "profiles", name, key] => has_profile(user, name) && MODEL_KEYS.contains(&key),
        ["models", "active_main"] => value.as_str().is_some_and(|name| has_profile(user, name)),
        ["prompt", "system_append"]
        | ["ui", "reasoning_display"]
        | ["tool_output", "max_chars" | "max_lines"] => true,
        _ => false,
    }
}

/// A whole profile, price or body is named once.
fn shown_key<'a>(entry: &'a Entry, user: &Value) -> Vec<&'a str> {
    let mut parts = entry.parts();
    parts.truncate(match parts[..] {
        ["models", "profiles", name, ..] if has_profile(user, name) => 4,
        ["app", ..] => 2,
        _ => 3,
    });
    parts
}
