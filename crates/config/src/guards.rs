//! The settings that say what the agent may do. The comments here are what `prill config describe` prints.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::MAX_COUNT;

pub(crate) const MAX_BYTES: u64 = 1 << 50;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ApprovalSettings {
    /// What happens to a call that no rule matches. With `auto`, what the sandbox confines and undo covers
    /// runs, and the rest asks.
    pub default_mode: ApprovalMode,
    /// Exceptions to the default mode. The most specific rule that matches a call wins.
    pub rules: Vec<ApprovalRule>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMode {
    #[default]
    Auto,
    Allow,
    Warn,
    RequireApproval,
    Deny,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalRule {
    /// The tool that the rule is for; any if unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    /// Where the tool comes from: `builtin` or `mcp`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_source: Option<String>,
    /// The MCP server whose tools the rule is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp_server: Option<String>,
    /// The kind of call: `read`, `write`, `command`, `web` or `internal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect_class: Option<String>,
    /// Accepted from ReuleauxCoder's files, with a warning. prill cannot match on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The command or path that the rule is for, with `*` for any text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// Accepted from ReuleauxCoder's files, with a warning. prill cannot match on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_key: Option<String>,
    /// What happens to a call that matches.
    pub action: RuleAction,
}

// Loosest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RuleAction {
    Allow,
    Warn,
    RequireApproval,
    Deny,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModesSettings {
    /// The mode to start in; `coder` if unset.
    pub active: Option<String>,
    /// Your own modes, or changes to the built-in ones.
    pub profiles: IndexMap<String, ModeSettings>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModeSettings {
    /// The mode's line in the list that `/mode` shows.
    pub description: Option<String>,
    /// The tools that the model may call in this mode; all if unset or `*`.
    pub tools: Option<Vec<String>>,
    /// What the model is told when the mode starts.
    pub prompt_append: Option<String>,
    /// The sub-agents that the model may start in this mode; any if unset.
    pub allowed_subagent_modes: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SandboxSettings {
    /// `workspace` lets commands write to the project and temporary folders; `read-only` not to the project.
    pub mode: SandboxSetting,
    /// Whether commands can reach the outside network.
    pub network: bool,
    /// More paths that commands and tools may write to.
    pub writable: Vec<PathBuf>,
    /// More paths that commands and tools cannot read.
    pub hide: Vec<PathBuf>,
    /// Paths that can be read although they are hidden by default.
    pub expose: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxSetting {
    #[default]
    Workspace,
    ReadOnly,
    Off,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UndoSettings {
    /// Take snapshots, so that a turn's changes to files can be reverted.
    pub enabled: bool,
    /// Undo does not cover a command's change to a file with more bytes.
    #[schemars(range(min = 1, max = MAX_BYTES))]
    pub max_file_bytes: u64,
    /// When the snapshots take more bytes, the oldest are dropped.
    #[schemars(range(min = 1, max = MAX_BYTES))]
    pub max_store_bytes: u64,
    /// How many days a snapshot is kept.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub keep_days: u32,
}

impl Default for UndoSettings {
    fn default() -> Self {
        Self { enabled: true, max_file_bytes: 10 << 20, max_store_bytes: 2 << 30, keep_days: 30 }
    }
}
