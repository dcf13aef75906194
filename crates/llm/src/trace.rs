use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use crate::secrets::Secrets;

const PRIVATE: u32 = 0o600;

/// One exchange in the trace file. Headers are left out and keys are masked.
pub(crate) struct Trace {
    file: File,
    secrets: Secrets,
    /// Held to the end, since a key may be split between two chunks.
    response: Vec<u8>,
}

impl Trace {
    pub fn start(path: &Path, request: &reqwest::Request, secrets: &Secrets) -> io::Result<Self> {
        let mut file = OpenOptions::new().create(true).append(true).mode(PRIVATE).open(path)?;
        if file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(PRIVATE))?;
        }
        let body = String::from_utf8_lossy(request.body().and_then(reqwest::Body::as_bytes).unwrap_or(&[]));
        let entry =
            format!(">>> {} {} {}\n{body}\n", jiff::Timestamp::now(), request.method(), request.url());
        file.write_all(secrets.mask(&entry).as_bytes())?;
        Ok(Self { file, secrets: secrets.clone(), response: Vec::new() })
    }

    pub fn record(&mut self, bytes: &[u8]) {
        self.response.extend_from_slice(bytes);
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        let entry = format!("<<< {} {}\n", jiff::Timestamp::now(), String::from_utf8_lossy(&self.response));
        // A reply that has been paid for is worth more than its trace.
        let _ = self.file.write_all(self.secrets.mask(&entry).as_bytes());
    }
}
