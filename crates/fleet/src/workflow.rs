//! The fan-out. It does no I/O: the server replays it on whichever worker is at hand.

use std::time::Duration;

use futures_util::future::select_all;
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ContinueAsNewOptions, WorkflowContext, WorkflowResult, WorkflowTermination,
};

use crate::batch::{ACTIVITIES_IN_A_RUN, Batch};
use crate::worker::Activities;

/// How often a trial is handed out while its workers die, stop or cannot use the store.
const HANDOUTS: u32 = 5;
/// A trial keeps its own time limits, and heartbeats show that it is alive.
const LONGEST_TRIAL: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Debug, Serialize, Deserialize)]
pub struct Closing {
    pub is_capped: bool,
}

#[workflow]
#[derive(Default)]
pub struct FanOut;

#[workflow_methods]
impl FanOut {
    #[run(name = "prill-trials")]
    pub async fn run(context: &mut WorkflowContext<Self>, batch: Batch) -> WorkflowResult<Closing> {
        let (mut batch, mut pending, mut scheduled) = (batch, Vec::new(), 0);
        loop {
            if context.cancellation_token().is_cancelled() {
                return Err(WorkflowTermination::cancelled());
            }
            if batch.is_empty() && pending.is_empty() {
                return Ok(Closing { is_capped: false });
            }
            // Closing drops what is queued, and stops what runs at its next heartbeat.
            if batch.is_spent() {
                return Ok(Closing { is_capped: true });
            }
            while pending.len() < batch.window
                && scheduled < ACTIVITIES_IN_A_RUN
                && let Some(order) = batch.take()
            {
                let activity = context.execute_activity(Activities::trial, order.clone(), options(&batch));
                pending.push(Box::pin(async move { (order, activity.await) }));
                scheduled += 1;
            }
            if pending.is_empty() {
                match context.continue_as_new(batch, ContinueAsNewOptions::default())? {}
            }
            // This takes the first that is ready, in a fixed order, so a replay takes the same.
            let ((order, ended), _, rest) = select_all(pending).await;
            pending = rest;
            if let Ok(report) = ended {
                batch.note(&order, &report);
            }
        }
    }
}

fn options(batch: &Batch) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(LONGEST_TRIAL)
        .heartbeat_timeout(Duration::from_secs(batch.lost_after_seconds))
        .retry_policy(RetryPolicy::builder().maximum_attempts(HANDOUTS).build())
        .build()
}
