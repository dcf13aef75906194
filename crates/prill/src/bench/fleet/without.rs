//! What a build without Temporal answers.

use prill_bench::Bench;
use prill_terminal::Console;
use prill_trials::{Event, Finished, Plan};
use tokio_util::sync::CancellationToken;

use super::{EngineOptions, WorkerOptions, not_built};
use crate::arguments::Options;
use crate::failure::Failure;

pub async fn submit(
    _: &Bench,
    _: Plan,
    _: EngineOptions,
    _: Option<usize>,
    _: &(dyn Fn(Event) + Send + Sync),
    _: &CancellationToken,
) -> Result<Finished, Failure> {
    Err(not_built())
}

pub async fn work(_: &Bench, _: WorkerOptions, _: &Options, _: &mut Console) -> Result<u8, Failure> {
    Err(not_built())
}
