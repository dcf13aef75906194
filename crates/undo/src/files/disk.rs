//! Reading and replacing one path, with no symlink followed on the way to it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self as at, AtFlags, FileType, Mode, OFlags, RawMode};
use rustix::io::Errno;

use super::rules::is_repository;
use super::state::{Change, Id, Skip, State};
use super::vault::{Vault, copy_hashing};
use crate::error::{Result, UndoError};

/// A file is written under this name and then renamed. It is fixed so that a leftover can be found.
pub(super) const DRAFT: &str = ".prill-restoring";
const MAX_LINKS: usize = 40;
/// Enough to pass through a folder that may not be listed.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;

/// Never follows a symlink in the last place, nor waits on a pipe.
pub(super) fn open_regular(folder: impl AsFd, path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(at::openat(folder, path, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

/// What is at `path`, with a file's content kept in the store.
pub(super) fn capture(vault: &Vault, path: &Path) -> Result<State> {
    examine(path, |file, size| vault.put_file(file, size))
}

/// What is at `path`.
pub(super) fn inspect(path: &Path) -> Result<State> {
    examine(path, |file, _| Ok(copy_hashing(file, io::sink())))
}

fn examine(path: &Path, read: impl FnOnce(File, u64) -> Result<io::Result<Id>>) -> Result<State> {
    let failed = |error: io::Error| UndoError::Unreadable {
        path: path.display().to_string(),
        cause: error.to_string(),
    };
    if path.iter().any(is_repository) {
        return Ok(State::Skipped(Skip::Repository));
    }
    let name = path.file_name().unwrap_or(OsStr::new("."));
    let found = open_parent(path)
        .and_then(|folder| Ok((at::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?, folder)));
    let (found, folder) = match found {
        Ok(found) => found,
        // What lies beyond a symlink is at some other path.
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(State::Absent),
        Err(error) => return Err(failed(error.into())),
    };
    #[allow(clippy::useless_conversion, reason = "a mode has 16 bits on macOS")]
    let mode = u32::from(Mode::from_raw_mode(found.st_mode).bits()) & 0o7777;
    Ok(match FileType::from_raw_mode(found.st_mode) {
        FileType::Directory => State::Folder { mode },
        FileType::Symlink => {
            let target = at::readlinkat(&folder, name, Vec::new()).map_err(|error| failed(error.into()))?;
            State::Link { target: OsString::from_vec(target.into_bytes()) }
        }
        FileType::RegularFile => {
            let file = open_regular(&folder, Path::new(name)).map_err(failed)?;
            State::File { mode, content: read(file, found.st_size as u64)?.map_err(failed)? }
        }
        _ => State::Skipped(Skip::Special),
    })
}

/// The real paths that writing or deleting `path` may change: itself, what it links to, and the
/// folders that would have to be made.
pub(super) fn affected_by(path: &Path) -> Vec<PathBuf> {
    let mut paths = vec![with_real_folder(path)];
    while let Some(last) = paths.last().filter(|_| paths.len() < MAX_LINKS)
        && let Ok(target) = fs::read_link(last)
    {
        paths.push(with_real_folder(&last.with_file_name(target)));
    }
    let folders = paths.iter().flat_map(|path| path.ancestors().skip(1));
    let missing: Vec<_> =
        folders.filter(|folder| fs::symlink_metadata(folder).is_err()).map(Path::to_owned).collect();
    paths.extend(missing);
    paths.sort();
    paths.dedup();
    paths
}

fn with_real_folder(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        real = fs::canonicalize(&real).unwrap_or(real);
        match part {
            Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
    }
    real
}

/// Makes one change in a single step. It must not swap a folder for something else.
pub(super) fn write(vault: &Vault, change: &Change) -> io::Result<()> {
    let name = change.path.file_name().ok_or(io::ErrorKind::InvalidInput)?;
    let folder = open_parent(&change.path)?;
    let attempt = || write_in(vault, &folder, name, change);
    match attempt() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            // The user's own read-only folder is opened for the moment.
            let mode = Mode::from_raw_mode(at::fstat(&folder)?.st_mode);
            at::chmodat(&folder, ".", mode | Mode::RWXU, AtFlags::empty()).map_err(|_| error)?;
            let written = attempt();
            at::chmodat(&folder, ".", mode, AtFlags::empty())?;
            written
        }
        done => done,
    }
}

fn write_in(vault: &Vault, folder: &OwnedFd, name: &OsStr, change: &Change) -> io::Result<()> {
    match &change.after {
        State::Absent => {
            let flags = if change.before.is_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
            return Ok(at::unlinkat(folder, name, flags)?);
        }
        State::Folder { mode } => {
            let mode = Mode::from_raw_mode(*mode as RawMode);
            if !change.before.is_folder() {
                at::mkdirat(folder, name, mode)?;
            }
            return Ok(at::chmodat(open_folder(folder, name)?, ".", mode, AtFlags::empty())?);
        }
        State::Link { target } => at::symlinkat(target, folder, DRAFT)?,
        State::File { mode, content } => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let draft = File::from(at::openat(folder, DRAFT, flags, Mode::RUSR | Mode::WUSR)?);
            // As root, in a container, the file must stay its owner's.
            if let Ok(like) =
                at::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).or_else(|_| at::fstat(folder))
            {
                let _ = fchown(&draft, Some(like.st_uid), Some(like.st_gid));
            }
            let written = vault
                .copy_out(*content, &draft)
                .and_then(|()| draft.set_permissions(Permissions::from_mode(*mode)));
            written.inspect_err(|_| remove_draft_beside(&change.path))?;
        }
        State::Skipped(_) => return Err(io::ErrorKind::InvalidInput.into()),
    }
    Ok(at::renameat(folder, DRAFT, folder, name).inspect_err(|_| remove_draft_beside(&change.path))?)
}

pub(super) fn remove_draft_beside(path: &Path) {
    let _ = open_parent(path).and_then(|folder| at::unlinkat(folder, DRAFT, AtFlags::empty()));
}

fn open_parent(path: &Path) -> rustix::io::Result<OwnedFd> {
    let mut names = path.parent().unwrap_or(path).iter();
    let first = open_folder(at::CWD, names.next().unwrap_or_default())?;
    names.try_fold(first, open_folder)
}

fn open_folder(parent: impl AsFd, name: &OsStr) -> rustix::io::Result<OwnedFd> {
    at::openat(
        parent,
        name,
        PASS_THROUGH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
    )
}
