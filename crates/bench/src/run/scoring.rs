//! From checks and judgments to a case's one score.

use crate::{Case, Judgment, Run, Status};

impl Case {
    /// Whether it has an answer that a judge's score could count for.
    pub(crate) fn is_judgeable(&self) -> bool {
        let has_answer = self.responses.iter().chain([&self.response]).any(|text| !text.trim().is_empty());
        has_answer && self.error.is_none() && !self.skipped && self.checks.iter().all(|check| check.passed)
    }

    /// A failed check is 0. Otherwise the judges' lower median counts, or with no judge a pass is 3.
    pub(crate) fn rescore(&mut self, is_run_judged: bool) {
        let mut scored: Vec<&Judgment> = self.judgments.iter().filter(|it| it.score.is_some()).collect();
        scored.sort_by_key(|judgment| judgment.score);
        let middle = scored.get(scored.len().saturating_sub(1) / 2);
        let failed = self.checks.iter().find(|check| !check.passed);
        // A pass that the judge could not score would outrank those that it did.
        let is_owed_a_judgment = is_run_judged && !self.judge_errors.is_empty();
        (self.score, self.judge_reason) = match (failed, middle) {
            _ if self.error.is_some() || self.skipped => (None, String::new()),
            (Some(check), _) => (Some(0), check.detail.clone()),
            (None, Some(judgment)) => (judgment.score, judgment.reason.clone()),
            _ if !self.checks.is_empty() && !is_owed_a_judgment => {
                (Some(3), "Every check passed.".to_owned())
            }
            _ => (None, String::new()),
        };
        self.judge_model = middle.map(|judgment| judgment.judge_model.clone());
        self.check_score = middle.and_then(|judgment| judgment.check_score);
        self.criteria_results = middle.map(|judgment| judgment.criteria_results.clone()).unwrap_or_default();
        self.judge_agreement = match scored[..] {
            [lowest, .., highest] => highest.score.zip(lowest.score).map(|(high, low)| high - low),
            _ => None,
        };
    }

    /// The first cupel kept one judge's score in the case itself.
    pub(crate) fn adopt_flat_judgment(&mut self, run_judge: Option<&str>) {
        if self.judgments.is_empty() && self.checks.is_empty() && self.score.is_some() {
            self.judgments.push(Judgment {
                judge_model: self.judge_model.as_deref().or(run_judge).unwrap_or("unknown").to_owned(),
                score: self.score,
                reason: self.judge_reason.clone(),
                scoring_version: "legacy".to_owned(),
                ..Judgment::default()
            });
        }
    }

    /// cupel's files have no status.
    pub(crate) fn infer_status(&mut self) {
        self.status = match &self.error {
            _ if self.skipped => Status::Skipped,
            Some(error) if error.starts_with("truncated:") => Status::Truncated,
            Some(_) => Status::Error,
            None => self.status,
        };
    }
}

impl Run {
    /// Who has judged it, in order.
    pub fn judge_names(&self) -> Vec<String> {
        let judged = self
            .results
            .iter()
            .flat_map(|case| case.judgments.iter().map(|it| &it.judge_model).chain(&case.judge_model));
        let mut names: Vec<&String> = self.judges.iter().map(|judge| &judge.model).chain(judged).collect();
        if names.is_empty() {
            names.extend(&self.judge);
        }
        names.sort();
        names.dedup();
        names.into_iter().filter(|name| !name.is_empty()).cloned().collect()
    }

    /// Scores every case again, after judges have come or gone.
    pub(crate) fn settle(&mut self) {
        let is_judged = !self.judges.is_empty();
        self.results.iter_mut().for_each(|case| case.rescore(is_judged));
        self.judge = self.judges.last().map(|judge| judge.model.clone());
        self.judge_url = self.judges.last().map(|judge| judge.url.clone());
    }

    /// Gives a run of the first cupel the lists that later ones have, so that a new judge replaces nothing.
    pub(crate) fn adopt_flat_judgments(&mut self) {
        self.results.iter_mut().for_each(|case| case.adopt_flat_judgment(self.judge.as_deref()));
        for model in self.judge_names() {
            if !self.judges.iter().any(|judge| judge.model == model) {
                let (url, scoring_version) =
                    (self.judge_url.clone().unwrap_or_default(), "legacy".to_owned());
                self.judges.push(crate::JudgeRecord { model, url, scoring_version, ..Default::default() });
            }
        }
    }
}
