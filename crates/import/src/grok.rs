//! Grok Build: a folder with the log of all that was shown, and the model's current context.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Component, Path};

use prill_protocol::{Block, UserMessage};
use serde_json::Value;

use crate::content::{Piece, all_text, edited, inside, items, joined, pieces, text, time_ms, without};
use crate::lines::{Lines, read_whole};
use crate::weaver::Weaver;
use crate::{Harness, ImportError, Source};

const UPDATES: &str = "updates.jsonl";
const CONTEXT: &str = "chat_history.jsonl";
const SUMMARY: &str = "summary.json";

pub(crate) fn is_log(name: &str) -> bool {
    [UPDATES, CONTEXT].contains(&name)
}

/// Any file of a conversation's folder stands for all of it.
pub(crate) fn peek(file: &Path) -> Result<Option<Source>, ImportError> {
    let is_usual = is_log(&file.file_name().unwrap_or_default().to_string_lossy()) || file.ends_with(SUMMARY);
    let logs = if is_usual {
        vec![file.with_file_name(UPDATES), file.with_file_name(CONTEXT)]
    } else {
        vec![file.into()]
    };
    let about = read_whole(&file.with_file_name(SUMMARY)).filter(|_| is_usual).unwrap_or_default();
    for log in logs.iter().filter(|log| log.is_file()) {
        let said = |line: Value| Some(joined(&request(update(&line).unwrap_or(&line))?));
        let Some(first) = Lines::start_of(log)?.find_map(said) else { continue };
        let source =
            Source::new(Harness::GrokBuild, log, about["info"]["id"].as_str(), about["info"]["cwd"].as_str());
        return Ok(Some(Source {
            updated_ms: time_ms(&about["updated_at"]).unwrap_or(source.updated_ms),
            is_child: about["hidden"]
                .as_bool()
                .unwrap_or(text(&about["session_kind"]).starts_with("subagent")),
            ..source.about(title(&about).as_str().unwrap_or(&first))
        }));
    }
    Ok(None)
}

pub(crate) fn read(source: &Source, weaver: &mut Weaver) -> Result<(), ImportError> {
    let about = read_whole(&source.path.with_file_name(SUMMARY)).unwrap_or_default();
    weaver.set_title(title(&about));
    weaver.set_model(&about["current_model_id"]);
    weaver.set_time(&about["created_at"]);
    if Lines::start_of(&source.path)?.all(|line| update(&line).is_none()) {
        return weaver.each_line(&source.path, |weaver, _, item| take_item(item, weaver));
    }
    let (undone, mut reader) = (undone(&source.path)?, Updates::new(&source.path));
    weaver.each_line(&source.path, |weaver, number, line| {
        if undone.iter().all(|range| !range.contains(&number)) {
            reader.take(line, weaver);
        }
    })?;
    reader.end_request(weaver);
    Ok(())
}

fn title(about: &Value) -> &Value {
    let mut titles = [&about["generated_title"], &about["session_summary"]].into_iter();
    titles.find(|title| !text(title).is_empty()).unwrap_or(&Value::Null)
}

fn update(line: &Value) -> Option<&Value> {
    line.get("params").unwrap_or(line).get("update")
}

/// In the first format, an item has a role instead of a type.
fn kind(item: &Value) -> &str {
    ["sessionUpdate", "type", "role"].iter().find_map(|key| item[key].as_str()).unwrap_or_default()
}

/// What the user wrote, if they wrote this item or update.
fn request(item: &Value) -> Option<Vec<Piece>> {
    let is_theirs = matches!(item["synthetic_reason"].as_str(), None | Some("interjection"));
    if !matches!(kind(item), "user" | "user_message_chunk") || !is_theirs {
        return None;
    }
    let unwrap = |said: &str| match inside(said, "user_query") {
        Some(query) => query.to_owned(),
        None if said.contains("<user_info>") || said.contains("<system-reminder>") => {
            without(&without(said, "user_info"), "system-reminder")
        }
        None => said.to_owned(),
    };
    Some(edited(pieces(&item["content"]), unwrap)).filter(|pieces| !pieces.is_empty())
}

/// One item of the model's context.
fn take_item(item: &Value, weaver: &mut Weaver) {
    match kind(item) {
        "user" if item["synthetic_reason"] == "compaction_meta" => {
            let manner = UserMessage { is_automatic: true, ..UserMessage::default() };
            weaver.user_as(summary(item), manner);
        }
        "user" => weaver.user(request(item).unwrap_or_default()),
        "reasoning" => weaver.reasoning(&all_text(&item["summary"])),
        "assistant" => {
            weaver.end_round();
            weaver.set_model(&item["model_id"]);
            weaver.reasoning(text(&item["reasoning_content"]));
            weaver.text(&all_text(&item["content"]));
            for call in items(&item["tool_calls"]) {
                let function = call.get("function").unwrap_or(call);
                weaver.call(text(&call["id"]), text(&function["name"]), &function["arguments"]);
            }
        }
        "tool_result" | "tool" => weaver.result(text(&item["tool_call_id"]), pieces(&item["content"]), false),
        "backend_tool_call" => {
            weaver.provider_call(text(&item["kind"]["tool_type"]), &item["kind"]["action"])
        }
        kind => weaver.skip_kind(kind),
    }
}

/// One of the items that a compaction leaves only describes the machine.
fn summary(item: &Value) -> Vec<Piece> {
    edited(pieces(&item["content"]), |said| {
        if said.contains("<user_info>") { String::new() } else { said.to_owned() }
    })
}

/// The lines that the user rewound.
fn undone(path: &Path) -> Result<Vec<Range<usize>>, ImportError> {
    let (mut starts, mut undone) = (Vec::<(u64, usize)>::new(), Vec::new());
    let (mut is_numbered, mut was_request) = (false, false);
    for (number, line) in Lines::open(path)?.records() {
        let update = update(&line).unwrap_or(&Value::Null);
        let is_request = kind(update) == "user_message_chunk" && update["_meta"]["hostTurn"] != true;
        let index = update["_meta"]["promptIndex"].as_u64().filter(|_| is_request);
        is_numbered |= index.is_some();
        if let Some(target) =
            update["target_prompt_index"].as_u64().filter(|_| kind(update) == "rewind_marker")
        {
            let kept = starts.partition_point(|(index, _)| *index < target);
            undone.extend(starts.drain(kept..).next().map(|(_, start)| start..number));
        } else if let Some(index) = index {
            starts.push((index, number));
        } else if is_request && !was_request && !is_numbered {
            starts.push((starts.len() as u64, number));
        }
        was_request = is_request;
    }
    Ok(undone)
}

struct Updates<'a> {
    path: &'a Path,
    /// A request comes in chunks, which share their `_meta`.
    request: (Value, Vec<Piece>),
    /// What the model read, by call, where that is still in its context. The log has what was shown.
    results: HashMap<String, Value>,
}

impl<'a> Updates<'a> {
    fn new(path: &'a Path) -> Self {
        let context = Some(path.with_file_name(CONTEXT)).filter(|path| path.is_file());
        let items = context.and_then(|path| Lines::open(&path).ok()).into_iter().flat_map(Lines::records);
        let result = |(_, mut item): (_, Value)| {
            Some((item["tool_call_id"].as_str()?.to_owned(), item["content"].take()))
        };
        Self { path, request: Default::default(), results: items.filter_map(result).collect() }
    }

    fn take(&mut self, line: &Value, weaver: &mut Weaver) {
        let update = update(line).unwrap_or(line);
        if kind(update) != "user_message_chunk" || update["_meta"] != self.request.0 {
            self.end_request(weaver);
        }
        weaver.set_time(&line["timestamp"]);
        let id = text(&update["toolCallId"]);
        match kind(update) {
            "user_message_chunk" => {
                weaver.set_model(&update["_meta"]["modelId"]);
                self.request.0 = update["_meta"].clone();
                self.request.1.extend(request(update).unwrap_or_default());
            }
            "agent_message_chunk" => weaver.say(Block::text(text(&update["content"]["text"])), ""),
            "agent_thought_chunk" => weaver.say(Block::reasoning(text(&update["content"]["text"])), ""),
            "tool_call" => {
                let name = update["_meta"]["x.ai/tool"]["name"].as_str().unwrap_or(text(&update["title"]));
                weaver.call(id, name, &update["rawInput"]);
                self.take_result(update, weaver);
            }
            "tool_call_update" => self.take_result(update, weaver),
            "compaction_checkpoint" => {
                self.take_checkpoint(Path::new(text(&update["checkpoint_file"])), weaver)
            }
            // Its own additions to the protocol are for its screen.
            _ if line["method"] == "_x.ai/session/update" => {}
            kind => weaver.skip_kind(kind),
        }
    }

    fn end_request(&mut self, weaver: &mut Weaver) {
        let (about, pieces) = std::mem::take(&mut self.request);
        let is_automatic = about["hideFromScrollback"] == true;
        weaver.user_as(pieces, UserMessage { is_automatic, ..UserMessage::default() });
    }

    fn take_result(&mut self, update: &Value, weaver: &mut Weaver) {
        let (id, status) = (text(&update["toolCallId"]), text(&update["status"]));
        if !matches!(status, "completed" | "failed") {
            return;
        }
        let mut result = match self.results.remove(id) {
            Some(content) => pieces(&content),
            None => items(&update["content"]).iter().flat_map(|item| pieces(&item["content"])).collect(),
        };
        if result.is_empty() {
            let raw = update.get("rawOutput").or(update.get("content"));
            result.extend(
                raw.map(|raw| Piece::Text(raw.as_str().map_or_else(|| raw.to_string(), str::to_owned))),
            );
        }
        weaver.result(id, result, status == "failed");
    }

    fn take_checkpoint(&self, file: &Path, weaver: &mut Weaver) {
        let stays_inside = file.components().all(|part| matches!(part, Component::Normal(_)));
        let Some(checkpoint) = stays_inside.then(|| read_whole(&self.path.with_file_name(file))).flatten()
        else {
            return weaver.skip("a compaction whose file is gone");
        };
        let kept = items(&checkpoint["compacted_history"]).iter().flat_map(|item| {
            if item["synthetic_reason"] == "compaction_meta" {
                summary(item)
            } else {
                request(item).unwrap_or_default()
            }
        });
        weaver.compacted(&joined(&kept.collect::<Vec<_>>()), None);
    }
}
