//! Runs on disk.

pub mod file;
pub mod folder;
pub mod record;
mod scoring;
