//! cupel's `config.yml` where it is only found, and the `.env` beside it. The agent reads neither, so
//! the file has a record of trust apart from the project's.

use std::path::{Path, PathBuf};

use crate::merge::Entry;
use crate::{
    Config, LoadOptions, Problem, Severity, Source, Trust, TrustError, TrustState, dotenv, files, load, trust,
};

const NAME: &str = "config.yml";
/// Many tools have a file of that name. One of these at the start of a line makes it the bench's.
const SIGNS: [&str; 5] = ["models:", "eval_set:", "judge:", "providers:", "bench:"];

#[derive(Debug, Clone, PartialEq)]
pub struct FoundFile {
    pub path: PathBuf,
    pub trust: Trust,
    record: PathBuf,
}

impl FoundFile {
    /// Trusts what `trust` shows. Load the settings again to apply it.
    pub fn grant_trust(&self) -> Result<(), TrustError> {
        trust::grant(&self.record, &Vec::from_iter(&self.trust.hash))
    }

    pub fn revoke_trust(&self) -> Result<(), TrustError> {
        trust::revoke(&self.record)
    }
}

/// The settings, with `./config.yml` over them if it is trusted and no other file was given.
pub fn load_for_bench(options: &LoadOptions) -> (Config, Option<FoundFile>, Vec<Problem>) {
    let (config, problems) = load::load(options);
    let path = config.cwd.join(NAME);
    let has_sign = |text: String| text.lines().any(|line| SIGNS.iter().any(|sign| line.starts_with(sign)));
    if options.config_file.is_some() || !files::read(&path).ok().flatten().is_some_and(has_sign) {
        return (config, None, problems);
    }
    let mut own_problems = Vec::new();
    let source = |path| Source::Extra { path, line: 1 };
    let mut layer = load::read_file(&path, source, &mut own_problems).unwrap_or_default();
    layer.retain(|entry| matches!(entry.parts()[..], ["bench" | "providers", ..]));

    let record = config.home.project_state(&config.cwd).join("bench-trust");
    let hashed: Vec<_> = layer.iter().filter(|entry| is_hashed(entry)).collect();
    let trust = Trust::recorded_in(&record, &config, &hashed, &[]);
    let found = FoundFile { path, trust, record };
    if found.trust.state != TrustState::Trusted {
        return (config, Some(found), problems);
    }
    layer.iter_mut().for_each(|entry| trust::root_key_commands(entry, &config.project));
    let (config, mut problems) = load::load_with(options, layer);
    problems.extend(own_problems);
    (config, Some(found), problems)
}

/// What could redirect, run, read or write. The rest is edited every day, and shown before each run.
fn is_hashed(entry: &Entry) -> bool {
    match entry.parts()[..] {
        ["bench", "judge", key] => key != "model" && !entry.value.is_null(),
        ["bench", key] => matches!(key, "eval_set" | "image_filename" | "output_dir"),
        _ => true,
    }
}

/// Adds the variables of a `.env` file that hold keys, under those that are set already.
pub fn add_key_file(
    config: &mut Config,
    path: &Path,
    is_key: impl Fn(&Config, &str) -> bool,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    let file = dotenv::read(path, &mut problems);
    for name in file.names().filter(|name| name.ends_with("_API_URL") && config.env.get(name).is_none()) {
        let message =
            format!("only keys are read from this file; export {name}, or list the server under `providers`");
        problems.push(Problem::in_file(Severity::Warning, path, None, &message));
    }
    let keys = file.names().filter(|name| is_key(config, name));
    config.env = config.env.over(keys.filter_map(|name| Some((name, file.get(name)?))).collect());
    problems
}
