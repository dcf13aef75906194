//! What was done to a tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use prill_text::ignore_rules;

use crate::error::Result;
use crate::files::{self, Entry, Files};

const MAX_DIFF_BYTES: usize = 2 << 20;

/// The default is to do nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Changes(pub(crate) BTreeMap<PathBuf, Change>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Change {
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Changes {
    pub(crate) fn between(before: &Files, after: &Files) -> Self {
        let changed = before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path));
        let change = |path| Change { before: before.get(path).cloned(), after: after.get(path).cloned() };
        Self(changed.map(|path| (path.clone(), change(path))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn paths(&self) -> Vec<String> {
        self.0.keys().map(|path| path.to_string_lossy().into_owned()).collect()
    }

    /// Unified, and cut off after 2 MiB.
    pub fn diff(&self) -> String {
        let mut diff = String::new();
        for (shown, (path, change)) in self.0.iter().enumerate() {
            if diff.len() >= MAX_DIFF_BYTES {
                return format!("{diff}… and {} more files\n", self.0.len() - shown);
            }
            let name = path.to_string_lossy().replace('\n', "␊");
            let label = |side, entry: &Option<Entry>| match entry {
                Some(_) => format!("{side}/{name}"),
                None => "/dev/null".to_owned(),
            };
            let (old, new) = (label("a", &change.before), label("b", &change.after));
            diff += &match change.texts() {
                Some((before, after)) => {
                    format!("--- {old}\n+++ {new}\n{}", prill_text::unified(before, after))
                }
                None => format!("Binary files {old} and {new} differ\n"),
            };
        }
        diff
    }

    pub(crate) fn apply(&self, tree: &Path) -> Result<()> {
        let (removed, written): (Vec<_>, Vec<_>) = self.0.iter().partition(|(_, it)| it.after.is_none());
        removed
            .into_iter()
            .chain(written)
            .try_for_each(|(path, it)| files::put(tree, path, it.after.as_ref()))
    }
}

impl Change {
    /// `None` for a link, or a file that is binary or very large.
    pub(crate) fn texts(&self) -> Option<(&str, &str)> {
        fn text(entry: &Option<Entry>) -> Option<&str> {
            entry.as_ref().map_or(Some(""), Entry::text).filter(|text| text.len() <= MAX_DIFF_BYTES)
        }
        text(&self.before).zip(text(&self.after))
    }
}

/// Rules in .gitignore's syntax, each set with its folder. The strongest come first.
#[derive(Default)]
pub(crate) struct Ignores(Vec<(PathBuf, Gitignore)>);

impl Ignores {
    /// `rules`, and below them the .gitignore files among `files`.
    pub fn new<'a>(rules: impl Iterator<Item = &'a str>, files: &Files) -> Self {
        fn build<'a>(lines: impl Iterator<Item = &'a str>) -> Gitignore {
            let mut builder = GitignoreBuilder::new(".");
            // Git too passes over a line that it cannot read.
            lines.for_each(|line| drop(builder.add_line(None, line)));
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        }
        let own = files.iter().filter(|(path, _)| path.ends_with(".gitignore"));
        let own = own.filter_map(|(path, entry)| {
            Some((path.parent()?.to_owned(), build(ignore_rules(entry.text()?))))
        });
        let mut sets = Vec::from_iter(own);
        sets.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.iter().count()));
        sets.insert(0, (PathBuf::new(), build(rules.chain([".git"]))));
        Self(sets)
    }

    pub fn cover(&self, path: &Path, is_folder: bool) -> bool {
        let is_ignored = |(above, place): (usize, &Path)| {
            let sets = self.0.iter().filter(|(folder, _)| folder != place);
            let verdicts = sets.filter_map(|(folder, rules)| {
                Some(rules.matched(place.strip_prefix(folder).ok()?, is_folder || above > 0))
            });
            verdicts.into_iter().find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
        };
        path.ancestors().enumerate().any(is_ignored)
    }
}
