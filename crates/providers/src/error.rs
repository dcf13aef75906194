use prill_llm::LlmError;

/// Why there is no model to talk to. Each is one sentence with the cause and the next step, and
/// holds no key.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ProviderError {
    #[error(
        "No model is set up: run `prill connect`, set a key such as OPENAI_API_KEY, or start a local \
         server such as Ollama."
    )]
    NothingConfigured,

    #[error("There is no provider `{name}`; {}.", match nearest {
        Some(nearest) => format!("try `{nearest}`, or see `prill providers`"),
        None => "`prill providers` lists them".to_owned(),
    })]
    UnknownProvider { name: String, nearest: Option<String> },

    #[error("There is no profile `{name}`; set models.active_main to a name under models.profiles.")]
    UnknownProfile { name: String },

    #[error("There is no key for {provider}; set {variable} or run `prill connect`.")]
    NoKey { provider: String, variable: String },

    #[error(
        "The key from {from} is over 16 KiB, or has a space or another character that no key has; copy it again."
    )]
    BadKey { from: String },

    #[error("{from} {problem}; run it by hand to see why.")]
    KeyCommand { from: String, problem: String },

    #[error("api_key_command was not run: {0}.")]
    KeyScriptChanged(String),

    #[error("reasoning_effort cannot be `{effort}`; choose from {}.", prill_llm::efforts().join(", "))]
    UnknownEffort { effort: String },

    #[error("{provider} needs {what}; set {variable} or run `prill connect`.")]
    Missing { provider: String, what: &'static str, variable: String },

    #[error("{from} {problem}; write it like https://example.com/v1 or http://localhost:8080.")]
    BadUrl { from: String, problem: &'static str },

    #[error("{variable} may hold only letters, digits and hyphens; correct it.")]
    BadVariable { variable: String },

    #[error("No model is named for {provider}; pass --model or set {variable}.")]
    NoModel { provider: String, variable: String },

    #[error("{server} has no model `{model}`; {}.", match available.as_slice() {
        [] => "add it there first".to_owned(),
        _ => format!("add it there, or choose from {}", some_of(available)),
    })]
    UnknownModel { server: String, model: String, available: Vec<String> },

    #[error("{server} has no chat model on this machine; download or load one there, or pass --model.")]
    NoChatModel { server: String },

    #[error(
        "The project's settings name `{model}`, which runs in Ollama's cloud; pass it with --model to use it."
    )]
    ProjectNamesCloudModel { model: String },

    #[error("Nothing answers at {url}; start the server there, or correct {from}.")]
    Unreachable { url: String, from: String },

    #[error(
        "{title} was not found on this machine (discovery.ports: {ports:?}); run `{start}` or set {variable}."
    )]
    NotRunning { title: String, ports: Vec<u16>, start: String, variable: String },

    #[error(
        "The server at {url} wants a key, and none is sent to a port that was only discovered; set \
         {prefix}_BASE_URL={url} and {prefix}_API_KEY."
    )]
    DiscoveredServerWantsKey { url: String, prefix: String },

    #[error("{0}")]
    Credentials(String),

    #[error(transparent)]
    Request(#[from] LlmError),
}

impl ProviderError {
    /// Whether the settings are at fault, rather than a server or a command.
    pub fn is_bad_settings(&self) -> bool {
        !matches!(
            self,
            Self::KeyCommand { .. }
                | Self::UnknownModel { .. }
                | Self::NoChatModel { .. }
                | Self::Unreachable { .. }
                | Self::NotRunning { .. }
                | Self::Request(_)
        )
    }
}

pub(crate) fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 8;
    let shown = names.iter().take(SHOWN).map(|name| prill_text::one_line(name, 80));
    let shown = prill_text::printable(&shown.collect::<Vec<_>>().join(", ")).into_owned();
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
