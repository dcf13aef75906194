//! Makes a valid log of whatever a reader finds, in the order that it finds it.

use std::collections::HashSet;
use std::mem;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prill_protocol::{
    AssistantMessage, Block, NoteKind, Origin, Part, Ran, Record, ToolCall, ToolResult, TurnStatus,
    UserMessage,
};
use serde_json::{Value, json};

use crate::content::{self, Piece};
use crate::lines::Lines;
use crate::outline::Outline;
use crate::skipped::Skipped;
use crate::{Destination, ImportError, Report, Source};

const ENDING: &str = include_str!("../prompts/ending.md");
const NO_RESULT: &str = "This call was interrupted, and has no result.";
const BY_PROVIDER: &str = "by_provider";
const NO_RECORD: &str = "The provider ran this, and its result was not kept.";
const NO_PICTURE: &str = "[a picture that could not be imported]";
const NO_DOCUMENT: &str = "[an attached document that could not be imported]";
/// Stands for whatever made the model speak, where that was not the user.
const GO_ON: &str = "Go on.";
const REASON_CHARS: usize = 300;

pub(crate) struct Weaver<'a> {
    source: &'a Source,
    destination: &'a mut dyn Destination,
    is_stopped: bool,
    title: Option<String>,
    model: String,
    now_ms: i64,
    /// Where the reader is, for warnings.
    pub place: String,
    skipped: Skipped,
    turns: u64,
    /// How the open turn will have ended if the user speaks next. `None` while the model owes a reply.
    ending: Option<TurnStatus>,
    /// The source's words for why the open turn failed.
    failure: Option<String>,
    is_in_turn: bool,
    reply: Vec<Block>,
    /// For each of the reply's calls, the source's id and the result.
    results: Vec<(String, Option<ToolResult>)>,
    used_ids: HashSet<String>,
    pub outline: Outline,
}

impl<'a> Weaver<'a> {
    pub(crate) fn new(source: &'a Source, destination: &'a mut dyn Destination) -> Self {
        Self {
            source,
            destination,
            is_stopped: false,
            title: None,
            model: "unknown".to_owned(),
            now_ms: source.updated_ms,
            place: source.path.display().to_string(),
            skipped: Skipped::default(),
            turns: 0,
            ending: None,
            failure: None,
            is_in_turn: false,
            reply: Vec::new(),
            results: Vec::new(),
            used_ids: HashSet::new(),
            outline: Outline::default(),
        }
    }

    /// Hands `take` each record of a file with its line's number, and skips what is not one.
    pub(crate) fn each_line(
        &mut self,
        path: &Path,
        mut take: impl FnMut(&mut Self, usize, &Value),
    ) -> Result<(), ImportError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        for (number, record) in Lines::open(path)? {
            self.move_to(format!("{name}:{number}"))?;
            match record {
                Ok(record) => take(self, number, &record),
                Err(what) => self.skip(what),
            }
        }
        Ok(())
    }

    pub(crate) fn move_to(&mut self, place: String) -> Result<(), ImportError> {
        self.place = place;
        if self.is_stopped { Err(ImportError::Stopped) } else { Ok(()) }
    }

    pub(crate) fn set_time(&mut self, time: &Value) {
        self.now_ms = content::time_ms(time).unwrap_or(self.now_ms);
    }

    pub(crate) fn set_model(&mut self, name: &Value) {
        name.as_str().inspect(|name| (*name).clone_into(&mut self.model));
    }

    pub(crate) fn set_title(&mut self, title: &Value) {
        self.title =
            title.as_str().filter(|title| !title.is_empty()).map(str::to_owned).or(self.title.take());
    }

    pub(crate) fn skip(&mut self, what: &str) {
        self.skipped.add(what, &self.place);
    }

    /// Warns unless that kind is known to say nothing.
    pub(crate) fn skip_kind(&mut self, kind: &str) {
        self.skipped.add_kind(self.source.harness, kind, &self.place);
    }

    pub(crate) fn user(&mut self, pieces: Vec<Piece>) {
        self.user_as(pieces, UserMessage::default());
    }

    /// With the `typed` and `is_automatic` of `manner`. In mid-turn it is steering.
    pub(crate) fn user_as(&mut self, pieces: Vec<Piece>, manner: UserMessage) {
        let parts = self.parts(pieces);
        if parts.is_empty() {
            return;
        }
        self.pause();
        self.turns += u64::from(!mem::replace(&mut self.is_in_turn, true));
        self.emit(Record::User(UserMessage { parts, ..manner }));
    }

    /// A command that the user ran.
    pub(crate) fn ran(&mut self, command: &str, output: &str, is_error: bool, is_shared: bool) {
        self.pause();
        let (command, output) = (command.to_owned(), output.to_owned());
        let call_id = self.unique_id("");
        self.emit(Record::Ran(Ran { call_id, command, output, is_error, is_shared }));
    }

    pub(crate) fn text(&mut self, text: &str) {
        self.say(Block::text(text), "\n\n");
    }

    pub(crate) fn reasoning(&mut self, text: &str) {
        self.say(Block::reasoning(text), "\n\n");
    }

    /// Adds to the reply, after `gap` if the reply ends with that kind of block.
    pub(crate) fn say(&mut self, block: Block, gap: &str) {
        let (Block::Text { text: more, .. } | Block::Reasoning { text: more, .. }) = &block else { return };
        if more.trim().is_empty() && (!gap.is_empty() || self.reply.is_empty()) {
            return;
        }
        self.begin_block(self.results.iter().any(|(_, result)| result.is_some()));
        match (self.reply.last_mut(), &block) {
            (Some(Block::Text { text, .. }), Block::Text { .. })
            | (Some(Block::Reasoning { text, .. }), Block::Reasoning { .. }) => text.extend([gap, more]),
            _ => self.reply.push(block),
        }
    }

    /// `arguments` is an object, or a string that holds one. Any other is kept as its `input`.
    pub(crate) fn call(&mut self, id: &str, name: &str, arguments: &Value) {
        self.begin_block(self.results.iter().all(|(_, result)| result.is_some()));
        let arguments = match arguments {
            Value::Null => "{}".to_owned(),
            Value::Object(_) => arguments.to_string(),
            Value::String(text) if serde_json::from_str::<Value>(text).is_ok_and(|it| it.is_object()) => {
                text.clone()
            }
            other => json!({ "input": other }).to_string(),
        };
        let call =
            ToolCall { id: self.unique_id(id), name: name.to_owned(), arguments, ..ToolCall::default() };
        self.reply.push(Block::Call(call));
        self.results.push((id.to_owned(), None));
    }

    /// A call that the provider made itself, whose result the source does not have.
    pub(crate) fn provider_call(&mut self, name: &str, arguments: &Value) {
        self.call(BY_PROVIDER, name, arguments);
        self.result(BY_PROVIDER, vec![Piece::Text(NO_RECORD.to_owned())], false);
    }

    /// One that answers no open call is dropped.
    pub(crate) fn result(&mut self, id: &str, pieces: Vec<Piece>, is_error: bool) {
        let Some(index) = self.results.iter().position(|(open, result)| open == id && result.is_none())
        else {
            return;
        };
        let content = UserMessage { parts: self.parts(pieces), ..UserMessage::default() };
        let (text, images) = (content.text(), content.images().cloned().collect());
        self.results[index].1 = Some(ToolResult { text, images, is_error, ..ToolResult::default() });
    }

    /// The reply so far has all the calls and results that it will get.
    pub(crate) fn end_round(&mut self) {
        if !self.results.is_empty() {
            self.flush();
        }
    }

    /// The turn ended in this way, unless the model goes on with it.
    pub(crate) fn cut_short(&mut self, status: TurnStatus) {
        self.ending = self.is_in_turn.then_some(status);
    }

    pub(crate) fn failed(&mut self, reason: &str) {
        self.cut_short(TurnStatus::Failed);
        self.failure = Some(prill_text::one_line(reason, REASON_CHARS)).filter(|reason| !reason.is_empty());
    }

    /// From here on the model reads `summary`, and then what follows the mark `kept_from`.
    pub(crate) fn compacted(&mut self, summary: &str, kept_from: Option<&str>) {
        if summary.trim().is_empty() {
            return;
        }
        self.pause();
        let compaction = self.outline.compact(summary.trim(), kept_from);
        self.emit(Record::Compacted(compaction));
    }

    pub(crate) fn finish(mut self) -> Result<Report, ImportError> {
        self.pause();
        self.cut_short(TurnStatus::Interrupted);
        self.pause();
        let (harness, path) = (self.source.harness, self.source.path.clone());
        if self.turns == 0 {
            return Err(ImportError::Empty { harness, path });
        }
        let text = ENDING.trim_end().replace("{agent}", &harness.to_string());
        self.emit(Record::Note { about: NoteKind::Import, text });
        self.move_to(String::new())?;
        Ok(Report { title: self.title, turns: self.turns, skipped: self.skipped.sentences() })
    }

    fn begin_block(&mut self, ends_round: bool) {
        if ends_round {
            self.end_round();
        }
        if !self.is_in_turn {
            let manner = UserMessage { is_automatic: true, ..UserMessage::default() };
            self.user_as(vec![Piece::Text(GO_ON.to_owned())], manner);
        }
        self.ending = None;
        self.outline.begin_reply();
    }

    /// Logs the reply, and the end of the turn if the model had finished or was stopped.
    fn pause(&mut self) {
        self.flush();
        if let Some(status) = self.ending.take() {
            self.is_in_turn = false;
            let reason = self.failure.take().filter(|_| status == TurnStatus::Failed);
            self.emit(Record::TurnEnd { status, reason });
        }
    }

    fn flush(&mut self) {
        if self.reply.is_empty() {
            return;
        }
        let reply = AssistantMessage {
            blocks: mem::take(&mut self.reply),
            origin: Origin {
                provider: self.source.harness.name().into(),
                model: self.model.clone(),
                wire: "import".into(),
            },
            // It was paid for elsewhere.
            cost_usd: Some(0.0),
            ..AssistantMessage::default()
        };
        let results = mem::take(&mut self.results);
        if results.iter().any(|(_, result)| result.is_none()) {
            self.ending.get_or_insert(TurnStatus::Interrupted);
        } else if results.is_empty() {
            self.ending.get_or_insert(TurnStatus::Completed);
        }
        let answer = |(call, (_, result)): (&ToolCall, (_, Option<ToolResult>))| {
            let missing =
                || ToolResult { text: NO_RESULT.to_owned(), is_error: true, ..ToolResult::default() };
            let result = result.unwrap_or_else(missing);
            Record::ToolResult(ToolResult { call_id: call.id.clone(), name: call.name.clone(), ..result })
        };
        let results: Vec<Record> = reply.calls().zip(results).map(answer).collect();
        self.emit(Record::Assistant(reply));
        results.into_iter().for_each(|result| self.emit(result));
    }

    fn emit(&mut self, record: Record) {
        self.outline.add(&record);
        self.is_stopped = self.is_stopped || self.destination.take(self.now_ms, record).is_break();
    }

    fn unique_id(&mut self, id: &str) -> String {
        let mut id = id.to_owned();
        while id.is_empty() || self.used_ids.contains(&id) {
            id = format!("{id}_{}", self.used_ids.len());
        }
        self.used_ids.insert(id.clone());
        id
    }

    fn parts(&mut self, pieces: Vec<Piece>) -> Vec<Part> {
        let part = |piece| match piece {
            Piece::Text(text) => (!text.trim().is_empty()).then_some(Part::Text { text }),
            Piece::Document => {
                self.skip("an attached document");
                Some(Part::Text { text: NO_DOCUMENT.to_owned() })
            }
            Piece::Picture(base64) => {
                let bytes = STANDARD.decode(base64).ok();
                let picture = bytes.and_then(|bytes| self.destination.picture(&bytes));
                Some(picture.map(Part::Image).unwrap_or_else(|| {
                    self.skip("a picture that is missing, damaged or too large");
                    Part::Text { text: NO_PICTURE.to_owned() }
                }))
            }
        };
        pieces.into_iter().filter_map(part).collect()
    }
}
