//! The tool that searches and rereads what was compacted.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use prill_protocol::{Effect, Intent, Reach, Record, ToolSpec};
use serde_json::Value;

use crate::{Action, Archive, Arguments, Tool, ToolError, ToolOutput};

const MOST_BYTES: u64 = 12_000;
const EXCERPT_BYTES: usize = 240;

pub(crate) static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../prompts/recall.json")).expect("the built-in tool is valid")
});

pub(crate) struct Recall {
    archive: Arc<dyn Archive>,
    max_bytes: usize,
}

impl Recall {
    pub(crate) fn new(archive: Arc<dyn Archive>, window: u64) -> Self {
        Self { archive, max_bytes: (window / 3).clamp(400, MOST_BYTES) as usize }
    }
}

#[async_trait]
impl Tool for Recall {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn prepare(&self, arguments: Arguments) -> Result<Action, ToolError> {
        let query = match arguments.get("query") {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => text.trim().to_owned(),
            Some(other) => other.to_string(),
        };
        let (entry, offset) = (number(&arguments, "entry")?, number(&arguments, "offset")?);
        let title = match (query.as_str(), entry) {
            ("", 0) => return Err(ToolError::InvalidArguments("give query or entry".to_owned())),
            ("", entry) => format!("entry {entry}"),
            (query, _) => prill_text::one_line(query, 80),
        };
        let (archive, max_bytes) = (self.archive.clone(), self.max_bytes);
        let look = move || {
            let records = archive.records().map_err(|error| ToolError::Failed(error.0))?;
            let entries: Vec<String> = records.into_iter().flat_map(entries).collect();
            match query.is_empty() {
                true => read(&entries, entry, offset, max_bytes),
                false => Ok(search(&entries, &query, entry, max_bytes)),
            }
        };
        Ok(Action::new(Intent { title, effect: Effect::Internal, reach: Reach::Confined }, async |_| {
            let looked = tokio::task::spawn_blocking(look).await;
            looked.map_err(|error| ToolError::Failed(error.to_string()))?.map(ToolOutput::text)
        }))
    }
}

/// 0 if it is absent, as models that must fill in every field write it.
fn number(arguments: &Arguments, name: &str) -> Result<usize, ToolError> {
    let number = match arguments.get(name) {
        None | Some(Value::Null) => Some(0),
        Some(Value::String(text)) => text.trim().trim_start_matches('#').parse().ok(),
        Some(value) => value.as_u64().and_then(|number| number.try_into().ok()),
    };
    number.ok_or_else(|| ToolError::InvalidArguments(format!("{name} must be a whole number")))
}

/// Only what the model was sent or wrote. Its own searches would drown what they look for.
fn entries(record: Record) -> Vec<String> {
    match record {
        Record::User(message) => vec![format!("user: {}", message.text())],
        Record::Note { text, .. } => vec![format!("note: {text}")],
        Record::Ran(ran) if ran.is_shared => vec![format!("command: {}\n{}", ran.command, ran.output)],
        Record::Assistant(reply) => {
            let said = Some(reply.text()).filter(|text| !text.trim().is_empty());
            let calls = reply.calls().filter(|call| call.name != SPEC.name);
            let calls = calls.map(|call| format!("call {} ({}): {}", call.name, call.id, call.arguments));
            said.map(|text| format!("you: {text}")).into_iter().chain(calls).collect()
        }
        Record::ToolResult(result) if result.name != SPEC.name => {
            vec![format!("result of {} ({}): {}", result.name, result.call_id, result.text)]
        }
        _ => Vec::new(),
    }
}

fn read(entries: &[String], number: usize, offset: usize, max_bytes: usize) -> Result<String, ToolError> {
    let missing = || ToolError::Failed(format!("There are only entries 1 to {}.", entries.len()));
    let entry = entries.get(number - 1).ok_or_else(missing)?;
    if offset >= entry.len() {
        return Err(ToolError::Failed(format!("Entry {number} has only {} bytes.", entry.len())));
    }
    let start = entry.floor_char_boundary(offset);
    let page = prill_text::head(&entry[start..], max_bytes);
    Ok(match start + page.len() {
        end if end == entry.len() => page.to_owned(),
        end => format!("{page}\n[{} bytes in all. Go on with offset {end}.]", entry.len()),
    })
}

/// The newest matches before entry `before`, or of all if that is 0. The words may lie apart only
/// if no entry has them together.
fn search(entries: &[String], query: &str, before: usize, max_bytes: usize) -> String {
    let query = query.to_lowercase();
    let end = before.checked_sub(1).map_or(entries.len(), |end| end.min(entries.len()));
    let matches = |words: &[&str]| -> Vec<(usize, usize)> {
        let place = |entry: &String| {
            let lower = entry.to_lowercase();
            words.iter().try_fold(0, |last, word| Some(lower.find(word)?.max(last)))
        };
        entries[..end].iter().enumerate().filter_map(|(index, entry)| Some((index, place(entry)?))).collect()
    };
    let mut places = matches(&[&query]);
    if places.is_empty() {
        places = matches(&query.split_whitespace().collect::<Vec<_>>());
    }
    let mut found = String::new();
    for (index, at) in places.into_iter().rev() {
        let entry = &entries[index];
        let kind = entry.split(':').next().unwrap_or_default();
        let excerpt = prill_text::one_line(&prill_text::window(entry, at, EXCERPT_BYTES), EXCERPT_BYTES);
        let line = format!("entry {}, offset {at}, {}: {excerpt}\n", index + 1, prill_text::head(kind, 80));
        if !found.is_empty() && found.len() + line.len() > max_bytes / 2 {
            return format!("{found}[For older matches, search again with entry {}.]", index + 2);
        }
        found += &line;
    }
    if found.is_empty() { "Nothing matches. Try fewer words.".to_owned() } else { found }
}
