//! What the flags and settings name: a provider, a model, and the settings that hold for them.

use std::borrow::Cow;

use prill_config::{Config, Connection, ModelSettings, Source, TrustState};

use crate::address::first_set;
use crate::directory::Directory;
use crate::provider::{BUILT_IN, COMPATIBLE, Kind, OPENAI, Provider};
use crate::{ProviderError, registry};

/// The `--provider` and `--model` flags.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choice {
    pub provider: Option<String>,
    /// A profile, `provider/model` or a model id. With a provider it is always a model id.
    pub model: Option<String>,
}

impl Choice {
    /// A profile that is asked for by name keeps its provider, whatever DEFAULT_PROVIDER says.
    pub(crate) fn over<'a>(&self, config: &'a Config) -> Cow<'a, Config> {
        let name = given(&self.model).filter(|_| given(&self.provider).is_none());
        let own = name.and_then(|name| config.settings.models.profiles.get(name)?.provider.clone());
        let is_overruled = own.is_some()
            && own != config.settings.app.model.provider
            && matches!(config.source("app.provider"), Source::Environment { .. });
        if !is_overruled {
            return Cow::Borrowed(config);
        }
        let mut config = config.clone();
        let app = &mut config.settings.app.model;
        (app.api_key, app.api_key_env, app.api_key_command) = (None, None, None);
        (app.provider, app.model, app.base_url, app.request_mode) = (own, None, None, None);
        Cow::Owned(config)
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Target {
    /// `None` for whichever local server answers.
    pub provider: Option<Provider>,
    /// `None` for the provider's default.
    pub model: Option<String>,
    /// An untrusted project's file named it, so it has no say in where requests go.
    pub model_is_projects: bool,
    pub profile: Option<String>,
    pub settings: ModelSettings,
    /// The user tied the settings' URL to this provider, so its key may go there.
    pub url_is_the_providers: bool,
    /// A name such as `google/gemma-3` whose provider is not set up, so that it may be a model id.
    pub unsplit: Option<String>,
    pub notices: Vec<String>,
}

pub(crate) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl Target {
    pub fn of(directory: &Directory, choice: &Choice) -> Result<Self, ProviderError> {
        let models = &directory.config.settings.models;
        let (provider, name) = (given(&choice.provider), given(&choice.model));
        let chosen_profile = name.filter(|name| provider.is_none() && models.profiles.contains_key(*name));
        let profile = chosen_profile.or(active_profile(directory.config));
        if let Some(name) = profile.filter(|name| !models.profiles.contains_key(*name)) {
            return Err(ProviderError::UnknownProfile { name: name.to_owned() });
        }

        let name = name.filter(|_| chosen_profile.is_none());
        let configured = Self::configured(directory, profile)?;
        let target = match (provider, name) {
            (Some(provider), _) => {
                configured.moved_to(directory, Self::named(directory.get(provider)?, name))
            }
            (None, Some(name)) => {
                if configured.model.as_deref() == Some(name) && configured.provider.is_some() {
                    return Ok(configured.with_default_provider(directory, true));
                }
                let named = Self::from_name(directory, name, configured.provider.as_ref())?;
                configured.moved_to(directory, named)
            }
            (None, None) => configured,
        };
        Ok(target.with_default_provider(directory, name.is_some()))
    }

    /// As `--provider` alone would give, but also where the settings are at fault.
    pub fn of_provider(directory: &Directory, provider: Provider) -> Self {
        let configured = Self::configured(directory, active_profile(directory.config)).unwrap_or_default();
        configured.moved_to(directory, Self::named(provider, None))
    }

    /// For a connection that is not saved yet. What it holds wins over all else.
    pub fn on_trial<'a>(
        config: &'a Config,
        provider: &str,
        connection: &Connection,
    ) -> Result<(Directory<'a>, Self), ProviderError> {
        let mut directory = Directory::load(config)?;
        let provider = directory.get(provider)?;
        directory.on_trial = Some((provider.name.clone(), connection.clone()));
        let Connection { api_key, base_url, model } = connection.clone();
        let settings = ModelSettings { api_key, base_url, ..ModelSettings::default() };
        Ok((directory, Self { settings, ..Self::named(provider, given(&model)) }))
    }

    /// What `app` or a profile says. It has no provider unless it implies one.
    fn configured(directory: &Directory, profile: Option<&str>) -> Result<Self, ProviderError> {
        let config = directory.config;
        let settings = config.model_settings(profile);
        let is_forced =
            |key| matches!(config.model_source(profile, key), Source::Environment { .. } | Source::Flag);
        let (has_url, named, model) =
            (given(&settings.base_url).is_some(), given(&settings.provider), given(&settings.model));
        let has_key = settings.api_key.is_some()
            || settings.api_key_env.is_some()
            || settings.api_key_command.is_some();
        // In ReuleauxCoder's files, this name or none means OpenAI unless there is a URL.
        let is_unspecific =
            named.map_or(has_key || has_url, |name| name.eq_ignore_ascii_case("openai-compatible"));
        let mut target = match (named, model) {
            _ if is_unspecific => {
                let compatible = directory.get(COMPATIBLE)?;
                let is_compatible =
                    has_url || named.is_some() && !has_key && directory.is_usable(&compatible);
                let split =
                    model.filter(|_| named.is_none() && !has_url && !is_from_project(config, profile));
                match split.and_then(|name| split_name(directory, name)) {
                    Some((provider, id)) => Self::named(provider, Some(id)),
                    None => {
                        Self::named(if is_compatible { compatible } else { directory.get(OPENAI)? }, model)
                    }
                }
            }
            (Some(name), _) => Self::named(directory.get(name)?, model),
            (None, Some(name)) if !is_from_project(config, profile) => {
                Self::from_name(directory, name, None)?
            }
            (None, _) => Self { model: model.map(str::to_owned), ..Self::default() },
        };
        let own = profile.and_then(|name| config.settings.models.profiles.get(name)?.provider.as_deref());
        target.url_is_the_providers =
            named.is_some() && (own == named || !is_forced("provider") || is_forced("base_url"));
        Ok(Self { profile: profile.map(str::to_owned), settings, ..target })
    }

    fn named(provider: Provider, model: Option<&str>) -> Self {
        let model = model.map(str::to_owned);
        Self { provider: Some(provider), model, url_is_the_providers: true, ..Self::default() }
    }

    /// For `provider/model` or a model id. It has no provider if the default one should have it.
    fn from_name(
        directory: &Directory,
        name: &str,
        configured: Option<&Provider>,
    ) -> Result<Self, ProviderError> {
        let bare = Self { model: Some(name.to_owned()), ..Self::default() };
        let lists_it = |provider: &Provider| provider.own_models().iter().any(|id| id == name);
        if configured.is_some_and(lists_it) {
            return Ok(bare);
        }
        if let Some(provider) =
            directory.entries().filter(lists_it).min_by_key(|entry| !directory.is_usable(entry))
        {
            return Ok(Self::named(provider, Some(name)));
        }
        let split = split_name(directory, name);
        let has = |provider: &Provider, id: &str| {
            registry::model(&provider.name, id).is_some() || provider.own_models().iter().any(|own| own == id)
        };
        let has_it = |provider: &Provider| has(provider, name);
        let default = || configured.cloned().or_else(|| directory.usable().next());
        let mut by_prefix = None;
        if let Some((provider, id)) = &split {
            let is_configured = configured.is_some_and(|configured| configured.name == provider.name);
            if provider.server.is_some() || is_configured || directory.is_usable(provider) {
                let named = Self::named(provider.clone(), Some(id));
                // What the user's own server lacks is unknown, so only the default provider wins over it.
                let may_have_it = is_configured || directory.is_at_unknown_server(provider);
                if provider.server.is_some()
                    || has(provider, id)
                    || may_have_it && !default().is_some_and(|default| has_it(&default))
                {
                    return Ok(named);
                }
                by_prefix = Some(named);
            }
        }
        if configured.is_some_and(has_it) {
            return Ok(bare);
        }
        if let Some(provider) = directory.usable().find(has_it) {
            return Ok(Self::named(provider, Some(name)));
        }
        if let Some(named) = by_prefix {
            return Ok(named);
        }
        let makes_it =
            |provider: &Provider| provider.model_prefixes.iter().any(|start| name.starts_with(start));
        if BUILT_IN.providers.iter().any(makes_it)
            && default().is_some_and(|default| default.kind == Kind::Hosted && !makes_it(&default))
            && let Some(maker) = directory.usable().find(makes_it)
        {
            return Ok(Self::named(maker, Some(name)));
        }
        match split {
            Some((provider, id)) => {
                Ok(Self { unsplit: Some(name.to_owned()), ..Self::named(provider, Some(id)) })
            }
            None => mistyped_provider(directory, name).map_or(Ok(bare), Err),
        }
    }

    /// These settings with what a flag names. Those that describe another provider are left behind.
    fn moved_to(self, directory: &Directory, named: Self) -> Self {
        let config = directory.config;
        let stays = match (&self.provider, &named.provider) {
            (Some(own), Some(other)) => own.name == other.name,
            _ => true,
        };
        let profile = self.profile.filter(|_| stays);
        let is_flag = |key| config.model_source(profile.as_deref(), key) == Source::Flag;
        let mut settings = config.model_settings(profile.as_deref());
        let mut model = self.model;
        if !stays {
            let is_apps =
                |own: &Provider| named.provider.as_ref().is_some_and(|other| other.name == own.name);
            if let Ok(app) = Self::configured(directory, None)
                && app.provider.as_ref().is_none_or(is_apps)
            {
                return app.moved_to(directory, named);
            }
            macro_rules! leave {
                ($($key:ident),*) => {$(settings.$key.take_if(|_| !is_flag(stringify!($key)));)*};
            }
            leave!(model, base_url, api_key, api_key_env, api_key_command, request_mode);
            leave!(price, extra_body, max_context_tokens, support_modal);
            model = settings.model.clone();
        }
        if model.is_some() && named.model.is_some() && model != named.model && !is_flag("price") {
            settings.price = None;
        }
        Self {
            url_is_the_providers: self.url_is_the_providers || named.url_is_the_providers,
            provider: named.provider.or(self.provider),
            model: named.model.or(model),
            profile,
            settings,
            ..named
        }
    }

    /// The same, with a name that was split taken as a model id of the default provider.
    pub fn with_whole_name(&self, directory: &Directory) -> Option<Self> {
        let named = Self { model: Some(self.unsplit.clone()?), ..Self::default() };
        let mut configured =
            Self::configured(directory, self.profile.as_deref().or(active_profile(directory.config))).ok()?;
        configured.provider.take_if(|_| configured.unsplit.is_some());
        Some(configured.moved_to(directory, named).with_default_provider(directory, true))
    }

    fn with_default_provider(mut self, directory: &Directory, model_is_flag: bool) -> Self {
        let config = directory.config;
        if self.provider.is_none() {
            self.provider = directory.usable().next();
            if let Some(provider) = &self.provider
                && Provider::built_in(&provider.name).is_none()
                && directory.saved(provider).is_none()
                && provider.entry.is_none()
                && let Some(variable) = directory.key_variable_of(provider)
            {
                self.notices.push(format!("Using {} because {variable} is set.", provider.title));
            }
        }
        // The environment is a stronger layer than `app` in a file, but a profile is a whole.
        let is_settled = model_is_flag
            || self.model.is_some()
                && (self.profile.is_some()
                    || self.settings.base_url.is_some()
                    || config.model_source(None, "model") == Source::Flag);
        if let Some(provider) = self.provider.as_ref().filter(|_| !is_settled) {
            self.model = model_variable(config, provider).or(self.model);
        }
        self.model_is_projects = !model_is_flag
            && self.model.as_deref() == given(&self.settings.model)
            && is_from_project(config, self.profile.as_deref());
        self
    }
}

fn active_profile(config: &Config) -> Option<&str> {
    let models = &config.settings.models;
    given(&models.active_main).or(models.profiles.keys().next().map(String::as_str))
}

pub(crate) fn model_variable(config: &Config, provider: &Provider) -> Option<String> {
    first_set(&config.env, provider.model_variables()).map(|(_, id)| id.to_owned())
}

/// A repository must not decide where its code is sent until the user trusts it.
pub(crate) fn is_untrusted(config: &Config, source: &Source) -> bool {
    matches!(source, Source::Project { .. }) && config.trust().state != TrustState::Trusted
}

fn is_from_project(config: &Config, profile: Option<&str>) -> bool {
    is_untrusted(config, &config.model_source(profile, "model"))
}

fn split_name<'a>(directory: &Directory, name: &'a str) -> Option<(Provider, &'a str)> {
    let (prefix, id) = name.split_once('/').filter(|(_, id)| !id.is_empty())?;
    Some((directory.find(prefix)?, id))
}

/// `antropic/claude-opus-5` is a slip if Anthropic is set up and has that model.
fn mistyped_provider(directory: &Directory, name: &str) -> Option<ProviderError> {
    let (prefix, id) = name.split_once('/')?;
    let meant =
        directory.find(prill_text::nearest(prefix, BUILT_IN.providers.iter().flat_map(Provider::names))?)?;
    (directory.is_usable(&meant) && registry::model(&meant.name, id).is_some())
        .then(|| ProviderError::UnknownProvider { name: prefix.to_owned(), nearest: Some(meant.name) })
}
