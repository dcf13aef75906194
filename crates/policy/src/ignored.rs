//! What git ignores.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

/// By folder, read when first needed.
#[derive(Default)]
pub struct IgnoreFiles(HashMap<PathBuf, Gitignore>);

impl IgnoreFiles {
    /// By `dist/`, or by `dist/*`.
    pub fn ignores_all_in(&mut self, project: &Path, folder: &Path) -> bool {
        self.is_ignored(project, folder, true) || self.is_ignored(project, &folder.join("any"), false)
    }

    pub fn is_ignored(&mut self, project: &Path, path: &Path, is_folder: bool) -> bool {
        for folder in path.ancestors().skip(1).take_while(|it| it.starts_with(project)) {
            if !self.0.contains_key(folder) {
                self.0.insert(folder.to_owned(), ignore_rules(folder));
            }
            let found = self.0[folder].matched(path, is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
        }
        false
    }
}

/// The rules that start at `folder`. Later files win.
fn ignore_rules(folder: &Path) -> Gitignore {
    let mut files = Vec::new();
    if let Some(own) = git_folder(folder) {
        // A linked worktree shares the main one's.
        let git = own.join(read(&own.join("commondir")).unwrap_or_default().trim());
        files.extend(gitconfig_excludes_path());
        files.push(git.join("info/exclude"));
    }
    files.push(folder.join(".gitignore"));
    let mut builder = GitignoreBuilder::new(folder);
    for file in files.iter().filter(|file| is_small_file(file)) {
        // Like git, it skips the lines that it cannot read.
        builder.add(file);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

fn is_small_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_IGNORE_FILE_BYTES)
}

fn read(path: &Path) -> Option<String> {
    is_small_file(path).then(|| fs::read_to_string(path).ok()).flatten()
}

/// `.git`, or for a linked worktree the folder that it names.
pub fn git_folder(folder: &Path) -> Option<PathBuf> {
    let git = folder.join(".git");
    if git.is_dir() {
        return Some(git);
    }
    Some(folder.join(read(&git)?.strip_prefix("gitdir:")?.trim()))
}
