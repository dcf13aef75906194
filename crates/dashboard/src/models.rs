//! The models on offer: those of the providers that are set up, and of servers found on this machine.

use axum::Json;
use futures_util::future::{join, join_all};
use prill_bench::ModelChoice;
use prill_config::Config;
use prill_providers::{LocalServer, ModelInfo, ProviderInfo, discover};
use serde::Serialize;

use crate::refusal::{Refusal, Reply};
use crate::state::App;

#[derive(Serialize)]
pub(crate) struct Offer {
    title: String,
    provider: String,
    url: Option<String>,
    is_discovered: bool,
    models: Vec<ModelInfo>,
    /// Why the list is missing or may be old.
    note: Option<String>,
}

pub(crate) async fn list(app: App) -> Reply<Vec<Offer>> {
    let bench = app.bench().await?;
    let config = bench.config();
    let set_up = prill_providers::providers(config).into_iter().filter(|provider| provider.is_set_up);
    let (mut servers, offers) =
        join(discover(config), join_all(set_up.map(|provider| of_provider(config, provider)))).await;
    servers.retain(|server| !offers.iter().any(|offer| offer.is_at(server)));
    Ok(Json(servers.into_iter().map(of_server).chain(offers).collect()))
}

impl Offer {
    fn is_at(&self, server: &LocalServer) -> bool {
        self.url.as_ref().map_or(self.provider == server.provider, |url| {
            format!("{}/", url.replace("//localhost", "//127.0.0.1")).starts_with(&format!("{}/", server.url))
        })
    }
}

async fn of_provider(config: &Config, provider: ProviderInfo) -> Offer {
    let (models, note) = match prill_providers::models(config, &provider.name).await {
        Ok(list) => (list.models, list.note),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    let ProviderInfo { title, name, url, .. } = provider;
    Offer { title, provider: name, url, is_discovered: false, models, note }
}

fn of_server(server: LocalServer) -> Offer {
    let LocalServer { title, provider, url, needs_key, models } = server;
    let note = needs_key.then(|| "It wants a key; add it as an endpoint in Settings.".to_owned());
    Offer { title, provider, url: Some(url), is_discovered: true, models, note }
}

/// The page may name a server by its URL only if discovery finds it too.
pub(crate) async fn check_servers(config: &Config, choices: &[ModelChoice]) -> Result<(), Refusal> {
    let urls: Vec<&String> = choices.iter().filter_map(|choice| choice.api_url.as_ref()).collect();
    let servers = if urls.is_empty() { Vec::new() } else { discover(config).await };
    if urls.iter().all(|url| servers.iter().any(|server| server.url == **url)) {
        return Ok(());
    }
    Err(Refusal::invalid("That server was not found on this machine; start it, or add it in Settings."))
}
