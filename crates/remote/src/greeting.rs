//! The line that each side sends first. A login shell may print anything before it.

use std::io::ErrorKind;

use prill_text::one_line;
use tokio::time::timeout;

use crate::LinkError;
use crate::wire::{Inbox, Outbox, Sender, Stream};

/// Of the wire and of every call on it. Both sides must have the same.
pub const VERSION: u32 = 1;
const MARK: &str = "prill-link ";
const MAX_NOISE_BYTES: usize = 64 << 10;
const SHOWN_CHARS: usize = 200;

/// Greets, and waits for the other side to. The caller runs the returned future to keep sending.
pub(crate) async fn exchange(
    stream: Stream,
    other: &str,
) -> Result<(Inbox, Outbox, impl Future<Output = std::io::Error> + Send + Unpin + use<>), LinkError> {
    let (mut inbox, outbox, sender) = stream.split();
    outbox.send_bytes(format!("\n{MARK}{VERSION} {}\n", env!("CARGO_PKG_VERSION")).into_bytes());
    let mut sending = Box::pin(Sender::run(sender));
    let mut noise = Vec::new();
    let mut has_failed = false;
    let heard = {
        let hearing = timeout(inbox.silence, hear(&mut inbox, &mut noise));
        tokio::pin!(hearing);
        tokio::select! {
            heard = &mut hearing => heard,
            // What it said before it hung up explains more than a broken pipe does.
            _ = &mut sending => {
                has_failed = true;
                hearing.await
            }
        }
    };
    let cause = match heard.unwrap_or(Err(ErrorKind::TimedOut)) {
        Ok((VERSION, _)) if !has_failed => return Ok((inbox, outbox, sending)),
        Ok((VERSION, _)) => "it hung up".to_owned(),
        Ok((version, release)) => {
            return Err(LinkError::Version { other: other.into(), version, release: one_line(&release, 40) });
        }
        Err(ErrorKind::TimedOut) => format!("it did not greet in {} s", inbox.silence.as_secs_f32()),
        Err(ErrorKind::FileTooLarge) => "it printed 64 KiB of something else".to_owned(),
        Err(_) => "it hung up".to_owned(),
    };
    let noise = String::from_utf8_lossy(&noise);
    let cause = match noise.lines().rfind(|line| !line.trim().is_empty()) {
        Some(last) => format!("{cause}, after `{}`", prill_text::printable(&one_line(last, SHOWN_CHARS))),
        None => cause,
    };
    Err(LinkError::NoGreeting { other: other.into(), cause })
}

async fn hear(inbox: &mut Inbox, noise: &mut Vec<u8>) -> Result<(u32, String), ErrorKind> {
    let mut start = 0;
    while noise.len() < MAX_NOISE_BYTES {
        noise.extend(inbox.bytes(1).await.map_err(|error| error.kind())?);
        if noise.ends_with(b"\n") {
            if let Some(greeting) = parse(&String::from_utf8_lossy(&noise[start..])) {
                noise.truncate(start);
                return Ok(greeting);
            }
            start = noise.len();
        }
    }
    Err(ErrorKind::FileTooLarge)
}

fn parse(line: &str) -> Option<(u32, String)> {
    let (version, release) = line.strip_prefix(MARK)?.split_once(' ')?;
    Some((version.parse().ok()?, prill_text::printable(release.trim()).into_owned()))
}
