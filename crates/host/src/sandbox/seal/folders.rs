//! Copying and removing folders that sealed commands have written in. No link is followed.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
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

/// Also one with read-only folders in it, as Go's downloads are. A missing one is no error.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
        done => return done,
    }
    let mut folders = vec![folder.to_owned()];
    while let Some(next) = folders.pop() {
        fs::set_permissions(&next, Permissions::from_mode(0o700))?;
        let inner = fs::read_dir(next)?.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.extend(inner.map(|entry| entry.path()));
    }
    fs::remove_dir_all(folder)
}
