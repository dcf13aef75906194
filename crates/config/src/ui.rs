//! How the terminal looks. The comments here are what `prill config describe` prints.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::MAX_COUNT;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UiSettings {
    /// A built-in theme, or a file in `themes/` in prill's home.
    pub theme: Option<String>,
    /// `inline` shows the model's reasoning as it comes; `indicator` folds it to one line.
    pub reasoning_display: ReasoningDisplay,
    /// `standard` adds a line of usage to each turn; `debug` also shows prill's notes to the model.
    pub verbosity: Verbosity,
    /// How much of a tool's output is shown until its block is expanded.
    pub tool_output: ToolOutputDisplay,
    /// The most lines in a preview of a tool's output.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_preview_lines: usize,
    /// The most characters in a preview of a tool's output.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_preview_chars: usize,
    /// Show the path or the command beside a tool's name.
    pub show_tool_args: bool,
    /// The lowest level of notice that is shown.
    pub notification_threshold: Threshold,
    /// How prill calls you when it finishes or waits. `auto` is a notification if the terminal has them.
    pub notify: Notify,
    /// Take the wheel, clicks and selection in the full-screen interface.
    pub mouse: bool,
    /// Other keys for an action, such as `newline: [ctrl+j, shift+enter]`.
    pub keys: IndexMap<String, Vec<String>>,
}

impl Default for UiSettings {
    fn default() -> Self {
        Self {
            theme: None,
            reasoning_display: ReasoningDisplay::default(),
            verbosity: Verbosity::default(),
            tool_output: ToolOutputDisplay::default(),
            max_preview_lines: 20,
            max_preview_chars: 1200,
            show_tool_args: true,
            notification_threshold: Threshold::default(),
            notify: Notify::default(),
            mouse: true,
            keys: IndexMap::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningDisplay {
    Hidden,
    #[default]
    Indicator,
    Inline,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verbosity {
    #[default]
    Compact,
    Standard,
    Debug,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolOutputDisplay {
    Errors,
    #[default]
    Summary,
    Preview,
    Full,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Threshold {
    Debug,
    #[default]
    Info,
    Warning,
    Error,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Notify {
    #[default]
    Auto,
    Bell,
    Off,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CliSettings {
    /// The file that keeps sent prompts, from the project's root; with the project's state in prill's home if unset.
    pub history_file: Option<PathBuf>,
}
