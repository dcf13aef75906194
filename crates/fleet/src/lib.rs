//! Trials on Temporal. The server hands out the work, and everything else goes through a store.
//!
//! `submit` puts the tasks and a manifest in the store, starts the `workflow`, and reads its history.
//! A `worker` takes one trial as one activity, and puts the result in the store.

mod archive;
mod artifacts;
mod batch;
mod error;
mod history;
mod server;
mod submit;
mod worker;
mod workflow;

pub use artifacts::Artifacts;
pub use error::FleetError;
pub use server::{Server, ServerChoice};
pub use submit::Submission;
pub use worker::{Worker, WorkerEvent};
