//! Writes a merge to the project.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::disk::{self, Found, Kind};
use crate::error::{At, Result, WorktreeError};
use crate::store::Change;

/// The new files that have something in their way which no change deletes.
pub(crate) fn blocked(project: &Path, changes: &[Change]) -> Result<BTreeSet<PathBuf>> {
    let deleted: BTreeSet<_> = changes.iter().filter(|it| it.new.is_none()).map(|it| &it.path).collect();
    let mut blocked = BTreeSet::new();
    for Change { path, .. } in changes.iter().filter(|change| change.old.is_none()) {
        let is_free = match disk::look(project, path)? {
            Found::Nothing => true,
            Found::Below(above) => deleted.contains(&above),
            Found::Folder => (disk::walk(project, path)?.iter())
                .all(|inner| deleted.contains(inner) || disk::is_folder(&project.join(inner))),
            Found::Entry(_) | Found::Special => false,
        };
        if !is_free {
            blocked.insert(path.clone());
        }
    }
    Ok(blocked)
}

/// The new files are written aside first, so that the project changes by renames, which can be taken back.
pub(crate) fn all_or_nothing(project: &Path, changes: &[Change]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let aside = tempfile::Builder::new().prefix(".prill-merge-").tempdir_in(project).at(project)?;
    let mut writer = Writer { project, aside: aside.path(), done: Vec::new() };
    changes.iter().try_for_each(|change| writer.stage(change))?;

    let mut stale = blocked(project, changes)?;
    for Change { path, old, .. } in changes {
        if disk::read(project, path)? != *old {
            stale.insert(path.clone());
        }
    }
    if !stale.is_empty() {
        return Err(WorktreeError::Stale(stale.iter().map(|path| project.join(path)).collect()));
    }

    let (deletions, writes): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.new.is_none());
    if let Err(cause) = deletions.iter().chain(&writes).try_for_each(|change| writer.swap(change)) {
        return Err(match writer.take_back() {
            true => cause,
            false => WorktreeError::PartlyApplied { cause: cause.into(), kept: aside.keep().join(OLD) },
        });
    }
    deletions.iter().for_each(|change| remove_emptied_folders(project, &change.path));
    Ok(())
}

const OLD: &str = "old";
const NEW: &str = "new";

struct Writer<'a> {
    project: &'a Path,
    aside: &'a Path,
    done: Vec<Step>,
}

enum Step {
    MadeFolder(PathBuf),
    RemovedFolder(PathBuf, Permissions),
    Added(PathBuf),
    /// The old file is aside.
    Displaced(PathBuf),
}

impl Writer<'_> {
    fn place_aside(&self, side: &str, path: &Path) -> Result<PathBuf> {
        let path = Path::new(side).join(path);
        disk::make_way(self.aside, &path, &mut Vec::new())?;
        Ok(self.aside.join(path))
    }

    fn stage(&self, Change { path, old, new }: &Change) -> Result<()> {
        let Some(new) = new else { return Ok(()) };
        let (staged, file) = (self.place_aside(NEW, path)?, self.project.join(path));
        disk::write(&staged, new).at(&file)?;
        if new.kind == Kind::Link {
            return Ok(());
        }
        let written = File::open(&staged).at(&file)?;
        // Git knows only whether a file can be run, so the rest of its mode is the project's.
        if let (Some(old), Ok(metadata)) =
            (old.as_ref().filter(|old| old.kind != Kind::Link), file.metadata())
        {
            let mode = metadata.permissions().mode() & 0o777;
            let mode = match new.kind {
                kind if kind == old.kind => mode,
                Kind::Program => mode | ((mode & 0o444) >> 2),
                _ => mode & !0o111,
            };
            written.set_permissions(Permissions::from_mode(mode)).at(&file)?;
        }
        written.sync_all().at(&file)
    }

    fn swap(&mut self, Change { path, old, new }: &Change) -> Result<()> {
        let (file, staged) = (self.project.join(path), self.aside.join(NEW).join(path));
        let mut made = Vec::new();
        let way = disk::make_way(self.project, path, &mut made);
        self.done.extend(made.into_iter().map(Step::MadeFolder));
        way?;
        if old.is_some() {
            let kept = self.place_aside(OLD, path)?;
            // With a second name for the old file, there is no moment without one.
            if new.is_none() || fs::hard_link(&file, &kept).is_err() {
                fs::rename(&file, &kept).at(&file)?;
            }
            self.done.push(Step::Displaced(path.clone()));
        } else if disk::is_folder(&file) {
            for folder in disk::walk(self.project, path)?.iter().rev().map(|inner| self.project.join(inner)) {
                let permissions = folder.metadata().at(&folder)?.permissions();
                fs::remove_dir(&folder).at(&folder)?;
                self.done.push(Step::RemovedFolder(folder, permissions));
            }
        }
        if new.is_some() {
            fs::rename(staged, &file).at(&file)?;
            self.done.extend(old.is_none().then_some(Step::Added(file)));
        }
        Ok(())
    }

    /// Whether all of it could be.
    fn take_back(self) -> bool {
        let results = self.done.into_iter().rev().map(|step| match step {
            Step::MadeFolder(folder) => fs::remove_dir(folder),
            Step::RemovedFolder(folder, permissions) => {
                fs::create_dir(&folder).and_then(|()| fs::set_permissions(folder, permissions))
            }
            Step::Added(file) => fs::remove_file(file),
            Step::Displaced(path) => fs::rename(self.aside.join(OLD).join(&path), self.project.join(path)),
        });
        results.filter(|result| result.is_err()).count() == 0
    }
}

/// As git does, and like git not the one that prill runs in.
fn remove_emptied_folders(project: &Path, deleted: &Path) {
    let own = std::env::current_dir().ok();
    for above in deleted.ancestors().skip(1).filter(|above| !above.as_os_str().is_empty()) {
        let folder = project.join(above);
        if own.as_ref() != Some(&folder) && disk::look(project, above).is_ok_and(|it| it == Found::Folder) {
            _ = fs::remove_dir(folder);
        }
    }
}
