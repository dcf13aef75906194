//! The tool that searches and rereads what was compacted.

use std::collections::VecDeque;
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

/// For a compaction that is logged from elsewhere, as by an import.
pub fn recall_spec() -> ToolSpec {
    SPEC.clone()
}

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
        let look = move || match query.is_empty() {
            true => read(archive.as_ref(), entry, offset, max_bytes),
            false => search(archive.as_ref(), &query, entry, max_bytes),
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

/// Shows `see` each entry with its number, and returns how many there are.
fn visit(archive: &dyn Archive, mut see: impl FnMut(usize, String)) -> Result<usize, ToolError> {
    let mut count = 0;
    let visited = archive.visit(&mut |record| {
        for entry in entries(record) {
            count += 1;
            see(count, entry);
        }
    });
    visited.map(|()| count).map_err(|error| ToolError::Failed(error.0))
}

fn read(archive: &dyn Archive, number: usize, offset: usize, max_bytes: usize) -> Result<String, ToolError> {
    let mut found = None;
    let count = visit(archive, |at, entry| {
        if at == number {
            found = Some(entry);
        }
    })?;
    let entry = found.ok_or_else(|| ToolError::Failed(format!("There are only entries 1 to {count}.")))?;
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
fn search(archive: &dyn Archive, query: &str, before: usize, max_bytes: usize) -> Result<String, ToolError> {
    let query = query.to_lowercase();
    let (mut together, mut apart) = (Newest::default(), Newest::default());
    visit(archive, |number, entry| {
        if before != 0 && number >= before {
            return;
        }
        let lower = entry.to_lowercase();
        if let Some(at) = lower.find(&query) {
            together.add(number, &entry, at, max_bytes / 2);
        } else if together.lines.is_empty()
            && let Some(at) = query.split_whitespace().try_fold(0, |at, word| Some(lower.find(word)?.max(at)))
        {
            apart.add(number, &entry, at, max_bytes / 2);
        }
    })?;
    let Newest { lines, last_dropped, .. } = if together.lines.is_empty() { apart } else { together };
    let found: String = lines.into_iter().rev().map(|(_, line)| line).collect();
    Ok(match last_dropped {
        Some(number) => format!("{found}[For older matches, search again with entry {}.]", number + 1),
        None if found.is_empty() => "Nothing matches. Try fewer words.".to_owned(),
        None => found,
    })
}

/// The latest matches that fit, each with its entry's number.
#[derive(Default)]
struct Newest {
    lines: VecDeque<(usize, String)>,
    bytes: usize,
    last_dropped: Option<usize>,
}

impl Newest {
    fn add(&mut self, number: usize, entry: &str, at: usize, max_bytes: usize) {
        let kind = entry.split(':').next().unwrap_or_default();
        let excerpt = prill_text::one_line(&prill_text::window(entry, at, EXCERPT_BYTES), EXCERPT_BYTES);
        let line = format!("entry {number}, offset {at}, {}: {excerpt}\n", prill_text::head(kind, 80));
        self.bytes += line.len();
        self.lines.push_back((number, line));
        while self.bytes > max_bytes
            && self.lines.len() > 1
            && let Some((dropped, line)) = self.lines.pop_front()
        {
            (self.bytes, self.last_dropped) = (self.bytes - line.len(), Some(dropped));
        }
    }
}

#[cfg(test)]
mod tests {
    use prill_protocol::UserMessage;

    use super::*;
    use crate::JournalError;

    struct Apples(usize);

    impl Archive for Apples {
        fn visit(&self, see: &mut dyn FnMut(Record)) -> Result<(), JournalError> {
            (1..=self.0)
                .map(|n| Record::User(UserMessage::from_text(format!("Red {n} apples"))))
                .for_each(see);
            Ok(())
        }
    }

    #[test]
    fn a_search_pages_back_from_the_newest_and_prefers_words_together() {
        let page = |query, before| search(&Apples(9), query, before, 200).unwrap();
        let line = |n| format!("entry {n}, offset 12, user: user: Red {n} apples\n");
        assert_eq!(
            page("red apples", 0),
            line(9) + &line(8) + "[For older matches, search again with entry 8.]"
        );
        assert_eq!(page("red apples", 3), line(2) + &line(1));
        assert_eq!(page("red 4", 0), "entry 4, offset 6, user: user: Red 4 apples\n");
        assert_eq!(read(&Apples(9), 4, 6, 200).unwrap(), "Red 4 apples");
        assert!(read(&Apples(9), 10, 0, 200).is_err());
    }
}
