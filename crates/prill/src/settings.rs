//! Loading the settings for a command, and `prill config`.

use std::path::{self, Path, PathBuf};

use prill_config::{Config, LoadOptions, Problem, Severity};
use prill_policy::Policy;
use prill_protocol::{Level, Outcome};
use prill_terminal::{Console, table};
use serde_json::{Value, json};

use crate::arguments::{ConfigCommand, Options};
use crate::failure::Failure;

/// The settings to work with. Warnings are printed, and the first error stops the command.
pub fn require(options: &Options, console: &mut Console) -> Result<Config, Failure> {
    let (config, problems) = load(options, Vec::new())?;
    stop_on_error(&problems)?;
    print_problems(&problems, console);
    Ok(config)
}

pub fn stop_on_error(problems: &[Problem]) -> Result<(), Failure> {
    match problems.iter().filter(|problem| is_error(problem)).collect::<Vec<_>>().as_slice() {
        [] => Ok(()),
        [only] => Err(Failure::usage(only)),
        [first, more @ ..] => {
            Err(Failure::usage(format!("{first} (`prill config check` shows {} more)", more.len())))
        }
    }
}

pub fn check_mode(options: &Options, config: &Config) -> Result<(), Failure> {
    if let Some(name) = &options.mode {
        Policy::new(config).0.switch_mode(name).map_err(Failure::usage)?;
    }
    Ok(())
}

/// All that is wrong with the settings and can be known without asking a server.
pub fn examine(options: &Options) -> Result<(Config, Vec<Problem>), Failure> {
    Ok(examine_loaded(options, load(options, Vec::new())?))
}

pub fn examine_loaded(options: &Options, loaded: (Config, Vec<Problem>)) -> (Config, Vec<Problem>) {
    let (config, mut problems) = loaded;
    let problem =
        |severity, message| Problem { severity, origin: "settings".to_owned(), line: None, message };
    if !problems.iter().any(is_error) {
        let unusable = prill_providers::check(&config, &options.choice()).err();
        problems.extend(unusable.map(|error| problem(Severity::Error, error.to_string())));
    }
    problems.extend(Policy::new(&config).1.into_iter().map(|warning| problem(Severity::Warning, warning)));
    problems.extend(
        crate::interface::problems(&config).into_iter().map(|warning| problem(Severity::Warning, warning)),
    );
    problems.extend(prill_config::instructions::at_start(&config).1);
    problems.extend(prill_config::skills::find(&config).1);
    problems.extend(prill_config::definitions::commands(&config).1);
    problems.extend(prill_config::definitions::agents(&config).1);
    (config, problems)
}

pub fn load(options: &Options, overrides: Vec<String>) -> Result<(Config, Vec<Problem>), Failure> {
    Ok(prill_config::load(&load_options(options, overrides)?))
}

pub fn load_options(options: &Options, mut overrides: Vec<String>) -> Result<LoadOptions, Failure> {
    let folder = options.cwd.as_deref().unwrap_or(Path::new("."));
    let cwd = std::fs::canonicalize(folder.join("."))
        .and_then(|cwd| if cwd.is_dir() { Ok(cwd) } else { Err(std::io::ErrorKind::NotADirectory.into()) })
        .map_err(|error| {
            Failure::usage(format!("cannot work in {}: {error}; name a folder with --cwd", folder.display()))
        })?;
    overrides.extend(options.overrides.iter().cloned());
    overrides.extend(options.sandbox.as_ref().map(|mode| format!("sandbox.mode={}", json!(mode))));
    overrides.extend(options.mode.as_ref().map(|mode| format!("modes.active={}", json!(mode))));
    overrides.extend(options.theme.as_ref().map(|name| format!("ui.theme={}", json!(name))));
    overrides.extend(options.max_rounds.map(|rounds| format!("app.max_rounds={rounds}")));
    overrides.extend(options.max_cost.map(|cost| format!("app.max_cost={cost}")));
    let env = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect();
    Ok(LoadOptions { cwd, env, config_file: options.config.as_deref().map(absolute), overrides })
}

pub fn database(options: &Options, config: &Config) -> PathBuf {
    options.db.as_deref().map_or_else(|| config.database(), absolute)
}

/// A path on the command line means what the shell's completion showed, whatever `--cwd` is.
pub fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

pub fn run(command: ConfigCommand, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    match command {
        ConfigCommand::Inspect => inspect(options, console),
        ConfigCommand::Check => check(options, console),
        ConfigCommand::Describe { key } => describe(key.as_deref(), options, console),
    }
}

fn inspect(options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let (config, _) = load(options, Vec::new())?;
    let (config, problems) = load(options, choice_as_overrides(options, &config))?;
    let values = config.inspect();
    if options.json {
        console.print_json(&json!({"settings": values, "problems": problems}));
    } else {
        let rows =
            values.iter().map(|value| [value.key.clone(), shown(&value.value), value.source.to_string()]);
        console.print(&table(rows));
        print_problems(&problems, console);
    }
    Ok(exit_code(&problems))
}

/// `--provider` and `--model` are not settings, but they are part of what is in force.
fn choice_as_overrides(options: &Options, config: &Config) -> Vec<String> {
    let is_profile =
        |name: &String| options.provider.is_none() && config.settings.models.profiles.contains_key(name);
    let model_key =
        if options.model.as_ref().is_some_and(is_profile) { "models.active_main" } else { "app.model" };
    let flags = [("app.provider", &options.provider), (model_key, &options.model)];
    flags.iter().filter_map(|(key, name)| Some(format!("{key}={}", json!(name.as_ref()?)))).collect()
}

fn check(options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let (_, problems) = examine(options)?;
    let is_valid = !problems.iter().any(is_error);
    if options.json {
        console.print_json(&json!({"valid": is_valid, "problems": problems}));
    } else {
        print_problems(&problems, console);
        if is_valid {
            console.print("The settings are valid.");
        }
    }
    Ok(exit_code(&problems))
}

fn describe(wanted: Option<&str>, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let mut keys = prill_config::describe();
    if let Some(wanted) = wanted {
        let near = prill_text::nearest(wanted, keys.iter().map(|key| key.key.as_str()));
        let next = near.map_or("`prill config describe` lists them".to_owned(), |near| {
            format!("did you mean `{near}`?")
        });
        keys.retain(|key| key.key.starts_with(wanted));
        if keys.is_empty() {
            return Err(Failure::usage(format!("there is no setting `{wanted}`; {next}")));
        }
    }
    if options.json {
        console.print_json(&keys);
        return Ok(0);
    }
    for key in keys {
        console.print(&format!(
            "{} ({}; default {}; before trust: {})\n    {}",
            key.key,
            key.kind,
            shown(&key.default),
            key.before_trust,
            key.description
        ));
    }
    Ok(0)
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "unset".to_owned(),
        Value::String(text) if !text.is_empty() => prill_text::one_line(text, 80),
        _ => prill_text::one_line(&value.to_string(), 80),
    }
}

pub fn print_problems(problems: &[Problem], console: &mut Console) {
    for problem in problems {
        console.notice(if is_error(problem) { Level::Error } else { Level::Warning }, &problem.to_string());
    }
}

fn is_error(problem: &Problem) -> bool {
    problem.severity == Severity::Error
}

fn exit_code(problems: &[Problem]) -> u8 {
    if problems.iter().any(is_error) { Outcome::BAD_USAGE } else { 0 }
}
