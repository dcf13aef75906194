//! Codex: a file of the model's items, mixed with events that repeat them. A fork may start in another file.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use prill_protocol::{TurnStatus, UserMessage};
use serde_json::Value;

use crate::content::{Piece, all_text, edited, inside, items, joined, piece, pieces, text};
use crate::lines::{self, Lines};
use crate::weaver::Weaver;
use crate::{Harness, ImportError, Source, harness};

pub(crate) const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];
const MOST_FORKS: usize = 64;
/// Its editor extension puts the open files first, and the user's words after this.
const REQUEST_HEADING: &str = "## My request for Codex:";

/// Which file, and which line of it.
type Place = (usize, usize);

pub(crate) fn peek(path: &Path) -> Result<Option<Source>, ImportError> {
    let mut lines = Lines::start_of(path)?;
    let Some(first) = lines.next() else { return Ok(None) };
    let about = payload(&first);
    if first["type"] != "session_meta" && (first.get("type").is_some() || about["id"].is_null()) {
        return Ok(None);
    }
    let (mut cwd, mut preview) = (about["cwd"].as_str().map(str::to_owned), None);
    for line in lines {
        let item = payload(&line);
        let said = if is_from_user(item) { all_text(&item["content"]) } else { String::new() };
        cwd = cwd.or_else(|| inside(&said, "cwd").map(str::to_owned));
        preview = typed(item).or_else(|| Some(joined(&own_words(item, &HashSet::new()))));
        if preview.take_if(|said| said.is_empty()).is_none() {
            break;
        }
    }
    let source = Source::new(Harness::Codex, path, about["id"].as_str(), cwd.as_deref());
    let has_messages = preview.is_some() || about["history_base"].is_object();
    let is_child = about["source"].get("subagent").is_some();
    let preview = preview.unwrap_or_default();
    Ok(has_messages.then(|| Source { is_child, ..source.about(after_heading(&preview).unwrap_or(&preview)) }))
}

pub(crate) fn read(source: &Source, weaver: &mut Weaver) -> Result<(), ImportError> {
    let files = lineage(&source.path, weaver)?;
    let survey = survey(&files)?;
    for (index, (path, end)) in files.iter().enumerate() {
        let mut is_first = true;
        weaver.each_line(path, |weaver, number, line| {
            let is_undone = survey.undone.iter().any(|range| range.contains(&(index, number)));
            // Only the oldest header has no type. Where the header is torn, the first record is a message.
            let is_header = std::mem::take(&mut is_first) && kind(line).is_empty();
            if !is_header && !is_undone && is_before(line, number, *end) {
                take(line, &survey, weaver);
            }
        })?;
    }
    Ok(())
}

/// The oldest files have no envelope.
fn payload(line: &Value) -> &Value {
    line.get("payload").unwrap_or(line)
}

fn is_before(line: &Value, number: usize, end: u64) -> bool {
    line["ordinal"].as_u64().unwrap_or(number as u64 - 1) < end
}

/// The files that hold the conversation, the oldest first, each with the ordinal at which it leaves them.
fn lineage(path: &Path, weaver: &mut Weaver) -> Result<Vec<(PathBuf, u64)>, ImportError> {
    let is_store = |folder: &&Path| FOLDERS.iter().any(|name| folder.ends_with(name));
    let folders = match path.ancestors().find(is_store) {
        Some(store) => FOLDERS.map(|name| store.with_file_name(name)).into(),
        None => Vec::from_iter(path.parent().map(Path::to_owned)),
    };
    let mut files = vec![(path.to_owned(), u64::MAX)];
    while let Some(header) = Lines::start_of(&files[0].0)?.next()
        && let base = &payload(&header)["history_base"]
        && let Some(id) = base["thread_id"].as_str()
    {
        let is_base = |name: &str| name.trim_end_matches(".zst").ends_with(&format!("{id}.jsonl"));
        let mut found = folders.iter().flat_map(|folder| harness::files(folder, is_base));
        let found = found.find(|found| files.iter().all(|(known, _)| known != found));
        let Some(found) = found.filter(|_| files.len() < MOST_FORKS) else {
            weaver.skip("the start of the conversation, which is in a file that is gone");
            break;
        };
        files.insert(0, (found, base["end_ordinal_exclusive"].as_u64().unwrap_or(u64::MAX)));
    }
    Ok(files)
}

#[derive(Default)]
struct Survey {
    /// The user's requests that look like Codex's own notes.
    tagged_requests: HashSet<String>,
    /// The stretches that the user took back.
    undone: Vec<Range<Place>>,
    /// Programs that convert histories for Codex may write the requests as events alone.
    has_request_items: bool,
}

fn survey(files: &[(PathBuf, u64)]) -> Result<Survey, ImportError> {
    let (mut survey, mut starts) = (Survey::default(), Vec::new());
    for (index, (path, end)) in files.iter().enumerate() {
        let mut last_message = None;
        for (number, line) in Lines::open(path)?.records().filter(|(at, line)| is_before(line, *at, *end)) {
            let (item, place) = (payload(&line), (index, number));
            if is_from_user(item) {
                last_message = Some(place);
                survey.has_request_items = true;
                starts.extend((!own_words(item, &HashSet::new()).is_empty()).then_some(place));
            } else if let Some(said) = typed(item).filter(|said| looks_injected(said)) {
                survey.tagged_requests.insert(said.trim().to_owned());
                starts.extend(last_message.filter(|place| starts.last() != Some(place)));
            } else if item["type"] == "thread_rolled_back" {
                let kept = starts.len().saturating_sub(item["num_turns"].as_u64().unwrap_or(0) as usize);
                survey.undone.extend(starts.drain(kept..).next().map(|start| start..place));
            }
        }
    }
    Ok(survey)
}

fn is_from_user(item: &Value) -> bool {
    kind(item) == "message" && item["role"] == "user"
}

/// A message may have only its role.
fn kind(item: &Value) -> &str {
    item["type"].as_str().unwrap_or(if item["role"].is_string() { "message" } else { "" })
}

fn after_heading(said: &str) -> Option<&str> {
    let (_, words) = said.split_once(REQUEST_HEADING).filter(|_| said.trim_start().starts_with('#'))?;
    Some(words.trim()).filter(|words| !words.is_empty())
}

fn take_request(pieces: Vec<Piece>, weaver: &mut Weaver) {
    let typed = after_heading(&joined(&pieces)).map(str::to_owned);
    weaver.user_as(pieces, UserMessage { typed, ..UserMessage::default() });
}

/// What an event says that the user typed.
fn typed(event: &Value) -> Option<String> {
    match text(&event["type"]) {
        "user_message" => Some(all_text(&event["message"])),
        "item_completed" if event["item"]["type"] == "UserMessage" => {
            Some(all_text(&event["item"]["content"]))
        }
        _ => None,
    }
}

fn looks_injected(said: &str) -> bool {
    let said = said.trim();
    let tag = said.strip_prefix('<').filter(|_| said.ends_with('>'));
    let tag = tag.and_then(|rest| rest.trim_start_matches('/').split([' ', '>']).next());
    tag.is_some_and(|tag| tag.contains('_') || matches!(tag, "image" | "skill"))
        || said.starts_with("# AGENTS.md instructions")
}

fn own_words(item: &Value, tagged_requests: &HashSet<String>) -> Vec<Piece> {
    let content = if is_from_user(item) { pieces(&item["content"]) } else { Vec::new() };
    edited(content, |said| match looks_injected(said) && !tagged_requests.contains(said.trim()) {
        true => String::new(),
        false => said.to_owned(),
    })
}

fn take(line: &Value, survey: &Survey, weaver: &mut Weaver) {
    let (item, tagged_requests) = (payload(line), &survey.tagged_requests);
    weaver.set_time(&line["timestamp"]);
    // Without an envelope, a bare role is another agent's format.
    let item_kind = if line["type"] == "response_item" { kind(item) } else { text(&item["type"]) };
    match (text(&line["type"]), item_kind) {
        ("turn_context", _) => weaver.set_model(&item["model"]),
        ("event_msg", "thread_name_updated") => weaver.set_title(&item["thread_name"]),
        ("event_msg", "turn_aborted") => weaver.cut_short(TurnStatus::Interrupted),
        ("event_msg", _) if !survey.has_request_items => {
            take_request(Vec::from_iter(typed(item).map(Piece::Text)), weaver)
        }
        ("event_msg", _) => {}
        // A summary that only OpenAI can read is of no use, so the history before it stays.
        ("compacted", _)
            if items(&item["replacement_history"]).iter().any(|it| it["type"] == "compaction") => {}
        ("compacted", _) if text(&item["message"]).is_empty() => {}
        ("compacted", _) => {
            let history = items(&item["replacement_history"]).iter();
            let mut kept: Vec<Piece> = history.flat_map(|item| own_words(item, tagged_requests)).collect();
            if !joined(&kept).contains(text(&item["message"])) {
                kept.extend(pieces(&item["message"]));
            }
            weaver.compacted(&joined(&kept), None);
        }
        (_, "message") if item["role"] == "assistant" => {
            weaver.text(&all_text(&item["content"]));
            let blocks = items(&item["content"]).iter().filter(|block| piece(block).is_none());
            blocks.for_each(|block| weaver.skip_kind(text(&block["type"])));
        }
        (_, "message") => take_request(own_words(item, tagged_requests), weaver),
        (_, "reasoning") => {
            [&item["summary"], &item["content"]].iter().for_each(|it| weaver.reasoning(&all_text(it)))
        }
        (kind, _) if line.get("payload").is_some() && kind != "response_item" => weaver.skip_kind(kind),
        _ => take_tool_item(item, weaver),
    }
}

fn take_tool_item(item: &Value, weaver: &mut Weaver) {
    let (id, name) = (text(item.get("call_id").unwrap_or(&item["id"])), text(&item["name"]));
    match text(item.get("type").unwrap_or(&item["record_type"])) {
        "function_call" => weaver.call(id, name, &item["arguments"]),
        "custom_tool_call" => weaver.call(id, name, &item["input"]),
        "local_shell_call" => weaver.call(id, "shell", &item["action"]),
        "tool_search_call" => weaver.call(id, "tool_search", &item["arguments"]),
        "tool_search_output" => weaver.result(id, vec![Piece::Text(item["tools"].to_string())], false),
        "web_search_call" => weaver.provider_call("web_search", &item["action"]),
        "function_call_output" | "custom_tool_call_output" => {
            let output = &item["output"];
            let wrapped = output.as_str().and_then(|json| lines::parse(json.as_bytes()));
            match wrapped.filter(|wrapped| wrapped["output"].is_string() && wrapped["metadata"].is_object()) {
                Some(it) => {
                    weaver.result(id, pieces(&it["output"]), it["metadata"]["exit_code"].as_i64() > Some(0))
                }
                None => weaver.result(
                    id,
                    pieces(output.get("content").unwrap_or(output)),
                    output["success"] == false,
                ),
            }
        }
        kind => weaver.skip_kind(kind),
    }
}
