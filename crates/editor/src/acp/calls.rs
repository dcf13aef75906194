//! Tool calls, as an editor shows them.

use std::collections::HashMap;
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    ContentBlock, Diff, ImageContent, ToolCall, ToolCallContent, ToolCallLocation, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields as Fields, ToolKind,
};
use prill_protocol::{Effect, Intent, ToolResult};
use prill_text::{one_line, printable};
use serde_json::Value;

use super::markdown::fenced;

/// An update replaces a call's content, so each carries only the end of the output so far.
const MOST_LIVE_BYTES: usize = 4 << 10;
const MOST_TITLE_CHARS: usize = 200;

pub(super) struct Calls {
    cwd: PathBuf,
    open: HashMap<String, Open>,
    /// By call and path, until the event that each comes before.
    previews: HashMap<(String, String), Diff>,
}

#[derive(Default)]
struct Open {
    output: String,
    shows_diff: bool,
}

impl Calls {
    pub(super) fn new(cwd: PathBuf) -> Self {
        Self { cwd, open: HashMap::new(), previews: HashMap::new() }
    }

    pub(super) fn is_open(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    /// A call as the model wrote it, which is all that the log has.
    pub(super) fn begin(&mut self, id: &str, tool: &str, arguments: &str) -> ToolCall {
        self.open.insert(id.to_owned(), Open::default());
        let input = serde_json::from_str::<Value>(arguments).ok();
        let text = |key: &str| input.as_ref()?.get(key)?.as_str();
        let subject = ["command", "pattern", "url", "query", "path"].into_iter().find_map(text);
        let locations = Vec::from_iter(text("path").map(|path| ToolCallLocation::new(self.cwd.join(path))));
        ToolCall::new(id.to_owned(), title(tool, subject.unwrap_or_default()))
            .name(tool.to_owned())
            .kind(kind(tool))
            .locations(locations)
            .raw_input(input)
    }

    pub(super) fn preview(
        &mut self,
        id: String,
        path: String,
        before: Option<String>,
        after: Option<String>,
    ) {
        let diff = Diff::new(&path, after.unwrap_or_default()).old_text(before);
        self.previews.insert((id, path), diff);
    }

    /// What the call is about to do. A change comes with its diff.
    pub(super) fn intending(&mut self, id: &str, tool: &str, intent: &Intent) -> Fields {
        let fields = Fields::new().title(title(tool, &intent.title)).kind(kind(tool));
        let (path, patch) = match &intent.effect {
            Effect::Write { path, diff } => (path, Some(diff)),
            Effect::Read { path } | Effect::Delete { path } => (path, None),
            _ => return fields.content(Vec::new()),
        };
        let preview = self.previews.remove(&(id.to_owned(), path.clone()));
        let location = ToolCallLocation::new(path).line(preview.as_ref().and_then(first_change));
        let shown =
            preview.map(ToolCallContent::from).or_else(|| patch.map(|patch| fenced("diff", patch).into()));
        fields.locations(vec![location]).content(Vec::from_iter(shown))
    }

    pub(super) fn started(&mut self, id: &str, tool: &str, intent: &Intent) -> ToolCallUpdate {
        let fields = self.intending(id, tool, intent);
        let shows_diff = fields.content.as_ref().is_some_and(|content| !content.is_empty());
        self.open.insert(id.to_owned(), Open { shows_diff, ..Open::default() });
        ToolCallUpdate::new(id.to_owned(), fields.status(ToolCallStatus::InProgress))
    }

    pub(super) fn printed(&mut self, id: &str, text: &str) -> Option<ToolCallUpdate> {
        let output = &mut self.open.get_mut(id)?.output;
        output.push_str(text);
        output.drain(..output.ceil_char_boundary(output.len().saturating_sub(MOST_LIVE_BYTES)));
        Some(ToolCallUpdate::new(id.to_owned(), Fields::new().content(vec![fenced("", output).into()])))
    }

    pub(super) fn ended(&mut self, result: &ToolResult) -> ToolCallUpdate {
        let keeps_diff =
            self.open.remove(&result.call_id).is_some_and(|open| open.shows_diff) && !result.is_error;
        let text = match &result.diff {
            Some(diff) if !result.is_error => fenced("diff", diff),
            _ => fenced("", &result.text),
        };
        let images =
            result.images.iter().map(|it| ContentBlock::Image(ImageContent::new(&it.base64, &it.media_type)));
        let content = [ContentBlock::from(text)].into_iter().chain(images).map(ToolCallContent::from);
        let fields = Fields::new().content((!keeps_diff).then(|| content.collect::<Vec<_>>()));
        ToolCallUpdate::new(result.call_id.clone(), fields.status(status_after(!result.is_error)))
    }

    /// The calls that will get no result, as when the log could not be written.
    pub(super) fn abandon(&mut self) -> Vec<ToolCallUpdate> {
        self.previews.clear();
        let failed = |(id, _)| ToolCallUpdate::new(id, Fields::new().status(ToolCallStatus::Failed));
        self.open.drain().map(failed).collect()
    }
}

pub(super) fn status_after(has_succeeded: bool) -> ToolCallStatus {
    if has_succeeded { ToolCallStatus::Completed } else { ToolCallStatus::Failed }
}

/// Editors show a command's title as the command itself.
fn title(tool: &str, subject: &str) -> String {
    let name = if kind(tool) == ToolKind::Execute && !subject.is_empty() { "" } else { tool };
    printable(&one_line(&format!("{name} {subject}"), MOST_TITLE_CHARS)).into_owned()
}

fn kind(tool: &str) -> ToolKind {
    match tool {
        "read_file" => ToolKind::Read,
        "write_file" | "edit_file" => ToolKind::Edit,
        "delete_file" => ToolKind::Delete,
        "list_files" | "search" | "lsp" | "web_search" => ToolKind::Search,
        "run_command" => ToolKind::Execute,
        "web_fetch" => ToolKind::Fetch,
        "todowrite" | "todoread" | "task" => ToolKind::Think,
        _ => ToolKind::Other,
    }
}

/// From 1.
fn first_change(diff: &Diff) -> Option<u32> {
    let same = diff.old_text.as_ref()?.lines().zip(diff.new_text.lines()).take_while(|(old, new)| old == new);
    u32::try_from(same.count() + 1).ok()
}
