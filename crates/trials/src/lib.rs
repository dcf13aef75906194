//! Runs contenders on tasks under a seal, and picks one.

mod record;
pub mod report;
mod spec;
mod store;

pub use record::{Artifact, Outcome, Seals, TrialResult};
pub use spec::{Agent, Contender, Instructions, ModelRef, Recipe, TaskRef, TrialSpec};
pub use store::{Results, Store};
