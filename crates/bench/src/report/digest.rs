//! A run without its text, and the figures of one or several.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::run::folder::is_example;
use crate::stats::{self, Interval};
use crate::{Case, Run, Status, text};

/// What was run, and who scored it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub model: String,
    /// The model with its thinking budget, if it had one.
    pub label: String,
    pub api_url: String,
    pub thinking: Option<u64>,
    pub temperature: Option<f64>,
    pub is_local: bool,
    pub is_example: bool,
    pub machine: Option<String>,
    pub set_name: Option<String>,
    /// Empty if only checks scored it.
    pub judges: Vec<String>,
    pub is_self_judged: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// In percent, over the scored prompts. `None` if there are none.
    pub score: Option<Interval>,
    pub cases: usize,
    /// Coverage is this over `cases`.
    pub scored: usize,
    pub errors: usize,
    pub truncated: usize,
    pub skipped: usize,
    /// The sum of the scores, of `max_points`, which is 3 for every case: cupel's total.
    pub points: u64,
    pub max_points: u64,
    /// While generating; for cupel's runs, over the whole request.
    pub tokens_per_second: Option<f64>,
    /// The median.
    pub first_token_seconds: Option<f64>,
    pub seconds_per_case: Option<f64>,
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    /// Of the answers of one run. `None` if any price is unknown.
    pub cost_usd: Option<f64>,
    /// The share of the cases with several judges on which they all agree, from 0 to 1.
    pub judge_agreement: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PromptHeading {
    pub id: u64,
    pub title: String,
    pub category: String,
}

pub(crate) struct Digest {
    pub id: String,
    pub timestamp: String,
    pub about: About,
    /// The same for runs on the same prompts.
    pub prompts_key: String,
    /// The same for runs that were scored in the same way.
    pub scoring_key: String,
    /// The same for runs of one model with the same settings.
    pub contender_key: String,
    pub is_resumable: bool,
    pub planned: usize,
    pub marks: Vec<Mark>,
}

/// The figures of one case.
pub(crate) struct Mark {
    pub heading: PromptHeading,
    pub score: Option<u8>,
    pub check_score: Option<f64>,
    status: Status,
    seconds: Option<f64>,
    first_token_seconds: Option<f64>,
    tokens_per_second: Option<f64>,
    prompt_tokens: u64,
    completion_tokens: u64,
    cost_usd: Option<f64>,
    judges_agree: Option<bool>,
}

impl Mark {
    fn of(case: &Case) -> Self {
        Self {
            heading: PromptHeading {
                id: case.id,
                title: case.title.clone(),
                category: case.category.clone(),
            },
            score: case.score,
            check_score: case.check_score,
            status: case.status,
            seconds: case.elapsed_seconds,
            first_token_seconds: case.first_token_seconds,
            tokens_per_second: case.tokens_per_second,
            prompt_tokens: case.prompt_tokens.unwrap_or_default(),
            completion_tokens: case.completion_tokens.unwrap_or_default(),
            cost_usd: case.cost_usd,
            judges_agree: case.judge_agreement.filter(|_| case.judgments.len() > 1).map(|spread| spread == 0),
        }
    }

    /// The score, from 0 to 1.
    pub fn share(&self) -> Option<f64> {
        self.score.map(|score| f64::from(score) / 3.0)
    }
}

/// Hosts put their own prefixes before one model's name.
pub(crate) fn is_same_model(one: &str, other: &str) -> bool {
    let bare = |name: &str| name.rsplit('/').next().unwrap_or(name).to_lowercase().replace('.', "-");
    bare(one) == bare(other)
}

impl About {
    pub(crate) fn of(id: &str, run: &Run) -> Self {
        let name = run.plan.as_ref().and_then(|plan| plan.profile.as_ref()).unwrap_or(&run.model);
        let is_loopback =
            run.api_url.is_empty() || ["localhost", "127.0.0.1"].iter().any(|it| run.api_url.contains(it));
        let machine = ["name", "spec", "memory"].into_iter().filter_map(|key| run.hardware[key].as_str());
        let machine = machine.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
        let judges = run.judge_names();
        Self {
            model: run.model.clone(),
            label: match run.thinking_budget {
                None => name.clone(),
                Some(0) => format!("{name} (no thinking)"),
                Some(budget) => format!("{name} (thinking {budget})"),
            },
            api_url: run.api_url.clone(),
            thinking: run.thinking_budget,
            temperature: run.temperature,
            is_local: run.plan.as_ref().map_or(is_loopback, |plan| plan.is_local),
            is_example: is_example(id),
            machine: Some(machine).filter(|machine| !machine.is_empty()),
            set_name: run.eval_set.as_str().or(run.eval_set["name"].as_str()).map(str::to_owned),
            is_self_judged: judges.iter().any(|judge| is_same_model(judge, &run.model)),
            judges,
        }
    }
}

impl Digest {
    pub fn of(id: &str, run: &Run) -> Self {
        let about = About::of(id, run);
        let plan = run.plan.as_ref();
        // cupel's hash is of the whole set, and its first version has none.
        let titles = || BTreeMap::from_iter(run.results.iter().map(|case| (case.id, &case.title)));
        let prompts_key = plan.map_or_else(
            || text::hash(&json!([titles(), run.eval_set["hash"]]).to_string(), 16),
            |plan| plan.prompts_hash.clone(),
        );
        let version = |name: &String| {
            let record = run.judges.iter().find(|judge| judge.model == *name);
            format!("{name}@{}", record.map_or("legacy", |judge| &judge.scoring_version))
        };
        // Such a case still has its score by an earlier rubric.
        let is_mixed = run.results.iter().any(|case| {
            case.judge_errors
                .iter()
                .any(|error| case.judgments.iter().any(|it| it.judge_model == error.judge_model))
        });
        let is_unjudged = plan.is_some() && run.results.iter().any(|case| !case.judge_errors.is_empty());
        let settings = plan.map(|plan| (&plan.profile, plan.max_tokens));
        Self {
            id: id.to_owned(),
            timestamp: run.timestamp.clone(),
            prompts_key,
            scoring_key: about
                .judges
                .iter()
                .map(version)
                .chain(is_mixed.then(|| "partly".to_owned()))
                .collect::<Vec<_>>()
                .join(" "),
            contender_key: json!([run.model, run.api_url, run.thinking_budget, run.temperature, settings])
                .to_string(),
            is_resumable: !about.is_example && (is_unjudged || !run.unfinished().is_empty()),
            planned: plan.map_or(0, |plan| plan.prompt_ids.len()).max(run.results.len()),
            marks: run.results.iter().map(Mark::of).collect(),
            about,
        }
    }
}

impl Run {
    /// The planned prompts that are missing or failed.
    pub(crate) fn unfinished(&self) -> Vec<u64> {
        let Some(plan) = &self.plan else {
            return self
                .results
                .iter()
                .filter(|case| case.status == Status::Error)
                .map(|case| case.id)
                .collect();
        };
        let done: HashSet<u64> =
            self.results.iter().filter(|case| case.status != Status::Error).map(|case| case.id).collect();
        plan.prompt_ids.iter().copied().filter(|id| !done.contains(id)).collect()
    }
}

/// Each prompt's mean over the runs that have a value for it.
pub(crate) fn by_prompt(runs: &[&Digest], value: impl Fn(&Mark) -> Option<f64>) -> BTreeMap<u64, f64> {
    let mut sums = BTreeMap::<u64, (f64, f64)>::new();
    for (mark, value) in runs.iter().flat_map(|run| &run.marks).filter_map(|mark| Some((mark, value(mark)?)))
    {
        let (sum, count) = sums.entry(mark.heading.id).or_default();
        (*sum, *count) = (*sum + value, *count + 1.0);
    }
    sums.into_iter().map(|(id, (sum, count))| (id, sum / count)).collect()
}

impl Figures {
    pub(crate) fn of(runs: &[&Digest]) -> Self {
        let marks = || runs.iter().flat_map(|run| &run.marks);
        let count = |status| marks().filter(|mark| mark.status == status).count();
        let timed = || marks().filter(|mark| mark.seconds.is_some());
        let rate = |seconds: fn(&Mark) -> Option<f64>| {
            let parts = marks().filter_map(|mark| Some((mark.completion_tokens as f64, seconds(mark)?)));
            let (tokens, seconds) = parts.fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
            (tokens > 0.0 && seconds > 0.0).then(|| tokens / seconds)
        };
        let cases: usize = runs.iter().map(|run| run.planned).sum();
        let cost: Option<f64> = timed().next().and_then(|_| timed().map(|mark| mark.cost_usd).sum());
        let agreements: Vec<f64> = marks().filter_map(|mark| Some(f64::from(mark.judges_agree?))).collect();
        Self {
            score: stats::interval(&Vec::from_iter(by_prompt(runs, Mark::share).into_values())),
            cases,
            scored: marks().filter(|mark| mark.score.is_some()).count(),
            errors: count(Status::Error),
            truncated: count(Status::Truncated),
            skipped: count(Status::Skipped),
            points: marks().filter_map(|mark| mark.score).map(u64::from).sum(),
            max_points: 3 * cases as u64,
            tokens_per_second: rate(|mark| Some(mark.completion_tokens as f64 / mark.tokens_per_second?))
                .or_else(|| rate(|mark| mark.seconds)),
            first_token_seconds: stats::median(marks().filter_map(|mark| mark.first_token_seconds).collect()),
            seconds_per_case: stats::mean(&Vec::from_iter(marks().filter_map(|mark| mark.seconds))),
            prompt_tokens: marks().fold(0, |sum, mark| mark.prompt_tokens.saturating_add(sum)),
            completion_tokens: marks().fold(0, |sum, mark| mark.completion_tokens.saturating_add(sum)),
            cost_usd: cost.map(|cost| cost / runs.len() as f64),
            judge_agreement: stats::mean(&agreements),
        }
    }
}
