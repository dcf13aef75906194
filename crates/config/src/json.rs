//! The JSON files that prill shares with other programs. Nothing in one stops it from starting.

use std::path::Path;

use serde_json::Value;

use crate::{Problem, Severity, files};

/// The value and its text, unless the file is missing, empty or broken. `contents` names what it holds.
pub(crate) fn read(path: &Path, contents: &str, problems: &mut Vec<Problem>) -> Option<(Value, String)> {
    let mut warn =
        |line, message: &str| problems.push(Problem::in_file(Severity::Warning, path, line, message));
    let mut text = files::read(path).map_err(|error| warn(None, &error.to_string())).ok()??;
    // Comments and trailing commas become spaces. What this cannot read, the parser reports with its line.
    let _ = json_strip_comments::strip(&mut text);
    if text.trim().is_empty() {
        return None;
    }
    let broken = |error: serde_json::Error| {
        let message = format!(
            "this is not valid JSON, so the file's {contents} were skipped; check the commas and quotes here"
        );
        warn(Some(error.line()), &message);
    };
    Some((serde_json::from_str(&text).map_err(broken).ok()?, text))
}
