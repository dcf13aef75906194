//! Opens a page in the user's browser.

use std::io;
use std::process::Stdio;

use prill_config::Environment;
use tokio::process::Command;

/// `None` where there is no screen, as over SSH.
pub fn find(env: &Environment) -> Option<&str> {
    let has = |name| env.get(name).is_some();
    env.get("BROWSER").or(match std::env::consts::OS {
        "macos" if !has("SSH_CONNECTION") => Some("open"),
        _ if has("WSL_DISTRO_NAME") => Some("wslview"),
        _ if has("DISPLAY") || has("WAYLAND_DISPLAY") => Some("xdg-open"),
        _ => None,
    })
}

/// The browser gets a process group of its own, so that Ctrl+C here does not close it.
pub fn open(browser: &str, link: &str) -> io::Result<()> {
    let mut command = Command::new(browser);
    command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    command.spawn().map(drop)
}
