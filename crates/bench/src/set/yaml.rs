//! A set as YAML, and the line of a value in it.

use granit_parser::{Event, Parser};
use serde_json::Value;

use super::json;
use crate::limits;

/// An error starts with its line's number.
pub(super) fn read(text: &str) -> Result<Value, String> {
    // The usual budget is for settings. A set may be long, and share one rubric among all its prompts.
    let budget = serde_saphyr::budget! {
        max_nodes: 2 * limits::VALUES,
        max_events: 4 * limits::VALUES,
        max_aliases: limits::VALUES,
        max_merge_keys: limits::VALUES,
        enforce_alias_anchor_ratio: false,
    };
    let options = serde_saphyr::options! { budget: budget, strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line() as usize);
        let cause = prill_text::one_line(&error.to_string(), 200);
        if cause.starts_with("budget breached: Depth") {
            format!("{line}: it is nested over 64 deep; flatten it")
        } else if cause.starts_with("budget breached: ScalarBytes") {
            let limit = prill_text::byte_size(limits::SET_BYTES);
            format!("{line}: with its aliases written out, the set has over {limit}; split it")
        } else if cause.starts_with("budget breached") || cause.contains("replay") {
            format!("{line}: with its aliases written out, {}", json::too_many_values())
        } else if let Some(index) = text.lines().take(line).position(|it| it.contains(":\u{a0}")) {
            format!("{}: a no-break space follows a colon; type a plain space there", index + 1)
        } else {
            format!("{line}: this is not valid YAML ({cause}); check its indentation, colons and quotes")
        }
    })
}

/// The line of the value at `path`, or of as much of the path as there is. JSON is YAML enough for this.
pub(super) fn line_of(text: &str, path: &[&str]) -> usize {
    struct Level {
        is_map: bool,
        /// How many nodes it has had, keys included.
        count: usize,
        key: String,
    }
    let (mut levels, mut best) = (Vec::<Level>::new(), (0, 1));
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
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
