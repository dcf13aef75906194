//! Runs contenders on tasks under a seal, and picks one.
//!
//! [`Trials`] is the one handle. It makes a [`Plan`] of what is missing from the [`Store`], and runs one
//! trial or all of them. Nothing here prints or prompts.

mod contest;
mod handle;
mod model;
mod naming;
mod plan;
mod pool;
mod record;
mod relay;
pub mod report;
mod room;
mod settings;
mod spec;
mod store;
mod transcript;
mod trial;

pub use handle::Trials;
pub use naming::Known;
pub use plan::{Estimate, EstimateLine, Plan, Planned, Request};
pub use pool::{Cell, Event, Finished};
pub use record::{Artifact, Outcome, Seals, TrialResult};
pub use spec::{Agent, Contender, Instructions, ModelRef, Recipe, TaskRef, TrialSpec};
pub use store::{Results, Store};
pub use trial::Phase;
