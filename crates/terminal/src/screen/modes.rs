//! Switching the terminal's modes on, and off again from wherever prill ends.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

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

pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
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
    let taken = lock(&TAKEN).take();
    put_back(taken);
}

/// As [`restore`], for a signal's handler: it waits for no lock and allocates nothing.
pub(super) fn restore_now() {
    put_back(TAKEN.try_lock().ok().and_then(|mut taken| taken.take()));
}

fn put_back(taken: Option<(Modes, Termios)>) {
    let Some((modes, before)) = taken else { return };
    let _ = tcsetattr(io::stdin(), OptionalActions::Now, &before);
    write(PLAIN.as_bytes());
    modes.switches().rev().for_each(|(_, off)| write(off.as_bytes()));
}

pub(super) fn is_taken() -> bool {
    lock(&TAKEN).is_some()
}

/// After a SIGSTOP, the shell has set modes of its own.
pub(super) fn reassert() {
    let Some(modes) = lock(&TAKEN).as_ref().map(|(modes, _)| *modes) else { return };
    restore();
    let _ = enter(modes);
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
