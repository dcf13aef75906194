//! The handle, and the settings behind it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use prill_config::{Config, FoundFile, LoadOptions, Problem, Source, TrustState};
use serde::Serialize;

use crate::models::holds_a_key;
use crate::run::cache::Digests;
use crate::{BenchError, ModelChoice, Result};

/// The bench under one set of settings. Clones share a cache of the runs that have been read.
/// Its methods that are not `async` read the disk, so call them off the async threads.
#[derive(Clone)]
pub struct Bench {
    config: Arc<Config>,
    loading: Option<Loading>,
    found: Option<FoundFile>,
    /// Whether the found file was still as trusted when it was last handed out to be changed.
    was_trusted: Arc<AtomicBool>,
    pub(crate) digests: Arc<Digests>,
    pub(crate) takes_paths: bool,
}

#[derive(Clone, Default)]
pub struct Loading {
    pub options: LoadOptions,
    /// In place of the `.env` beside the bench's settings file.
    pub env_file: Option<PathBuf>,
    /// In place of the set's folder.
    pub image_dir: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SettingsFile {
    pub path: PathBuf,
    /// It is cupel's, so the keys of `bench` are at its top.
    pub is_flat: bool,
}

impl Bench {
    pub fn new(config: Config) -> Self {
        Self {
            config: Arc::new(config),
            loading: None,
            found: None,
            was_trusted: Arc::default(),
            digests: Arc::default(),
            takes_paths: false,
        }
    }

    /// With cupel's flat file and its `.env`, as far as they are trusted.
    pub fn load(options: &LoadOptions) -> (Self, Vec<Problem>) {
        Self::load_with(Loading { options: options.clone(), ..Loading::default() })
    }

    pub fn load_with(loading: Loading) -> (Self, Vec<Problem>) {
        let (config, found, mut problems) = prill_config::load_for_bench(&loading.options);
        let mut bench = Self { found, loading: Some(loading.clone()), ..Self::new(config) };
        let beside = bench.own_file().map(|file| file.with_file_name(".env"));
        if let Some(path) = loading.env_file.or(beside) {
            problems.extend(prill_config::add_key_file(Arc::make_mut(&mut bench.config), &path, holds_a_key));
        }
        (bench, problems)
    }

    /// The same bench with the settings files read again.
    pub fn reloaded(&self) -> (Self, Vec<Problem>) {
        let Some(loading) = self.loading.clone() else { return (self.clone(), Vec::new()) };
        let (bench, problems) = Self::load_with(loading);
        (Self { digests: Arc::clone(&self.digests), takes_paths: self.takes_paths, ..bench }, problems)
    }

    /// The same settings with more `KEY=VALUE`s over them.
    pub fn overridden(&self, overrides: Vec<String>) -> (Self, Vec<Problem>) {
        let (cwd, env) = (self.config.cwd.clone(), self.config.env.clone());
        let plain =
            || Loading { options: LoadOptions { cwd, env, ..LoadOptions::default() }, ..Loading::default() };
        let mut loading = self.loading.clone().unwrap_or_else(plain);
        loading.options.overrides.extend(overrides);
        Self::load_with(loading)
    }

    /// For the command line, where a run may also be named by the path of any file.
    pub fn taking_paths(self) -> Self {
        Self { takes_paths: true, ..self }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// A `./config.yml` that was not named. It holds only if it is trusted.
    pub fn found_file(&self) -> Option<&FoundFile> {
        self.found.as_ref()
    }

    fn trusted_file(&self) -> Option<&FoundFile> {
        self.found_file().filter(|found| found.trust.state == TrustState::Trusted)
    }

    fn own_file(&self) -> Option<PathBuf> {
        let given = self.loading.as_ref().and_then(|loading| loading.options.config_file.as_ref());
        given.map(|path| self.config.cwd.join(path)).or_else(|| Some(self.trusted_file()?.path.clone()))
    }

    /// The file to change `bench` and `providers` settings in.
    pub fn settings_file(&self) -> SettingsFile {
        let Some(path) = self.own_file() else {
            return SettingsFile { path: self.config.home.settings_file(), is_flat: false };
        };
        self.was_trusted.store(self.reloaded().0.trusted_file().is_some(), Ordering::SeqCst);
        let is_nested = prill_config::edit::get(&path, &["bench"]).is_ok_and(|section| !section.is_null());
        let has_keys = |key| matches!(self.config.source(key), Source::Extra { .. });
        let is_flat =
            !is_nested && (self.found.is_some() || ["bench", "bench.models"].into_iter().any(has_keys));
        SettingsFile { path, is_flat }
    }

    /// Call it after changing `settings_file` for the user, so that a found file stays trusted.
    /// One that someone else had changed before does not become so.
    pub fn keep_trust(&self) -> Result<()> {
        let changed = self.reloaded().0.found.filter(|_| self.was_trusted.swap(false, Ordering::SeqCst));
        changed.map_or(Ok(()), |found| {
            found.grant_trust().map_err(|error| BenchError::Failed(error.to_string()))
        })
    }

    pub fn results_dir(&self) -> PathBuf {
        match &self.config.settings.bench.output_dir {
            Some(folder) => self.config.bench_path("output_dir", folder),
            None => self.config.bench_folder().join("eval-results"),
        }
    }

    pub(crate) fn image_dir(&self) -> Option<&Path> {
        self.loading.as_ref()?.image_dir.as_deref()
    }

    /// The judge in the settings.
    pub fn default_judge(&self) -> Option<ModelChoice> {
        let judge = self.config.settings.bench.judge.clone();
        let (api_url, api_key_env) = (judge.api_url, judge.api_key_env);
        Some(ModelChoice { model: judge.model?, provider: None, api_url, api_key_env })
    }
}
