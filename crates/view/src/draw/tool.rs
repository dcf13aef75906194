//! A tool call: one line, and under it as much as the settings ask for.

use prill_text::{head, one_line, tail};
use ratatui::style::Style;
use ratatui::text::Span;
use serde_json::{Map, Value};

use super::{Pen, counted, more};
use crate::diff::Diff;
use crate::theme::receding;
use crate::wrap::{Break, barred, one_row, verbatim, wrap};
use crate::{Row, Tool, ToolOutput, ToolState, clip, width};

/// The lines of a command's output, or of an error, in a summary.
const SUMMARY_LINES: usize = 4;

/// The arguments that say most about a call, best first.
const SUBJECTS: [&str; 9] =
    ["command", "pattern", "query", "url", "path", "file_path", "objective", "prompt", "id"];

/// How much of an output is shown.
#[derive(Clone, Copy)]
pub(super) enum Excerpt {
    Nothing,
    /// So many lines, each on one row.
    Start(usize),
    End(usize),
    All,
}

impl Pen<'_> {
    pub(super) fn tool(&self, tool: &Tool) -> Vec<Row> {
        let (theme, is_error) = (self.theme, tool.state == ToolState::Error);
        if tool.is_told_elsewhere && (!is_error || tool.name == "task") && !self.is_expanded {
            return Vec::new();
        }
        let diff = tool.diff.as_deref().map(Diff::parse);
        let arguments: Option<Map<_, _>> = serde_json::from_str(&tool.arguments).ok();
        let title = tool.title.clone().unwrap_or_else(|| subject(arguments.as_ref(), &tool.arguments));
        let mut rows = self.heading(tool, &title, diff.as_ref());
        if self.is_expanded && diff.is_none() {
            let details = details(arguments.as_ref(), &tool.arguments, &title);
            rows.extend(self.indented(|width| verbatim(&details, width, theme.faint())));
        }
        if let Some(diff) = &diff {
            let max_lines = match self.options.tool_output {
                _ if self.is_expanded => usize::MAX,
                ToolOutput::Errors => 0,
                ToolOutput::Summary | ToolOutput::Preview => self.options.max_preview_lines,
                ToolOutput::Full => usize::MAX,
            };
            if max_lines > 0 {
                rows.extend(self.indented(|width| diff.draw(false, max_lines, width, theme)));
            }
        }
        if diff.is_none() || is_error || self.is_expanded {
            let is_prose_error = is_error && !is_command(tool);
            let style = if is_prose_error { theme.tool_err_fg.into() } else { receding(theme.tool_out_fg) };
            rows.extend(self.output(&tool.output, self.tool_excerpt(tool), style));
        }
        let band = match tool.state {
            ToolState::Pending | ToolState::Running => theme.tool_pending_bg,
            ToolState::Ok => theme.tool_ok_bg,
            ToolState::Error => theme.tool_err_bg,
        };
        rows.into_iter().map(|row| row.on(band)).collect()
    }

    fn heading(&self, tool: &Tool, title: &str, diff: Option<&Diff<'_>>) -> Vec<Row> {
        let theme = self.theme;
        let (sign, sign_style) = match tool.state {
            ToolState::Pending => ("○", theme.faint()),
            ToolState::Running => ("●", theme.tool_call_fg.into()),
            ToolState::Ok => ("✓", theme.ok.into()),
            ToolState::Error => ("✗", theme.tool_err_fg.into()),
        };
        let name = Span::styled(verb(&tool.name), theme.tool_title_fg);
        let shows_title =
            (self.options.show_tool_args || tool.name.is_empty() || self.is_expanded) && !title.is_empty();
        let title = if shows_title { format!(" {title}") } else { String::new() };
        let outcome = match diff {
            Some(diff) => diff.tally(theme),
            None => {
                size(tool).map(|size| Span::styled(format!(" · {size}"), theme.faint())).into_iter().collect()
            }
        };
        let style = receding(theme.tool_args_fg);
        self.beside(sign, sign_style, |room| {
            if self.is_expanded {
                let mut lines: Vec<_> =
                    title.split('\n').map(|line| vec![Span::styled(line, style)]).collect();
                lines[0].insert(0, name);
                lines[0].extend(outcome);
                return lines.iter().flat_map(|line| wrap(line, room, Break::Words)).collect();
            }
            // The title gives way to the outcome, but not all of it.
            let taken = outcome.iter().chain([&name]).map(|span| width(&span.content)).sum();
            let title = clip(&title, room.saturating_sub(taken).max(room / 2));
            vec![one_row([name, Span::styled(title, style)].into_iter().chain(outcome), room)]
        })
    }

    /// What the settings allow of an output that the user is likely to want.
    pub(super) fn excerpt(&self, is_from_end: bool) -> Excerpt {
        match self.options.tool_output {
            _ if self.is_expanded => Excerpt::All,
            ToolOutput::Full => Excerpt::All,
            _ if is_from_end => Excerpt::End(self.options.max_preview_lines),
            _ => Excerpt::Start(self.options.max_preview_lines),
        }
    }

    fn tool_excerpt(&self, tool: &Tool) -> Excerpt {
        let lines = SUMMARY_LINES.min(self.options.max_preview_lines);
        match (self.options.tool_output, tool.state) {
            _ if self.is_expanded => Excerpt::All,
            // The user ran it in order to see this.
            (_, ToolState::Ok | ToolState::Error) if tool.name.is_empty() => Excerpt::All,
            _ if tool.name.is_empty() => self.excerpt(true),
            (ToolOutput::Preview | ToolOutput::Full, _) => self.excerpt(is_command(tool)),
            (_, ToolState::Error) if is_command(tool) => {
                Excerpt::End((2 * lines).min(self.options.max_preview_lines))
            }
            (_, ToolState::Error) => Excerpt::Start(lines),
            (ToolOutput::Summary, state) if is_command(tool) || state == ToolState::Running => {
                Excerpt::End(lines)
            }
            _ => Excerpt::Nothing,
        }
    }

    pub(super) fn output(&self, output: &str, excerpt: Excerpt, style: Style) -> Vec<Row> {
        let (theme, output) = (self.theme, output.trim_end().trim_start_matches(['\r', '\n']));
        let note = |count, which, width| {
            (count > 0).then(|| one_row([Span::styled(more(count, which), theme.faint())], width))
        };
        let draw = |width| match excerpt {
            Excerpt::Nothing => Vec::new(),
            Excerpt::All => verbatim(output, width, style),
            Excerpt::Start(max_lines) => {
                let shown = self.preview(output.lines(), max_lines, head);
                let left_out = note(output.lines().count() - shown.len(), "more", width);
                // The start of an error is a sentence, and worth all its rows.
                let rule = if shown.len() == 1 { Break::Words } else { Break::Anywhere };
                shown.iter().flat_map(|line| excerpt_rows(line, rule, width, style)).chain(left_out).collect()
            }
            Excerpt::End(max_lines) => {
                let shown = self.preview(output.lines().rev(), max_lines, tail);
                let left_out = note(output.lines().count() - shown.len(), "earlier", width);
                let rows =
                    shown.iter().rev().flat_map(|line| excerpt_rows(line, Break::Anywhere, width, style));
                left_out.into_iter().chain(rows).collect()
            }
        };
        self.indented(|width| barred(theme.frame(), width, draw))
    }

    /// The first lines that are within both limits, and at least part of one.
    fn preview<'t>(
        &self,
        lines: impl Iterator<Item = &'t str>,
        max_lines: usize,
        cut: fn(&str, usize) -> &str,
    ) -> Vec<&'t str> {
        let (mut shown, mut chars) = (Vec::new(), 0);
        for line in lines.take(max_lines) {
            chars += line.chars().count();
            if chars > self.options.max_preview_chars {
                shown.extend(shown.is_empty().then(|| cut(line, self.options.max_preview_chars)));
                break;
            }
            shown.push(line);
        }
        shown
    }
}

/// Output keeps to one row for a line, so that a running command's block keeps its height.
fn excerpt_rows(line: &str, rule: Break, width: usize, style: Style) -> Vec<Row> {
    let rows = wrap(&[Span::styled(line, style)], width, rule);
    match rule {
        Break::Anywhere if rows.len() > 1 => {
            vec![one_row([Span::styled(rows[0].shown() + "  ", style)], width)]
        }
        _ => rows,
    }
}

fn is_command(tool: &Tool) -> bool {
    matches!(tool.name.as_str(), "" | "run_command" | "process")
}

fn verb(name: &str) -> String {
    let verb = match name {
        "" => "$",
        "read_file" => "Read",
        "write_file" => "Write",
        "edit_file" => "Edit",
        "delete_file" => "Delete",
        "list_files" => "List",
        "search" => "Search",
        "run_command" => "Run",
        "web_search" => "Search the web",
        "web_fetch" => "Fetch",
        "todowrite" => "Update todos",
        "todoread" => "Read todos",
        "mcp_find" => "Find MCP tools",
        "mcp_call" => "Use",
        _ if name.starts_with("mcp__") => return name["mcp__".len()..].replacen("__", ": ", 1),
        _ => {
            let mut letters = name.chars().map(|c| if c == '_' { ' ' } else { c });
            return letters
                .next()
                .map(|first| first.to_ascii_uppercase())
                .into_iter()
                .chain(letters)
                .collect();
        }
    };
    verb.to_owned()
}

/// How much a call that only looks has found.
fn size(tool: &Tool) -> Option<String> {
    let is_result = |line: &&str| !(line.starts_with('[') && line.ends_with(']'));
    let count = || tool.output.lines().filter(is_result).count();
    match tool.name.as_str() {
        _ if tool.state != ToolState::Ok => None,
        // A single line may be a sentence that says why there is nothing.
        "read_file" | "search" | "list_files" if count() <= 1 => Some(one_line(&tool.output, 48)),
        "read_file" => Some(counted(count(), "line")),
        "search" | "list_files" => Some(counted(count(), "result")),
        _ => None,
    }
}

fn subject(arguments: Option<&Map<String, Value>>, written: &str) -> String {
    let Some(arguments) = arguments else { return one_line(written, 200) };
    let text = |key: &str| arguments.get(key).and_then(Value::as_str);
    match (text("pattern"), text("path")) {
        (Some(pattern), Some(path)) => format!("{pattern} in {path}"),
        _ => {
            let best =
                SUBJECTS.into_iter().find_map(text).or_else(|| arguments.values().find_map(Value::as_str));
            best.unwrap_or("").to_owned()
        }
    }
}

/// The arguments that the title does not give.
fn details(arguments: Option<&Map<String, Value>>, written: &str, title: &str) -> String {
    let Some(arguments) = arguments else { return written.to_owned() };
    let lines = arguments.iter().filter_map(|(key, value)| match value {
        Value::String(text) if text == title => None,
        Value::String(text) => Some(format!("{key}: {text}\n")),
        other => Some(format!("{key}: {other}\n")),
    });
    lines.collect()
}
