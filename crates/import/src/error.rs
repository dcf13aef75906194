use std::path::{Path, PathBuf};

use crate::Harness;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("prill cannot import from `{0}`; choose claude-code, codex, opencode, pi or grokbuild")]
    UnknownHarness(String),
    #[error("there is no {harness} conversation in {}; give the path of one", place.display())]
    NoneFound { harness: Harness, place: PathBuf },
    #[error(
        "no conversation of Claude Code, Codex, OpenCode, Pi or Grok Build was found; name the agent and a path"
    )]
    NoneAnywhere,
    #[error("more than one conversation's id starts with `{0}`; give more of it, or its path")]
    Ambiguous(String),
    #[error("`{name}` is neither a file nor the id of a {harness} conversation; check its spelling")]
    NotFound { harness: Harness, name: String },
    #[error("{} holds no {harness} conversation; check which agent wrote it, and that it has a request", path.display())]
    Empty { harness: Harness, path: PathBuf },
    #[error("cannot read {} ({cause}); check the file and its permissions", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("{} is over 128 MiB or a million JSON values; import from OpenCode's own folder instead", .0.display())]
    TooLarge(PathBuf),
    /// By the destination, which knows why.
    #[error("the import was stopped, and nothing of it is kept")]
    Stopped,
}

impl ImportError {
    /// Whether the user named something wrongly.
    pub fn is_bad_usage(&self) -> bool {
        matches!(self, Self::UnknownHarness(_) | Self::NotFound { .. } | Self::Ambiguous(_))
    }

    pub(crate) fn unreadable(path: &Path, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.to_owned(), cause: cause.to_string() }
    }
}
