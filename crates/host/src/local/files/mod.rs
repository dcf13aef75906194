//! Reading and changing one file.

mod view;
mod write;

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use tokio_util::sync::CancellationToken;

pub use view::view;
pub use write::{delete, write};

use super::paths::read_error;
use crate::{Content, HostError, Location, MAX_LOADED_BYTES};

/// The file's version and content.
pub fn load(file: &Location) -> Result<(Option<String>, Content), HostError> {
    Ok(match fs::read_link(&file.path) {
        Ok(target) => (Some(format!("link-{}", hash(target.as_os_str().as_bytes()))), Content::Link),
        Err(_) => match Opened::new(file) {
            Ok(opened) if opened.is_whole => (Some(opened.version()), Content::Bytes(opened.start)),
            Ok(opened) => (Some(opened.version()), Content::TooLarge { size: opened.metadata.len() }),
            Err(HostError::NotFound { similar, .. }) => (None, Content::Missing { similar }),
            Err(error) => return Err(error),
        },
    })
}

/// Enough of a large file to tell its encoding.
const SAMPLE_BYTES: u64 = 64 << 10;

/// A regular file with its start read, which is all of it unless it is large.
struct Opened {
    rest: File,
    metadata: Metadata,
    start: Vec<u8>,
    is_whole: bool,
}

impl Opened {
    fn new(file: &Location) -> Result<Self, HostError> {
        let failed = |error| read_error(file, &error);
        // Merely opening a device can have effects, so look first.
        let metadata = fs::metadata(&file.path).map_err(failed)?;
        check_regular(file, &metadata)?;
        let rest = open(&file.path).map_err(failed)?;
        let wanted = if metadata.len() > MAX_LOADED_BYTES { SAMPLE_BYTES } else { MAX_LOADED_BYTES + 1 };
        let mut start = Vec::with_capacity(metadata.len().min(wanted) as usize);
        let read = (&rest).take(wanted).read_to_end(&mut start).map_err(failed)?;
        Ok(Self { rest, metadata, start, is_whole: (read as u64) < wanted })
    }

    /// By content where that is cheap, so that `touch` or a switch of branch and back is no change.
    fn version(&self) -> String {
        let file = &self.metadata;
        if self.is_whole {
            hash(&self.start)
        } else {
            format!("large-{}-{}-{}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec())
        }
    }
}

fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", twox_hash::XxHash3_128::oneshot(bytes))
}

/// Never waits, even if a FIFO has just taken the file's place.
pub fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

pub fn check_regular(file: &Location, metadata: &Metadata) -> Result<(), HostError> {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => return Ok(()),
        kind if kind.is_dir() => return Err(HostError::IsFolder(file.name.clone())),
        kind if kind.is_fifo() => "a named pipe",
        kind if kind.is_socket() => "a socket",
        _ => "a device",
    };
    Err(HostError::NotRegular { name: file.name.clone(), kind: kind.into() })
}

/// A reader that fails once nobody waits for the result.
pub struct Abandonable<'a, R>(pub R, pub &'a CancellationToken);

impl<R: Read> Read for Abandonable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("cancelled")) } else { self.0.read(buffer) }
    }
}
