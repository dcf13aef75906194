//! Runs the user's hook scripts, as Claude Code and Codex do. `prill_config` finds them.

mod answer;
mod call;
mod condition;
mod far;
mod occasion;
mod outcome;
mod process;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use far::FarWorkspace;
use futures_util::future::join_all;
use indexmap::IndexMap;
pub use occasion::{HookSession, Occasion};
pub use outcome::{HookOutcome, HookPermission};
pub use prill_config::HookEvent;
use prill_config::{Config, Hook, Trust};

use crate::occasion::Happening;
use crate::process::{Exit, Failure};

#[derive(Debug, Clone, Default)]
pub struct Hooks(Arc<Defined>);

#[derive(Debug, Default)]
struct Defined {
    hooks: Vec<Hook>,
    project: PathBuf,
    trust: Trust,
}

impl Hooks {
    pub fn new(config: &Config) -> Self {
        let (hooks, project, trust) = (config.hooks.clone(), config.project.clone(), config.trust().clone());
        Self(Arc::new(Defined { hooks, project, trust }))
    }

    /// Whether `run` could do anything. `PostToolUse` also stands for `PostToolUseFailure`.
    pub fn has(&self, event: HookEvent) -> bool {
        let is_after_tool = event == HookEvent::PostToolUse;
        self.0
            .hooks
            .iter()
            .any(|hook| hook.event == event || is_after_tool && hook.event == HookEvent::PostToolUseFailure)
    }

    /// Runs the matching hooks side by side. Dropping the future kills them.
    pub async fn run(&self, session: &HookSession, occasion: Occasion<'_>) -> HookOutcome {
        let mut outcome = HookOutcome::default();
        if !self.has(occasion.event()) {
            return outcome;
        }
        let happening = Happening::new(session, occasion);
        let (background, awaited): (Vec<_>, Vec<_>) =
            self.matching(&happening).partition(|hook| hook.is_async);
        for hook in background {
            let (hooks, input, session) = (self.clone(), happening.input_for(&hook), session.clone());
            tokio::spawn(async move { hooks.run_one(&hook, input, &session).await });
        }
        let runs = awaited.iter().map(|hook| self.run_one(hook, happening.input_for(hook), session));
        for (hook, exit) in awaited.iter().zip(join_all(runs).await) {
            outcome.add(hook, exit.and_then(|exit| answer::read(hook.event, &exit)), &happening);
        }
        outcome
    }

    /// A command that several files define runs once, and is as strict as the strictest of them.
    fn matching(&self, happening: &Happening) -> impl Iterator<Item = Hook> {
        let mut distinct = IndexMap::<_, Hook>::new();
        for hook in self.0.hooks.iter().filter(|hook| happening.concerns(hook, &self.0.project)) {
            let key = (hook.event.to_string(), &hook.command, hook.is_async, hook.is_projects());
            distinct.entry(key).or_insert_with(|| hook.clone()).fail_closed |= hook.fail_closed;
        }
        distinct.into_values()
    }

    async fn run_one(&self, hook: &Hook, input: String, session: &HookSession) -> Result<Exit, Failure> {
        if let Some(far) = &session.far {
            // The folder that prill was started in is another project's.
            let empty = tempfile::tempdir()?;
            return process::run(hook, &input, empty.path(), Path::new(&far.address(&far.project))).await;
        }
        let Defined { project, trust, .. } = &*self.0;
        if hook.is_projects() {
            trust.check_scripts(&hook.command)?;
        }
        // From another folder, a relative path could name a script that was never trusted.
        let folder = if hook.is_projects() { project } else { &session.cwd };
        process::run(hook, &input, folder, project).await
    }
}
