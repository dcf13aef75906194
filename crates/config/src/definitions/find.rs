//! The Markdown files in a folder of definitions.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::files::{self, ReadError};
use crate::{Problem, Severity};

const MAX_KIB: usize = 128;
const MAX_FILES: usize = 500;
/// Of any kind, so that a link to a large tree ends soon.
const MAX_ENTRIES: usize = 10 * MAX_FILES;

pub(super) struct File {
    pub path: PathBuf,
    /// Its path in the folder, with `:` for `/` and no `.md`.
    pub name: String,
    pub text: String,
}

/// The shallowest first. `project` is what a link must stay within; the user's own may lead anywhere.
pub(super) fn markdown_files(root: &Path, project: Option<&Path>, problems: &mut Vec<Problem>) -> Vec<File> {
    let mut warn = |path: &Path, message: &str| {
        problems.push(Problem::in_file(Severity::Warning, path, None, message));
    };
    let (mut found, mut visited) = (Vec::new(), HashSet::new());
    let (mut entries, mut read) = (0, 0);
    let mut waiting = VecDeque::from([(root.to_owned(), String::new())]);
    while let Some((path, name)) = waiting.pop_front() {
        let is_folder = path.is_dir();
        let stem = name.rsplit_once('.').filter(|(_, end)| end.eq_ignore_ascii_case("md"));
        if !is_folder && stem.is_none() {
            continue;
        }
        if entries > MAX_ENTRIES || read == MAX_FILES {
            warn(root, &format!("it holds too many files, so some were skipped; keep at most {MAX_FILES}"));
            break;
        }
        if let Some(reason) = project.and_then(|project| files::forbidden_link(&path, project)) {
            warn(&path, reason);
        } else if let Some((stem, _)) = stem.filter(|_| !is_folder) {
            read += 1;
            match text_of(&path) {
                Ok(text) => found.push(File { name: stem.to_owned(), path, text }),
                Err(reason) => warn(&path, &reason),
            }
        } else if visited.insert(path.canonicalize().ok()) {
            match names_in(&path) {
                Ok(names) => {
                    entries += names.len();
                    let prefix = if name.is_empty() { name } else { format!("{name}:") };
                    waiting.extend(
                        names
                            .into_iter()
                            .map(|inner| (path.join(&inner), format!("{prefix}{}", inner.display()))),
                    );
                }
                Err(error) => warn(&path, &ReadError::Io(error).to_string()),
            }
        }
    }
    found
}

/// Without what editors and systems leave about, and notes on the folder itself.
fn names_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.flatten().take(MAX_ENTRIES + 1).map(|entry| entry.file_name());
    let entries = entries.filter(|name| !name.as_encoded_bytes().starts_with(b".") && name != "README.md");
    let mut names: Vec<_> = entries.map(PathBuf::from).collect();
    names.sort();
    Ok(names)
}

fn text_of(path: &Path) -> Result<String, String> {
    match files::read_start(path, MAX_KIB << 10) {
        Ok(Some(start)) if start.is_whole => Ok(start.text),
        Ok(Some(_)) => Err(format!("it is larger than {MAX_KIB} KiB; shorten it")),
        Ok(None) => Err(ReadError::Io(ErrorKind::NotFound.into()).to_string()),
        Err(error) => Err(error.to_string()),
    }
}
