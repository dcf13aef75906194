//! Making a contender the project's default.

use std::path::PathBuf;

use prill_bench::{Bench, BenchError, Result};
use prill_config::{Config, ModelSettings, Source, TrustState, edit};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Kind, Pick};
use crate::{Contender, Instructions, ModelRef};

/// The profile that holds a model which has none of its own.
const PROFILE: &str = "picked";
const TUNING: &str = include_str!("../../data/tuning-keys.txt");

type Change = (Vec<String>, Value);

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Adopted {
    pub file: PathBuf,
    /// Each as `key: value`.
    pub changes: Vec<String>,
    /// Whether the next `prill` here uses it. If not, a warning says why.
    pub is_in_effect: bool,
    pub warnings: Vec<String>,
}

/// Whether a setting only changes how the agent thinks, and cannot run, redirect, read or allow anything.
pub fn only_tunes(dotted_key: &str) -> bool {
    let is_under =
        |key: &str| dotted_key.strip_prefix(key).is_some_and(|it| it.is_empty() || it.starts_with('.'));
    TUNING.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).any(is_under)
}

/// Results may have come with the repository, so a setting that does more than tune is written without
/// trust, and holds once the user has reviewed it.
pub fn adopt(bench: &Bench, pick: &Pick) -> Result<Adopted> {
    let chosen = pick.chosen.as_ref();
    let chosen =
        chosen.ok_or_else(|| BenchError::Invalid("Nothing was written, since there is no pick.".into()))?;
    let (Kind::Prill, Some(model)) = (chosen.kind, &chosen.contender.model) else {
        return Err(BenchError::Invalid(format!(
            "Nothing was written, since {} is another agent; add --prill-only to adopt prill's own pick.",
            chosen.label
        )));
    };
    let config = bench.config();
    let (profile, mut tuning) = choice_of(config, model);
    let mut reviewed = Vec::new();
    for (key, value) in leaves(Vec::new(), &Value::Object(chosen.contender.settings.clone())) {
        let list = if only_tunes(&key.join(".")) { &mut tuning } else { &mut reviewed };
        list.push((in_profile(key, &profile), value));
    }

    let refused = |error: edit::EditError| BenchError::Failed(error.to_string());
    let mut file = PathBuf::new();
    for (key, value) in &tuning {
        file = config.set_in_project(&parts(key), value).map_err(refused)?;
    }
    for (key, value) in &reviewed {
        edit::set(&file, &parts(key), value).map_err(refused)?;
    }
    let now = bench.reloaded().0;
    let obstacle = obstacle(now.config(), &profile, model);
    let differences = [untried(now.config(), &tuning), instructions(&chosen.contender)];
    let shown = |(key, value): &Change| format!("{}: {value}", key.join("."));
    Ok(Adopted {
        file,
        changes: tuning.iter().chain(&reviewed).map(shown).collect(),
        is_in_effect: obstacle.is_none(),
        warnings: obstacle.into_iter().chain(differences.into_iter().flatten()).collect(),
    })
}

fn parts(key: &[String]) -> Vec<&str> {
    key.iter().map(String::as_str).collect()
}

fn change(key: &[&str], value: Value) -> Change {
    (key.iter().map(|part| (*part).to_owned()).collect(), value)
}

/// The profile to use, and the changes after which `prill` goes where `prill -m MODEL` went.
/// A profile is used since `app.model` would lose to any profile, and to a variable such as `OPENAI_MODEL`.
fn choice_of(config: &Config, model: &ModelRef) -> (String, Vec<Change>) {
    let models = &config.settings.models;
    let activate = |name: &str| change(&["models", "active_main"], json!(name));
    if models.profiles.contains_key(&model.name) && may_be(&config.model_settings(Some(&model.name)), model) {
        return (model.name.clone(), vec![activate(&model.name)]);
    }
    // The profile in use lent the trial its URL and key, which cannot be copied into a repository.
    let lender = models.active_main.as_ref().or(models.profiles.keys().next()).filter(|name| {
        let has_connection =
            models.profiles.get(*name).is_some_and(|own| own.base_url.is_some() || has_key(own));
        let settings = config.model_settings(Some(name));
        has_connection && named(&settings).or(implied(&settings)) == Some(&model.provider)
    });
    let settings = config.model_settings(lender.map(String::as_str));
    // Naming a provider that was only implied would drop its key.
    let own = match implied(&settings).filter(|provider| *provider == model.provider) {
        Some(_) if settings.base_url.is_some() => json!({ "model": model.id }),
        Some(_) => json!({ "model": model.to_string() }),
        None if was_discovered(config, model) => json!({ "model": model.id }),
        None => json!({ "provider": model.provider, "model": model.id }),
    };
    let name = lender.map_or(PROFILE, String::as_str);
    let at = ["models", "profiles", name];
    let mut changes = vec![match lender {
        Some(_) => change(&[&at[..], &["model"]].concat(), own["model"].clone()),
        None => change(&at, own),
    }];
    if settings.price.is_some() && !may_be(&settings, model) {
        let is_profiles = lender.is_some_and(|name| models.profiles[name].price.is_some());
        changes
            .push(change(&[if is_profiles { &at[..] } else { &["app"] }, &["price"]].concat(), Value::Null));
    }
    changes.push(activate(name));
    (name.to_owned(), changes)
}

/// A server of no known kind that was found running is reached by its model's id alone.
fn was_discovered(config: &Config, model: &ModelRef) -> bool {
    model.provider == "compatible"
        && prill_providers::provider(config, &model.provider).is_ok_and(|it| it.url.is_none())
}

fn may_be(settings: &ModelSettings, model: &ModelRef) -> bool {
    settings.model.as_ref().is_none_or(|id| *id == model.id || *id == model.to_string())
}

fn has_key(settings: &ModelSettings) -> bool {
    settings.api_key.is_some() || settings.api_key_env.is_some() || settings.api_key_command.is_some()
}

fn named(settings: &ModelSettings) -> Option<&str> {
    settings.provider.as_deref().filter(|name| !name.eq_ignore_ascii_case("openai-compatible"))
}

/// The provider of settings that have a URL or a key, and name none.
fn implied(settings: &ModelSettings) -> Option<&str> {
    let prefix = settings.model.as_deref().and_then(|name| name.split_once('/'));
    match (named(settings), &settings.base_url) {
        (Some(_), _) => None,
        (None, Some(_)) => Some("compatible"),
        (None, None) => has_key(settings).then(|| prefix.map_or("openai", |(provider, _)| provider)),
    }
}

fn leaves(key: Vec<String>, value: &Value) -> Vec<Change> {
    let Value::Object(map) = value else { return vec![(key, value.clone())] };
    map.iter()
        .flat_map(|(part, value)| leaves([&key[..], std::slice::from_ref(part)].concat(), value))
        .collect()
}

/// What `app` says of the model would lose to a profile, so it goes into the profile.
fn in_profile(key: Vec<String>, profile: &str) -> Vec<String> {
    match parts(&key)[..] {
        ["app", own, ..] if json!(ModelSettings::default()).get(own).is_some() => {
            change(&[&["models", "profiles", profile], &parts(&key)[1..]].concat(), Value::Null).0
        }
        _ => key,
    }
}

/// Why the next `prill` would not use it.
fn obstacle(config: &Config, profile: &str, model: &ModelRef) -> Option<String> {
    if matches!(config.trust_on_disk(), TrustState::Untrusted | TrustState::Changed) {
        return Some("It holds once you have reviewed the project's settings with `prill trust`.".to_owned());
    }
    let settings = config.model_settings(Some(profile));
    let is_forced = |provider: &str| {
        provider != model.provider
            && matches!(config.model_source(Some(profile), "provider"), Source::Environment { .. })
    };
    let winner = if config.settings.models.active_main.as_deref() != Some(profile) {
        config.source("models.active_main")
    } else if named(&settings).is_some_and(is_forced) {
        config.model_source(Some(profile), "provider")
    } else {
        return None;
    };
    Some(format!("Another setting wins over it ({winner}); remove that one."))
}

/// Of the project's settings, only those of the model reach a trial. The rest may be left from another pick.
fn untried(config: &Config, written: &[Change]) -> Option<String> {
    let is_of_the_model = |key: &Vec<String>| key[0] == "retry" || in_profile(key.clone(), PROFILE) != *key;
    let keys = leaves(Vec::new(), &json!(config.settings)).into_iter().map(|(key, _)| key);
    let keys = keys.filter(|key| !is_of_the_model(key) && written.iter().all(|(own, _)| own != key));
    let is_projects = |key: &String| only_tunes(key) && matches!(config.source(key), Source::Project { .. });
    let keys = Vec::from_iter(keys.map(|key| key.join(".")).filter(is_projects)).join(", ");
    (!keys.is_empty()).then(|| format!("The project also sets {keys}, which the pick was tried without."))
}

fn instructions(contender: &Contender) -> Option<String> {
    let how = match contender.instructions {
        Instructions::Repository => return None,
        Instructions::None => "without AGENTS.md; remove",
        Instructions::Text(_) => "with another AGENTS.md; replace",
    };
    Some(format!("It was tried {how} yours to match, since prill leaves that file to you."))
}
