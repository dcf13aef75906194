//! Reading files however they were saved, and writing them whole or not at all.

use std::fs;
use std::io;
use std::path::Path;

pub(crate) use prill_disk::Flush;
use prill_disk::Mode;
use serde::Serialize;

use crate::{BenchError, Result};

pub(crate) fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let name = path.display();
    let refusal = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => BenchError::NotFound(format!("There is no file {name}; check the path.")),
        io::ErrorKind::OutOfMemory => {
            BenchError::Failed(format!("{name} does not fit in memory; free some."))
        }
        kind => BenchError::Invalid(format!("{name} cannot be read ({kind}); check its permissions.")),
    };
    let about = fs::metadata(path).map_err(refusal)?;
    if !about.is_file() {
        return Err(BenchError::Invalid(format!("{name} is not a file; put a plain file in its place.")));
    }
    if about.len() > limit {
        let (size, limit) = (prill_text::byte_size(about.len()), prill_text::byte_size(limit));
        return Err(BenchError::Invalid(format!(
            "{name} has {size}, and the limit is {limit}; make it smaller."
        )));
    }
    fs::read(path).map_err(refusal)
}

/// With LF endings.
pub(crate) fn read_text(path: &Path, limit: u64) -> Result<String> {
    let text = prill_text::decode(&read_bytes(path, limit)?).ok_or_else(|| {
        BenchError::Invalid(format!("{} is not text; save it as JSON, YAML or CSV.", path.display()))
    })?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

pub(crate) fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

/// A link stays a link, and a file keeps its permissions.
pub(crate) fn replace(path: &Path, text: &str, flush: Flush) -> Result<()> {
    let write = || {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let mode = fs::metadata(&path).map_or(Mode::New(0o666), |old| Mode::Kept(old.permissions()));
        prill_disk::replace(&path, text.as_bytes(), mode, flush)
    };
    write().map_err(|error| BenchError::unwritable(path, &error))
}
