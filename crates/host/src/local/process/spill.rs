//! Files that hold the output that did not fit in a report. Commands can read them, and they are
//! kept for days, so secrets are masked on the way in.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use prill_text::MaskStream;
use tokio::task::spawn_blocking;

use crate::Saved;

const MAX_FILE_BYTES: usize = 8 << 20;
const MAX_FOLDER_BYTES: u64 = 256 << 20;
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const PREFIX: &str = "prill-output-";
const SUFFIX: &str = ".txt";

pub struct Spill {
    file: Arc<File>,
    room: usize,
    masking: MaskStream,
    saved: Saved,
}

/// Keeps a result that is not a command's in the same way. `None` if the folder cannot be written.
pub async fn save_output(folder: PathBuf, text: &str, masking: MaskStream) -> Option<Saved> {
    let mut spill = Spill::create(folder, masking).await?;
    spill.append(text).await;
    Some(spill.finish().await)
}

impl Spill {
    /// `None` if the folder cannot be written. The report then does without.
    pub async fn create(folder: PathBuf, masking: MaskStream) -> Option<Self> {
        let create = move || -> io::Result<_> {
            prill_disk::create_private_folder(&folder)?;
            prune(&folder, MAX_FOLDER_BYTES - MAX_FILE_BYTES as u64);
            Ok(tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempfile_in(&folder)?.keep()?)
        };
        let (file, path) = spawn_blocking(create).await.ok()?.ok()?;
        Some(Self {
            file: Arc::new(file),
            room: MAX_FILE_BYTES,
            masking,
            saved: Saved { path, is_complete: true },
        })
    }

    pub async fn append(&mut self, text: &str) {
        if self.saved.is_complete {
            let settled = self.masking.push(text);
            self.write(&settled).await;
        }
    }

    pub async fn finish(mut self) -> Saved {
        let rest = self.masking.finish();
        self.write(&rest).await;
        self.saved
    }

    async fn write(&mut self, text: &str) {
        if !self.saved.is_complete || text.is_empty() {
            return;
        }
        let kept = prill_text::head(text, self.room).to_owned();
        let fits = kept.len() == text.len();
        self.room -= kept.len();
        let file = Arc::clone(&self.file);
        let written = spawn_blocking(move || (&*file).write_all(kept.as_bytes())).await;
        self.saved.is_complete = fits && matches!(written, Ok(Ok(())));
    }
}

/// The folder is a setting and may hold other things, so only files named like ours are removed.
fn prune(folder: &Path, max_bytes: u64) {
    let describe = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let metadata =
            entry.metadata().ok().filter(|_| name.starts_with(PREFIX) && name.ends_with(SUFFIX))?;
        Some((Reverse(metadata.modified().ok()?), metadata.len(), entry.path()))
    };
    let mut files: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect();
    files.sort();
    let mut total = 0;
    for (Reverse(modified), size, path) in files {
        total += size;
        if total > max_bytes || modified.elapsed().is_ok_and(|age| age > MAX_AGE) {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn old_and_surplus_files_go_and_strangers_stay() {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("prill-output-a.txt", 1),
            ("prill-output-b.txt", 2),
            ("prill-output-c.txt", 8),
            ("mine.txt", 9),
        ];
        for (name, days) in files {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
        }
        let left = || files.map(|(name, _)| folder.path().join(name).exists());
        prune(folder.path(), 100);
        assert_eq!(left(), [true, true, false, true]);
        prune(folder.path(), 15);
        assert_eq!(left(), [true, false, false, true]);
    }
}
