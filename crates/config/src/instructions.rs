//! AGENTS.md files: the user's, and those of the project's folders.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files::{self, ReadError};
use crate::{Config, Problem, Severity};

/// In one folder, the first of these that has any text.
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_KIB: usize = 32;
const MAX_BYTES: usize = MAX_KIB << 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instructions {
    pub path: PathBuf,
    pub text: String,
}

/// The user's file, then those from the project's root down to the working directory.
pub fn at_start(config: &Config) -> (Vec<Instructions>, Vec<Problem>) {
    let mut found = Found::default();
    found.look_in(config.home.path(), None);
    if !config.is_for_remote && !files::is_same(config.home.path(), &config.project) {
        found.look_in(&config.project, Some(&config.project));
    }
    found.descend(config, &config.cwd);
    (found.instructions, found.problems)
}

/// The same without the user's file, for a user on another machine.
pub fn of_project(config: &Config) -> (Vec<Instructions>, Vec<Problem>) {
    let mut found = Found::default();
    found.look_in(&config.project, Some(&config.project));
    found.descend(config, &config.cwd);
    (found.instructions, found.problems)
}

/// The files in the folders below the project's root, down to `path`. It may be a file or a folder,
/// need not exist, and is taken from the working directory if it is relative.
pub fn governing(config: &Config, path: &Path) -> (Vec<Instructions>, Vec<Problem>) {
    let mut found = Found::default();
    found.descend(config, &config.cwd.join(path));
    (found.instructions, found.problems)
}

#[derive(Default)]
struct Found {
    instructions: Vec<Instructions>,
    problems: Vec<Problem>,
}

impl Found {
    fn descend(&mut self, config: &Config, path: &Path) {
        if config.is_for_remote {
            return;
        }
        let path = real_path(path);
        let Ok(inside) = path.strip_prefix(real_path(&config.project)) else { return };
        let mut folder = config.project.clone();
        for name in inside.iter().take_while(|name| *name != ".git") {
            folder.push(name);
            self.look_in(&folder, Some(&config.project));
        }
    }

    /// `project` is what a link must stay within. The user's own file may lead anywhere.
    fn look_in(&mut self, folder: &Path, project: Option<&Path>) {
        let found = NAMES.iter().find_map(|name| self.read(folder.join(name), project));
        self.instructions.extend(found);
    }

    fn read(&mut self, path: PathBuf, project: Option<&Path>) -> Option<Instructions> {
        if !path.exists() {
            return None;
        }
        let mut warn =
            |message: &str| self.problems.push(Problem::in_file(Severity::Warning, &path, None, message));
        if let Some(reason) = project.and_then(|project| files::forbidden_link(&path, project)) {
            warn(reason);
            return None;
        }
        // In UTF-16 with CRLF, one byte of text takes up to four.
        let start = match files::read_start(&path, 4 * MAX_BYTES + 8) {
            Ok(start) => start?,
            Err(ReadError::NotAFile) if path.is_dir() => return None,
            Err(error) => {
                warn(&error.to_string());
                return None;
            }
        };
        let text = start.text.trim_end();
        if text.is_empty() {
            return None;
        }
        if start.is_whole && text.len() <= MAX_BYTES {
            return Some(Instructions { text: text.to_owned(), path });
        }
        warn(&format!("only its first {MAX_KIB} KiB are sent to the model; shorten it"));
        let text =
            format!("{}\n[Cut at {MAX_KIB} KiB. The file has more.]", prill_text::head(text, MAX_BYTES));
        Some(Instructions { path, text })
    }
}

/// `path` without links or `..`, though its end may not exist.
fn real_path(path: &Path) -> PathBuf {
    let existing =
        path.ancestors().find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)));
    let (mut real, rest) = existing.unwrap_or((PathBuf::new(), path));
    for part in rest.components() {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
    }
    real
}
