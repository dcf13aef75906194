//! Files under a root, never reached through a link.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::error::{At, Result, WorktreeError};
use crate::git::path_of;

/// Of all that a merge holds in memory from one side.
pub(crate) const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Program,
    Link,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Content {
    pub kind: Kind,
    pub bytes: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Found {
    Nothing,
    Entry(Kind),
    Folder,
    /// This one, above the path, is a file or a link.
    Below(PathBuf),
    Special,
}

pub(crate) fn look(root: &Path, path: &Path) -> Result<Found> {
    let mut reached = PathBuf::new();
    for part in path {
        reached.push(part);
        let metadata = match root.join(&reached).symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Found::Nothing),
            metadata => metadata.at(&root.join(&reached))?,
        };
        return Ok(match metadata.file_type() {
            kind if kind.is_dir() => continue,
            _ if reached != path => Found::Below(reached),
            kind if kind.is_symlink() => Found::Entry(Kind::Link),
            kind if !kind.is_file() => Found::Special,
            _ if metadata.permissions().mode() & 0o100 == 0 => Found::Entry(Kind::File),
            _ => Found::Entry(Kind::Program),
        });
    }
    Ok(Found::Folder)
}

/// `None` for anything but a file or a link.
pub(crate) fn read(root: &Path, path: &Path) -> Result<Option<Content>> {
    let Found::Entry(kind) = look(root, path)? else { return Ok(None) };
    let file = root.join(path);
    let bytes = match kind {
        Kind::Link => fs::read_link(&file).map(|target| target.into_os_string().into_vec()),
        _ if file.metadata().at(&file)?.len() > MAX_BYTES => return Err(WorktreeError::TooLarge(file)),
        _ => fs::read(&file),
    };
    Ok(Some(Content { kind, bytes: bytes.at(&file)? }))
}

/// Makes a new file or link.
pub(crate) fn write(file: &Path, content: &Content) -> io::Result<()> {
    let mode = match content.kind {
        Kind::Link => return symlink(path_of(&content.bytes), file),
        Kind::File => 0o666,
        Kind::Program => 0o777,
    };
    OpenOptions::new().write(true).create_new(true).mode(mode).open(file)?.write_all(&content.bytes)
}

/// Makes the folders above `path`, and adds the new ones to `made`.
pub(crate) fn make_way(root: &Path, path: &Path, made: &mut Vec<PathBuf>) -> Result<()> {
    let mut folder = root.to_owned();
    for part in path.parent().into_iter().flatten() {
        folder.push(part);
        if !is_folder(&folder) {
            fs::create_dir(&folder).at(&folder)?;
            made.push(folder.clone());
        }
    }
    Ok(())
}

pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// Everything in `folder` and itself, from `root`, with each folder before what it holds.
pub(crate) fn walk(root: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut next) = (vec![folder.to_owned()], 0);
    while let Some(path) = found.get(next).cloned() {
        let full = root.join(&path);
        if is_folder(&full) {
            for entry in fs::read_dir(&full).at(&full)? {
                found.push(path.join(entry.at(&full)?.file_name()));
            }
        }
        next += 1;
    }
    Ok(found)
}

/// It runs to its end even if the caller is dropped.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other).at(Path::new("The worktree"))?
}
