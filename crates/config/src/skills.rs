//! Finding skills in the Agent Skills format: folders that hold a `SKILL.md`.

use std::collections::{HashSet, VecDeque};
use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::definitions::{checked_name, summary};
use crate::files::{self, ReadError};
use crate::front_matter::{self, FrontMatter};
use crate::{Config, Problem, Severity};

const FILE_NAMES: [&str; 2] = ["SKILL.md", "skill.md"];
const MAX_KIB: usize = 256;
/// Holds nearly any front matter, so that finding a skill does not read its instructions.
const HEADER_BYTES: usize = 4096;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_HINT_CHARS: usize = 120;
/// Collections sort their skills into groups.
const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 2000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SkillSettings {
    /// When off, there are no skills, and the model has no `skill` tool.
    pub enabled: bool,
    /// Look for skills in the project.
    pub scan_project: bool,
    /// Look for skills in prill's home, `~/.agents` and `~/.claude`.
    pub scan_user: bool,
    /// The names of skills to leave out.
    pub disabled: Vec<String>,
}

impl Default for SkillSettings {
    fn default() -> Self {
        Self { enabled: true, scan_project: true, scan_user: true, disabled: Vec::new() }
    }
}

/// Weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Bundled,
    User,
    Workspace,
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Bundled => "bundled",
            Self::User => "user",
            Self::Workspace => "workspace",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    pub name: String,
    /// One line, safe to print, as is the hint.
    pub description: String,
    pub arguments_hint: Option<String>,
    pub scope: Scope,
    /// Its `SKILL.md`.
    pub file: PathBuf,
    /// A link on the way may lead to something that the sandbox hides.
    pub is_linked: bool,
    pub is_for_model: bool,
    pub is_for_user: bool,
}

impl Skill {
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// The text below its front matter, as it is now.
    pub fn read_body(&self, config: &Config) -> Result<String, Problem> {
        let read = || {
            check_link(&self.file, self.scope, config)?;
            match read_start(&self.file, MAX_KIB << 10)? {
                start if start.is_whole => body(&start.text),
                _ => Err(too_large()),
            }
        };
        read().map_err(|fault| self.problem(&fault))
    }

    pub fn problem(&self, message: &str) -> Problem {
        Problem::in_file(Severity::Warning, &self.file, None, message)
    }
}

/// The text below the front matter of a `SKILL.md`.
pub fn body(text: &str) -> Result<String, String> {
    front_matter::split(text).map(|(_, body)| body)
}

/// The user's skills and the workspace's. Of two with one name, the later wins.
pub fn find(config: &Config) -> (Vec<Skill>, Vec<Problem>) {
    let mut search = Search { config, skills: Vec::new(), problems: Vec::new() };
    let own = user_folders(config);
    let settings = &config.settings.skills;
    if settings.enabled && settings.scan_user {
        own.iter().for_each(|folder| search.look_in(folder, Scope::User));
    }
    if settings.enabled && settings.scan_project {
        // In the user's home folder, the project's folders are the user's own.
        let is_own = |folder: &PathBuf| own.iter().any(|own| files::is_same(folder, own));
        let folders = project_folders(config).into_iter().filter(|folder| folder.is_dir() && !is_own(folder));
        folders.for_each(|folder| search.look_in(&folder, Scope::Workspace));
    }
    (search.skills, search.problems)
}

fn user_folders(config: &Config) -> Vec<PathBuf> {
    let user = files::user_folder(&config.env);
    let shared = user.iter().flat_map(|user| [user.join(".claude/skills"), user.join(".agents/skills")]);
    shared.chain([config.home.path().join("skills")]).collect()
}

fn project_folders(config: &Config) -> Vec<PathBuf> {
    let within = config.cwd.ancestors().take_while(|folder| folder.starts_with(&config.project));
    let levels = Vec::from_iter(within).into_iter().rev();
    let shared = levels.flat_map(|folder| [folder.join(".claude/skills"), folder.join(".agents/skills")]);
    shared.chain([config.project.join(".prill/skills")]).collect()
}

struct Search<'a> {
    config: &'a Config,
    skills: Vec<Skill>,
    problems: Vec<Problem>,
}

impl Search<'_> {
    fn look_in(&mut self, root: &Path, scope: Scope) {
        if !root.is_dir() {
            return;
        }
        let (mut names, mut visited, mut count) = (HashSet::new(), HashSet::new(), 0);
        let is_linked = root.ancestors().take(2).any(Path::is_symlink);
        let mut waiting = VecDeque::from([(root.to_owned(), 0, is_linked)]);
        while let Some((folder, depth, is_linked)) = waiting.pop_front() {
            if count > MAX_FOLDERS {
                let message =
                    format!("it has over {MAX_FOLDERS} folders, and the rest were skipped; remove some");
                return self.warn(root, &message);
            }
            count += 1;
            if is_linked && !visited.insert(folder.canonicalize().ok()) {
                continue;
            }
            if is_linked && let Err(fault) = check_link(&folder, scope, self.config) {
                self.warn(&folder, &fault);
                continue;
            }
            let mut files = FILE_NAMES.iter().filter(|_| depth > 0).map(|name| folder.join(name));
            if let Some((kind, file)) = files.find_map(|file| Some((file.symlink_metadata().ok()?, file))) {
                match self.read(&file, scope, is_linked || kind.is_symlink()) {
                    Ok(skill) if names.insert(skill.name.to_lowercase()) => self.skills.push(skill),
                    Ok(skill) => {
                        self.warn(
                            &file,
                            &format!("another skill here has the name `{}`; rename one", skill.name),
                        );
                    }
                    Err(fault) => self.warn(&file, &fault),
                }
            } else if depth < MAX_DEPTH {
                match folders_in(&folder) {
                    Ok(inner) => waiting.extend(
                        inner.into_iter().map(|(path, is_link)| (path, depth + 1, is_linked || is_link)),
                    ),
                    Err(error) => self.warn(&folder, &ReadError::Io(error).to_string()),
                }
            }
        }
    }

    fn read(&self, file: &Path, scope: Scope, is_linked: bool) -> Result<Skill, String> {
        if is_linked {
            check_link(file, scope, self.config)?;
        }
        let header = read_header(file)?;
        let description = header
            .prose("description")
            .ok_or("it has no `description`; put one in front matter, between two `---` lines")?;
        let description = [Some(description), header.prose("when_to_use")].into_iter().flatten();
        let folder = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let own_name = header.word("name").and_then(|name| checked_name(&name).ok());
        let switch = |key| match header.word(key)?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        };
        Ok(Skill {
            name: own_name.map_or_else(|| checked_name(&folder), Ok)?,
            description: summary(&Vec::from_iter(description).join(" "), MAX_DESCRIPTION_CHARS),
            arguments_hint: header.prose("argument-hint").map(|hint| summary(&hint, MAX_HINT_CHARS)),
            is_for_model: switch("disable-model-invocation") != Some(true),
            is_for_user: switch("user-invocable") != Some(false),
            file: file.to_owned(),
            scope,
            is_linked,
        })
    }

    fn warn(&mut self, path: &Path, message: &str) {
        self.problems.push(Problem::in_file(Severity::Warning, path, None, message));
    }
}

/// Each with whether it is a link.
fn folders_in(folder: &Path) -> std::io::Result<Vec<(PathBuf, bool)>> {
    let mut folders = Vec::new();
    for entry in folder.read_dir()?.flatten().take(5 * MAX_FOLDERS) {
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let is_passed_over = name.as_encoded_bytes().starts_with(b".") || name == "node_modules";
        if !is_passed_over && (kind.is_dir() || kind.is_symlink() && entry.path().is_dir()) {
            folders.push((entry.path(), kind.is_symlink()));
        }
    }
    folders.sort();
    Ok(folders)
}

/// The user's own links may lead anywhere.
fn check_link(path: &Path, scope: Scope, config: &Config) -> Result<(), String> {
    let fault = (scope == Scope::Workspace).then(|| files::forbidden_link(path, &config.project)).flatten();
    fault.map_or(Ok(()), |fault| Err(fault.to_owned()))
}

fn read_header(file: &Path) -> Result<FrontMatter, String> {
    let start = read_start(file, HEADER_BYTES)?;
    let split = front_matter::split(&start.text);
    if start.is_whole {
        return split.map(|(header, _)| header);
    }
    if file.metadata().is_ok_and(|metadata| metadata.len() > (MAX_KIB << 10) as u64) {
        return Err(too_large());
    }
    match split {
        // A part of a file can be taken for another encoding than the whole.
        Ok((header, _)) if header.prose("description").is_some_and(|text| !text.contains('\u{fffd}')) => {
            Ok(header)
        }
        _ => front_matter::split(&read_start(file, MAX_KIB << 10)?.text).map(|(header, _)| header),
    }
}

fn read_start(file: &Path, max_bytes: usize) -> Result<files::Start, String> {
    let start = files::read_start(file, max_bytes);
    start
        .and_then(|start| start.ok_or(ReadError::Io(ErrorKind::NotFound.into())))
        .map_err(|error| error.to_string())
}

fn too_large() -> String {
    format!("it is larger than {MAX_KIB} KiB; move the detail into other files beside it")
}
