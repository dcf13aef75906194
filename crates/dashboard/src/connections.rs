//! Providers and their keys. A key goes in and never comes out, and stays with the URL that it was for.

use axum::Json;
use axum::extract::Path;
use prill_bench::Bench;
use prill_config::{Config, Connection, Credentials, Home, ModelSettings, ProviderSettings, edit};
use prill_protocol::Secret;
use prill_providers::{ModelList, ProviderError, ProviderInfo, Tested};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::refusal::{Refusal, Reply, Sent};
use crate::settings;
use crate::state::App;

const MAX_NAME_BYTES: usize = 40;

#[derive(Serialize)]
pub(crate) struct Listed {
    #[serde(flatten)]
    info: ProviderInfo,
    takes_url: bool,
    is_removable: bool,
}

/// What the user typed. A blank field keeps what there is.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Form {
    name: String,
    url: Option<String>,
    key: Option<String>,
    model: Option<String>,
}

/// A form that is safe to act on.
struct Vetted {
    /// With the endpoint in it, if that is new.
    config: Config,
    name: String,
    connection: Connection,
    /// The URL for its item under `providers`, if that has to be written.
    listed_url: Option<String>,
}

impl Form {
    fn vet(&self, config: &Config) -> Result<Vetted, Refusal> {
        let mut config = config.clone();
        let known = match prill_providers::provider(&config, self.name.trim()) {
            Err(ProviderError::UnknownProvider { .. }) => None,
            found => Some(found?),
        };
        let is_new = known.is_none();
        let provider = known.map_or_else(|| self.add_to(&mut config), Ok)?;
        let credentials = Credentials::load(&config.home).map_err(Refusal::failed)?;
        let mut connection = credentials.get(&provider.name).cloned().unwrap_or_default();
        let mut listed_url = None;
        if let Some(url) = typed(&self.url).filter(|url| Some(*url) != provider.url.as_deref()) {
            check_move(&config, &provider, url)?;
            connection = Connection { base_url: Some(url.to_owned()), ..Connection::default() };
            let has_listed_url = entry(&config, &provider.name).is_some_and(|entry| entry.api_url.is_some());
            listed_url = (is_new || has_listed_url).then(|| url.to_owned());
        } else if provider.needs_url && provider.url.is_none() {
            return Err(Refusal::invalid(format!("{} needs a URL; fill it in.", provider.title)));
        }
        connection.api_key = typed(&self.key).map(Secret::new).or(connection.api_key);
        Ok(Vetted { config, name: provider.name, connection, listed_url })
    }

    fn add_to(&self, config: &mut Config) -> Result<ProviderInfo, Refusal> {
        let name = self.name.trim();
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !is_plain || name.len() > MAX_NAME_BYTES {
            return Err(Refusal::invalid(format!(
                "A name starts with a letter, and has up to {MAX_NAME_BYTES} letters, digits and hyphens."
            )));
        }
        config
            .settings
            .providers
            .push(ProviderSettings { name: name.to_owned(), ..ProviderSettings::default() });
        Ok(prill_providers::provider(config, name)?)
    }
}

fn typed(field: &Option<String>) -> Option<&str> {
    field.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn entry<'a>(config: &'a Config, name: &str) -> Option<&'a ProviderSettings> {
    config.settings.providers.iter().find(|entry| entry.name.eq_ignore_ascii_case(name))
}

fn takes_url(config: &Config, provider: &ProviderInfo) -> bool {
    provider.needs_url
        || provider.is_local
        || entry(config, &provider.name).is_some_and(|entry| entry.api_url.is_some())
}

/// A saved key is dropped when its URL changes. Any other kind would follow the provider there.
fn check_move(config: &Config, provider: &ProviderInfo, url: &str) -> Result<(), Refusal> {
    let title = &provider.title;
    if url.contains('@') {
        return Err(Refusal::invalid("The URL has a login in it; put the key in its own field."));
    }
    let obstacle = if takes_url(config, provider) {
        lasting_secret(config, provider)?.map(|place| format!("{title} has a secret in {place}"))
    } else {
        Some(format!("{title} has a URL of its own"))
    };
    obstacle.map_or(Ok(()), |obstacle| {
        Err(Refusal::invalid(format!(
            "{obstacle}, so the page does not point it elsewhere; add a custom endpoint under another name."
        )))
    })
}

/// Where the provider has a secret other than a saved key.
fn lasting_secret(config: &Config, provider: &ProviderInfo) -> Result<Option<String>, Refusal> {
    let unsaved = Config { home: Home::at(config.home.path().join("no credentials")), ..config.clone() };
    let found = prill_providers::provider(&unsaved, &provider.name)?.key_found_in;
    let variable = provider.key_variables.iter().find(|name| config.env.get(name).is_some()).cloned();
    let in_entry = entry(config, &provider.name)
        .is_some_and(|entry| !entry.headers.is_empty() || entry.api_key_env.is_some());
    let is_its_key = |section: &ModelSettings| {
        let named = section.provider.as_ref().and_then(|name| prill_providers::provider(config, name).ok());
        named.is_some_and(|named| named.name == provider.name)
            && (section.api_key.is_some()
                || section.api_key_env.is_some()
                || section.api_key_command.is_some())
    };
    let profiles = config.settings.models.profiles.keys().map(|name| Some(name.as_str()));
    let in_profile = profiles.chain([None]).any(|name| is_its_key(&config.model_settings(name)));
    Ok(found.or(variable).or_else(|| (in_entry || in_profile).then(|| "your settings".to_owned())))
}

pub(crate) async fn list(app: App) -> Reply<Vec<Listed>> {
    let list = |bench: &Bench| {
        let config = bench.config();
        let credentials = Credentials::load(&config.home).map_err(Refusal::failed)?;
        let own = own_entries(bench)?;
        let listed = |info: ProviderInfo| Listed {
            takes_url: takes_url(config, &info),
            is_removable: credentials.get(&info.name).is_some() || own.iter().any(|it| names(it, &info.name)),
            info,
        };
        Ok::<_, Refusal>(prill_providers::providers(config).into_iter().map(listed).collect())
    };
    app.read(list).await.map(Json)
}

pub(crate) async fn models(app: App, Sent(form): Sent<Form>) -> Reply<ModelList> {
    let Vetted { config, name, connection, .. } = app.read(move |bench| form.vet(bench.config())).await?;
    Ok(Json(prill_providers::models_with(&config, &name, &connection).await?))
}

pub(crate) async fn test(app: App, Sent(form): Sent<Form>) -> Reply<Tested> {
    let model = typed(&form.model).map(str::to_owned);
    let Vetted { config, name, mut connection, .. } = app.read(move |bench| form.vet(bench.config())).await?;
    connection.model = model.or(connection.model);
    Ok(Json(prill_providers::test_connection(&config, &name, &connection).await?))
}

pub(crate) async fn save(app: App, Sent(form): Sent<Form>) -> Reply {
    let save = move |bench: &Bench| {
        let Vetted { mut config, name, connection, listed_url } = form.vet(bench.config())?;
        if let Some(url) = &connection.base_url {
            check_url(&mut config, &name, url)?;
        }
        let mut entries = own_entries(bench)?;
        if listed_url.is_some()
            && entry(bench.config(), &name).is_some()
            && !entries.iter().any(|it| names(it, &name))
        {
            let source = config.source("providers");
            return Err(Refusal::conflict(format!(
                "Its URL is set in another file ({source}); change it there."
            )));
        }
        // First, so that a failure below cannot leave the old key with the new URL.
        Credentials::keep(&config.home, &name, connection).map_err(Refusal::failed)?;
        let Some(url) = listed_url else { return Ok(()) };
        match entries.iter_mut().find(|it| names(it, &name)) {
            Some(entry) => entry["api_url"] = json!(url),
            None => entries.push(json!({ "name": name, "api_url": url })),
        }
        settings::write(bench, &["providers"], &entries.into())
    };
    app.edit(save).await.map(Json)
}

fn check_url(config: &mut Config, name: &str, url: &str) -> Result<(), ProviderError> {
    let api_url = Some(url.to_owned());
    config
        .settings
        .providers
        .insert(0, ProviderSettings { name: name.to_owned(), api_url, ..ProviderSettings::default() });
    prill_providers::check(config, &prill_providers::Choice { provider: Some(name.to_owned()), model: None })
}

pub(crate) async fn forget(app: App, Path(name): Path<String>) -> Reply {
    let forget = move |bench: &Bench| {
        let name = prill_providers::provider(bench.config(), &name)?.name;
        Credentials::remove(&bench.config().home, &name).map_err(Refusal::failed)?;
        let (gone, kept): (Vec<_>, Vec<_>) = own_entries(bench)?.into_iter().partition(|it| names(it, &name));
        if gone.is_empty() { Ok(()) } else { settings::write(bench, &["providers"], &kept.into()) }
    };
    app.edit(forget).await.map(Json)
}

/// The `providers` list of the file that the page writes to, as it is written there.
fn own_entries(bench: &Bench) -> Result<Vec<Value>, Refusal> {
    let list = edit::get(&bench.settings_file().path, &["providers"]).map_err(Refusal::failed)?;
    Ok(list.as_array().cloned().unwrap_or_default())
}

fn names(entry: &Value, name: &str) -> bool {
    entry["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name))
}
