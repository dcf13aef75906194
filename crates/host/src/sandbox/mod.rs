//! Confines commands with the kernel's help, and holds file tools to the same rules.

mod blame;
pub(crate) mod env_files;
mod excludes;
mod git;
#[cfg(target_os = "linux")]
mod linux;
mod patterns;
mod policy;
mod rules;
pub(crate) mod seal;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod survey;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::collections::BTreeSet;
use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rustix::process::Pid;
use tokio::task::spawn_blocking;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(target_os = "macos")]
use seatbelt as system;

use crate::local::{Launch, c_string, lock};
use crate::{Escalation, HostError, LocalOptions, Obstacle, Output, Permit, Protection, SandboxMode};
use env_files::{EnvFiles, has_secret_name};
use excludes::Excludes;
use policy::{Policy, SETTINGS_FOLDER, Subject};
use rules::{Access, Rules};
use survey::Survey;

/// It does nothing until it is first used.
pub struct Sandbox {
    pub options: LocalOptions,
    policy: OnceLock<Policy>,
    env_files: EnvFiles,
    /// Decided once: a sandbox that was reported is never swapped for a weaker one.
    enforcer: OnceLock<Result<Mutex<Enforcer>, String>>,
    /// For when there is no enforcer, which has its own.
    survey: OnceLock<Mutex<Survey>>,
    /// Paths that must stay absent for as long as any command may be running.
    forbidden: Mutex<BTreeSet<PathBuf>>,
    protection: OnceLock<Protection>,
}

struct Enforcer {
    system: system::System,
    survey: Survey,
    excludes: Excludes,
}

/// All that it takes to start one command in the sandbox, and to judge how it went.
pub struct Confinement {
    sandbox: Arc<Sandbox>,
    subject: Subject,
    rules: Rules,
    cell: Arc<system::Cell>,
    variables: Vec<(&'static str, PathBuf)>,
    git_settings: Vec<excludes::Setting>,
    /// The settings folder, if there is none and the command could make it.
    absent_settings: Option<PathBuf>,
}

/// Tells file tools what they must not touch.
pub struct Veil<'a> {
    sandbox: &'a Sandbox,
    rules: Rules,
}

impl Sandbox {
    pub fn new(options: LocalOptions) -> Self {
        let (policy, env_files, enforcer, survey, forbidden, protection) = Default::default();
        Self { options, policy, env_files, enforcer, survey, forbidden, protection }
    }

    pub async fn protection(self: &Arc<Self>) -> Protection {
        if self.protection.get().is_none() && !self.is_off() {
            let sandbox = Arc::clone(self);
            let _ = spawn_blocking(move || sandbox.assess()).await;
        }
        self.assess()
    }

    pub fn veil(&self) -> Veil<'_> {
        Veil { sandbox: self, rules: self.policy().rules(Subject::FILE_TOOLS) }
    }

    pub fn list_env_files(&self) -> Vec<PathBuf> {
        let list = |survey: &mut Survey| {
            survey.refresh();
            let matches = survey.matches.iter().filter(|path| has_secret_name(path));
            survey.env_files.iter().chain(matches).cloned().collect()
        };
        let alone = || Mutex::new(Survey::new(&self.policy().project));
        env_files::with_examples(match self.enforcer() {
            Ok(enforcer) => list(&mut lock(enforcer).survey),
            Err(_) => list(&mut lock(self.survey.get_or_init(alone))),
        })
    }

    /// `None` only if the command is let out, or [`Self::protection`] says that there is no sandbox.
    pub async fn confine(
        self: &Arc<Self>,
        escalation: Option<Escalation>,
    ) -> Result<Option<Confinement>, HostError> {
        if self.is_off() || escalation == Some(Escalation::All) {
            return Ok(None);
        }
        let (sandbox, has_network) = (Arc::clone(self), self.options.sandbox.network || escalation.is_some());
        let confine = move || {
            let Ok(enforcer) = sandbox.enforcer() else { return Ok(None) };
            let prepare = || sandbox.prepare(&mut lock(enforcer), has_network);
            // A file may vanish between being found and being covered.
            prepare().or_else(|_| prepare()).map(Some)
        };
        spawn_blocking(confine).await.map_err(|error| HostError::NoSandbox(error.to_string()))?
    }

    /// Ends whatever is still running inside. The next command starts afresh.
    pub fn shutdown(&self) {
        if let Some(Ok(enforcer)) = self.enforcer.get() {
            lock(enforcer).system.shutdown();
            self.set_aside(None);
        }
    }

    fn is_off(&self) -> bool {
        self.options.sandbox.mode == SandboxMode::Off
    }

    fn assess(&self) -> Protection {
        let assess = || match self.enforcer() {
            Err(cause) => Protection::Absent { cause: cause.clone() },
            Ok(enforcer) => match lock(enforcer).system.gaps(self.policy(), self.options.sandbox.network) {
                Some(gaps) => Protection::Partial { gaps },
                None => Protection::Full,
            },
        };
        self.protection.get_or_init(assess).clone()
    }

    fn prepare(
        self: &Arc<Self>,
        enforcer: &mut Enforcer,
        has_network: bool,
    ) -> Result<Confinement, HostError> {
        let (policy, Enforcer { system, survey, excludes }) = (self.policy(), enforcer);
        let subject = Subject { has_network, can_nest: system.can_nest() };
        let variables = policy.provide(subject);
        let mut rules = policy.rules(subject);
        self.set_aside(None);
        survey.refresh();
        let controls = git::Controls::of(survey.checkouts.iter().map(PathBuf::as_path));
        controls.fill_in(&rules);
        controls.protect(&mut rules);
        for file in self.env_files.secret(policy, survey.env_files.iter().map(PathBuf::as_path)) {
            policy::hide(&mut rules, file);
        }
        survey
            .matches
            .iter()
            .filter(|path| policy.hides_by_pattern(path))
            .for_each(|path| policy::hide(&mut rules, path));
        let git_settings = excludes.settings(policy, &mut rules);
        let could_be_made = |path: &PathBuf| {
            path.symlink_metadata().is_err()
                && path.parent().is_some_and(|folder| rules.access(folder) == Access::Writable)
        };
        lock(&self.forbidden).extend(controls.redirections().filter(could_be_made));
        let absent_settings = Some(policy.project.join(SETTINGS_FOLDER)).filter(could_be_made);
        let cell = system.cell(policy, &mut rules, has_network).map_err(HostError::NoSandbox)?;
        Ok(Confinement {
            sandbox: Arc::clone(self),
            subject,
            rules,
            cell,
            variables,
            git_settings,
            absent_settings,
        })
    }

    /// No mount can stop a new name in a writable folder, so such a one is renamed afterwards.
    fn set_aside(&self, also: Option<&PathBuf>) -> Option<Obstacle> {
        let rename = |path: &PathBuf| {
            path.symlink_metadata().ok()?;
            let mut names = (1..).map(|number| path.with_added_extension(format!("blocked-{number}")));
            let now_at = names.find(|name| name.symlink_metadata().is_err())?;
            std::fs::rename(path, &now_at).ok()?;
            Some(Obstacle::SetAside { path: path.clone(), now_at })
        };
        let mut renamed: Vec<Obstacle> =
            lock(&self.forbidden).iter().chain(also).filter_map(rename).collect();
        renamed.pop()
    }

    fn policy(&self) -> &Policy {
        self.policy.get_or_init(|| Policy::new(&self.options))
    }

    fn enforcer(&self) -> &Result<Mutex<Enforcer>, String> {
        self.enforcer.get_or_init(|| {
            if self.is_off() {
                return Err("The sandbox is off.".into());
            }
            let enforcer = self.enforce_with(system::System::start(self.policy())?);
            // Now, while the model thinks, rather than when its first command comes.
            lock(&enforcer).survey.refresh();
            Ok(enforcer)
        })
    }

    fn enforce_with(&self, system: system::System) -> Mutex<Enforcer> {
        self.policy().make_writable_folders();
        Mutex::new(Enforcer {
            system,
            excludes: Excludes::default(),
            survey: Survey::new(&self.policy().project).also_finding(self.policy().patterns.clone()),
        })
    }
}

impl Confinement {
    /// Like [`Launch::spawn`].
    pub fn spawn(&self, launch: &Launch, input: BorrowedFd, output: BorrowedFd) -> io::Result<Pid> {
        let mut environment: Vec<CString> = launch.environment.to_vec();
        let for_git = excludes::variables(&self.git_settings, launch.environment);
        let for_git = for_git.iter().map(|(name, value)| (name.as_str(), OsStr::new(value)));
        for (name, value) in
            self.variables.iter().map(|(name, path)| (*name, path.as_os_str())).chain(for_git)
        {
            let mut variable = std::ffi::OsString::from(format!("{name}="));
            environment.retain(|old| !old.as_bytes().starts_with(variable.as_encoded_bytes()));
            variable.push(value);
            environment.push(c_string(variable)?);
        }
        self.cell.spawn(&Launch { environment: &environment, ..*launch }, input, output)
    }

    /// Whether the kernel ends the command when prill ends.
    pub fn ends_with_prill(&self) -> bool {
        self.cell.ends_with_prill()
    }

    /// Renames what the command should not have made. Later than its first report, a new settings
    /// folder is more likely the user's.
    pub fn tidy(&self, is_first_report: bool) -> Option<Obstacle> {
        self.sandbox.set_aside(self.absent_settings.as_ref().filter(|_| is_first_report))
    }

    pub fn blame(&self, output: &Output, has_failed: bool) -> Option<Obstacle> {
        let scene = blame::Scene {
            policy: self.sandbox.policy(),
            rules: &self.rules,
            subject: self.subject,
            has_failed,
            workspace: &self.sandbox.options.workspace,
        };
        let tail = output.omitted.iter().flat_map(|omitted| omitted.tail.lines());
        scene.blame(output.head.lines().chain(tail))
    }
}

impl Veil<'_> {
    pub fn permit(&self, path: &Path) -> Permit {
        self.sandbox.policy().permit(self.rules.clone(), path)
    }

    /// `path` has no links in it, but for its last part.
    pub fn hides(&self, path: &Path) -> bool {
        self.rules.hides(path)
            || self.sandbox.policy().hides_by_pattern(path)
            || is_process_memory(path)
            || (has_secret_name(path)
                && !self.sandbox.env_files.secret(self.sandbox.policy(), [path]).is_empty())
    }
}

/// File tools run in prill itself, whose environment and arguments hold keys.
fn is_process_memory(path: &Path) -> bool {
    let first = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str());
    first.is_some_and(|name| name == "kcore" || name.parse::<u32>().is_ok())
}
