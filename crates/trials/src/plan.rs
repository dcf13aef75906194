//! Which trials are wanted, which of them are missing, and what those may cost.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use prill_bench::{BenchError, Result};
use prill_protocol::{Usage, dollars, grouped};
use serde::{Deserialize, Serialize};

use crate::handle::{blocking, of_task};
use crate::naming::Entrant;
use crate::{Seals, TaskRef, TrialResult, TrialSpec, Trials};

const MAX_TRIALS: usize = 200_000;
/// For a contender with no results yet: a few dozen rounds, mostly from the provider's cache.
const USUAL_TRIAL: Usage =
    Usage { input_tokens: 600_000, cached_tokens: 480_000, cache_write_tokens: 0, output_tokens: 10_000 };
const WORTH_ASKING_USD: f64 = 1.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub tasks_dir: Option<PathBuf>,
    /// Names, or their beginnings. Empty for all.
    pub tasks: Vec<String>,
    /// As on the command line. Empty for those in the settings, or else prill with its usual model.
    pub contenders: Vec<String>,
    /// For contenders that name no model.
    pub model: Option<String>,
    pub provider: Option<String>,
    pub repeat: Option<u32>,
    /// `KEY=VALUE`s for every contender that is prill.
    pub set: Vec<String>,
    pub timeout_seconds: Option<f64>,
    pub max_trial_cost: Option<f64>,
    /// These two are for the whole run.
    pub max_cost: Option<f64>,
    pub max_seconds: Option<f64>,
    pub concurrency: Option<usize>,
    /// How often an error is tried again within the run.
    pub retries: Option<u32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Planned {
    pub spec: TrialSpec,
    pub task_folder: PathBuf,
    /// Its model is on the user's own hardware, so it waits its turn.
    pub is_local: bool,
}

pub struct Plan {
    /// Task by task, so that one set-up serves all, and a run that stops early is still even.
    pub missing: Vec<Planned>,
    pub done: Vec<TrialResult>,
    pub warnings: Vec<String>,
    /// What this machine can seal.
    pub seals: Seals,
    pub estimate: Estimate,
    pub trials: Trials,
    pub max_cost: Option<f64>,
    pub max_time: Option<Duration>,
    pub(crate) concurrency: usize,
    pub retries: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Estimate {
    pub lines: Vec<EstimateLine>,
    /// Without the contenders that have no price.
    pub usd: f64,
    /// It may be dear, or the seal is not whole.
    pub should_ask: bool,
    pub summary: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct EstimateLine {
    pub contender: String,
    pub trials: usize,
    pub usd: Option<f64>,
    /// From its earlier trials, and not from a guess.
    pub is_measured: bool,
}

impl Trials {
    /// Nothing is spent, and nothing of a task is run.
    pub async fn plan(&self, request: &Request) -> Result<Plan> {
        check_limits(request)?;
        let settings = &self.config().settings;
        let folder =
            request.tasks_dir.as_ref().map_or_else(|| self.tasks_dir(), |it| self.config().cwd.join(it));
        let names = request.tasks.clone();
        let (tasks, mut warnings) = blocking(move || tasks(folder, &names)).await??;
        let entrants = self.entrants(request, &mut warnings).await?;
        let repeat = request.repeat.unwrap_or(1);
        if tasks.len().saturating_mul(entrants.len()).saturating_mul(repeat as usize) > MAX_TRIALS {
            let most = grouped(MAX_TRIALS as u64);
            return Err(BenchError::Invalid(format!(
                "That is over {most} trials; ask for fewer repeats or tasks."
            )));
        }
        let store = self.store().clone();
        let earlier = blocking(move || store.results()).await?;
        warnings.extend(earlier.warnings);
        let earlier = earlier.results.into_iter().filter(TrialResult::is_final);
        let earlier: HashMap<String, TrialResult> =
            earlier.map(|result| (result.id.clone(), result)).collect();

        let (mut missing, mut done, mut counts) = (Vec::new(), Vec::new(), vec![0; entrants.len()]);
        for (task, task_folder) in &tasks {
            for (attempt, (place, entrant)) in
                (1..=repeat).flat_map(|it| std::iter::repeat(it).zip(entrants.iter().enumerate()))
            {
                let spec = TrialSpec { task: task.clone(), contender: entrant.contender.clone(), attempt };
                let id = spec.id();
                if let Some(result) = earlier.get(&id) {
                    done.push(TrialResult { spec, ..result.clone() });
                    continue;
                }
                self.store().check_format(&id)?;
                counts[place] += 1;
                let is_local = entrant.endpoint.as_ref().is_some_and(|endpoint| endpoint.is_local);
                missing.push(Planned { spec, task_folder: task_folder.clone(), is_local });
            }
        }

        let room = self.room().await?;
        warnings.extend(room.gaps.clone());
        let max_cost = request.max_cost.or(settings.app.max_cost);
        let mut estimate =
            Estimate { should_ask: !room.seals.are_whole() && !missing.is_empty(), ..Estimate::default() };
        for (entrant, trials) in entrants.iter().zip(counts).filter(|(_, count)| *count > 0) {
            let line = estimate_line(entrant, trials, earlier.values());
            if line.usd.is_none() && (max_cost.is_some() || entrant.contender.max_cost.is_some()) {
                let name = &line.contender;
                warnings.push(format!(
                    "A cap on cost cannot hold for {name}, whose model has no price; set its `price`."
                ));
            }
            estimate.should_ask |=
                line.usd.is_none() && entrant.endpoint.as_ref().is_some_and(|it| !it.is_local);
            estimate.usd += line.usd.unwrap_or(0.0);
            estimate.lines.push(line);
        }
        estimate.should_ask |= estimate.usd.min(max_cost.unwrap_or(f64::MAX)) >= WORTH_ASKING_USD;
        estimate.summary = summary(&estimate, missing.len(), done.len(), max_cost);
        Ok(Plan {
            missing,
            done,
            warnings,
            seals: room.seals,
            estimate,
            trials: self.clone(),
            max_cost,
            max_time: request.max_seconds.map(Duration::from_secs_f64),
            concurrency: request.concurrency.unwrap_or_else(|| self.usual_concurrency()),
            retries: request.retries.unwrap_or(1),
        })
    }

    async fn entrants(&self, request: &Request, warnings: &mut Vec<String>) -> Result<Vec<Entrant>> {
        let mut typed = request.contenders.clone();
        if typed.is_empty() && request.model.is_none() {
            typed.extend(self.config().settings.bench.contenders.keys().cloned());
        }
        typed.extend(typed.is_empty().then(|| "prill".to_owned()));
        let mut entrants: Vec<Entrant> = Vec::new();
        for typed in typed {
            let entrant = self.entrant(typed.trim(), request).await?;
            let (name, key) = (&entrant.contender.name, entrant.contender.key());
            if let Some(twin) = entrants.iter().find(|other| other.contender.key() == key) {
                warnings.push(format!("{name} is the same as {}, so it is left out.", twin.contender.name));
            } else if entrants.iter().any(|other| other.contender.name == *name) {
                return Err(BenchError::Invalid(format!(
                    "Two contenders are called {name}; give one another `name=`."
                )));
            } else {
                warnings.extend(Vec::from_iter(
                    entrant.notices.iter().filter(|it| !warnings.contains(it)).cloned(),
                ));
                entrants.push(entrant);
            }
        }
        Ok(entrants)
    }
}

fn check_limits(request: &Request) -> Result<()> {
    let count = |count: Option<usize>| count.map(|count| count as f64);
    let limits = [
        ("--timeout", request.timeout_seconds),
        ("--max-time", request.max_seconds),
        ("--max-trial-cost", request.max_trial_cost),
        ("--max-cost", request.max_cost),
        ("--repeat", request.repeat.map(f64::from)),
        ("--concurrency", count(request.concurrency)),
    ];
    match limits.iter().find(|(_, limit)| limit.is_some_and(|limit| !(limit > 0.0 && limit <= 1e9))) {
        Some((flag, _)) => Err(BenchError::Invalid(format!(
            "{flag} is out of range; give a number above 0, up to a billion."
        ))),
        None => Ok(()),
    }
}

type Tasks = Vec<(TaskRef, PathBuf)>;

/// With a warning for each that cannot be run.
fn tasks(folder: PathBuf, names: &[String]) -> Result<(Tasks, Vec<String>)> {
    let mut loaded = match folder.exists() {
        true => prill_tasks::load_all(&folder).map_err(of_task)?,
        false => prill_tasks::Loaded::default(),
    };
    let all = || loaded.tasks.iter().map(|task| &task.name).chain(loaded.refused.iter().map(|it| &it.name));
    if let Some(name) = names.iter().find(|name| !all().any(|task| task.starts_with(*name))) {
        let near = prill_text::nearest(name, all().map(String::as_str));
        let next = near.map_or("check its name".to_owned(), |near| format!("did you mean {near}?"));
        return Err(BenchError::Invalid(format!("There is no task {name} in {}; {next}", folder.display())));
    }
    let whole: Vec<&String> = names.iter().filter(|name| all().any(|task| task == *name)).collect();
    let matches = |task: &String, name: &String| {
        if whole.contains(&name) { task == name } else { task.starts_with(name) }
    };
    let is_wanted = |task: &String| names.is_empty() || names.iter().any(|name| matches(task, name));
    loaded.tasks.retain(|task| is_wanted(&task.name));
    let refused = loaded.refused.iter().filter(|it| is_wanted(&it.name));
    let mut warnings: Vec<_> = refused.map(|it| format!("{} is left out: {}", it.name, it.reason)).collect();
    let (mut tasks, mut first_names) = (Tasks::new(), HashMap::<String, String>::new());
    for task in loaded.tasks {
        match task.hash() {
            Ok(digest) if let Some(twin) = first_names.get(&digest) => {
                warnings.push(format!("{} is left out: it is a copy of {twin}.", task.name))
            }
            Ok(digest) => {
                first_names.insert(digest.clone(), task.name.clone());
                tasks.push((TaskRef { name: task.name, digest }, task.folder));
            }
            Err(error) => warnings.push(format!("{} is left out: {error}", task.name)),
        }
    }
    if tasks.is_empty() {
        return Err(BenchError::Invalid(warnings.into_iter().next().unwrap_or_else(|| {
            format!(
                "There is no task in {}; run `prill bench mine`, or name a folder with --tasks.",
                folder.display()
            )
        })));
    }
    Ok((tasks, warnings))
}

fn estimate_line<'a>(
    entrant: &Entrant,
    trials: usize,
    earlier: impl Iterator<Item = &'a TrialResult>,
) -> EstimateLine {
    let contender = &entrant.contender;
    let is_alike = |it: &&TrialResult| {
        it.spec.contender.model == contender.model && it.spec.contender.agent == contender.agent
    };
    let costs: Vec<f64> = earlier.filter(is_alike).filter_map(|result| result.cost_usd).collect();
    let measured = (!costs.is_empty()).then(|| costs.iter().sum::<f64>() / costs.len() as f64);
    let guess = entrant.endpoint.as_ref().map_or(Some(0.0), |endpoint| Some(endpoint.price?.of(USUAL_TRIAL)));
    let each = guess.map(|guess| measured.unwrap_or(guess).min(contender.max_cost.unwrap_or(f64::MAX)));
    let usd = each.map(|each| each * trials as f64);
    EstimateLine { contender: contender.name.clone(), trials, usd, is_measured: measured.is_some() }
}

fn summary(estimate: &Estimate, missing: usize, done: usize, cap: Option<f64>) -> String {
    if missing == 0 {
        return "Every trial has a result already.".to_owned();
    }
    let plural = if missing == 1 { "" } else { "s" };
    let done = if done == 0 { String::new() } else { format!(" ({} done already)", grouped(done as u64)) };
    let is_guess =
        estimate.lines.iter().any(|line| !line.is_measured && line.usd.is_some_and(|usd| usd > 0.0));
    let about = format!("{} {}", if is_guess { "at a rough guess" } else { "about" }, dollars(estimate.usd));
    let cost = match (estimate.usd > 0.0, estimate.lines.iter().any(|line| line.usd.is_none())) {
        (true, true) => format!("{about}, and more for models with no known price"),
        (true, false) => about,
        (false, true) => "at an unknown price".to_owned(),
        (false, false) => "at no cost".to_owned(),
    };
    let cap = cap.map(|cap| format!(" The run stops at {}.", dollars(cap))).unwrap_or_default();
    format!("{} trial{plural} to run{done}, {cost}.{cap}", grouped(missing as u64))
}
