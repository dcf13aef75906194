//! `prill connect`: choose a provider, give its key, see it answer, and keep it as the default.

use prill_config::{Config, Connection, Credentials};
use prill_protocol::{Level, Secret, grouped};
use prill_providers::{LocalServer, ProviderError, ProviderInfo};
use prill_terminal::{Console, ask_secret, ask_text, can_ask, pick, table};
use serde_json::json;

use crate::arguments::{ConnectOptions, Options};
use crate::failure::Failure;
use crate::{catalog, settings};

pub async fn connect(
    wanted: ConnectOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let config = settings::require(options, console)?;
    let providers = prill_providers::providers(&config);
    let (name, server) = match wanted.name.or(options.provider.clone()) {
        Some(name) => (name, None),
        None => choose_provider(&config, &providers, console).await?,
    };
    let provider = prill_providers::provider(&config, &name)?;

    let credentials = Credentials::load(&config.home).map_err(Failure::new)?;
    let saved = credentials.get(&provider.name).cloned().unwrap_or_default();

    let mut base_url = wanted.base_url.or(server.as_ref().map(|server| server.url.clone()));
    if base_url.is_none() && provider.needs_url {
        let hint = provider.url.as_ref().map(|url| format!(" (Enter keeps {url})")).unwrap_or_default();
        let typed = ask_text(&format!("Base URL of {}{hint}:", provider.title), console)?.ok_or_else(left)?;
        base_url = Some(typed).filter(|url| !url.is_empty());
    }
    let base_url = base_url.or(saved.base_url.clone());
    let may_want_key = server.map_or(!provider.is_local || base_url.is_some(), |server| server.needs_key);
    let typed_key = if may_want_key { ask_key(&provider, console)? } else { None };
    // A saved key belongs to the URL that it was saved with.
    let api_key = typed_key.or(saved.api_key.filter(|_| base_url == saved.base_url));
    let mut connection = Connection { api_key, base_url, model: options.model.clone() };
    if connection.model.is_none() && can_ask() {
        connection.model = choose_model(&config, &provider, &connection, console).await?;
    }

    if !wanted.no_test {
        console
            .notice(Level::Info, &format!("Asking {} for one word, to test the connection…", provider.title));
        let tested =
            prill_providers::test_connection(&config, &provider.name, &connection).await.map_err(unsaved)?;
        console.notice(
            Level::Info,
            &format!("{} answers; its window is {} tokens.", tested.model, grouped(tested.context_window)),
        );
        tested.notices.iter().for_each(|notice| console.notice(Level::Warning, notice));
        connection.model = Some(tested.model);
    }
    let model = connection.model.clone();
    Credentials::save(&config.home, &provider.name, connection).map_err(Failure::new)?;
    if options.json {
        console.print_json(&json!({"provider": provider.name, "model": model}));
    } else {
        let file = config.home.credentials_file();
        console.print(&format!("Connected to {}, and saved in {}.", provider.title, file.display()));
    }
    Ok(0)
}

/// Servers that are running on this machine come first.
async fn choose_provider(
    config: &Config,
    providers: &[ProviderInfo],
    console: &mut Console,
) -> Result<(String, Option<LocalServer>), Failure> {
    let mut servers = prill_providers::discover(config).await;
    let running = servers
        .iter()
        .map(|server| [server.provider.clone(), server.title.clone(), format!("running at {}", server.url)]);
    let others = providers
        .iter()
        .map(|provider| [provider.name.clone(), provider.title.clone(), catalog::standing(provider)]);
    let rows = table(running.chain(others));
    if !can_ask() {
        let name = ask_text("Provider (`prill providers` lists them):", console)?.ok_or_else(left)?;
        let server = servers.into_iter().find(|server| server.provider == name);
        return Ok((name, server));
    }
    let index = pick("Provider", rows.lines().map(str::to_owned).collect())?.ok_or_else(left)?;
    Ok(match index.checked_sub(servers.len()) {
        Some(index) => (providers[index].name.clone(), None),
        None => (servers[index].provider.clone(), Some(servers.swap_remove(index))),
    })
}

/// `None` leaves the key where it is, such as in a variable, or goes without one.
fn ask_key(provider: &ProviderInfo, console: &mut Console) -> Result<Option<Secret>, Failure> {
    let hint = match &provider.key_found_in {
        Some(place) => format!(" (Enter keeps the one from {place})"),
        None if provider.needs_key => String::new(),
        None => " (Enter for none)".to_owned(),
    };
    let typed = ask_secret(&format!("Key for {}{hint}:", provider.title), console)?;
    let typed = if can_ask() { typed.ok_or_else(left)? } else { typed.unwrap_or_default() };
    Ok((!typed.is_empty()).then(|| Secret::new(typed)))
}

/// The provider's usual model comes first, so Enter is enough.
async fn choose_model(
    config: &Config,
    provider: &ProviderInfo,
    connection: &Connection,
    console: &mut Console,
) -> Result<Option<String>, Failure> {
    let mut models = match prill_providers::models_with(config, &provider.name, connection).await {
        Ok(list) => list.models,
        Err(error) => {
            console.notice(Level::Warning, &error.to_string());
            Vec::new()
        }
    };
    models.sort_by_key(|model| Some(&model.id) != provider.default_model.as_ref());
    if models.len() == 1 {
        return Ok(Some(models.remove(0).id));
    }
    if !models.is_empty() {
        let rows = table(models.iter().map(catalog::model_row));
        let choices = rows.lines().chain(["(type another name)"]).map(str::to_owned).collect();
        if let Some(model) = models.get(pick("Model", choices)?.ok_or_else(left)?) {
            return Ok(Some(model.id.clone()));
        }
    }
    Ok(Some(ask_text("Model:", console)?.ok_or_else(left)?).filter(|id| !id.is_empty()))
}

fn left() -> Failure {
    Failure::usage(
        "nothing was chosen, so nothing was saved; `prill connect --help` shows how to name it all at once",
    )
}

fn unsaved(error: ProviderError) -> Failure {
    Failure::from(error).noting("Nothing was saved; --no-test saves it untested.")
}
