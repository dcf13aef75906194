//! Looks at the project's files for what a command would destroy beyond undo.

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use serde::Deserialize;

use crate::pattern::wildcard;
use crate::shell::Arg;

/// How many files one command is checked against before it asks instead.
const MAX_ENTRIES: usize = 200_000;
const COST_OF_A_GLOB: usize = 100;
const MAX_COMPONENTS: usize = 256;
const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;
const GIT: &str = ".git";

/// Names of what is no loss though it is ignored.
#[derive(Deserialize)]
pub struct Rebuildable {
    caches: Vec<String>,
    /// Only where the folder itself is ignored: one named `build` may hold sources.
    outputs: Vec<String>,
    /// These may be overwritten.
    logs: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Harm {
    Delete,
    Overwrite,
    MoveOnto,
    Move,
}

/// Paths are as the user would write them.
#[derive(Debug)]
pub enum Loss {
    History(String),
    Ignored(String),
    Unknown,
}

/// Stops the search.
type Search = Result<(), Loss>;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Covered,
    Ignored,
    Rebuildable,
    History,
}

enum Step {
    Name(String),
    Glob { matcher: GlobMatcher, sees_hidden: bool },
    AnyDepth,
}

pub struct Disk<'a> {
    given_project: &'a Path,
    project: PathBuf,
    rebuildable: fn() -> &'static Rebuildable,
    ignore_files: HashMap<PathBuf, Gitignore>,
    entries_left: usize,
}

/// `path` with its links and dots resolved as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let mut done = PathBuf::new();
    for component in path.components().take(MAX_COMPONENTS) {
        if component == Component::ParentDir {
            done.pop();
            continue;
        }
        done.push(component);
        if done.is_symlink() {
            done = done.canonicalize().unwrap_or(done);
        }
    }
    done
}

fn is_named(path: &Path, names: &[String]) -> bool {
    path.file_name().is_some_and(|name| names.iter().any(|it| wildcard(it, &name.to_string_lossy())))
}

impl<'a> Disk<'a> {
    pub fn new(project: &'a Path, rebuildable: fn() -> &'static Rebuildable) -> Self {
        let ignore_files = HashMap::new();
        Self {
            given_project: project,
            project: PathBuf::new(),
            rebuildable,
            ignore_files,
            entries_left: MAX_ENTRIES,
        }
    }

    pub fn loss(&mut self, harm: Harm, folder: &Arg, path: &Arg) -> Option<Loss> {
        if self.project.as_os_str().is_empty() {
            self.project = resolved(self.given_project);
        }
        let whole = folder.join(path);
        let mut components = whole.components();
        if *path == Arg::default() {
            return None;
        } else if components.len() > MAX_COMPONENTS {
            return Some(Loss::Unknown);
        }
        let mut from = PathBuf::from("/");
        if let Some(unknown) = components.iter().position(|it| !it.is_known()) {
            // Writing to `"$out"` is everyday work, and moving from anywhere loses nothing.
            if matches!(harm, Harm::Overwrite | Harm::Move) {
                return None;
            }
            // What is unknown may hold slashes, so the name is looked for at any depth.
            let name = components.iter().rfind(|it| !it.is(".")).cloned().unwrap_or_default();
            let is_vague = name.glob() == "*" || name.is("..");
            let is_anywhere = path.starts_unknown()
                || (!path.starts_with("/") && folder.components().iter().any(Arg::starts_unknown));
            if is_vague && is_anywhere {
                return Some(Loss::Unknown);
            }
            components.truncate(if is_anywhere { 0 } else { unknown });
            if components.is_empty() {
                from.clone_from(&self.project);
            }
            let known = resolved(&from.join(components.iter().map(Arg::text).collect::<PathBuf>()));
            if !known.starts_with(&self.project) {
                // `../$name` may be the project, and `/tmp/build.$$` is not.
                return (is_vague && self.project.starts_with(known)).then_some(Loss::Unknown);
            }
            components.extend([Arg::any_depth(), name]);
        }
        let is_found = components.iter().any(Arg::is_any_depth);
        let steps = components.iter().map(|it| step(it, is_found)).collect::<Vec<_>>();
        let globs = steps.iter().filter(|step| matches!(step, Step::Glob { .. })).count();
        self.spend(globs * COST_OF_A_GLOB).and_then(|()| self.expand(harm, from, &steps)).err()
    }

    fn spend(&mut self, entries: usize) -> Search {
        self.entries_left = self.entries_left.checked_sub(entries).ok_or(Loss::Unknown)?;
        Ok(())
    }

    /// Sorted, so that the same loss is named each time. Each says whether it is a real folder.
    fn children(&mut self, folder: &Path) -> Result<Vec<(PathBuf, bool)>, Loss> {
        let mut children = Vec::new();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            self.spend(1)?;
            children.push((entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir())));
        }
        children.sort();
        Ok(children)
    }

    fn expand(&mut self, harm: Harm, path: PathBuf, steps: &[Step]) -> Search {
        let Some((step, rest)) = steps.split_first() else { return self.check(harm, &path) };
        let folder = if path.is_symlink() { resolved(&path) } else { path };
        if let Step::Name(name) = step {
            let next = match name.as_str() {
                "." => folder,
                ".." => folder.parent().unwrap_or(&folder).to_owned(),
                name => folder.join(name),
            };
            return self.expand(harm, next, rest);
        }
        self.spend(1)?;
        let is_inside = folder.starts_with(&self.project);
        if !is_inside && !self.project.starts_with(&folder) {
            return Ok(());
        }
        if let Step::Glob { matcher, sees_hidden } = step {
            for (child, _) in self.children(&folder)? {
                let name = child.file_name().unwrap_or_default();
                if matcher.is_match(name) && (*sees_hidden || !name.as_encoded_bytes().starts_with(b".")) {
                    self.expand(harm, child, rest)?;
                }
            }
        } else if !is_inside || self.status(&folder, true) != Status::Rebuildable {
            self.expand(harm, folder.clone(), rest)?;
            for (child, _) in self.children(&folder)?.into_iter().filter(|(_, is_folder)| *is_folder) {
                self.expand(harm, child, steps)?;
            }
        }
        Ok(())
    }

    fn check(&mut self, harm: Harm, path: &Path) -> Search {
        self.spend(1)?;
        // Writing goes through a link; deleting and renaming act on the link itself.
        let path = if harm == Harm::Overwrite { resolved(path) } else { path.to_owned() };
        let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
        let is_folder = metadata.is_dir();
        let holds_project = self.project.starts_with(&path);
        if !holds_project && !path.starts_with(&self.project) {
            return Ok(());
        }
        let path = if holds_project { self.project.clone() } else { path };
        let status = self.status(&path, is_folder);
        match harm {
            Harm::Move if status != Status::History => Ok(()),
            Harm::Overwrite | Harm::MoveOnto if is_folder => Ok(()),
            Harm::Overwrite | Harm::MoveOnto if is_named(&path, &(self.rebuildable)().logs) => Ok(()),
            _ => self.check_under(&path, is_folder, status),
        }
    }

    fn check_under(&mut self, path: &Path, is_folder: bool, status: Status) -> Search {
        let shown = || path.strip_prefix(&self.project).unwrap_or(path).to_string_lossy().into_owned();
        match status {
            // A lock that a killed git left behind.
            Status::History if path.extension().is_some_and(|it| it == "lock") => Ok(()),
            Status::History => Err(Loss::History(shown())),
            Status::Ignored if !is_folder => Err(Loss::Ignored(shown())),
            Status::Ignored | Status::Covered if is_folder => {
                self.children(path)?.into_iter().try_for_each(|(child, is_folder)| {
                    let status = self.status_in(status, &child, is_folder);
                    self.check_under(&child, is_folder, status)
                })
            }
            _ => Ok(()),
        }
    }

    fn status(&mut self, path: &Path, is_folder: bool) -> Status {
        let below: Vec<_> = path.ancestors().take_while(|it| *it != self.project).collect();
        below
            .into_iter()
            .rev()
            .fold(Status::Covered, |parent, it| self.status_in(parent, it, is_folder || it != path))
    }

    fn status_in(&mut self, parent: Status, path: &Path, is_folder: bool) -> Status {
        let Rebuildable { caches, outputs, .. } = (self.rebuildable)();
        if matches!(parent, Status::History | Status::Rebuildable) {
            parent
        } else if path.ends_with(GIT) {
            Status::History
        } else if is_named(path, caches) {
            Status::Rebuildable
        } else if parent == Status::Ignored {
            Status::Ignored
        } else if is_folder && is_named(path, outputs) && self.ignores_all_in(path) {
            Status::Rebuildable
        } else if self.is_ignored(path, is_folder) {
            Status::Ignored
        } else {
            Status::Covered
        }
    }

    /// By `dist/`, or by `dist/*`.
    fn ignores_all_in(&mut self, folder: &Path) -> bool {
        self.is_ignored(folder, true) || self.is_ignored(&folder.join("any"), false)
    }

    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        for folder in path.ancestors().skip(1).take_while(|it| it.starts_with(&self.project)) {
            if !self.ignore_files.contains_key(folder) {
                self.ignore_files.insert(folder.to_owned(), ignore_rules(folder));
            }
            let found = self.ignore_files[folder].matched(path, is_folder);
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
    if let Some(git) = git_folder(folder) {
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

/// The repository's own folder, which for a linked worktree is that of the main one.
fn git_folder(folder: &Path) -> Option<PathBuf> {
    let read = |path: &Path| is_small_file(path).then(|| fs::read_to_string(path).ok()).flatten();
    let git = folder.join(GIT);
    if git.is_dir() {
        return Some(git);
    }
    let own = folder.join(read(&git)?.strip_prefix("gitdir:")?.trim());
    Some(own.join(read(&own.join("commondir")).unwrap_or_default().trim()))
}

/// A shell's `*` skips names that start with a dot, and `find`'s does not.
fn step(component: &Arg, is_found: bool) -> Step {
    if component.is_any_depth() {
        return Step::AnyDepth;
    }
    let glob = component.as_literal().is_none().then(|| GlobBuilder::new(&component.glob()).build().ok());
    match glob.flatten() {
        Some(glob) => Step::Glob {
            matcher: glob.compile_matcher(),
            sees_hidden: is_found || component.starts_with("."),
        },
        None => Step::Name(component.text()),
    }
}
