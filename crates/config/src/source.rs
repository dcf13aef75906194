use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::Inspected;

/// Where a setting got its value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "layer", rename_all = "snake_case")]
pub enum Source {
    Default,
    User {
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
        line: usize,
    },
    Project {
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
        line: usize,
    },
    /// The file given to `--config`.
    Extra {
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
        line: usize,
    },
    Environment {
        name: String,
    },
    Flag,
}

/// A folder's name need not be UTF-8, and that must not stop a report.
fn lossy<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl Source {
    pub(crate) fn at_line(&self, number: usize) -> Self {
        let mut source = self.clone();
        if let Self::User { line, .. } | Self::Project { line, .. } | Self::Extra { line, .. } = &mut source {
            *line = number;
        }
        source
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => formatter.write_str("default"),
            Self::User { path, line } => write!(formatter, "user {}:{line}", path.display()),
            Self::Project { path, line } => write!(formatter, "project {}:{line}", path.display()),
            Self::Extra { path, line } => write!(formatter, "--config {}:{line}", path.display()),
            Self::Environment { name } => write!(formatter, "environment {name}"),
            Self::Flag => formatter.write_str("flag"),
        }
    }
}

/// What loading knows beyond the values. `Config::source` and `Config::inspect` read it.
#[derive(Debug, Clone, Default)]
pub struct Provenance {
    /// Dotted keys, weakest first.
    pub(crate) sources: Vec<(String, Source)>,
    /// The keys that nothing reads, already redacted.
    pub(crate) inactive: Vec<Inspected>,
}

impl Provenance {
    pub(crate) fn source(&self, key: &str) -> Source {
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.sources
            .iter()
            .rfind(|(set, _)| is_within(key, set) || is_within(set, key))
            .map_or(Source::Default, |(_, source)| source.clone())
    }
}
