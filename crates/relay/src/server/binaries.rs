//! The binaries that peers fetch: the server's own, and those in `binary_dir`.

use std::collections::{BTreeMap, HashMap};
use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use futures_util::stream;
use ring::digest::{Context, SHA256};

use crate::locked;

const CHUNK_BYTES: usize = 256 << 10;

/// Changes whenever a file's content does.
type Stamp = (u64, u64, i64, i64);

pub(super) struct Binaries {
    /// Held open, since an upgrade may put another file in its place.
    own: Option<Arc<File>>,
    folder: Option<PathBuf>,
    hashes: Mutex<HashMap<String, (Stamp, String)>>,
}

impl Binaries {
    pub fn new(folder: Option<PathBuf>) -> Self {
        let own = std::env::current_exe().and_then(File::open).ok().map(Arc::new);
        Self { own, folder, hashes: Mutex::default() }
    }

    /// Each system, such as `linux-x86_64`, with the SHA-256 of its binary. This blocks.
    pub fn hashes(&self) -> Vec<(String, String)> {
        let mut known = locked(&self.hashes);
        let hashed = self.all().into_iter().filter_map(|(system, file)| {
            let facts = file.metadata().ok()?;
            let stamp = (facts.ino(), facts.len(), facts.ctime(), facts.ctime_nsec());
            if known.get(&system).is_none_or(|(old, _)| *old != stamp) {
                known.insert(system.clone(), (stamp, hash(&file).ok()?));
            }
            let hash = known.get(&system)?.1.clone();
            Some((system, hash))
        });
        hashed.collect()
    }

    /// With its length. `system` is only ever looked up, and never part of a path.
    pub fn body(&self, system: &str) -> Option<(u64, Body)> {
        let file = self.all().remove(system)?;
        let length = file.metadata().ok()?.len();
        let chunks = stream::try_unfold(0, move |offset| {
            let file = file.clone();
            async move {
                let chunk = tokio::task::spawn_blocking(move || read(&file, offset)).await??;
                let next = offset + chunk.len() as u64;
                io::Result::Ok((next > offset).then_some((chunk, next)))
            }
        });
        Some((length, Body::from_stream(chunks)))
    }

    fn all(&self) -> BTreeMap<String, Arc<File>> {
        // As `uname` has it.
        let os = if OS == "macos" { "darwin" } else { OS };
        let own = self.own.clone().map(|file| (format!("{os}-{ARCH}"), file));
        let entries = self.folder.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
        let others = entries.filter_map(|entry| {
            let system = entry.file_name().to_str()?.strip_prefix("prill-")?.to_owned();
            let is_system = system.split_once('-').is_some_and(|(os, arch)| is_word(os) && is_word(arch));
            let path = Some(entry.path()).filter(|path| is_system && path.is_file())?;
            Some((system, Arc::new(File::open(path).ok()?)))
        });
        own.into_iter().chain(others).collect()
    }
}

/// Nothing else may go into the script.
fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn read(file: &File, offset: u64) -> io::Result<Vec<u8>> {
    let mut chunk = vec![0; CHUNK_BYTES];
    let count = file.read_at(&mut chunk, offset)?;
    chunk.truncate(count);
    Ok(chunk)
}

fn hash(file: &File) -> io::Result<String> {
    let (mut context, mut offset) = (Context::new(&SHA256), 0);
    loop {
        let chunk = read(file, offset)?;
        if chunk.is_empty() {
            return Ok(hex::encode(context.finish()));
        }
        context.update(&chunk);
        offset += chunk.len() as u64;
    }
}
