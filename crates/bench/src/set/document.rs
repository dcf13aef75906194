//! A set's file as plain values, and the way back from a value to its line.

use std::path::Path;

use granit_parser::{Event, Parser};
use serde_json::Value;

use super::table;
use super::validate::Fault;
use crate::{BenchError, Result, files};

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
        Self::parse(path, files::read_text(path)?)
    }

    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let name = path.display().to_string();
        let refuse = |line: usize, cause: &str| BenchError::Invalid(format!("{name}:{line}: {cause}."));
        let bad_json = |line: usize, error: serde_json::Error| {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            refuse(
                line,
                &format!("this is not valid JSON ({cause}); correct it near column {}", error.column()),
            )
        };
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = match ending.as_str() {
            "jsonl" | "ndjson" => Format::JsonLines,
            "yaml" | "yml" => Format::Yaml,
            "csv" | "tsv" => Format::Table,
            _ => Format::Json,
        };
        let mut places = Vec::new();
        let root = match format {
            _ if text.trim().is_empty() => Value::Array(Vec::new()),
            Format::Json => serde_json::from_str(&text).map_err(|error| bad_json(error.line(), error))?,
            Format::JsonLines => {
                let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
                let values = lines.map(|(number, line)| {
                    places.push(number.to_string());
                    serde_json::from_str::<Value>(line).map_err(|error| bad_json(number, error))
                });
                values.collect::<Result<_>>()?
            }
            Format::Yaml => {
                let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
                serde_saphyr::from_str_with_options(&text, options).map_err(|error| {
                    let line = error.location().map_or(1, |place| place.line() as usize);
                    let cause = prill_text::one_line(&error.to_string(), 200);
                    refuse(
                        line,
                        &format!(
                            "this is not valid YAML ({cause}); check its indentation, colons and quotes"
                        ),
                    )
                })?
            }
            Format::Table => {
                let rows =
                    table::read(&text).map_err(|fault| BenchError::Invalid(format!("{name}:{fault}.")))?;
                let values;
                (places, values) = rows.into_iter().unzip();
                Value::Array(values)
            }
        };
        if !root.is_array() && !root["prompts"].is_array() {
            return Err(refuse(
                1,
                "there is no list under `prompts`; add one, or name another file as the set",
            ));
        }
        Ok(Self { name, format, text, root, places })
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
            line_of(&self.text, &Vec::from_iter(path)).to_string()
        });
        let column = (self.format == Format::Table).then(|| table::column_of(&self.prompts()[index], fault));
        format!("{}:{place}: {}.", self.name, column.as_ref().unwrap_or(fault))
    }
}

/// The line of the value at `path`, or of as much of the path as there is. JSON is YAML enough for this.
fn line_of(text: &str, path: &[&str]) -> usize {
    struct Level {
        is_map: bool,
        /// How many nodes it has had, keys included.
        count: usize,
        key: String,
    }
    let (mut levels, mut best) = (Vec::<Level>::new(), (0, 1));
    for (event, span) in Parser::new_from_str(text).map_while(std::result::Result::ok) {
        let (opens, word) = match &event {
            Event::MappingStart { .. } => (Some(true), ""),
            Event::SequenceStart { .. } => (Some(false), ""),
            Event::Scalar { value, .. } => (None, &**value),
            Event::Alias { .. } => (None, ""),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                levels.pop();
                continue;
            }
            _ => continue,
        };
        if let Some(level) = levels.last_mut() {
            if !level.is_map {
                level.key = level.count.to_string();
            } else if level.count % 2 == 0 {
                level.key = word.to_owned();
            }
            level.count += 1;
        }
        let depth = levels.iter().zip(path).take_while(|(level, key)| level.key == **key).count();
        if depth > best.0 {
            best = (depth, span.start.line());
        }
        levels.extend(opens.map(|is_map| Level { is_map, count: 0, key: String::new() }));
    }
    best.1
}
