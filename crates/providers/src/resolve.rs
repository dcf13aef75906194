//! A site and a model's name into an endpoint.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;
use std::{fs, io};

use prill_config::{Config, Home, Modality, ModelSettings, PromptSetting, ToolCallSetting};
use prill_llm::{Abilities, Handover, Model, Price, ToolCalls, Tuning, WireKind};

use crate::address::Address;
use crate::cache::CacheFile;
use crate::directory::Directory;
use crate::local::Server;
use crate::provider::{BUILT_IN, Kind, OLLAMA, OPENAI};
use crate::site::Site;
use crate::target::{Target, given, model_variable};
use crate::{Choice, ModelInfo, ProviderError, cloud, fallback, ollama, registry};

/// Up to this window, the full prompt and tools would crowd out the work.
const LEAN_WINDOW: u64 = 16_385;

pub struct Resolved {
    pub model: Arc<dyn Model>,
    /// The profile whose settings hold.
    pub profile: Option<String>,
    /// What the user should be told once.
    pub notices: Vec<String>,
}

/// The model that the flags and settings name, backed by `models.fallbacks`.
pub async fn resolve(config: &Config, choice: &Choice) -> Result<Resolved, ProviderError> {
    fallback::behind(config, resolve_alone(config, choice).await).await
}

pub(crate) async fn resolve_alone(config: &Config, choice: &Choice) -> Result<Resolved, ProviderError> {
    // Inside a trial's seal there is one model, whatever is asked for.
    let handed = config.env.get(Handover::VARIABLE).and_then(|json| serde_json::from_str(json).ok());
    if let Some(endpoint) = handed.map(Handover::into_endpoint) {
        return Ok(Resolved { model: prill_llm::connect(endpoint), profile: None, notices: Vec::new() });
    }
    let config = &*choice.over(config);
    let directory = Directory::load(config)?;
    let target = Target::of(&directory, choice)?;
    if let Some(whole) = target.with_whole_name(&directory)
        && let Some(site) = site_with_model(&directory, &target, &whole).await
    {
        return finish(&directory, site, whole).await;
    }
    match Site::open(&directory, &target).await {
        Ok(site) => finish(&directory, site, target).await,
        Err(ProviderError::NothingConfigured) => {
            let maker =
                target.model.as_deref().and_then(registry::maker).and_then(|(name, _)| directory.find(name));
            Err(maker.map_or(ProviderError::NothingConfigured, |maker| ProviderError::NoKey {
                variable: maker.key_variables().swap_remove(0),
                provider: maker.title,
            }))
        }
        Err(error) => Err(error),
    }
}

/// `google/gemma-3` without a key for Google is a model id, if the default server has or may have it.
async fn site_with_model(directory: &Directory<'_>, split: &Target, whole: &Target) -> Option<Site> {
    let is_open = |kind| matches!(kind, Kind::Local | Kind::Compatible);
    let may_have_it =
        whole.provider.as_ref().is_none_or(|provider| is_open(provider.kind) || provider.is_generic());
    if split.provider.as_ref()?.kind != Kind::Hosted || !may_have_it {
        return None;
    }
    let site = Site::open(directory, whole).await.ok()?;
    let has_it = match &site.server {
        Some(server) => server.listed(whole.model.as_ref()?).is_some(),
        None => site.owner.as_ref().is_none_or(|owner| owner.name != site.provider.name),
    };
    has_it.then_some(site)
}

pub(crate) async fn finish(
    directory: &Directory<'_>,
    mut site: Site,
    target: Target,
) -> Result<Resolved, ProviderError> {
    let config = directory.config;
    let Target { model, model_is_projects, profile, settings, mut notices, .. } = target;
    let id = model.or_else(|| default_model(directory, &site));
    let (info, ceiling) = match &site.server {
        Some(server) if server.kind.is_some() => {
            on_server(config, &site, server, id.as_deref(), model_is_projects, &mut notices).await?
        }
        _ => (elsewhere(config, &site, id)?, None),
    };
    route(config, &mut site, &info.id)?;

    let mut abilities = abilities(&info, &settings, site.endpoint.wire);
    if let Some(ceiling) = ceiling.filter(|ceiling| *ceiling < abilities.context_window) {
        abilities.context_window = ceiling;
        notices.push(format!(
            "{} has a window of {ceiling} tokens here, so max_context_tokens is lowered to that.",
            info.id
        ));
    }
    let lean = match settings.prompt {
        None | Some(PromptSetting::Auto) => abilities.context_window <= LEAN_WINDOW,
        Some(prompt) => prompt == PromptSetting::Lean,
    };
    let mut endpoint = site.endpoint;
    if site.address.login.is_some() && endpoint.is_key_displaced() {
        notices.push(format!(
            "The user and password in {} are sent in place of the API key, since both need the Authorization header.",
            site.address.from
        ));
    }
    if config.settings.app.llm_debug_trace {
        match trace_file(&config.home) {
            Ok(file) => endpoint.trace = Some(file),
            Err(error) => notices.push(format!(
                "No trace is written: {} cannot be made ({}).",
                config.home.traces().display(),
                error.kind()
            )),
        }
    }
    let own_price = settings.price.map(|price| Price {
        input: price.input,
        output: price.output,
        cache_read: price.cache_read,
        cache_write: price.cache_write,
    });
    endpoint.price = own_price.or(info.price);
    endpoint.model = info.id;
    endpoint.is_lean = lean;
    endpoint.abilities = abilities;
    endpoint.tuning = tuning(settings)?;
    Ok(Resolved { model: prill_llm::connect(endpoint), profile, notices })
}

/// The model that the user set for this provider, or its usual one where that is sure to be there.
pub(crate) fn default_model(directory: &Directory, site: &Site) -> Option<String> {
    let provider = &site.provider;
    let saved = || given(&directory.saved(provider)?.model).map(str::to_owned);
    let deployment = || cloud::azure::deployment(&site.address).filter(|_| site.kind() == Kind::Azure);
    let has_own_list =
        site.server.as_ref().is_some_and(|server| server.kind.is_some() || !server.models.is_empty());
    let usual = || site.owner.as_ref().unwrap_or(provider).default_model.clone().filter(|_| !has_own_list);
    model_variable(directory.config, provider)
        .or_else(deployment)
        .or_else(|| provider.own_models().first().cloned())
        .or_else(saved)
        .or_else(usual)
}

/// What a recognised server says of the model, and the window that no setting can exceed.
async fn on_server(
    config: &Config,
    site: &Site,
    server: &Server,
    id: Option<&str>,
    id_is_projects: bool,
    notices: &mut Vec<String>,
) -> Result<(ModelInfo, Option<u64>), ProviderError> {
    let (mut info, ceiling);
    if server.is(OLLAMA) {
        let model = ollama::model(config, server, id).await?;
        (info, ceiling) = (model.info(), model.maximum());
        if id_is_projects && model.is_remote() {
            return Err(ProviderError::ProjectNamesCloudModel { model: info.id });
        }
        if let Some(window) = model.default_window().filter(|_| site.endpoint.wire != WireKind::Ollama) {
            info.context_window = Some(window);
            notices.push(format!(
                "With this request_mode Ollama cannot be given a window, and silently cuts a prompt over its own \
                 (about {window} tokens); remove request_mode to use its native API."
            ));
        }
    } else {
        info = server.model(id, notices).await?;
        ceiling = info.context_window;
        info.context_window = ceiling.or_else(|| server.assumed_window(&info.id));
        info.price = Some(Price::default());
    }
    // Someone else may be running a server at a public address, and charging for it.
    info.price = info.price.filter(|_| site.address.is_private());
    Ok((info, ceiling))
}

/// A cloud's model, or one behind a server that may be a proxy.
fn elsewhere(config: &Config, site: &Site, id: Option<String>) -> Result<ModelInfo, ProviderError> {
    let server = site.server.as_ref();
    let Some(id) = id.or_else(|| Some(server?.models.first()?.id.clone())) else {
        return Err(match server.and_then(|server| server.refusal.clone()) {
            Some(refusal) => refusal.into(),
            None => ProviderError::NoModel {
                provider: site.provider.name.clone(),
                variable: site.provider.model_variables().swap_remove(0),
            },
        });
    };
    let live = match server {
        Some(server) => server.listed(&id).cloned(),
        None => learnt(config, site).find(&format!("{{\"id\":{},", serde_json::Value::from(id.as_str()))),
    };
    Ok(with_registry(site, ModelInfo { id, ..live.unwrap_or_default() }))
}

pub(crate) fn with_registry(site: &Site, live: ModelInfo) -> ModelInfo {
    let own = registry::model(site.seller(), &live.id).map(|row| row.info);
    let anywhere = registry::limits_anywhere(&live.id);
    let mut info = live.or(own).or(anywhere);
    let name = info.id.to_lowercase();
    info.vision = info.vision.or(BUILT_IN
        .words_of_vision_models
        .iter()
        .any(|word| name.contains(word))
        .then_some(true));
    info.max_output_tokens.take_if(|limit| info.context_window.is_some_and(|window| *limit >= window));
    info
}

/// What the site's own list said, when it was last fetched.
pub(crate) fn learnt(config: &Config, site: &Site) -> CacheFile {
    CacheFile::new(&config.home, "models", site.address.shown())
}

/// Settles the wire and the URL, where they depend on the model.
fn route(config: &Config, site: &mut Site, id: &str) -> Result<(), ProviderError> {
    let row = registry::model(site.seller(), id);
    let is_at_own_url = site.owner.as_ref().is_some_and(|owner| {
        let own = owner.url.as_ref().and_then(|url| Address::from_template(url, owner, &config.env).ok());
        own.is_some_and(|own| own.shown() == site.address.shown())
    });
    let usual_wire = row.as_ref().and_then(|row| row.wire).filter(|_| !site.wire_is_chosen);
    match site.kind() {
        Kind::Azure => cloud::azure::route(site, id, usual_wire, &config.env),
        Kind::Vertex => cloud::vertex::route(site, id, &config.env),
        _ if is_at_own_url && !site.wire_is_chosen => {
            if let Some(url) = row.as_ref().and_then(|row| row.url) {
                site.address = Address::from_template(url, &site.provider, &config.env)?;
            }
            site.speak(usual_wire.unwrap_or(site.endpoint.wire));
        }
        // A proxy for OpenAI's models needs their parameters.
        _ if site.provider.name == OPENAI && site.endpoint.host.is_empty() && row.is_some() => {
            site.endpoint.host = OPENAI.to_owned();
        }
        _ => {}
    }
    Ok(())
}

fn trace_file(home: &Home) -> io::Result<PathBuf> {
    home.create()?;
    fs::create_dir_all(home.traces())?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    Ok(home.traces().join(format!("{now}-{}.log", std::process::id())))
}

fn abilities(info: &ModelInfo, settings: &ModelSettings, wire: WireKind) -> Abilities {
    // Ollama allocates whatever it is asked for.
    let assumed =
        if wire == WireKind::Ollama { ollama::USUAL_WINDOW } else { Abilities::default().context_window };
    let is_native = match settings.tool_calls {
        None | Some(ToolCallSetting::Auto) => info.tools != Some(false),
        Some(setting) => setting == ToolCallSetting::Native,
    };
    let chosen_vision = settings.support_modal.as_ref().map(|kinds| kinds.contains(&Modality::Image));
    Abilities {
        context_window: settings.max_context_tokens.or(info.context_window).unwrap_or(assumed),
        max_output_tokens: info.max_output_tokens,
        tool_calls: if is_native { ToolCalls::Native } else { ToolCalls::Text },
        vision: chosen_vision.or(info.vision).unwrap_or(false),
        reasoning: info.reasoning,
    }
}

fn effort(word: &str) -> Result<String, ProviderError> {
    match word.to_lowercase() {
        effort if effort == "off" => Ok("none".to_owned()),
        effort if prill_llm::efforts().contains(&effort.as_str()) => Ok(effort),
        _ => Err(ProviderError::UnknownEffort {
            effort: prill_text::printable(&prill_text::one_line(word, 80)).into_owned(),
        }),
    }
}

fn tuning(settings: ModelSettings) -> Result<Tuning, ProviderError> {
    Ok(Tuning {
        max_tokens: settings.max_tokens,
        temperature: settings.temperature,
        reasoning_effort: given(&settings.reasoning_effort).map(effort).transpose()?,
        thinking_budget: settings.thinking_budget,
        thinking_enabled: settings.thinking_enabled,
        replay_reasoning: settings.preserve_reasoning_content,
        extra_body: settings.extra_body.unwrap_or_default(),
    })
}
