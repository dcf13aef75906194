//! From a name to a model that is tuned for the bench.

use std::sync::Arc;

use prill_config::{Config, ProviderSettings};
use prill_llm::{Delta, Endpoint, LlmError, Model, Request, WireKind};
use prill_protocol::{AssistantMessage, Message, ToolSpec};
use prill_providers::Choice;
use serde::{Deserialize, Serialize};

use crate::{BenchError, Result};

/// cupel's variables for the server of a model that no provider lists.
const GENERAL_URL: &str = "LLM_API_URL";
const GENERAL_KEY: &str = "LLM_API_KEY";
const NO_KEY: &str = "no-key";
const CLOUD_CONCURRENCY: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelChoice {
    /// A profile, `provider/model` or a model id. With either of the next two it is a model id.
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// A server that is not a provider, such as a discovered one. It gets no stored key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_url: Option<String>,
    /// For `api_url`. It is never read from a page or a run's file.
    #[serde(skip)]
    pub api_key_env: Option<String>,
}

impl ModelChoice {
    /// An empty name is the agent's model.
    pub fn named(model: impl Into<String>) -> Self {
        Self { model: model.into(), ..Self::default() }
    }
}

/// What the bench sets, over the model's own settings.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sampling {
    pub temperature: Option<f64>,
    pub max_tokens: u64,
    pub thinking: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Speaker {
    model: Arc<dyn Model>,
    pub choice: ModelChoice,
    pub profile: Option<String>,
    pub concurrency: usize,
}

impl Speaker {
    pub async fn find(
        config: &Config,
        choice: &ModelChoice,
        sampling: Sampling,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let choice = &placed(config, choice).await?;
        let mut config = config.clone();
        // Another model's answer must never be scored under this one's name.
        config.settings.models.fallbacks.clear();
        let provider = provider_for(&mut config, choice);
        let model = Some(choice.model.clone()).filter(|name| !name.is_empty());
        let found = prill_providers::resolve(&config, &Choice { provider, model }).await?;
        warnings.extend(found.notices);

        let mut endpoint = Endpoint { is_lean: false, ..found.model.endpoint().clone() };
        // Whether it takes pictures is often unknown, so it gets to refuse them itself.
        endpoint.abilities.vision |= config.model_settings(found.profile.as_deref()).support_modal.is_none();
        let tuning = &mut endpoint.tuning;
        let limit = endpoint.abilities.max_output_tokens.unwrap_or(u64::MAX);
        (tuning.temperature, tuning.max_tokens) =
            (sampling.temperature, Some(sampling.max_tokens.min(limit)));
        let profile = found.profile.filter(|profile| *profile == choice.model);
        // How the agent's model thinks is no part of a run, unless its profile was asked for.
        if sampling.thinking.is_some() || profile.is_none() {
            (tuning.reasoning_effort, tuning.thinking_enabled) = (None, None);
            tuning.thinking_budget = sampling.thinking;
        }
        let usual = if endpoint.is_local { 1 } else { CLOUD_CONCURRENCY };
        let concurrency = config.settings.bench.concurrency.unwrap_or(usual);
        Ok(Self { model: prill_llm::connect(endpoint), choice: choice.clone(), profile, concurrency })
    }

    pub fn endpoint(&self) -> &Endpoint {
        self.model.endpoint()
    }

    pub fn name(&self) -> &str {
        &self.endpoint().model
    }

    /// The whole URL, as cupel records it. A query may hold a key, so it is left out.
    pub fn url(&self) -> String {
        let Endpoint { base_url, wire, .. } = self.endpoint();
        let path = match wire {
            WireKind::Chat => "/chat/completions",
            WireKind::Messages => "/messages",
            WireKind::Responses => "/responses",
            WireKind::Ollama => "/api/chat",
            _ => "",
        };
        format!("{}{path}", base_url.split('?').next().unwrap_or_default())
    }

    /// The same model with nothing remembered of what it has refused.
    pub fn afresh(&self, change: impl FnOnce(&mut Endpoint)) -> Self {
        let mut endpoint = self.endpoint().clone();
        change(&mut endpoint);
        Self { model: prill_llm::connect(endpoint), ..self.clone() }
    }

    pub async fn reply(
        &self,
        system: &str,
        tools: &[ToolSpec],
        messages: &[Message],
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<AssistantMessage, LlmError> {
        self.model.reply(Request { system, tools, messages, cache_key: "" }, on_delta).await
    }
}

pub(crate) fn holds_a_key(config: &Config, variable: &str) -> bool {
    variable == GENERAL_KEY
        || config.settings.bench.judge.api_key_env.as_deref() == Some(variable)
        || prill_providers::is_key_variable(config, variable)
}

/// cupel means a local model by a bare id, so that must not go to a cloud only because a key is set.
async fn placed(config: &Config, choice: &ModelChoice) -> Result<ModelChoice> {
    if choice.api_url.is_some() || config.env.get(GENERAL_URL).is_some() || !is_unclaimed(config, choice) {
        return Ok(choice.clone());
    }
    let (name, usual) = (&choice.model, Choice { provider: None, model: Some(choice.model.clone()) });
    let refusal = match prill_providers::resolve(config, &usual).await {
        Ok(found) => {
            let Endpoint { provider, price, .. } = found.model.endpoint();
            let is_hosted = prill_providers::provider(config, provider).is_ok_and(|it| it.needs_key);
            if !is_hosted || price.is_some() {
                return Ok(choice.clone());
            }
            BenchError::Invalid(format!(
                "No local server has {name}, and {provider} is not known to; start its server, or write {provider}/{name} to send it there."
            ))
        }
        Err(error) => error.into(),
    };
    let servers = prill_providers::discover(config).await;
    if let Some(server) = servers.iter().find(|server| server.models.iter().any(|model| model.id == *name)) {
        return Ok(ModelChoice { api_url: Some(server.url.clone()), ..choice.clone() });
    }
    Err(match servers.iter().find(|server| server.needs_key) {
        None => refusal,
        Some(locked) => BenchError::Invalid(format!(
            "{refusal} The server at {} may have it, but wants a key; list it under `providers`, with its `api_url`, `api_key_env` and `models`.",
            locked.url
        )),
    })
}

/// The provider that a choice names. For a bare URL, one is added to `config`.
fn provider_for(config: &mut Config, choice: &ModelChoice) -> Option<String> {
    let general_url = config.env.get(GENERAL_URL);
    let url = choice.api_url.as_deref().or(general_url.filter(|_| is_unclaimed(config, choice)));
    let Some(url) = url else { return choice.provider.clone() };
    let is_there =
        |own: Option<&str>| own.is_some_and(|own| own.trim_end_matches('/') == url.trim_end_matches('/'));
    let providers = &config.settings.providers;
    if choice.api_key_env.is_none()
        && let Some(own) = providers.iter().find(|provider| is_there(provider.api_url.as_deref()))
    {
        return Some(own.name.clone());
    }
    let has_general_key =
        is_there(general_url) && config.env.get(GENERAL_KEY).is_some_and(|key| key != NO_KEY);
    let api_key_env = choice.api_key_env.clone().or_else(|| has_general_key.then(|| GENERAL_KEY.to_owned()));
    // Messages name it. No real provider has such a name, so it gets no provider's key.
    let authority = url.split_once("://").map_or(url, |(_, rest)| rest).split(['/', '?']).next();
    let name =
        format!("the server at {}", authority.and_then(|it| it.rsplit('@').next()).unwrap_or_default());
    let entry = ProviderSettings {
        name: name.clone(),
        api_url: Some(url.to_owned()),
        api_key_env,
        ..Default::default()
    };
    config.settings.providers.push(entry);
    Some(name)
}

fn is_unclaimed(config: &Config, choice: &ModelChoice) -> bool {
    let (name, settings) = (&choice.model, &config.settings);
    let is_set_up =
        |(prefix, _)| prill_providers::provider(config, prefix).is_ok_and(|it| it.is_set_up || it.is_local);
    !(name.is_empty()
        || choice.provider.is_some()
        || settings.models.profiles.contains_key(name)
        || settings.providers.iter().any(|provider| provider.models.contains(name))
        || name.split_once('/').is_some_and(is_set_up))
}
