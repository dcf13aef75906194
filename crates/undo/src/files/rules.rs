//! Which paths of a tree are left out of its snapshots.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use prill_text::{IGNORE_FILE_BYTES, ignore_rules};

use super::disk::open_regular;
use super::state::Skip;

pub(super) const IGNORE_FILE: &str = ".gitignore";

pub(super) struct Rules {
    root: PathBuf,
    excluded: Vec<PathBuf>,
    /// Those of `excluded` that are globs.
    excluded_patterns: Gitignore,
    /// The built-in rules and `.git/info/exclude`, which any `.gitignore` overrides.
    weakest: Gitignore,
    by_folder: HashMap<PathBuf, Gitignore>,
}

impl Rules {
    pub(super) fn new(root: &Path, excluded: &[PathBuf]) -> Self {
        let real = excluded.iter().filter_map(|path| fs::canonicalize(root.join(path)).ok());
        let named = excluded.iter().map(|path| root.join(path));
        let within = |path: PathBuf| Some(path.strip_prefix(root).ok()?.to_owned());
        let weakest = include_str!("../../data/ignored").to_owned() + &read(&root.join(".git/info/exclude"));
        let excluded: Vec<PathBuf> = real.chain(named).filter_map(within).collect();
        let globs = excluded
            .iter()
            .filter_map(|path| path.to_str())
            .filter(|text| text.contains(['*', '?', '[', '{']));
        Self {
            root: root.to_owned(),
            excluded_patterns: compile(&globs.map(|glob| format!("/{glob}\n")).collect::<String>()),
            excluded,
            weakest: compile(&weakest),
            by_folder: HashMap::new(),
        }
    }

    /// To be called when a folder's ignore file has changed.
    pub(super) fn forget(&mut self, folder: &Path) {
        self.by_folder.remove(folder);
    }

    /// `path` is relative to the root, and its folder is not left out.
    pub(super) fn skip(&mut self, path: &Path, is_folder: bool) -> Option<Skip> {
        if path.file_name().is_some_and(is_repository) {
            return Some(Skip::Repository);
        }
        if self.excluded.iter().any(|excluded| excluded == path)
            || self.excluded_patterns.matched(path, is_folder).is_ignore()
            || is_private(path, is_folder)
        {
            return Some(Skip::Private);
        }
        for folder in path.ancestors().skip(1) {
            if !self.by_folder.contains_key(folder) {
                self.by_folder
                    .insert(folder.to_owned(), compile(&read(&self.root.join(folder).join(IGNORE_FILE))));
            }
            let rules = &self.by_folder[folder];
            if !rules.is_empty() {
                let matched = rules.matched(path.strip_prefix(folder).unwrap_or(path), is_folder);
                if !matched.is_none() {
                    return matched.is_ignore().then_some(Skip::Ignored);
                }
            }
        }
        self.weakest.matched(path, is_folder).is_ignore().then_some(Skip::Ignored)
    }
}

/// Whether `path`, from the project's root, is itself one of the credentials that are never copied.
pub fn is_private(path: &Path, is_folder: bool) -> bool {
    static PRIVATE: LazyLock<Gitignore> = LazyLock::new(|| compile(include_str!("../../data/private")));
    PRIVATE.matched(path, is_folder).is_ignore()
}

/// In any case, since some file systems make no difference.
pub fn is_repository(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

fn read(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = open_regular(rustix::fs::CWD, path)
        .and_then(|file| file.take(IGNORE_FILE_BYTES).read_to_end(&mut bytes));
    ignore_rules(&String::from_utf8_lossy(&bytes)).flat_map(|line| [line, "\n"]).collect()
}

/// Like git, this passes over a line that is no pattern.
fn compile(text: &str) -> Gitignore {
    if text.is_empty() {
        return Gitignore::empty();
    }
    let mut builder = GitignoreBuilder::new(".");
    for line in text.lines() {
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
