//! The store on disk. While a `Vault` is open, no process prunes it.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufReader, BufWriter, Cursor, Read, Seek, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use tempfile::NamedTempFile;

use super::state::{Change, Id, from_hex, hex};
use crate::error::{Result, UndoError};

const FORMAT: &str = "1\n";
const READ_WHOLE_BYTES: u64 = 128 << 10;
const MAX_LIST_BYTES: u64 = 256 << 20;
const DISK_BLOCK_BYTES: u64 = 4096;

pub(super) const OBJECTS: &str = "objects";
pub(super) const INDEXES: &str = "indexes";
pub(super) const CALLS: &str = "calls";
pub(super) const OWNERS: &str = "owners";

pub(super) struct Vault {
    folder: PathBuf,
    lock: File,
    written_bytes: AtomicU64,
}

/// Kept in the lock file. Writers may overwrite each other's count, which only delays a pruning.
#[derive(Clone, Copy)]
pub(super) struct Growth {
    pub pruned_at: u64,
    pub bytes_since: u64,
}

impl Vault {
    pub(super) fn open(folder: &Path) -> Result<Self> {
        Self::locked(folder, File::lock_shared)
    }

    pub(super) fn open_alone(folder: &Path) -> Result<Self> {
        Self::locked(folder, File::lock)
    }

    fn locked(folder: &Path, take: fn(&File) -> io::Result<()>) -> Result<Self> {
        let failed = |error| UndoError::unusable(folder, &error);
        match fs::read(folder.join("format")) {
            Ok(format) if format == FORMAT.as_bytes() => {}
            Ok(format) if !format.is_empty() => return Err(UndoError::UnknownFormat(folder.to_owned())),
            // One that cannot be read may be a newer prill's.
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(failed(error)),
            _ => create(folder).map_err(failed)?,
        }
        let lock = private().read(true).write(true).open(folder.join("lock")).map_err(failed)?;
        // Some network mounts have no locks. A snapshot pruned too early there is reported as missing.
        let _ = take(&lock);
        Ok(Self { folder: folder.to_owned(), lock, written_bytes: AtomicU64::new(0) })
    }

    pub(super) fn path(&self, part: &str) -> PathBuf {
        self.folder.join(part)
    }

    pub(super) fn failure(&self, error: io::Error) -> UndoError {
        UndoError::unusable(&self.folder, &error)
    }

    /// A new file in one part of the store. A backup may have dropped that folder for being empty.
    pub(super) fn draft_in(&self, part: &str, name: &tempfile::Builder) -> io::Result<NamedTempFile> {
        in_folder(&self.path(part), |folder| name.tempfile_in(folder))
    }

    /// The files in one part of the store whose names start with `prefix`.
    pub(super) fn list(&self, part: &str, prefix: &str) -> Result<Vec<PathBuf>> {
        let mut found = match fs::read_dir(self.path(part)).and_then(Iterator::collect::<io::Result<Vec<_>>>)
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            found => found.map_err(|error| self.failure(error))?,
        };
        found.retain(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
        Ok(found.iter().map(fs::DirEntry::path).collect())
    }

    /// The inner error is the file's own, and the outer one the store's.
    pub(super) fn put_file(&self, mut file: File, size: u64) -> Result<io::Result<Id>> {
        if size <= READ_WHOLE_BYTES {
            let mut bytes = Vec::with_capacity(size as usize + 1);
            match (&file).take(READ_WHOLE_BYTES + 1).read_to_end(&mut bytes) {
                Ok(read) if read as u64 <= READ_WHOLE_BYTES => return self.put(&bytes).map(Ok),
                Ok(_) => {}
                Err(error) => return Ok(Err(error)),
            }
        }
        // The bound keeps a file that is still being written from holding us for ever.
        let bound = size.max(READ_WHOLE_BYTES) * 2;
        match file.rewind().and_then(|()| copy_hashing((&file).take(bound), io::sink())) {
            Ok(id) => match file.rewind() {
                Ok(()) => self.put_unless_kept(id, file.take(bound)).map(Ok),
                Err(error) => Ok(Err(error)),
            },
            Err(error) => Ok(Err(error)),
        }
    }

    pub(super) fn put(&self, bytes: &[u8]) -> Result<Id> {
        self.put_unless_kept(blake3::hash(bytes).into(), Cursor::new(bytes))
    }

    /// A power cut leaves an empty file where the data had not reached the disk.
    pub(super) fn has(&self, id: Id) -> bool {
        fs::metadata(self.object(id)).is_ok_and(|kept| kept.len() > 0)
    }

    /// The object is named by what was read, should that no longer be `expected`.
    fn put_unless_kept(&self, expected: Id, source: impl Read) -> Result<Id> {
        if self.has(expected) {
            return Ok(expected);
        }
        let path = self.object(expected);
        let write = || {
            let draft = in_folder(path.parent().unwrap_or(&path), |folder| NamedTempFile::new_in(folder))?;
            let blocks = FrameInfo::new().block_size(BlockSize::Max64KB);
            let mut encoder = FrameEncoder::with_frame_info(blocks, BufWriter::new(draft.as_file()));
            let id = copy_hashing(source, &mut encoder)?;
            encoder.finish()?.flush()?;
            self.count_written(draft.as_file().metadata()?.len());
            let (path, mut draft) = (self.object(id), draft.into_temp_path());
            in_folder(path.parent().unwrap_or(&path), |_| fs::rename(&draft, &path))?;
            draft.disable_cleanup(true);
            Ok(id)
        };
        write().map_err(|error| self.failure(error))
    }

    /// An object that is not what its name says is `InvalidData`.
    pub(super) fn copy_out(&self, id: Id, destination: impl Write) -> io::Result<()> {
        let decoder = FrameDecoder::new(BufReader::new(File::open(self.object(id))?));
        if copy_hashing(decoder, destination)? == id {
            Ok(())
        } else {
            Err(io::ErrorKind::InvalidData.into())
        }
    }

    /// A damaged object is removed, so that the next copy of its content is kept in its place.
    pub(super) fn is_sound(&self, id: Id) -> bool {
        let checked = self.copy_out(id, io::sink());
        if checked.as_ref().is_err_and(|error| error.raw_os_error().is_none()) {
            let _ = fs::remove_file(self.object(id));
        }
        checked.is_ok()
    }

    /// `None` if it is longer than `max_bytes`. `name` is what an error calls it.
    pub(super) fn get(&self, id: Id, max_bytes: u64, name: &str) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        let read = File::open(self.object(id)).and_then(|file| {
            FrameDecoder::new(BufReader::new(file)).take(max_bytes + 1).read_to_end(&mut bytes)
        });
        match read {
            Ok(length) if length as u64 > max_bytes => Ok(None),
            Ok(_) if blake3::hash(&bytes) == id => Ok(Some(bytes)),
            _ => Err(UndoError::Missing(name.to_owned())),
        }
    }

    /// For what may be the only copy of the user's work.
    pub(super) fn sync(&self, id: Id) -> Result<()> {
        File::open(self.object(id)).and_then(|file| file.sync_all()).map_err(|error| self.failure(error))
    }

    /// Keeps `changes`, and all that they name, for `owner`. `roots` are the projects that they were made in.
    pub(super) fn put_changes(&self, owner: &str, changes: &[Change], roots: &[OsString]) -> Result<String> {
        let encoded =
            postcard::to_stdvec(&(changes, roots)).map_err(|error| self.failure(io::Error::other(error)))?;
        let name = hex(self.put(&encoded)?);
        // The newline comes first, so that a line cut short spoils no other.
        self.add_uses(owner, format!("\n{} {name}", now_ms()).as_bytes())?;
        Ok(name)
    }

    pub(super) fn changes(&self, name: &str) -> Result<Vec<Change>> {
        self.changes_and_roots(name).map(|(changes, _)| changes)
    }

    pub(super) fn changes_and_roots(&self, name: &str) -> Result<(Vec<Change>, Vec<OsString>)> {
        const WHAT: &str = "a turn's changes";
        let missing = || UndoError::Missing(WHAT.to_owned());
        let bytes = self.get(from_hex(name).ok_or_else(missing)?, MAX_LIST_BYTES, WHAT)?;
        bytes.and_then(|bytes| postcard::from_bytes(&bytes).ok()).ok_or_else(missing)
    }

    pub(super) fn uses_of(&self, owner: &str) -> PathBuf {
        self.path(OWNERS).join(key(owner.as_bytes()))
    }

    pub(super) fn add_uses(&self, owner: &str, lines: &[u8]) -> Result<()> {
        let file = in_folder(&self.path(OWNERS), |_| private().append(true).open(self.uses_of(owner)));
        file.and_then(|mut file| file.write_all(lines)).map_err(|error| self.failure(error))
    }

    pub(super) fn count_written(&self, bytes: u64) {
        self.written_bytes.fetch_add(bytes.next_multiple_of(DISK_BLOCK_BYTES), Ordering::Relaxed);
    }

    /// With what has been written through this handle added.
    pub(super) fn growth(&self) -> Growth {
        let mut words = [[0; 8]; 2];
        let is_known = self.lock.read_exact_at(words.as_flattened_mut(), 0).is_ok();
        let [pruned_at, bytes] = if is_known { words.map(u64::from_le_bytes) } else { [now_ms(), 0] };
        let added = self.written_bytes.swap(0, Ordering::Relaxed);
        let growth = Growth { pruned_at, bytes_since: bytes.saturating_add(added) };
        if added > 0 {
            self.set_growth(growth);
        }
        growth
    }

    pub(super) fn set_growth(&self, growth: Growth) {
        let words = [growth.pruned_at, growth.bytes_since].map(u64::to_le_bytes);
        let _ = self.lock.write_all_at(words.as_flattened(), 0);
    }

    fn object(&self, id: Id) -> PathBuf {
        let name = hex(id);
        self.path(OBJECTS).join(&name[..2]).join(&name[2..])
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        if *self.written_bytes.get_mut() > 0 {
            self.growth();
        }
        // A child that another thread has just forked would hold the lock past our closing the file.
        let _ = self.lock.unlock();
    }
}

fn create(folder: &Path) -> io::Result<()> {
    for part in [OBJECTS, INDEXES, CALLS, OWNERS] {
        prill_disk::create_private_folder(&folder.join(part))?;
    }
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    private().write(true).open(folder.join("format"))?.write_all(FORMAT.as_bytes())
}

/// Runs `action` on `folder`, which is made only if it turns out to be missing.
fn in_folder<T>(folder: &Path, action: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    action(folder).or_else(|_| {
        prill_disk::create_private_folder(folder)?;
        action(folder)
    })
}

pub(super) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}

pub(super) fn copy_hashing(mut source: impl Read, mut destination: impl Write) -> io::Result<Id> {
    let (mut hasher, mut buffer) = (blake3::Hasher::new(), [0; 16 << 10]);
    loop {
        match source.read(&mut buffer) {
            Ok(0) => return Ok(hasher.finalize().into()),
            Ok(length) => {
                hasher.update(&buffer[..length]);
                destination.write_all(&buffer[..length])?;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// A safe file name that stands for `bytes`.
pub(super) fn key(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

pub(super) fn now_ms() -> u64 {
    milliseconds(SystemTime::now())
}

pub(super) fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
