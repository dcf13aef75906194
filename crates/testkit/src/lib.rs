//! A scripted model server and scratch workspaces, for tests only.
#![allow(clippy::unwrap_used)]

pub mod model;
mod scratch;
mod server;
mod terminal;
mod transport;

use std::path::PathBuf;

pub use scratch::{Scratch, wait_until};
pub use server::{Received, Response, Server};
pub use terminal::Terminal;
pub use transport::Transport;

/// A folder of the recorded data that `PRILL_TEST_DATA` names. Tests that call this are
/// `#[ignore]`d and have `recorded` in their path, so that `.ci/run` can select them.
pub fn test_data(folder: &str) -> PathBuf {
    let root = std::env::var_os("PRILL_TEST_DATA").expect("PRILL_TEST_DATA names the recorded data");
    PathBuf::from(root).join(folder)
}
