use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use prill_agent::Context;
use prill_config::Config;
use prill_import::{Destination, Harness, ImportError, Report, candidates, read};
use prill_protocol::{Block, Image, Message, Record};
use serde_json::Value;
use tempfile::TempDir;

#[derive(Default)]
pub struct Log {
    pub records: Vec<Record>,
    pub times: Vec<i64>,
    pub report: Report,
}

impl Destination for Log {
    fn take(&mut self, created_ms: i64, record: Record) -> ControlFlow<()> {
        self.records.push(record);
        self.times.push(created_ms);
        ControlFlow::Continue(())
    }

    fn picture(&self, bytes: &[u8]) -> Option<Image> {
        let (name, media_type, base64) = Default::default();
        (bytes == b"picture").then_some(Image { name, media_type, width: 1, height: 1, base64 })
    }
}

/// `picture`, in base64.
pub const PICTURE: &str = "cGljdHVyZQ==";

impl Log {
    pub fn of(harness: Harness, path: &Path) -> Result<Self, ImportError> {
        let (sources, mut log) =
            (candidates(Some(harness), path.to_str(), false, &Config::default())?, Self::default());
        log.report = read(&sources[0], &mut log)?;
        prill_properties::assert_valid_log(&log.records);
        Ok(log)
    }

    pub fn of_lines(harness: Harness, lines: &[Value]) -> Self {
        Self::of(harness, &Folder::default().write("history.jsonl", jsonl(lines))).unwrap()
    }

    /// One line for each record but the closing note.
    pub fn shown(&self) -> Vec<String> {
        let line = |record: &Record| match record {
            Record::User(message) => {
                let who = if message.is_automatic { "auto" } else { "user" };
                format!("{who}: {}{}", message.shown(), " +picture".repeat(message.images().count()))
            }
            Record::Assistant(reply) => format!("reply: {}", blocks(&reply.blocks)),
            Record::ToolResult(result) => {
                format!("{}: {}", if result.is_error { "error" } else { "result" }, result.text)
            }
            Record::Ran(ran) => format!("ran: {} > {}", ran.command, ran.output),
            Record::Compacted(compaction) => format!("summary: {}", compaction.summary),
            Record::TurnEnd { status, reason: Some(reason) } => format!("{status:?}: {reason}"),
            Record::TurnEnd { status, .. } => format!("{status:?}"),
            other => panic!("{other:?}"),
        };
        self.records[..self.records.len() - 1].iter().map(line).collect()
    }

    /// What the next model reads, a message to a line, without prill's own wording.
    pub fn context(&self) -> Vec<String> {
        let line = |message: &Message| match message {
            Message::User(message) => {
                message.text().split_once("to make room.\n\n").map_or(message.text(), |(_, rest)| rest.into())
            }
            Message::Assistant(reply) => blocks(&reply.blocks),
            Message::Tool(result) => result.text.clone(),
        };
        replayed(&self.records[..self.records.len() - 1]).messages().iter().map(line).collect()
    }
}

fn replayed(records: &[Record]) -> Context {
    let mut context = Context::default();
    records.iter().for_each(|record| context.replay(record.clone()));
    context
}

fn blocks(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Text { text, replay: None } => text.clone(),
        Block::Reasoning { text, replay: None } => format!("({text})"),
        Block::Call(call) => format!("{}{}", call.name, call.arguments),
        signed => panic!("{signed:?}"),
    };
    blocks.iter().map(block).collect::<Vec<_>>().join(" ")
}

pub fn jsonl(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

pub struct Folder(pub TempDir);

impl Default for Folder {
    fn default() -> Self {
        Self(TempDir::new().unwrap())
    }
}

impl Folder {
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }
}
