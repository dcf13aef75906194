//! From a contender's model to an endpoint with its key, on the machine that runs the trial.

use prill_bench::{BenchError, Result};
use prill_config::{Config, Severity};
use prill_llm::Endpoint;
use prill_providers::Choice;
use serde_json::json;

use crate::spec::hash;
use crate::{Agent, Contender, ModelRef, Trials};

/// The sections of a contender's settings that shape its requests, and so are needed outside the seal.
const OF_THE_MODEL: [&str; 2] = ["app", "retry"];

pub struct Found {
    pub model: ModelRef,
    pub endpoint: Endpoint,
    pub notices: Vec<String>,
}

impl Trials {
    /// What a name on the command line means here.
    pub(crate) async fn find_model(&self, contender: &Contender, choice: Choice) -> Result<Found> {
        let config = self.config_for(contender)?;
        let is_profile =
            |name: &String| choice.provider.is_none() && config.settings.models.profiles.contains_key(name);
        let profile = choice.model.clone().filter(is_profile);
        let resolved = prill_providers::resolve(&config, &choice).await?;
        let endpoint = resolved.model.endpoint().clone();
        let Endpoint { provider, model: id, tuning, is_lean, abilities, .. } = &endpoint;
        // What is unset is left out, so that a release with more options still finds today's trials.
        let mut tuning = json!(tuning);
        tuning.as_object_mut().into_iter().for_each(|options| options.retain(|_, value| !value.is_null()));
        // Another agent samples and prompts as it likes.
        let own = (contender.agent == Agent::Prill).then(|| json!([tuning, is_lean, abilities.tool_calls]));
        let model = ModelRef {
            tuning: hash(json!([profile, own])),
            name: profile.unwrap_or_else(|| format!("{provider}/{id}")),
            provider: provider.clone(),
            id: id.clone(),
        };
        Ok(Found { model, endpoint, notices: resolved.notices })
    }

    /// The model that was planned, and no other: its scores go under its name.
    pub(crate) async fn endpoint(&self, contender: &Contender, wanted: &ModelRef) -> Result<Endpoint> {
        let choice = |provider: Option<&String>, model: &String| Choice {
            provider: provider.cloned(),
            model: Some(model.clone()),
        };
        let choices = match wanted.name == wanted.to_string() {
            // A server that was only discovered cannot always be asked for by its kind.
            true => vec![choice(Some(&wanted.provider), &wanted.id), choice(None, &wanted.id)],
            false => vec![choice(None, &wanted.name)],
        };
        let mut first_error = None;
        for choice in choices {
            match self.find_model(contender, choice).await {
                Ok(found) if found.model == *wanted => return Ok(found.endpoint),
                other => first_error = first_error.or(Some(other.err())),
            }
        }
        Err(first_error.flatten().unwrap_or_else(|| {
            BenchError::Failed(format!(
                "{} is not set up here as it was when the run began; give it the same settings, or start again.",
                wanted.name
            ))
        }))
    }

    fn config_for(&self, contender: &Contender) -> Result<Config> {
        let section = |name: &'static str| {
            let keys = contender.settings.get(name).and_then(|keys| keys.as_object()).into_iter().flatten();
            let keys = keys.filter(move |(key, _)| !crate::settings::is_outer(&format!("{name}.{key}")));
            keys.map(move |(key, value)| format!("{name}.{key}={value}"))
        };
        let overrides: Vec<String> = OF_THE_MODEL.into_iter().flat_map(section).collect();
        let (bench, problems) = if overrides.is_empty() {
            (self.bench.clone(), Vec::new())
        } else {
            self.bench.overridden(overrides)
        };
        if let Some(problem) = problems.iter().find(|problem| problem.severity == Severity::Error) {
            return Err(BenchError::Invalid(problem.to_string()));
        }
        let mut config = bench.config().clone();
        config.settings.models.fallbacks.clear();
        Ok(config)
    }
}
