//! Turns the options and the built-in paths into rules.

use std::path::{Path, PathBuf};

use super::git;
use super::patterns::Patterns;
use super::rules::{Access, Rules};
use crate::local::{find_program, resolve};
use crate::{Links, LocalOptions, Permit, SandboxMode};

const BUILT_IN: &str = include_str!("paths.txt");
pub const SETTINGS_FOLDER: &str = ".prill";
/// Other agents' files in a project, whose hooks prill runs too.
const HOOK_SETTINGS: [&str; 4] =
    [".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".codex"];

/// Whatever grants access is resolved once, so that no link made later can widen it. What takes
/// access away is resolved afresh for each use.
pub struct Policy {
    pub mode: SandboxMode,
    pub project: PathBuf,
    pub home: Option<PathBuf>,
    pub exposed: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub patterns: Patterns,
    /// For what only confined commands use.
    pub cache: Option<PathBuf>,
    pub prill_home: Option<PathBuf>,
    /// The parts of prill's home that stay readable.
    shared: Vec<PathBuf>,
    /// A linked worktree's or a submodule's git folder, which is outside the project.
    git_folder: Option<PathBuf>,
    temporary: Vec<PathBuf>,
    downloads: Vec<(&'static str, PathBuf)>,
    hidden: Vec<PathBuf>,
    kept: Vec<PathBuf>,
}

/// Whom rules are for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Subject {
    pub has_network: bool,
    /// Whether a path inside a writable folder can be protected.
    pub can_nest: bool,
}

impl Subject {
    pub const FILE_TOOLS: Self = Self { has_network: false, can_nest: true };
}

impl Policy {
    pub fn new(options: &LocalOptions) -> Self {
        let sandbox = &options.sandbox;
        let given = |path: &Path| (!path.as_os_str().is_empty()).then(|| real(path));
        let project = given(&sandbox.project).unwrap_or_else(|| real(&options.workspace));
        let (home, prill_home) = (sandbox.user_home.as_deref().and_then(given), given(&sandbox.prill_home));
        let listed = |paths: &[PathBuf]| -> Vec<PathBuf> {
            let full = paths.iter().filter_map(|path| match path.strip_prefix("~") {
                Ok(rest) => Some(home.as_ref()?.join(rest)),
                Err(_) => Some(project.join(path)),
            });
            full.filter_map(|path| resolve(&path, Links::Keep).ok()).collect()
        };
        let all_real = |paths: Vec<PathBuf>| paths.iter().map(|path| real(path)).collect::<Vec<_>>();
        let built_in = |kind| entries(kind).filter_map(|path| expand(path, home.as_deref()));
        let download = |entry: &'static str| {
            let (program, paths) = entry.split_once(' ')?;
            Some((program, real(&paths.split('|').find_map(|path| expand(path, home.as_deref()))?)))
        };
        let readable = prill_home
            .iter()
            .flat_map(|home| ["skills", "language-servers", "uploads"].map(|name| home.join(name)));
        Self {
            mode: sandbox.mode,
            patterns: Patterns::new(&sandbox.hide, &project, home.as_deref()),
            exposed: all_real(listed(&sandbox.expose)),
            writable: all_real(listed(&sandbox.writable)),
            cache: prill_home.as_ref().map(|home| home.join("sandbox")),
            shared: all_real(readable.chain(options.saved_output.clone()).collect()),
            git_folder: git::folder_elsewhere(&project),
            temporary: all_real(built_in("temporary").collect()),
            downloads: entries("download").filter_map(download).collect(),
            hidden: built_in("hide").chain(listed(&sandbox.hide)).chain(prill_home.clone()).collect(),
            kept: built_in("keep").collect(),
            project,
            home,
            prill_home,
        }
    }

    /// All but the rules that take a search to find.
    pub fn rules(&self, subject: Subject) -> Rules {
        let mut rules = Rules::default();
        for folder in self.temporary.iter().filter(|folder| subject.can_nest || !self.is_crowded(folder)) {
            rules.set_writable(folder.clone(), true);
        }
        let outer_home = self.home.iter().filter(|home| !home.starts_with(&self.project));
        for home in outer_home.chain(&self.prill_home) {
            rules.set_writable(home.clone(), false);
        }
        let may_write = self.mode != SandboxMode::ReadOnly;
        for folder in self.git_folder.iter().chain([&self.project]) {
            rules.set_writable(folder.clone(), may_write);
            rules.anchor(folder.clone());
        }
        for path in &self.kept {
            if rules.access(path) == Access::Writable && *path != self.project {
                protect(&mut rules, path);
            }
        }
        protect(&mut rules, &self.project.join(SETTINGS_FOLDER));
        self.hook_settings().for_each(|path| protect(&mut rules, &path));
        let downloads = self.downloads.iter().map(|(_, folder)| folder).filter(|_| subject.has_network);
        for folder in downloads.chain(self.writable.iter().filter(|_| may_write)).chain(&self.cache) {
            rules.set_writable(folder.clone(), true);
        }
        for path in &self.hidden {
            hide(&mut rules, path);
        }
        for path in self.shared.iter().chain(&self.cache).chain(&self.exposed).chain([&self.project]) {
            rules.set_hidden(path.clone(), false);
        }
        rules
    }

    /// `rules` are those for file tools.
    pub fn permit(&self, mut rules: Rules, path: &Path) -> Permit {
        let outside = |reason: &str| Permit::Outside { reason: reason.into() };
        let is_in_project = path.starts_with(&self.project);
        if self.mode == SandboxMode::ReadOnly && rules.access(path) != Access::Writable {
            return outside("the sandbox is read-only");
        }
        let settings = real(&self.project.join(SETTINGS_FOLDER));
        let is_named_so = path.strip_prefix(&self.project).is_ok_and(|rest| {
            rest.components().any(|part| part.as_os_str().eq_ignore_ascii_case(SETTINGS_FOLDER))
        });
        if is_named_so || (path.starts_with(&settings) && !self.project.starts_with(&settings)) {
            return outside("`.prill` holds prill's own settings");
        }
        if self.is_hook_setting(path) {
            return outside("it sets up hooks, which run outside the sandbox");
        }
        let was_writable = rules.access(path) == Access::Writable;
        git::Controls::of([self.project.as_path()]).protect(&mut rules);
        let is_writable = rules.access(path) == Access::Writable;
        if git::is_control(path) || was_writable != is_writable {
            return outside("git's hooks and settings run programs outside the sandbox");
        }
        match self.mode {
            SandboxMode::Off if is_in_project => Permit::Inside,
            SandboxMode::Off => Permit::Unconfined,
            _ if is_writable => Permit::Inside,
            _ if is_in_project => outside("it sets up programs that run outside the sandbox"),
            _ => outside("that folder is not in `sandbox.writable`"),
        }
    }

    /// Those whose top folder exists. Most projects have none, and this runs before every command.
    fn hook_settings(&self) -> impl Iterator<Item = PathBuf> {
        let has_folder = |name: &&str| {
            name.split('/').next().is_some_and(|top| self.project.join(top).symlink_metadata().is_ok())
        };
        HOOK_SETTINGS.into_iter().filter(has_folder).map(|name| self.project.join(name))
    }

    /// By its name at any depth, or as the place that such a name in the project's root leads to.
    fn is_hook_setting(&self, path: &Path) -> bool {
        let is_named_so = path.strip_prefix(&self.project).is_ok_and(|rest| {
            let rest = PathBuf::from(rest.as_os_str().to_ascii_lowercase());
            rest.ancestors().any(|place| HOOK_SETTINGS.iter().any(|name| place.ends_with(name)))
        });
        let mut targets = self.hook_settings().map(|setting| real(&setting));
        is_named_so || targets.any(|target| path.starts_with(&target) && !self.project.starts_with(&target))
    }

    /// Only what exists can be made writable. This is for before the first command, which could put a
    /// link on the way.
    pub fn make_writable_folders(&self) {
        let is_missing = |folder: &&PathBuf| !is_device(folder) && !folder.exists();
        if self.mode == SandboxMode::Workspace {
            self.writable.iter().filter(is_missing).for_each(|folder| drop(std::fs::create_dir_all(folder)));
        }
    }

    pub fn hides_by_pattern(&self, path: &Path) -> bool {
        self.patterns.cover(path) && !self.exposed.iter().any(|exposed| path.starts_with(exposed))
    }

    pub fn is_download_cache(&self, path: &Path) -> bool {
        self.downloads.iter().any(|(_, folder)| path.starts_with(folder))
    }

    /// Makes the folders that `subject` may write to but could not make, and returns the variables
    /// that lead programs there.
    pub fn provide(&self, subject: Subject) -> Vec<(&'static str, PathBuf)> {
        for (program, folder) in self.downloads.iter().filter(|_| subject.has_network) {
            if !folder.exists() && find_program(program, |_| true).is_some() {
                let _ = std::fs::create_dir_all(folder);
            }
        }
        let Some(cache) = &self.cache else { return Vec::new() };
        let needs_temporary = !subject.can_nest && self.temporary.iter().any(|path| self.is_crowded(path));
        let deepest = if needs_temporary { cache.join("tmpdir") } else { cache.clone() };
        if prill_disk::create_private_folder(&deepest).is_err() {
            return Vec::new();
        }
        let variables = entries("redirect").chain(needs_temporary.then_some("TMPDIR"));
        variables.map(|name| (name, cache.join(name.to_lowercase()))).collect()
    }

    /// Whether a temporary folder holds something that must not be written.
    fn is_crowded(&self, folder: &Path) -> bool {
        let project = (self.mode == SandboxMode::ReadOnly).then_some(&self.project);
        self.home.iter().chain(&self.prill_home).chain(project).any(|path| path.starts_with(folder))
    }
}

/// Makes `path` read-only, and if it is a link, what it leads to.
pub fn protect(rules: &mut Rules, path: &Path) {
    let target = real(path);
    if target != path {
        rules.anchor(path.to_owned());
    }
    rules.set_writable(target, false);
}

pub fn hide(rules: &mut Rules, path: &Path) {
    let target = if path.symlink_metadata().is_ok() { real(path) } else { path.to_owned() };
    if target != path {
        rules.anchor(path.to_owned());
    }
    // Variables name `/dev/null` to switch a file off.
    if !is_device(&target) && target.parent().is_some() {
        rules.set_hidden(target, true);
    }
}

pub fn is_device(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
}

pub fn real(path: &Path) -> PathBuf {
    let resolved = std::path::absolute(path).and_then(|path| resolve(&path, Links::Follow));
    resolved.unwrap_or_else(|_| path.to_owned())
}

fn entries(kind: &'static str) -> impl Iterator<Item = &'static str> {
    BUILT_IN.lines().filter_map(move |line| line.strip_prefix(kind)?.strip_prefix(' '))
}

pub fn expand(path: &str, home: Option<&Path>) -> Option<PathBuf> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let start = match first.strip_prefix('$') {
        Some(variable) => std::env::split_paths(&std::env::var_os(variable)?).next()?,
        None if first == "~" => home?.to_owned(),
        None => "/".into(),
    };
    start.is_absolute().then(|| start.join(rest).components().collect())
}
