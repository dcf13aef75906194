//! The bench's settings. They keep cupel's names.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::settings::{MAX_COUNT, MAX_SECONDS};
use crate::{Config, Source, files};

/// The keys of `bench` that cupel's file has at its top, besides its list of `models`.
pub(crate) const FLAT_KEYS: [&str; 9] = [
    "eval_set",
    "image_filename",
    "output_dir",
    "temperature",
    "max_tokens",
    "thinking",
    "concurrency",
    "generation_model",
    "judge",
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BenchSettings {
    /// The models to score: profiles, `provider/model` names or model ids.
    pub models: Vec<String>,
    /// The file of prompts; `eval-sets/eval-set.json` or else the starter set if unset.
    pub eval_set: Option<PathBuf>,
    /// The picture for prompts in the category `multimodal` that name none.
    pub image_filename: Option<PathBuf>,
    /// Where runs are saved; `eval-results` if unset.
    pub output_dir: Option<PathBuf>,
    /// The sampling temperature for answers; null leaves it to the model.
    #[schemars(range(min = 0, max = 2))]
    pub temperature: Option<f64>,
    /// The most tokens in one answer, thinking included.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_tokens: u64,
    /// Tokens to think with; 0 turns thinking off, and null leaves it to the model.
    #[schemars(range(min = 0, max = MAX_COUNT))]
    pub thinking: Option<u64>,
    /// How many requests each provider gets at once; if unset, 8 for a cloud and 1 for local servers.
    #[schemars(range(min = 1, max = 1024))]
    pub concurrency: Option<usize>,
    /// The model that drafts new prompts; the judge or the agent's model if unset.
    pub generation_model: Option<String>,
    pub judge: JudgeSettings,
    /// Named contenders for `prill bench trial`, which runs all of them if it is given none.
    pub contenders: IndexMap<String, ContenderSettings>,
    pub trials: TrialSettings,
}

impl Default for BenchSettings {
    fn default() -> Self {
        Self {
            models: Vec::new(),
            eval_set: None,
            image_filename: None,
            output_dir: None,
            temperature: Some(0.0),
            max_tokens: 16_384,
            thinking: None,
            concurrency: None,
            generation_model: None,
            judge: JudgeSettings::default(),
            contenders: IndexMap::new(),
            trials: TrialSettings::default(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct JudgeSettings {
    /// The model that scores answers by their rubrics.
    pub model: Option<String>,
    /// The URL of the judge's API, if the model's name does not imply one.
    pub api_url: Option<String>,
    /// The name of the environment variable that holds the key for `api_url`.
    pub api_key_env: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContenderSettings {
    /// The agent to run: `prill`, `codex`, `pi`, `opencode`, `claude`, `reference` or `nothing`; `prill` if unset.
    pub agent: Option<String>,
    /// A shell command that starts another agent, with the instruction as its input.
    pub command: Option<String>,
    /// What the command must be able to read, beyond the system and the files that it names.
    pub readable: Vec<PathBuf>,
    /// A profile or `provider/model`; the agent's model if unset, and none for a command.
    pub model: Option<String>,
    /// A file of settings for prill.
    pub config: Option<PathBuf>,
    /// Settings for prill by dotted key, over that file.
    pub set: Option<Map<String, Value>>,
    /// A file to take the place of the repository's AGENTS.md, or `none`.
    pub agents_md: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrialSettings {
    /// How long a contender may work on one task; the task's own limit if unset.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub timeout_seconds: Option<f64>,
    /// The US dollars that one trial may cost.
    #[schemars(range(min = 0.0001, max = MAX_COUNT))]
    pub max_cost: Option<f64>,
    /// How many trials run at once; half the processors if unset. Local models always take turns.
    #[schemars(range(min = 1, max = 1024))]
    pub concurrency: Option<usize>,
}

impl Config {
    /// The folder of the `--config` file that holds the bench's settings, or else the working folder.
    pub fn bench_folder(&self) -> PathBuf {
        let folder = |key: &&str| match self.source(&format!("bench.{key}")) {
            Source::Extra { path, .. } => path.parent().map(Path::to_owned),
            _ => None,
        };
        FLAT_KEYS.iter().chain(&["models"]).find_map(folder).unwrap_or_else(|| self.cwd.clone())
    }

    /// The path that `bench.KEY` holds, taken from beside the file that set it. The first cupel took
    /// it from the working folder, so that counts where only it has the path.
    pub fn bench_path(&self, key: &str, path: &Path) -> PathBuf {
        let folder = match self.source(&format!("bench.{key}")) {
            Source::User { path, .. } | Source::Extra { path, .. } => path.parent().map(Path::to_owned),
            Source::Project { .. } => Some(self.project.clone()),
            _ => None,
        };
        let here = files::resolve(path, &self.cwd, &self.env);
        let beside = folder.map(|folder| files::resolve(path, &folder, &self.env));
        beside.filter(|beside| beside.exists() || !here.exists()).unwrap_or(here)
    }
}
