//! Work that spends: it is planned and priced, then started, and it outlives the page that started it.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::stream::{self, Stream};
use prill_bench::{Bench, Estimate, Finished, Job, JudgeRequest, ModelChoice, RunRequest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::models::check_servers;
use crate::refusal::{Refusal, Reply, Sent};
use crate::state::{App, lock};

#[derive(Default)]
pub(crate) struct Jobs {
    /// Only the latest, so that what starts is what the user has just seen priced.
    planned: Mutex<Option<(String, Job)>>,
    latest: Mutex<Option<Started>>,
}

#[derive(Clone)]
struct Started {
    log: watch::Receiver<Log>,
    cancel: CancellationToken,
}

/// Every event so far, as JSON. A page that comes late reads it from the start.
#[derive(Default)]
struct Log {
    events: Vec<String>,
    has_ended: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Last {
    Finished(Finished),
    Failed { error: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wanted {
    Run(RunRequest),
    Judge(JudgeRequest),
    Resume(Vec<String>),
}

#[derive(Serialize)]
pub(crate) struct Plan {
    id: String,
    estimate: Estimate,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    None,
    Running,
    Ended,
}

impl Jobs {
    fn latest(&self) -> Option<Started> {
        lock(&self.latest).clone()
    }

    /// Returns once the job has let go of its files.
    pub async fn stop(&self) {
        if let Some(Started { mut log, cancel }) = self.latest() {
            cancel.cancel();
            drop(log.wait_for(|log| log.has_ended).await);
        }
    }
}

pub(crate) async fn plan(app: App, Sent(wanted): Sent<Wanted>) -> Reply<Plan> {
    let bench = app.bench().await?;
    *lock(&app.jobs.planned) = None;
    let job = match wanted {
        Wanted::Run(mut request) => {
            check_servers(bench.config(), &[&request.models[..], &request.judges].concat()).await?;
            complete_default_judge(&bench, &mut request.judges);
            bench.plan_run(&request).await?
        }
        Wanted::Judge(mut request) => {
            check_servers(bench.config(), &request.judges).await?;
            complete_default_judge(&bench, &mut request.judges);
            bench.plan_judging(&request).await?
        }
        Wanted::Resume(runs) => bench.plan_resume(&runs, &[]).await?,
    };
    let id = uuid::Uuid::new_v4().to_string();
    let plan = Plan { id: id.clone(), estimate: job.estimate(), warnings: job.warnings().to_vec() };
    *lock(&app.jobs.planned) = Some((id, job));
    Ok(Json(plan))
}

/// The page knows the judge in the settings by its name alone, and not by its URL.
fn complete_default_judge(bench: &Bench, judges: &mut [ModelChoice]) {
    let Some(default) = bench.default_judge() else { return };
    let bare = ModelChoice::named(&default.model);
    judges.iter_mut().filter(|judge| **judge == bare).for_each(|judge| judge.clone_from(&default));
}

pub(crate) async fn start(app: App, Sent(plan): Sent<String>) -> Reply {
    let mut latest = lock(&app.jobs.latest);
    if latest.as_ref().is_some_and(|job| !job.log.borrow().has_ended) {
        return Err(Refusal::conflict("A run is under way; wait for it, or stop it on the Run page."));
    }
    let (_, job) = lock(&app.jobs.planned)
        .take_if(|(id, _)| *id == plan)
        .ok_or_else(|| Refusal::conflict("That estimate is out of date; close it and ask for another."))?;
    let (writer, log) = watch::channel(Log::default());
    let cancel = CancellationToken::new();
    tokio::spawn(record(job, Arc::new(writer), cancel.clone()));
    *latest = Some(Started { log, cancel });
    Ok(Json(()))
}

/// The job has a task of its own, so that the log ends even if it panics.
async fn record(job: Job, log: Arc<watch::Sender<Log>>, cancel: CancellationToken) {
    let writer = log.clone();
    let on_event = move |event| writer.send_modify(|log| log.events.push(json!(event).to_string()));
    let last = match tokio::spawn(async move { job.run(&on_event, &cancel).await }).await {
        Ok(Ok(finished)) => Last::Finished(finished),
        Ok(Err(error)) => Last::Failed { error: error.to_string() },
        Err(_) => Last::Failed { error: Refusal::crashed().message },
    };
    log.send_modify(|log| {
        log.events.push(json!(last).to_string());
        log.has_ended = true;
    });
}

pub(crate) async fn status(app: App) -> Json<Status> {
    let status = |job: Started| if job.log.borrow().has_ended { Status::Ended } else { Status::Running };
    Json(app.jobs.latest().map_or(Status::None, status))
}

pub(crate) async fn stop(app: App) -> Json<()> {
    app.jobs.stop().await;
    Json(())
}

pub(crate) async fn events(
    app: App,
) -> Result<Sse<impl Stream<Item = Result<sse::Event, Infallible>>>, Refusal> {
    let none = || Refusal::new(StatusCode::NOT_FOUND, "Nothing has been run since the dashboard started.");
    let log = app.jobs.latest().ok_or_else(none)?.log;
    let events = stream::unfold((log, 0), |(mut log, next)| async move {
        let is_ready = |log: &Log| log.has_ended || next < log.events.len();
        let event = sse::Event::default().data(log.wait_for(is_ready).await.ok()?.events.get(next)?);
        Some((Ok(event), (log, next + 1)))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}
