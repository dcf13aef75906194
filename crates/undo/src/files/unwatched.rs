//! Without inotify no queue can be drained in step with a command, so trees are always walked.

use std::path::{Path, PathBuf};

pub(super) enum Watcher {}

impl Watcher {
    pub(super) fn new() -> Option<Self> {
        None
    }

    pub(super) fn watch(&mut self, _root: &Path, _folder: &Path) -> bool {
        match *self {}
    }

    pub(super) fn drain(&mut self) -> Option<Vec<PathBuf>> {
        match *self {}
    }
}
