//! Fetching and searching. The comments here are what `prill config describe` prints.

use prill_protocol::Secret;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Environment;

const PROXY_SCHEMES: [&str; 4] = ["http", "https", "socks5", "socks5h"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WebSettings {
    /// Give the model `web_fetch` and `web_search`.
    pub enabled: bool,
    /// The web tools' proxy: `env` for the proxy variables, `direct`, or an http, https, socks5 or socks5h URL.
    pub proxy: String,
    /// With `true` a private, loopback or link-local address is like any other, and with `false` it is
    /// refused. If unset, it asks.
    pub allow_private_networks: Option<bool>,
    /// How long one download with its redirects, or one search, may take.
    #[schemars(range(min = 0.001, max = 3600))]
    pub timeout_seconds: f64,
    /// The most bytes of one download that are read, before and after decompression.
    #[schemars(range(min = 1024, max = 268_435_456))]
    pub max_bytes: usize,
    /// The most redirects that one download follows.
    #[schemars(range(min = 0, max = 50))]
    pub max_redirects: u32,
    /// Who answers `web_search`. `auto` tries those that have a key or an address; if none has, Exa and
    /// then Parallel with no key.
    pub search_provider: SearchProvider,
    pub exa: SearchSettings,
    pub parallel: SearchSettings,
    pub brave: SearchSettings,
    pub tavily: SearchSettings,
    pub searxng: SearchSettings,
}

impl Default for WebSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            proxy: "env".to_owned(),
            allow_private_networks: None,
            timeout_seconds: 30.0,
            max_bytes: 10 << 20,
            max_redirects: 10,
            search_provider: SearchProvider::Auto,
            exa: SearchSettings::default(),
            parallel: SearchSettings::default(),
            brave: SearchSettings::default(),
            tavily: SearchSettings::default(),
            searxng: SearchSettings::default(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SearchProvider {
    Auto,
    Exa,
    Parallel,
    Brave,
    Tavily,
    Searxng,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SearchSettings {
    /// The search provider's API key, if it is not in its usual variable.
    #[schemars(with = "Option<String>")]
    pub api_key: Option<Secret>,
    /// The URL of the search provider's API, without the endpoint's path.
    pub base_url: Option<String>,
}

impl SearchProvider {
    /// In the order that `auto` tries them.
    pub const ALL: [Self; 5] = [Self::Searxng, Self::Exa, Self::Parallel, Self::Brave, Self::Tavily];

    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Exa => &["EXA_API_KEY"],
            Self::Parallel => &["PARALLEL_API_KEY"],
            Self::Brave => &["BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY"],
            Self::Tavily => &["TAVILY_API_KEY"],
            Self::Auto | Self::Searxng => &[],
        }
    }
}

impl WebSettings {
    /// What the settings say of a provider, or else its variables.
    pub fn search_with(&self, provider: SearchProvider, env: &Environment) -> SearchSettings {
        let mut found = match provider {
            SearchProvider::Auto => SearchSettings::default(),
            SearchProvider::Exa => self.exa.clone(),
            SearchProvider::Parallel => self.parallel.clone(),
            SearchProvider::Brave => self.brave.clone(),
            SearchProvider::Tavily => self.tavily.clone(),
            SearchProvider::Searxng => self.searxng.clone(),
        };
        let key = provider.key_variables().iter().find_map(|name| env.get(name));
        found.api_key = found.api_key.or(key.map(Secret::new));
        if provider == SearchProvider::Searxng {
            found.base_url = found.base_url.or(env.get("SEARXNG_URL").map(str::to_owned));
        }
        found
    }
}

pub(crate) fn is_proxy(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let url = text.split_once("://");
    ["env", "direct"].contains(&text.as_str())
        || url.is_some_and(|(scheme, rest)| PROXY_SCHEMES.contains(&scheme) && !rest.is_empty())
}
