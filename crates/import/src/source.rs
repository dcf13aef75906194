use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::Harness;

const PREVIEW_CHARS: usize = 120;

/// One conversation of another agent, as far as its start tells.
#[derive(Debug, Clone, PartialEq)]
pub struct Source {
    pub harness: Harness,
    pub path: PathBuf,
    /// That agent's own, or else the path.
    pub id: String,
    /// Where the agent worked.
    pub cwd: Option<PathBuf>,
    /// Its title or its first request, on one line.
    pub preview: String,
    pub updated_ms: i64,
    /// A sub-agent's, which is imported only when it is named.
    pub is_child: bool,
}

impl Source {
    pub(crate) fn new(harness: Harness, path: &Path, id: Option<&str>, cwd: Option<&str>) -> Self {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let modified = path.metadata().and_then(|file| file.modified()).ok();
        Self {
            harness,
            id: id.map_or_else(|| path.to_string_lossy().into_owned(), str::to_owned),
            cwd: cwd.map(PathBuf::from).filter(|cwd| cwd.is_absolute()),
            preview: String::new(),
            updated_ms: modified
                .and_then(|time| Timestamp::try_from(time).ok())
                .map_or(0, Timestamp::as_millisecond),
            is_child: false,
            path,
        }
    }

    pub(crate) fn about(self, preview: &str) -> Self {
        Self { preview: prill_text::one_line(preview, PREVIEW_CHARS), ..self }
    }
}
