//! Connecting a provider: choose it, give its key, see it answer, and keep it as the default.

use async_trait::async_trait;
use prill_config::{Config, Connection, Credentials, CredentialsError};
use prill_protocol::{Item, Level, Secret, grouped};

use crate::{LocalServer, ProviderError, ProviderInfo};

/// Whoever can put questions to the user. `None` is a question that they left.
#[async_trait]
pub trait Interview: Send {
    /// Whether there is a picker. Without one, names are typed and the usual model is taken.
    fn can_choose(&self) -> bool;

    async fn choose(&mut self, question: &str, items: Vec<Item>, takes_other: bool) -> Option<String>;

    async fn ask(&mut self, question: &str, is_secret: bool) -> Option<String>;

    /// A step that takes a while has begun.
    fn doing(&mut self, doing: &str);

    fn tell(&mut self, level: Level, text: &str);
}

/// What is known beforehand. The rest is asked.
#[derive(Debug, Clone, Default)]
pub struct Connecting {
    pub provider: Option<String>,
    pub base_url: Option<String>,
    pub model: Option<String>,
    /// Nothing is saved unless the model answers.
    pub tests: bool,
}

#[derive(Debug)]
pub struct Connected {
    pub provider: String,
    pub title: String,
    pub model: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("Nothing was chosen, so nothing was saved.")]
    Left,
    #[error("{0} Nothing was saved.")]
    Untested(ProviderError),
    #[error(transparent)]
    Provider(#[from] ProviderError),
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
}

pub async fn connect(
    config: &Config,
    wanted: Connecting,
    user: &mut dyn Interview,
) -> Result<Connected, ConnectError> {
    let (name, server) = match wanted.provider {
        Some(name) => (name, None),
        None => choose_provider(config, user).await.ok_or(ConnectError::Left)?,
    };
    let provider = crate::provider(config, &name)?;
    let saved = Credentials::load(&config.home)?.get(&provider.name).cloned().unwrap_or_default();

    let mut base_url = wanted.base_url.or(server.as_ref().map(|server| server.url.clone()));
    if base_url.is_none() && provider.needs_url {
        let hint = provider.url.as_ref().map(|url| format!(" (Enter keeps {url})")).unwrap_or_default();
        let typed = user.ask(&format!("Base URL of {}{hint}", provider.title), false).await;
        base_url = Some(typed.ok_or(ConnectError::Left)?).filter(|url| !url.is_empty());
    }
    let base_url = base_url.or(saved.base_url.clone());
    let may_want_key = server.map_or(!provider.is_local || base_url.is_some(), |server| server.needs_key);
    let typed_key = if may_want_key { ask_key(&provider, user).await? } else { None };
    // A saved key belongs to the URL that it was saved with.
    let api_key = typed_key.or(saved.api_key.filter(|_| base_url == saved.base_url));
    let mut connection = Connection { api_key, base_url, model: wanted.model };
    if connection.model.is_none() && user.can_choose() {
        let model = choose_model(config, &provider, &connection, user).await.ok_or(ConnectError::Left)?;
        connection.model = Some(model).filter(|id| !id.is_empty());
    }

    if wanted.tests {
        user.doing(&format!("asking {} for one word, to test the connection", provider.title));
        let tested = crate::test_connection(config, &provider.name, &connection)
            .await
            .map_err(ConnectError::Untested)?;
        let window = grouped(tested.context_window);
        user.tell(Level::Info, &format!("{} answers; its window is {window} tokens.", tested.model));
        tested.notices.iter().for_each(|notice| user.tell(Level::Warning, notice));
        connection.model = Some(tested.model);
    }
    let model = connection.model.clone();
    Credentials::save(&config.home, &provider.name, connection)?;
    Ok(Connected { provider: provider.name, title: provider.title, model })
}

/// Servers that are running on this machine come first.
async fn choose_provider(config: &Config, user: &mut dyn Interview) -> Option<(String, Option<LocalServer>)> {
    let servers = crate::discover(config).await;
    let answer = if user.can_choose() {
        let item =
            |value: &str, label: &str, detail| Item { label: label.into(), ..Item::new(value, detail) };
        let running = servers
            .iter()
            .map(|server| item(&server.url, &server.title, format!("running at {}", server.url)));
        let others = crate::providers(config).into_iter().map(|provider| {
            let detail = [provider.name.clone(), provider.standing()].join("  ").trim_end().to_owned();
            item(&provider.name, &provider.title, detail)
        });
        user.choose("Connect a provider", running.chain(others).collect(), false).await?
    } else {
        user.ask("Provider (`prill providers` lists them)", false).await?
    };
    let is_meant =
        |server: &LocalServer| answer == *if user.can_choose() { &server.url } else { &server.provider };
    Some(match servers.into_iter().find(is_meant) {
        Some(server) => (server.provider.clone(), Some(server)),
        None => (answer, None),
    })
}

/// `None` leaves the key where it is, such as in a variable, or goes without one.
async fn ask_key(provider: &ProviderInfo, user: &mut dyn Interview) -> Result<Option<Secret>, ConnectError> {
    let hint = match &provider.key_found_in {
        Some(place) => format!(" (Enter keeps the one from {place})"),
        None if provider.needs_key => String::new(),
        None => " (Enter for none)".to_owned(),
    };
    let typed =
        user.ask(&format!("Key for {}{hint}", provider.title), true).await.ok_or(ConnectError::Left)?;
    Ok((!typed.is_empty()).then(|| Secret::new(typed)))
}

/// The provider's usual model comes first, so Enter is enough.
async fn choose_model(
    config: &Config,
    provider: &ProviderInfo,
    connection: &Connection,
    user: &mut dyn Interview,
) -> Option<String> {
    user.doing("listing models");
    let mut models = match crate::models_with(config, &provider.name, connection).await {
        Ok(list) => list.models,
        Err(error) => {
            user.tell(Level::Warning, &error.to_string());
            Vec::new()
        }
    };
    models.sort_by_key(|model| Some(&model.id) != provider.default_model.as_ref());
    match &models[..] {
        [] => user.ask("Model", false).await,
        [only] => Some(only.id.clone()),
        _ => {
            user.choose("Model", models.iter().map(|it| Item::new(&it.id, it.traits())).collect(), true).await
        }
    }
}
