//! The providers, and the models of each.

use std::collections::HashSet;
use std::time::Duration;

use prill_config::{Config, Connection};
use prill_llm::{Endpoint, ErrorKind, LlmError, Price, WireKind, fetch_json};
use serde::Serialize;
use serde_json::Value;

use crate::address::{join, with_query};
use crate::directory::Directory;
use crate::key::KeySearch;
use crate::provider::{Kind, OLLAMA, Provider};
use crate::resolve::{learnt, with_registry};
use crate::site::{Site, given_address};
use crate::target::{Target, given, model_variable};
use crate::{Choice, ModelInfo, ProviderError, cloud, listing, registry};

const PAGE_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_PAGES: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ProviderInfo {
    pub name: String,
    pub title: String,
    /// In the order that they are read.
    pub key_variables: Vec<String>,
    pub default_model: Option<String>,
    /// The user's, or else its own where that is fixed.
    pub url: Option<String>,
    /// It has no URL of its own, and is not looked for on this machine.
    pub needs_url: bool,
    /// It does not answer without a key.
    pub needs_key: bool,
    /// It is a kind of server that people run themselves.
    pub is_local: bool,
    /// Where its key is, if it has one: a variable, a setting, or the credentials file.
    pub key_found_in: Option<String>,
    /// The user has set it up, so it can be chosen without being named.
    pub is_set_up: bool,
}

impl ProviderInfo {
    /// How it is set up, if it is.
    pub fn standing(&self) -> String {
        match &self.key_found_in {
            Some(place) if self.is_set_up => format!("key in {place}"),
            _ if self.is_set_up => "set up".to_owned(),
            _ => String::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ModelList {
    pub provider: String,
    pub models: Vec<ModelInfo>,
    /// Why this is not the provider's live list, if it is not.
    pub note: Option<String>,
}

/// The built-in providers, the user's own, then the registry's. No command is run and nothing is fetched.
pub fn providers(config: &Config) -> Vec<ProviderInfo> {
    let directory = Directory::load(config).unwrap_or_else(|_| Directory::without_credentials(config));
    directory.all().into_iter().map(|provider| describe(&directory, provider)).collect()
}

/// One of [`providers`], by any of its names.
pub fn provider(config: &Config, name: &str) -> Result<ProviderInfo, ProviderError> {
    let directory = Directory::load(config)?;
    Ok(describe(&directory, directory.get(name)?))
}

/// Whether the settings name a provider and a URL that make sense. Nothing is run or fetched.
pub fn check(config: &Config, choice: &Choice) -> Result<(), ProviderError> {
    let directory = Directory::load(config)?;
    let target = Target::of(&directory, choice)?;
    target.provider.as_ref().map_or(Ok(()), |provider| given_address(&directory, &target, provider).map(drop))
}

fn describe(directory: &Directory, provider: Provider) -> ProviderInfo {
    let target = Target::of_provider(directory, provider.clone());
    let address = given_address(directory, &target, &provider).ok().flatten();
    let owner = address.as_ref().map_or_else(|| Some(provider.clone()), |address| directory.owner(address));
    let search = KeySearch {
        directory,
        target: &target,
        provider: &provider,
        address: address.as_ref(),
        owner: owner.as_ref(),
    };
    let own_url = provider.url.clone().filter(|url| !url.contains("${"));
    let saved_model = || given(&directory.saved(&provider)?.model).map(str::to_owned);
    let chosen_model =
        model_variable(directory.config, &provider).or_else(|| provider.own_models().first().cloned());
    ProviderInfo {
        key_variables: provider.key_variables(),
        default_model: chosen_model.or_else(saved_model).or_else(|| provider.default_model.clone()),
        needs_url: own_url.is_none()
            && matches!(provider.kind, Kind::Hosted | Kind::Compatible | Kind::Azure)
            && provider.entry.as_ref().is_none_or(|entry| entry.api_url.is_none()),
        needs_key: match provider.kind {
            Kind::Hosted | Kind::Azure => true,
            Kind::Compatible => address.is_some() && owner.is_some(),
            Kind::Local | Kind::Vertex | Kind::Bedrock => false,
        },
        is_local: provider.kind == Kind::Local,
        key_found_in: search.find().map(|key| key.from),
        is_set_up: directory.is_usable(&provider),
        url: address.map(|address| address.shown()).or(own_url),
        name: provider.name,
        title: provider.title,
    }
}

/// The provider's live list, with gaps filled from the registry; or else the registry's, with a note.
pub async fn models(config: &Config, provider: &str) -> Result<ModelList, ProviderError> {
    let directory = Directory::load(config)?;
    list(&directory, &Target::of_provider(&directory, directory.get(provider)?)).await
}

/// As [`models`], for a connection that is not saved yet.
pub async fn models_with(
    config: &Config,
    provider: &str,
    connection: &Connection,
) -> Result<ModelList, ProviderError> {
    let (directory, target) = Target::on_trial(config, provider, connection)?;
    list(&directory, &target).await
}

async fn list(directory: &Directory<'_>, target: &Target) -> Result<ModelList, ProviderError> {
    let provider = target.provider.as_ref().ok_or(ProviderError::NothingConfigured)?;
    let (live, seller) = match Site::open(directory, target).await {
        Ok(site) => {
            (live(directory.config, &site).await.map_err(ProviderError::from), site.seller().to_owned())
        }
        Err(error @ ProviderError::BadUrl { .. }) => return Err(error),
        Err(error) => (Err(error), provider.name.clone()),
    };
    let (mut models, failure) = match live {
        Ok(models) => (models, None),
        Err(error) => (registry::models(&seller).collect(), Some(error)),
    };
    for id in provider.own_models() {
        if !models.iter().any(|model| model.id == *id) {
            models.push(ModelInfo::named(id).or(registry::limits_anywhere(id)));
        }
    }
    match failure {
        Some(error) if models.is_empty() => Err(error),
        _ => {
            let note = failure.map(|error| format!("This list may be out of date. {error}"));
            Ok(ModelList { provider: provider.name.clone(), models, note })
        }
    }
}

async fn live(config: &Config, site: &Site) -> Result<Vec<ModelInfo>, LlmError> {
    if let Some(server) = site.server.as_ref().filter(|server| server.kind.is_some() && server.has_list) {
        let mut models = server.described(config).await;
        for model in &mut models {
            let price = if server.is(OLLAMA) { model.price } else { Some(Price::default()) };
            model.price = price.filter(|_| site.address.is_private());
        }
        return Ok(models);
    }
    let base = &site.endpoint.base_url;
    let urls = match (site.kind(), site.endpoint.wire) {
        (Kind::Azure, _) => {
            return Err(no_list("Azure does not list your deployments; pass one's name as the model."));
        }
        (Kind::Vertex, _) => {
            return Err(no_list("Vertex AI has no list of the models that a project may use."));
        }
        (_, WireKind::Converse) => cloud::bedrock::listing_urls(&site.address).to_vec(),
        (_, WireKind::Ollama) => vec![join(base, "/api/tags")],
        (_, WireKind::Messages) => vec![with_query(&join(base, "/models"), "limit", "1000")],
        (_, WireKind::Gemini) => vec![with_query(&join(base, "/models"), "pageSize", "1000")],
        _ => vec![join(base, "/models")],
    };
    let mut models = Vec::new();
    for url in urls {
        models.extend(pages(&site.endpoint, &url).await?);
    }
    let mut seen = HashSet::new();
    models.retain(|model| seen.insert(model.id.clone()));
    models.sort_by(|one, other| one.id.cmp(&other.id));
    if site.server.is_none() {
        learnt(config, site).write(&models);
    }
    Ok(models.into_iter().map(|model| with_registry(site, model)).collect())
}

async fn pages(endpoint: &Endpoint, first: &str) -> Result<Vec<ModelInfo>, LlmError> {
    let (mut models, mut url) = (Vec::new(), first.to_owned());
    for _ in 0..MAX_PAGES {
        let page = fetch_json(endpoint, &url, None, PAGE_TIMEOUT).await?;
        let not_a_list =
            || no_list(&format!("{} sent no list of models; check the base URL.", endpoint.provider));
        models.extend(listing::read(&page).ok_or_else(not_a_list)?);
        match cursor(&page).map(|(name, value)| with_query(first, name, value)) {
            Some(next) if next != url => url = next,
            _ => return Ok(models),
        }
    }
    Err(no_list(&format!("The list of {} does not end; name the model with --model.", endpoint.provider)))
}

/// The query that asks for the next page.
fn cursor(page: &Value) -> Option<(&'static str, &str)> {
    let after = page["last_id"].as_str().filter(|_| page["has_more"] == true);
    let cursors = [
        ("after_id", after),
        ("pageToken", page["nextPageToken"].as_str()),
        ("nextToken", page["nextToken"].as_str()),
    ];
    cursors.into_iter().find_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)))
}

fn no_list(message: &str) -> LlmError {
    LlmError { kind: ErrorKind::Rejected, message: message.to_owned() }
}
