//! Giving the terminal back when prill panics or is killed by a fault.

use std::sync::Mutex;
use std::{panic, thread};

use super::modes::{self, lock};

static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A panic on this thread ends prill, so it gets the terminal back first. One on another thread may
/// be caught there, so its message waits for [`report_panics`].
pub(super) fn restore_on_any() {
    let (owner, usual) = (thread::current().id(), panic::take_hook());
    panic::set_hook(Box::new(move |panic| {
        if thread::current().id() == owner {
            modes::restore();
        }
        if modes::is_taken() { lock(&PANICS).push(panic.to_string()) } else { usual(panic) }
    }));
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT, libc::SIGQUIT]
        .into_iter()
        .for_each(catch_once);
}

pub(super) fn report_panics() {
    for message in std::mem::take(&mut *lock(&PANICS)) {
        modes::write(format!("prill {}\n", prill_text::printable(&message)).as_bytes());
    }
}

/// The handler runs on the spare stack that Rust gives each thread, so it works after an overflow too.
#[allow(unsafe_code)]
fn catch_once(signal: libc::c_int) {
    // SAFETY: all zeroes are a valid `sigaction`, and the handler neither allocates nor waits for a lock.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_fatal as extern "C" fn(libc::c_int) as libc::sighandler_t;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}

/// What the runtime said of the cause is lost with the alternate screen, so this says what it can.
#[allow(unsafe_code)]
extern "C" fn on_fatal(signal: libc::c_int) {
    modes::restore_now();
    if signal != libc::SIGQUIT {
        modes::write(match signal {
            libc::SIGABRT => b"\nprill was aborted, perhaps for lack of memory",
            _ => b"\nprill crashed on a stack overflow or another memory fault",
        });
        modes::write(b"; `prill -r latest` goes on from what was saved\n");
    }
    // SAFETY: `raise` may be called in a handler. The signal's usual action is back, and ends prill.
    unsafe { libc::raise(signal) };
}
