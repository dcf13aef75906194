//! The few settings that the page may change. None of them is a path, a URL, a variable or a command.

use axum::Json;
use prill_bench::Bench;
use prill_config::{BenchSettings, TrustState, edit};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::refusal::{Refusal, Reply, Sent};
use crate::state::App;

const MAX_TOKENS: u64 = 1_000_000;
const MAX_CONCURRENCY: usize = 1024;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Defaults {
    judge: Option<String>,
    generation_model: Option<String>,
    temperature: Option<f64>,
    max_tokens: u64,
    concurrency: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Settings {
    defaults: Defaults,
    models: Vec<String>,
    thinking: Option<u64>,
    file: String,
    results: String,
    /// A `./config.yml` that does not hold, because it is not trusted.
    ignored: Option<String>,
}

impl Defaults {
    fn of(settings: &BenchSettings) -> Self {
        let named = |name: &Option<String>| name.clone().filter(|name| !name.trim().is_empty());
        Self {
            judge: named(&settings.judge.model),
            generation_model: named(&settings.generation_model),
            temperature: settings.temperature,
            max_tokens: settings.max_tokens,
            concurrency: settings.concurrency,
        }
    }

    /// A new judge replaces the whole section, since the old one's URL and key are not its own.
    fn entries(&self) -> [(&'static str, Value); 5] {
        [
            ("judge", json!({ "model": self.judge })),
            ("generation_model", json!(self.generation_model)),
            ("temperature", json!(self.temperature)),
            ("max_tokens", json!(self.max_tokens)),
            ("concurrency", json!(self.concurrency)),
        ]
    }

    fn check(&self) -> Result<(), Refusal> {
        let fault = if self.temperature.is_some_and(|value| !(0.0..=2.0).contains(&value)) {
            "The temperature must be from 0 to 2.".to_owned()
        } else if !(1..=MAX_TOKENS).contains(&self.max_tokens) {
            format!("The longest answer must be from 1 to {MAX_TOKENS} tokens.")
        } else if self.concurrency.is_some_and(|value| !(1..=MAX_CONCURRENCY).contains(&value)) {
            format!("The requests at once must be from 1 to {MAX_CONCURRENCY}.")
        } else {
            return Ok(());
        };
        Err(Refusal::invalid(fault))
    }
}

pub(crate) async fn read(app: App) -> Reply<Settings> {
    let bench = app.bench().await?;
    let settings = &bench.config().settings.bench;
    let untrusted = bench.found_file().filter(|found| found.trust.state != TrustState::Trusted);
    Ok(Json(Settings {
        defaults: Defaults::of(settings),
        models: settings.models.clone(),
        thinking: settings.thinking,
        file: bench.settings_file().path.display().to_string(),
        ignored: untrusted.map(|found| found.path.display().to_string()),
        results: bench.results_dir().display().to_string(),
    }))
}

pub(crate) async fn change(app: App, Sent(wanted): Sent<Defaults>) -> Reply {
    wanted.check()?;
    let change = move |bench: &Bench| {
        let old = Defaults::of(&bench.config().settings.bench).entries();
        let section: &[&str] = if bench.settings_file().is_flat { &[] } else { &["bench"] };
        for (key, value) in wanted.entries().iter().filter(|entry| !old.contains(entry)) {
            write(bench, &[section, &[key]].concat(), value)?;
        }
        let (bench, _) = bench.reloaded();
        let now = Defaults::of(&bench.config().settings.bench).entries();
        wanted.entries().iter().find(|entry| !now.contains(entry)).map_or(Ok(()), |(key, _)| {
            let source = bench.config().source(&format!("bench.{key}"));
            Err(Refusal::conflict(format!(
                "`{key}` was saved, but another wins ({source}); change it there."
            )))
        })
    };
    app.edit(change).await.map(Json)
}

pub(crate) fn write(bench: &Bench, key: &[&str], value: &Value) -> Result<(), Refusal> {
    edit::set(&bench.settings_file().path, key, value).map_err(Refusal::failed)?;
    Ok(bench.keep_trust()?)
}
