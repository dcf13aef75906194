use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::StoreError;

/// The right to write to one conversation. The kernel takes it back when its process dies.
pub(crate) struct SessionLock {
    path: PathBuf,
    _file: File,
}

impl SessionLock {
    pub(crate) fn take(database: &Path, number: i64) -> Result<Self, StoreError> {
        let mut path = database.as_os_str().to_owned();
        path.push(format!("-lock-{number}"));
        match Self::try_take(path.into()) {
            Ok(Some(lock)) => Ok(lock),
            Ok(None) => Err(StoreError::InUse(number)),
            Err(error) => Err(StoreError::from_io(database, &error)),
        }
    }

    fn try_take(path: PathBuf) -> io::Result<Option<Self>> {
        loop {
            let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                // Some network mounts have no locks. Entry ids still keep two writers apart there.
                Err(TryLockError::Error(_)) => return Ok(Some(Self { path, _file: file })),
                Ok(()) => {}
            }
            // The last holder may have removed the file between our opening and locking it.
            let locked = file.metadata()?.ino();
            if fs::metadata(&path).is_ok_and(|current| current.ino() == locked) {
                return Ok(Some(Self { path, _file: file }));
            }
        }
    }
}

impl Drop for SessionLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
