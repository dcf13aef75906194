//! A set as JSON, or as JSON Lines. An error starts with its line's number.

use prill_protocol::grouped;
use serde_json::Value;

use crate::limits;

pub(super) fn read(text: &str) -> Result<Value, String> {
    check_size(count_values(text)).map_err(|cause| format!("1: {cause}"))?;
    serde_json::from_str(text).map_err(|error| fault(text, error.line(), &error))
}

/// Each value with its line's number.
pub(super) fn read_lines(text: &str) -> Result<Vec<(String, Value)>, String> {
    check_size(count_values(text)).map_err(|cause| format!("1: {cause}"))?;
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let value = |(number, line): (usize, &str)| match serde_json::from_str(line) {
        Ok(value) => Ok((number.to_string(), value)),
        Err(_) if matches!(line.trim(), "[" | "{") => {
            Err(format!("{number}: JSON Lines has a whole prompt on each line; end the file's name in .json"))
        }
        Err(error) => Err(fault(text, number, &error)),
    };
    lines.take(limits::PROMPTS + 1).map(value).collect()
}

/// About how many values JSON has, without building them.
pub(super) fn count_values(text: &str) -> usize {
    let (mut count, mut is_quoted, mut bytes) = (0, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !is_quoted => count += 1,
            _ => {}
        }
    }
    count
}

pub(super) fn check_size(values: usize) -> Result<(), String> {
    if values <= limits::VALUES { Ok(()) } else { Err(too_many_values()) }
}

pub(super) fn too_many_values() -> String {
    format!("the set has over {} values; split it", grouped(limits::VALUES as u64))
}

fn fault(text: &str, number: usize, error: &serde_json::Error) -> String {
    let line = text.lines().nth(number.saturating_sub(1)).unwrap_or_default().trim_start();
    let cause = error.to_string();
    let sentence = match cause.split(" at line ").next().unwrap_or_default() {
        _ if line.starts_with("```") => "this is a Markdown fence; remove it".to_owned(),
        _ if line.starts_with(['/', '#']) => "JSON has no comments; remove this one, or use YAML".to_owned(),
        "recursion limit exceeded" => "it is nested over 127 deep; flatten it".to_owned(),
        cause => format!("this is not valid JSON ({cause}); correct it near column {}", error.column()),
    };
    format!("{number}: {sentence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_inside_a_string_is_no_value() {
        assert_eq!(count_values(r#"{"a": [1, 2], "b": "x, [\"y, z\\", "c": 3}"#), 5);
    }
}
