use std::path::{Path, PathBuf};

use crate::files::ReadError;
use crate::merge::{Entry, Layers};
use crate::{
    Config, Environment, Home, Problem, Settings, Severity, Source, dotenv, files, hooks, layer, project,
};

const FOLDER: &str = ".prill";
const VARIABLES: [(&str, &str); 2] = [("DEFAULT_PROVIDER", "app.provider"), ("MAX_TOKENS", "app.max_tokens")];
/// From one file. More come only from a file that is not settings at all.
const MAX_PROBLEMS: usize = 50;

#[derive(Clone, Default)]
pub struct LoadOptions {
    pub cwd: PathBuf,
    /// The process's variables.
    pub env: Environment,
    pub config_file: Option<PathBuf>,
    /// Each `--set KEY=VALUE`, with the value as YAML.
    pub overrides: Vec<String>,
}

/// Whatever could be read, and every problem. Nothing is written.
pub fn load(options: &LoadOptions) -> (Config, Vec<Problem>) {
    load_with(options, Vec::new())
}

/// As [`load`], with `text` in the place of the file at `path`. A file that is neither the user's
/// settings nor the project's takes the place of the one given to `--config`.
pub fn load_unsaved(options: &LoadOptions, path: &Path, text: &str) -> (Config, Vec<Problem>) {
    let buffer = Buffer { path: options.cwd.join(path), text };
    let mut own = find_home(options).map(|home| home.settings_file()).into_iter();
    let is_own = own.any(|file| buffer.is_for(&file))
        || buffer.is_for(&project_root(&options.cwd).join(project::SETTINGS_FILE));
    let config_file = if is_own { options.config_file.clone() } else { Some(buffer.path.clone()) };
    load_layers(&LoadOptions { config_file, ..options.clone() }, Vec::new(), Some(&buffer), false)
}

/// A settings file as an editor has it.
pub(crate) struct Buffer<'a> {
    path: PathBuf,
    text: &'a str,
}

impl Buffer<'_> {
    pub(crate) fn is_for(&self, path: &Path) -> bool {
        files::link_target(path).is_ok_and(|path| files::link_target(&self.path).is_ok_and(|own| own == path))
    }

    fn read(&self) -> Result<Option<String>, ReadError> {
        let fits = self.text.len() <= files::MAX_FILE_BYTES;
        if fits { Ok(Some(files::with_plain_breaks(self.text))) } else { Err(ReadError::TooLarge) }
    }
}

/// For a workspace on another machine. No project's settings are read, and the sandbox's paths stay as
/// they were written, for that machine to make sense of.
pub fn load_for_remote(options: &LoadOptions) -> (Config, Vec<Problem>) {
    load_layers(options, Vec::new(), None, true)
}

/// `found` takes the place of the file given to `--config`.
pub(crate) fn load_with(options: &LoadOptions, found: Vec<Entry>) -> (Config, Vec<Problem>) {
    load_layers(options, found, None, false)
}

fn load_layers(
    options: &LoadOptions,
    found: Vec<Entry>,
    buffer: Option<&Buffer>,
    is_for_remote: bool,
) -> (Config, Vec<Problem>) {
    let mut problems = Vec::new();
    let cwd = options.cwd.canonicalize().unwrap_or_else(|_| options.cwd.clone());
    let home = find_home(options);
    let project =
        if is_for_remote { home.clone().unwrap_or_default().no_project() } else { project_root(&cwd) };
    let mut config = Config { project, cwd, env: options.env.clone(), is_for_remote, ..Config::default() };
    let mut layers = Layers::default();

    if let Some(home) = home {
        let path = home.settings_file();
        config.env = options.env.over(dotenv::read(&home.path().join(".env"), &mut problems));
        config.home = home;
        let source = |path| Source::User { path, line: 1 };
        let mut layer = read_buffered(&path, buffer, source, &mut problems).unwrap_or_default();
        config.hooks = hooks::take(&mut layer, &config.project, &mut problems);
        config.hooks.extend(hooks::read_files(
            &[config.home.hooks_file()],
            source,
            &config.project,
            &mut problems,
        ));
        layers.add(layer);
    } else {
        let source = Source::Environment { name: "HOME".to_owned() };
        problems.push(Problem::at(
            Severity::Error,
            &source,
            "it is not set; set it or PRILL_HOME to a folder",
        ));
    }

    let extra = options.config_file.as_ref().map(|path| files::resolve(path, &config.cwd, &config.env));
    problems.extend(misnamed_files(&config, extra.as_deref()));
    let project = project::read(&config, &layers, extra.as_deref(), buffer, &mut problems);
    layers.add(project.layer);
    layers.add(found);
    if let Some(path) = extra {
        match read_buffered(&path, buffer, |path| Source::Extra { path, line: 1 }, &mut problems) {
            Some(mut layer) => {
                config.hooks.extend(hooks::take(&mut layer, &config.project, &mut problems));
                layers.add(layer);
            }
            None => {
                let message = "there is no such file; check the path given to `--config`";
                problems.push(Problem::in_file(Severity::Error, &path, None, message));
            }
        }
    }
    for (name, key) in VARIABLES {
        if let Some(value) = config.env.get(name) {
            let source = Source::Environment { name: name.to_owned() };
            layers.add(layer::from_assignment(key, value, &source, &mut problems));
        }
    }
    let mut overrides = read_overrides(&options.overrides, &mut problems);
    config.hooks.extend(hooks::take(&mut overrides, &config.project, &mut problems));
    layers.add(overrides);
    layers.add(project::join(project.additions, &layers, &mut problems));
    config.hooks.extend(project.hooks);
    config.trust = project.trust;

    (config.settings, config.provenance) = layers.finish(&mut problems);
    let Settings { sandbox, cli, tool_output, remote_exec: relay, .. } = &mut config.settings;
    hide_at_any_depth(&mut sandbox.hide);
    // From the project's root, so that a guard does not depend on the folder that prill starts in.
    let paths = [&mut sandbox.writable, &mut sandbox.hide, &mut sandbox.expose].into_iter().flatten();
    for path in paths.filter(|_| !is_for_remote) {
        *path = files::resolve(path, &config.project, &config.env);
    }
    if let Some(path) = &mut cli.history_file {
        *path = files::resolve(path, &config.project, &config.env);
    }
    let paths = [&mut tool_output.store_dir, &mut relay.tls_cert, &mut relay.tls_key, &mut relay.binary_dir];
    for path in paths.into_iter().flatten() {
        *path = files::resolve(path, &config.cwd, &config.env);
    }
    (config, problems)
}

/// Settings saved as `config.yml`, which would otherwise be passed over in silence.
fn misnamed_files(config: &Config, extra: Option<&Path>) -> Vec<Problem> {
    let mut right = vec![config.home.settings_file(), config.project_settings_file()];
    right.dedup();
    let problem = |right: &PathBuf| {
        let wrong = right.with_extension("yml");
        (wrong.exists() && !right.exists() && extra != Some(wrong.as_path())).then(|| {
            Problem::in_file(Severity::Warning, &wrong, None, "it is not read; rename it to config.yaml")
        })
    };
    right.iter().filter_map(problem).collect()
}

/// As in an ignore file, a bare pattern matches at any depth.
pub(crate) fn hide_at_any_depth(hidden: &mut [PathBuf]) {
    for path in hidden {
        if path.to_str().is_some_and(|text| text.contains(['*', '?']) && !text.contains('/')) {
            *path = Path::new("**").join(&path);
        }
    }
}

fn find_home(options: &LoadOptions) -> Option<Home> {
    let folder = match options.env.get("PRILL_HOME") {
        Some(folder) => files::resolve(folder.as_ref(), &options.cwd, &options.env),
        None => files::user_folder(&options.env)?.join(FOLDER),
    };
    Some(Home::at(folder))
}

pub fn project_root(cwd: &Path) -> PathBuf {
    cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd).to_owned()
}

/// `None` if there is no such file.
pub(crate) fn read_file(
    path: &Path,
    source: fn(PathBuf) -> Source,
    problems: &mut Vec<Problem>,
) -> Option<Vec<Entry>> {
    read_buffered(path, None, source, problems)
}

pub(crate) fn read_buffered(
    path: &Path,
    buffer: Option<&Buffer>,
    source: fn(PathBuf) -> Source,
    problems: &mut Vec<Problem>,
) -> Option<Vec<Entry>> {
    let mut found = Vec::new();
    let layer = match buffer.filter(|it| it.is_for(path)).map_or_else(|| files::read(path), Buffer::read) {
        Ok(text) => layer::from_file(&text?, &source(path.to_owned()), &mut found),
        Err(error) => {
            found.push(Problem::in_file(Severity::Error, path, None, &error.to_string()));
            Vec::new()
        }
    };
    found.sort_by_key(|problem| problem.line);
    if found.len() > MAX_PROBLEMS {
        let rest = found.split_off(MAX_PROBLEMS);
        let has_error = rest.iter().any(|problem| problem.severity == Severity::Error);
        let severity = if has_error { Severity::Error } else { Severity::Warning };
        let message = format!("{} more problems are not shown; fix these first", rest.len());
        found.push(Problem::in_file(severity, path, None, &message));
    }
    problems.append(&mut found);
    Some(layer)
}

fn read_overrides(overrides: &[String], problems: &mut Vec<Problem>) -> Vec<Entry> {
    let mut layer = Vec::new();
    for assignment in overrides {
        match assignment.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
            Some((key, value)) if !key.is_empty() => {
                layer.extend(layer::from_assignment(key, value, &Source::Flag, problems));
            }
            _ => {
                let message = "it takes KEY=VALUE; write it like `--set app.max_tokens=4096`";
                problems.push(Problem::at(Severity::Error, &Source::Flag, message));
            }
        }
    }
    layer
}
