//! The terminal, for a front end that reads single keys: its modes, its input, and giving it back.

mod attention;
mod crash;
mod decoder;
mod modes;
#[cfg(test)]
mod tests;

use std::io::{self, Stdin};

use crossterm::event::Event;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep_until};

pub use attention::Alert;
use attention::Attention;
use decoder::Decoder;
pub(crate) use modes::{Modes, restore};

const USUAL_SIZE: (u16, u16) = (80, 24);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// A key, a paste, the mouse, the focus or a new size.
    Event(Event),
    /// prill was stopped and goes on, so what it had drawn is gone.
    Continued,
    /// The terminal is gone. This comes once.
    Closed,
}

/// While this lives, the terminal is in raw mode. It is read with no thread and no timer.
pub(crate) struct Screen {
    modes: Modes,
    /// Only its readiness is used: it stays a blocking file, which the shell shares.
    stdin: AsyncFd<Stdin>,
    decoder: Decoder,
    attention: Attention,
    last_read: Instant,
    is_closed: bool,
    resized: Signal,
    stopped: Signal,
    continued: Signal,
}

impl Screen {
    pub fn open(modes: Modes) -> io::Result<Self> {
        let screen = Self {
            modes,
            stdin: watched_stdin()?,
            decoder: Decoder::default(),
            attention: Attention::new(),
            last_read: Instant::now(),
            is_closed: false,
            resized: signal(SignalKind::window_change())?,
            stopped: signal(SignalKind::from_raw(libc::SIGTSTP))?,
            continued: signal(SignalKind::from_raw(libc::SIGCONT))?,
        };
        crash::restore_on_any();
        modes::enter(modes)?;
        Ok(screen)
    }

    /// Columns and rows.
    pub fn size(&self) -> (u16, u16) {
        let size = rustix::termios::tcgetwinsize(self.stdin.get_ref()).map(|size| (size.ws_col, size.ws_row));
        size.ok().filter(|&(columns, rows)| columns > 0 && rows > 0).unwrap_or(USUAL_SIZE)
    }

    /// Writes `frame` at once, and asks the terminal to show none of it until it has all of it.
    pub fn show(&mut self, frame: &[u8]) {
        modes::write(&[b"\x1b[?2026h", frame, b"\x1b[?2026l"].concat());
    }

    /// Nothing is lost if this is dropped before it is done, as in a `select!`.
    pub async fn next(&mut self) -> Arrival {
        loop {
            if let Some(event) = self.next_waiting() {
                return Arrival::Event(event);
            }
            let patience = self.decoder.patience();
            let deadline = self.last_read + patience.unwrap_or_default();
            tokio::select! {
                biased;
                _ = self.resized.recv() => {
                    let (columns, rows) = self.size();
                    return Arrival::Event(Event::Resize(columns, rows));
                }
                _ = self.stopped.recv() => {
                    self.suspend();
                    return Arrival::Continued;
                }
                _ = self.continued.recv() => {
                    modes::reassert();
                    return Arrival::Continued;
                }
                ready = self.stdin.readable(), if !self.is_closed => {
                    let read = ready.and_then(|mut ready| {
                        ready.try_io(|_| read_waiting(&mut self.decoder)).unwrap_or(Ok(()))
                    });
                    self.last_read = Instant::now();
                    if read.is_err() {
                        self.is_closed = true;
                        return Arrival::Closed;
                    }
                }
                () = async { sleep_until(deadline).await }, if patience.is_some() => {
                    match read_waiting(&mut self.decoder) {
                        Ok(()) => self.last_read = Instant::now(),
                        Err(_) => self.decoder.give_up(),
                    }
                }
            }
        }
    }

    /// Takes in what was typed before prill was ready, for [`Self::next_waiting`].
    pub fn read_typed_ahead(&mut self) {
        // A terminal that is gone is reported by `next`.
        let _ = read_waiting(&mut self.decoder);
        self.last_read = Instant::now();
    }

    /// An event that has already arrived, so that a burst of keys can share one frame.
    pub fn next_waiting(&mut self) -> Option<Event> {
        self.decoder.pop().inspect(|event| self.attention.note(event))
    }

    /// Rings or notifies, unless the user is seen to be here.
    pub fn call(&mut self, alert: Alert, message: &str) {
        if self.attention.is_away() {
            modes::write(alert.sequence(message).as_bytes());
        }
    }

    /// Stops prill as Ctrl+Z does, and returns once it goes on. Everything must then be drawn again.
    pub fn suspend(&mut self) {
        self.lend(|| {
            let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
        });
    }

    /// Gives the terminal back for as long as `work` runs, as for an editor. Everything must then be
    /// drawn again.
    pub fn lend<T>(&mut self, work: impl FnOnce() -> T) -> T {
        restore();
        let done = stoppable(work);
        // It can fail only if the terminal is gone, which `next` reports.
        let _ = modes::enter(self.modes);
        done
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
        crash::report_panics();
    }
}

#[allow(unsafe_code)]
fn watched_stdin() -> io::Result<AsyncFd<Stdin>> {
    // SAFETY: prill never closes or replaces its standard input.
    Ok(unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) }?)
}

/// Reads what is there. `WouldBlock` if nothing is.
fn read_waiting(decoder: &mut Decoder) -> io::Result<()> {
    let stdin = io::stdin();
    let mut bytes = [0; 4096];
    let read = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default()))
        .and_then(|ready| if ready == 0 { Err(Errno::AGAIN) } else { rustix::io::read(&stdin, &mut bytes) });
    match read {
        Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
        Ok(count) => decoder.push(&bytes[..count]),
        Err(Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

/// Runs `work` with SIGTSTP doing what it usually does, so that the shell sees the whole job stop.
#[allow(unsafe_code)]
fn stoppable<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: all zeroes are a valid `sigaction`, which asks for the default action.
    let (usual, mut ours): (libc::sigaction, libc::sigaction) = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values.
    unsafe { libc::sigaction(libc::SIGTSTP, &usual, &mut ours) };
    let done = work();
    // SAFETY: this puts back the action that the call above handed out.
    unsafe { libc::sigaction(libc::SIGTSTP, &ours, std::ptr::null_mut()) };
    done
}
