//! What users bring to the agent. A session has one of each, which its sub-agents share.

mod lsp;
mod mcp;
mod skills;
mod web;

use std::sync::Arc;

use prill_agent::Tool;
use prill_config::Config;
use prill_protocol::ToolSpec;

pub(crate) use self::lsp::LanguageServers;
use self::mcp::Mcp;
pub use self::mcp::diagnose_mcp;
use self::skills::Skills;
use crate::events::Events;
use crate::gate::Passage;

pub(crate) struct Extensions {
    pub mcp: Mcp,
    pub skills: Skills,
    web: web::Web,
}

impl Extensions {
    /// Reads nothing and starts nothing.
    pub(crate) fn new(config: &Arc<Config>, events: &Events) -> Self {
        Self { mcp: Mcp::new(config, events), skills: Skills::new(config, events), web: web::Web::default() }
    }

    /// For one turn, before a sub-agent's role filters them. Specs that differ from the last turn's cost
    /// the provider's cache, and whatever waits here must also wait on `passage.cancel`.
    /// `logged` are the last turn's.
    pub(crate) async fn tools(
        &self,
        passage: &Passage,
        logged: Option<&[ToolSpec]>,
        is_lean: bool,
        window: u64,
    ) -> Vec<Arc<dyn Tool>> {
        // They all act on this machine, or from it.
        if passage.guards.site.has_guest() {
            return Vec::new();
        }
        let mut tools = self.web.tools(passage, is_lean, window);
        tools.extend(passage.guards.language_servers.tools(passage, is_lean));
        tools.extend(self.skills.tool(passage, is_lean));
        tools.extend(self.mcp.tools(passage, logged, window).await);
        tools
    }

    /// Ends whatever they started.
    pub(crate) async fn shutdown(&self) {
        self.mcp.shutdown().await;
    }
}
