//! Switching the terminal's modes on, and off again from wherever prill ends.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Modes {
    /// Use the alternate screen, which leaves the scrollback as it is.
    pub is_full_screen: bool,
    pub takes_mouse: bool,
}

impl Modes {
    /// Each mode's way on and its way off.
    fn switches(self) -> impl DoubleEndedIterator<Item = (&'static str, &'static str)> {
        [
            (self.is_full_screen, "\x1b[?1049h", "\x1b[?1049l"),
            // No wrapping, so that a terminal with its own idea of an emoji's width spoils one row only.
            (self.is_full_screen, "\x1b[?7l", "\x1b[?7h"),
            // Bracketed paste.
            (true, "\x1b[?2004h", "\x1b[?2004l"),
            // Reports of focus.
            (true, "\x1b[?1004h", "\x1b[?1004l"),
            // Clicks, the wheel and drags, but no plain movement, which would wake prill for nothing.
            (self.takes_mouse, "\x1b[?1000h\x1b[?1002h\x1b[?1006h", "\x1b[?1006l\x1b[?1002l\x1b[?1000l"),
            // The kitty keyboard protocol, for Shift+Enter. A terminal that lacks it ignores this.
            (true, "\x1b[>1u", "\x1b[<u"),
        ]
        .into_iter()
        .filter_map(|(is_used, on, off)| is_used.then_some((on, off)))
    }
}

/// Ends a frame that was cut short, and brings back plain text and the cursor.
const PLAIN: &str = "\x1b[?2026l\x1b[0m\x1b[?25h";

static TAKEN: Mutex<Option<(Modes, Termios)>> = Mutex::new(None);
static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn enter(modes: Modes) -> io::Result<()> {
    let before = tcgetattr(io::stdin())?;
    let mut raw = before.clone();
    raw.make_raw();
    // `Now` keeps what was typed ahead.
    tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
    *lock(&TAKEN) = Some((modes, before));
    write(modes.switches().map(|(on, _)| on).collect::<String>().as_bytes());
    Ok(())
}

/// Puts every mode back. It does nothing if they are not changed, and any thread may call it.
pub(crate) fn restore() {
    let Some((modes, before)) = lock(&TAKEN).take() else { return };
    let _ = tcsetattr(io::stdin(), OptionalActions::Now, &before);
    let offs: String = modes.switches().rev().map(|(_, off)| off).collect();
    write(format!("{PLAIN}{offs}").as_bytes());
}

/// After a SIGSTOP, the shell has set modes of its own.
pub(super) fn reassert() {
    let Some(modes) = lock(&TAKEN).as_ref().map(|(modes, _)| *modes) else { return };
    restore();
    let _ = enter(modes);
}

/// A panic on this thread ends prill, so it gets the terminal back first. One on another thread may
/// be caught there, so its message waits for [`report_panics`].
pub(super) fn restore_on_panic() {
    let (owner, usual) = (thread::current().id(), panic::take_hook());
    panic::set_hook(Box::new(move |panic| {
        if thread::current().id() == owner {
            restore();
        }
        if lock(&TAKEN).is_some() { lock(&PANICS).push(panic.to_string()) } else { usual(panic) }
    }));
}

pub(super) fn report_panics() {
    for message in std::mem::take(&mut *lock(&PANICS)) {
        write(format!("prill {}\n", prill_text::printable(&message)).as_bytes());
    }
}

/// Writes past the standard library's lock, which a stuck or panicking thread may hold. A terminal
/// that is gone takes nothing, and reading reports that.
pub(super) fn write(mut bytes: &[u8]) {
    let stdout = io::stdout();
    while !bytes.is_empty() {
        match rustix::io::write(&stdout, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None)),
            Err(_) => return,
        }
    }
}
