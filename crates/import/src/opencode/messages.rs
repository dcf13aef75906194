//! What OpenCode's messages mean. Those of version 1 have a `role` and parts, and later ones a `type` and content.

use prill_protocol::{TurnStatus, UserMessage};
use serde_json::Value;

use crate::ImportError;
use crate::content::{Piece, all_text, items, joined, piece, pieces, text};
use crate::weaver::Weaver;

const DAMAGED: &str = "a record that is cut off or is not JSON";

pub(super) struct Reader<'a, 'w> {
    weaver: &'a mut Weaver<'w>,
    /// The first message that the user undid. It and those after it are still stored.
    first_undone: &'a Value,
    is_past_end: bool,
    kept_from: Option<String>,
}

impl<'a, 'w> Reader<'a, 'w> {
    pub(super) fn new(session: &'a Value, weaver: &'a mut Weaver<'w>) -> Self {
        if !text(&session["title"]).starts_with("New session - ") {
            weaver.set_title(&session["title"]);
        }
        Self { weaver, first_undone: &session["revert"]["messageID"], is_past_end: false, kept_from: None }
    }

    /// `None` is a message or a part that could not be read.
    pub(super) fn take(
        &mut self,
        id: &str,
        message: Option<&Value>,
        parts: impl Iterator<Item = Option<Value>>,
    ) -> Result<(), ImportError> {
        self.weaver.move_to(format!("message {id}"))?;
        self.is_past_end |= self.first_undone == id;
        if self.is_past_end {
            return Ok(());
        }
        let Some(message) = message else {
            self.weaver.skip(DAMAGED);
            return Ok(());
        };
        let parts: Vec<Value> = parts
            .inspect(|part| {
                if part.is_none() {
                    self.weaver.skip(DAMAGED)
                }
            })
            .flatten()
            .collect();
        self.weaver.set_time(&message["time"]["created"]);
        self.weaver.outline.mark(id);
        match message["role"].as_str().unwrap_or(text(&message["type"])) {
            "user" => self.user(message, &parts),
            "assistant" if message["summary"] == true => {
                let summary =
                    parts.iter().filter(|part| part["type"] == "text" && message["error"].is_null());
                self.weaver.compacted(
                    &joined(&Vec::from_iter(summary.filter_map(piece))),
                    self.kept_from.take().as_deref(),
                );
            }
            "assistant" => self.assistant(message, &parts),
            "compaction" if matches!(message["status"].as_str(), None | Some("completed")) => {
                let summary = [&message["summary"], &message["recent"]].map(all_text).join("\n\n");
                self.weaver.compacted(&summary, None);
            }
            "compaction" => {}
            "shell" => {
                let output = text(message["output"].get("output").unwrap_or(&message["output"]));
                self.weaver.ran(text(&message["command"]), output, message["exit"].as_i64() > Some(0), true);
            }
            kind => self.weaver.skip_kind(kind),
        }
        Ok(())
    }

    fn user(&mut self, message: &Value, parts: &[Value]) {
        let mut said = pieces(&message["text"]);
        said.extend(items(&message["files"]).iter().filter_map(piece));
        let (mut typed, mut has_synthetic) = (Vec::new(), false);
        for part in parts.iter().filter(|part| part["ignored"] != true) {
            match text(&part["type"]) {
                "text" | "file" => {
                    said.extend(piece(part));
                    if part["synthetic"] == true {
                        has_synthetic = true
                    } else {
                        typed.extend(part["text"].as_str())
                    }
                }
                "compaction" => self.kept_from = part["tail_start_id"].as_str().map(str::to_owned),
                kind => self.weaver.skip_kind(kind),
            }
        }
        let manner = UserMessage {
            is_automatic: has_synthetic && typed.is_empty(),
            typed: (has_synthetic && !typed.is_empty()).then(|| typed.join("\n\n")),
            ..UserMessage::default()
        };
        self.weaver.user_as(said, manner);
    }

    fn assistant(&mut self, message: &Value, parts: &[Value]) {
        self.weaver.end_round();
        self.weaver.set_model(message.get("modelID").unwrap_or(&message["model"]["id"]));
        let content = items(&message["content"]);
        for part in if content.is_empty() { parts } else { content } {
            match text(&part["type"]) {
                "text" => self.weaver.text(text(&part["text"])),
                "reasoning" => self.weaver.reasoning(text(&part["text"])),
                "tool" => self.tool(part),
                "step-start" => self.weaver.end_round(),
                kind => self.weaver.skip_kind(kind),
            }
        }
        let error = &message["error"];
        if !error.is_null() {
            let kind = text(error.get("name").unwrap_or(&error["type"])).to_lowercase();
            if kind.contains("abort") {
                self.weaver.cut_short(TurnStatus::Interrupted);
            } else {
                self.weaver.failed(text(&error.get("data").unwrap_or(error)["message"]));
            }
        }
    }

    /// One part holds both the call and its result.
    fn tool(&mut self, part: &Value) {
        let (id, state) = (text(part.get("callID").unwrap_or(&part["id"])), &part["state"]);
        self.weaver.call(id, text(part.get("tool").unwrap_or(&part["name"])), &state["input"]);
        let mut output: Vec<Piece> =
            ["output", "content", "attachments"].iter().flat_map(|key| pieces(&state[key])).collect();
        output.extend(pieces(state["error"].get("message").unwrap_or(&state["error"])));
        if let status @ ("completed" | "error") = text(&state["status"]) {
            self.weaver.result(id, output, status == "error");
        }
    }
}
