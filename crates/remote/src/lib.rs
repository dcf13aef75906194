//! A host over a byte stream, and the peer at its other end.
//!
//! Calls go one way. The user's side has no code that answers one, and takes every reply as data
//! of a bounded size.

mod call;
pub mod calls;
mod greeting;
mod host;
mod link;
mod opening;
mod peer;
pub mod ssh;
pub mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use call::{Call, Calls};
pub use greeting::VERSION;
pub use host::RemoteHost;
pub use link::{Counters, Dial, Link, LinkError, Pending};
pub use opening::{Place, RemoteOptions};
pub use peer::{Context, PeerOptions, serve};
pub use wire::{MAX_FRAME_BYTES, Stream};

/// What these locks guard is valid after every step, so a panic elsewhere need not spread.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
