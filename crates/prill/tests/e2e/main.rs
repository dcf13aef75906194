//! The real binary, against a scripted model.
#![allow(clippy::unwrap_used)]

mod connecting;
mod crashes;
mod failures;
mod harness;
mod images;
mod instructions;
mod scripting;
mod sessions;
mod settings;
mod turns;
