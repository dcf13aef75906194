//! One error or warning.

use serde::Deserialize;
use serde_json::Value;

use crate::position::Position;

/// Of one file. The first few are all that anyone reads.
const MOST_KEPT: usize = 2000;

#[derive(Debug, Clone, PartialEq)]
pub struct Diagnostic {
    pub at: Position,
    pub is_error: bool,
    pub code: String,
    pub message: String,
}

/// Errors and warnings. Hints and what cannot be read are left out.
pub fn from_protocol(items: &Value) -> Vec<Diagnostic> {
    kept(items, |item| {
        let severity = item["severity"].as_u64().unwrap_or(1);
        let message = item["message"].as_str().or(item["message"]["value"].as_str())?.to_owned();
        let at = Position::deserialize(&item["range"]["start"]).unwrap_or_default();
        (severity <= 2).then(|| Diagnostic { at, is_error: severity <= 1, code: code(item), message })
    })
}

/// tsserver's own form, which counts from 1.
pub fn from_tsserver(items: &Value) -> Vec<Diagnostic> {
    kept(items, |item| {
        let number = |name: &str| item["start"][name].as_u64().unwrap_or(1).saturating_sub(1) as usize;
        let at = Position { line: number("line"), character: number("offset") };
        let (category, message) = (item["category"].as_str()?, item["text"].as_str()?.to_owned());
        matches!(category, "error" | "warning").then(|| Diagnostic {
            at,
            is_error: category == "error",
            code: code(item),
            message,
        })
    })
}

fn kept(items: &Value, read: impl Fn(&Value) -> Option<Diagnostic>) -> Vec<Diagnostic> {
    let mut all: Vec<_> = items.as_array().into_iter().flatten().filter_map(read).collect();
    all.sort_by_key(|item| (!item.is_error, item.at));
    all.dedup();
    all.truncate(MOST_KEPT);
    all
}

fn code(item: &Value) -> String {
    match &item["code"] {
        Value::String(code) => code.clone(),
        Value::Number(code) if code.as_u64() != Some(0) => code.to_string(),
        _ => String::new(),
    }
}
