//! What was slow to learn, in the home's cache. A file that is damaged or cannot be written only
//! costs the time to learn it again.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use prill_config::Home;
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_BYTES: u64 = 8 << 20;

/// A file of JSON lines.
pub(crate) struct CacheFile {
    path: PathBuf,
}

impl CacheFile {
    pub fn new(home: &Home, folder: &str, key: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        Self { path: home.cache().join(folder).join(format!("{:016x}.jsonl", hasher.finish())) }
    }

    /// The first line that begins with `start`. No other is parsed.
    pub fn find<T: DeserializeOwned>(&self, start: &str) -> Option<T> {
        let lines = BufReader::new(File::open(&self.path).ok()?.take(MAX_BYTES)).lines();
        serde_json::from_str(&lines.map_while(Result::ok).find(|line| line.starts_with(start))?).ok()
    }

    pub fn write<T: Serialize>(&self, rows: &[T]) {
        let _ = self.replace(rows);
    }

    fn replace<T: Serialize>(&self, rows: &[T]) -> io::Result<()> {
        let mut text = Vec::new();
        for row in rows {
            serde_json::to_writer(&mut text, row)?;
            text.push(b'\n');
        }
        prill_disk::write_private(&self.path, &text, prill_disk::Flush::Later)
    }
}
