//! What a revert or redo will do, for people and for scripts.

use std::fmt;

use prill_text::{one_line, printable};
use serde::Serialize;

use crate::{Action, FilePreview};

const MAX_FILES_SHOWN: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Revert,
    Redo,
}

/// Its `Display` is the summary, and `diff` the detail.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Preview {
    pub direction: Direction,
    /// It only finishes an earlier revert or redo that was cut short.
    pub finishes: bool,
    /// The first turn that goes or comes back.
    pub turn: u32,
    /// The message that began it.
    pub message: Option<String>,
    pub moves_conversation: bool,
    pub files: Vec<FilePreview>,
    /// Where the project was when its files changed, if it has moved since.
    pub moved_from: Option<String>,
    /// Made since that turn began. They stay.
    pub commits: Vec<String>,
    /// Some changes were worked out after a crash, and may include the user's.
    pub after_crash: bool,
    /// Calls that can change files ran with no snapshot, so what they did stays.
    pub has_unrecorded: bool,
    /// Why the interrupted revert or redo cannot be finished, if it is given up instead.
    pub gives_up: Option<String>,
}

impl Preview {
    pub fn has_conflicts(&self) -> bool {
        self.files.iter().any(|file| file.action == Action::Conflict)
    }

    /// A unified diff from the files as they are to the files as they will be.
    pub fn diff(&self) -> String {
        self.files.iter().filter_map(|file| file.diff.as_deref()).collect()
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cause) = &self.gives_up {
            let cause = printable(cause);
            return write!(
                out,
                "Give up the interrupted revert or redo ({cause}); the files stay as they are"
            );
        }
        let verb = match (self.finishes, self.direction) {
            (false, Direction::Revert) => "Revert",
            (false, Direction::Redo) => "Redo",
            (true, Direction::Revert) => "Finish the interrupted revert",
            (true, Direction::Redo) => "Finish the interrupted redo",
        };
        let parts = match (self.moves_conversation, self.files.is_empty()) {
            (true, true) if self.has_unrecorded => "the conversation only",
            (true, true) => "the conversation; no files change",
            (true, false) => "the conversation and files",
            (false, true) => "no files change",
            (false, false) => "files only",
        };
        write!(out, "{verb} from turn {} on ({parts})", self.turn)?;
        if let Some(message) = &self.message {
            write!(out, ": {}", printable(&one_line(message, 80)))?;
        }
        // What needs attention must not be lost in a long list.
        let mut files: Vec<&FilePreview> = self.files.iter().collect();
        files.sort_by_key(|file| (file.action != Action::Conflict, file.reason.is_none()));
        for file in files.iter().take(MAX_FILES_SHOWN) {
            write!(out, "\n  {:9} {}", format!("{:?}", file.action).to_lowercase(), file.path)?;
            file.reason.iter().try_for_each(|reason| write!(out, " ({reason})"))?;
        }
        if files.len() > MAX_FILES_SHOWN {
            write!(out, "\n  … and {} more", files.len() - MAX_FILES_SHOWN)?;
        }
        if let Some(old) = &self.moved_from {
            write!(out, "\nThe project has moved here from {old}.")?;
        }
        if self.has_unrecorded {
            write!(out, "\nSome calls ran with no snapshot, so whatever they did to files stays.")?;
        }
        if self.after_crash {
            write!(
                out,
                "\nA call was cut off, so edits that you made before prill went on count as that call's; redo brings them back."
            )?;
        }
        if !self.commits.is_empty() {
            write!(out, "\nThese commits were made since, and stay:")?;
        }
        self.commits.iter().try_for_each(|commit| write!(out, "\n  {commit}"))
    }
}
