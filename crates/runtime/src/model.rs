//! Which model a session talks to. It is looked for when first needed.

use std::sync::Arc;

use prill_config::{Config, Settings, Source};
use prill_protocol::{Level, Origin, Record, Setup};
use prill_providers::{Choice, ProviderError, Resolved, resolve};
use serde::{Deserialize, Serialize};

use crate::events::Events;

/// What a conversation's log says of its model.
#[derive(Serialize, Deserialize)]
pub(crate) enum Remembered {
    Asked { model: Origin, profile: Option<String> },
    Wanted { provider: Option<String>, model: Option<String> },
}

impl Remembered {
    pub(crate) fn asked(setup: &Setup) -> Self {
        Self::Asked { model: setup.model.clone(), profile: setup.profile.clone() }
    }
}

pub(crate) struct ModelSlot {
    config: Arc<Config>,
    events: Events,
    /// By flags.
    choice: Choice,
    /// By flags or, since then, by a command.
    named: Choice,
    remembered: Option<Remembered>,
    resolved: Option<Arc<Resolved>>,
}

impl ModelSlot {
    pub(crate) fn new(config: Arc<Config>, events: Events, choice: Choice) -> Self {
        Self { config, events, named: choice.clone(), choice, remembered: None, resolved: None }
    }

    pub(crate) fn with(self, resolved: Arc<Resolved>) -> Self {
        Self { resolved: Some(resolved), ..self }
    }

    /// Unless a flag names a model, a conversation stays with its own: what was told to a local
    /// model must not reach a cloud because the default has changed.
    pub(crate) fn remember(&mut self, remembered: Option<Remembered>) {
        let is_flag = |key| self.config.source(key) == Source::Flag;
        let is_named = self.choice != Choice::default()
            || ["app.provider", "app.model", "models.active_main"].into_iter().any(is_flag);
        self.remembered = remembered.filter(|_| !is_named);
        if self.remembered.is_some() {
            (self.resolved, self.named) = Default::default();
        }
    }

    pub(crate) async fn get(&mut self) -> Result<Arc<Resolved>, ProviderError> {
        let resolved = match (&self.resolved, &self.remembered) {
            (Some(resolved), _) => return Ok(resolved.clone()),
            (None, Some(remembered)) => find_again(&self.config, remembered).await.inspect_err(|_| {
                self.events
                    .notice(Level::Info, "A conversation keeps its model, unless --model names another.");
            })?,
            (None, None) => resolve(&self.config, &self.choice).await?,
        };
        Ok(self.keep(resolved))
    }

    /// On failure the session keeps the model that it had.
    pub(crate) async fn choose(&mut self, choice: Choice) -> Result<Arc<Resolved>, ProviderError> {
        let resolved = resolve(&self.config, &choice).await?;
        self.named = choice;
        Ok(self.keep(resolved))
    }

    /// Goes on with the same model under changed settings, which last for the session.
    pub(crate) async fn retune(
        &mut self,
        change: impl FnOnce(&mut Settings),
    ) -> Result<Arc<Resolved>, ProviderError> {
        let current = self.get().await?;
        let same =
            Remembered::Asked { model: current.model.endpoint().origin(), profile: current.profile.clone() };
        let mut config = Config::clone(&self.config);
        change(&mut config.settings);
        let resolved = find_again(&config, &same).await?;
        self.config = Arc::new(config);
        Ok(self.keep(Resolved { notices: Vec::new(), ..resolved }))
    }

    pub(crate) fn is_traced(&self) -> bool {
        self.config.settings.app.llm_debug_trace
    }

    /// The record of a named model that could not be asked, so that resuming does not go to another.
    pub(crate) fn wanted(&self) -> Option<Record> {
        let Choice { provider, model } = self.named.clone();
        (self.named != Choice::default()).then_some(Record::Wanted { provider, model })
    }

    fn keep(&mut self, resolved: Resolved) -> Arc<Resolved> {
        resolved.notices.iter().for_each(|text| self.events.notice(Level::Info, text));
        let endpoint = resolved.model.endpoint();
        self.events.update_status(|status| {
            status.model = Some(endpoint.origin().to_string());
            status.profile.clone_from(&resolved.profile);
            status.effort.clone_from(&endpoint.tuning.reasoning_effort);
            status.window_tokens = endpoint.abilities.context_window;
        });
        self.resolved.insert(Arc::new(resolved)).clone()
    }
}

async fn find_again(config: &Config, remembered: &Remembered) -> Result<Resolved, ProviderError> {
    let (origin, profile) = match remembered {
        Remembered::Wanted { provider, model } => {
            return resolve(config, &Choice { provider: provider.clone(), model: model.clone() }).await;
        }
        Remembered::Asked { model, profile } => (model, profile),
    };
    let (provider, id) = (Some(origin.provider.clone()), Some(origin.model.clone()));
    let choice = match profile.clone().filter(|name| config.settings.models.profiles.contains_key(name)) {
        Some(profile) => Choice { provider: None, model: Some(profile) },
        None => Choice { provider, model: id.clone() },
    };
    match resolve(config, &choice).await {
        // A server that was only discovered has no name that leads to it, but it can be discovered again.
        Err(error) if error.is_bad_settings() => {
            let found = resolve(config, &Choice { provider: None, model: id }).await;
            found.ok().filter(|found| found.model.endpoint().provider == origin.provider).ok_or(error)
        }
        found => found,
    }
}
