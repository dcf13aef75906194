//! One trial in full. Whatever a contender or a test wrote is only ever text here.

use std::fs;

use prill_bench::{BenchError, Result};
use serde::Serialize;
use serde_json::Value;

use crate::{Artifact, Store, TrialResult};

#[derive(Debug, Clone, Serialize)]
pub struct Detail {
    pub result: TrialResult,
    pub transcript: Vec<Step>,
    pub diff: Option<String>,
    pub test_output: Option<String>,
    /// What the contender's own process printed.
    pub agent_output: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Step {
    /// `system`, `user` or `agent`.
    pub source: String,
    pub message: String,
    pub thinking: String,
    pub calls: Vec<Call>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Call {
    pub name: String,
    pub arguments: Value,
    /// The same for reading, with a file's lines as lines.
    pub arguments_text: String,
    pub result: Option<String>,
}

impl Detail {
    /// `start` is a trial's id, or enough of its start.
    pub fn read(store: &Store, start: &str) -> Result<Self> {
        let result = find(store, start)?;
        let text = |artifact| -> Result<Option<String>> {
            Ok(store
                .artifact(&result.id, artifact)?
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
        };
        let mut warnings = Vec::new();
        let transcript = match text(Artifact::Transcript)?.map(|json| serde_json::from_str::<Value>(&json)) {
            Some(Ok(trajectory)) => list(&trajectory["steps"]).map(step).collect(),
            Some(Err(error)) => {
                warnings.push(format!("Its transcript is damaged ({error}), and is not shown."));
                Vec::new()
            }
            None => Vec::new(),
        };
        Ok(Self {
            transcript,
            diff: text(Artifact::Diff)?,
            test_output: text(Artifact::TestOutput)?,
            agent_output: text(Artifact::AgentOutput)?,
            warnings,
            result,
        })
    }
}

fn find(store: &Store, start: &str) -> Result<TrialResult> {
    let entries = fs::read_dir(store.root()).into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let ids = Vec::from_iter(ids.filter(|id| id.starts_with(start)));
    if let [id] = &ids[..] {
        store.check_format(id)?;
    }
    let mut found = ids.iter().filter_map(|id| store.result(id));
    let start = prill_text::one_line(start, 40);
    match (found.next(), found.next()) {
        (Some(result), None) => Ok(result),
        (Some(_), Some(_)) => {
            Err(BenchError::Invalid(format!("Several trials start with `{start}`; give more of the id.")))
        }
        (None, _) => Err(BenchError::NotFound(format!(
            "There is no trial {start}; `prill bench results --trials --list` shows them."
        ))),
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// ATIF's content is a string or a list of parts.
fn text(content: &Value) -> String {
    let parts = || Vec::from_iter(list(content).map(|part| part["text"].as_str().unwrap_or("[image]")));
    content.as_str().map_or_else(|| parts().join("\n"), str::to_owned)
}

fn readable(arguments: &Value) -> String {
    let Some(named) = arguments.as_object() else { return arguments.to_string() };
    let one = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) if text.contains('\n') => {
            format!("{name}:{}", text.lines().map(|line| format!("\n  {line}")).collect::<String>())
        }
        Some(text) => format!("{name}: {text}"),
        None => format!("{name}: {value}"),
    };
    Vec::from_iter(named.iter().map(one)).join("\n")
}

fn step(step: &Value) -> Step {
    let call = |call: &Value| Call {
        name: text(&call["function_name"]),
        arguments: call["arguments"].clone(),
        arguments_text: readable(&call["arguments"]),
        result: list(&step["observation"]["results"])
            .find(|result| result["source_call_id"] == call["tool_call_id"])
            .map(|result| text(&result["content"])),
    };
    Step {
        source: text(&step["source"]),
        message: text(&step["message"]),
        thinking: text(&step["reasoning_content"]),
        calls: list(&step["tool_calls"]).map(call).collect(),
    }
}
