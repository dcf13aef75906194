//! A private checkout for a sub-agent, and merging its changes back.
//!
//! It is not registered with the project's repository, whose index, branches and stash stay as they are.
//! Once a worktree is made, prill never opens the `.git` in it, so nothing planted there can run.

mod apply;
mod conflicts;
mod create;
mod disk;
mod error;
mod git;
mod merge;
mod store;

use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use create::Origin;
pub use error::WorktreeError;
use error::{At, Result};
use git::Git;
pub use merge::Merge;
use store::{Change, Store};

/// In the store: what changes are measured from, and the project's path. It is written last.
const RECORD: &str = "prill-base";

#[derive(Debug, Clone)]
pub struct Worktree {
    project: PathBuf,
    path: PathBuf,
    store: Store,
    base: String,
}

impl Worktree {
    /// Copies the project's files as they are now, but for ignored ones, untracked `.env` files, and
    /// `hidden`, the paths and patterns that the sandbox hides in the project.
    ///
    /// `at` is a new folder. `at` with `.base` added is made too, and the sub-agent must not be able to
    /// write to that, so both belong in prill's home, where the sandbox shows a workspace and nothing else.
    pub async fn create(project: &Path, at: &Path, hidden: &[PathBuf]) -> Result<Self> {
        let project = project.canonicalize().at(project)?;
        let git = Git::find([&project, at])?;
        if !project.join(".git").exists() {
            return Err(WorktreeError::NotARepository(project));
        }
        let at = &std::path::absolute(at).at(at)?;
        let nearest = at.ancestors().find_map(|folder| folder.canonicalize().ok());
        let (Some(parent), Some(name), false) =
            (at.parent(), at.file_name(), nearest.is_some_and(|it| it.starts_with(&project)))
        else {
            return Err(WorktreeError::Taken(at.clone()));
        };
        let origin = Origin::of(&git, &project, hidden).await?;
        prill_disk::create_private_folder(parent).at(parent)?;
        let path = parent.canonicalize().at(parent)?.join(name);
        let store = Store { git, folder: path.with_added_extension("base") };

        // An empty folder will do.
        _ = fs::remove_dir(&path);
        let mut unfinished = Unfinished(Vec::new());
        for folder in [&store.folder, &path] {
            if folder.symlink_metadata().is_ok() {
                return Err(WorktreeError::Taken(folder.clone()));
            }
            DirBuilder::new().mode(0o700).create(folder).at(folder)?;
            unfinished.0.push(folder.clone());
        }
        let base = origin.copy(&project, &store, &path).await?;
        let worktree = Self { project, path, store, base };
        worktree.record()?;
        unfinished.0.clear();
        Ok(worktree)
    }

    /// One that was made earlier, perhaps by another process.
    pub async fn open(project: &Path, at: &Path) -> Result<Self> {
        let project = project.canonicalize().at(project)?;
        let find = || {
            let path = at.canonicalize().ok()?;
            let folder = path.with_added_extension("base");
            let record = fs::read(folder.join(RECORD)).ok()?;
            let base = record.strip_suffix(project.as_os_str().as_bytes())?.strip_suffix(b" ")?;
            let base = str::from_utf8(base).ok().filter(|id| id.bytes().all(|it| it.is_ascii_hexdigit()))?;
            Some((path, folder, base.to_owned()))
        };
        let (path, folder, base) = find().ok_or_else(|| WorktreeError::Missing(at.to_owned()))?;
        let store = Store { git: Git::find([&project, &path])?, folder };
        Ok(Self { project, path, store, base })
    }

    /// The sub-agent's workspace, and its sandbox's project.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A unified diff of the files since the worktree was made, committed or not, without new ignored ones.
    pub async fn diff(&self) -> Result<String> {
        self.store.diff(&self.base, &self.snapshot().await?).await
    }

    /// Works out how the same changes fit the project as it is now. It changes nothing.
    pub async fn merge(&self) -> Result<Merge> {
        Merge::work_out(&self.store, &self.project, self.changes().await?).await
    }

    /// Deletes it, with whatever was not merged.
    pub async fn remove(&self) -> Result<()> {
        let at = self.path.clone();
        disk::off_thread(move || Self::discard(&at)).await
    }

    /// As [`Self::remove`], for one at `at` that is not open. It blocks.
    pub fn discard(at: &Path) -> Result<()> {
        [at.to_owned(), at.with_added_extension("base")]
            .iter()
            .try_for_each(|folder| prill_disk::remove_folder(folder).at(folder))
    }

    fn record(&self) -> Result<()> {
        let record = [self.base.as_bytes(), b" ", self.project.as_os_str().as_bytes()].concat();
        let folder = &self.store.folder;
        prill_disk::write_private(&folder.join(RECORD), &record, prill_disk::Flush::Later).at(folder)
    }

    async fn changes(&self) -> Result<Vec<Change>> {
        let changes = self.store.changes(&self.base, &self.snapshot().await?).await?;
        changes.ok_or_else(|| WorktreeError::TooLarge(self.path.clone()))
    }

    async fn snapshot(&self) -> Result<String> {
        if !disk::is_folder(&self.path) {
            return Err(WorktreeError::Missing(self.path.clone()));
        }
        self.store.snapshot(&self.path).await
    }
}

/// Folders to delete if making a worktree fails or is cancelled.
struct Unfinished(Vec<PathBuf>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        for folder in &self.0 {
            _ = prill_disk::remove_folder(folder);
        }
    }
}
