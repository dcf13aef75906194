//! Conversations in SQLite: an append-only tree of entries for each, and their exports.

mod catalogue;
mod database;
mod entries;
mod error;
pub mod export;
mod import;
mod lock;
mod log;
mod rows;

pub use database::{Journal, Store};
pub use error::StoreError;
pub use import::{Import, Novelty};
pub use log::{SessionLog, path_to};
