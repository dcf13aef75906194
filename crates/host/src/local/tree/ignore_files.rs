//! The walker reads every ignore file whole, whatever it is, so they are looked at first.

use std::fs;
use std::path::Path;

use prill_text::{IGNORE_FILE_BYTES, IGNORE_FILE_GLOBS, byte_size, ignore_rules};

use crate::HostError;

const NAMES: [&str; 2] = [".gitignore", ".ignore"];

/// Refuses a folder whose ignore file is a pipe, a device or huge.
pub fn check(folder: &Path) -> Result<(), HostError> {
    for path in NAMES.map(|name| folder.join(name)) {
        if let Some(fault) = fault(&path) {
            return Err(HostError::Io {
                action: format!("read {}", path.display()),
                cause: format!("{fault}; replace it, or use a command"),
            });
        }
    }
    Ok(())
}

fn fault(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok().filter(|it| !it.is_dir())?;
    if !metadata.is_file() || metadata.len() >= IGNORE_FILE_BYTES {
        return Some(format!("it is not a regular file of under {}", byte_size(IGNORE_FILE_BYTES)));
    }
    // Most are too short to hold that many, and are not read twice.
    let bytes = (metadata.len() > IGNORE_FILE_GLOBS as u64).then(|| fs::read(path))?.ok()?;
    let text = String::from_utf8_lossy(&bytes);
    (ignore_rules(&text).count() < text.lines().count())
        .then(|| format!("it has over {IGNORE_FILE_GLOBS} lines with wildcards"))
}
