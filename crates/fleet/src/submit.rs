//! Sends trials to the queue and brings their results home. It keeps no state of its own, so the
//! same command, run again, joins the workflow that is under way.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use prill_protocol::Ending;
use prill_text::Masker;
use prill_trials::{Event, Finished, Plan, Planned, Store, TrialResult};
use temporalio_client::errors::{WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{UntypedWorkflow, WorkflowStartOptions};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::archive::Links;
use crate::artifacts::Digest;
use crate::batch::{Batch, Listed, Manifest, Order};
use crate::error::blocking;
use crate::history::{History, News};
use crate::workflow::FanOut;
use crate::{Artifacts, FleetError, Server};

const LOOKUPS_AT_ONCE: usize = 16;
/// A cancel needs a worker to act on it. After this long, the workflow is terminated.
const CANCEL_PATIENCE: Duration = Duration::from_secs(4);

pub struct Submission<'a> {
    pub server: &'a Server,
    pub artifacts: &'a Artifacts,
    pub plan: &'a Plan,
    /// Trials that are queued or running at once.
    pub window: usize,
    pub lost_after_seconds: u64,
    /// The keys that must not leave this machine.
    pub secrets: Masker,
    pub on_event: &'a (dyn Fn(Event) + Send + Sync),
}

/// The trials with no result yet, by id, and the results of the others and what they have cost.
struct Ledger {
    open: BTreeSet<String>,
    results: Vec<TrialResult>,
    spent_usd: f64,
}

struct Run<'a> {
    with: &'a Submission<'a>,
    store: &'a Store,
    workflow: String,
    ledger: Mutex<Ledger>,
}

impl Submission<'_> {
    pub async fn run(&self, cancel: &CancellationToken) -> Result<Finished, FleetError> {
        let Plan { missing, done, trials, .. } = self.plan;
        (self.on_event)(self.plan.started());
        let open: BTreeSet<_> = missing.iter().map(|planned| planned.spec.id()).collect();
        // With those that are done, so that the name stays as the work goes on.
        let all: BTreeSet<_> = open.iter().chain(done.iter().map(|result| &result.id)).collect();
        let name = Digest::of(format!("{} {all:?}", self.server.queue).as_bytes());
        let ledger = Mutex::new(Ledger { open, results: done.clone(), spent_usd: 0.0 });
        let run = Run { with: self, store: trials.store(), workflow: format!("prill-{name:.16}"), ledger };
        let ending = match cancel.run_until_cancelled(run.complete()).await {
            Some(ending) => ending?,
            None => run.cancel().await.map(|()| Ending::Cancelled)?,
        };
        let Ledger { results, spent_usd, .. } =
            run.ledger.into_inner().unwrap_or_else(PoisonError::into_inner);
        let missing = done.len() + missing.len() - results.iter().filter(|it| it.is_final()).count();
        Ok(Finished {
            ending: if missing == 0 { Ending::Complete } else { ending },
            results,
            missing,
            spent_usd,
        })
    }
}

impl Run<'_> {
    async fn complete(&self) -> Result<Ending, FleetError> {
        loop {
            self.gather().await?;
            if self.ledger().open.is_empty() {
                return Ok(Ending::Complete);
            }
            let run = match self.running().await? {
                Some(run) => {
                    self.say(format!(
                        "Joining the workflow {}, with the limits that it began with.",
                        self.workflow
                    ));
                    run
                }
                None => match self.start().await? {
                    Some(run) => run,
                    None => continue,
                },
            };
            let ending = tokio::select! {
                ending = self.follow(run) => ending?,
                never = self.with.server.watch(true, |message| self.warn(message)) => match never {},
            };
            // A workflow that was joined may have left out trials that are missing here.
            if ending != Ending::Complete {
                return self.gather().await.map(|()| ending);
            }
        }
    }

    /// Takes the results that are in the store already.
    async fn gather(&self) -> Result<(), FleetError> {
        let open = self.ledger().open.clone();
        let lookups = stream::iter(open).map(Ok);
        let look_up = |id: String| async move {
            match self.with.artifacts.result(&id).await? {
                Some(digest) => self.adopt(id, &digest).await,
                None => Ok(()),
            }
        };
        lookups.try_for_each_concurrent(LOOKUPS_AT_ONCE, look_up).await
    }

    /// The id of the workflow's present run, if it is open.
    async fn running(&self) -> Result<Option<String>, FleetError> {
        let handle = self.with.server.client.get_workflow_handle::<UntypedWorkflow>(&self.workflow);
        let found = self.unless_gone(handle.describe(Default::default()).await)?;
        Ok(found.filter(|it| it.close_time().is_none()).map(|it| it.run_id().to_owned()))
    }

    /// `None` if someone else has just started it.
    async fn start(&self) -> Result<Option<String>, FleetError> {
        let Submission { server, plan, window, lost_after_seconds, .. } = self.with;
        let (manifest, trials) = self.send().await?;
        let batch = Batch {
            manifest,
            trials,
            window: *window,
            retries: plan.retries,
            lost_after_seconds: *lost_after_seconds,
            usd_left: plan.max_cost.map(|cap| cap - self.ledger().spent_usd),
            next: 0,
            again: Default::default(),
        };
        let options = WorkflowStartOptions::new(server.queue.clone(), self.workflow.clone())
            .maybe_execution_timeout(plan.max_time)
            .build();
        match server.client.start_workflow(FanOut::run, batch, options).await {
            Ok(handle) => {
                self.say(format!("Started the workflow {} on {}.", self.workflow, server.place()));
                Ok(Some(handle.info().run_id.clone().unwrap_or_default()))
            }
            Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(None),
            Err(WorkflowStartError::Rpc(status)) => Err(server.refusal(&status)),
            Err(error) => {
                Err(FleetError::Failed(format!("The workflow did not start ({error}); try again.")))
            }
        }
    }

    async fn send(&self) -> Result<(Digest, usize), FleetError> {
        let Submission { artifacts, secrets, plan, .. } = self.with;
        let (mut open, mut tasks, mut trials) = (self.ledger().open.clone(), HashMap::new(), Vec::new());
        for Planned { spec, task_folder, .. } in plan.missing.iter().filter(|it| open.remove(&it.spec.id())) {
            let contender = json(&spec.contender)?;
            if secrets.mask(&contender) != contender {
                return Err(FleetError::Invalid(format!(
                    "The definition of {} holds one of your keys, which is not sent to workers; take it out, and \
                     give the workers their own.",
                    secrets.mask(&spec.contender.name)
                )));
            }
            if !tasks.contains_key(task_folder) {
                tasks.insert(task_folder, artifacts.put_folder(task_folder).await?);
            }
            trials.push(Listed { spec: spec.clone(), task: tasks[task_folder].clone() });
        }
        let manifest = Manifest { prill_version: env!("CARGO_PKG_VERSION").to_owned(), trials };
        Ok((artifacts.put(json(&manifest)?.into_bytes()).await?, manifest.trials.len()))
    }

    async fn follow(&self, run: String) -> Result<Ending, FleetError> {
        let mut history = History::new(self.with.server, self.workflow.clone(), run);
        let mut manifest = None;
        loop {
            match history.next().await? {
                News::Closed(ending) => return Ok(ending),
                News::Reported(order, report) => {
                    let Some(listed) = self.if_open(&mut manifest, &order).await? else { continue };
                    self.ledger().spent_usd += report.spent_usd;
                    if report.settles(&order) {
                        self.adopt(listed.spec.id(), &report.result).await?;
                    }
                }
                News::GivenUp(order, reason) => {
                    let Some(listed) = self.if_open(&mut manifest, &order).await? else { continue };
                    let saved = self.store.save(&TrialResult::error(&listed.spec, reason), &[]);
                    self.close(saved.map_err(|error| FleetError::Failed(error.to_string()))?);
                }
            }
        }
    }

    /// The trial that `order` stands for, unless it has its result.
    async fn if_open<'m>(
        &self,
        held: &'m mut Option<Manifest>,
        order: &Order,
    ) -> Result<Option<&'m Listed>, FleetError> {
        let manifest = match held {
            Some(manifest) => manifest,
            None => held.insert(Manifest::fetch(self.with.artifacts, &order.manifest).await?),
        };
        Ok(manifest.trials.get(order.index).filter(|listed| self.ledger().open.contains(&listed.spec.id())))
    }

    async fn adopt(&self, id: String, digest: &Digest) -> Result<(), FleetError> {
        let scratch = tempfile::tempdir().map_err(|error| FleetError::disk(&std::env::temp_dir(), &error))?;
        let (arrived, store) = (Store::at(scratch.path()), self.store.clone());
        self.with.artifacts.get_folder(digest, &arrived.folder(&id), Links::Refused).await?;
        let adopted = blocking(move || {
            if !arrived.result(&id).is_some_and(|result| result.id == id && result.spec.id() == id) {
                return Err(FleetError::Failed(format!(
                    "What the store has for the trial {id} is not its result; delete results/{id} there."
                )));
            }
            store.adopt(&arrived.folder(&id)).map_err(|error| FleetError::Failed(error.to_string()))
        });
        self.close(adopted.await?);
        Ok(())
    }

    fn close(&self, result: TrialResult) {
        self.ledger().open.remove(&result.id);
        self.ledger().results.push(result.clone());
        (self.with.on_event)(Event::Trial { result: Box::new(result) });
    }

    async fn cancel(&self) -> Result<(), FleetError> {
        let handle = self.with.server.client.get_workflow_handle::<UntypedWorkflow>(&self.workflow);
        let stopping = async {
            if self.unless_gone(handle.cancel(Default::default()).await)?.is_some() {
                let _ = timeout(CANCEL_PATIENCE, handle.get_result(Default::default())).await;
                self.unless_gone(handle.terminate(Default::default()).await)?;
            }
            Ok(())
        };
        stopping.await.map_err(|_: FleetError| {
            FleetError::Failed(format!(
                "Temporal did not take the cancel, so the trials may go on; stop the workers, or run `temporal \
                 workflow terminate -w {}`.",
                self.workflow
            ))
        })
    }

    fn unless_gone<T>(&self, answer: Result<T, WorkflowInteractionError>) -> Result<Option<T>, FleetError> {
        match answer {
            Ok(answer) => Ok(Some(answer)),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
            Err(WorkflowInteractionError::Rpc(status)) => Err(self.with.server.refusal(&status)),
            Err(error) => {
                Err(FleetError::Failed(format!("Temporal's answer is unclear ({error}); try again.")))
            }
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn say(&self, message: String) {
        (self.with.on_event)(Event::Info { message });
    }

    fn warn(&self, message: String) {
        (self.with.on_event)(Event::Notice { message });
    }
}

fn json(value: &impl serde::Serialize) -> Result<String, FleetError> {
    serde_json::to_string(value)
        .map_err(|error| FleetError::Failed(format!("A trial cannot be sent ({error}).")))
}
