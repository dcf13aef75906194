//! `--remote`, and the peer at its other end.

pub mod peer;
