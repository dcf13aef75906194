//! Files of certificates and keys.

use std::path::Path;
use std::{fs, io};

use prill_text::byte_size;

const MAX_BYTES: u64 = 4 << 20;

/// Only a plain file is read, so that a wrong path cannot hang prill or fill its memory.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    match fs::metadata(path)? {
        facts if !facts.is_file() => Err(io::Error::other("it is not a file")),
        facts if facts.len() > MAX_BYTES => {
            Err(io::Error::other(format!("it is over {}", byte_size(MAX_BYTES))))
        }
        _ => fs::read(path),
    }
}
