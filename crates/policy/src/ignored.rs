//! What git ignores.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use prill_text::{IGNORE_FILE_BYTES, ignore_rules};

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
                self.0.insert(folder.to_owned(), rules_from(folder));
            }
            let found = self.0[folder].matched(path, is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
        }
        false
    }
}

/// Later files win.
fn rules_from(folder: &Path) -> Gitignore {
    let mut files = Vec::new();
    if let Some(own) = git_folder(folder) {
        // A linked worktree shares the main one's.
        let git = own.join(read(&own.join("commondir")).unwrap_or_default().trim());
        files.extend(gitconfig_excludes_path());
        files.push(git.join("info/exclude"));
    }
    files.push(folder.join(".gitignore"));
    let mut builder = GitignoreBuilder::new(folder);
    for text in files.iter().filter_map(|file| read(file)) {
        // Like git, it skips the lines that it cannot read.
        ignore_rules(&text).for_each(|line| drop(builder.add_line(None, line)));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

fn read(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    path.is_file().then(|| File::open(path))?.ok()?.take(IGNORE_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// `.git`, or for a linked worktree the folder that it names.
pub fn git_folder(folder: &Path) -> Option<PathBuf> {
    let git = folder.join(".git");
    if git.is_dir() {
        return Some(git);
    }
    Some(folder.join(read(&git)?.strip_prefix("gitdir:")?.trim()))
}
