//! Work that spends: it is planned and priced, then started, and it outlives the page that started it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, Stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::refusal::{Refusal, Reply, Sent};
use crate::state::{App, lock};

/// One job goes at a time, whatever its kind, since two would spoil each other's timings.
#[derive(Default)]
pub(crate) struct Jobs {
    /// Only the latest, so that what starts is what the user has just seen priced.
    planned: Mutex<Option<(String, Work)>>,
    latest: Mutex<HashMap<Kind, Started>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Run,
    Mining,
    Trials,
}

type Outcome = BoxFuture<'static, Result<Value, String>>;

pub(crate) struct Work {
    kind: Kind,
    begin: Box<dyn FnOnce(Writer, CancellationToken) -> Outcome + Send>,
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

#[derive(Clone)]
pub(crate) struct Writer(Arc<watch::Sender<Log>>);

#[derive(Serialize)]
pub(crate) struct Plan<Estimate> {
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

impl Work {
    /// The fields of what `begin` comes to make the last event, `finished`.
    pub fn new<Running, Last: Serialize, Error: ToString>(
        kind: Kind,
        begin: impl FnOnce(Writer, CancellationToken) -> Running + Send + 'static,
    ) -> Self
    where
        Running: Future<Output = Result<Last, Error>> + Send + 'static,
    {
        let last = |outcome: Result<Last, Error>| outcome.map(|it| json!(it)).map_err(|it| it.to_string());
        Self { kind, begin: Box::new(move |log, cancel| begin(log, cancel).map(last).boxed()) }
    }
}

impl Writer {
    pub fn add(&self, event: impl Serialize) {
        self.0.send_modify(|log| log.events.push(json!(event).to_string()));
    }
}

impl Started {
    /// Returns once the job has let go of its files.
    async fn stop(mut self) {
        self.cancel.cancel();
        drop(self.log.wait_for(|log| log.has_ended).await);
    }
}

impl Jobs {
    fn latest(&self, kind: Kind) -> Option<Started> {
        lock(&self.latest).get(&kind).cloned()
    }

    pub fn forget_plan(&self) {
        *lock(&self.planned) = None;
    }

    pub fn offer<Estimate>(&self, work: Work, estimate: Estimate, warnings: Vec<String>) -> Plan<Estimate> {
        let id = uuid::Uuid::new_v4().to_string();
        *lock(&self.planned) = Some((id.clone(), work));
        Plan { id, estimate, warnings }
    }

    /// `take` is called only if nothing is under way.
    pub fn start(&self, take: impl FnOnce() -> Result<Work, Refusal>) -> Reply {
        let mut latest = lock(&self.latest);
        if let Some((kind, _)) = latest.iter().find(|(_, job)| !job.log.borrow().has_ended) {
            return Err(Refusal::conflict(match kind {
                Kind::Run => "A run is under way; wait for it, or stop it on the Run page.",
                Kind::Mining => "Mining is under way; wait for it, or stop it on the Tasks page.",
                Kind::Trials => "Trials are under way; wait for them, or stop them on the Trials page.",
            }));
        }
        let Work { kind, begin } = take()?;
        let (writer, log) = watch::channel(Log::default());
        let (writer, cancel) = (Writer(Arc::new(writer)), CancellationToken::new());
        tokio::spawn(record(begin(writer.clone(), cancel.clone()), writer));
        latest.insert(kind, Started { log, cancel });
        Ok(Json(()))
    }

    pub async fn stop_all(&self) {
        let all = Vec::from_iter(lock(&self.latest).values().cloned());
        for job in all {
            job.stop().await;
        }
    }
}

pub(crate) async fn start(app: App, Sent(plan): Sent<String>) -> Reply {
    app.jobs.start(|| {
        let planned = lock(&app.jobs.planned).take_if(|(id, _)| *id == plan);
        let stale = || Refusal::conflict("That estimate is out of date; close it and ask for another.");
        planned.map(|(_, work)| work).ok_or_else(stale)
    })
}

/// The job has a task of its own, so that the log ends even if it panics.
async fn record(job: Outcome, Writer(log): Writer) {
    let last = match tokio::spawn(job).await.unwrap_or_else(|_| Err(Refusal::crashed().message)) {
        Ok(mut finished) => {
            finished["type"] = json!("finished");
            finished
        }
        Err(error) => json!({ "type": "failed", "error": error }),
    };
    log.send_modify(|log| {
        log.events.push(last.to_string());
        log.has_ended = true;
    });
}

pub(crate) async fn status(app: App, Path(kind): Path<Kind>) -> Json<Status> {
    let status = |job: Started| if job.log.borrow().has_ended { Status::Ended } else { Status::Running };
    Json(app.jobs.latest(kind).map_or(Status::None, status))
}

pub(crate) async fn stop(app: App, Path(kind): Path<Kind>) -> Json<()> {
    if let Some(job) = app.jobs.latest(kind) {
        job.stop().await;
    }
    Json(())
}

pub(crate) async fn events(
    app: App,
    Path(kind): Path<Kind>,
) -> Result<Sse<impl Stream<Item = Result<sse::Event, Infallible>>>, Refusal> {
    let none = || Refusal::new(StatusCode::NOT_FOUND, "Nothing has been run since the dashboard started.");
    let log = app.jobs.latest(kind).ok_or_else(none)?.log;
    let events = stream::unfold((log, 0), |(mut log, next)| async move {
        let is_ready = |log: &Log| log.has_ended || next < log.events.len();
        let event = sse::Event::default().data(log.wait_for(is_ready).await.ok()?.events.get(next)?);
        Some((Ok(event), (log, next + 1)))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}
