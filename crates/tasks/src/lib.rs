//! Coding tasks in Harbor's format.
//!
//! `format` loads a task, sets it up and grades changes to it. `making` turns two versions of a
//! project into a task that is proven to work, for `mining` and for [`save`]. Nothing here prints.

mod error;
mod files;
mod format;
mod git;
mod making;
mod mining;
mod runner;
mod save;

pub use error::{Result, TaskError};
pub use files::{Entry, remove};
pub use format::changes::Changes;
pub use format::prepared::{APP, Grade, Prepared};
pub use format::task::{About, Loaded, Refused, Task, default_folder, load_all};
pub use making::Reason;
pub use mining::funnel::{Decision, Dropped, Funnel, MineEvent};
pub use mining::{MineRequest, mine};
pub use runner::Sealed;
pub use save::{SaveRequest, save};

/// Runs disk work off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| TaskError::Failed(error.to_string()))?
}

/// For patterns that are part of the program, each of which a test reaches.
fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("a built-in pattern is valid")
}
