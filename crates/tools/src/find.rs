//! `list_files` and `search`.

use prill_agent::{Action, ToolError, ToolOutput};
use prill_host::{Found, ListRequest, Location, SearchRequest};
use prill_text::{counted, one_line};

use crate::arguments::{Args, Names, PATH, invalid};
use crate::toolbox::{Kit, count_fitting, failed, read_intent};

const NAME_PATTERN: Names = &["pattern", "glob", "glob_pattern", "file_pattern", "include"];
const TEXT_PATTERN: Names = &["pattern", "query", "regex", "search", "text"];
const GLOB: Names = &["glob", "include", "file_pattern", "include_pattern"];
const IGNORE_CASE: Names = &["ignore_case", "case_insensitive", "-i"];

const MAX_NAMES: usize = 400;
const MAX_MATCHES: usize = 200;
const MAX_PATTERN_BYTES: usize = 8 << 10;

pub async fn list_files(kit: Kit, args: Args) -> Result<Action, ToolError> {
    let glob = bounded(NAME_PATTERN, args.optional_text(NAME_PATTERN)?)?;
    let root = root(&kit, &args).await?;
    Ok(Action::new(read_intent(title(glob.as_deref(), &root), &root), move |_| async move {
        listing(&kit, root, glob).await
    }))
}

pub async fn listing(kit: &Kit, root: Location, glob: Option<String>) -> Result<ToolOutput, ToolError> {
    let limit = kit.limits().lines.min(MAX_NAMES);
    let found = kit.host.list(ListRequest { root, glob, limit }).await.map_err(failed)?;
    let mut found = fit(kit, found);
    found.items.sort();
    let more = "These are the nearest to the top; name a folder or a pattern to see more.";
    Ok(show(found, "No files found.", more))
}

pub async fn search(kit: Kit, args: Args) -> Result<Action, ToolError> {
    let mut pattern = bounded(TEXT_PATTERN, Some(args.filled_text(TEXT_PATTERN)?))?.unwrap_or_default();
    if args.flag(IGNORE_CASE)? {
        pattern.insert_str(0, "(?i)");
    }
    let glob = bounded(GLOB, args.optional_text(GLOB)?)?;
    let root = root(&kit, &args).await?;
    Ok(Action::new(read_intent(title(Some(&pattern), &root), &root), move |_| async move {
        let limit = kit.limits().lines.min(MAX_MATCHES);
        let request = SearchRequest { root, pattern, glob, limit };
        let Found { items, has_more, unreadable } = kit.host.search(request).await.map_err(failed)?;
        let items =
            items.iter().map(|found| format!("{}:{}:{}", found.name, found.line, found.text)).collect();
        let more = "There are more matches; narrow the pattern, the path or the glob.";
        Ok(show(fit(&kit, Found { items, has_more, unreadable }), "No matches.", more))
    }))
}

fn bounded(names: Names, pattern: Option<String>) -> Result<Option<String>, ToolError> {
    match pattern {
        Some(pattern) if pattern.len() > MAX_PATTERN_BYTES => {
            Err(invalid(names, &format!("is longer than {MAX_PATTERN_BYTES} bytes")))
        }
        _ => Ok(pattern),
    }
}

async fn root(kit: &Kit, args: &Args) -> Result<Location, ToolError> {
    kit.host.locate(args.optional_text(PATH)?.as_deref().unwrap_or(".")).await.map_err(failed)
}

fn title(pattern: Option<&str>, root: &Location) -> String {
    match pattern.map(|pattern| one_line(pattern, 100)) {
        None => root.name.clone(),
        Some(pattern) if root.name == "." => pattern,
        Some(pattern) => format!("{pattern} in {}", root.name),
    }
}

fn fit(kit: &Kit, mut found: Found<String>) -> Found<String> {
    let fitting = count_fitting(&found.items, kit.limits().bytes);
    found.has_more |= fitting < found.items.len();
    found.items.truncate(fitting);
    found
}

fn show(found: Found<String>, if_none: &str, if_more: &str) -> ToolOutput {
    let Found { items: mut lines, has_more, unreadable } = found;
    if lines.is_empty() {
        lines.push(if_none.into());
    }
    if has_more {
        lines.push(format!("[{if_more}]"));
    }
    if unreadable > 0 {
        lines.push(format!("[{} could not be read.]", counted(unreadable, "path")));
    }
    ToolOutput::text(lines.join("\n"))
}
