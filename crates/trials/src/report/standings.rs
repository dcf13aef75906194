//! Trials into ranked contenders, and a grid of tasks by contender.

use std::collections::{BTreeMap, HashMap, HashSet};

use prill_bench::stats::{self, Interval};
use prill_text::counted;
use serde::Serialize;

use super::tally::Tally;
use crate::{Agent, Contender, Outcome, Store, TrialResult};

/// On fewer tasks, not even a clean sweep tells two contenders apart.
pub(super) const FEWEST_TASKS: usize = 6;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    /// The best first, then the unranked, then the controls.
    pub contenders: Vec<Standing>,
    pub tasks: Vec<TaskRow>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Prill,
    Rival,
    /// The reference, or doing nothing. They test the tasks, and do not compete.
    Control,
}

#[derive(Debug, Clone, Serialize)]
pub struct Standing {
    pub key: String,
    /// Its name, which is made unique where several definitions have had it.
    pub label: String,
    pub kind: Kind,
    /// As `provider/id`.
    pub model: Option<String>,
    /// Those that cannot be told from the best of them share its rank. `None` for a control, and for one
    /// with too few scores to compare.
    pub rank: Option<usize>,
    pub is_tied: bool,
    /// In percent, over the `n` tasks that have a score.
    pub solved: Option<Interval>,
    pub trials: usize,
    /// All but the errors.
    pub scored: usize,
    pub passes: usize,
    pub timeouts: usize,
    pub errors: usize,
    /// Scored trials in which a seal did not hold.
    pub unsealed: usize,
    /// Failed attempts count towards both. `None` if nothing was solved, or if a price is unknown.
    pub usd_per_solve: Option<f64>,
    pub seconds_per_solve: Option<f64>,
    pub is_price_known: bool,
    /// Against the first contender.
    pub versus_best: Option<Versus>,
    #[serde(skip)]
    pub contender: Contender,
    #[serde(skip)]
    pub(super) tally: Tally,
}

/// One contender against another, on the tasks that they share.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Versus {
    /// In percentage points.
    pub difference: Interval,
    pub wins: usize,
    pub losses: usize,
    pub is_tie: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct TaskRow {
    pub name: String,
    /// One for each contender, in their order.
    pub cells: Vec<Vec<Attempt>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Attempt {
    pub id: String,
    pub attempt: u32,
    pub outcome: Outcome,
    pub is_sealed: bool,
    pub seconds: f64,
    pub cost_usd: Option<f64>,
}

impl Report {
    pub fn read(store: &Store) -> Self {
        let found = store.results();
        let mut report = Self::of(&found.results);
        report.warnings.extend(found.warnings);
        report
    }

    pub fn of(results: &[TrialResult]) -> Self {
        let latest_first = current(results);
        let mut trials = HashMap::<String, Vec<&TrialResult>>::new();
        let mut keys = Vec::new();
        for trial in &latest_first {
            let own = trials.entry(trial.spec.contender.key()).or_insert_with_key(|key| {
                keys.push(key.clone());
                Vec::new()
            });
            own.push(trial);
        }
        let broken = latest_first.iter().filter(|trial| shows_a_broken_task(trial));
        let broken: HashSet<&String> = broken.map(|trial| &trial.spec.task.name).collect();
        let mut names = HashSet::new();
        let standing = |key: &String| {
            let mut standing = Standing::of(key, &trials[key], &broken);
            if !names.insert(standing.label.clone()) {
                standing.label += &format!(" [earlier {}]", prill_text::head(key, 6));
            }
            standing
        };
        let contenders = ranked(keys.iter().map(standing).collect());

        let mut warnings = Vec::from_iter(contenders.iter().filter_map(Standing::distrust));
        let outdated = results.len() - latest_first.len();
        if outdated > 0 {
            let trials = counted(outdated, "trial");
            warnings.push(format!("Left out, since the task has changed since then: {trials}."));
        }
        Self { tasks: grid(&contenders, &trials), contenders, warnings }
    }
}

/// The latest first. A task goes by its latest name, and only the version that was tried last counts.
fn current(results: &[TrialResult]) -> Vec<TrialResult> {
    let mut results = results.to_vec();
    results.sort_by(|one, other| (other.finished, &other.id).cmp(&(one.finished, &one.id)));
    let (mut names, mut versions) = (HashMap::new(), HashMap::new());
    results.retain_mut(|trial| {
        let task = &mut trial.spec.task;
        task.name = names.entry(task.digest.clone()).or_insert_with(|| task.name.clone()).clone();
        *versions.entry(task.name.clone()).or_insert_with(|| task.digest.clone()) == task.digest
    });
    results
}

fn shows_a_broken_task(trial: &TrialResult) -> bool {
    match trial.spec.contender.agent {
        Agent::Reference => trial.is_final() && trial.outcome != Outcome::Pass,
        Agent::Nothing => trial.outcome == Outcome::Pass,
        _ => false,
    }
}

impl Standing {
    /// `trials` has at least one, the latest first. On a `broken` task all tie, which would make the
    /// pick look surer, so only the controls count it.
    fn of(key: &str, trials: &[&TrialResult], broken: &HashSet<&String>) -> Self {
        let contender = trials[0].spec.contender.clone();
        let is_control = matches!(contender.agent, Agent::Reference | Agent::Nothing);
        let counts = |trial: &&TrialResult| is_control || !broken.contains(&trial.spec.task.name);
        let trials = Vec::from_iter(trials.iter().copied().filter(counts));
        let count = |outcome| trials.iter().filter(|trial| trial.outcome == outcome).count();
        let is_unsealed = |trial: &TrialResult| trial.outcome != Outcome::Error && !trial.seals.are_whole();
        let tally = Tally::of(&trials);
        Self {
            key: key.to_owned(),
            label: contender.name.clone(),
            kind: match contender.agent {
                Agent::Prill => Kind::Prill,
                Agent::Reference | Agent::Nothing => Kind::Control,
                _ => Kind::Rival,
            },
            model: contender.model.as_ref().map(ToString::to_string),
            rank: None,
            is_tied: false,
            solved: tally.solve_rate(),
            trials: trials.len(),
            scored: trials.len() - count(Outcome::Error),
            passes: count(Outcome::Pass),
            timeouts: count(Outcome::Timeout),
            errors: count(Outcome::Error),
            unsealed: trials.iter().filter(|trial| is_unsealed(trial)).count(),
            usd_per_solve: tally.per_solve(|mean| mean.usd),
            seconds_per_solve: tally.per_solve(|mean| Some(mean.seconds)),
            is_price_known: tally.0.values().all(|mean| mean.usd.is_some()),
            versus_best: None,
            contender,
            tally,
        }
    }

    /// How many tasks it has a score for.
    pub fn tasks(&self) -> usize {
        self.tally.0.len()
    }

    pub(super) fn versus(&self, other: &Self) -> Option<Versus> {
        let paired = stats::paired(&self.tally.leads_over(&other.tally))?;
        let stats::Paired { difference, wins, losses, is_tie } = paired;
        Some(Versus { difference, wins, losses, is_tie })
    }

    pub(super) fn is_worse_than(&self, other: &Self) -> bool {
        self.versus(other).is_some_and(|versus| !versus.is_tie && versus.difference.mean < 0.0)
    }

    /// A control that does not score as it must shows that a task is broken.
    fn distrust(&self) -> Option<String> {
        let (count, what) = match self.contender.agent {
            Agent::Reference => (self.scored - self.passes, "The reference solution did not pass"),
            Agent::Nothing => (self.passes, "Doing nothing passed"),
            _ => return None,
        };
        let trials = counted(count, "trial");
        (count > 0)
            .then(|| format!("{what} in {trials}, so those tasks are left out of the scores; mend them."))
    }
}

/// In order, with ranks. A new rank starts at the first that is detectably worse than the last rank's best.
pub(super) fn ranked(contenders: Vec<Standing>) -> Vec<Standing> {
    let competes = |it: &Standing| it.kind != Kind::Control && it.scored > 0 && 2 * it.scored >= it.trials;
    let most = contenders.iter().filter(|it| competes(it)).map(Standing::tasks).max().unwrap_or(0);
    let (field, mut rest): (Vec<_>, Vec<_>) =
        contenders.into_iter().partition(|it| competes(it) && it.tasks() >= most.min(FEWEST_TASKS));
    let mut field = best_first(field);
    if let Some(best) = field.first().map(|best| best.tally.clone()) {
        rest.extend(field.extract_if(.., |it| it.tally.leads_over(&best).is_empty()));
    }
    rest.sort_by_key(|it| (it.kind == Kind::Control, std::cmp::Reverse(it.passes), it.label.clone()));

    let ranks = field.len();
    let mut all = Vec::from_iter(field.into_iter().chain(rest));
    let mut leader = 0;
    for index in 0..all.len() {
        let is_compared = index > 0 && ranks > 0 && all[index].kind != Kind::Control;
        all[index].versus_best = all[index].versus(&all[0]).filter(|_| is_compared);
        (all[index].rank, all[index].is_tied) = (None, false);
        if index >= ranks {
            continue;
        }
        if all[index].is_worse_than(&all[leader]) {
            leader = index;
        }
        all[index].rank = Some(leader + 1);
        if index > leader {
            (all[leader].is_tied, all[index].is_tied) = (true, true);
        }
    }
    all
}

/// By the mean lead over the others, task by task, so that one that met only easy tasks gains nothing by
/// it. When all met the same tasks, this is the order of their solve rates.
fn best_first(field: Vec<Standing>) -> Vec<Standing> {
    let place = |own: &Standing| {
        let others = field.iter().filter(|other| other.key != own.key);
        let leads = Vec::from_iter(others.flat_map(|other| own.tally.leads_over(&other.tally)));
        let rounded = |sum: f64, count: usize| (1e9 * sum / count as f64).round() as i64;
        let lead = (!leads.is_empty()).then(|| rounded(leads.iter().sum(), leads.len()));
        (std::cmp::Reverse((lead, rounded(own.tally.solved(), own.tasks()))), own.label.clone())
    };
    let places = Vec::from_iter(field.iter().map(place));
    let mut placed = Vec::from_iter(places.into_iter().zip(field));
    placed.sort_by(|one, other| one.0.cmp(&other.0));
    placed.into_iter().map(|(_, standing)| standing).collect()
}

fn grid(contenders: &[Standing], trials: &HashMap<String, Vec<&TrialResult>>) -> Vec<TaskRow> {
    let mut rows = BTreeMap::<&String, Vec<Vec<Attempt>>>::new();
    for (column, standing) in contenders.iter().enumerate() {
        for trial in &trials[&standing.key] {
            let cells = rows.entry(&trial.spec.task.name).or_insert_with(|| vec![vec![]; contenders.len()]);
            cells[column].push(Attempt {
                id: trial.id.clone(),
                attempt: trial.spec.attempt,
                outcome: trial.outcome,
                is_sealed: trial.seals.are_whole(),
                seconds: trial.seconds,
                cost_usd: trial.cost_usd,
            });
        }
    }
    rows.values_mut().flatten().for_each(|cell| cell.sort_by_key(|it| it.attempt));
    rows.into_iter().map(|(name, cells)| TaskRow { name: name.clone(), cells }).collect()
}
