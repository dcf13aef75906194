use std::path::PathBuf;

use prill_protocol::{Level, Thinking};

use crate::Depth;

/// All that a front end needs from the settings in order to draw.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Look {
    /// The theme that a flag or a settings file names.
    pub theme: Option<String>,
    pub themes_dir: PathBuf,
    pub depth: Depth,
    pub options: Options,
}

/// How much of each block is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Options {
    pub verbosity: Verbosity,
    pub tool_output: ToolOutput,
    pub max_preview_lines: usize,
    pub max_preview_chars: usize,
    pub show_tool_args: bool,
    /// The least grave notice that is shown.
    pub threshold: Level,
    /// A front end keeps this equal to `Status::thinking`.
    pub thinking: Thinking,
    /// Every block is drawn as if it were expanded.
    pub expand_all: bool,
    /// Replies and command output start in the first column, for the terminal's own selection.
    pub is_scrollback: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            verbosity: Verbosity::Compact,
            tool_output: ToolOutput::Summary,
            max_preview_lines: 20,
            max_preview_chars: 1200,
            show_tool_args: true,
            threshold: Level::Info,
            thinking: Thinking::Folded,
            expand_all: false,
            is_scrollback: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Compact,
    /// Adds each turn's usage.
    Standard,
    /// Adds prill's notes to the model.
    Debug,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ToolOutput {
    /// One line for a call, and more only if it failed.
    Errors,
    /// Also diffs, and the end of a command's output.
    Summary,
    /// Any tool's output, up to the preview's limits.
    Preview,
    Full,
}
