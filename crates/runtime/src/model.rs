//! Which model a session talks to. It is looked for when first needed.

use std::sync::Arc;

use prill_config::{Config, Source};
use prill_protocol::{Level, Setup};
use prill_providers::{Choice, ProviderError, Resolved, resolve};

use crate::recorder::Events;

pub(crate) struct ModelSlot {
    config: Arc<Config>,
    events: Events,
    choice: Choice,
    /// How a resumed conversation was last answered.
    remembered: Option<Setup>,
    resolved: Option<Arc<Resolved>>,
}

impl ModelSlot {
    pub(crate) fn new(config: Arc<Config>, events: Events, choice: Choice) -> Self {
        Self { config, events, choice, remembered: None, resolved: None }
    }

    /// Unless a flag names a model, a conversation stays with its own: what was told to a local
    /// model must not reach a cloud because the default has changed.
    pub(crate) fn remember(&mut self, setup: Option<Setup>) {
        let is_flag = |key| self.config.source(key) == Source::Flag;
        let is_named = self.choice != Choice::default()
            || ["app.provider", "app.model", "models.active_main"].into_iter().any(is_flag);
        self.remembered = setup.filter(|_| !is_named);
    }

    pub(crate) async fn get(&mut self) -> Result<Arc<Resolved>, ProviderError> {
        let resolved = match (&self.resolved, &self.remembered) {
            (Some(resolved), _) => return Ok(resolved.clone()),
            (None, Some(setup)) => self.find_again(setup).await?,
            (None, None) => resolve(&self.config, &self.choice).await?,
        };
        Ok(self.keep(resolved))
    }

    /// On failure the session keeps the model that it had.
    pub(crate) async fn choose(&mut self, name: String) -> Result<Arc<Resolved>, ProviderError> {
        let resolved = resolve(&self.config, &Choice { provider: None, model: Some(name) }).await?;
        Ok(self.keep(resolved))
    }

    async fn find_again(&self, setup: &Setup) -> Result<Resolved, ProviderError> {
        let (provider, id) = (Some(setup.model.provider.clone()), Some(setup.model.model.clone()));
        let choice = match setup
            .profile
            .clone()
            .filter(|name| self.config.settings.models.profiles.contains_key(name))
        {
            Some(profile) => Choice { provider: None, model: Some(profile) },
            None => Choice { provider, model: id.clone() },
        };
        let error = match resolve(&self.config, &choice).await {
            Err(error) if error.is_bad_settings() => error,
            found => return found,
        };
        // A server that was only discovered has no name that leads to it, but it can be discovered again.
        match resolve(&self.config, &Choice { provider: None, model: id }).await {
            Ok(found) if found.model.endpoint().provider == setup.model.provider => Ok(found),
            _ => {
                let text = format!("This conversation was with {}; --model names another.", setup.model);
                self.events.notice(Level::Info, text);
                Err(error)
            }
        }
    }

    fn keep(&mut self, resolved: Resolved) -> Arc<Resolved> {
        resolved.notices.iter().for_each(|text| self.events.notice(Level::Info, text));
        self.resolved.insert(Arc::new(resolved)).clone()
    }
}
