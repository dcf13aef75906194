//! Work on runs: planned and priced first, and then done.

mod estimate;
mod plan;
mod work;

use std::path::PathBuf;
use std::sync::Arc;

use prill_protocol::Ending;
use serde::Serialize;

use crate::models::Speaker;
use crate::set::ready::Ready;
use crate::{Bench, Case, Prompt, PromptHeading, Rubric, Run, judge};
pub use estimate::{Estimate, EstimateLine};
pub use plan::{JudgeRequest, RunRequest, Thinking};

/// Work that has been checked and priced.
pub struct Job {
    bench: Bench,
    sheets: Vec<Sheet>,
    /// Once a judge has scored a case, the other judges' scores go.
    replaces: bool,
    warnings: Vec<String>,
}

/// The part of a job that is for one run.
struct Sheet {
    place: Place,
    /// As it was when the job was planned.
    run: Run,
    prompts: Arc<Vec<Ready>>,
    /// `None` if the run is only to be judged.
    speaker: Option<Speaker>,
    judges: Vec<Speaker>,
}

enum Place {
    /// What follows the time in the file's name.
    New {
        suffix: String,
    },
    Saved {
        id: String,
        path: PathBuf,
    },
}

impl Job {
    /// What the user should hear first, such as that a model would judge itself.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Sheet {
    fn to_ask(&self, run: &Run) -> Vec<&Ready> {
        let unfinished: std::collections::HashSet<u64> = run.unfinished().into_iter().collect();
        self.prompts
            .iter()
            .filter(|ready| self.speaker.is_some() && unfinished.contains(&ready.prompt.number()))
            .collect()
    }
}

/// The rubric, if this judge has yet to score the case by it.
fn owed_rubric<'a>(prompt: &'a Prompt, case: &Case, judge: &Speaker, is_anew: bool) -> Option<&'a Rubric> {
    let rubric = prompt.rubric.as_ref().filter(|_| case.is_judgeable())?;
    let mut own = case.judgments.iter().filter(|judgment| judgment.judge_model == judge.name());
    (is_anew || !own.any(|judgment| judgment.scoring_version == judge::scoring_version([rubric])))
        .then_some(rubric)
}

/// `run` is a run's id.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// Always first.
    Started {
        runs: Vec<StartedRun>,
        prompts: Vec<PromptHeading>,
    },
    WarmingUp {
        model: String,
    },
    Asking {
        run: String,
        prompt_id: u64,
    },
    /// The case is saved, with its checks.
    Answered {
        run: String,
        prompt_id: u64,
        status: crate::Status,
        score: Option<u8>,
        seconds: Option<f64>,
        error: Option<String>,
    },
    Judging {
        run: String,
        prompt_id: u64,
        judge: String,
    },
    /// `score` is the case's, over all its judges so far. `error` is this judge's.
    Judged {
        run: String,
        prompt_id: u64,
        judge: String,
        score: Option<u8>,
        error: Option<String>,
    },
    Notice {
        message: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct StartedRun {
    pub id: String,
    pub label: String,
    /// The prompts that will be asked.
    pub to_ask: Vec<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finished {
    pub runs: Vec<String>,
    pub ending: Ending,
    /// Cases that failed or were never asked, and judgments that could not be had.
    pub failures: usize,
    /// On answers and judgments, as far as prices are known.
    pub spent_usd: f64,
}
