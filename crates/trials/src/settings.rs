//! A contender's own settings: read like any others, and kept as how they differ from the defaults.

use std::path::PathBuf;

use prill_config::{LoadOptions, Settings};
use prill_protocol::Secret;
use serde_json::{Map, Value, json};

use crate::Agent;

/// They say where the model is and how to get in, which stays outside the seal.
const OF_THE_CONNECTION: [&str; 8] = [
    "providers",
    "models",
    "app.provider",
    "app.base_url",
    "app.api_key",
    "app.api_key_env",
    "app.api_key_command",
    "app.request_mode",
];
/// They mean nothing to a prill that works alone in a seal.
const IDLE: [&str; 8] = ["bench", "discovery", "sandbox", "ui", "cli", "hooks", "app.model", "app.max_cost"];
/// All that reaches another agent. It samples, prompts and stops as it likes.
const OF_ANY_AGENT: [&str; 3] = ["app.price", "app.max_tokens", "app.max_context_tokens"];

/// Whether a dotted key, or a `KEY=VALUE`, is for the prill that runs the trials and not for a contender.
pub fn is_outer(assignment: &str) -> bool {
    is_among(&OF_THE_CONNECTION, assignment) || is_among(&IDLE, assignment)
}

/// Whether a dotted key, or a `KEY=VALUE`, has an effect on this agent.
pub fn reaches(agent: &Agent, assignment: &str) -> bool {
    match agent {
        Agent::Prill => !is_outer(assignment),
        Agent::Command(_) => is_among(&OF_ANY_AGENT, assignment),
        Agent::Reference | Agent::Nothing => false,
    }
}

/// A key that would make a new contender of the same one.
pub fn key_without_effect(agent: &Agent, tree: &Map<String, Value>) -> Option<String> {
    let mut keys = tree.iter().flat_map(|(section, keys)| {
        keys.as_object().into_iter().flatten().map(move |(key, _)| format!("{section}.{key}"))
    });
    keys.find(|key| !reaches(agent, key))
}

fn is_among(keys: &[&str], assignment: &str) -> bool {
    let key = assignment.split('=').next().unwrap_or_default().trim();
    keys.iter()
        .filter_map(|start| key.strip_prefix(start))
        .any(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub struct Own {
    pub tree: Map<String, Value>,
    /// `app.model`, which is no part of the tree.
    pub model: Option<String>,
}

/// The error is the end of a sentence. A misspelt key is one too: the run would measure nothing.
pub fn read(config_file: Option<PathBuf>, overrides: Vec<String>) -> Result<Own, String> {
    let nowhere =
        tempfile::tempdir().map_err(|error| format!("no temporary folder can be made ({error})"))?;
    let env = [("PRILL_HOME", nowhere.path().to_string_lossy())].into_iter().collect();
    let (config, problems) =
        prill_config::load(&LoadOptions { cwd: "/".into(), env, config_file, overrides });
    if let Some(problem) = problems.first() {
        return Err(problem.to_string().trim_end_matches('.').to_owned());
    }
    if !config.hooks.is_empty() {
        return Err("its settings have hooks, whose scripts are not in the seal; take them out".into());
    }
    let mut tree = difference(&json!(config.settings), &json!(Settings::default())).unwrap_or(json!({}));
    let pointer = |key: &str| format!("/{}", key.replace('.', "/"));
    if let Some(key) = OF_THE_CONNECTION.iter().find(|key| tree.pointer(&pointer(key)).is_some()) {
        return Err(format!(
            "its settings cannot hold `{key}`; put that in a profile of yours, and name it as the model"
        ));
    }
    for key in IDLE {
        let (section, name) =
            key.rsplit_once('.').map_or((String::new(), key), |(it, name)| (pointer(it), name));
        tree.pointer_mut(&section).and_then(Value::as_object_mut).map(|keys| keys.shift_remove(name));
    }
    if tree.to_string().contains(Secret::MASK) {
        return Err("its settings hold a secret, which must stay outside the seal; take it out".into());
    }
    let mut tree = tree.as_object().cloned().unwrap_or_default();
    tree.retain(|_, section| *section != json!({}));
    Ok(Own { tree, model: config.settings.app.model.model })
}

fn difference(own: &Value, usual: &Value) -> Option<Value> {
    match own {
        _ if own == usual => None,
        Value::Object(keys) => {
            let differing =
                keys.iter().filter_map(|(key, own)| Some((key.clone(), difference(own, &usual[key])?)));
            Some(Value::Object(differing.collect()))
        }
        _ => Some(own.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_agent_takes_only_the_settings_that_reach_it() {
        let rival = Agent::Command(Box::default());
        let idle_key =
            |agent, set: &str| key_without_effect(agent, &read(None, vec![set.into()]).unwrap().tree);
        for set in ["app.temperature=0.5", "app.max_rounds=3", "shell.timeout_seconds=9"] {
            assert_eq!(idle_key(&rival, set).as_deref(), set.split('=').next());
            assert_eq!(idle_key(&Agent::Prill, set), None);
        }
        for set in ["app.max_tokens=9", "app.price={input: 1, output: 2}"] {
            assert!(reaches(&rival, set) && idle_key(&rival, set).is_none());
            assert!(idle_key(&Agent::Nothing, set).is_some());
        }
    }
}
