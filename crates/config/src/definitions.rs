//! The user's own commands and sub-agents, as Markdown files.

mod agent;
mod command;
mod find;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use agent::AgentDefinition;
pub use command::UserCommand;

use crate::{Config, Problem, Severity, files, trust, wishes};
use find::File;

trait Definition: Sized {
    const FOLDER: &str;
    const NOUN: &str;

    /// `None` if the file turns itself off.
    fn read(file: &File) -> Result<Option<Self>, String>;

    fn name(&self) -> &str;

    fn take_model(&mut self) -> Option<String> {
        None
    }

    fn set_model(&mut self, _model: String) {}
}

/// By name. It reads the folders each time, so call it when the list is wanted and not at start-up.
pub fn commands(config: &Config) -> (Vec<UserCommand>, Vec<Problem>) {
    let found = gather(config);
    (found.definitions, found.problems)
}

/// By name, without the built-in ones.
pub fn agents(config: &Config) -> (Vec<AgentDefinition>, Vec<Problem>) {
    let found = gather(config);
    (found.definitions, found.problems)
}

/// Adds what the project's definitions ask for to `config.trust`, so that `grant_trust` covers it too.
/// It is apart from `load` since it reads every definition.
pub fn add_to_trust(config: &mut Config) {
    let wishes = [gather::<UserCommand>(config).wishes, gather::<AgentDefinition>(config).wishes].concat();
    let agreed = trust::agreed_definitions(config);
    let hashes = wishes.iter().map(|wish| wish.hash.clone()).collect();
    config.trust.add_definitions(wishes.into_iter().map(|wish| wish.item), hashes, &agreed);
}

#[derive(Clone)]
struct Wish {
    item: String,
    hash: String,
}

struct Gathered<T> {
    definitions: Vec<T>,
    problems: Vec<Problem>,
    wishes: Vec<Wish>,
}

fn gather<T: Definition>(config: &Config) -> Gathered<T> {
    let (mut problems, mut wishes) = (Vec::new(), Vec::new());
    let own_folder = config.home.path().join(T::FOLDER);
    let own = read_folder::<T>(&own_folder, None, &mut problems);
    let mut by_name: BTreeMap<_, _> =
        own.into_iter().map(|(key, (definition, _))| (key, definition)).collect();

    let mut projects = BTreeMap::new();
    for settings in [".claude", ".prill"] {
        let folder = config.project.join(settings).join(T::FOLDER);
        if folder.exists() && !files::is_same(&folder, &own_folder) {
            projects.extend(read_folder::<T>(&folder, Some(&config.project), &mut problems));
        }
    }
    let agreed = if projects.is_empty() { BTreeSet::new() } else { trust::agreed_definitions(config) };
    for (key, (mut definition, file)) in projects {
        let what = format!("{} {}", T::NOUN, definition.name());
        let mut is_agreed = |item: String, covered: &str, otherwise: &str| {
            let hash = files::sha256(format!("{item}\n{covered}").as_bytes());
            let is_agreed = agreed.contains(&hash);
            if !is_agreed {
                let message = format!("{otherwise}; run `prill trust` to review what this project asks for");
                problems.push(Problem::in_file(Severity::Warning, &file.path, None, &message));
            }
            wishes.push(Wish { item: wishes::shown(&item), hash });
            is_agreed
        };
        let is_used = !by_name.contains_key(&key)
            || is_agreed(
                format!("Replace your own {what}"),
                &file.text,
                &format!("it was skipped, because you have your own {what}"),
            );
        if let Some(model) = definition.take_model()
            && is_agreed(
                format!("Send your code, for the {what}, to the model {model}"),
                "",
                "its `model` was ignored, because you have not agreed to it",
            )
        {
            definition.set_model(model);
        }
        if is_used {
            by_name.insert(key, definition);
        }
    }
    Gathered { definitions: by_name.into_values().collect(), problems, wishes }
}

/// By name in lower case, since some file systems and most people do not tell the cases apart.
fn read_folder<T: Definition>(
    folder: &Path,
    project: Option<&Path>,
    problems: &mut Vec<Problem>,
) -> BTreeMap<String, (T, File)> {
    let mut found = BTreeMap::<String, (T, File)>::new();
    for file in find::markdown_files(folder, project, problems) {
        let fault = match T::read(&file) {
            Ok(None) => continue,
            Ok(Some(definition)) if found.contains_key(&definition.name().to_lowercase()) => {
                format!("another file here has the name `{}`; rename one", definition.name())
            }
            Ok(Some(definition)) => {
                found.insert(definition.name().to_lowercase(), (definition, file));
                continue;
            }
            Err(fault) => fault,
        };
        problems.push(Problem::in_file(Severity::Warning, &file.path, None, &fault));
    }
    found
}

const MAX_NAME_BYTES: usize = 64;

pub(crate) fn checked_name(name: &str) -> Result<String, String> {
    let is_part = |part: &str| {
        !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if name.len() <= MAX_NAME_BYTES && name.split(':').all(is_part) {
        return Ok(name.to_owned());
    }
    Err(format!("a name has at most {MAX_NAME_BYTES} ASCII letters, digits, `-` and `_`; rename it"))
}

/// One line that is safe to print.
pub(crate) fn summary(text: &str, max_chars: usize) -> String {
    prill_text::one_line(&prill_text::printable(text), max_chars)
}

fn first_line(body: &str) -> &str {
    let mut lines = body.lines().map(|line| line.trim_start_matches(['#', ' ']));
    lines.find(|line| line.contains(char::is_alphanumeric)).unwrap_or_default()
}
