//! A folder as one tar file. The same files always give the same bytes, so a hash can name them.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path};

use prill_text::byte_size;
use tar::{Archive, Builder, EntryType, Header};

use crate::FleetError;
use crate::artifacts::MAX_BYTES;

/// Whether a folder may hold symbolic links. A result is shown to its reader, so it may not.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Links {
    Kept,
    Refused,
}

pub(crate) fn pack(folder: &Path) -> Result<Vec<u8>, FleetError> {
    let mut archive = Builder::new(Vec::new());
    add(&mut archive, folder, Path::new("")).and_then(|()| archive.into_inner()).map_err(|error| match error
        .kind()
    {
        ErrorKind::FileTooLarge => FleetError::Invalid(format!(
            "{} holds more than {}; take out what a trial does not need.",
            folder.display(),
            byte_size(MAX_BYTES)
        )),
        _ => FleetError::disk(folder, &error),
    })
}

fn add(archive: &mut Builder<Vec<u8>>, root: &Path, folder: &Path) -> io::Result<()> {
    let mut entries = fs::read_dir(root.join(folder))?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (name, found) = (folder.join(entry.file_name()), entry.metadata()?);
        if archive.get_ref().len() as u64 + found.len() > MAX_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
        if found.is_dir() {
            archive.append_data(&mut header(EntryType::Directory, true, 0), &name, io::empty())?;
            add(archive, root, &name)?;
        } else if found.is_symlink() {
            archive.append_link(
                &mut header(EntryType::Symlink, true, 0),
                name,
                fs::read_link(entry.path())?,
            )?;
        } else if found.is_file() {
            let (bytes, runs) = (fs::read(entry.path())?, found.permissions().mode() & 0o100 != 0);
            archive.append_data(&mut header(EntryType::Regular, runs, bytes.len()), name, &*bytes)?;
        }
    }
    Ok(())
}

fn header(kind: EntryType, runs: bool, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode(runs));
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header
}

fn mode(runs: bool) -> u32 {
    if runs { 0o755 } else { 0o644 }
}

/// Writes nothing outside `folder`, which is new and empty, whatever the archive says.
pub(crate) fn unpack(bytes: &[u8], folder: &Path, links: Links) -> Result<(), FleetError> {
    extract(bytes, folder, links).map_err(|error| match error.raw_os_error() {
        Some(_) if error.kind() != ErrorKind::AlreadyExists => FleetError::disk(folder, &error),
        _ => FleetError::Failed(format!(
            "An archive in the store was refused ({error}); check who can write to the store."
        )),
    })
}

fn extract(bytes: &[u8], folder: &Path, links: Links) -> io::Result<()> {
    let mut last = Vec::new();
    for entry in Archive::new(bytes).entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let refused = |why| io::Error::other(format!("{name:?} {why}"));
        if name.file_name().is_none() || !name.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(refused("is outside its folder"));
        }
        let path = folder.join(&name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        match entry.header().entry_type() {
            EntryType::Directory => fs::create_dir_all(path)?,
            EntryType::Regular => {
                let mode = mode(entry.header().mode()? & 0o100 != 0);
                let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
                if io::copy(&mut entry, &mut file)? != entry.size() {
                    return Err(refused("is cut short"));
                }
            }
            EntryType::Symlink if links == Links::Kept => {
                last.push((entry.link_name()?.unwrap_or_default().into_owned(), path));
            }
            _ => return Err(refused("is not a plain file")),
        }
    }
    // Every folder is made by now, so no link can stand in the path of another entry.
    last.into_iter().try_for_each(|(target, path)| symlink(target, path))
}

#[cfg(test)]
mod tests {
    use tempfile::tempdir;

    use super::*;

    fn forged(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
        let mut archive = Builder::new(Vec::new());
        for &(kind, name, target) in entries {
            let mut header = header(kind, false, 0);
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_cksum();
            archive.append(&header, io::empty()).unwrap();
        }
        archive.into_inner().unwrap()
    }

    #[test]
    fn a_folder_comes_back_whole_and_packs_to_the_same_bytes() {
        let (first, second) = (tempdir().unwrap(), tempdir().unwrap());
        let long = format!("tests/{}/é.sh", "n".repeat(200));
        fs::create_dir_all(first.path().join(&long).parent().unwrap()).unwrap();
        fs::create_dir(first.path().join("empty")).unwrap();
        fs::write(first.path().join(&long), b"\0\xff\r\n").unwrap();
        fs::set_permissions(first.path().join(&long), fs::Permissions::from_mode(0o4700)).unwrap();
        symlink(&long, first.path().join("link")).unwrap();

        let bytes = pack(first.path()).unwrap();
        unpack(&bytes, second.path(), Links::Kept).unwrap();
        assert_eq!(fs::read(second.path().join("link")).unwrap(), b"\0\xff\r\n");
        assert_eq!(second.path().join(&long).metadata().unwrap().permissions().mode() & 0o4100, 0o100);
        assert!(second.path().join("empty").is_dir());
        assert_eq!(pack(second.path()).unwrap(), bytes);
        assert!(unpack(&bytes, tempdir().unwrap().path(), Links::Refused).is_err());
    }

    #[test]
    fn nothing_is_written_outside_the_folder() {
        use EntryType::{Fifo, Link, Regular, Symlink};
        let root = tempdir().unwrap();
        let absolute = root.path().join("outside");
        let cases: [&[_]; 7] = [
            &[(Regular, "../outside", "")],
            &[(Regular, absolute.to_str().unwrap(), "")],
            &[(Symlink, "up", ".."), (Regular, "up/outside", "")],
            &[(Symlink, "up", ".."), (Symlink, "up/outside", "x")],
            &[(Symlink, "same", "../outside"), (Regular, "same", "")],
            &[(Link, "hard", "../outside")],
            &[(Fifo, "pipe", "")],
        ];
        for entries in cases {
            let folder = tempfile::tempdir_in(root.path()).unwrap();
            let refusal = unpack(&forged(entries), folder.path(), Links::Kept).unwrap_err();
            assert!(refusal.to_string().contains("was refused"), "{entries:?}: {refusal}");
            assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1, "{entries:?}");
        }
    }

    #[test]
    fn a_folder_that_is_too_large_is_refused_unread() {
        let folder = tempdir().unwrap();
        fs::File::create(folder.path().join("huge")).unwrap().set_len(MAX_BYTES + 1).unwrap();
        assert!(pack(folder.path()).unwrap_err().to_string().contains("holds more than"));
    }
}
