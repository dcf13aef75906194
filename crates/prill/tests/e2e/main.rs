//! The real binary, against a scripted model.
#![allow(clippy::unwrap_used)]

mod crashes;
mod failures;
mod harness;
mod instructions;
mod scripting;
mod sessions;
mod settings;
mod turns;
