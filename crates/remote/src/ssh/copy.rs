//! Putting this binary on a machine that has no prill to talk to.

use std::env::consts::{ARCH, OS};
use std::path::Path;
use std::time::Duration;

use prill_text::byte_size;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::login::Login;
use super::{Ssh, User};

const PIECE_BYTES: usize = 64 << 10;
const STALL: Duration = Duration::from_secs(60);

/// `said` is `missing` or `other`, then the system, the processor and where a copy would go.
pub async fn offer(ssh: &Ssh, login: &mut Login, said: &str, user: &mut dyn User) -> Result<(), String> {
    let host = ssh.address.host();
    let words: Vec<&str> = said.splitn(4, ' ').collect();
    let [state @ ("missing" | "other"), system, processor, copy] = words[..] else {
        return Err(format!(
            "{host} answered `{said}` in place of prill; check what its login shell prints."
        ));
    };
    let lack = match state {
        "missing" => format!("prill is not on {host}"),
        _ => format!("The prill on {host} is another version"),
    };
    let install = format!("install prill {} there, on PATH or as {copy}", env!("CARGO_PKG_VERSION"));
    if (rust_name(system), rust_name(processor)) != (OS.into(), ARCH.into()) {
        return Err(format!("{lack}, and this one is for {OS} {ARCH}, not {system} {processor}; {install}."));
    }
    let unreadable = |error| format!("{lack}, and this one cannot be read ({error}); {install}.");
    let size = ssh.binary.metadata().map_err(unreadable)?.len();
    if !user.agrees(&format!("{lack}. Copy this one ({}) to {copy}?", byte_size(size))) {
        return Err(format!("{lack}; run again with --yes to copy this one, or {install}."));
    }
    user.tell(&format!("Copying prill ({}) to {copy} on {host}.", byte_size(size)));
    let binary = ssh.binary.clone();
    let read = tokio::task::spawn_blocking(move || read(&binary)).await;
    let (bytes, hash) = read.map_err(std::io::Error::from).flatten().map_err(unreadable)?;

    let cause = match send(login, &bytes, &hash).await.as_deref() {
        Some("ready") => return Ok(()),
        Some("failed write") => "it could not be written",
        Some("failed tool") => "there is no sha256sum, shasum or openssl to check it with",
        Some("failed hash") => "what arrived has another hash",
        Some("failed run") => "it does not run there",
        _ => "the link dropped",
    };
    let words = login.process.end().await.1.map(|words| format!(" ({words})")).unwrap_or_default();
    Err(format!("prill was not copied to {host}, because {cause}{words}; try again, or {install}."))
}

fn read(binary: &Path) -> std::io::Result<(Vec<u8>, String)> {
    let bytes = std::fs::read(binary)?;
    let hash = hex::encode(Sha256::digest(&bytes));
    Ok((bytes, hash))
}

/// The script's last word.
async fn send(login: &mut Login, bytes: &[u8], hash: &str) -> Option<String> {
    login.input.write_all(format!("{} {hash}\n", bytes.len()).as_bytes()).await.ok()?;
    let said = timeout(STALL, login.next()).await.ok()??;
    if said != "send" {
        return Some(said);
    }
    for piece in bytes.chunks(PIECE_BYTES) {
        if timeout(STALL, login.input.write_all(piece)).await.ok()?.is_err() {
            break;
        }
    }
    // On a slow link, megabytes may still be in ssh's buffers.
    timeout(5 * STALL, login.next()).await.ok()?
}

/// From what `uname` prints.
fn rust_name(name: &str) -> String {
    match name {
        "Darwin" => "macos".into(),
        "arm64" => "aarch64".into(),
        "amd64" => "x86_64".into(),
        _ => name.to_lowercase(),
    }
}
