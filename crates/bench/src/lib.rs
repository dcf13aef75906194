//! Scores models on a set of prompts: sets, runs, checks, judges and statistics.

mod error;
mod pending;
mod run;
mod set;

pub use error::{BenchError, Result};
pub use pending::*;
pub use run::record::*;
pub use set::prompt::*;
