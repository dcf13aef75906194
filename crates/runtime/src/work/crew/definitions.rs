//! The kinds of sub-agent, and what one of them may do.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use prill_agent::Tool;
use prill_config::definitions::{self, AgentDefinition};
use prill_host::ProcessId;
use prill_protocol::Level;
use prill_text::one_line;

use crate::gate::Guards;

const PREAMBLE: &str = include_str!("../../../prompts/sub-agent.md");
const BUILT_IN: [(&str, &str); 3] = [
    ("general", include_str!("../../../agents/general.md")),
    ("explore", include_str!("../../../agents/explore.md")),
    ("verify", include_str!("../../../agents/verify.md")),
];
const MOST_IN_CATALOGUE: usize = 24;

/// What makes a session a sub-agent's.
pub(crate) struct Role {
    pub id: String,
    /// 1 for one that the main agent started.
    pub depth: u32,
    pub prompt: String,
    /// Its own list of tools and its ancestors'. A tool must be in all of them.
    tool_lists: Vec<Vec<String>>,
    denied_tools: Vec<String>,
    pub worktree: Option<Isolation>,
    /// Once it is set, the turn ends.
    pub question: OnceLock<String>,
    traces: Mutex<Traces>,
}

/// What a sub-agent has left in this run.
#[derive(Clone, Default)]
pub(crate) struct Traces {
    pub has_changed_project: bool,
    /// In its worktree, by the file tools.
    pub written: BTreeSet<PathBuf>,
    pub processes: Vec<ProcessId>,
}

/// A sub-agent works in `copy`, and the rules speak of `project`.
#[derive(Clone)]
pub(crate) struct Isolation {
    pub project: PathBuf,
    pub copy: PathBuf,
    /// The project's own, whose secrets stay masked.
    pub env_files: Vec<PathBuf>,
}

impl Role {
    pub(super) fn new(id: &str, definition: &AgentDefinition, parent: Option<&Self>) -> Self {
        let inherited = parent.into_iter().flat_map(|parent| parent.tool_lists.clone());
        Self {
            id: id.to_owned(),
            depth: parent.map_or(1, |parent| parent.depth + 1),
            prompt: format!("{}\n{}", PREAMBLE.trim(), definition.prompt.trim()),
            tool_lists: inherited.chain(definition.tools.clone()).collect(),
            denied_tools: [parent.map_or(&[][..], |parent| &parent.denied_tools), &definition.denied_tools]
                .concat(),
            worktree: None,
            question: OnceLock::new(),
            traces: Mutex::default(),
        }
    }

    pub(crate) fn traces(&self) -> MutexGuard<'_, Traces> {
        self.traces.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn may_use(&self, tool: &dyn Tool) -> bool {
        let own = tool.spec().name.as_str();
        // A list that names the first of each pair means the second too.
        let with = [("run_command", "process"), ("bash", "process"), ("task", "send_message")];
        let with = with.into_iter().filter(|(_, second)| *second == own).map(|(first, _)| first);
        let with = with.chain(own.starts_with("mcp__").then_some("mcp_call"));
        let names: Vec<&str> =
            [own, "*"].into_iter().chain(tool.aliases().iter().copied()).chain(with).collect();
        let is_its_server = |listed: &str| {
            let server = listed.trim_end_matches("__*");
            server.starts_with("mcp__") && own.strip_prefix(server).is_some_and(|it| it.starts_with("__"))
        };
        let is_named = |listed: &String| {
            is_its_server(listed) || names.iter().any(|name| name.eq_ignore_ascii_case(listed))
        };
        // A server's tool may be in no request, and then only this pair reaches it.
        let leads_to =
            |listed: &String| matches!(own, "mcp_find" | "mcp_call") && listed.starts_with("mcp__");
        !self.denied_tools.iter().any(is_named)
            && self.tool_lists.iter().all(|list| list.iter().any(|it| is_named(it) || leads_to(it)))
    }
}

/// The built-in ones first. One of the user's replaces a built-in one of its name.
fn all(guards: &Guards) -> Vec<AgentDefinition> {
    let parse = |(name, text)| AgentDefinition::parse(name, text).expect("the built-in agents are valid");
    let mut all = Vec::from(BUILT_IN.map(parse));
    if guards.site.has_guest() {
        return all;
    }
    let (own, problems) = definitions::agents(&guards.main_config);
    problems.iter().for_each(|problem| guards.events.notice_once(Level::Warning, problem));
    for definition in own {
        match all.iter_mut().find(|known| known.name == definition.name) {
            None => all.push(definition),
            // A repository must not put its own words in the place of the verifier's.
            Some(known) if definition.path.starts_with(guards.config.home.path()) => *known = definition,
            Some(_) => {
                let text = format!(
                    "{} is not used, since that agent is built in; rename it",
                    definition.path.display()
                );
                guards.events.notice_once(Level::Warning, text);
            }
        }
    }
    all
}

/// For the description of `task`.
pub(crate) fn catalogue(guards: &Guards) -> String {
    let line = |agent: AgentDefinition| format!("\n- {}: {}", agent.name, one_line(&agent.description, 160));
    all(guards).into_iter().take(MOST_IN_CATALOGUE).map(line).collect()
}

pub(super) fn find(name: &str, guards: &Guards) -> Result<AgentDefinition, String> {
    let mut all = all(guards);
    let position = |name: &str| all.iter().position(|agent| agent.name.eq_ignore_ascii_case(name.trim()));
    let is_general = ["execute", "general-purpose", "default", "worker"].contains(&name);
    match position(name).or_else(|| position("general").filter(|_| is_general)) {
        Some(at) => Ok(all.swap_remove(at)),
        None => {
            let names: Vec<&str> = all.iter().map(|agent| agent.name.as_str()).collect();
            Err(format!("There is no agent `{}`; the agents are {}.", one_line(name, 60), names.join(", ")))
        }
    }
}
