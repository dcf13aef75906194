//! Whether undo has a copy of a path in the project, and whether it matters if not.

use std::path::{Path, PathBuf};

use prill_undo::{is_private, is_repository};
use serde::Deserialize;

use crate::disk::resolved;
use crate::ignored::IgnoreFiles;
use crate::pattern::wildcard;

/// What the settings keep out of undo's snapshots.
pub struct Uncopied {
    pub max_file_bytes: u64,
    pub hidden: Vec<PathBuf>,
}

/// Names of what is no loss though it is ignored.
#[derive(Deserialize)]
pub struct Rebuildable {
    caches: Vec<String>,
    /// Only where the folder itself is ignored: one named `build` may hold sources.
    outputs: Vec<String>,
    /// These may be overwritten.
    logs: Vec<String>,
}

/// Why undo has no copy of a file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gap {
    Ignored,
    Private,
    Oversized,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Covered,
    Uncovered(Gap),
    Rebuildable,
    History,
}

pub struct Coverage<'a> {
    /// With its links resolved, once [`Self::prepare`] has been called.
    pub project: PathBuf,
    pub uncopied: &'a Uncopied,
    given_project: &'a Path,
    rebuildable: fn() -> &'static Rebuildable,
    hidden: Vec<PathBuf>,
    ignore_files: IgnoreFiles,
}

fn is_named(path: &Path, names: &[String]) -> bool {
    path.file_name().is_some_and(|name| names.iter().any(|it| wildcard(it, &name.to_string_lossy())))
}

impl<'a> Coverage<'a> {
    /// Reads nothing, since most commands destroy nothing.
    pub fn new(project: &'a Path, uncopied: &'a Uncopied, rebuildable: fn() -> &'static Rebuildable) -> Self {
        let (resolved, hidden, ignore_files) = Default::default();
        Self { project: resolved, uncopied, given_project: project, rebuildable, hidden, ignore_files }
    }

    pub fn prepare(&mut self) {
        if self.project.as_os_str().is_empty() {
            self.project = resolved(self.given_project);
            self.hidden = self.uncopied.hidden.iter().map(|path| resolved(path)).collect();
        }
    }

    pub fn is_log(&self, path: &Path) -> bool {
        is_named(path, &(self.rebuildable)().logs)
    }

    pub fn status(&mut self, path: &Path, is_folder: bool) -> Status {
        let below: Vec<_> = path.ancestors().take_while(|it| *it != self.project).collect();
        below
            .into_iter()
            .rev()
            .fold(Status::Covered, |parent, it| self.status_in(parent, it, is_folder || it != path))
    }

    pub fn status_in(&mut self, parent: Status, path: &Path, is_folder: bool) -> Status {
        let Rebuildable { caches, outputs, .. } = (self.rebuildable)();
        if matches!(parent, Status::History | Status::Rebuildable | Status::Uncovered(Gap::Private)) {
            parent
        } else if path.file_name().is_some_and(is_repository) {
            Status::History
        } else if self.hidden.iter().any(|it| it == path)
            || path.strip_prefix(&self.project).is_ok_and(|path| is_private(path, is_folder))
        {
            Status::Uncovered(Gap::Private)
        } else if is_named(path, caches) {
            Status::Rebuildable
        } else if parent != Status::Covered {
            parent
        } else if is_folder
            && is_named(path, outputs)
            && self.ignore_files.ignores_all_in(&self.project, path)
        {
            Status::Rebuildable
        } else if self.ignore_files.is_ignored(&self.project, path, is_folder) {
            Status::Uncovered(Gap::Ignored)
        } else {
            Status::Covered
        }
    }
}
