//! `mcp_find`: the tools of servers that were late, or that have too many to list in each request.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::{join_all, select_all};
use prill_agent::{Action, Arguments, Tool, ToolError, ToolOutput};
use prill_protocol::{Effect, Intent, Reach, ToolSpec};
use serde_json::Value;

use crate::hub::Hub;
use crate::server::{Phase, Server};

/// After this, a server that is still starting no longer holds up what the others have.
const WAIT_FOR_ALL: Duration = Duration::from_secs(5);
const MOST_IN_FULL: usize = 8;

pub(crate) struct Find {
    pub hub: Arc<Hub>,
    pub spec: ToolSpec,
    pub max_bytes: usize,
}

#[async_trait]
impl Tool for Find {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn prepare(&self, arguments: Arguments) -> Result<Action, ToolError> {
        let text = |key: &str| arguments.get(key).and_then(Value::as_str).unwrap_or_default().trim();
        let servers = match text("server") {
            "" => self.hub.enabled().cloned().collect(),
            name => vec![self.hub.server(name).map_err(ToolError::InvalidArguments)?.clone()],
        };
        let title = prill_text::one_line(&format!("{} {}", text("server"), text("query")), 100);
        let (query, max_bytes) = (text("query").to_lowercase(), self.max_bytes);
        Ok(Action::new(
            Intent { title, effect: Effect::Internal, reach: Reach::Confined },
            move |context| async move {
                let found = context.cancel.run_until_cancelled(wait_and_search(&servers, &query)).await;
                let found = found.ok_or_else(ToolError::cancelled)?;
                Ok(ToolOutput::text(describe(&servers, &found, &query, max_bytes)))
            },
        ))
    }
}

async fn wait_and_search(servers: &[Arc<Server>], query: &str) -> Vec<ToolSpec> {
    servers.iter().for_each(Server::revive);
    let _ = tokio::time::timeout(WAIT_FOR_ALL, join_all(servers.iter().map(|it| it.settled()))).await;
    loop {
        let starting = servers.iter().filter(|server| server.phase() == Phase::Starting);
        let starting: Vec<_> = starting.map(|server| Box::pin(server.settled())).collect();
        let found = search(servers, query);
        if !found.is_empty() || starting.is_empty() {
            return found;
        }
        select_all(starting).await;
    }
}

/// The best first. With no query, all of them.
fn search(servers: &[Arc<Server>], query: &str) -> Vec<ToolSpec> {
    let words: Vec<_> = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut scored = Vec::new();
    for server in servers.iter().filter(|server| server.phase() == Phase::Ready) {
        for tool in &server.catalogue().unwrap_or_default().tools {
            let spec = tool.spec_on(&server.name);
            let own = tool.spec.name.to_lowercase();
            let rest = format!("{} {}", server.name, spec.description).to_lowercase();
            let points = |word: &&str| {
                let is_whole = |text: &str| text.split(|c: char| !c.is_alphanumeric()).any(|it| it == *word);
                let stem = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
                let hits = [
                    (is_whole(&own), 3),
                    (own.contains(stem), 2),
                    (is_whole(&rest), 1),
                    (rest.contains(stem), 1),
                ];
                hits.into_iter().filter(|(is_hit, _)| *is_hit).map(|(_, points)| points).sum::<usize>()
            };
            let is_named = own == query || spec.name.eq_ignore_ascii_case(query);
            let score = if is_named { usize::MAX } else { words.iter().map(points).sum() };
            if score > 0 || words.is_empty() {
                scored.push((score, spec));
            }
        }
    }
    if scored.iter().any(|(score, _)| *score == usize::MAX) {
        scored.retain(|(score, _)| *score == usize::MAX);
    }
    scored.sort_by_key(|(score, _)| Reverse(*score));
    scored.into_iter().map(|(_, spec)| spec).collect()
}

fn describe(servers: &[Arc<Server>], found: &[ToolSpec], query: &str, max_bytes: usize) -> String {
    let mut text = String::new();
    for server in servers.iter().filter(|server| server.phase() != Phase::Ready) {
        let advice =
            if server.phase() == Phase::Starting { " Give it as `server` to wait for it." } else { "" };
        text += &format!("{}{advice}\n", server.absence());
    }
    if found.is_empty() {
        let advice = if query.is_empty() { "" } else { " Try other words, or omit `query` to list all." };
        return format!("{text}No tool was found.{advice}");
    }
    let wanted_in_full = if query.is_empty() && found.len() > MOST_IN_FULL { 0 } else { MOST_IN_FULL };
    let mut in_full = 0;
    for spec in found.iter().take(wanted_in_full) {
        let entry = format!("{}: {}\nParameters: {}\n\n", spec.name, spec.description, spec.parameters);
        if in_full > 0 && text.len() + entry.len() > max_bytes * 3 / 4 {
            break;
        }
        text += prill_text::head(&entry, max_bytes);
        in_full += 1;
    }
    let rest = &found[in_full..];
    if !rest.is_empty() {
        text += "Give one of these names as `query` for its parameters:\n";
        let most = if query.is_empty() { usize::MAX } else { 3 * MOST_IN_FULL };
        text += &names_within(rest, most, max_bytes.saturating_sub(text.len() + 100));
    }
    for server in servers.iter().filter(|server| found.iter().any(|it| it.name.starts_with(&server.prefix))) {
        let instructions = server.catalogue().map(|it| it.instructions.clone()).unwrap_or_default();
        let entry = format!("\nThe server `{}` says of itself:\n{instructions}\n", server.shown_name());
        if !instructions.is_empty() && text.len() + entry.len() <= max_bytes {
            text += &entry;
        }
    }
    text.trim_end().to_owned()
}

/// With their descriptions if those fit.
fn names_within(specs: &[ToolSpec], most: usize, room: usize) -> String {
    let described = |it: &ToolSpec| format!("{}: {}\n", it.name, prill_text::one_line(&it.description, 100));
    let mut lines: Vec<_> = specs.iter().take(most).map(described).collect();
    if lines.concat().len() > room {
        let mut used = 0;
        let names = specs.iter().take(most).map(|spec| format!("{}\n", spec.name));
        let fits = |line: &String| {
            used += line.len();
            used <= room
        };
        lines = names.take_while(fits).collect();
    }
    match specs.len() - lines.len() {
        0 => lines.concat(),
        more => format!("{}…and {more} more; narrow it with `query` or `server`.\n", lines.concat()),
    }
}
