//! From the settings and the environment to what the interactive front ends draw with.

use prill_config::{Home, ReasoningDisplay, Threshold, ToolOutputDisplay, UiSettings, Verbosity};
use prill_protocol::{Level, Thinking};
use prill_view::{Depth, Look, Options, ToolOutput};

pub fn look(ui: &UiSettings, home: &Home) -> Look {
    let [colorterm, term, no_color] = ["COLORTERM", "TERM", "NO_COLOR"]
        .map(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()));
    Look {
        theme: ui.theme.clone(),
        themes_dir: home.path().join("themes"),
        depth: Depth::detect(colorterm.as_deref(), term.as_deref(), no_color.as_deref()),
        options: options(ui),
    }
}

fn options(ui: &UiSettings) -> Options {
    Options {
        verbosity: match ui.verbosity {
            Verbosity::Compact => prill_view::Verbosity::Compact,
            Verbosity::Standard => prill_view::Verbosity::Standard,
            Verbosity::Debug => prill_view::Verbosity::Debug,
        },
        tool_output: match ui.tool_output {
            ToolOutputDisplay::Errors => ToolOutput::Errors,
            ToolOutputDisplay::Summary => ToolOutput::Summary,
            ToolOutputDisplay::Preview => ToolOutput::Preview,
            ToolOutputDisplay::Full => ToolOutput::Full,
        },
        max_preview_lines: ui.max_preview_lines,
        max_preview_chars: ui.max_preview_chars,
        show_tool_args: ui.show_tool_args,
        threshold: match ui.notification_threshold {
            Threshold::Debug | Threshold::Info => Level::Info,
            Threshold::Warning => Level::Warning,
            Threshold::Error => Level::Error,
        },
        thinking: match ui.reasoning_display {
            ReasoningDisplay::Hidden => Thinking::Hidden,
            ReasoningDisplay::Indicator => Thinking::Folded,
            ReasoningDisplay::Inline => Thinking::Shown,
        },
        ..Options::default()
    }
}
