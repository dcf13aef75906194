//! Claude Code: one file of lines that form a tree.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use prill_protocol::{TurnStatus, UserMessage};
use serde_json::Value;

use crate::content::{Piece, all_text, edited, inside, items, joined, pieces, text, without};
use crate::lines::Lines;
use crate::weaver::Weaver;
use crate::{Harness, ImportError, Source};

/// What its editor extension puts before a request.
const EDITOR_TAGS: [&str; 2] = ["ide_opened_file", "ide_selection"];
const INTERRUPTION: &str = "[Request interrupted by user";

pub(crate) fn peek(path: &Path) -> Result<Option<Source>, ImportError> {
    let mut messages = Lines::start_of(path)?.filter(is_message).peekable();
    let Some(first) = messages.peek() else { return Ok(None) };
    // A copied conversation starts with lines of the original, and a sub-agent's has its parent's id.
    let stem = path.file_stem().and_then(|stem| stem.to_str());
    let is_id =
        |stem: &&str| stem.len() == 36 && stem.matches('-').count() == 4 || stem.starts_with("agent-");
    let id = stem.filter(is_id).or(first["sessionId"].as_str());
    let source = Source::new(Harness::ClaudeCode, path, id, first["cwd"].as_str());

    let (mut is_child, mut preview) = (true, String::new());
    for line in messages.filter(|line| line["isSidechain"] != true) {
        is_child = false;
        if let Some(said) = request(&line) {
            preview = said;
            break;
        }
    }
    Ok(Some(Source { is_child, ..source.about(&preview) }))
}

pub(crate) fn read(source: &Source, weaver: &mut Weaver) -> Result<(), ImportError> {
    let ((chosen, abandoned), mut reader) = (choose(&source.path)?, Reader::default());
    weaver.each_line(&source.path, |weaver, number, line| match text(&line["type"]) {
        "custom-title" => {
            weaver.set_title(&line["customTitle"]);
            reader.is_named = true;
        }
        "ai-title" if !reader.is_named => weaver.set_title(&line["aiTitle"]),
        "user" | "assistant" | "system" | "attachment" if chosen.contains(&number) => {
            reader.take(line, weaver)
        }
        // Each result of parallel calls is on a branch of its own.
        "user" => {
            take_results(line, weaver);
            if abandoned.contains(&number) {
                weaver.skip("a request on a branch that the conversation left");
            }
        }
        "assistant" => {}
        kind => weaver.skip_kind(kind),
    })?;
    reader.end_request(weaver);
    Ok(())
}

fn is_message(line: &Value) -> bool {
    matches!(text(&line["type"]), "user" | "assistant") && line["message"].is_object()
}

/// What the user typed for the model, if that is what this line is.
fn request(line: &Value) -> Option<String> {
    let content = (line["type"] == "user" && line["isMeta"] != true).then(|| &line["message"]["content"])?;
    let said = without_editor_notes(&joined(&own_words(content)));
    (!said.is_empty() && !said.starts_with('<') && !said.starts_with(INTERRUPTION)).then_some(said)
}

struct Node {
    line: usize,
    parent: Option<usize>,
    /// The id that the lines of one reply share.
    reply: Option<String>,
}

/// The lines that lead to the latest message, with the rest of each reply among them. Then the
/// requests that do not.
fn choose(path: &Path) -> Result<(HashSet<usize>, HashSet<usize>), ImportError> {
    let (mut nodes, mut by_id) = (Vec::<Node>::new(), HashMap::new());
    // Of the main conversation, and of side chains.
    let (mut latest, mut leaf) = ([None; 2], [None; 2]);
    let (mut loose, mut kept_tail, mut has_links, mut last_boundary) = (Vec::new(), None, false, 0);
    let (hasher, mut first_copies, mut requests) = (RandomState::new(), HashMap::new(), HashSet::new());
    for (number, line) in Lines::open(path)?.records() {
        let chain = usize::from(line["isSidechain"] == true);
        let Some(id) = line["uuid"].as_str() else {
            loose.extend((line["type"] == "attachment").then_some((number, latest[chain])));
            if !is_message(&line) {
                continue;
            }
            nodes.push(Node { line: number, parent: latest[chain], reply: None });
            (latest[chain], leaf[chain]) = (Some(nodes.len() - 1), Some(nodes.len() - 1));
            continue;
        };
        let is_boundary = line["subtype"] == "compact_boundary";
        let link = line["parentUuid"].as_str().or(line["logicalParentUuid"].as_str());
        // A parent is looked for only among earlier lines, so there can be no cycle.
        has_links |= link.is_some();
        // Only the user starts afresh, by rewinding to the first request. Elsewhere a link was just not written.
        let is_root = line.get("parentUuid").is_some()
            && line["type"] != "assistant"
            && !is_boundary
            && (has_links || chain == 1);
        let parent = match link {
            None if is_root => None,
            // What follows the messages that a compaction kept also follows that compaction.
            Some(link) if kept_tail.as_deref() != Some(link) => by_id.get(link).copied().or(latest[chain]),
            _ => latest[chain],
        };
        // Resuming can write the history again. What follows a copy follows the original, or a later summary.
        let digest = hasher.hash_one(["uuid", "subtype", "message", "attachment"].map(|key| &line[key]));
        let original = *first_copies.entry(digest).or_insert(nodes.len());
        if original < nodes.len() {
            let after_summary = parent.filter(|parent| original < last_boundary && last_boundary <= *parent);
            by_id.insert(id.to_owned(), after_summary.unwrap_or(original));
            continue;
        }
        if is_boundary {
            last_boundary = nodes.len();
            kept_tail = kept_ends(&line).1.map(str::to_owned);
        } else if line["type"] == "assistant" {
            kept_tail = None;
        }
        let index = nodes.len();
        requests.extend((chain == 0 && request(&line).is_some()).then_some(number));
        by_id.insert(id.to_owned(), index);
        latest[chain] = Some(index);
        if is_message(&line) || line["attachment"]["type"] == "queued_command" {
            leaf[chain] = Some(index);
        }
        let reply = line["message"]["id"].as_str().filter(|_| chain == 0 || leaf[0].is_none());
        nodes.push(Node { line: number, parent, reply: reply.map(str::to_owned) });
    }

    let path: HashSet<usize> =
        std::iter::successors(leaf[0].or(leaf[1]), |index| nodes[*index].parent).collect();
    let replies: HashSet<&String> = path.iter().filter_map(|index| nodes[*index].reply.as_ref()).collect();
    let chosen = nodes.iter().enumerate().filter(|(index, node)| {
        path.contains(index) || node.reply.as_ref().is_some_and(|reply| replies.contains(reply))
    });
    let loose = loose.into_iter().filter(|(_, after)| after.is_some_and(|after| path.contains(&after)));
    let chosen: HashSet<usize> =
        chosen.map(|(_, node)| node.line).chain(loose.map(|(line, _)| line)).collect();
    requests.retain(|line| !chosen.contains(line));
    Ok((chosen, requests))
}

/// The ids of the first and the last message that a compaction kept.
fn kept_ends(boundary: &Value) -> (Option<&str>, Option<&str>) {
    let (about, id) = (&boundary["compactMetadata"], Value::as_str);
    let (kept, segment) = (items(&about["preservedMessages"]["uuids"]), &about["preservedSegment"]);
    (id(kept.first().unwrap_or(&segment["headUuid"])), id(kept.last().unwrap_or(&segment["tailUuid"])))
}

fn own_words(content: &Value) -> Vec<Piece> {
    edited(pieces(content), |text| without(text, "system-reminder"))
}

fn without_editor_notes(said: &str) -> String {
    EDITOR_TAGS.iter().fold(said.to_owned(), |said, tag| without(&said, tag))
}

/// What an `@` mention or a selection in the editor put before the model.
fn mentioned(attachment: &Value) -> Option<Piece> {
    let (content, path) =
        (&attachment["content"], text(attachment.get("filename").unwrap_or(&attachment["path"])));
    let quoted = |tag, body: &Value| {
        Piece::Text(format!("<{tag} path={path:?}>\n{}\n</{tag}>", text(body).trim_end()))
    };
    Some(match (text(&attachment["type"]), text(&content["type"])) {
        ("file", "text") => quoted("file", &content["file"]["content"]),
        ("file", "image") => Piece::Picture(text(&content["file"]["base64"]).to_owned()),
        ("file" | "pdf_reference", _) => Piece::Document,
        ("directory", _) => quoted("folder", content),
        ("selected_lines_in_ide", _) => quoted("selection", content),
        _ => return None,
    })
}

fn take_results(line: &Value, weaver: &mut Weaver) {
    for block in items(&line["message"]["content"]).iter().filter(|block| block["type"] == "tool_result") {
        weaver.result(text(&block["tool_use_id"]), pieces(&block["content"]), block["is_error"] == true);
    }
}

#[derive(Default)]
struct Reader {
    is_named: bool,
    reply_id: String,
    kept_from: Option<String>,
    /// A slash command, until it is known whether it was for the model.
    command: Option<String>,
    /// What was typed after `!`, until its output comes.
    shell_command: String,
    /// The files that a request mentions follow it, on lines of their own.
    request: Option<(Vec<Piece>, UserMessage)>,
    /// The request's own line, for warnings.
    place: String,
}

impl Reader {
    fn take(&mut self, line: &Value, weaver: &mut Weaver) {
        if line["type"] == "attachment" && line["attachment"]["type"] != "queued_command" {
            weaver.outline.mark(text(&line["uuid"]));
            return self.attach(&line["attachment"]);
        }
        self.end_request(weaver);
        self.place.clone_from(&weaver.place);
        weaver.set_time(&line["timestamp"]);
        weaver.outline.mark(text(&line["uuid"]));
        match text(&line["type"]) {
            "user" => self.user(line, weaver),
            "assistant" => self.assistant(line, weaver),
            _ if line["subtype"] == "compact_boundary" => {
                self.kept_from = kept_ends(line).0.map(str::to_owned)
            }
            _ if line["attachment"]["type"] == "queued_command" => {
                self.said(own_words(&line["attachment"]["prompt"]), weaver);
            }
            _ => {}
        }
    }

    /// A file with no request before it is one that Claude Code read again after a compaction.
    fn attach(&mut self, attachment: &Value) {
        let (Some((pieces, manner)), Some(file)) = (&mut self.request, mentioned(attachment)) else { return };
        manner.typed.get_or_insert_with(|| joined(pieces));
        pieces.push(file);
    }

    fn end_request(&mut self, weaver: &mut Weaver) {
        if let Some((pieces, manner)) = self.request.take() {
            std::mem::swap(&mut weaver.place, &mut self.place);
            weaver.user_as(pieces, manner);
            std::mem::swap(&mut weaver.place, &mut self.place);
        }
    }

    fn user(&mut self, line: &Value, weaver: &mut Weaver) {
        let content = &line["message"]["content"];
        if line["isCompactSummary"] == true {
            return weaver.compacted(&all_text(content), self.kept_from.take().as_deref());
        }
        let is_result = |block: &Value| block["type"] == "tool_result";
        take_results(line, weaver);
        let rest = Value::from_iter(items(content).iter().filter(|block| !is_result(block)).cloned());
        if line["isMeta"] != true {
            self.said(own_words(&rest), weaver);
        } else if !all_text(&rest).starts_with("<local-command-")
            && let Some(typed) = self.command.take()
        {
            self.request =
                Some((own_words(&rest), UserMessage { typed: Some(typed), ..UserMessage::default() }));
        }
    }

    fn said(&mut self, pieces: Vec<Piece>, weaver: &mut Weaver) {
        let said = joined(&pieces);
        let tagged = |tag| inside(&said, tag).filter(|_| said.starts_with('<'));
        self.command = None;
        if let Some(name) = tagged("command-name") {
            self.command =
                Some(format!("{name} {}", tagged("command-args").unwrap_or_default()).trim().into());
        } else if let Some(command) = tagged("bash-input") {
            command.clone_into(&mut self.shell_command);
        } else if let Some(output) = tagged("bash-stdout") {
            let output = format!("{output}\n{}", tagged("bash-stderr").unwrap_or_default());
            weaver.ran(&self.shell_command, output.trim(), false, true);
        } else if said.starts_with(INTERRUPTION) {
            weaver.cut_short(TurnStatus::Interrupted);
        } else if !said.starts_with("<local-command-") {
            let is_automatic = said.starts_with("<task-notification>");
            let typed = Some(without_editor_notes(&said)).filter(|it| !it.is_empty() && it != said.trim());
            let manner = UserMessage { is_automatic, typed, ..UserMessage::default() };
            self.request = (!pieces.is_empty()).then_some((pieces, manner));
        }
    }

    fn assistant(&mut self, line: &Value, weaver: &mut Weaver) {
        let message = &line["message"];
        if message["model"] == "<synthetic>" {
            if line["isApiErrorMessage"] == true {
                weaver.failed(&all_text(&message["content"]));
            }
            return;
        }
        weaver.user(self.command.take().map(Piece::Text).into_iter().collect());
        if std::mem::replace(&mut self.reply_id, text(&message["id"]).to_owned()) != self.reply_id {
            weaver.end_round();
        }
        weaver.set_model(&message["model"]);
        for block in items(&message["content"]) {
            match text(&block["type"]) {
                "tool_use" | "server_tool_use" => {
                    weaver.call(text(&block["id"]), text(&block["name"]), &block["input"])
                }
                "thinking" => weaver.reasoning(text(&block["thinking"])),
                "text" | "" => weaver.text(&all_text(block)),
                kind if kind.ends_with("_tool_result") => {
                    weaver.result(
                        text(&block["tool_use_id"]),
                        vec![Piece::Text(block["content"].to_string())],
                        false,
                    );
                }
                kind => weaver.skip_kind(kind),
            }
        }
    }
}
