//! The names that rules and modes give to tools.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use prill_protocol::Effect;

use crate::Call;
use crate::pattern::wildcard;
use crate::rule::Class;

pub const READ_FILE: &str = "read_file";
pub const WRITE_FILE: &str = "write_file";
pub const RUN_COMMAND: &str = "run_command";
pub const PROCESS: &str = "process";
pub const WEB_FETCH: &str = "web_fetch";
pub const MCP_FIND: &str = "mcp_find";
pub const MCP_CALL: &str = "mcp_call";
pub const READING: [&str; 3] = [READ_FILE, "search", "list_files"];
pub const CHANGING: [&str; 3] = [WRITE_FILE, "edit_file", "delete_file"];
const MCP_PREFIX: &str = "mcp__";

static ALIASES: LazyLock<BTreeMap<&str, Vec<&str>>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../data/tools.json")).expect("tools.json is valid"));

/// prill's name for a built-in tool.
pub fn builtin(name: &str) -> Option<&'static str> {
    let is_named = |it: &&str| it.eq_ignore_ascii_case(name);
    ALIASES
        .iter()
        .find(|(tool, aliases)| is_named(tool) || aliases.iter().any(is_named))
        .map(|(tool, _)| *tool)
}

pub fn nearest(name: &str) -> Option<&'static str> {
    let names = ALIASES.keys().chain(ALIASES.values().flatten()).copied();
    builtin(prill_text::nearest(name, names)?)
}

pub fn is_mcp(tool: &str) -> bool {
    tool.starts_with(MCP_PREFIX)
}

/// The tool that a call really uses.
#[derive(Clone, Copy)]
pub struct Used<'a> {
    name: &'a str,
    pub class: Class,
    /// The server, and its own name for the tool.
    pub mcp: Option<(&'a str, &'a str)>,
}

impl<'a> Used<'a> {
    pub fn builtin(name: &'a str, class: Class) -> Self {
        Self { name, class, mcp: None }
    }

    pub fn by(call: &Call<'a>) -> Self {
        let mcp = match call.effect {
            Effect::Mcp { server, tool, .. } => Some((server.as_str(), tool.as_str())),
            _ => None,
        };
        Self { name: call.tool, class: Class::of(call.effect), mcp }
    }

    /// An MCP tool has the same names however it is called.
    pub fn is_named(&self, pattern: &str) -> bool {
        let is_mcp_name = |(server, tool)| {
            pattern == MCP_CALL || wildcard(pattern, &format!("{MCP_PREFIX}{server}__{tool}"))
        };
        wildcard(pattern, self.name) || self.mcp.is_some_and(is_mcp_name)
    }
}
