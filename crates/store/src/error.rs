use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::log::MAX_NAME_CHARS;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(
        "{path} is damaged or is not a prill database, and was left as it is; move it aside or name another with --db"
    )]
    Damaged { path: PathBuf },
    #[error(
        "{path} was written by a newer prill, and was left as it is; upgrade prill or name another database with --db"
    )]
    Newer { path: PathBuf },
    #[error(
        "the disk that holds {path} is full, so the conversation cannot be saved; free some space and resume it"
    )]
    Full { path: PathBuf },
    #[error(
        "cannot use the database {path} ({cause}); check its folder, permissions and free space, or name another with --db"
    )]
    Unusable { path: PathBuf, cause: String },
    #[error(
        "entry {entry} of conversation {session} cannot be read ({cause}); upgrade prill if a newer one wrote it"
    )]
    Unreadable { session: i64, entry: i64, cause: String },
    #[error("conversation {0} is open in another prill; close that one first, or start a new conversation")]
    InUse(i64),
    #[error("there is no conversation {0:?}; `prill list --all` shows those that exist")]
    NotFound(String),
    #[error(
        "there is no conversation here yet; start one with `prill new`, or add --all to look in every project"
    )]
    NoLatest,
    #[error("more than one conversation's UUID starts with {0:?}; give more of it, or its number")]
    Ambiguous(String),
    #[error("a conversation's name has at most {MAX_NAME_CHARS} characters; shorten it")]
    LongName,
}

impl StoreError {
    /// Whether the user named a conversation wrongly.
    pub fn is_bad_usage(&self) -> bool {
        matches!(self, Self::NotFound(_) | Self::NoLatest | Self::Ambiguous(_) | Self::LongName)
    }

    pub(crate) fn from_sqlite(path: &Path, error: &rusqlite::Error) -> Self {
        let path = path.to_owned();
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => Self::Damaged { path },
            Some(ErrorCode::DiskFull) => Self::Full { path },
            _ => Self::Unusable { path, cause: error.to_string() },
        }
    }

    pub(crate) fn from_io(path: &Path, error: &io::Error) -> Self {
        let path = path.to_owned();
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full { path },
            _ => Self::Unusable { path, cause: error.to_string() },
        }
    }
}
