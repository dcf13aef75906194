//! Brings another agent's conversation into the database.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use prill_config::Config;
use prill_import::{Destination, ImportError, Source};
use prill_protocol::{Block, Image, Part, Record, SessionInfo};
use prill_store::{Import, Novelty, Store, StoreError};
use prill_text::{Masker, counted, one_line};
use prill_tools::{ImageLimits, prepare_image};
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{gate, workspace};

#[derive(Debug, Serialize)]
pub struct Imported {
    pub session: SessionInfo,
    pub status: Novelty,
    pub harness: &'static str,
    pub source: String,
    pub turns: u64,
    pub skipped: Vec<String>,
}

/// A conversation whose folder is gone joins the project of `config`. Dropping the call stops it.
pub async fn import(source: Source, store: Store, config: Arc<Config>) -> Result<Imported, String> {
    let masker = gate::masker_of(&config, None, &workspace::host(&config, &[]).env_files().await);
    let cancel = CancellationToken::new();
    let _stop_on_drop = cancel.clone().drop_guard();
    let save = move || -> Result<Imported, Box<dyn std::error::Error>> {
        let cwd = source.cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok()).filter(|cwd| cwd.is_dir());
        let cwd = cwd.unwrap_or_else(|| config.cwd.clone());
        let [project, cwd] =
            [prill_config::project_root(&cwd), cwd].map(|path| path.to_string_lossy().into_owned());
        let import = Import::new(&store, format!("{}:{}", source.harness.name(), source.id), project, cwd)?;
        let mut saver =
            Saver { import, masker, limits: workspace::image_limits(&config), cancel, failure: None };
        let report = match (prill_import::read(&source, &mut saver), saver.failure) {
            (Err(ImportError::Stopped), Some(failure)) => return Err(failure.into()),
            (report, _) => report?,
        };
        let title = report.title.map(|title| one_line(&saver.masker.mask(&title), 120));
        let (session, status) = saver.import.finish(title)?;
        let (harness, source) = (source.harness.name(), source.path.to_string_lossy().into_owned());
        Ok(Imported { session, status, harness, source, turns: report.turns, skipped: report.skipped })
    };
    workspace::blocking(move || save().map_err(|error| error.to_string())).await
}

struct Saver {
    import: Import,
    masker: Masker,
    limits: ImageLimits,
    cancel: CancellationToken,
    failure: Option<StoreError>,
}

impl Saver {
    /// Value by value, since JSON's escapes would disguise a secret, and a mask could break them.
    fn mask_arguments(&self, arguments: &mut String) {
        let Ok(mut parsed) = serde_json::from_str::<Value>(arguments) else { return };
        let (mut waiting, mut is_changed) = (vec![&mut parsed], false);
        while let Some(value) = waiting.pop() {
            match value {
                Value::Array(items) => waiting.extend(items),
                Value::Object(fields) => waiting.extend(fields.values_mut()),
                Value::String(text) => {
                    let masked = self.masker.mask(text).into_owned();
                    is_changed |= masked != *text;
                    *text = masked;
                }
                _ => {}
            }
        }
        if is_changed {
            *arguments = parsed.to_string();
        }
    }
}

/// Its model could repeat what it had read, and some agents put a file's text in the request.
fn texts(record: &mut Record) -> Vec<&mut String> {
    match record {
        Record::User(message) => {
            let texts = message.parts.iter_mut().filter_map(|part| match part {
                Part::Text { text } => Some(text),
                Part::Image(_) => None,
            });
            texts.chain(&mut message.typed).collect()
        }
        Record::Assistant(reply) => {
            let texts = reply.blocks.iter_mut().filter_map(|block| match block {
                Block::Text { text, .. } | Block::Reasoning { text, .. } => Some(text),
                Block::Call(_) => None,
            });
            texts.collect()
        }
        Record::ToolResult(result) => vec![&mut result.text],
        Record::Ran(ran) => vec![&mut ran.command, &mut ran.output],
        Record::Compacted(compaction) => vec![&mut compaction.summary, &mut compaction.opening],
        Record::TurnEnd { reason, .. } => Vec::from_iter(reason),
        _ => Vec::new(),
    }
}

impl Destination for Saver {
    fn take(&mut self, created_ms: i64, mut record: Record) -> ControlFlow<()> {
        // The other agent may have shown a secret to its model, but the next model need not see it.
        for text in texts(&mut record) {
            *text = self.masker.mask(text).into_owned();
        }
        if let Record::Assistant(reply) = &mut record {
            for block in &mut reply.blocks {
                if let Block::Call(call) = block {
                    self.mask_arguments(&mut call.arguments);
                }
            }
        }
        self.failure = self.import.push(created_ms, record).err();
        if self.failure.is_some() || self.cancel.is_cancelled() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn picture(&self, bytes: &[u8]) -> Option<Image> {
        prepare_image("imported", bytes, &self.limits).ok()
    }
}

impl fmt::Display for Imported {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SessionInfo { number, name, preview, .. } = &self.session;
        let about = one_line(name.as_ref().unwrap_or(preview), 60);
        let turns = counted(self.turns as usize, "turn");
        match self.status {
            Novelty::New => write!(out, "Imported {turns} as conversation {number}: {about}"),
            Novelty::Unchanged => write!(out, "Already imported as conversation {number}: {about}"),
            Novelty::Updated => {
                write!(out, "Brought conversation {number} up to date, with {turns}: {about}")
            }
            Novelty::Diverged => write!(
                out,
                "Imported {turns} as conversation {number}, since the earlier import is open or has gone its own way: {about}"
            ),
        }
    }
}
