//! Servers on the user's own machines, recognised by what they answer.

use std::time::{Duration, Instant};

use futures_util::future::join4;
use futures_util::stream::{FuturesOrdered, Stream, StreamExt};
use prill_config::Config;
use prill_llm::{Endpoint, ErrorKind, LlmError, Recovery, WireKind, fetch_json};
use serde::Serialize;
use serde_json::Value;

use crate::address::{Address, join, with_query};
use crate::listing::{self, tokens};
use crate::provider::{BUILT_IN, COMPATIBLE, OLLAMA, Provider};
use crate::{ModelInfo, ProviderError, ollama};

const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(1);
pub(crate) const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const LOAD_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_PORTS: usize = 64;
const LLAMA_CPP: &str = "llamacpp";
const LM_STUDIO: &str = "lmstudio";
/// What LM Studio gives a model that it loads on demand, unless it is set otherwise there.
const LM_STUDIO_DEFAULT_WINDOW: u64 = 4096;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LocalServer {
    /// The provider that speaks to it: `compatible` if it is not recognised.
    pub provider: String,
    pub title: String,
    pub url: String,
    /// It refused a request without a key.
    pub needs_key: bool,
    /// Its chat models, with what its list says of them.
    pub models: Vec<ModelInfo>,
}

/// The servers on `discovery.ports`, in that order.
pub async fn discover(config: &Config) -> Vec<LocalServer> {
    let describe = |server: Server| LocalServer {
        provider: server.kind.map_or(COMPATIBLE, |kind| &kind.name).to_owned(),
        title: server.kind.map_or("OpenAI-compatible server", |kind| &kind.title).to_owned(),
        url: server.address.origin,
        needs_key: server.refusal.is_some(),
        models: server.models,
    };
    servers(config).map(describe).collect().await
}

/// All ports are asked at once, but a caller that takes an early one does not wait for the rest.
pub(crate) fn servers(config: &Config) -> impl Stream<Item = Server> + Send + use<> {
    let mut ports = Vec::new();
    for port in config.settings.discovery.ports.iter().take(MAX_PORTS) {
        if !ports.contains(port) {
            ports.push(*port);
        }
    }
    let probe = |port: u16| async move {
        let address = Address::parse(&format!("127.0.0.1:{port}"), "discovery.ports", None).ok()?;
        let server = Server::probe(address, Endpoint::default(), DISCOVERY_TIMEOUT).await.ok()?;
        (server.has_list || server.kind.is_some() || server.refusal.is_some()).then_some(server)
    };
    ports.into_iter().map(probe).collect::<FuturesOrdered<_>>().filter_map(std::future::ready)
}

#[derive(Debug)]
pub(crate) struct Server {
    pub address: Address,
    pub kind: Option<&'static Provider>,
    pub models: Vec<ModelInfo>,
    /// Whether it has a list at all, rather than an empty one.
    pub has_list: bool,
    /// Its answer, if it wants a key or another key.
    pub refusal: Option<LlmError>,
    /// Its answer, if it is still starting or too busy to say what it is.
    pub not_ready: Option<LlmError>,
    /// Ollama's `/api/tags`.
    pub tags: Value,
    /// llama.cpp's `/props`.
    props: Value,
    asker: Endpoint,
}

impl Server {
    /// One round of requests, side by side. A server that is there but says nothing is no error.
    pub async fn probe(address: Address, asker: Endpoint, timeout: Duration) -> Result<Self, ProviderError> {
        let (base_url, recovery) = (address.base(WireKind::Chat), Recovery::default());
        let asker = Endpoint { wire: WireKind::Chat, base_url, recovery, ..asker };
        let get = async |url: String| {
            let started = Instant::now();
            let answer = fetch_json(&asker, &url, None, timeout).await;
            let is_absent = started.elapsed() < timeout
                && matches!(&answer, Err(error) if error.kind == ErrorKind::Unreachable);
            (answer, is_absent)
        };
        let answers = join4(
            get(join(&asker.base_url, "/models")),
            get(address.beside_v1("/api/tags")),
            get(address.beside_v1("/props")),
            get(address.beside_v1("/api/v1/models")),
        );
        let answers = <[_; 4]>::from(answers.await);
        if answers.iter().all(|(_, is_absent)| *is_absent) {
            return Err(ProviderError::Unreachable { url: address.shown(), from: address.from });
        }
        let [list_error, _, props_error, _] =
            answers.each_ref().map(|(answer, _)| answer.as_ref().err().cloned());
        let [list, tags, props, studio] = answers.map(|(answer, _)| answer.unwrap_or_default());

        let kind = recognise(&list, &tags, &props, &studio);
        let name = kind.map(|kind| kind.name.as_str());
        let models = match name {
            Some(OLLAMA) => Some(ollama::names(&tags)),
            Some(LM_STUDIO) => lm_studio_models(&studio).or_else(|| listing::read(&list)),
            _ => listing::read(&list),
        };
        let is_passing =
            |error: &LlmError| matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Unreachable);
        let not_ready = list_error.clone().filter(|error| kind.is_none() && is_passing(error));
        // llama.cpp lists its models to anyone.
        let refusal = if name == Some(LLAMA_CPP) { props_error } else { list_error };
        let refusal = refusal.filter(|error| error.kind == ErrorKind::Auth);
        let has_list = models.is_some();
        Ok(Self {
            address,
            kind,
            models: models.unwrap_or_default(),
            has_list,
            refusal,
            not_ready,
            tags,
            props,
            asker,
        })
    }

    pub fn is(&self, name: &str) -> bool {
        self.kind.is_some_and(|kind| kind.name == name)
    }

    pub fn shown(&self) -> String {
        format!("{} at {}", self.kind.map_or("The server", |kind| &kind.title), self.address.origin)
    }

    pub async fn fetch(
        &self,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Value, LlmError> {
        fetch_json(&self.asker, &self.address.beside_v1(path), body, timeout).await
    }

    pub fn listed(&self, id: &str) -> Option<&ModelInfo> {
        // Ollama implies `:latest`, and LM Studio takes `@quantisation`.
        let names = [id, &format!("{id}:latest"), id.split('@').next().unwrap_or(id)];
        names.iter().find_map(|name| self.models.iter().find(|model| model.id.eq_ignore_ascii_case(name)))
    }

    pub fn unknown_model(&self, id: &str) -> ProviderError {
        let mut available: Vec<_> = self.models.iter().map(|model| model.id.clone()).collect();
        available.sort_by_key(|name| prill_text::nearest(id, name.split(':').next()).is_none());
        ProviderError::UnknownModel { server: self.shown(), model: id.to_owned(), available }
    }

    /// The model of that name, or else the one that is loaded or comes first. Not for Ollama.
    pub async fn model(
        &self,
        id: Option<&str>,
        notices: &mut Vec<String>,
    ) -> Result<ModelInfo, ProviderError> {
        let first = self.models.iter().find(|model| model.loaded).or(self.models.first());
        let id = id.or(first.map(|model| model.id.as_str()));
        let id = id.ok_or_else(|| ProviderError::NoChatModel { server: self.shown() })?;
        let is_router = self.props["role"] == "router";
        let knows_its_models = is_router
            || self.kind.and_then(|kind| kind.server.as_ref()).is_some_and(|kind| kind.knows_its_models);
        let listed = match self.listed(id) {
            Some(listed) => Some(listed),
            None if knows_its_models && listing::may_chat(id) => return Err(self.unknown_model(id)),
            None => first.filter(|_| self.kind.is_some() && self.models.len() == 1),
        };
        let mut info = ModelInfo { id: id.to_owned(), ..listed.cloned().unwrap_or_default() };
        if is_router {
            // It knows a model's window and template only once that is loaded, which asking does.
            let url = with_query(&self.address.beside_v1("/props"), "model", id);
            let props = fetch_json(&self.asker, &url, None, LOAD_TIMEOUT).await;
            info = from_props(id, &props.unwrap_or_default()).or(Some(info));
        } else if self.is(LLAMA_CPP) {
            info = from_props(id, &self.props).or(Some(info));
        } else if self.is(LM_STUDIO) && !info.loaded && info.context_window.is_some() {
            info.context_window = None;
            notices.push(format!(
                "LM Studio has not loaded {id}, so its window is taken to be {LM_STUDIO_DEFAULT_WINDOW} tokens \
                 unless max_context_tokens is set; `lms load {id} --context-length 32768` gives it more."
            ));
        }
        Ok(info)
    }

    /// The window to assume for a model of which the server gave none.
    pub fn assumed_window(&self, id: &str) -> Option<u64> {
        let ceiling = self.listed(id).filter(|_| self.is(LM_STUDIO))?.context_window?;
        Some(ceiling.min(LM_STUDIO_DEFAULT_WINDOW))
    }

    /// Every chat model, with all that can be learnt without loading it.
    pub async fn described(&self, config: &Config) -> Vec<ModelInfo> {
        if self.is(OLLAMA) {
            return ollama::described(config, self).await;
        }
        let describe = |model: &ModelInfo| ModelInfo {
            loaded: model.loaded,
            ..from_props(&model.id, &self.props).or(Some(model.clone()))
        };
        self.models.iter().map(describe).collect()
    }
}

/// `owned_by` comes first, since some servers also imitate Ollama's list.
fn recognise(list: &Value, tags: &Value, props: &Value, studio: &Value) -> Option<&'static Provider> {
    let owner = list["data"][0]["owned_by"].as_str();
    let owns = |provider: &&Provider| {
        owner.is_some() && provider.server.as_ref().and_then(|server| server.owner.as_deref()) == owner
    };
    let is_list_with = |page: &Value, field| {
        page["models"].as_array().is_some_and(|models| models.iter().all(|model| model[field].is_string()))
    };
    let by_shape = [
        (LLAMA_CPP, props["default_generation_settings"].is_object()),
        (OLLAMA, is_list_with(tags, "name")),
        (LM_STUDIO, is_list_with(studio, "key")),
    ];
    let by_shape = || Provider::built_in(by_shape.iter().find(|(_, matches)| *matches)?.0);
    BUILT_IN.providers.iter().find(owns).or_else(by_shape)
}

fn from_props(id: &str, props: &Value) -> ModelInfo {
    ModelInfo {
        context_window: tokens(&props["default_generation_settings"]["n_ctx"]),
        tools: props["chat_template_caps"]["supports_tools"].as_bool(),
        vision: props["modalities"]["vision"].as_bool(),
        ..ModelInfo::named(id)
    }
}

/// A model for each loaded instance, and for each model that is only on disk.
fn lm_studio_models(page: &Value) -> Option<Vec<ModelInfo>> {
    let mut models = Vec::new();
    for entry in page["models"].as_array()?.iter().filter(|entry| entry["type"] != "embedding") {
        let abilities = &entry["capabilities"];
        let on_disk = ModelInfo {
            context_window: tokens(&entry["max_context_length"]),
            tools: abilities["trained_for_tool_use"].as_bool(),
            vision: abilities["vision"].as_bool(),
            reasoning: abilities["reasoning"].is_object().then_some(true),
            ..ModelInfo::named(entry["key"].as_str()?)
        };
        let instances = entry["loaded_instances"].as_array().into_iter().flatten();
        let loaded: Vec<_> = instances
            .map(|instance| ModelInfo {
                id: instance["id"].as_str().unwrap_or(&on_disk.id).to_owned(),
                context_window: tokens(&instance["config"]["context_length"]),
                loaded: true,
                ..on_disk.clone()
            })
            .collect();
        let is_listed = loaded.iter().any(|instance| instance.id == on_disk.id);
        models.extend(loaded.into_iter().chain((!is_listed).then_some(on_disk)));
    }
    models.retain(|model| listing::may_chat(&model.id));
    Some(models)
}
