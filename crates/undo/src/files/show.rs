//! Changes as people read them. All of it is bounded, and safe to print.

use std::path::Path;

use prill_text::{head, printable};
use serde::{Deserialize, Serialize};

use super::resolve::{Outcome, Step};
use super::state::{Change, State};
use super::vault::Vault;
use crate::error::Result;

const MAX_COMPARED_BYTES: u64 = 2 << 20;
const MAX_FILE_DIFF_BYTES: usize = 64 << 10;
const MAX_DIFF_BYTES: usize = 1 << 20;
const MAX_LISTED: usize = 12;
const MAX_NAME_BYTES: usize = 400;

/// What a revert or redo does about one path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FilePreview {
    /// From the project's root, if it is inside.
    pub path: String,
    pub action: Action,
    pub reason: Option<String>,
    pub diff: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Restore,
    Create,
    Delete,
    Merge,
    Overwrite,
    Skip,
    Conflict,
}

pub(super) fn previews(vault: &Vault, root: &Path, steps: &[Step]) -> Result<Vec<FilePreview>> {
    let (mut previews, mut diff_bytes) = (Vec::new(), 0);
    for Step { change, outcome, .. } in steps {
        let is_written = change.before != change.after;
        let (action, reason) = match outcome {
            Outcome::Conflict => (Action::Conflict, Some("you have changed it since")),
            Outcome::Blocked => (Action::Conflict, Some("something else is in the way")),
            Outcome::Occupied => (Action::Skip, Some("it holds other files")),
            Outcome::Skipped(why) if !is_written => (Action::Skip, Some(why.reason())),
            _ if !is_written => continue,
            Outcome::Overwritten => (Action::Overwrite, Some("your version is kept in the snapshots")),
            Outcome::Merged => (Action::Merge, Some("your edits stay")),
            _ if change.after == State::Absent => (Action::Delete, None),
            _ if change.before == State::Absent => (Action::Create, None),
            _ => (Action::Restore, None),
        };
        let diff =
            (is_written && diff_bytes < MAX_DIFF_BYTES).then(|| unified(vault, root, change)).transpose()?;
        let diff = diff.filter(|diff| !diff.is_empty());
        diff_bytes += diff.as_ref().map_or(0, String::len);
        previews.push(FilePreview {
            path: name(root, &change.path),
            action,
            reason: reason.map(str::to_owned),
            diff,
        });
    }
    Ok(previews)
}

pub(super) fn diff(vault: &Vault, root: &Path, changes: &[Change]) -> Result<String> {
    let mut text = String::new();
    for (shown, change) in changes.iter().enumerate() {
        if text.len() >= MAX_DIFF_BYTES {
            return Ok(format!("{text}… and {} more files\n", changes.len() - shown));
        }
        text += &unified(vault, root, change)?;
    }
    Ok(text)
}

fn unified(vault: &Vault, root: &Path, change: &Change) -> Result<String> {
    let name = name(root, &change.path);
    if let Some(why) = change.skip() {
        return Ok(format!("{name} changed, and is not covered: {}\n", why.reason()));
    }
    let mut shown = match (&change.before, &change.after) {
        (State::File { mode: old, .. }, State::File { mode: new, .. })
        | (State::Folder { mode: old }, State::Folder { mode: new })
            if old != new =>
        {
            format!("{name}: mode {old:o} becomes {new:o}\n")
        }
        _ => String::new(),
    };
    let is_link = |state: &State| matches!(state, State::Link { .. });
    if change.before.content() == change.after.content()
        && !is_link(&change.before)
        && !is_link(&change.after)
    {
        return Ok(shown);
    }
    let text = |state: &State| match state {
        State::File { content, .. } => vault
            .get(*content, MAX_COMPARED_BYTES, &name)
            .map(|bytes| bytes.and_then(|bytes| prill_text::decode(&bytes))),
        State::Link { target } => Ok(Some(format!("symlink to {}\n", target.display()))),
        _ => Ok(Some(String::new())),
    };
    let (Some(old), Some(new)) = (text(&change.before)?, text(&change.after)?) else {
        return Ok(format!("{shown}{name} differs, and is binary or too large to show\n"));
    };
    let label = |side, state: &State| match state {
        State::Absent | State::Folder { .. } => "/dev/null".to_owned(),
        _ => format!("{side}/{}", name.trim_start_matches('/')),
    };
    shown += &format!("--- {}\n+++ {}\n", label("a", &change.before), label("b", &change.after));
    let hunks = prill_text::unified(&old, &new);
    shown += &printable(head(&hunks, MAX_FILE_DIFF_BYTES));
    if hunks.len() > MAX_FILE_DIFF_BYTES {
        shown += "\n… the rest of this file's changes is not shown\n";
    }
    Ok(shown)
}

pub(super) fn name(root: &Path, path: &Path) -> String {
    let within = path.strip_prefix(root).ok().filter(|within| !within.as_os_str().is_empty());
    let name = within.unwrap_or(path).to_string_lossy().replace('\n', "␊");
    head(&printable(&name), MAX_NAME_BYTES).to_owned()
}

/// The first few of `count` names.
pub(crate) fn listed(names: &[String], count: usize) -> String {
    let shown = &names[..names.len().min(MAX_LISTED)];
    match count.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
