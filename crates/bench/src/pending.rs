//! The interface, ahead of the code behind it.
#![allow(unused_variables, dead_code)]

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use prill_config::{Config, LoadOptions, Problem};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::{BenchError, Case, Prompt, Result, Run};

fn pending<T>() -> Result<T> {
    Err(BenchError::Failed("This part of the bench is not built yet.".to_owned()))
}

/// The bench under one set of settings. Clones share a cache of the runs that have been read.
/// Its methods that are not `async` read the disk, so call them off the async threads.
#[derive(Clone)]
pub struct Bench {
    config: Arc<Config>,
}

impl Bench {
    pub fn new(config: Config) -> Self {
        Self { config: Arc::new(config) }
    }
    /// With cupel's flat file and its `.env`, as far as they are trusted.
    pub fn load(options: &LoadOptions) -> (Self, Vec<Problem>) {
        let (config, problems) = prill_config::load(options);
        (Self::new(config), problems)
    }
    /// The same bench with the settings files read again.
    pub fn reloaded(&self) -> (Self, Vec<Problem>) {
        (self.clone(), Vec::new())
    }
    pub fn config(&self) -> &Config {
        &self.config
    }
    /// The file to change `bench` and `providers` settings in.
    pub fn settings_file(&self) -> SettingsFile {
        SettingsFile { path: self.config.home.settings_file(), is_flat: false }
    }
    /// Call it after changing `settings_file` for the user, so that a found file stays trusted.
    pub fn keep_trust(&self) -> Result<()> {
        pending()
    }
    pub fn results_dir(&self) -> PathBuf {
        self.config.cwd.join("eval-results")
    }
    /// The judge in the settings.
    pub fn default_judge(&self) -> Option<ModelChoice> {
        None
    }
    /// The set in the settings; the starter set if there is no file yet.
    pub fn set(&self) -> Result<Set> {
        pending()
    }
    /// Validates it, then adds it or replaces the one with its id. Returns it as saved.
    /// The first save copies the starter set into a file.
    pub fn save_prompt(&self, prompt: Prompt) -> Result<Prompt> {
        pending()
    }
    pub fn delete_prompt(&self, id: u64) -> Result<()> {
        pending()
    }
    /// Asks a model for a new prompt. Nothing is saved.
    pub async fn draft(&self, request: &DraftRequest) -> Result<Prompt> {
        pending()
    }
    /// The saved runs, the latest first, and then the examples.
    pub fn runs(&self) -> Result<RunList> {
        pending()
    }
    /// `id` is from a [`RunSummary`]. Nothing outside the results folder can be named.
    pub fn run(&self, id: &str) -> Result<Run> {
        pending()
    }
    pub fn set_tags(&self, id: &str, tags: &[String]) -> Result<()> {
        pending()
    }
    /// A muted run leaves the leaderboard.
    pub fn set_muted(&self, id: &str, is_muted: bool) -> Result<()> {
        pending()
    }
    pub fn delete_run(&self, id: &str) -> Result<()> {
        pending()
    }
    pub fn leaderboard(&self, filter: &Filter) -> Result<Leaderboard> {
        pending()
    }
    /// What each of these runs answered to one prompt.
    pub fn answers(&self, runs: &[String], prompt_id: u64) -> Result<Vec<Answer>> {
        pending()
    }
    /// The first runs against the second, on the prompts that both have scores for.
    pub fn compare(&self, first: &[String], second: &[String]) -> Result<Comparison> {
        pending()
    }
    /// A document of these runs; with none, of those on the leaderboard.
    pub fn export(&self, runs: &[String], format: ExportFormat) -> Result<String> {
        pending()
    }
    /// Checks the set and finds the models. Nothing is spent or written until [`Job::run`].
    pub async fn plan_run(&self, request: &RunRequest) -> Result<Job> {
        pending()
    }
    /// The missing and failed cases of these runs.
    pub async fn plan_resume(&self, runs: &[String], judges: &[ModelChoice]) -> Result<Job> {
        pending()
    }
    pub async fn plan_judging(&self, request: &JudgeRequest) -> Result<Job> {
        pending()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SettingsFile {
    pub path: PathBuf,
    /// It is cupel's, so the keys of `bench` are at its top.
    pub is_flat: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Set {
    pub name: String,
    pub description: String,
    /// `None` for the built-in starter set.
    pub path: Option<PathBuf>,
    /// Whether prompts can be saved into it. YAML and CSV files are only read.
    pub is_editable: bool,
    pub warnings: Vec<String>,
    pub prompts: Vec<Prompt>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelChoice {
    /// A profile, `provider/model` or a model id. With either of the next two it is a model id.
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// A server that is not a provider, such as a discovered one. It gets no stored key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_url: Option<String>,
    /// For `api_url`. It is never read from a page or a run's file.
    #[serde(skip)]
    pub api_key_env: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DraftRequest {
    pub description: String,
    pub category: Option<String>,
    pub difficulty: Option<String>,
    pub model: Option<ModelChoice>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct RunList {
    pub runs: Vec<RunSummary>,
    /// One sentence for each file that could not be read.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RunSummary {
    /// Its file's name, or `example:N`.
    pub id: String,
    pub timestamp: String,
    pub tags: Vec<String>,
    pub is_muted: bool,
    /// A job is writing it.
    pub is_running: bool,
    /// Some cases are missing or failed, and [`Bench::plan_resume`] can run them.
    pub is_resumable: bool,
    #[serde(flatten)]
    pub about: About,
    #[serde(flatten)]
    pub figures: Figures,
}

/// What was run, and who scored it.
#[derive(Debug, Clone, PartialEq, Serialize)]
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

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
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

/// A mean and its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Interval {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
    /// How many prompts it rests on.
    pub n: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub local_only: bool,
    pub hide_examples: bool,
    pub tag: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Leaderboard {
    /// Rows of different groups cannot be compared. The latest group is first and the examples are last.
    pub groups: Vec<Group>,
    pub warnings: Vec<String>,
}

/// Runs on the same prompts, scored in the same way.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Group {
    pub key: String,
    /// Such as `starter, 30 prompts, judged by gpt-5`.
    pub title: String,
    pub is_example: bool,
    pub prompts: Vec<PromptHeading>,
    pub categories: Vec<String>,
    /// The best first.
    pub rows: Vec<Row>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PromptHeading {
    pub id: u64,
    pub title: String,
    pub category: String,
}

/// All of a group's runs of one model with the same settings.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    /// Rows that cannot be told from the best of them share its rank. `None` if nothing is scored.
    pub rank: Option<usize>,
    pub is_tied: bool,
    /// The latest first.
    pub runs: Vec<String>,
    #[serde(flatten)]
    pub about: About,
    #[serde(flatten)]
    pub figures: Figures,
    /// In percent. A category with no score is left out.
    pub categories: IndexMap<String, Interval>,
    /// The mean score from 0 to 3 of each of the group's prompts, in their order.
    pub prompt_scores: Vec<Option<f64>>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Answer {
    pub run: String,
    pub label: String,
    /// `None` if the run has not got to the prompt.
    pub case: Option<Case>,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExportFormat {
    Markdown,
    Csv,
    Html,
    Json,
}

/// What is left out comes from the settings.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RunRequest {
    pub models: Vec<ModelChoice>,
    /// Empty for all.
    pub prompt_ids: Vec<u64>,
    /// Empty for all.
    pub categories: Vec<String>,
    pub thinking: Option<Thinking>,
    /// Each repeat is a run of its own.
    pub repeat: Option<u32>,
    /// With none, only checks score the answers.
    pub judges: Vec<ModelChoice>,
}

/// As JSON: `"default"`, `"off"` or `{"budget": 4096}`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thinking {
    Default,
    Off,
    Budget(u64),
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct JudgeRequest {
    pub runs: Vec<String>,
    /// The judge in the settings if empty.
    pub judges: Vec<ModelChoice>,
    /// Drop the judgments of all other judges.
    pub replace: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Estimate {
    /// One for each model, then one for each judge.
    pub lines: Vec<EstimateLine>,
    /// For answers of a usual length, over the lines that have a price.
    pub usd: f64,
    /// If every answer ran to the limit.
    pub max_usd: f64,
    pub has_unpriced: bool,
    /// All that in one sentence.
    pub summary: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct EstimateLine {
    pub model: String,
    pub is_judge: bool,
    pub requests: usize,
    pub usd: Option<f64>,
    pub max_usd: Option<f64>,
}

/// Work that has been checked and priced.
pub struct Job {}

impl Job {
    pub fn estimate(&self) -> Estimate {
        Estimate::default()
    }
    /// What the user should hear first, such as that a model would judge itself.
    pub fn warnings(&self) -> &[String] {
        &[]
    }
    /// Saves each case as it ends. A cancel drops the requests in flight.
    pub async fn run(
        self,
        on_event: &(dyn Fn(Event) + Send + Sync),
        cancel: &CancellationToken,
    ) -> Result<Finished> {
        pending()
    }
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Complete,
    Cancelled,
    /// `app.max_cost` was reached.
    Capped,
}
