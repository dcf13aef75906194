//! The version of each file that the model last saw, which is what a whole write is based on.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prill_host::Location;
use prill_protocol::FileStamp;

use crate::toolbox::absolute;

#[derive(Clone, Default)]
pub struct Seen(Arc<Mutex<Versions>>);

#[derive(Default)]
struct Versions {
    seen: HashMap<String, String>,
    /// Read anew in this reply. Its other calls were written before the model saw that.
    unsent: HashMap<String, String>,
}

impl Seen {
    /// A file that has changed counts as seen again only once it is read to its end.
    pub fn read(&self, file: &Location, version: String, reaches_end: bool) -> Option<FileStamp> {
        if !self.is_stale(file, Some(&version)) {
            return Some(self.wrote(file, version));
        }
        reaches_end.then(|| {
            self.lock().unsent.insert(absolute(file), version.clone());
            FileStamp { path: absolute(file), version }
        })
    }

    pub fn wrote(&self, file: &Location, version: String) -> FileStamp {
        let stamp = FileStamp { path: absolute(file), version };
        self.remember(&stamp);
        stamp
    }

    pub fn remember(&self, stamp: &FileStamp) {
        self.lock().seen.insert(stamp.path.clone(), stamp.version.clone());
    }

    pub fn confirm_reads(&self) {
        let Versions { seen, unsent } = &mut *self.lock();
        seen.extend(unsent.drain());
    }

    pub fn has(&self, file: &Location) -> bool {
        self.lock().seen.contains_key(&absolute(file))
    }

    /// A file that the model never saw is not stale, and nor is one that is gone.
    pub fn is_stale(&self, file: &Location, now: Option<&str>) -> bool {
        self.lock().seen.get(&absolute(file)).zip(now).is_some_and(|(seen, now)| seen != now)
    }

    fn lock(&self) -> MutexGuard<'_, Versions> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
