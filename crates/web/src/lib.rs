//! The `web_fetch` and `web_search` tools. Whether a request may be made is for a [`Keeper`] to say.

mod address;
mod content;
mod download;
mod fetch;
mod html;
mod http;
mod pages;
mod proxy;
mod search;

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use prill_agent::{Tool, ToolError};
use prill_config::{Environment, WebSettings};
use prill_protocol::{Intent, ToolSpec};
use prill_text::MASK;
use prill_tools::ImageLimits;

static SPECS: LazyLock<[ToolSpec; 2]> =
    LazyLock::new(|| serde_json::from_str(include_str!("../data/specs.json")).expect("specs.json is valid"));

pub fn fetch_spec() -> &'static ToolSpec {
    &SPECS[0]
}

/// The gate, for what only comes to light while a call runs.
#[async_trait]
pub trait Keeper: Send + Sync {
    fn holds_secret(&self, text: &str) -> bool;

    /// Whether a fetch that was allowed `earlier` may go on to `next`: a redirect, or a private address.
    async fn allow(&self, earlier: &[Intent], next: &Intent) -> Result<(), ToolError>;
}

/// Finds a name's addresses, and may block.
pub type Lookup = fn(&str) -> io::Result<Vec<IpAddr>>;

#[derive(Debug, Clone, Copy)]
pub struct ResultLimits {
    pub max_bytes: usize,
    pub images: ImageLimits,
}

/// One for a session.
pub struct Web {
    settings: WebSettings,
    env: Environment,
    lookup: Lookup,
    shelf: pages::Shelf,
}

impl Web {
    pub fn new(settings: WebSettings, env: Environment) -> Self {
        let lookup: Lookup = |name| Ok((name, 0).to_socket_addrs()?.map(|it| it.ip()).collect());
        Self { settings, env, lookup, shelf: pages::Shelf::default() }
    }

    pub fn with_lookup(self, lookup: Lookup) -> Self {
        Self { lookup, ..self }
    }

    /// `web_fetch` and `web_search`.
    pub fn tools(self: &Arc<Self>, keeper: Arc<dyn Keeper>, limits: ResultLimits) -> [Arc<dyn Tool>; 2] {
        let kit = Kit { web: self.clone(), keeper, limits };
        [Arc::new(fetch::Fetch(kit.clone())), Arc::new(search::Search(kit))]
    }
}

/// What either tool works with.
#[derive(Clone)]
struct Kit {
    web: Arc<Web>,
    keeper: Arc<dyn Keeper>,
    limits: ResultLimits,
}

impl Kit {
    fn refuse_secret(&self, text: &str) -> Result<(), ToolError> {
        let decoded = percent_decode_str(text).decode_utf8_lossy();
        if decoded.contains(MASK) || self.keeper.holds_secret(text) || self.keeper.holds_secret(&decoded) {
            return Err(failed(
                "Refused: the request holds one of the user's secrets, so it was not sent. Leave that out.",
            ));
        }
        Ok(())
    }
}

fn failed(text: impl Into<String>) -> ToolError {
    ToolError::Failed(text.into())
}
