//! A meeting point for machines that can only dial out.
//!
//! A peer keeps one WebSocket open to the server, and dials another for each use: one for each host
//! that works on it, and one for its own chat. Each is a plain byte stream to those who use it.
//!
//! Errors are one sentence, with the cause and the next step.

mod address;
mod carrier;
mod desk;
mod lines;
mod peer;
mod pem;
mod server;
mod token;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use desk::{Desk, DeskDialer};
pub use peer::{Chat, Invitation, Member};
pub use server::{Guest, GuestDialer, Server, Sessions, StartError};
pub use wire::{Listed, TOKEN_VARIABLE};

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
