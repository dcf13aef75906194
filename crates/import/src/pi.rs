//! Pi: one file of entries that form a tree, or in its first version a list.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use prill_protocol::{TurnStatus, UserMessage};
use serde_json::Value;

use crate::content::{Piece, all_text, items, pieces, text};
use crate::lines::Lines;
use crate::weaver::Weaver;
use crate::{Harness, ImportError, Source};

pub(crate) fn peek(path: &Path) -> Result<Option<Source>, ImportError> {
    let mut entries = Lines::start_of(path)?;
    let Some(header) = entries.next().filter(|header| header["type"] == "session") else { return Ok(None) };
    let source = Source::new(Harness::Pi, path, header["id"].as_str(), header["cwd"].as_str());
    let request = entries.find(|entry| entry["message"]["role"] == "user");
    Ok(request.map(|entry| source.about(&all_text(&entry["message"]["content"]))))
}

pub(crate) fn read(source: &Source, weaver: &mut Weaver) -> Result<(), ImportError> {
    let (chosen, mut indexes) = (choose(&source.path)?, 0..);
    weaver.each_line(&source.path, |weaver, number, entry| {
        let index = indexes.next().unwrap_or(0_u64);
        weaver.set_title(if entry["type"] == "session_info" { &entry["name"] } else { &Value::Null });
        if chosen.contains(&number) {
            weaver.set_time(&entry["timestamp"]);
            weaver.outline.mark(&entry["id"].as_str().map_or_else(|| index.to_string(), str::to_owned));
            take(entry, weaver);
        }
    })
}

/// The lines that lead to the last entry.
fn choose(path: &Path) -> Result<HashSet<usize>, ImportError> {
    let (mut nodes, mut by_id) = (Vec::<(usize, Option<usize>)>::new(), HashMap::new());
    for (number, entry) in Lines::open(path)?.records() {
        let parent = match entry.get("parentId") {
            Some(Value::Null) => None,
            link => link.and_then(|link| by_id.get(text(link)).copied()).or(nodes.len().checked_sub(1)),
        };
        by_id.extend(entry["id"].as_str().map(|id| (id.to_owned(), nodes.len())));
        nodes.push((number, parent));
    }
    let path = std::iter::successors(nodes.last(), |(_, parent)| nodes.get((*parent)?));
    Ok(path.map(|(line, _)| *line).collect())
}

fn take(entry: &Value, weaver: &mut Weaver) {
    let message = if entry["type"] == "message" { &entry["message"] } else { entry };
    let automatic = UserMessage { is_automatic: true, ..UserMessage::default() };
    match message["role"].as_str().unwrap_or(text(&entry["type"])) {
        "user" | "assistant" if entry["type"] != "message" => weaver.skip_kind(text(&entry["type"])),
        "user" => weaver.user(pieces(&message["content"])),
        "assistant" => take_reply(message, weaver),
        "toolResult" => {
            weaver.result(
                text(&message["toolCallId"]),
                pieces(&message["content"]),
                message["isError"] == true,
            );
        }
        "bashExecution" => {
            let is_error = message["exitCode"].as_i64().is_some_and(|code| code != 0);
            let is_shared = message["excludeFromContext"] != true;
            weaver.ran(text(&message["command"]), text(&message["output"]), is_error, is_shared);
        }
        "compaction" => {
            let index = entry["firstKeptEntryIndex"].to_string();
            weaver.compacted(text(&entry["summary"]), entry["firstKeptEntryId"].as_str().or(Some(&index)));
        }
        "branch_summary" => {
            let summary =
                format!("Another way was tried from here, and left:\n\n{}", text(&entry["summary"]));
            weaver.user_as(vec![Piece::Text(summary)], automatic);
        }
        "custom" | "custom_message" | "hookMessage" => weaver.user_as(pieces(&message["content"]), automatic),
        kind => weaver.skip_kind(kind),
    }
}

fn take_reply(message: &Value, weaver: &mut Weaver) {
    weaver.end_round();
    weaver.set_model(&message["model"]);
    for block in items(&message["content"]) {
        match text(&block["type"]) {
            "text" | "" => weaver.text(&all_text(block)),
            "thinking" => weaver.reasoning(text(&block["thinking"])),
            "toolCall" => weaver.call(text(&block["id"]), text(&block["name"]), &block["arguments"]),
            kind => weaver.skip_kind(kind),
        }
    }
    match text(&message["stopReason"]) {
        "aborted" => weaver.cut_short(TurnStatus::Interrupted),
        "error" => weaver.failed(text(&message["errorMessage"])),
        _ => {}
    }
}
