use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::Source;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warning,
    /// prill does not start.
    Error,
}

/// Something wrong with a setting or a file. It never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub severity: Severity,
    /// A file's path, a variable's name or a flag.
    pub origin: String,
    pub line: Option<usize>,
    /// The cause and the next step.
    pub message: String,
}

impl Problem {
    pub(crate) fn in_file(severity: Severity, path: &Path, line: Option<usize>, message: &str) -> Self {
        Self { severity, origin: shown(&path.to_string_lossy()), line, message: shown(message) }
    }

    pub(crate) fn at(severity: Severity, source: &Source, message: &str) -> Self {
        let origin = match source {
            Source::User { path, line } | Source::Project { path, line } | Source::Extra { path, line } => {
                return Self::in_file(severity, path, Some(*line), message);
            }
            Source::Environment { name } => name,
            Source::Flag => "--set",
            Source::Default => "settings",
        };
        Self { severity, origin: origin.to_owned(), line: None, message: shown(message) }
    }
}

/// Names come from files that anyone may have written, and end up on a terminal.
fn shown(text: &str) -> String {
    prill_text::printable(text).replace('\n', " ")
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let stop = if self.message.ends_with(['.', '?']) { "" } else { "." };
        write!(formatter, "{}{line}: {}{stop}", self.origin, self.message)
    }
}
