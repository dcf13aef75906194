//! What spares reading a run that has not changed: its digest in memory, and its overview on disk.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use prill_config::Home;
use serde::{Deserialize, Serialize};

use super::file;
use crate::files::{self, Flush};
use crate::report::Digest;
use crate::{About, Figures, Result, limits, text};

/// Of a run's file and of its journal: the inode, the size, and when the content and the inode changed.
type Stamp = [Option<(u64, u64, [i64; 4])>; 2];

fn stamp(path: &Path) -> Stamp {
    [path, &file::journal_of(path)].map(|path| {
        let it = fs::metadata(path).ok()?;
        Some((it.ino(), it.len(), [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()]))
    })
}

#[derive(Default)]
pub(crate) struct Digests(Mutex<HashMap<PathBuf, (Stamp, Arc<Digest>)>>);

impl Digests {
    pub fn get(&self, path: &Path, id: &str) -> Result<Arc<Digest>> {
        let stamp = stamp(path);
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, digest)) = known().get(path).filter(|(old, digest)| *old == stamp && digest.id == id)
        {
            return Ok(Arc::clone(digest));
        }
        let digest = Arc::new(Digest::of(id, &file::read(path)?));
        known().insert(path.to_owned(), (stamp, Arc::clone(&digest)));
        Ok(digest)
    }

    #[cfg(test)]
    pub fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}

/// What a list shows of a run's file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Overview {
    pub id: String,
    pub timestamp: String,
    pub is_resumable: bool,
    pub about: About,
    pub figures: Figures,
    stamp: Stamp,
}

impl Overview {
    pub fn of(digest: &Digest) -> Self {
        Self {
            id: digest.id.clone(),
            timestamp: digest.timestamp.clone(),
            is_resumable: digest.is_resumable,
            about: digest.about.clone(),
            figures: Figures::of(&[digest]),
            stamp: Stamp::default(),
        }
    }
}

/// Those of one results folder, as it was last listed. Losing them costs only time.
pub(super) struct Overviews {
    file: PathBuf,
    known: HashMap<String, Overview>,
}

impl Overviews {
    pub fn open(home: &Home, folder: &Path) -> Self {
        // Another release may make something else of the same run.
        let key = format!("{} {}", env!("CARGO_PKG_VERSION"), folder.display());
        let file = home.cache().join("runs").join(text::hash(&key, 16));
        let bytes = files::read_bytes(&file, limits::NOTES_BYTES).unwrap_or_default();
        let known: Vec<Overview> = postcard::from_bytes(&bytes).unwrap_or_default();
        Self { file, known: known.into_iter().map(|it| (it.id.clone(), it)).collect() }
    }

    pub fn get(&self, path: &Path, id: &str, digests: &Digests) -> Result<Overview> {
        // Taken first, so that a run which changes while it is read is read again.
        let stamp = stamp(path);
        match self.known.get(id).filter(|known| known.stamp == stamp) {
            Some(known) => Ok(known.clone()),
            None => Ok(Overview { stamp, ..Overview::of(&*digests.get(path, id)?) }),
        }
    }

    pub fn keep(self, all: &[Overview]) {
        let is_same =
            all.len() == self.known.len() && all.iter().all(|it| self.known.get(&it.id) == Some(it));
        if !is_same && let Ok(bytes) = postcard::to_stdvec(all) {
            let _ = prill_disk::write_private(&self.file, &bytes, Flush::Later);
        }
    }
}
