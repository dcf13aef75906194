//! A worker: it takes a trial from the queue, runs it with its own keys, and stores the result.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use prill_trials::{Store, TrialResult, TrialSpec, Trials};
use serde::Serialize;
use tempfile::TempDir;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{ApplicationFailure, Runtime, WorkerOptions};
use tokio::sync::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use crate::archive::Links;
use crate::artifacts::Digest;
use crate::batch::{Listed, Manifest, Order, Report};
use crate::error::root_cause;
use crate::workflow::FanOut;
use crate::{Artifacts, FleetError, Server};

/// A cancel reaches a trial with the answer to a heartbeat.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long a workflow waits for the worker that has it in memory, before another replays it.
const STICKY_TIMEOUT: Duration = Duration::from_secs(3);
const WORKFLOW_SLOTS: usize = 8;
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum WorkerEvent {
    Ready { message: String },
    Began { spec: Box<TrialSpec> },
    Trial { result: Box<TrialResult> },
    Dropped { spec: Box<TrialSpec> },
    Notice { message: String },
}

pub struct Worker {
    pub server: Server,
    pub artifacts: Artifacts,
    pub trials: Trials,
    /// For tasks, which hold their solutions, and for results on their way out.
    pub cache: PathBuf,
    pub concurrency: usize,
    pub events: UnboundedSender<WorkerEvent>,
}

impl Worker {
    /// Works until `stop`, and then hands its unfinished trials back to the queue.
    pub async fn run(self, stop: &CancellationToken) -> Result<(), FleetError> {
        let Self { server, artifacts, trials, cache, concurrency, events } = self;
        fs::create_dir_all(&cache).map_err(|error| FleetError::disk(&cache, &error))?;
        let hidden = [Some(cache.as_path()), artifacts.folder()].into_iter().flatten().map(Path::to_owned);
        let trials = trials.hiding(hidden.collect());
        let (manifest, fetching) = Default::default();
        let activities = Activities { artifacts, trials, cache, manifest, fetching, events: events.clone() };

        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(slots(concurrency))
            .workflow_task_slot_supplier(slots(WORKFLOW_SLOTS))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1));
        let options = WorkerOptions::new(server.queue.clone())
            .deployment_options(WorkerDeploymentOptions::from_build_id(format!("prill-{VERSION}")))
            .tuner(tuner.build())
            .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
            .max_heartbeat_throttle_interval(HEARTBEAT)
            .graceful_shutdown_period(Duration::ZERO)
            .register_activities(activities)
            .register_workflow::<FanOut>()
            .map_err(stopped)?;
        let runtime = Runtime::from_current_tokio(RuntimeOptions::default()).map_err(stopped)?;
        let mut worker =
            temporalio_sdk::Worker::new(&runtime, server.client.clone(), options.build()).map_err(stopped)?;
        let shut_down = worker.shutdown_handle();
        let watching = async {
            stop.run_until_cancelled(
                server.watch(false, |message| _ = events.send(WorkerEvent::Notice { message })),
            )
            .await;
            shut_down();
            std::future::pending().await
        };
        tokio::select! {
            ended = worker.run() => ended.map_err(stopped),
            never = watching => never,
        }
    }
}

fn stopped(error: impl std::error::Error + 'static) -> FleetError {
    FleetError::Failed(format!("The worker cannot go on ({}); check the server.", root_cause(&error)))
}

pub struct Activities {
    artifacts: Artifacts,
    trials: Trials,
    cache: PathBuf,
    manifest: Mutex<Option<(Digest, Arc<Manifest>)>>,
    /// Held while a task is fetched, so that its trials fetch it once.
    fetching: Mutex<()>,
    events: UnboundedSender<WorkerEvent>,
}

#[activities]
impl Activities {
    #[activity(name = "prill-trial")]
    pub async fn trial(
        self: Arc<Self>,
        context: ActivityContext,
        order: Order,
    ) -> Result<Report, ActivityError> {
        let cancel = CancellationToken::new();
        let (activities, stop) = (self.clone(), cancel.clone());
        // On a task of its own, so that nothing it waits for can hold up a heartbeat.
        let mut work = tokio::spawn(async move { activities.fulfil(&order, &stop).await });
        let ended = loop {
            context.record_heartbeat(()).await?;
            tokio::select! {
                ended = &mut work => break ended?,
                () = context.cancelled(), if !cancel.is_cancelled() => cancel.cancel(),
                () = tokio::time::sleep(HEARTBEAT) => {}
            }
        };
        ended.map_err(|error| {
            if cancel.is_cancelled() {
                return ActivityError::cancelled();
            }
            let _ = self.events.send(WorkerEvent::Notice { message: error.to_string() });
            ActivityError::application(ApplicationFailure::new(error))
        })
    }
}

impl Activities {
    async fn fulfil(&self, order: &Order, cancel: &CancellationToken) -> Result<Report, FleetError> {
        let manifest = self.manifest(&order.manifest).await?;
        let Listed { spec, task } = manifest.trials.get(order.index).ok_or_else(|| {
            FleetError::Failed("The queue names a trial that is not listed; submit it again.".to_owned())
        })?;
        let id = spec.id();
        // The worker before this one may have died between storing the result and saying so.
        if let Some(result) = self.artifacts.result(&id).await? {
            return Ok(Report { result, is_error: false, spent_usd: 0.0 });
        }
        let (task, scratch) = (self.task(task).await?, self.scratch()?);
        let store = Store::at(scratch.path());
        let folder = store.folder(&id);
        let _ = self.events.send(WorkerEvent::Began { spec: Box::new(spec.clone()) });
        let result =
            self.trials.clone().with_store(store).run_trial(spec, &task, cancel).await.map_err(|error| {
                let _ = self.events.send(WorkerEvent::Dropped { spec: Box::new(spec.clone()) });
                FleetError::Failed(error.to_string())
            })?;
        let stored = self.artifacts.put_folder(&folder).await?;
        let report = Report {
            result: if result.is_final() { self.artifacts.claim(&id, stored).await? } else { stored },
            is_error: !result.is_final(),
            spent_usd: result.cost_usd.unwrap_or_default(),
        };
        let _ = self.events.send(WorkerEvent::Trial { result: Box::new(result) });
        Ok(report)
    }

    async fn manifest(&self, digest: &Digest) -> Result<Arc<Manifest>, FleetError> {
        let mut held = self.manifest.lock().await;
        if let Some((_, manifest)) = held.as_ref().filter(|(known, _)| known == digest) {
            return Ok(manifest.clone());
        }
        let manifest = Manifest::fetch(&self.artifacts, digest).await?;
        // prill is itself a contender, so two versions would mix their scores.
        if manifest.prill_version != VERSION {
            return Err(FleetError::Invalid(format!(
                "A worker has prill {VERSION} and the trials come from {}; use one version everywhere.",
                manifest.prill_version
            )));
        }
        Ok(held.insert((digest.clone(), Arc::new(manifest))).1.clone())
    }

    /// The folder appears by one rename, since the workers on a machine share the cache.
    async fn task(&self, digest: &Digest) -> Result<PathBuf, FleetError> {
        let folder = self.cache.join(digest.to_string());
        if folder.is_dir() {
            return Ok(folder);
        }
        let _alone = self.fetching.lock().await;
        if !folder.is_dir() {
            let draft = self.scratch()?;
            self.artifacts.get_folder(digest, draft.path(), Links::Kept).await?;
            if let Err(error) = fs::rename(draft.path(), &folder)
                && !folder.is_dir()
            {
                return Err(FleetError::disk(&folder, &error));
            }
        }
        Ok(folder)
    }

    fn scratch(&self) -> Result<TempDir, FleetError> {
        let made = fs::create_dir_all(&self.cache).and_then(|()| TempDir::new_in(&self.cache));
        made.map_err(|error| FleetError::disk(&self.cache, &error))
    }
}
