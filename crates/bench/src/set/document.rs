//! A set's file as plain values, and the way back from a value to its line.

use std::path::Path;

use serde_json::Value;

use super::validate::Fault;
use super::{json, table, yaml};
use crate::{BenchError, Result, files, limits};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Json,
    JsonLines,
    Yaml,
    Table,
}

pub(super) struct Document {
    name: String,
    format: Format,
    text: String,
    /// A list of prompts, or a map that has one under `prompts`.
    pub root: Value,
    /// Where each prompt is, in the formats that have one to a line or a row.
    places: Vec<String>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, files::read_text(path, limits::SET_BYTES)?)
    }

    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let name = path.display().to_string();
        let refuse = |fault: &str| BenchError::Invalid(format!("{name}:{fault}."));
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = match ending.as_str() {
            "jsonl" | "ndjson" => Format::JsonLines,
            "yaml" | "yml" => Format::Yaml,
            "csv" | "tsv" => Format::Table,
            _ => Format::Json,
        };
        let listed = |rows: Vec<(String, Value)>| {
            let (places, values) = rows.into_iter().unzip();
            (places, Value::Array(values))
        };
        let read = match format {
            _ if text.trim().is_empty() => Ok(listed(Vec::new())),
            Format::Json => json::read(&text).map(|root| (Vec::new(), root)),
            Format::Yaml => yaml::read(&text).map(|root| (Vec::new(), root)),
            Format::JsonLines => json::read_lines(&text).map(listed),
            Format::Table => table::read(&text).map(listed),
        };
        let (places, root) = read.map_err(|fault| refuse(&fault))?;
        match root.get("prompts").unwrap_or(&root).as_array().map(Vec::len) {
            None => {
                Err(refuse("1: there is no list under `prompts`; add one, or name another file as the set"))
            }
            Some(count) if count > limits::PROMPTS => {
                let most = prill_protocol::grouped(limits::PROMPTS as u64);
                Err(refuse(&format!("1: the set has over {most} prompts; split it")))
            }
            Some(_) => Ok(Self { name, format, text, root, places }),
        }
    }

    pub fn prompts(&self) -> &[Value] {
        self.root.get("prompts").unwrap_or(&self.root).as_array().map_or(&[], Vec::as_slice)
    }

    pub fn is_editable(&self) -> bool {
        matches!(self.format, Format::Json | Format::JsonLines)
    }

    /// The text of an editable file with these prompts.
    pub fn with_prompts(mut self, prompts: Vec<Value>) -> String {
        if self.format == Format::JsonLines {
            return prompts.iter().map(|prompt| format!("{prompt}\n")).collect();
        }
        match self.root.get_mut("prompts") {
            Some(own) => *own = prompts.into(),
            None => self.root = prompts.into(),
        }
        files::pretty(&self.root)
    }

    /// Such as ``set.json:12: `checks.0.pattern` is not …``.
    pub fn explain(&self, index: usize, fault: &Fault) -> String {
        let place = self.places.get(index).cloned().unwrap_or_else(|| {
            let index = index.to_string();
            let start = self.root.is_object().then_some("prompts");
            let path = start.into_iter().chain([index.as_str()]).chain(fault.field.split('.'));
            yaml::line_of(&self.text, &Vec::from_iter(path)).to_string()
        });
        let column = (self.format == Format::Table).then(|| table::column_of(&self.prompts()[index], fault));
        format!("{}:{place}: {}.", self.name, column.as_ref().unwrap_or(fault))
    }
}
