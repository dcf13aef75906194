//! prill's own files: private folders, and writing a file whole or not at all.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

/// The mode of a file that only the user can read.
pub const PRIVATE: u32 = 0o600;

/// Whether a write must reach the disk before it takes the old file's place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    Now,
    /// For what can be made again after a power cut.
    Later,
}

pub enum Mode {
    /// Less what the umask takes away.
    New(u32),
    /// Those of the file that is replaced.
    Kept(Permissions),
}

/// Also makes the missing folders above it. One that exists keeps its mode.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Also one with read-only folders in it, as Go's downloads are. No link is followed, and a missing
/// folder is no error.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
        done => return done,
    }
    let mut waiting = vec![folder.to_owned()];
    while let Some(next) = waiting.pop() {
        if next.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            let _ = fs::set_permissions(&next, Permissions::from_mode(0o700));
            waiting.extend(fs::read_dir(next).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    fs::remove_dir_all(folder)
}

/// [`replace`] for the user alone, in a folder that is made if it is missing.
pub fn write_private(path: &Path, bytes: &[u8], flush: Flush) -> io::Result<()> {
    create_private_folder(folder_of(path)?)?;
    replace(path, bytes, Mode::New(PRIVATE), flush)
}

/// A reader sees the old content or the new. A link at `path` is replaced, not followed.
pub fn replace(path: &Path, bytes: &[u8], mode: Mode, flush: Flush) -> io::Result<()> {
    let at_first = Permissions::from_mode(if let Mode::New(bits) = mode { bits } else { PRIVATE });
    let mut draft = tempfile::Builder::new().permissions(at_first).tempfile_in(folder_of(path)?)?;
    draft.write_all(bytes)?;
    if let Mode::Kept(permissions) = mode {
        draft.as_file().set_permissions(permissions)?;
    }
    if flush == Flush::Now {
        draft.as_file().sync_all()?;
    }
    draft.persist(path)?;
    Ok(())
}

fn folder_of(path: &Path) -> io::Result<&Path> {
    Ok(path.parent().ok_or(io::ErrorKind::InvalidInput)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode_of(path: &Path) -> io::Result<u32> {
        Ok(fs::symlink_metadata(path)?.permissions().mode() & 0o777)
    }

    #[test]
    fn a_private_file_and_its_new_folders_are_the_users_alone() -> io::Result<()> {
        let root = tempfile::tempdir()?;
        let [outer, inner, file] = ["a", "a/b", "a/b/key"].map(|path| root.path().join(path));
        write_private(&file, b"one", Flush::Now)?;
        assert_eq!([mode_of(&outer)?, mode_of(&inner)?, mode_of(&file)?], [0o700, 0o700, 0o600]);
        assert_eq!((fs::read(&file)?, fs::read_dir(&inner)?.count()), (b"one".to_vec(), 1));
        Ok(())
    }

    #[test]
    fn a_kept_mode_ignores_the_umask_and_a_link_is_not_followed() -> io::Result<()> {
        let root = tempfile::tempdir()?;
        let [link, target] = ["link", "target"].map(|name| root.path().join(name));
        fs::write(&target, "old")?;
        std::os::unix::fs::symlink(&target, &link)?;
        replace(&link, b"new", Mode::Kept(Permissions::from_mode(0o666)), Flush::Later)?;
        assert_eq!((fs::read(&link)?, mode_of(&link)?), (b"new".to_vec(), 0o666));
        assert_eq!(fs::read(&target)?, b"old");
        Ok(())
    }
}
