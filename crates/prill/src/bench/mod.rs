//! `prill bench`: its settings, and which command runs.

mod arguments;
mod fleet;
mod jobs;
mod mine;
mod pick;
mod progress;
mod results;
mod serve;
mod start;
mod trial;
mod trial_results;
mod work;

use std::path::{Path, PathBuf};

use prill_bench::{Bench, Loading};
use prill_config::{FoundFile, TrustState};
use prill_protocol::Level;
use prill_terminal::{Console, can_ask};
use serde_json::json;

use crate::arguments::{Options, TrustOptions};
use crate::failure::Failure;
use crate::{block_on, settings, trust};
use arguments::BenchCommand;
pub use arguments::BenchOptions;
pub use mine::save_task;
pub use pick::scores;

pub fn run(wanted: BenchOptions, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let bench = open(&wanted, options, console)?;
    match wanted.command.unwrap_or(BenchCommand::Ui(wanted.dashboard)) {
        BenchCommand::Ui(wanted) => serve::serve(bench, wanted.port, wanted.no_open, options, console),
        BenchCommand::Init => block_on(start::init(&bench, options, console)),
        BenchCommand::Author(wanted) => block_on(start::author(&bench, wanted, options, console)),
        BenchCommand::Run(wanted) => block_on(work::run(&bench.taking_paths(), *wanted, options, console)),
        BenchCommand::Judge(wanted) => block_on(work::judge(&bench.taking_paths(), wanted, options, console)),
        BenchCommand::Mine(wanted) => block_on(mine::mine(&bench, wanted, options, console)),
        BenchCommand::Results(wanted) => results::results(&bench.taking_paths(), &wanted, options, console),
        BenchCommand::Compare(wanted) => results::compare(&bench.taking_paths(), &wanted, options, console),
        BenchCommand::Trial(wanted) => block_on(trial::run(&bench, *wanted, options, console)),
        BenchCommand::Pick(wanted) => pick::pick(&bench, &wanted, options, console),
        BenchCommand::Worker(wanted) => block_on(fleet::work(&bench, wanted, options, console)),
    }
}

fn open(wanted: &BenchOptions, options: &Options, console: &mut Console) -> Result<Bench, Failure> {
    let (mut bench, mut problems) = Bench::load_with(loading(wanted, options)?);
    if let Some(found) = bench.found_file().filter(|found| found.trust.state != TrustState::Trusted) {
        let state = if found.trust.state == TrustState::Changed {
            "has changed since you trusted it"
        } else {
            "is not trusted"
        };
        let cause = format!(
            "{} {state}; run `prill trust` to review it, or pass `--config config.yml`",
            found.path.display()
        );
        // Without the file, these would spend on other models or other prompts than were meant.
        let is_needed = matches!(wanted.command, Some(BenchCommand::Run(_) | BenchCommand::Author(_)));
        if can_ask() && !options.json && is_granted(found, true, console)? {
            (bench, problems) = bench.reloaded();
        } else if is_needed && !names_all_it_needs(wanted, options) {
            return Err(Failure::usage(cause));
        } else {
            console.notice(Level::Warning, &format!("ignored, because {cause}"));
        }
    }
    settings::stop_on_error(&problems)?;
    problems.iter().for_each(|problem| console.notice(Level::Warning, &problem.to_string()));
    Ok(bench)
}

fn names_all_it_needs(wanted: &BenchOptions, options: &Options) -> bool {
    match &wanted.command {
        Some(BenchCommand::Run(run)) => {
            (options.model.is_some() || !run.models.is_empty()) && wanted.eval_set.is_some()
        }
        _ => options.model.is_some(),
    }
}

fn loading(wanted: &BenchOptions, options: &Options) -> Result<Loading, Failure> {
    let work = match &wanted.command {
        Some(BenchCommand::Run(run)) => Some(&run.work),
        Some(BenchCommand::Judge(judge)) => Some(&judge.work),
        _ => None,
    };
    let path = |path: &Option<PathBuf>| path.as_ref().map(|path| json!(path.to_string_lossy()));
    // Another judge or another URL does not inherit the settings' URL or key.
    let unset = |is_other: bool| is_other.then_some(json!(null));
    let judge = work.map(|work| {
        let url = work.judge_url.as_ref().map(|url| json!(url));
        let key = work.judge_key_env.as_ref().map(|name| json!(name)).or(unset(url.is_some()));
        [
            ("judge.api_url", url),
            ("judge.api_key_env", key),
            ("concurrency", work.concurrency.map(|count| json!(count))),
        ]
    });
    let flags = [("eval_set", path(&wanted.eval_set)), ("output_dir", path(&wanted.output_dir))];
    let overrides = flags.into_iter().chain(judge.into_iter().flatten());
    let overrides = overrides.filter_map(|(key, value)| Some(format!("bench.{key}={}", value?)));
    let options = settings::load_options(options, overrides.collect())?;
    let existing = |flag: &str, path: &Option<PathBuf>| match path.as_ref().map(|path| options.cwd.join(path))
    {
        Some(path) if !path.exists() => {
            Err(Failure::usage(format!("there is no {}; check the path given to {flag}", path.display())))
        }
        path => Ok(path),
    };
    let (env_file, image_dir) =
        (existing("--env-file", &wanted.env_file)?, existing("--image-dir", &wanted.image_dir)?);
    Ok(Loading { options, env_file, image_dir })
}

/// What `prill trust` does for a `./config.yml`. `false` if there is none.
pub fn trust_found_file(
    wanted: &TrustOptions,
    options: &Options,
    console: &mut Console,
) -> Result<bool, Failure> {
    let (_, found, _) = prill_config::load_for_bench(&settings::load_options(options, Vec::new())?);
    let Some(found) = found else { return Ok(false) };
    let verdict = if wanted.revoke {
        found.revoke_trust().map_err(Failure::new)?;
        "is no longer trusted"
    } else if wanted.show || found.trust.state == TrustState::Trusted {
        console.notice(Level::Info, &wishes(&found));
        if found.trust.state == TrustState::Trusted { "is trusted" } else { "is not trusted" }
    } else if is_granted(&found, can_ask() && !options.yes, console)? {
        "is now trusted, until any of that changes"
    } else {
        "stays untrusted"
    };
    console.notice(Level::Info, &format!("{} {verdict}.", found.path.display()));
    Ok(true)
}

fn is_granted(found: &FoundFile, asks: bool, console: &mut Console) -> Result<bool, Failure> {
    console.notice(Level::Info, &wishes(found));
    if asks && !trust::agrees(console)? {
        return Ok(false);
    }
    found.grant_trust().map(|()| true).map_err(Failure::new)
}

fn wishes(found: &FoundFile) -> String {
    let items: String = found.trust.items.iter().map(|item| format!("\n  - {item}")).collect();
    format!(
        "For the bench, {} asks to:\n  - Choose the models and the judge, and read keys from the .env beside it{items}",
        found.path.display()
    )
}

/// Writes a document to a file, or else to stdout.
fn deliver(bench: &Bench, text: &str, file: Option<&Path>, console: &mut Console) -> Result<(), Failure> {
    let Some(file) = file else {
        console.print(text);
        return Ok(());
    };
    let is_run = file
        .file_name()
        .and_then(|name| name.to_str())
        .is_some_and(|name| name.starts_with("eval_") && name.ends_with(".json"));
    if is_run && bench.config().cwd.join(file).exists() {
        return Err(Failure::usage(format!(
            "{} is a run, which this would overwrite; name another file",
            file.display()
        )));
    }
    std::fs::write(bench.config().cwd.join(file), text).map_err(|error| {
        Failure::new(format!("{} cannot be written ({}); check its folder", file.display(), error.kind()))
    })?;
    console.notice(Level::Info, &format!("Wrote {}.", file.display()));
    Ok(())
}
