//! The tools, on the real local host in scratch folders.
#![allow(clippy::unwrap_used)]

mod commands;
mod editing;
mod files;
mod finding;
mod machine;
mod pictures;
mod processes;
mod properties;
mod reach;
mod reading;
mod rig;
mod specs;
