//! Every provider that this user can name, and which of them can be used.

use prill_config::{Config, Connection, Credentials, ModelSettings, ProviderSettings};

use crate::address::{Address, first_set};
use crate::provider::{BUILT_IN, Kind, Provider, is_general_purpose};
use crate::{ProviderError, registry};

/// Whether commands should be kept from seeing this variable.
pub fn is_key_variable(config: &Config, name: &str) -> bool {
    let settings = &config.settings;
    if chosen_key_variables(config).any(|variable| variable == name) {
        return true;
    }
    if !["KEY", "TOKEN"].iter().any(|word| name.contains(word)) {
        return false;
    }
    let reads_it = |provider: &Provider| provider.key_variables().iter().any(|variable| variable == name);
    BUILT_IN.providers.iter().any(reads_it)
        || !is_general_purpose(name)
            && settings
                .providers
                .iter()
                .map(custom)
                .chain(registry::providers())
                .any(|other| reads_it(&other))
}

/// The names that the settings give in `api_key_env`.
pub fn chosen_key_variables(config: &Config) -> impl Iterator<Item = &str> {
    let settings = &config.settings;
    let sections = [&settings.app.model].into_iter().chain(settings.models.profiles.values());
    sections
        .map(|section: &ModelSettings| &section.api_key_env)
        .chain(settings.providers.iter().map(|entry| &entry.api_key_env))
        .filter_map(Option::as_deref)
}

pub(crate) struct Directory<'a> {
    pub config: &'a Config,
    credentials: Credentials,
    /// A connection that counts as the last one saved, with its provider's name.
    pub on_trial: Option<(String, Connection)>,
}

impl<'a> Directory<'a> {
    pub fn load(config: &'a Config) -> Result<Self, ProviderError> {
        let credentials = Credentials::load(&config.home);
        let credentials = credentials.map_err(|error| ProviderError::Credentials(error.to_string()))?;
        Ok(Self { config, credentials, on_trial: None })
    }

    pub fn without_credentials(config: &'a Config) -> Self {
        Self { config, credentials: Credentials::default(), on_trial: None }
    }

    pub fn saved(&self, provider: &Provider) -> Option<&Connection> {
        match &self.on_trial {
            Some((name, connection)) if *name == provider.name => Some(connection),
            _ => provider.names().find_map(|name| self.credentials.get(name)),
        }
    }

    pub fn find(&self, name: &str) -> Option<Provider> {
        if let Some(built_in) = Provider::built_in(name) {
            return Some(self.with_entry(built_in.clone()));
        }
        let entry = self.config.settings.providers.iter().find(|entry| entry.name.eq_ignore_ascii_case(name));
        match entry {
            // A name such as `inference` or `echo` may be the user's own, and not the registry's.
            Some(entry) if entry.api_url.is_some() => Some(custom(entry)),
            _ => registry::provider(name).map(|listed| self.with_entry(listed)).or_else(|| entry.map(custom)),
        }
    }

    pub fn get(&self, name: &str) -> Result<Provider, ProviderError> {
        self.find(name).ok_or_else(|| {
            let all = self.all();
            let names = || all.iter().flat_map(Provider::names);
            let longer =
                || names().find(|known| known.strip_prefix(name).is_some_and(|rest| rest.starts_with('-')));
            let nearest = prill_text::nearest(name, names()).or_else(longer).map(str::to_owned);
            ProviderError::UnknownProvider { name: prill_text::one_line(name, 80), nearest }
        })
    }

    /// The built-in ones, the user's own, then the registry's.
    pub fn all(&self) -> Vec<Provider> {
        let mut all: Vec<Provider> = Vec::new();
        for provider in self.built_in().chain(self.entries()).chain(registry::providers()) {
            if !all.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&provider.name)) {
                all.push(provider);
            }
        }
        all
    }

    /// The providers that the user has set up, the default one first.
    pub fn usable(&self) -> impl Iterator<Item = Provider> {
        let on_trial = self.on_trial.as_ref().map(|(name, _)| name.as_str());
        let last = on_trial.or(self.credentials.last_connected()).and_then(|name| self.find(name));
        let listed = || {
            registry::providers().filter(|listed| listed.default_model.is_some() || self.has_own_url(listed))
        };
        last.into_iter()
            .chain(self.built_in().filter(|provider| self.key_variable_of(provider).is_some()))
            .chain(self.entries().filter(|provider| self.is_usable(provider)))
            .chain(self.built_in().filter(|provider| self.is_set_up(provider)))
            .chain(listed().filter(|provider| self.is_usable(provider) && self.entry(provider).is_none()))
            .chain(self.built_in().filter(|provider| self.has_own_url(provider) && self.is_usable(provider)))
    }

    /// A cloud's URL without a key is a gateway that needs none, unless other tools use that name too.
    pub fn is_usable(&self, provider: &Provider) -> bool {
        self.is_set_up(provider)
            || self.has_own_url(provider)
                && Provider::built_in(&provider.name).is_some()
                && !is_general_purpose(&format!("{}_API_KEY", provider.prefix()))
    }

    fn has_own_url(&self, provider: &Provider) -> bool {
        self.config.env.get(&format!("{}_BASE_URL", provider.prefix())).is_some()
    }

    /// Whether it may have any model, whatever the registry says.
    pub fn is_at_unknown_server(&self, provider: &Provider) -> bool {
        provider.is_generic()
            && (first_set(&self.config.env, provider.url_variables()).is_some()
                || provider.entry.as_ref().is_some_and(|entry| entry.api_url.is_some())
                || self.saved(provider).is_some_and(|saved| saved.base_url.is_some()))
    }

    fn is_set_up(&self, provider: &Provider) -> bool {
        let env = &self.config.env;
        let entry_suffices = |entry: &ProviderSettings| match &entry.api_key_env {
            _ if entry.api_key.is_some() || entry.api_key_command.is_some() => true,
            Some(variable) if env.get(variable).is_some() => true,
            _ => match entry.api_url.as_deref().map(|url| Address::parse(url, "", None)) {
                Some(Ok(address)) => {
                    address.is_private() || entry.api_key_env.is_none() && self.owner(&address).is_none()
                }
                Some(Err(_)) => true,
                None => provider.kind != Kind::Hosted,
            },
        };
        // AZURE_OPENAI_ENDPOINT without a key, say, is there for another tool.
        let url_suffices = provider.is_generic() || provider.kind == Kind::Local;
        self.saved(provider).is_some()
            || self.key_variable_of(provider).is_some()
            || provider.entry.as_ref().is_some_and(entry_suffices)
            || url_suffices && first_set(env, provider.url_variables()).is_some()
    }

    /// The variable that is set and can be meant for nothing but this provider.
    pub fn key_variable_of(&self, provider: &Provider) -> Option<String> {
        let env = &self.config.env;
        let has_no_url = matches!(provider.kind, Kind::Local | Kind::Compatible)
            && provider.entry.is_none()
            && first_set(env, provider.url_variables()).is_none();
        let variables = provider
            .key_variables()
            .into_iter()
            .filter(|variable| !is_general_purpose(variable) || self.has_own_url(provider));
        first_set(env, variables).filter(|_| !has_no_url).map(|(variable, _)| variable)
    }

    /// The cloud provider whose host this is. Where several share a host, the path decides.
    pub fn owner(&self, address: &Address) -> Option<Provider> {
        if address.is_private() {
            return None;
        }
        let has_domain =
            |provider: &&Provider| provider.domains.iter().any(|end| address.host.ends_with(end));
        if let Some(provider) = BUILT_IN.providers.iter().find(has_domain) {
            return Some(provider.clone());
        }
        let candidates =
            BUILT_IN.providers.iter().cloned().chain(registry::providers_mentioning(&address.host));
        let ranked = candidates.filter_map(|provider| {
            let path = provider.url.as_ref()?.strip_prefix(&address.origin)?;
            let shared = path.split('/').zip(address.path.split('/')).take_while(|(a, b)| a == b).count();
            (shared > 0).then_some((std::cmp::Reverse(shared), provider))
        });
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, provider)| provider)
    }

    fn built_in(&self) -> impl Iterator<Item = Provider> {
        BUILT_IN.providers.iter().map(|provider| self.with_entry(provider.clone()))
    }

    pub fn entries(&self) -> impl Iterator<Item = Provider> {
        self.config.settings.providers.iter().filter_map(|entry| self.find(&entry.name))
    }

    fn entry(&self, provider: &Provider) -> Option<&'a ProviderSettings> {
        let is_its =
            |entry: &&ProviderSettings| provider.names().any(|name| name.eq_ignore_ascii_case(&entry.name));
        self.config.settings.providers.iter().find(is_its)
    }

    fn with_entry(&self, mut provider: Provider) -> Provider {
        provider.entry = self.entry(&provider).cloned();
        provider
    }
}

fn custom(entry: &ProviderSettings) -> Provider {
    let mut provider = Provider::new(&entry.name, &entry.name, Kind::Compatible, None);
    provider.entry = Some(entry.clone());
    provider
}
