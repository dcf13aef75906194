//! What may be read and written where. The rule with the longest path decides.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Hidden,
    ReadOnly,
    Writable,
}

/// Paths are absolute, with links resolved. Of two rules for one path the later counts.
#[derive(Clone, Default)]
pub struct Rules {
    is_hidden: HashMap<OsString, bool>,
    is_writable: HashMap<OsString, bool>,
    paths: Vec<PathBuf>,
    /// Names that must go on leading where they do, although they have no rule of their own.
    anchors: Vec<PathBuf>,
}

/// A path whose access differs from that of the folder it is in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layer {
    pub path: PathBuf,
    pub access: Access,
    pub around: Access,
}

impl Rules {
    pub fn set_hidden(&mut self, path: PathBuf, is_hidden: bool) {
        self.is_hidden.insert(key(&path).into_owned(), is_hidden);
        self.paths.push(path);
    }

    pub fn set_writable(&mut self, path: PathBuf, is_writable: bool) {
        self.is_writable.insert(key(&path).into_owned(), is_writable);
        self.paths.push(path);
    }

    pub fn anchor(&mut self, path: PathBuf) {
        self.anchors.push(path);
    }

    pub fn access(&self, path: &Path) -> Access {
        if self.hides(path) {
            Access::Hidden
        } else if holds(&self.is_writable, path) {
            Access::Writable
        } else {
            Access::ReadOnly
        }
    }

    pub fn hides(&self, path: &Path) -> bool {
        holds(&self.is_hidden, path)
    }

    /// The paths below `folder` that have a rule which hides them, and exist.
    pub fn hidden_in(&self, folder: &Path) -> Vec<PathBuf> {
        let is_hidden = |path: &&PathBuf| {
            self.is_hidden.get(&*key(path)) == Some(&true)
                && path.starts_with(folder)
                && path.symlink_metadata().is_ok()
        };
        self.paths.iter().filter(is_hidden).cloned().collect()
    }

    /// Outer ones first. Below them all, everything is read-only.
    pub fn layers(&self) -> Vec<Layer> {
        let layer = |path: &PathBuf| {
            let around = path.parent().map_or(Access::ReadOnly, |folder| self.access(folder));
            let access = self.access(path);
            (access != around).then(|| Layer { path: path.clone(), access, around })
        };
        let mut layers: Vec<Layer> = self.paths.iter().filter_map(layer).collect();
        layers.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        layers.dedup();
        layers
    }

    /// What could be renamed to get one of `layers` out of the way. Outer ones first.
    pub fn pins(&self, layers: &[Layer]) -> Vec<PathBuf> {
        let folders = layers.iter().filter_map(|layer| layer.path.parent());
        let mut names: BTreeSet<&OsStr> = BTreeSet::new();
        for start in folders.chain(self.anchors.iter().map(PathBuf::as_path)) {
            start.ancestors().all(|name| names.insert(name.as_os_str()));
        }
        let is_movable =
            |path: &&Path| path.parent().is_some_and(|folder| self.access(folder) == Access::Writable);
        names.into_iter().map(Path::new).filter(is_movable).map(Path::to_owned).collect()
    }
}

fn holds(rules: &HashMap<OsString, bool>, path: &Path) -> bool {
    path.ancestors().find_map(|folder| rules.get(&*key(folder))) == Some(&true)
}

/// On macOS `~/.SSH` is `~/.ssh`.
fn key(path: &Path) -> Cow<'_, OsStr> {
    if cfg!(target_os = "macos") {
        Cow::Owned(path.to_string_lossy().to_lowercase().into())
    } else {
        Cow::Borrowed(path.as_os_str())
    }
}
