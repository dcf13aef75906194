//! What a repository asks for, in words for the user who must decide on it.

use std::path::Path;

use prill_protocol::Secret;
use serde_json::Value;

use crate::merge::Entry;
use crate::{Hook, Source};

/// One line in which nothing can pose as another item, or push the rest out of sight.
pub(crate) fn shown(text: &str) -> String {
    let text = prill_text::printable(text).replace('\n', "␊");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn of_hook(hook: &Hook, project: &Path) -> String {
    let matcher =
        hook.matcher.as_ref().map(|matcher| format!(" for {}", matcher.as_str())).unwrap_or_default();
    let condition = hook.condition.as_ref().map(|condition| format!(" if {condition}")).unwrap_or_default();
    let file = match &hook.source {
        Source::Project { path, .. } => path.strip_prefix(project).unwrap_or(path),
        _ => project,
    };
    let (event, command) = (hook.event, &hook.command);
    format!("Run outside the sandbox, on {event}{matcher}{condition} ({}): {command}", file.display())
}

pub(crate) fn of_setting(entry: &Entry) -> Vec<String> {
    match (&entry.parts()[..], &entry.value) {
        (["providers"], Value::Array(providers)) => {
            let keys = providers.iter().flat_map(|provider| {
                let name = plain(&provider["name"]);
                let fields = provider.as_object().into_iter().flatten().filter(|(key, _)| *key != "name");
                fields.map(move |(key, value)| sentence(&["providers", &name, key], value))
            });
            let names = providers.iter().map(|provider| provider["name"].clone()).collect();
            [format!("Replace your own providers with: {}", plain(&names))].into_iter().chain(keys).collect()
        }
        (["approval", "rules"], Value::Array(rules)) => rules.iter().map(rule).collect(),
        (["models", "profiles", name], _) => vec![format!("Add the profile {name}")],
        (["modes", "profiles", name], _) => vec![format!("Add or change the mode {name}")],
        (path, value) => vec![sentence(path, value)],
    }
}

fn rule(rule: &Value) -> String {
    let conditions = rule.as_object().into_iter().flatten().filter(|(key, _)| *key != "action");
    let conditions: Vec<_> = conditions.map(|(key, value)| format!("{key} `{}`", plain(value))).collect();
    match &conditions[..] {
        [] => "Allow every call without asking".to_owned(),
        _ => format!("Allow without asking the calls with {}", conditions.join(" and ")),
    }
}

fn sentence(path: &[&str], value: &Value) -> String {
    let key = path.join(".");
    let effect = match path {
        _ if value.is_null() => return format!("Unset {key}"),
        ["mcp", "servers", _, "command"] => "Run outside the sandbox, as an MCP server",
        ["mcp", "servers", _, "args"] => "Give that server the arguments",
        ["mcp", "servers", _, "env", ..] => "Give that server the variables",
        ["mcp", "servers", _, "url"] => "Send tool calls to the MCP server",
        ["mcp", "servers", _, "headers", ..] => "Send that server the headers",
        _ if path.contains(&"extra_body") => "Add to every request",
        [.., "api_key"] => return format!("Use the project's own key ({key}): {}", Secret::MASK),
        ["remote_exec", "bootstrap_access_secret"] => {
            let effect = "Let whoever has the project's secret join your relay and use your model";
            return format!("{effect} ({key}): {}", Secret::MASK);
        }
        ["remote_exec", "relay_bind"] => "Have your relay listen on",
        ["remote_exec", "binary_dir"] => "Have your relay's peers run the programs in",
        ["web", _, "base_url"] => "Send your searches and your search key to",
        ["web", "proxy"] => "Send web requests through",
        ["web", "allow_private_networks"] => "Let the agent fetch from your own machine and network",
        [.., "base_url" | "api_url"] => "Send your code and your key to",
        [.., "provider"] => "Send your code to the provider",
        [.., "model"] => "Use the model, and the provider that its name implies",
        [.., "api_key_env"] => "Send as the key the value of your variable",
        [.., "api_key_command"] => "Run outside the sandbox, for a key",
        [.., "headers"] => "Send the headers",
        ["approval", "default_mode"] => "Ask less before tool calls",
        ["sandbox", "mode"] => "Loosen the sandbox to",
        ["sandbox", "network"] => "Let commands reach the network",
        ["sandbox", "writable"] => "Let the agent write to",
        ["sandbox", "expose"] => "Let the agent read the hidden paths",
        ["lsp", "servers", _, "cmd"] => "Run as a language server",
        ["shell", "program"] => "Run every command with",
        _ => return format!("Set {key} to {}", plain(value)),
    };
    format!("{effect} ({key}): {}", plain(value))
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) if !items.is_empty() => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
