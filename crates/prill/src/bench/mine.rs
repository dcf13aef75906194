//! `prill bench mine`, and the bench's side of `/bench save`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use futures_util::future::BoxFuture;
use indicatif::ProgressBar;
use prill_bench::Bench;
use prill_protocol::{Ending, Level, TurnStatus, dollars};
use prill_runtime::TaskSeed;
use prill_tasks::{Decision, Entry, Funnel, MineEvent, MineRequest, SaveRequest, TaskError};
use prill_terminal::{Console, table};
use prill_text::{counted, head, one_line, printable};
use prill_undo::Original;
use serde_json::json;
use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use super::jobs;
use crate::arguments::Options;
use crate::failure::Failure;
use crate::settings;

#[derive(Debug, Args)]
pub struct MineOptions {
    /// How many commits to look at, from the newest [default: 100]
    #[arg(long, value_name = "N")]
    pub last: Option<std::num::NonZeroUsize>,
    /// Installs what the tests need, with the network; detected if not given
    #[arg(long, value_name = "COMMAND")]
    pub setup: Option<String>,
    /// Runs the tests; detected for Rust, Python, JavaScript and Go if not given
    #[arg(long, value_name = "COMMAND")]
    pub test: Option<String>,
    /// A folder outside the repository [default: the project's own, in prill's home]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// How long one run of the tests may take [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    pub timeout: Option<u64>,
    /// Use commit messages as the instructions, and send nothing to a model
    #[arg(long)]
    pub no_model: bool,
}

pub async fn mine(
    bench: &Bench,
    wanted: MineOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let config = Arc::new(bench.config().clone());
    let request = MineRequest {
        last: wanted.last.map(usize::from),
        setup: wanted.setup,
        test: wanted.test,
        out: wanted.out.as_deref().map(settings::absolute),
        timeout_seconds: wanted.timeout,
        provider: options.provider.clone(),
        model: options.model.clone(),
        no_model: wanted.no_model,
        max_cost: config.settings.app.max_cost,
    };
    let (cancel, (sender, mut events)) = (jobs::cancel_on_signal()?, unbounded_channel());
    let on_event = move |event| _ = sender.send(event);
    let running = tokio::spawn(async move { prill_tasks::mine(config, &request, &on_event, &cancel).await });
    let bar = jobs::bar("", 0);
    while let Some(event) = events.recv().await {
        if options.json { console.print_json(&event) } else { show(event, &bar, console) }
    }
    bar.finish_and_clear();
    let funnel = running.await.map_err(Failure::new)?.map_err(failure)?;
    if options.json {
        jobs::print_event("result", json!(funnel), console);
    } else {
        console.print(&summary(&funnel));
    }
    Ok(conclude(&funnel, wanted.out.is_some(), console))
}

fn failure(error: TaskError) -> Failure {
    if error.is_bad_usage() { Failure::usage(error) } else { Failure::new(error) }
}

fn show(event: MineEvent, bar: &ProgressBar, console: &mut Console) {
    let mut tell = |level, text: &str| bar.suspend(|| console.notice(level, text));
    match event {
        MineEvent::Started { commits, .. } => {
            bar.set_length(commits as u64);
            bar.enable_steady_tick(jobs::TICK);
        }
        MineEvent::Commands { setup, test } => {
            let setup = if setup.is_empty() { "none".to_owned() } else { setup.replace('\n', "; ") };
            tell(Level::Info, &format!("Set-up: {setup}\nTests:  {test}"));
        }
        MineEvent::Notice { message } => tell(Level::Info, &message),
        MineEvent::Working { commit, subject, step } => {
            bar.set_message(printable(&format!("{} {step}: {subject}", head(&commit, 8))).into_owned());
        }
        MineEvent::Decided(decision) => {
            bar.inc(1);
            if decision.is_candidate() {
                tell(Level::Info, &verdict(&decision));
            }
        }
    }
}

fn verdict(decision: &Decision) -> String {
    let outcome = decision.reason.map_or("a task".to_owned(), |reason| format!("no task, since {reason}"));
    let detail = if decision.detail.is_empty() { String::new() } else { format!(" ({})", decision.detail) };
    let earlier = if decision.is_remembered { ", as found before" } else { "" };
    format!("{} {}: {outcome}{detail}{earlier}", head(&decision.commit, 8), one_line(&decision.subject, 50))
}

fn summary(funnel: &Funnel) -> String {
    let Funnel { commits, candidates, tasks, .. } = funnel;
    let yielded = format!(
        "Of {}, {candidates} changed code and tests, and {tasks} became {}.",
        counted(*commits, "commit"),
        if *tasks == 1 { "a task" } else { "tasks" }
    );
    let rows = funnel.dropped.iter().map(|it| [format!("{:>5}", it.count), it.label.clone()]);
    match commits - tasks {
        0 => yielded,
        dropped => format!("{yielded} Why {dropped} fell out:\n{}", table(rows)),
    }
}

fn conclude(funnel: &Funnel, is_elsewhere: bool, console: &mut Console) -> u8 {
    if funnel.cost_usd > 0.0 {
        console.notice(Level::Info, &format!("Spent {}.", dollars(funnel.cost_usd)));
    }
    if funnel.tasks > 0 {
        let flag = if is_elsewhere { " --tasks DIR" } else { "" };
        let folder = funnel.folder.display();
        console.notice(
            Level::Info,
            &format!("Saved in {folder}. `prill bench trial{flag}` tries models there."),
        );
    }
    let (warning, exit_code) = match funnel.ending {
        Ending::Cancelled => {
            ("Stopped; the same command does the rest.", TurnStatus::Interrupted.exit_code())
        }
        Ending::Capped => ("The cap on cost was reached; the same command does the rest.", jobs::CAPPED),
        Ending::Complete if funnel.tasks == 0 => (
            "No task was made; try a larger --last, or your own --setup and --test.",
            TurnStatus::Failed.exit_code(),
        ),
        Ending::Complete => return 0,
    };
    console.notice(Level::Warning, warning);
    exit_code
}

/// The session cancels it by dropping it.
pub fn save_task(seed: TaskSeed) -> BoxFuture<'static, Result<String, String>> {
    let TaskSeed { config, request, originals, setup, check, on_step } = seed;
    let entry = |original| match original {
        Original::Absent => None,
        Original::File { bytes, is_executable } => Some(Entry::File { bytes: bytes.into(), is_executable }),
        Original::Link(target) => Some(Entry::Link(target)),
    };
    let originals = originals.into_iter().map(|(path, original)| (path, entry(original))).collect();
    Box::pin(async move {
        let request = SaveRequest { request, originals, check, setup };
        let task = prill_tasks::save(config, request, &*on_step, &CancellationToken::new()).await;
        let task = task.map_err(|error| error.to_string())?;
        let about = task.about.unwrap_or_default();
        let graded = match about.fail_to_pass {
            0 => "by its exit code".to_owned(),
            fixed => {
                format!("with {} to mend and {} to keep passing", counted(fixed, "test"), about.pass_to_pass)
            }
        };
        Ok(format!(
            "Saved the task {}.\n`{}` grades it, {graded}. `prill bench trial` tries models on it.",
            task.folder.display(),
            about.test
        ))
    })
}
