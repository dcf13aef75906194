//! Language servers: lookups and diagnostics.
//!
//! A server is a process in the commands' sandbox. Text reaches it, and comes back from it, only for
//! files that the [`prill_host::Host`] shows.

mod check;
mod diagnostic;
mod files;
mod install;
mod launch;
mod ledger;
mod lookup;
mod messages;
mod position;
mod report;
mod rpc;
mod server;
mod servers;
mod symbols;
mod table;
mod tool;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use prill_text::Masker;

pub use servers::{Edit, Servers};
pub use tool::tools;

/// The person at the terminal, if there is one. Nothing here may wait for ever.
#[async_trait]
pub trait User: Send + Sync {
    /// Whether servers may run in this project. `may_ask` is false for a mere edit.
    async fn trusts_project(&self, may_ask: bool) -> bool;

    async fn allows_install(&self, server: &str, packages: &[String]) -> bool;

    /// The same words are said once.
    fn warn(&self, text: &str);
}

/// The agent that results are for.
#[derive(Clone)]
pub struct Caller {
    pub conversation: String,
    pub user: Arc<dyn User>,
    /// Text is masked before it is cut, since half a secret matches nothing.
    pub masker: Masker,
    /// The most bytes in one result.
    pub room: usize,
}

/// What these locks guard is valid after every step, so a panic elsewhere need not spread.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
