//! Two contenders, prompt by prompt.

use serde::Serialize;

use super::digest::{Digest, Mark, by_prompt};
use crate::stats::{self, Interval, Paired};
use crate::{Bench, BenchError, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Metric {
    /// `CheckScore` if every scored case has one, or else `Score`.
    #[default]
    Auto,
    Score,
    /// The share of a criteria rubric's points, which is finer than its score.
    CheckScore,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    pub first: String,
    pub second: String,
    /// The first minus the second, in percentage points.
    pub difference: Interval,
    pub is_tie: bool,
    /// The prompts on which the first did better, and worse.
    pub wins: usize,
    pub losses: usize,
    /// The outcome in one sentence.
    pub verdict: String,
    /// Why the two may not be comparable.
    pub warnings: Vec<String>,
}

impl Bench {
    /// The first runs against the second, on the prompts that both have scores for.
    pub fn compare(&self, first: &[String], second: &[String], metric: Metric) -> Result<Comparison> {
        let sides = [self.digests(first)?, self.digests(second)?];
        let [ones, others] = sides.each_ref().map(|runs| Vec::from_iter(runs.iter().map(|run| &**run)));
        let all = || ones.iter().chain(&others);
        let mut scored = all().flat_map(|run| &run.marks).filter(|mark| mark.score.is_some());
        let is_fine = metric == Metric::CheckScore
            || metric == Metric::Auto && scored.all(|mark| mark.check_score.is_some());
        let value = |mark: &Mark| if is_fine { mark.check_score } else { mark.share() };
        let (own, theirs) = (by_prompt(&ones, value), by_prompt(&others, value));
        let titles = |runs: &[&Digest]| -> std::collections::HashMap<u64, String> {
            runs.iter()
                .flat_map(|run| &run.marks)
                .map(|it| (it.heading.id, it.heading.title.clone()))
                .collect()
        };
        let (own_titles, their_titles) = (titles(&ones), titles(&others));
        let shared = own.iter().filter(|(id, _)| own_titles.get(id) == their_titles.get(id));
        let differences: Vec<f64> = shared.filter_map(|(id, share)| Some(share - theirs.get(id)?)).collect();
        let Some(Paired { difference, wins, losses, is_tie }) = stats::paired(&differences) else {
            return Err(BenchError::Invalid(
                "The two have no scored prompt in common; run both on one set, and judge them.".to_owned(),
            ));
        };

        let mut warnings = Vec::new();
        if all().any(|run| run.prompts_key != ones[0].prompts_key) {
            warnings.push(
                "They ran on different prompts, so only those with the same id and title are compared."
                    .to_owned(),
            );
        }
        if all().any(|run| run.scoring_key != ones[0].scoring_key) {
            warnings.push(
                "They were scored by different judges or rubrics, which may explain a difference.".to_owned(),
            );
        }
        let left_out = own.len().max(theirs.len()) - differences.len();
        if left_out > 0 {
            let prompts = prill_text::counted(left_out, "prompt");
            warnings.push(format!("Left out, since one of them has no score there, as after an error or a cut answer: {prompts}."));
        }
        if all().any(|run| run.about.is_self_judged) {
            warnings.push("A model judged its own answers.".to_owned());
        }
        let [first, second] = match [ones[0], others[0]] {
            [one, other] if one.about.label == other.about.label => [one.id.clone(), other.id.clone()],
            runs => runs.map(|run| run.about.label.clone()),
        };
        let Interval { mean, low, high, n } = difference;
        let outcome = match (is_tie, mean > 0.0) {
            (true, _) if low > 0.0 || high < 0.0 => {
                format!("{first} and {second} differ on too few prompts to be told apart")
            }
            (true, _) => format!("{first} and {second} are tied"),
            (false, true) => format!("{first} is better than {second}"),
            (false, false) => format!("{first} is worse than {second}"),
        };
        let verdict = format!(
            "{outcome}: {mean:+.1} points (95% interval {low:+.1} to {high:+.1}) over {}, {wins} won and {losses} lost.",
            prill_text::counted(n, "prompt")
        );
        Ok(Comparison { first, second, difference, is_tie, wins, losses, verdict, warnings })
    }
}
