use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::Path;

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr, fsync};
use tempfile::NamedTempFile;

use super::{hash, load};
use crate::local::paths::check_unmoved;
use crate::{Content, HostError, Links, Location, WriteRequest};

pub fn write(request: &WriteRequest) -> Result<String, HostError> {
    let WriteRequest { file, bytes, expected } = request;
    check_unmoved(file, Links::Follow)?;
    let written = match load_unchanged(file, expected.as_deref())? {
        Content::Missing { .. } => create(&file.path, bytes),
        Content::Bytes(old) => replace(&file.path, &old, bytes),
        Content::TooLarge { .. } | Content::Link => Err(ErrorKind::Unsupported.into()),
    };
    written.map_err(|error| HostError::io(format!("write {}", file.name), &error))?;
    Ok(hash(bytes))
}

pub fn delete(file: &Location, version: &str) -> Result<(), HostError> {
    check_unmoved(file, Links::Keep)?;
    load_unchanged(file, Some(version))?;
    fs::remove_file(&file.path).map_err(|error| HostError::io(format!("delete {}", file.name), &error))
}

fn load_unchanged(file: &Location, expected: Option<&str>) -> Result<Content, HostError> {
    let (version, content) = load(file)?;
    if version.as_deref() == expected { Ok(content) } else { Err(HostError::Changed(file.name.clone())) }
}

fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::create_new(path)?.write_all(bytes).inspect_err(|_| drop(fs::remove_file(path)))
}

/// A rename is all or nothing, so it is used wherever a new file can pass for the old one.
fn replace(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    // Opened in any case, because a rename would get round a read-only mode.
    let file = File::options().write(true).open(path)?;
    let metadata = file.metadata()?;
    if metadata.nlink() == 1
        && let Ok(mut twin) = twin_of(path, &file)
    {
        twin.as_file_mut().write_all(new)?;
        twin.as_file().set_permissions(metadata.permissions())?;
        fsync(twin.as_file())?;
        // This fails for a file that is a mount point, as in a container.
        if twin.persist(path).is_ok() {
            return Ok(());
        }
    }
    let written = overwrite(&file, old, new);
    // Writing clears the set-user-ID bit. Only the owner can put it back.
    let _ = file.set_permissions(metadata.permissions());
    written
}

/// An empty file beside `path`, with its owner and extended attributes (which hold its ACL).
fn twin_of(path: &Path, file: &File) -> io::Result<NamedTempFile> {
    const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;
    let twin = tempfile::Builder::new().prefix(".prill-").tempfile_in(path.parent().unwrap_or(path))?;
    let metadata = file.metadata()?;
    fchown(twin.as_file(), Some(metadata.uid()), Some(metadata.gid()))?;
    let (mut names, mut value) = (vec![0; MAX_ATTRIBUTE_BYTES], vec![0; MAX_ATTRIBUTE_BYTES]);
    let length = flistxattr(file, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let length = fgetxattr(file, name, &mut value[..])?;
        fsetxattr(twin.as_file(), name, &value[..length], XattrFlags::empty())?;
    }
    Ok(twin)
}

/// The file grows first, so a full disk shows before any old byte is touched.
fn overwrite(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let (over, beyond) = new.split_at(old.len().min(new.len()));
    let shrink_back = |_: &io::Error| drop(file.set_len(old.len() as u64));
    file.write_all_at(beyond, old.len() as u64).inspect_err(shrink_back)?;
    file.write_all_at(over, 0)
        .and_then(|()| Ok(fsync(file)?))
        .inspect_err(shrink_back)
        .inspect_err(|_| drop(file.write_all_at(old, 0)))?;
    file.set_len(new.len() as u64)
}
