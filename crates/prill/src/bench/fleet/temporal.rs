//! Submitting trials to Temporal, and being a worker.

use prill_bench::Bench;
use prill_config::Config;
use prill_fleet::{Artifacts, FleetError, Server, ServerChoice, Submission, Worker, WorkerEvent};
use prill_protocol::{Ending, Level};
use prill_terminal::Console;
use prill_text::{Masker, one_line, printable};
use prill_trials::{Event, Finished, Plan, TrialSpec, Trials};
use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use super::{EngineOptions, Place, WorkerOptions};
use crate::arguments::Options;
use crate::bench::jobs::cancel_on_signal;
use crate::failure::Failure;
use crate::settings;

const USUAL_QUEUE: &str = "prill";
const USUAL_WINDOW: usize = 100;
const USUAL_LOST_AFTER_SECONDS: u64 = 60;

pub async fn submit(
    bench: &Bench,
    plan: Plan,
    wanted: EngineOptions,
    window: Option<usize>,
    on_event: &(dyn Fn(Event) + Send + Sync),
    cancel: &CancellationToken,
) -> Result<Finished, Failure> {
    let config = bench.config();
    let Some(reached) = cancel.run_until_cancelled(reach(wanted.place, config)).await else {
        let missing = plan.missing.len();
        return Ok(Finished { ending: Ending::Cancelled, results: plan.done, missing, spent_usd: 0.0 });
    };
    let (server, artifacts) = reached?;
    let is_key_variable = |name: &str| prill_providers::is_key_variable(config, name);
    let submission = Submission {
        server: &server,
        artifacts: &artifacts,
        plan: &plan,
        window: window.unwrap_or(USUAL_WINDOW),
        lost_after_seconds: wanted.lost_after.unwrap_or(USUAL_LOST_AFTER_SECONDS),
        secrets: Masker::new(prill_config::known_secrets(config, &is_key_variable, &[])),
        on_event,
    };
    Ok(submission.run(cancel).await?)
}

pub async fn work(
    bench: &Bench,
    wanted: WorkerOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let config = bench.config();
    let (server, artifacts) = reach(wanted.place, config).await?;
    let trials = Trials::new(bench).hiding(vec![settings::database(options, config)]);
    if let Some(gaps) = trials.gaps().await? {
        console.notice(Level::Warning, &gaps);
        if !options.yes {
            return Err(Failure::usage(
                "this system cannot give a whole seal; pass --yes to take trials all the same",
            ));
        }
    }
    let concurrency = wanted.concurrency.map_or_else(|| trials.usual_concurrency(), usize::from);
    let (stop, (events, mut happened)) = (cancel_on_signal()?, unbounded_channel());
    let greeting = format!("Taking trials from {}, {concurrency} at a time.", server.place());
    show(WorkerEvent::Ready { message: greeting }, options, console);
    let cache = config.home.cache().join("fleet");
    let mut working = Box::pin(Worker { server, artifacts, trials, cache, concurrency, events }.run(&stop));
    let ended = loop {
        tokio::select! {
            Some(event) = happened.recv() => show(event, options, console),
            ended = &mut working => break ended,
        }
    };
    while let Ok(event) = happened.try_recv() {
        show(event, options, console);
    }
    Ok(ended.map(|()| 0)?)
}

async fn reach(place: Place, config: &Config) -> Result<(Server, Artifacts), Failure> {
    let Place { artifacts, address, namespace, queue, tls } = place;
    let variable = |name| config.env.get(name).map(str::to_owned);
    let store = artifacts.or_else(|| variable("PRILL_ARTIFACTS")).ok_or_else(|| {
        Failure::usage(
            "tasks and results need a store; pass --artifacts with a folder that every machine has, or \
             s3://BUCKET/PREFIX",
        )
    })?;
    let queue = queue.or_else(|| variable("PRILL_QUEUE")).unwrap_or_else(|| USUAL_QUEUE.to_owned());
    let server = Server::connect(ServerChoice { address, namespace, tls, queue }, &config.env).await?;
    Ok((server, Artifacts::open(&store, &config.cwd, &config.env).await?))
}

fn show(event: WorkerEvent, options: &Options, console: &mut Console) {
    if options.json {
        return console.print_json(&event);
    }
    let label = |spec: &TrialSpec| {
        format!(
            "{} on {} ({})",
            one_line(&spec.contender.name, 60),
            one_line(&spec.task.name, 60),
            spec.attempt
        )
    };
    let (level, text) = match event {
        WorkerEvent::Ready { message } => (Level::Info, message),
        WorkerEvent::Began { spec } => (Level::Info, format!("Began {}.", label(&spec))),
        WorkerEvent::Dropped { spec } => (Level::Warning, format!("Dropped {}.", label(&spec))),
        WorkerEvent::Notice { message } => (Level::Warning, message),
        WorkerEvent::Trial { result } => {
            let reason = result.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
            let level = if result.is_final() { Level::Info } else { Level::Warning };
            (level, format!("{}: {}.{reason}", label(&result.spec), result.outcome.name()))
        }
    };
    console.notice(level, &printable(&text));
}

impl From<FleetError> for Failure {
    fn from(error: FleetError) -> Self {
        match error {
            FleetError::Invalid(_) => Self::usage(error),
            FleetError::Failed(_) => Self::new(error),
        }
    }
}
