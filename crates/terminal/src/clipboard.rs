//! The clipboard, through the system's own programs, so that no window system is linked or loaded.

use std::env;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 64 << 20;
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

const MAC_PICTURE: &str = "ObjC.import('AppKit'); const picture = $.NSImage.alloc.initWithPasteboard($.NSPasteboard.generalPasteboard); \
    picture.isNil() ? '' : $.NSBitmapImageRep.imageRepWithData(picture.TIFFRepresentation)\
    .representationUsingTypeProperties($.NSBitmapImageFileTypePNG, $()).base64EncodedStringWithOptions(0).js";
const WINDOWS_TEXT: &str =
    "[Console]::OutputEncoding = [Text.Encoding]::UTF8; [Console]::Write((Get-Clipboard -Raw))";
const WINDOWS_PICTURE: &str = "$picture = Get-Clipboard -Format Image; if ($picture) { $bytes = New-Object IO.MemoryStream; \
    $picture.Save($bytes, [Drawing.Imaging.ImageFormat]::Png); [Convert]::ToBase64String($bytes.ToArray()) }";
const WINDOWS_COPY: &str =
    "[Console]::InputEncoding = [Text.Encoding]::UTF8; Set-Clipboard ([Console]::In.ReadToEnd())";

type Words = &'static [&'static str];

struct Backend {
    /// The variable that is set where it works; none on macOS.
    sign: Option<&'static str>,
    text: Words,
    /// Prints a PNG, as it is or in base 64.
    picture: Words,
    copy: Words,
}

const BACKENDS: &[Backend] = &[
    Backend {
        sign: None,
        text: &["pbpaste"],
        picture: &["osascript", "-l", "JavaScript", "-e", MAC_PICTURE],
        copy: &["pbcopy"],
    },
    Backend {
        sign: Some("WSL_DISTRO_NAME"),
        text: &["powershell.exe", "-NoProfile", "-Command", WINDOWS_TEXT],
        picture: &["powershell.exe", "-NoProfile", "-Command", WINDOWS_PICTURE],
        copy: &["powershell.exe", "-NoProfile", "-Command", WINDOWS_COPY],
    },
    Backend {
        sign: Some("WAYLAND_DISPLAY"),
        text: &["wl-paste", "--no-newline", "--type", "text"],
        picture: &["wl-paste", "--no-newline", "--type", "image/png"],
        copy: &["wl-copy"],
    },
    Backend {
        sign: Some("DISPLAY"),
        text: &["xclip", "-selection", "clipboard", "-out"],
        picture: &["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
        copy: &["xclip", "-selection", "clipboard", "-in"],
    },
    Backend {
        sign: Some("DISPLAY"),
        text: &["xsel", "--clipboard", "--output"],
        picture: &[],
        copy: &["xsel", "--clipboard", "--input"],
    },
];

#[derive(Debug, thiserror::Error)]
pub enum ClipboardError {
    #[error("there is no clipboard here; use the terminal's own paste, or /attach for a picture")]
    Missing,
    #[error("the clipboard needs wl-clipboard or xclip; install one, or use the terminal's own paste")]
    NoProgram,
    #[error("the clipboard has no text and no picture")]
    Empty,
    #[error("the clipboard holds over 64 MiB; save that to a file, and name it in the message")]
    TooLarge,
    #[error("cannot copy ({0}); select the text with the terminal instead")]
    Unwritable(#[from] io::Error),
}

pub enum Content {
    Text(String),
    Png(Vec<u8>),
}

fn backends() -> impl Iterator<Item = &'static Backend> {
    BACKENDS.iter().filter(|backend| backend.sign.map_or(cfg!(target_os = "macos"), is_set))
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// The picture on the clipboard, or else its text.
pub fn read() -> Result<Content, ClipboardError> {
    let mut error = ClipboardError::Missing;
    for backend in backends() {
        let picture = output_of(backend.picture);
        if picture.as_ref().is_err_and(is_too_large) {
            return Err(ClipboardError::TooLarge);
        }
        if let Some(png) = picture.ok().and_then(png_in) {
            return Ok(Content::Png(png));
        }
        match output_of(backend.text) {
            Err(failure) if failure.kind() == io::ErrorKind::NotFound => error = ClipboardError::NoProgram,
            Err(failure) if is_too_large(&failure) => return Err(ClipboardError::TooLarge),
            bytes => {
                let text = bytes.ok().and_then(|bytes| prill_text::decode(&bytes));
                return text.filter(|text| !text.is_empty()).map(Content::Text).ok_or(ClipboardError::Empty);
            }
        }
    }
    Err(error)
}

fn is_too_large(failure: &io::Error) -> bool {
    failure.kind() == io::ErrorKind::FileTooLarge
}

fn png_in(bytes: Vec<u8>) -> Option<Vec<u8>> {
    let bytes =
        if bytes.starts_with(PNG) { bytes } else { BASE64_STANDARD.decode(bytes.trim_ascii()).ok()? };
    bytes.starts_with(PNG).then_some(bytes)
}

/// Puts `text` on the clipboard of the machine that the user sits at. Over SSH, or with no clipboard
/// program, that is a request to the terminal (OSC 52), which does not say whether it complied.
pub fn copy(text: &str) -> Result<(), ClipboardError> {
    let is_remote = is_set("SSH_CONNECTION") || is_set("SSH_TTY");
    if !is_remote && backends().any(|backend| feed(backend.copy, text).is_ok()) {
        return Ok(());
    }
    // By default tmux ignores OSC 52 from a pane, but sends its own when asked.
    if is_set("TMUX") && feed(&["tmux", "load-buffer", "-w", "-"], text).is_ok() {
        return Ok(());
    }
    let mut out = io::stdout().lock();
    write!(out, "\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))?;
    Ok(out.flush()?)
}

fn spawn(words: Words, stdin: Stdio, stdout: Stdio) -> io::Result<Child> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::NotFound)?;
    Command::new(program).args(arguments).stdin(stdin).stdout(stdout).stderr(Stdio::null()).spawn()
}

fn output_of(words: Words) -> io::Result<Vec<u8>> {
    let mut child = spawn(words, Stdio::null(), Stdio::piped())?;
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    finish(child, move || {
        let mut bytes = Vec::new();
        let length = stdout.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        if length as u64 > MAX_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
    })
}

fn feed(words: Words, text: &str) -> io::Result<()> {
    let mut child = spawn(words, Stdio::piped(), Stdio::null())?;
    let (mut stdin, text) = (child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?, text.to_owned());
    finish(child, move || stdin.write_all(text.as_bytes()))
}

/// A clipboard's owner can hang, and the editor must not hang with it.
fn finish<T: Send + 'static>(
    mut child: Child,
    transfer: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (deadline, (sender, done)) = (Instant::now() + PATIENCE, mpsc::channel());
    thread::spawn(move || drop(sender.send(transfer())));
    let transferred = done.recv_timeout(PATIENCE).map_err(io::Error::other);
    while Instant::now() < deadline {
        match child.try_wait()? {
            Some(status) if status.success() => return transferred?,
            Some(status) => return transferred?.and(Err(io::Error::other(status.to_string()))),
            None => thread::sleep(Duration::from_millis(2)),
        }
    }
    child.kill()?;
    child.wait()?;
    Err(io::ErrorKind::TimedOut.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_is_taken_raw_or_in_base_64_and_text_is_not_one() {
        let png = [PNG, b"rest"].concat();
        assert_eq!(png_in(png.clone()), Some(png.clone()));
        assert_eq!(png_in((BASE64_STANDARD.encode(&png) + "\r\n").into()), Some(png));
        assert_eq!(png_in(b"text".to_vec()), None);
    }

    #[test]
    fn a_program_that_fails_gives_nothing() {
        assert_eq!(output_of(&["sh", "-c", "printf fine"]).unwrap(), b"fine");
        assert!(output_of(&["sh", "-c", "printf half; exit 1"]).is_err());
        assert!(output_of(&["cat", "/dev/zero"]).is_err_and(|failure| is_too_large(&failure)));
        assert!(feed(&["sh", "-c", "test \"$(cat)\" = 語"], "語").is_ok());
    }
}
