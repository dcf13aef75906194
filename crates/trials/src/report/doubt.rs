//! How much worse a pick could still be, and how many more tasks would settle that.

use serde::Serialize;

use super::standings::{FEWEST_TASKS, Standing};

const MOST_TASKS: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Doubt {
    /// How many points of solve rate it could be behind the true best, with at least 95% confidence.
    pub could_trail_by: f64,
    /// Until that is within the margin or the pick is shown to be worse, if new tasks go as these did.
    /// It is 0 once it is within the margin.
    pub more_tasks: usize,
}

/// Another contender's lead over the pick.
struct Lead {
    tasks: usize,
    mean: f64,
    /// Of the squares, for each task.
    mean_square: f64,
    /// The share of the tasks on which the two differ.
    differing: f64,
}

impl Lead {
    fn of(leads: &[f64]) -> Option<Self> {
        let mean = |part: fn(&f64) -> f64| leads.iter().map(part).sum::<f64>() / leads.len() as f64;
        (!leads.is_empty()).then(|| Self {
            tasks: leads.len(),
            mean: mean(|lead| *lead),
            mean_square: mean(|lead| lead * lead),
            differing: mean(|lead| f64::from(*lead != 0.0)),
        })
    }

    /// The interval with `more` tasks like these. One win and one loss are added, as Bonett and Price do
    /// for paired proportions: two contenders that have seldom differed yet may still.
    fn bounds(&self, more: usize) -> (f64, f64) {
        let seen = (self.tasks + more) as f64;
        let n = seen + 2.0;
        let mean = self.mean * seen / n;
        let variance = (self.mean_square * seen + 2.0 - n * mean * mean) / (n - 1.0);
        // Student's 97.5th percentile, to within 0.02 from seven degrees of freedom.
        let t = 1.96 + 2.37 / (n - 1.0) + 2.82 / (n - 1.0).powi(2);
        let margin = t * (variance / n).sqrt();
        (mean - margin, (mean + margin).clamp(self.mean, 1.0))
    }

    fn is_shown(&self, more: usize) -> bool {
        self.bounds(more).0 > 0.0 && self.differing * (self.tasks + more) as f64 >= FEWEST_TASKS as f64
    }
}

impl Doubt {
    /// Any of `field` may be the true best, so the bound is the highest against any of them.
    /// `margin` is in points.
    pub(super) fn of(pick: &Standing, field: &[&Standing], margin: f64) -> Self {
        let others = field.iter().filter(|other| other.key != pick.key);
        let leads = Vec::from_iter(others.filter_map(|it| Lead::of(&it.tally.leads_over(&pick.tally))));
        let bound = |more| 100.0 * leads.iter().map(|lead| lead.bounds(more).1).fold(0.0, f64::max);
        let is_settled =
            |more: &usize| bound(*more) <= margin || *more > 0 && leads.iter().any(|it| it.is_shown(*more));
        Self { could_trail_by: bound(0), more_tasks: (0..MOST_TASKS).find(is_settled).unwrap_or(MOST_TASKS) }
    }
}
