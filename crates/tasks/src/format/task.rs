//! Loading tasks.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use prill_config::Config;
use serde::{Deserialize, Serialize};

use super::foreign::Foreign;
use crate::error::{At, Result, TaskError};
use crate::files::{self, Files};

/// Goes up when an older prill would grade a new task wrongly.
pub(crate) const FORMAT: u32 = 1;
pub(crate) const START: &str = "environment/repo";
pub(crate) const SETUP: &str = "environment/setup.sh";
/// In the tests folder.
pub(crate) const INSTALLED: &str = "installed.txt";
const MAX_TEXT_BYTES: u64 = 1 << 20;
/// Harbor's, for the tests and for building the environment.
const USUAL_TIMEOUT: Duration = Duration::from_secs(600);
const LONGEST_SECONDS: f64 = 30.0 * 86_400.0;

#[derive(Debug, Clone)]
pub struct Task {
    /// That of its folder.
    pub name: String,
    pub folder: PathBuf,
    pub instruction: String,
    pub agent_timeout: Option<Duration>,
    pub verifier_timeout: Duration,
    pub setup_timeout: Duration,
    /// `None` for a task that prill did not make.
    pub about: Option<About>,
    pub(super) foreign: Option<Foreign>,
}

/// `[metadata.prill]` in task.toml.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    pub format: u32,
    pub title: String,
    /// `commit` or `conversation`.
    pub origin: String,
    pub commit: Option<String>,
    pub date: String,
    pub repository: String,
    pub toolchain: Option<String>,
    /// A model's name, `commit message` or `user`.
    pub instruction_by: String,
    pub setup: String,
    pub test: String,
    pub fail_to_pass: usize,
    pub pass_to_pass: usize,
    /// No test could be read from the runner's output.
    pub by_exit_code: bool,
    /// Without the solution no test ran at all, so the task may turn on guessing a name.
    pub fails_to_build: bool,
    /// Tests that are left out, since their result changed between runs.
    pub flaky: Vec<String>,
    /// `$PWD` in a value is the tree, and `$PATH` is the usual one.
    pub variables: BTreeMap<String, String>,
}

#[derive(Debug, Default)]
pub struct Loaded {
    pub tasks: Vec<Task>,
    pub refused: Vec<Refused>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Refused {
    pub name: String,
    pub reason: String,
}

/// Tasks hold solutions, so they are kept where no contender and no command of the agent can read.
pub fn default_folder(config: &Config) -> PathBuf {
    config.home.project_state(&config.project).join("tasks")
}

/// The tasks in a folder by name, or the one task that the folder is.
pub fn load_all(folder: &Path) -> Result<Loaded> {
    let is_task =
        |folder: &Path| ["task.toml", "instruction.md"].iter().any(|name| folder.join(name).exists());
    let mut folders = vec![folder.to_owned()];
    if !folder.is_dir() {
        return Err(TaskError::Invalid(format!(
            "There are no tasks in {}; make some with `prill bench mine`, or name another folder.",
            folder.display()
        )));
    } else if !is_task(folder) {
        folders = fs::read_dir(folder).at(folder)?.flatten().map(|item| item.path()).collect();
        folders.retain(|folder| !name_of(folder).starts_with('.') && is_task(folder));
        folders.sort();
    }
    let mut loaded = Loaded::default();
    for folder in folders {
        match Task::load(&folder) {
            Ok(task) => loaded.tasks.push(task),
            Err(error) => loaded.refused.push(Refused { name: name_of(&folder), reason: error.to_string() }),
        }
    }
    Ok(loaded)
}

impl Task {
    pub fn load(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().at(folder)?;
        let name = name_of(&folder);
        let refusal =
            |cause| TaskError::Invalid(prill_text::printable(&format!("The task {name} {cause}.")).into());
        Self::read(folder, name.clone()).map_err(refusal)
    }

    fn read(folder: PathBuf, name: String) -> Result<Self, String> {
        let text = read_text(&folder, "task.toml")?;
        let settings: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let line = 1 + text
                .bytes()
                .take(error.span().map_or(0, |it| it.start))
                .filter(|it| *it == b'\n')
                .count();
            format!("has a fault on line {line} of task.toml ({}); mend it", error.message().trim())
        })?;
        let seconds = |table: &str, key: &str| {
            let Some(value) = settings.get(table).and_then(|table| table.get(key)) else { return Ok(None) };
            let number = value.as_float().or(value.as_integer().map(|number| number as f64));
            match number.filter(|number| *number > 0.0) {
                Some(number) => Ok(Some(Duration::from_secs_f64(number.min(LONGEST_SECONDS)))),
                None => Err(format!("has a bad {table}.{key}; give a number of seconds above 0")),
            }
        };
        let own = settings.get("metadata").and_then(|metadata| metadata.get("prill"));
        let format = own.and_then(|own| own.get("format")?.as_integer());
        if let Some(format) = format.filter(|format| *format > FORMAT.into()) {
            return Err(format!("is in format {format}, and this prill reads up to {FORMAT}; update prill"));
        }
        let about = own.cloned().map(|own| own.try_into::<About>()).transpose().map_err(|error| {
            format!(
                "has a fault in [metadata.prill] ({}); mend it",
                prill_text::one_line(&error.to_string(), 200)
            )
        })?;
        let mut instruction = read_text(&folder, "instruction.md")?.trim().to_owned();
        if instruction.is_empty() {
            return Err("has an empty instruction.md; write what is to be done there".to_owned());
        }
        let foreign = about.is_none().then(|| Foreign::read(&folder, &settings)).transpose()?;
        if let Some(foreign) = &foreign {
            instruction = foreign.instruction(&instruction);
        } else if !files::is_folder(&folder.join("environment")) {
            return Err("has no environment folder; mine it again".to_owned());
        }
        read_text(&folder, "tests/test.sh")?;
        Ok(Self {
            agent_timeout: seconds("agent", "timeout_sec")?,
            verifier_timeout: seconds("verifier", "timeout_sec")?.unwrap_or(USUAL_TIMEOUT),
            setup_timeout: seconds("environment", "build_timeout_sec")?.unwrap_or(USUAL_TIMEOUT),
            name,
            folder,
            instruction,
            about,
            foreign,
        })
    }

    /// Of all that is in its folder, but not of the folder's name. It reads every file.
    pub fn hash(&self) -> Result<String> {
        let parts = ["environment", "tests", "solution"];
        let rest = files::read(&self.folder, |path, _| {
            path.starts_with("task.toml") || path.starts_with("instruction.md")
        });
        let mut hasher = blake3::Hasher::new();
        for part in parts.iter().map(|part| self.part(part)).chain([rest]) {
            hasher.update(files::hash(&part?).as_bytes());
        }
        Ok(hasher.finalize().to_string())
    }

    /// What commands need in `tree`, which is the path as they see it.
    pub fn variables(&self, tree: &Path) -> Vec<(String, String)> {
        let (tree, path) = (tree.to_string_lossy(), std::env::var("PATH").unwrap_or_default());
        let own = self.about.iter().flat_map(|about| &about.variables);
        let all = own.chain(self.foreign.iter().flat_map(|foreign| &foreign.variables));
        all.map(|(name, value)| (name.clone(), value.replace("$PATH", &path).replace("$PWD", &tree)))
            .collect()
    }

    pub(crate) fn part(&self, part: &str) -> Result<Files> {
        files::read(&self.folder.join(part), |_, _| true)
    }

    pub(crate) fn start(&self) -> Result<Files> {
        let mut start = match &self.foreign {
            Some(foreign) => foreign.start(&self.part("environment")?),
            None => self.part(START)?,
        };
        start.retain(|path, _| crate::git::is_safe(path));
        Ok(start)
    }
}

/// However it was saved, and with LF endings. A link is refused, since it could lead to any file here.
pub(super) fn read_text(folder: &Path, name: &str) -> Result<String, String> {
    let path = folder.join(name);
    let about = path.symlink_metadata().map_err(|_| format!("has no {name}; add one"))?;
    let is_plain = about.is_file() && path.parent().is_some_and(files::is_folder);
    if !is_plain || about.len() > MAX_TEXT_BYTES {
        return Err(format!("has a link, a folder or over 1 MiB as its {name}; put a text file there"));
    }
    let text = fs::read(&path).ok().and_then(|bytes| prill_text::decode(&bytes));
    let text = text.ok_or_else(|| format!("has a {name} that cannot be read as text; save it as UTF-8"))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub(crate) fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
