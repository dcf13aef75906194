//! Commits are reported and never rewound. They are read from git's reflog, so git is not needed.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use prill_text::{one_line, printable};

use super::disk::open_regular;

const MAX_READ_BYTES: u64 = 256 << 10;
const MAX_COMMITS: usize = 20;
const MAKE_COMMITS: [&str; 7] = ["commit", "merge", "pull", "cherry-pick", "revert", "rebase", "am"];

/// Such as `1a2b3c4 commit: Fix the parser`, the oldest first.
pub(super) fn since(root: &Path, time_ms: i64) -> Vec<String> {
    let reflog = root.ancestors().find(|folder| folder.join(".git").exists()).and_then(|top| {
        // In a linked worktree, `.git` is a file that names the real folder.
        let linked =
            tail(&top.join(".git")).and_then(|text| Some(top.join(text.strip_prefix("gitdir:")?.trim())));
        tail(&linked.unwrap_or_else(|| top.join(".git")).join("logs/HEAD"))
    });
    let commit = |line: &str| {
        let (facts, message) = line.split_once('\t')?;
        let (hash, seconds) =
            (facts.split(' ').nth(1)?.get(..7)?, facts.rsplit(' ').nth(1)?.parse::<i64>().ok()?);
        let is_commit = MAKE_COMMITS.iter().any(|verb| message.starts_with(verb));
        (is_commit && seconds >= time_ms / 1000)
            .then(|| printable(&one_line(&format!("{hash} {message}"), 120)).into_owned())
    };
    let mut commits: Vec<String> =
        reflog.unwrap_or_default().lines().rev().filter_map(commit).take(MAX_COMMITS).collect();
    commits.reverse();
    commits
}

fn tail(path: &Path) -> Option<String> {
    let mut file: File = open_regular(rustix::fs::CWD, path).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(MAX_READ_BYTES))).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_READ_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
