//! The command line of `prill bench`. The flags are cupel's, and the comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use prill_bench::Thinking;

/// Far more than any set has, and few enough to list.
const MAX_IDS: usize = 1_000_000;

#[derive(Debug, Args)]
pub struct BenchOptions {
    #[command(subcommand)]
    pub command: Option<BenchCommand>,
    #[command(flatten)]
    pub dashboard: DashboardOptions,
    /// The prompts: a JSON, JSON Lines, YAML or CSV file
    #[arg(long, global = true, value_name = "FILE")]
    pub eval_set: Option<PathBuf>,
    /// Where runs are saved
    #[arg(long, global = true, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// Where the prompts' pictures are, if not beside the set
    #[arg(long, global = true, value_name = "DIR")]
    pub image_dir: Option<PathBuf>,
    /// A file of API keys, in place of the .env beside the bench's settings
    #[arg(long, global = true, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct DashboardOptions {
    /// The dashboard's port on 127.0.0.1; 0 takes any that is free
    #[arg(long, default_value_t = 8042)]
    pub port: u16,
    /// Do not open a browser
    #[arg(long)]
    pub no_open: bool,
}

#[derive(Debug, Subcommand)]
pub enum BenchCommand {
    /// Write config.yml, with the models that are running here, and the starter set
    Init,
    /// Put the set's prompts to models, and apply its checks
    Run(Box<RunOptions>),
    /// Have a model score saved answers by their rubrics
    Judge(JudgeOptions),
    /// Show the leaderboard or the trials, or export runs
    Results(ResultsOptions),
    /// Say whether one of two runs or models is better, prompt by prompt
    Compare(CompareOptions),
    /// Have a model draft a prompt and its rubric
    Author(AuthorOptions),
    /// Turn this repository's commits into coding tasks
    Mine(super::mine::MineOptions),
    /// Have models and other agents work on coding tasks, under a seal, and grade them
    Trial(Box<super::trial::TrialOptions>),
    /// Recommend the cheapest contender that is not detectably worse than the best
    Pick(super::pick::PickOptions),
    /// Take trials from Temporal, for `trial --engine temporal`
    Worker(super::fleet::WorkerOptions),
    /// The dashboard, by cupel's name for it
    #[command(hide = true)]
    Ui(DashboardOptions),
}

#[derive(Debug, Args)]
pub struct RunOptions {
    /// Profiles, provider/model names or model ids; those in the settings if not given
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub models: Vec<String>,
    /// Only the prompts with these ids, such as 1,18-22
    #[arg(long, value_name = "IDS", value_parser = numbers)]
    pub prompts: Option<Numbers>,
    /// Only the prompts in these categories
    #[arg(long, alias = "category", value_name = "A,B", value_delimiter = ',')]
    pub categories: Vec<String>,
    /// Tokens to think with; 0 turns thinking off, and null leaves it to the model
    #[arg(long, value_name = "N", value_parser = thinking)]
    pub thinking: Option<Thinking>,
    /// Run each model this many times
    #[arg(long, alias = "repeats", value_name = "N")]
    pub repeat: Option<u32>,
    /// Also have the answers judged
    #[arg(long)]
    pub judge: bool,
    // It has the id of the global flag that `--resume` is otherwise an alias of, so it takes that one's place.
    /// Finish these runs, or else the last that is unfinished
    #[arg(id = "session", long = "resume", value_name = "RUN", num_args = 0..)]
    pub resume: Option<Vec<String>>,
    #[command(flatten)]
    pub work: WorkOptions,
}

#[derive(Debug, Args)]
pub struct JudgeOptions {
    /// Files of runs. They are rewritten in place
    #[arg(required = true, value_name = "RUN")]
    pub runs: Vec<String>,
    /// Judge again what has been judged, and drop the other judges' scores
    #[arg(long)]
    pub replace: bool,
    /// Only list the prompts on which the runs' judges disagree
    #[arg(long)]
    pub show_agreement: bool,
    /// Only take this judge's scores out
    #[arg(long, value_name = "MODEL")]
    pub drop_judge: Option<String>,
    #[command(flatten)]
    pub work: WorkOptions,
}

#[derive(Debug, Args)]
pub struct WorkOptions {
    /// The judge, in place of the one in the settings; or several
    #[arg(long, visible_alias = "judges", value_name = "A,B", value_delimiter = ',')]
    pub judge_model: Vec<String>,
    /// Where the judge's API is
    #[arg(long, value_name = "URL")]
    pub judge_url: Option<String>,
    /// The variable that holds the key for that URL
    #[arg(long, value_name = "NAME")]
    pub judge_key_env: Option<String>,
    /// Requests at once to each provider [default: 8 for a cloud, 1 for local servers]
    #[arg(short = 'j', long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub concurrency: Option<u16>,
    /// Only say what it would cost
    #[arg(long, alias = "dry-run")]
    pub estimate: bool,
    #[command(flatten)]
    pub gate: Gate,
}

#[derive(Debug, Args)]
pub struct Gate {
    /// Exit with 1 unless every model earns this percentage of all the points
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub fail_under: Option<f64>,
}

#[derive(Debug, Args)]
pub struct ResultsOptions {
    /// Files of runs; all that are not muted if not given
    #[arg(value_name = "RUN")]
    pub runs: Vec<String>,
    /// List the runs, the latest first, or the trials
    #[arg(long, conflicts_with = "fail_under")]
    pub list: bool,
    /// Only the latest N runs
    #[arg(long, value_name = "N", conflicts_with_all = ["runs", "numbers"])]
    pub last: Option<std::num::NonZeroUsize>,
    /// Only the runs with these numbers in the list, such as 1,3-5
    #[arg(short, long, value_name = "NUMBERS", value_parser = numbers, conflicts_with = "runs")]
    pub numbers: Option<Numbers>,
    /// A document with every answer, in place of the table
    #[arg(long)]
    pub format: Option<Format>,
    /// Write the document to this file. Its ending gives the format
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// How much a document shows of criteria
    #[arg(long, default_value = "compact")]
    pub criteria_mode: Criteria,
    #[command(flatten)]
    pub of_trials: super::trial_results::TrialResultsOptions,
    #[command(flatten)]
    pub gate: Gate,
}

#[derive(Debug, Args)]
pub struct CompareOptions {
    /// A run's file, or a model on the leaderboard
    pub first: String,
    pub second: String,
    /// check_score is the share of a criteria rubric's points; auto takes it if every case has one
    #[arg(long, default_value = "auto", value_parser = ["auto", "score", "check_score"])]
    pub metric: String,
    #[arg(long, default_value = "text", value_parser = ["text", "json"])]
    pub format: String,
    /// Write to this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct AuthorOptions {
    /// What the prompt should test
    #[arg(required = true)]
    pub description: Vec<String>,
    /// The model's choice if not given
    #[arg(long, value_name = "NAME")]
    pub category: Option<String>,
    #[arg(long, value_parser = ["easy", "medium", "hard"])]
    pub difficulty: Option<String>,
    /// Add it to the set
    #[arg(long)]
    pub save: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Format {
    #[value(alias = "md")]
    Markdown,
    Csv,
    #[value(alias = "htm")]
    Html,
    Json,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Criteria {
    Compact,
    Full,
    Json,
}

#[derive(Debug, Clone)]
pub struct Numbers(pub Vec<u64>);

fn numbers(text: &str) -> Result<Numbers, &'static str> {
    let range = |part: &str| {
        let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
        let (first, last): (u64, u64) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first <= last).then_some(first..=last)
    };
    let ranges: Option<Vec<_>> = text.trim_end_matches(',').split(',').map(range).collect();
    let ranges = ranges.ok_or("give numbers and rising ranges, such as 1,18-22")?;
    let all = Vec::from_iter(ranges.into_iter().flatten().take(MAX_IDS + 1));
    if all.len() > MAX_IDS {
        Err("that is over 1,000,000 numbers; narrow the ranges")
    } else {
        Ok(Numbers(all))
    }
}

fn thinking(text: &str) -> Result<Thinking, &'static str> {
    match text {
        "null" | "default" => Ok(Thinking::Default),
        "0" | "off" => Ok(Thinking::Off),
        _ => text
            .parse::<u32>()
            .map(|tokens| Thinking::Budget(tokens.into()))
            .map_err(|_| "give a number of tokens, 0 or null"),
    }
}

/// A bare number below 1 is a fraction: nobody gates on half a percent.
fn percentage(text: &str) -> Result<f64, &'static str> {
    match text.trim_end_matches('%').parse::<f64>() {
        Ok(1.0) if !text.ends_with('%') => Err("1 could mean all or one percent; write 100 or 1%"),
        Ok(fraction @ 0.0..1.0) if !text.ends_with('%') => Ok(100.0 * fraction),
        Ok(percent @ 0.0..=100.0) => Ok(percent),
        _ => Err("give a percentage from 0 to 100"),
    }
}
