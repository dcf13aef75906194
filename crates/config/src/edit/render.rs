//! Values as a person would write them in YAML.

use std::fmt::Write;

use serde_json::Value;

/// What some reader of YAML takes for anything but text.
const WORDS: [&str; 12] =
    ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "inf", "infinity", "nan"];

/// Whether it is written on the lines below its key.
pub(super) fn is_block(value: &Value) -> bool {
    match value {
        Value::Object(map) => !map.is_empty(),
        Value::Array(items) => items.iter().any(|item| item.is_object() || item.is_array()),
        _ => false,
    }
}

/// Whole lines for a list or a map, `indent` spaces in, with `step` more for each level.
pub(super) fn block(value: &Value, indent: usize, step: usize) -> String {
    match value {
        Value::Object(map) => map.iter().map(|(key, value)| pair(key, value, indent, step)).collect(),
        _ => value.as_array().into_iter().flatten().map(|value| item(value, indent, step)).collect(),
    }
}

pub(super) fn pair(key: &str, value: &Value, indent: usize, step: usize) -> String {
    if is_block(value) {
        format!("{:indent$}{}:\n{}", "", text(key), block(value, indent + step, step))
    } else {
        format!("{:indent$}{}\n", "", inline_pair(key, value))
    }
}

pub(super) fn item(value: &Value, indent: usize, step: usize) -> String {
    let rest = if is_block(value) { block(value, indent + 2, step) } else { inline(value) + "\n" };
    format!("{:indent$}- {}", "", rest.trim_start())
}

pub(super) fn inline(value: &Value) -> String {
    match value {
        Value::String(value) => text(value),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            let pairs: Vec<_> = map.iter().map(|(key, value)| inline_pair(key, value)).collect();
            format!("{{{}}}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

pub(super) fn inline_pair(key: &str, value: &Value) -> String {
    format!("{}: {}", text(key), inline(value))
}

fn text(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        return text.to_owned();
    }
    // A JSON string is YAML too, but for these characters.
    Value::from(text).to_string().chars().fold(String::new(), |mut quoted, c| {
        match c {
            '\u{7f}'..='\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                _ = write!(quoted, "\\u{:04x}", u32::from(c));
            }
            _ => quoted.push(c),
        }
        quoted
    })
}
