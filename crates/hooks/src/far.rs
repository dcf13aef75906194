//! A workspace on another machine. Scripts run on this one, so they are given its paths as addresses,
//! which no program can take for a file of the same name here.

use std::path::{Path, PathBuf};

#[derive(Debug, Clone)]
pub struct FarWorkspace {
    /// Such as `ssh://me@box`.
    pub origin: String,
    pub project: PathBuf,
    pub home: Option<PathBuf>,
    /// Where the call's path leads, once that machine has said so.
    pub target: Option<PathBuf>,
}

impl FarWorkspace {
    pub(crate) fn address(&self, path: &Path) -> String {
        format!("{}{}", self.origin, path.display())
    }

    /// `text` itself, if it is not an address on that machine.
    pub(crate) fn path_in<'a>(&self, text: &'a str) -> &'a str {
        text.strip_prefix(&self.origin).filter(|path| path.starts_with('/')).unwrap_or(text)
    }
}
