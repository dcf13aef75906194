//! `prill bench trial`.

use std::collections::HashMap;
use std::path::PathBuf;

use clap::Args;
use indicatif::ProgressBar;
use prill_bench::Bench;
use prill_protocol::{Level, TurnStatus, dollars};
use prill_terminal::{Console, can_ask, table};
use prill_text::{one_line, printable};
use prill_trials::{Event, Finished, Outcome, Phase, Plan, Request, TrialResult, Trials};
use serde_json::json;
use tokio::sync::mpsc::unbounded_channel;

use super::fleet::{self, EngineOptions};
use super::jobs;
use crate::arguments::Options;
use crate::failure::Failure;
use crate::settings;

const EXAMPLES: &str = "\
Contenders:
  ollama/qwen3                    prill with a profile, a provider/model or a model id
  codex@openai/gpt-5              another agent: codex, pi, opencode or claude
  ollama/qwen3,app.prompt=lean    with a setting; also config=FILE, agents_md=none|FILE and name=LABEL
  reference, nothing              the task's own solution, and no change at all
  NAME                            one from bench.contenders

The same command again runs only the trials that are missing or ended in an error.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct TrialOptions {
    /// Who tries the tasks; those in the settings, or else prill with its usual model, if not given
    #[arg(value_name = "CONTENDER")]
    pub contenders: Vec<String>,
    /// More contenders: prill with each of these
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub models: Vec<String>,
    /// A folder of tasks; those mined from this project if not given
    #[arg(long, value_name = "DIR")]
    pub tasks: Option<PathBuf>,
    /// Only the tasks whose names are, or start with, these
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub task: Vec<String>,
    /// How many attempts each contender has at each task
    #[arg(long, alias = "repeats", value_name = "N")]
    pub repeat: Option<u32>,
    /// Trials at once; local models always take turns [default: half the processors]
    #[arg(short = 'j', long, value_name = "N")]
    pub concurrency: Option<usize>,
    /// How long a contender may work on one task [default: the task's own limit]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<f64>,
    /// What one trial may cost; --max-cost is for the whole run
    #[arg(long, value_name = "USD")]
    pub max_trial_cost: Option<f64>,
    /// How long the whole run may take
    #[arg(long, value_name = "SECONDS")]
    pub max_time: Option<f64>,
    /// How often to try a trial again that ended in an error [default: 1]
    #[arg(long, value_name = "N")]
    pub retries: Option<u32>,
    /// Only say what it would cost
    #[arg(long, alias = "dry-run")]
    pub estimate: bool,
    // It has the id of the global flag that `--resume` is otherwise an alias of, so it takes that one's place.
    /// Every run resumes, so this changes nothing
    #[arg(id = "session", long = "resume", hide = true, num_args = 0, default_missing_value = "")]
    pub resume: Option<String>,
    #[command(flatten)]
    pub engine: EngineOptions,
}

pub async fn run(
    bench: &Bench,
    wanted: TrialOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let is_remote = wanted.engine.is_remote()?;
    let trials = Trials::new(bench).hiding(vec![settings::database(options, bench.config())]);
    let plan = trials.plan(&request(&wanted, options)).await?;
    plan.warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    show_estimate(&plan, wanted.estimate, options, console);
    if wanted.estimate {
        return Ok(0);
    }
    if !is_agreed(&plan, is_remote, options, console)? {
        return Ok(TurnStatus::Interrupted.exit_code());
    }

    let (cancel, (sender, mut events)) = (jobs::cancel_on_signal()?, unbounded_channel());
    let on_event = move |event| _ = sender.send(event);
    let running = async move {
        if is_remote {
            return fleet::submit(bench, plan, wanted.engine, wanted.concurrency, &on_event, &cancel).await;
        }
        let local = tokio::spawn(async move { plan.run(&on_event, &cancel).await });
        Ok(local.await.map_err(Failure::new)??)
    };
    let showing = async {
        let mut progress = Progress::default();
        while let Some(event) = events.recv().await {
            if options.json { console.print_json(&event) } else { progress.show(event, console) }
        }
    };
    let (finished, ()) = tokio::join!(running, showing);
    Ok(conclude(&finished?, &trials, options, console))
}

fn request(wanted: &TrialOptions, options: &Options) -> Request {
    let flags = [
        options.max_rounds.map(|rounds| format!("app.max_rounds={rounds}")),
        options.mode.as_ref().map(|mode| format!("modes.active={}", json!(mode))),
    ];
    Request {
        tasks_dir: wanted.tasks.as_deref().map(settings::absolute),
        tasks: wanted.task.clone(),
        contenders: wanted.contenders.iter().chain(&wanted.models).cloned().collect(),
        model: options.model.clone(),
        provider: options.provider.clone(),
        repeat: wanted.repeat,
        set: options.overrides.iter().cloned().chain(flags.into_iter().flatten()).collect(),
        timeout_seconds: wanted.timeout,
        max_trial_cost: wanted.max_trial_cost,
        max_cost: options.max_cost,
        max_seconds: wanted.max_time,
        concurrency: wanted.concurrency,
        retries: wanted.retries,
    }
}

fn show_estimate(plan: &Plan, is_all: bool, options: &Options, console: &mut Console) {
    let estimate = &plan.estimate;
    if options.json {
        let mut line = json!(estimate);
        line["seals"] = json!(plan.seals);
        jobs::print_event("estimate", line, console);
    } else if is_all {
        let lines = estimate
            .lines
            .iter()
            .map(|it| [it.contender.clone(), format!("{} to run", it.trials), jobs::likely_cost(it.usd)]);
        console.print(&(table(lines) + &estimate.summary));
    } else {
        console.notice(Level::Info, &estimate.summary);
    }
}

fn is_agreed(
    plan: &Plan,
    is_remote: bool,
    options: &Options,
    console: &mut Console,
) -> Result<bool, Failure> {
    if options.yes || !plan.estimate.should_ask {
        return Ok(true);
    }
    if can_ask() && !options.json {
        return jobs::may_go_ahead(console);
    }
    if !is_remote && !plan.seals.are_whole() {
        return Err(Failure::usage(
            "this system cannot give a whole seal; pass --yes to run the trials all the same",
        ));
    }
    Ok(true)
}

fn conclude(finished: &Finished, trials: &Trials, options: &Options, console: &mut Console) -> u8 {
    if options.json {
        jobs::print_event("result", json!(finished), console);
    } else {
        super::trial_results::sum_up(&finished.results, console);
        let spent = jobs::spent(finished.spent_usd);
        let folder = trials.store().root().display();
        console.notice(
            Level::Info,
            &format!("{spent}Each trial's transcript, diff and test output are in {folder}."),
        );
    }
    jobs::report_rest(finished.ending, finished.missing, "the same command", console).unwrap_or(0)
}

/// A line for each trial that ends, over a bar that names those under way.
#[derive(Default)]
struct Progress {
    bar: Option<ProgressBar>,
    labels: HashMap<String, String>,
    under_way: Vec<(String, Phase)>,
}

impl Progress {
    fn show(&mut self, event: Event, console: &mut Console) {
        match event {
            Event::Started { trials, .. } => {
                let has_repeats = trials.iter().any(|cell| cell.attempt > 1);
                self.bar.insert(jobs::bar("", trials.len() as u64)).enable_steady_tick(jobs::TICK);
                for cell in trials {
                    let attempt = if has_repeats { format!(" ({})", cell.attempt) } else { String::new() };
                    let label = format!("{} on {}{attempt}", cell.contender, one_line(&cell.task, 60));
                    self.labels.insert(cell.id, printable(&label).into_owned());
                }
            }
            Event::Phase { id, phase } => {
                self.under_way.retain(|(other, _)| *other != id);
                self.under_way.push((id, phase));
            }
            Event::Trial { result } => {
                self.under_way.retain(|(id, _)| *id != result.id);
                self.bar.iter().for_each(|bar| bar.inc(1));
                let level = if result.outcome == Outcome::Error { Level::Warning } else { Level::Info };
                self.say(level, &self.line(&result), console);
            }
            Event::Info { message } => self.say(Level::Info, &message, console),
            Event::Notice { message } => self.say(Level::Warning, &message, console),
        }
        let doing = self.under_way.iter().map(|(id, phase)| {
            let phase = match phase {
                Phase::SettingUp => "setting up",
                Phase::Working => "working",
                Phase::Grading => "grading",
            };
            format!("{}: {phase}", self.label(id))
        });
        let message = doing.collect::<Vec<_>>().join("; ");
        self.bar.iter().for_each(|bar| bar.set_message(message.clone()));
    }

    fn label(&self, id: &str) -> &str {
        self.labels.get(id).map_or("", String::as_str)
    }

    fn line(&self, result: &TrialResult) -> String {
        let cost = result.cost_usd.filter(|usd| *usd > 0.0).map(|usd| format!(", {}", dollars(usd)));
        let reason = result.reason.as_ref().map(|reason| format!(" {reason}"));
        let (label, outcome, seconds) = (self.label(&result.id), result.outcome.name(), result.seconds);
        format!(
            "{label}: {outcome} in {seconds:.0} s{}.{}",
            cost.unwrap_or_default(),
            reason.unwrap_or_default()
        )
    }

    fn say(&self, level: Level, text: &str, console: &mut Console) {
        match &self.bar {
            Some(bar) => bar.suspend(|| console.notice(level, text)),
            None => console.notice(level, text),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
