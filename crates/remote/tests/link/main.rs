//! A remote host against a peer in this process, and each of them against a broken other side.
#![allow(clippy::unwrap_used)]

mod addresses;
mod bad_input;
mod calls;
mod drops;
mod rig;
