//! All of a session's servers.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use prill_config::Config;

use crate::catalogue::Listed;
use crate::names;
use crate::server::{Phase, Server};

pub struct Options {
    pub config: Arc<Config>,
    /// Those that a server gets only if its `env` names them.
    pub is_hidden_variable: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    /// Where results that are too long are kept whole.
    pub saved_output: Option<PathBuf>,
    pub on_warning: Box<dyn Fn(String) + Send + Sync>,
}

pub struct Hub {
    pub(crate) options: Arc<Options>,
    servers: Vec<Arc<Server>>,
}

impl Hub {
    /// Reads nothing and starts nothing.
    pub fn new(options: Options) -> Arc<Self> {
        let options = Arc::new(options);
        let names = options.config.settings.mcp.servers.keys();
        Arc::new(Self {
            servers: names.map(|it| Arc::new(Server::new(it, options.clone()))).collect(),
            options,
        })
    }

    /// Starts the enabled servers in the background.
    pub fn start(&self) {
        let servers = self.servers.iter().zip(self.options.config.settings.mcp.servers.values());
        servers.filter(|(_, settings)| settings.is_enabled()).for_each(|(server, _)| server.enable());
    }

    pub async fn shutdown(&self) {
        join_all(self.servers.iter().map(Server::shutdown)).await;
    }

    pub fn servers(&self) -> &[Arc<Server>] {
        &self.servers
    }

    pub(crate) fn enabled(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.iter().filter(|server| server.phase() != Phase::Disabled)
    }

    /// Waits until none is starting, or for `limit`.
    pub async fn settle(&self, limit: Duration) {
        let _ = tokio::time::timeout(limit, join_all(self.servers.iter().map(|it| it.settled()))).await;
    }

    pub fn server(&self, name: &str) -> Result<&Arc<Server>, String> {
        let is_meant = |server: &&Arc<Server>| server.prefix == names::unchanged(name, "");
        let exact = self.servers.iter().find(|server| server.name == name);
        exact.or_else(|| self.servers.iter().find(is_meant)).ok_or_else(|| {
            let known = if self.servers.is_empty() {
                "none is set up".to_owned()
            } else {
                format!("the servers are: {}", self.names())
            };
            format!("there is no MCP server `{}`; {known}", prill_text::one_line(name, 60))
        })
    }

    pub(crate) fn names(&self) -> String {
        self.servers.iter().map(|server| server.shown_name()).collect::<Vec<_>>().join(", ")
    }

    /// The server that a tool's or a prompt's full name is on.
    pub(crate) fn owner(&self, name: &str) -> Option<&Arc<Server>> {
        let by_own_name = || self.servers.iter().find(|it| name.starts_with(&names::unchanged(&it.name, "")));
        self.servers.iter().find(|server| name.starts_with(&server.prefix)).or_else(by_own_name)
    }

    /// Waits for the tool's server to start. The error is for the model.
    pub(crate) async fn resolve(&self, name: &str) -> Result<(Arc<Server>, Listed), String> {
        let unknown = |hint: String| {
            format!(
                "There is no MCP tool named {:?}.{hint} mcp_find lists them.",
                prill_text::head(name, 120)
            )
        };
        let Some(server) = self.owner(name) else {
            // Models drop the prefix. That is clear only if one server alone has such a tool.
            let mut found = self.enabled().filter_map(|server| {
                let tool = server.catalogue()?.tools.iter().find(|tool| tool.spec.name == name)?.clone();
                Some((server.clone(), tool))
            });
            return found.next().filter(|_| found.next().is_none()).ok_or_else(|| unknown(String::new()));
        };
        let link = server.link().await?;
        if server.tool(name).is_none() {
            // Not every server announces a change, and the news of one may be on its way.
            let _ = server.refresh(&link).await;
        }
        server.tool(name).map(|tool| (server.clone(), tool)).ok_or_else(|| {
            let catalogue = server.catalogue().unwrap_or_default();
            let known: Vec<_> =
                catalogue.tools.iter().map(|it| names::qualified(&server.name, &it.spec.name)).collect();
            let near = prill_text::nearest(name, known.iter().map(String::as_str));
            unknown(near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default())
        })
    }
}

impl Server {
    pub(crate) fn tool(&self, name: &str) -> Option<Listed> {
        let catalogue = self.catalogue()?;
        let by = |spelling: fn(&str, &str) -> String| {
            catalogue.tools.iter().find(|tool| spelling(&self.name, &tool.spec.name) == name)
        };
        by(names::qualified).or_else(|| by(names::unchanged)).cloned()
    }
}
