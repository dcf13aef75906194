//! One contender's trials, task by task.
//!
//! The task is the unit: repeats of one task are not independent, so they are averaged first.

use std::collections::BTreeMap;

use prill_bench::stats::{self, Interval};

use crate::{Outcome, TrialResult};

/// The means over one task's scored trials.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Mean {
    pub solved: f64,
    pub seconds: f64,
    pub usd: Option<f64>,
}

/// By the task's name. A task with only errors is not here.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Tally(pub BTreeMap<String, Mean>);

impl Tally {
    pub fn of(trials: &[&TrialResult]) -> Self {
        let mut by_task = BTreeMap::<&String, Vec<&TrialResult>>::new();
        for trial in trials.iter().filter(|trial| trial.outcome != Outcome::Error) {
            by_task.entry(&trial.spec.task.name).or_default().push(trial);
        }
        let mean = |(task, trials): (&String, Vec<&TrialResult>)| {
            let count = trials.len() as f64;
            let mean = Mean {
                solved: trials.iter().filter(|it| it.outcome == Outcome::Pass).count() as f64 / count,
                seconds: trials.iter().map(|it| it.seconds).sum::<f64>() / count,
                usd: trials.iter().map(|it| it.cost_usd).sum::<Option<f64>>().map(|sum| sum / count),
            };
            (task.clone(), mean)
        };
        Self(by_task.into_iter().map(mean).collect())
    }

    /// Most tasks are solved always or never. A few that are solved now and then would make Student's
    /// interval far too narrow, so it also reaches as far as one more of each usual kind would take it.
    pub fn solve_rate(&self) -> Option<Interval> {
        let shares = Vec::from_iter(self.0.values().map(|mean| mean.solved));
        let plain = stats::interval(&shares)?;
        if shares.iter().all(|share| share.fract() == 0.0) {
            return Some(plain);
        }
        let padded = stats::interval(&[&shares[..], &[0.0, 1.0]].concat())?;
        Some(Interval { low: plain.low.min(padded.low), high: plain.high.max(padded.high), ..plain })
    }

    /// What was spent on all the tasks, solved or not, over how many were solved.
    pub fn per_solve(&self, spent: impl Fn(&Mean) -> Option<f64>) -> Option<f64> {
        let solved = self.solved();
        self.0.values().map(spent).sum::<Option<f64>>().filter(|_| solved > 0.0).map(|sum| sum / solved)
    }

    pub fn solved(&self) -> f64 {
        self.0.values().map(|mean| mean.solved).sum()
    }

    /// Its share minus the other's, on each task that both have a score for.
    pub fn leads_over(&self, other: &Self) -> Vec<f64> {
        self.0.iter().filter_map(|(task, own)| Some(own.solved - other.0.get(task)?.solved)).collect()
    }

    /// Only the tasks that all of `others` have too.
    pub fn shared_with(&self, others: &[&Self]) -> Self {
        let mut shared = self.clone();
        shared.0.retain(|task, _| others.iter().all(|other| other.0.contains_key(task)));
        shared
    }
}
