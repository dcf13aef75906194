//! Runs a plan on this machine, several trials at a time.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use prill_bench::Result;
use prill_protocol::Ending;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::handle::cancelled;
use crate::relay::{Purse, lock};
use crate::trial::Setting;
use crate::{Phase, Plan, Planned, TrialResult};

const PAUSE_BEFORE_RETRY: Duration = Duration::from_secs(1);
/// After so many, a contender's model or program is taken to be down for the rest of the run.
const MAX_ERRORS_IN_A_ROW: u32 = 3;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// `trials` are those that will be run.
    Started {
        trials: Vec<Cell>,
        done: usize,
    },
    Phase {
        id: String,
        phase: Phase,
    },
    Trial {
        result: Box<TrialResult>,
    },
    Info {
        message: String,
    },
    /// A warning.
    Notice {
        message: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Cell {
    pub id: String,
    pub task: String,
    pub contender: String,
    pub attempt: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finished {
    pub ending: Ending,
    /// Of all the plan's trials, old and new, errors included.
    pub results: Vec<TrialResult>,
    /// How many have no result, or an error.
    pub missing: usize,
    /// By this run, with what errors and stopped trials cost.
    pub spent_usd: f64,
}

type OnEvent<'a> = &'a (dyn Fn(Event) + Send + Sync);

impl Plan {
    pub fn started(&self) -> Event {
        let cell = |Planned { spec, .. }: &Planned| Cell {
            id: spec.id(),
            task: spec.task.name.clone(),
            contender: spec.contender.name.clone(),
            attempt: spec.attempt,
        };
        Event::Started { trials: self.missing.iter().map(cell).collect(), done: self.done.len() }
    }

    /// At a cancel or a cap, the trials that are under way are dropped and stay missing.
    pub async fn run(self, on_event: OnEvent<'_>, cancel: &CancellationToken) -> Result<Finished> {
        on_event(self.started());
        let (stop, purse) = (cancel.child_token(), Arc::new(Purse::new(self.max_cost)));
        let mut out_of_time = std::pin::pin!(tokio::time::sleep(self.max_time.unwrap_or(Duration::MAX)));
        let (mut waiting, mut running) = (VecDeque::from_iter(&self.missing), FuturesUnordered::new());
        let (mut results, mut errors) = (self.done.clone(), HashMap::<&str, u32>::new());
        let (mut is_local_busy, mut failure) = (false, None);
        loop {
            while running.len() < self.concurrency && !stop.is_cancelled() && !purse.is_empty() {
                let next = waiting.iter().position(|trial| !(trial.is_local && is_local_busy));
                let Some(trial) = next.and_then(|place| waiting.remove(place)) else { break };
                is_local_busy |= trial.is_local;
                running.push(self.run_one(trial, &purse, on_event, &stop));
            }
            let (trial, phase, ended) = tokio::select! {
                next = running.next() => match next { Some(next) => next, None => break },
                () = &mut out_of_time, if !stop.is_cancelled() => {
                    stop.cancel();
                    continue;
                }
            };
            is_local_busy &= !trial.is_local;
            let result = match ended {
                Ok(result) => result,
                Err(error) => {
                    if error != cancelled() {
                        failure = Some(error);
                        stop.cancel();
                    }
                    continue;
                }
            };
            let name = trial.spec.contender.name.as_str();
            let count = errors.entry(name).or_default();
            *count = if result.is_final() { 0 } else { *count + u32::from(phase == Phase::Working) };
            on_event(Event::Trial { result: Box::new(result.clone()) });
            results.push(result);
            if *count >= MAX_ERRORS_IN_A_ROW && waiting.iter().any(|it| it.spec.contender.name == name) {
                waiting.retain(|other| other.spec.contender.name != name);
                let message =
                    format!("{name} had {count} errors in a row, so its other trials are left for later.");
                on_event(Event::Notice { message });
            }
        }
        let missing =
            self.done.len() + self.missing.len() - results.iter().filter(|it| it.is_final()).count();
        let ending = match missing > 0 {
            true if cancel.is_cancelled() => Ending::Cancelled,
            true if stop.is_cancelled() || purse.is_empty() => Ending::Capped,
            _ => Ending::Complete,
        };
        failure.map_or(Ok(Finished { ending, results, missing, spent_usd: purse.spent() }), Err)
    }

    /// With its retries. The phase is the last that it reached.
    async fn run_one<'a>(
        &self,
        trial: &'a Planned,
        purse: &Arc<Purse>,
        on_event: OnEvent<'_>,
        cancel: &CancellationToken,
    ) -> (&'a Planned, Phase, Result<TrialResult>) {
        let (id, reached) = (trial.spec.id(), std::sync::Mutex::new(Phase::SettingUp));
        let on_phase = |phase| {
            *lock(&reached) = phase;
            on_event(Event::Phase { id: id.clone(), phase });
        };
        let mut retries = 0..self.retries;
        let ended = loop {
            let setting = Setting { purse: Arc::clone(purse), on_phase: &on_phase, cancel };
            let ended = self.trials.run_in(&trial.spec, &trial.task_folder, setting).await;
            let is_again = ended.as_ref().is_ok_and(|it| !it.is_final())
                && !purse.is_empty()
                && retries.next().is_some();
            if !is_again || cancel.run_until_cancelled(tokio::time::sleep(PAUSE_BEFORE_RETRY)).await.is_none()
            {
                break ended;
            }
        };
        (trial, *lock(&reached), ended)
    }
}
