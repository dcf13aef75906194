//! Copying folders that sealed commands have written in. No link is followed.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

/// Both share blocks with the original where the file system can.
const COPY: &[&str] = if cfg!(target_os = "macos") { &["-cRpP"] } else { &["-a", "--reflink=auto"] };

/// Times and modes are kept, so a build in the copy is as fresh as it was. `to` must not exist.
pub fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    let output = Command::new("cp").args(COPY).arg("--").args([from, to]).stdin(Stdio::null()).output()?;
    let cause = || prill_text::one_line(&String::from_utf8_lossy(&output.stderr), 200).to_string();
    if output.status.success() { Ok(()) } else { Err(io::Error::other(cause())) }
}
