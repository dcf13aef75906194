// Helpers here are test code too, though clippy counts only `#[test]` functions as such.
#![allow(clippy::unwrap_used)]

mod create;
mod merge;
mod sandbox;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use prill_worktree::Worktree;
use tempfile::TempDir;

const GIT: &str = "set -e; export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_AUTHOR_NAME=a \
                   GIT_COMMITTER_NAME=a EMAIL=a@example.com; commit() { git add -A; git commit -qm step; }";

/// A home folder with a project and prill's home in it.
struct World {
    _folder: TempDir,
    home: PathBuf,
    project: PathBuf,
    at: PathBuf,
}

impl World {
    /// `script` runs in a new repository.
    fn new(script: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let (project, at) = (home.join("my \"projéct\""), home.join(".prill/worktrees/one"));
        fs::create_dir(&project).unwrap();
        sh(&project, &format!("git init -q; git config maintenance.auto false; {script}"));
        Self { _folder: folder, home, project, at }
    }

    async fn worktree(&self) -> Worktree {
        Worktree::create(&self.project, &self.at, &[]).await.unwrap()
    }

    fn names(&self, paths: &[PathBuf]) -> String {
        let names = paths.iter().map(|path| path.strip_prefix(&self.project).unwrap().to_string_lossy());
        names.collect::<Vec<_>>().join(" ")
    }
}

#[track_caller]
fn sh(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(folder);
    let output = command.args(["-c", &format!("{GIT}\n{script}")]).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Each file and link below `root`, with its kind and contents, but for those in a `.git`.
fn files(root: &Path) -> BTreeMap<PathBuf, String> {
    let (mut found, mut waiting) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = waiting.pop() {
        let metadata = path.symlink_metadata().unwrap();
        let about = if path != root && path.ends_with(".git") {
            continue;
        } else if metadata.is_dir() {
            waiting.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        } else if !metadata.is_symlink() && !metadata.is_file() {
            "special".to_owned()
        } else if metadata.is_symlink() {
            format!("link {:?}", fs::read_link(&path).unwrap())
        } else {
            format!("{:o} {}", metadata.permissions().mode() & 0o100, fs::read(&path).unwrap().escape_ascii())
        };
        found.insert(path.strip_prefix(root).unwrap().to_owned(), about);
    }
    found
}
