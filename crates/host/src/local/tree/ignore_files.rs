//! The walker reads every ignore file whole, whatever it is, so they are looked at first.

use std::path::Path;

use prill_text::byte_size;

use crate::HostError;

const NAMES: [&str; 2] = [".gitignore", ".ignore"];
/// A line with wildcards takes some kilobytes once it is compiled.
const MAX_BYTES: u64 = 512 << 10;

/// Refuses a folder whose ignore file is a pipe, a device or huge.
pub fn check(folder: &Path) -> Result<(), HostError> {
    for path in NAMES.map(|name| folder.join(name)) {
        if path.metadata().is_ok_and(|it| !it.is_dir() && (!it.is_file() || it.len() > MAX_BYTES)) {
            return Err(HostError::Io {
                action: format!("read {}", path.display()),
                cause: format!(
                    "it is not a regular file of up to {}; replace it, or use a command",
                    byte_size(MAX_BYTES)
                ),
            });
        }
    }
    Ok(())
}
