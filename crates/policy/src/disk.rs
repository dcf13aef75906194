//! Looks at the project's files for what a command would destroy beyond undo.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::coverage::{Coverage, Gap, Status};
use crate::shell::Arg;
use crate::tracked;

/// How many files one command is checked against before it asks instead.
const MAX_ENTRIES: usize = 200_000;
const COST_OF_A_GLOB: usize = 100;
const MAX_COMPONENTS: usize = 256;

/// Where `cp` or `mv` puts a source.
#[derive(Clone)]
pub struct Destination {
    pub path: Arg,
    /// The source goes into it under its own name.
    pub is_folder: bool,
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
    Uncovered(String, Gap),
    Unknown,
}

/// Stops the search.
type Search = Result<(), Loss>;
type Visit<'v, 'a> = &'v dyn Fn(&mut Disk<'a>, &Path) -> Search;

enum Step {
    Name(String),
    Glob { matcher: GlobMatcher, sees_hidden: bool },
    AnyDepth,
}

pub struct Disk<'a> {
    coverage: Coverage<'a>,
    /// Where the script has moved things so far, and where each is on the disk now.
    moved: BTreeMap<PathBuf, PathBuf>,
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

/// A lock that a killed git left behind is no loss.
pub fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "lock")
}

fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

/// Unlike `join`, it adds no final slash for an empty `rest`.
fn below(folder: &Path, rest: &Path) -> PathBuf {
    folder.components().chain(rest.components()).collect()
}

impl<'a> Disk<'a> {
    pub fn new(coverage: Coverage<'a>) -> Self {
        Self { coverage, moved: BTreeMap::new(), entries_left: MAX_ENTRIES }
    }

    pub fn loss(&mut self, harm: Harm, folder: &Arg, path: &Arg) -> Option<Loss> {
        self.search(harm, folder, path, &|disk, path| disk.check(harm, path))
    }

    /// What copying the folder `source` overwrites, at any depth.
    pub fn loss_by_copy(&mut self, folder: &Arg, source: &Arg, to: &Destination) -> Option<Loss> {
        let target = resolved(Path::new(folder.join(&to.path).as_literal()?));
        let names_itself = to.is_folder && !source.file_name().is(".");
        // To rsync and BSD's cp, a final slash means the folder's contents.
        let names_contents = !names_itself || source.text().ends_with('/');
        self.search(Harm::Overwrite, folder, source, &|disk, source| {
            if names_itself {
                disk.check_copy(source, &target.join(source.file_name().unwrap_or_default()))?;
            }
            if names_contents { disk.check_copy(source, &target) } else { Ok(()) }
        })
    }

    /// Also notes the move, so that later harm to the new place counts against what was moved.
    pub fn loss_by_move(&mut self, folder: &Arg, source: &Arg, to: &Destination) -> Option<Loss> {
        let target = folder.join(&to.path).as_literal().map(|path| resolved(Path::new(path)));
        self.search(Harm::Move, folder, source, &|disk, source| {
            disk.check(Harm::Move, source)?;
            let name = source.file_name().filter(|_| to.is_folder).unwrap_or_default();
            let target = target.as_ref().map(|target| below(target, Path::new(name)));
            // Nothing would ask before it is deleted from outside the project, or from a cache.
            let is_guarded = |target: &PathBuf| {
                target.starts_with(&disk.coverage.project)
                    && disk.coverage.status(target, is_real_folder(source)) != Status::Rebuildable
            };
            let Some(target) = target.filter(is_guarded) else { return disk.check(Harm::Delete, source) };
            for (rest, origin) in disk.origins(source) {
                disk.spend(1)?;
                disk.moved.insert(below(&target, &rest), origin);
            }
            Ok(())
        })
    }

    /// What git would lose by discarding the edits to tracked files under `pathspecs`.
    pub fn loss_by_discard(&mut self, folder: &Arg, pathspecs: &[Arg]) -> Option<Loss> {
        self.coverage.prepare();
        let is_plain = |it: &Arg| !it.starts_with(":") && !it.text().contains(['*', '?', '[']);
        let scope = |it: &Arg| match folder.join(it).as_literal().filter(|_| is_plain(it)) {
            Some(path) => resolved(Path::new(path)),
            None => self.coverage.project.clone(),
        };
        let scopes: Vec<_> = pathspecs.iter().map(scope).collect();
        let here =
            folder.as_literal().map_or_else(|| self.coverage.project.clone(), |it| resolved(Path::new(it)));
        let files = here.ancestors().find_map(tracked::files)?;
        let mut reached = files.iter().filter(|file| scopes.iter().any(|it| file.path.starts_with(it)));
        let checked = reached.try_for_each(|file| {
            self.spend(1)?;
            let is_edited =
                file.path.symlink_metadata().is_ok_and(|it| it.is_file() && file.differs_from(&it));
            if is_edited { self.check(Harm::Overwrite, &file.path) } else { Ok(()) }
        });
        checked.err()
    }

    fn search(&mut self, harm: Harm, folder: &Arg, path: &Arg, visit: Visit<'_, 'a>) -> Option<Loss> {
        self.coverage.prepare();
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
                from.clone_from(&self.coverage.project);
            }
            let known = resolved(&from.join(components.iter().map(Arg::text).collect::<PathBuf>()));
            if !known.starts_with(&self.coverage.project) {
                // `../$name` may be the project, and `/tmp/build.$$` is not.
                return (is_vague && self.coverage.project.starts_with(known)).then_some(Loss::Unknown);
            }
            components.extend([Arg::any_depth(), name]);
        }
        let is_found = components.iter().any(Arg::is_any_depth);
        let steps = components.iter().map(|it| step(it, is_found)).collect::<Vec<_>>();
        let globs = steps.iter().filter(|step| matches!(step, Step::Glob { .. })).count();
        self.spend(globs * COST_OF_A_GLOB).and_then(|()| self.expand(visit, from, &steps)).err()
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

    /// With what the script has moved there.
    fn children_by_now(&mut self, folder: &Path) -> Result<Vec<(PathBuf, bool)>, Loss> {
        let mut children = Vec::new();
        for (rest, origin) in self.origins(folder) {
            self.spend(1)?;
            match rest.iter().next() {
                Some(name) => children.push((folder.join(name), rest != name || is_real_folder(&origin))),
                None => children.extend(self.children(&origin)?.into_iter().map(|(child, is_folder)| {
                    (folder.join(child.file_name().unwrap_or_default()), is_folder)
                })),
            }
        }
        children.sort();
        children.dedup();
        Ok(children)
    }

    /// What will be at or below `path` after the moves so far: where below it, and where it is now.
    fn origins(&self, path: &Path) -> Vec<(PathBuf, PathBuf)> {
        let carried = path.ancestors().skip(1).filter_map(|above| {
            Some((PathBuf::new(), below(self.moved.get(above)?, path.strip_prefix(above).ok()?)))
        });
        let inside = self
            .moved
            .range(path.to_owned()..)
            .map_while(|(place, origin)| Some((place.strip_prefix(path).ok()?.to_owned(), origin.clone())));
        [(PathBuf::new(), path.to_owned())].into_iter().chain(carried).chain(inside).collect()
    }

    fn check_copy(&mut self, source: &Path, target: &Path) -> Search {
        if !source.is_dir() || !target.is_dir() {
            return Ok(());
        }
        self.children(source)?.into_iter().try_for_each(|(child, is_folder)| {
            let target = target.join(child.file_name().unwrap_or_default());
            if is_folder { self.check_copy(&child, &target) } else { self.check(Harm::Overwrite, &target) }
        })
    }

    fn expand(&mut self, visit: Visit<'_, 'a>, path: PathBuf, steps: &[Step]) -> Search {
        let Some((step, rest)) = steps.split_first() else { return visit(self, &path) };
        let folder = if path.is_symlink() { resolved(&path) } else { path };
        if let Step::Name(name) = step {
            let next = match name.as_str() {
                "." => folder,
                ".." => folder.parent().unwrap_or(&folder).to_owned(),
                name => folder.join(name),
            };
            return self.expand(visit, next, rest);
        }
        self.spend(1)?;
        let is_inside = folder.starts_with(&self.coverage.project);
        if matches!(step, Step::AnyDepth) && !is_inside && !self.coverage.project.starts_with(&folder) {
            return Ok(());
        }
        if let Step::Glob { matcher, sees_hidden } = step {
            for (child, _) in self.children_by_now(&folder)? {
                let name = child.file_name().unwrap_or_default();
                if matcher.is_match(name) && (*sees_hidden || !name.as_encoded_bytes().starts_with(b".")) {
                    self.expand(visit, child, rest)?;
                }
            }
        } else if !is_inside || self.coverage.status(&folder, true) != Status::Rebuildable {
            self.expand(visit, folder.clone(), rest)?;
            for (child, _) in self.children_by_now(&folder)?.into_iter().filter(|(_, is_folder)| *is_folder) {
                self.expand(visit, child, steps)?;
            }
        }
        Ok(())
    }

    fn check(&mut self, harm: Harm, path: &Path) -> Search {
        let mut origins = self.origins(path);
        origins.retain(|(rest, _)| harm == Harm::Delete || rest.as_os_str().is_empty());
        origins.iter().try_for_each(|(_, origin)| self.check_on_disk(harm, origin))
    }

    fn check_on_disk(&mut self, harm: Harm, path: &Path) -> Search {
        self.spend(1)?;
        // Writing goes through a link; deleting and renaming act on the link itself.
        let path = if harm == Harm::Overwrite { resolved(path) } else { path.to_owned() };
        let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
        let is_folder = metadata.is_dir();
        let holds_project = self.coverage.project.starts_with(&path);
        if !holds_project && !path.starts_with(&self.coverage.project) {
            return Ok(());
        }
        let path = if holds_project { self.coverage.project.clone() } else { path };
        let status = self.coverage.status(&path, is_folder);
        match harm {
            Harm::Move if status != Status::History => Ok(()),
            Harm::Overwrite | Harm::MoveOnto if is_folder => Ok(()),
            Harm::Overwrite | Harm::MoveOnto if self.coverage.is_log(&path) => Ok(()),
            _ => self.check_under(&path, is_folder, status),
        }
    }

    fn check_under(&mut self, path: &Path, is_folder: bool, status: Status) -> Search {
        let shown =
            || path.strip_prefix(&self.coverage.project).unwrap_or(path).to_string_lossy().into_owned();
        match status {
            Status::History if is_lock(path) => Ok(()),
            Status::History => Err(Loss::History(shown())),
            Status::Uncovered(gap) if !is_folder => Err(Loss::Uncovered(shown(), gap)),
            Status::Covered
                if path
                    .symlink_metadata()
                    .is_ok_and(|it| it.is_file() && it.len() > self.coverage.uncopied.max_file_bytes) =>
            {
                Err(Loss::Uncovered(shown(), Gap::Oversized))
            }
            Status::Uncovered(_) | Status::Covered if is_folder => {
                self.children(path)?.into_iter().try_for_each(|(child, is_folder)| {
                    let status = self.coverage.status_in(status, &child, is_folder);
                    self.check_under(&child, is_folder, status)
                })
            }
            _ => Ok(()),
        }
    }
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
