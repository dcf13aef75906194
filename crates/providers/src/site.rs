//! Where a provider is, how to get in, and what the server there reports.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use prill_config::{Config, RequestMode};
use prill_llm::{Auth, Endpoint, Recovery, RetryPolicy, WireKind};

use crate::address::{Address, first_set};
use crate::directory::Directory;
use crate::key::{Access, KeySearch};
use crate::local::{self, PROBE_TIMEOUT, Server};
use crate::provider::{COMPATIBLE, Kind, OLLAMA, Provider};
use crate::target::{Target, given};
use crate::{ProviderError, cloud};

/// A local server may have to load the model and read a long prompt on a CPU.
const LOCAL_PATIENCE: f64 = 6.0;

pub(crate) struct Site {
    pub provider: Provider,
    /// The cloud provider whose host this is.
    pub owner: Option<Provider>,
    pub address: Address,
    /// All but what depends on the model.
    pub endpoint: Endpoint,
    /// The user chose the wire, by `request_mode` or by an endpoint's whole URL.
    pub wire_is_chosen: bool,
    /// No refusal may change the wire.
    has_request_mode: bool,
    pub server: Option<Server>,
}

impl Site {
    pub async fn open(directory: &Directory<'_>, target: &Target) -> Result<Self, ProviderError> {
        let config = directory.config;
        let Some(provider) = target.provider.clone() else { return Self::discover(directory, target).await };
        let given = given_address(directory, target, &provider)?;
        if given.is_none() && provider.kind == Kind::Local {
            return Self::discover(directory, target).await;
        }
        let owner = given.as_ref().map_or_else(|| Some(provider.clone()), |address| directory.owner(address));
        let search = KeySearch {
            directory,
            target,
            provider: &provider,
            address: given.as_ref(),
            owner: owner.as_ref(),
        };
        let (key, wanted) = (search.find(), search.wanted_variable());
        let has_chosen_variable = search.chosen_variable().is_some();
        let address = match given {
            Some(address) => completed(address, owner.as_ref(), config),
            None => own_address(config, &provider).await?,
        };

        let headers = provider.entry.iter().flat_map(|entry| entry.headers.clone());
        let login = address.login.clone().map(|login| ("authorization".to_owned(), login));
        let headers: Vec<_> = headers.chain(login).collect();
        let needs_key =
            !address.is_private() && (has_chosen_variable || owner.is_some() && headers.is_empty());
        let Access { auth, from, renewer } =
            match (cloud::access(config, provider.kind, &address, key.as_ref()).await?, key) {
                (Some(signed), _) => signed,
                (None, Some(key)) => key.access(config).await?,
                (None, None) if needs_key => {
                    let title = &owner.as_ref().unwrap_or(&provider).title;
                    return Err(ProviderError::NoKey { provider: title.clone(), variable: wanted });
                }
                (None, None) => Access { auth: Auth::None, from: wanted, renewer: None },
            };
        let endpoint = Endpoint {
            auth,
            key_is_bearer: owner
                .iter()
                .chain([&provider])
                .any(|it| it.bearer_variable.as_ref() == Some(&from)),
            key_source: Some(from),
            headers,
            recovery: Recovery { renewer, ..Recovery::default() },
            ..Endpoint::default()
        };

        let mut site = Self::new(target, provider, owner, address, endpoint);
        let speaks_like_openai =
            matches!(site.endpoint.wire, WireKind::Chat | WireKind::Responses | WireKind::Ollama);
        let is_users_server = site.provider.kind == Kind::Local && site.owner.is_none()
            || site.provider.is_generic() && site.address.is_private() && speaks_like_openai;
        if is_users_server {
            let mut server =
                Server::probe(site.address.clone(), site.endpoint.clone(), PROBE_TIMEOUT).await?;
            if let Some(address) = site.address.with_version().filter(|_| !server.has_list)
                && let Ok(below) = Server::probe(address, site.endpoint.clone(), PROBE_TIMEOUT).await
                && below.has_list
            {
                server = below;
                site.address = server.address.clone();
                site.speak(site.endpoint.wire);
            }
            // A guess at the window and the tools of such a server would be wrong for the whole conversation.
            if let Some(error) = server.not_ready.clone().filter(|_| site.provider.kind == Kind::Local) {
                return Err(error.into());
            }
            site.meet(server);
        }
        Ok(site.with_policies(config))
    }

    /// The first server of the provider's kind that has the model. It gets no key.
    async fn discover(directory: &Directory<'_>, target: &Target) -> Result<Self, ProviderError> {
        let (config, wanted) = (directory.config, target.provider.as_ref());
        let mut servers = pin!(local::servers(config));
        let (mut found, mut locked) = (None::<Server>, None);
        while let Some(server) = servers.next().await {
            let is_wanted = wanted.is_none_or(|wanted| server.is(&wanted.name));
            if server.refusal.is_some() {
                locked = locked.or((is_wanted || server.kind.is_none()).then_some(server));
            } else if is_wanted {
                let id = target.model.as_ref().filter(|_| !target.model_is_projects);
                let has_it = id.map_or(!server.models.is_empty(), |id| server.listed(id).is_some());
                if has_it
                    || found.as_ref().is_none_or(|found| found.models.is_empty() && !server.models.is_empty())
                {
                    found = Some(server);
                }
                if has_it {
                    break;
                }
            }
        }
        let kind_of = |server: &Server| directory.get(server.kind.map_or(COMPATIBLE, |kind| &kind.name));
        let Some(server) = found else {
            return Err(match (locked, wanted) {
                // Any web application may answer 401, so that alone is no sign of a model server.
                (Some(server), _) if wanted.is_some() || server.kind.is_some() => {
                    let prefix = wanted.map_or(kind_of(&server)?.prefix(), Provider::prefix);
                    ProviderError::DiscoveredServerWantsKey { url: server.address.origin, prefix }
                }
                (_, Some(wanted)) => ProviderError::NotRunning {
                    title: wanted.title.clone(),
                    ports: config.settings.discovery.ports.clone(),
                    start: wanted.server.as_ref().map(|kind| kind.start.clone()).unwrap_or_default(),
                    variable: wanted.url_variables().swap_remove(0),
                },
                _ => ProviderError::NothingConfigured,
            });
        };
        let mut site =
            Self::new(target, kind_of(&server)?, None, server.address.clone(), Endpoint::default());
        site.meet(server);
        Ok(site.with_policies(config))
    }

    fn new(
        target: &Target,
        provider: Provider,
        owner: Option<Provider>,
        address: Address,
        endpoint: Endpoint,
    ) -> Self {
        let is_at_home = owner.as_ref().is_some_and(|owner| owner.name == provider.name);
        let is_chat_path = address.path.split('/').any(|part| provider.chat_segment.as_deref() == Some(part));
        let usual = match &owner {
            _ if is_chat_path => WireKind::Chat,
            Some(owner) if provider.kind == Kind::Compatible && owner.url == Some(address.shown()) => {
                owner.wire
            }
            _ if is_at_home => provider.wire,
            _ => provider.wire_elsewhere.unwrap_or(provider.wire),
        };
        let requested = requested_wire(target, &provider);
        let chosen = requested.or(address.endpoint);
        let host = match &owner {
            Some(owner) if provider.kind != Kind::Local => owner.name.clone(),
            _ if provider.is_generic() => String::new(),
            _ => provider.name.clone(),
        };
        let endpoint = Endpoint { provider: provider.name.clone(), host, ..endpoint };
        let mut site = Self {
            provider,
            owner,
            address,
            endpoint,
            wire_is_chosen: chosen.is_some(),
            has_request_mode: requested.is_some(),
            server: None,
        };
        site.speak(chosen.unwrap_or(usual));
        site
    }

    pub fn speak(&mut self, wire: WireKind) {
        let base = self.address.base(wire);
        let recovery = &mut self.endpoint.recovery;
        let versioned = self.address.with_version().map(|address| address.base(wire));
        recovery.versioned_url = versioned.filter(|url| *url != base);
        recovery.responses_url = (wire == WireKind::Chat && !self.has_request_mode).then(|| base.clone());
        (self.endpoint.wire, self.endpoint.base_url) = (wire, base);
    }

    fn meet(&mut self, server: Server) {
        if let Some(kind) = server.kind {
            self.endpoint.host = kind.name.clone();
        }
        // Only Ollama's own wire can set the window, so it is worth more than the URL's path.
        if !self.has_request_mode {
            if server.is(OLLAMA) {
                self.speak(WireKind::Ollama);
            } else if self.endpoint.wire == WireKind::Ollama && server.has_list {
                self.speak(WireKind::Chat);
            }
        }
        self.server = Some(server);
    }

    fn with_policies(mut self, config: &Config) -> Self {
        let is_local = self.server.is_some() || self.address.is_private();
        let retry = &config.settings.retry;
        let usual_wait = retry.idle_timeout_seconds * if is_local { LOCAL_PATIENCE } else { 1.0 };
        let seconds = |seconds: f64| Duration::from_secs_f64(seconds.max(0.001).min(f64::from(u32::MAX)));
        self.endpoint.is_local = is_local;
        self.endpoint.retry = RetryPolicy {
            max_attempts: retry.max_attempts.max(1),
            first_token_timeout: seconds(retry.first_token_timeout_seconds.unwrap_or(usual_wait)),
            idle_timeout: seconds(retry.idle_timeout_seconds),
        };
        self
    }

    /// The registry's name for whoever sets the prices here.
    pub fn seller(&self) -> &str {
        &self.owner.as_ref().unwrap_or(&self.provider).name
    }

    /// Which cloud's habits apply, also when it is reached as `compatible`.
    pub fn kind(&self) -> Kind {
        self.owner.as_ref().filter(|_| self.provider.is_generic()).unwrap_or(&self.provider).kind
    }
}

/// The URL that the user gave, from the most specific place.
pub(crate) fn given_address(
    directory: &Directory,
    target: &Target,
    provider: &Provider,
) -> Result<Option<Address>, ProviderError> {
    let in_settings = given(&target.settings.base_url).map(|url| ("base_url".to_owned(), url));
    let in_env = || first_set(&directory.config.env, provider.url_variables());
    let in_entry =
        || Some((format!("the api_url of {}", provider.name), given(&provider.entry.as_ref()?.api_url)?));
    let saved = || {
        Some(("the URL saved by `prill connect`".to_owned(), given(&directory.saved(provider)?.base_url)?))
    };
    let port = provider.server.as_ref().map(|server| server.port);
    let found = in_settings.or_else(in_env).or_else(in_entry).or_else(saved);
    found.map(|(from, url)| Address::parse(url, &from, port)).transpose()
}

async fn own_address(config: &Config, provider: &Provider) -> Result<Address, ProviderError> {
    match (provider.kind, &provider.url) {
        (Kind::Vertex, _) => cloud::vertex::address(&config.env),
        (Kind::Bedrock, _) => cloud::bedrock::address(&config.env).await,
        (_, Some(template)) => Address::from_template(template, provider, &config.env),
        (_, None) => Err(ProviderError::Missing {
            provider: provider.name.clone(),
            what: "a URL",
            variable: provider.url_variables().swap_remove(0),
        }),
    }
}

/// `api.groq.com` stands for `api.groq.com/openai/v1`.
fn completed(address: Address, owner: Option<&Provider>, config: &Config) -> Address {
    let own = owner.and_then(|owner| Address::from_template(owner.url.as_ref()?, owner, &config.env).ok());
    match own
        .filter(|own| own.origin == address.origin && own.path.starts_with(&format!("{}/", address.path)))
    {
        Some(own) => Address { path: own.path, ..address },
        None => address,
    }
}

fn requested_wire(target: &Target, provider: &Provider) -> Option<WireKind> {
    Some(match target.settings.request_mode.or_else(|| provider.entry.as_ref()?.request_mode)? {
        RequestMode::ChatCompletions => WireKind::Chat,
        RequestMode::Responses => WireKind::Responses,
        RequestMode::Messages => WireKind::Messages,
        RequestMode::Gemini => WireKind::Gemini,
        RequestMode::Converse => WireKind::Converse,
        RequestMode::Ollama => WireKind::Ollama,
    })
}
