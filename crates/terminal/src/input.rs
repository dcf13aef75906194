//! Reading stdin. It is read on threads of their own, since a read cannot be cancelled.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytes;
use prill_protocol::Level;
use tokio::sync::mpsc::{Receiver, channel};

use crate::Console;

/// Of what is piped in, pasted, or saved by the user's editor.
pub(crate) const MAX_INPUT_BYTES: usize = 8 << 20;
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(
        "the input is over 8 MiB, which no model can take; save it to a file and name that in the message"
    )]
    TooLarge,
    #[error("the input is not text; attach a picture with --image, or name the file in the message")]
    NotText,
    #[error("cannot read the input ({0}); check where it is redirected from")]
    Unreadable(#[from] io::Error),
}

/// `message` with whatever is piped in attached. A message of `-` is the input itself.
pub fn with_piped_input(message: String, console: &mut Console) -> Result<String, InputError> {
    if message == "-" {
        return read_to_end();
    }
    if io::stdin().is_terminal() {
        return Ok(message);
    }
    // Schedulers and other programs often leave stdin open, and never write to it.
    let Some(has_begun) = within_patience(&in_background(|| io::stdin().lock().fill_buf().is_ok())) else {
        let text = "no input came on stdin in 3 seconds, so going on without it; a message of `-` waits";
        console.notice(Level::Warning, text);
        return Ok(message);
    };
    if !has_begun {
        return Ok(message);
    }
    let reading = in_background(read_to_end);
    let piped = within_patience(&reading).unwrap_or_else(|| {
        console.notice(Level::Info, "Waiting for the end of the input on stdin…");
        reading.recv().map_err(io::Error::other)?
    })?;
    Ok(if piped.trim().is_empty() {
        message
    } else {
        format!("{message}\n\n<stdin>\n{}\n</stdin>", piped.trim_end())
    })
}

fn in_background<T: Send + 'static>(read: impl FnOnce() -> T + Send + 'static) -> mpsc::Receiver<T> {
    let (sender, done) = mpsc::channel();
    thread::spawn(move || drop(sender.send(read())));
    done
}

fn within_patience<T>(done: &mpsc::Receiver<T>) -> Option<T> {
    done.recv_timeout(PATIENCE).ok()
}

fn read_to_end() -> Result<String, InputError> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    text_of(&bytes)
}

fn text_of(bytes: &[u8]) -> Result<String, InputError> {
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(InputError::TooLarge);
    }
    prill_text::decode(bytes).ok_or(InputError::NotText)
}

/// The lines of stdin, without their endings. The first error is the last item.
pub(crate) fn lines_of_stdin() -> Receiver<Result<String, InputError>> {
    let (sender, lines) = channel(1);
    thread::spawn(move || {
        // Looking for a byte-order mark waits for three bytes, which a typed line may not have.
        let mut input: Box<dyn BufRead> = if io::stdin().is_terminal() {
            Box::new(io::stdin().lock())
        } else {
            Box::new(io::BufReader::new(DecodeReaderBytes::new(io::stdin())))
        };
        while let Some(line) = next_line(&mut input).transpose() {
            let is_last = line.is_err();
            if sender.blocking_send(line).is_err() || is_last {
                break;
            }
        }
    });
    lines
}

/// One line of stdin, without its ending; `None` at the end.
pub(crate) fn read_line() -> Result<Option<String>, InputError> {
    next_line(&mut io::stdin().lock())
}

fn next_line(input: &mut impl BufRead) -> Result<Option<String>, InputError> {
    let mut bytes = Vec::new();
    if input.take(MAX_INPUT_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    Ok(Some(text_of(&bytes)?.trim_end_matches(['\r', '\n']).to_owned()))
}
