//! Ollama's models. Unlike other servers, it lets each request choose the window.

use std::time::Duration;

use futures_util::future::join;
use futures_util::stream::{self, StreamExt};
use prill_config::Config;
use prill_llm::{ErrorKind, LlmError, Price};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cache::CacheFile;
use crate::listing::{may_chat, tokens};
use crate::local::{PROBE_TIMEOUT, Server};
use crate::{ModelInfo, ProviderError};

/// Enough for real work, while a model's full window may not fit in memory.
pub(crate) const USUAL_WINDOW: u64 = 32_768;
/// The least that Ollama gives a request that cannot ask for a window.
const SMALLEST_DEFAULT_WINDOW: u64 = 4096;
const SHOW_TIMEOUT: Duration = Duration::from_secs(30);

/// What `/api/show` says. It reads the model's file, which is slow.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Shown {
    capabilities: Option<Vec<String>>,
    maximum: Option<u64>,
    /// `num_ctx` in its Modelfile.
    preset: Option<u64>,
    is_remote: bool,
}

pub(crate) struct OllamaModel {
    id: String,
    shown: Shown,
    running: Option<Value>,
}

impl OllamaModel {
    fn can(&self, capability: &str) -> Option<bool> {
        Some(self.shown.capabilities.as_ref()?.iter().any(|own| own == capability))
    }

    fn loaded_window(&self) -> Option<u64> {
        tokens(&self.running.as_ref()?["context_length"])
    }

    /// With the window to ask for, and a price of nothing unless it runs in Ollama's cloud.
    pub fn info(&self) -> ModelInfo {
        let Shown { maximum, preset, is_remote, .. } = self.shown;
        let wanted = [self.loaded_window(), preset].into_iter().flatten().fold(USUAL_WINDOW, u64::max);
        ModelInfo {
            context_window: if is_remote { maximum } else { Some(wanted.min(maximum.unwrap_or(wanted))) },
            tools: self.can("tools"),
            vision: self.can("vision"),
            reasoning: self.can("thinking"),
            price: (!is_remote).then(Price::default),
            loaded: self.running.is_some(),
            ..ModelInfo::named(&self.id)
        }
    }

    pub fn is_remote(&self) -> bool {
        self.shown.is_remote
    }

    pub fn maximum(&self) -> Option<u64> {
        self.shown.maximum
    }

    /// The window of requests on Ollama's other wires, which cannot choose one.
    pub fn default_window(&self) -> Option<u64> {
        let window = self.shown.preset.or(self.loaded_window()).unwrap_or(SMALLEST_DEFAULT_WINDOW);
        (!self.shown.is_remote).then(|| window.min(self.shown.maximum.unwrap_or(window)))
    }
}

pub(crate) fn names(tags: &Value) -> Vec<ModelInfo> {
    let names = entries(tags).filter_map(|entry| entry["name"].as_str());
    names.filter(|name| may_chat(name)).map(ModelInfo::named).collect()
}

/// The model of that name, or else the chat model that is loaded or comes first. A cloud model is
/// never chosen unasked, since code would leave the machine.
pub(crate) async fn model(
    config: &Config,
    server: &Server,
    id: Option<&str>,
) -> Result<OllamaModel, ProviderError> {
    let state = State::of(config, server).await;
    if let Some(id) = id {
        // A cloud model need not be listed.
        return match state.describe(id).await {
            Ok(model) => Ok(model),
            Err(error) if server.listed(id).is_some() || error.kind == ErrorKind::Unreachable => {
                Err(error.into())
            }
            Err(_) => Err(server.unknown_model(id)),
        };
    }
    let mut candidates: Vec<_> = server.models.iter().map(|model| model.id.as_str()).collect();
    candidates.retain(|id| !entry(&server.tags, id).is_some_and(is_remote));
    candidates.sort_by_key(|id| entry(&state.running, id).is_none());
    for id in candidates {
        if let Ok(model) = state.describe(id).await
            && model.can("completion") != Some(false)
            && !model.shown.is_remote
        {
            return Ok(model);
        }
    }
    Err(ProviderError::NoChatModel { server: server.shown() })
}

pub(crate) async fn described(config: &Config, server: &Server) -> Vec<ModelInfo> {
    let state = &State::of(config, server).await;
    let describe = |listed: ModelInfo| async move {
        match state.describe(&listed.id).await {
            Ok(model) => (model.can("completion") != Some(false)).then(|| model.info()),
            Err(_) => Some(listed),
        }
    };
    let models = stream::iter(server.models.clone()).map(describe).buffered(4);
    models.filter_map(std::future::ready).collect().await
}

struct State<'a> {
    config: &'a Config,
    server: &'a Server,
    running: Value,
    version: Value,
}

impl<'a> State<'a> {
    async fn of(config: &'a Config, server: &'a Server) -> Self {
        let get = |path| server.fetch(path, None, PROBE_TIMEOUT);
        let (running, version) = join(get("/api/ps"), get("/api/version")).await;
        Self { config, server, running: running.unwrap_or_default(), version: version.unwrap_or_default() }
    }

    async fn describe(&self, id: &str) -> Result<OllamaModel, LlmError> {
        let listed_id = self.server.listed(id).map_or(id, |listed| &listed.id);
        let tag = entry(&self.server.tags, listed_id);
        // A digest covers the weights and the Modelfile, and the version covers how they are read.
        let digest = tag.filter(|tag| !is_remote(tag)).and_then(|tag| tag["digest"].as_str());
        let key = digest.filter(|digest| !digest.is_empty()).zip(self.version["version"].as_str());
        let cache = key.map(|key| CacheFile::new(&self.config.home, "ollama", key));
        let shown = match cache.as_ref().and_then(|cache| cache.find("{")) {
            Some(shown) => shown,
            None => {
                let answer =
                    self.server.fetch("/api/show", Some(&json!({ "model": id })), SHOW_TIMEOUT).await?;
                let is_cloud_name = id.ends_with(":cloud") || id.ends_with("-cloud");
                let shown = read_shown(&answer, tag.map_or(is_cloud_name, is_remote));
                if let Some(cache) = cache {
                    cache.write(&[&shown]);
                }
                shown
            }
        };
        Ok(OllamaModel { id: id.to_owned(), shown, running: entry(&self.running, listed_id).cloned() })
    }
}

fn read_shown(answer: &Value, is_listed_as_remote: bool) -> Shown {
    let facts = &answer["model_info"];
    let architecture = facts["general.architecture"].as_str().unwrap_or_default();
    let mut parameters = answer["parameters"].as_str().unwrap_or_default().lines();
    Shown {
        capabilities: serde_json::from_value(answer["capabilities"].clone()).ok(),
        maximum: tokens(&facts[format!("{architecture}.context_length")]),
        // Go prints a large number as 1.048576e+06.
        preset: parameters
            .find_map(|line| line.strip_prefix("num_ctx")?.trim().parse::<f64>().ok())
            .map(|n| n as u64),
        is_remote: is_listed_as_remote || is_remote(answer),
    }
}

fn is_remote(model: &Value) -> bool {
    model["remote_host"].as_str().is_some_and(|host| !host.is_empty())
}

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list["models"].as_array().into_iter().flatten()
}

fn entry<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    entries(list).find(|entry| entry["name"] == name)
}
