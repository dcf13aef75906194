//! The names that rules and modes give to tools.

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub const READ_FILE: &str = "read_file";
pub const WRITE_FILE: &str = "write_file";
pub const RUN_COMMAND: &str = "run_command";
pub const PROCESS: &str = "process";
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

/// The server's own name for `tool`, if it is one of that server's.
pub fn on_server<'a>(tool: &'a str, server: &str) -> Option<&'a str> {
    tool.strip_prefix(MCP_PREFIX)?.strip_prefix(server)?.strip_prefix("__")
}
