//! The conversation as a file for hook scripts, in the JSON lines that they know from Claude Code.
//! It exists only while its conversation is open.

use std::io::{self, Write};
use std::path::Path;

use jiff::Timestamp;
use prill_protocol::{Block, Entry, Record};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

pub(crate) struct Transcript(NamedTempFile);

impl Transcript {
    pub(crate) fn create(folder: &Path, session: &str, entries: &[Entry]) -> io::Result<Self> {
        prill_disk::create_private_folder(folder)?;
        // Named after the conversation, so that one which a crash left behind is replaced.
        let _ = std::fs::remove_file(folder.join(format!("{session}.jsonl")));
        let mut transcript = Self(
            tempfile::Builder::new().prefix(session).suffix(".jsonl").rand_bytes(0).tempfile_in(folder)?,
        );
        entries.iter().try_for_each(|entry| transcript.add(session, entry))?;
        Ok(transcript)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn add(&mut self, session: &str, entry: &Entry) -> io::Result<()> {
        let Some(message) = message(&entry.record) else { return Ok(()) };
        let timestamp = Timestamp::from_millisecond(entry.created_ms).unwrap_or_default().to_string();
        let line = json!({"type": message["role"], "sessionId": session, "timestamp": timestamp, "message": message});
        self.0.write_all(format!("{line}\n").as_bytes())
    }
}

fn message(record: &Record) -> Option<Value> {
    Some(match record {
        Record::User(message) => json!({"role": "user", "content": message.text()}),
        Record::Assistant(reply) => {
            let content: Vec<Value> = reply.blocks.iter().map(block).collect();
            json!({"role": "assistant", "model": reply.origin.model, "content": content})
        }
        Record::ToolResult(result) => json!({"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": result.call_id, "content": result.text, "is_error": result.is_error},
        ]}),
        _ => return None,
    })
}

fn block(block: &Block) -> Value {
    match block {
        Block::Text { text, .. } => json!({"type": "text", "text": text}),
        Block::Reasoning { text, .. } => json!({"type": "thinking", "thinking": text}),
        Block::Call(call) => {
            let input = prill_llm::parse_arguments(&call.arguments).unwrap_or_default();
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
        }
    }
}
