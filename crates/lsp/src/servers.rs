//! The servers of one project, each started when it is first needed.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prill_config::Config;
use prill_host::{Host, Location};
use prill_text::counted;

use crate::check::Before;
use crate::files::{File, Stamp, Text};
use crate::launch::Plan;
use crate::report::Report;
use crate::server::{Phase, Server};
use crate::table::{Language, language_of, languages};
use crate::{Caller, User, lock};

/// Then a server that keeps ending is left alone.
const MOST_STARTS: usize = 3;
const MOST_RUNNING: usize = 10;

/// Dropping it ends them.
pub struct Servers {
    pub(crate) config: Arc<Config>,
    pub(crate) host: Arc<dyn Host>,
    /// Those that have ended stay, for what they still have to say.
    started: Mutex<Vec<Arc<Server>>>,
    /// Held while the user may be asked.
    starting: tokio::sync::Mutex<()>,
    /// Why a language had no server when it last needed one.
    missing: Mutex<BTreeMap<String, String>>,
}

/// A file that is about to be written.
pub struct Edit {
    file: Location,
    before: Before,
}

impl Servers {
    /// Reads nothing and starts nothing.
    pub fn new(config: Arc<Config>, host: Arc<dyn Host>) -> Self {
        let (started, starting, missing) = Default::default();
        Self { config, host, started, starting, missing }
    }

    fn serves(&self, path: &Path) -> bool {
        path.starts_with(&self.config.project) && language_of(&self.config.settings.lsp, path).is_some()
    }

    pub fn stop(&self) {
        lock(&self.started).iter().for_each(|server| server.stop());
    }

    pub fn have_started(&self) -> bool {
        !lock(&self.started).is_empty()
    }

    /// Any file may have changed. Nothing is read until a server is next needed.
    pub fn fall_behind(&self) {
        lock(&self.started).iter().for_each(|server| server.state().is_behind = true);
    }

    /// `None` if no server is to check this file.
    pub async fn before_edit(&self, path: &Path, user: &dyn User) -> Option<Edit> {
        if !self.serves(path) || !user.trusts_project(false).await {
            return None;
        }
        Some(match Text::read(&*self.host, path).await {
            Ok(Text { file, text, .. }) => Edit { file, before: Before::Text(text) },
            Err(_) => Edit {
                file: self.host.locate(&path.to_string_lossy()).await.ok()?,
                before: if path.exists() { Before::Unknown } else { Before::Absent },
            },
        })
    }

    /// What goes in the edit's result. It always says whether the file was checked.
    pub async fn after_edit(&self, Edit { file, before }: Edit, caller: &Caller) -> String {
        let settings = &self.config.settings.lsp;
        let server = self.for_file(&file.path, true, caller).await;
        for other in
            lock(&self.started).iter().filter(|it| !server.as_ref().is_ok_and(|own| Arc::ptr_eq(own, it)))
        {
            other.state().is_behind = true;
        }
        let server = match server {
            Ok(server) => server,
            Err(cause) => return format!("Not checked for errors: {cause}."),
        };
        let path = file.path.clone();
        let check = server.update(|state| server.check(state, file, before, &caller.conversation));
        let [usual, first] =
            [settings.edit_wait_timeout_ms, settings.poll_timeout_ms].map(Duration::from_millis);
        tokio::select! {
            _ = check => {}
            () = server.patience(usual, first) => {}
        }
        let report = server.report(&caller.conversation, Some(&path), |_| true);
        // Another agent has edited the file since, and will hear of both edits.
        report.map_or("Not checked for errors: the file has changed again.".to_owned(), |report| {
            report.text(server.name(), settings, caller)
        })
    }

    /// Gives the checks that are still owed to `conversation` as long as a lookup would get.
    pub async fn until_checked(&self, conversation: &str) {
        let longest = Duration::from_millis(self.config.settings.lsp.poll_timeout_ms);
        let is_awaited = |file: &File| {
            file.is_owed() && file.debt.as_ref().is_some_and(|debt| debt.conversation == conversation)
        };
        let started = lock(&self.started).clone();
        for server in started {
            tokio::select! {
                _ = server.until(|state| (!state.files.values().any(is_awaited)).then_some(())) => {}
                () = server.patience(longest, longest) => {}
            }
        }
    }

    /// What has come in since the edits' results went. With `needs_errors`, the rest stays for later.
    pub fn late_news(&self, caller: &Caller, needs_errors: bool) -> Option<String> {
        let started = lock(&self.started).clone();
        let is_worth_telling = |report: &Report| !needs_errors || report.has_errors();
        let texts = started.iter().filter_map(|server| {
            let report = server.report(&caller.conversation, None, is_worth_telling)?;
            Some(report.text(server.name(), &self.config.settings.lsp, caller))
        });
        let texts: Vec<String> = texts.collect();
        (!texts.is_empty()).then(|| format!("About your earlier edits:\n{}", texts.join("\n")))
    }

    /// From memory alone. It names no path, and quotes no server.
    pub(crate) fn status(&self) -> String {
        let (started, missing) = (lock(&self.started).clone(), lock(&self.missing).clone());
        let line = |language: Language| {
            let usual = language.server();
            let own: Vec<_> = started.iter().filter(|it| usual.goes_by(it.name())).collect();
            let is_replaced = |at: usize| own[at + 1..].iter().any(|later| later.plan == own[at].plan);
            let mut states: Vec<String> =
                (0..own.len()).filter(|at| !is_replaced(*at)).map(|at| describe(own[at])).collect();
            states.extend(missing.get(language.name).cloned());
            if states.is_empty() {
                states.push(format!("{} starts when needed", usual.name));
            }
            format!("{}: {}", language.name, states.join("; "))
        };
        languages(&self.config.settings.lsp).map(line).collect::<Vec<_>>().join("\n")
    }

    /// `Err` is why there is none, with no full stop.
    pub(crate) async fn for_file(
        &self,
        path: &Path,
        is_to_check: bool,
        caller: &Caller,
    ) -> Result<Arc<Server>, String> {
        let language = language_of(&self.config.settings.lsp, path)
            .ok_or("no language server is set up for this kind of file")?;
        let mut plan = Plan::new(&self.config, language, path);
        let _starting = self.starting.lock().await;
        if !path.starts_with(&self.config.project) {
            // A library's file, which a running server has most likely pointed to.
            let started = lock(&self.started);
            let running = started.iter().rfind(|it| plan.definition.goes_by(it.name()));
            plan = running.map_or(plan, |server| server.plan.clone());
        }
        if is_to_check && let Some(checker) = plan.missing_checker(&self.config) {
            let cause = format!("{} needs {checker}, which is not installed", plan.definition.name);
            caller.user.warn(&format!("{cause}; install it to have {} edits checked", language.name));
            return Err(cause);
        }
        if let Some(running) = self.running(&plan)? {
            return Ok(running);
        }
        let program = plan.program(&self.config);
        if program.is_none()
            && let Err(cause) = self.clear_install(&plan, language, caller).await
        {
            lock(&self.missing).insert(language.name.to_owned(), cause.clone());
            return Err(cause);
        }
        lock(&self.missing).remove(language.name);
        let server = Server::start(plan, program, self.config.clone(), self.host.clone(), caller);
        lock(&self.started).push(server.clone());
        Ok(server)
    }

    /// `None` if one may be started.
    fn running(&self, plan: &Plan) -> Result<Option<Arc<Server>>, String> {
        let (started, mut endings) = (lock(&self.started), 0);
        for server in started.iter().filter(|server| server.plan == *plan) {
            let (phase, is_behind) = {
                let state = server.state();
                (state.phase.clone(), state.is_behind)
            };
            match phase {
                Phase::Ended { cause, may_restart } => {
                    endings += usize::from(!server.was_stopped());
                    if !may_restart || endings == MOST_STARTS {
                        return Err(format!("{} {cause}", server.name()));
                    }
                }
                Phase::Ready if is_behind && server.foundations != Stamp::of_all(&plan.foundations()) => {
                    server.stop()
                }
                _ => return Ok(Some(server.clone())),
            }
        }
        match started.iter().filter(|server| server.state().ending().is_none()).count() {
            MOST_RUNNING.. => Err(format!("{MOST_RUNNING} language servers are running already")),
            _ => Ok(None),
        }
    }

    async fn clear_install(
        &self,
        plan: &Plan,
        language: Language<'_>,
        caller: &Caller,
    ) -> Result<(), String> {
        let (definition, key) = (&plan.definition, format!("`lsp.servers.{}.cmd`", language.name));
        let name = &definition.name;
        let advice = if definition.cmd.is_empty() {
            caller.user.warn(&format!("{} has no language server; set {key}", language.name));
            return Err(format!("{} has no language server", language.name));
        } else if definition.npm.is_empty() {
            definition.advice.clone().unwrap_or_else(|| format!("check {key}"))
        } else if !plan.finds(&self.config, "npm") {
            "install Node.js and npm, which prill needs to fetch it".to_owned()
        } else if caller.user.allows_install(name, &definition.npm).await {
            return Ok(());
        } else {
            return Err(format!("{name} is not installed"));
        };
        caller.user.warn(&format!("the language server {name} is not installed; {advice}"));
        Err(format!("{name} is not installed"))
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.stop();
    }
}

fn describe(server: &Server) -> String {
    let state = server.state();
    let phase = match &state.phase {
        Phase::Ended { cause, .. } => cause,
        Phase::Ready => "is ready",
        _ => state.delay(),
    };
    let waiting = state.files.values().filter(|file| file.is_owed()).count();
    let checked = counted(state.checks, "edit");
    let mut workspace = DefaultHasher::new();
    server.plan.root.hash(&mut workspace);
    format!(
        "{} {phase} (workspace {:04x}: {checked} checked, {} not, {waiting} waiting)",
        server.name(),
        workspace.finish() as u16,
        state.unchecked
    )
}
