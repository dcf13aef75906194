//! Runs on disk.

pub mod cache;
pub mod file;
pub mod folder;
pub mod record;
mod scoring;
