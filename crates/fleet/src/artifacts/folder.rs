//! A store in a folder that every machine has mounted.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write as _};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{MAX_BYTES, Write};
use crate::FleetError;
use crate::error::blocking;

pub(super) struct Folder(PathBuf);

impl Folder {
    pub fn open(path: &Path) -> Result<Self, FleetError> {
        let made = fs::create_dir_all(path).and_then(|()| path.canonicalize());
        made.map(Self).map_err(|error| FleetError::disk(path, &error))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub async fn read(&self, key: &str) -> Result<Option<Vec<u8>>, FleetError> {
        let path = self.0.join(key);
        blocking(move || {
            let mut bytes = Vec::new();
            match File::open(&path).and_then(|file| file.take(MAX_BYTES * 2).read_to_end(&mut bytes)) {
                Ok(_) => Ok(Some(bytes)),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                Err(error) => Err(FleetError::disk(&path, &error)),
            }
        })
        .await
    }

    pub async fn write(&self, key: &str, bytes: Vec<u8>, how: Write) -> Result<bool, FleetError> {
        let path = self.0.join(key);
        blocking(move || write(&path, &bytes, how).map_err(|error| FleetError::disk(&path, &error))).await
    }
}

fn write(path: &Path, bytes: &[u8], how: Write) -> io::Result<bool> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // The umask decides who may read it, since workers may be other users.
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_data()?;
    match if how == Write::New { draft.persist_noclobber(path) } else { draft.persist(path) } {
        Ok(_) => Ok(true),
        Err(refusal) if refusal.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(refusal) => Err(refusal.error),
    }
}
