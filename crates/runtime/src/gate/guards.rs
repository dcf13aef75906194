//! What stands between the model and the machine, for a whole session.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use prill_config::Config;
use prill_hooks::Hooks;
use prill_host::{Host, Links, Permit, Protection};
use prill_llm::Model;
use prill_policy::Policy;
use prill_protocol::Level;

use super::editor::Editor;
use crate::budget::{Budget, Metered};
use crate::events::Events;
use crate::extensions::{Extensions, LanguageServers};
use crate::inbox::Mailbox;
use crate::purse::Purse;
use crate::questions::Questions;
use crate::remote::{self, Remote};
use crate::site::Site;
use crate::work::{Isolation, Role};
use crate::workspace;

/// Who answers for a call that needs approval. With neither, it is refused: a script must not hang.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Consent {
    /// `--yes`. It does not reach outside the sandbox.
    pub is_given: bool,
    pub can_ask: bool,
}

/// A sub-agent has its own, which share all that decides with the main agent's.
#[derive(Clone)]
pub(crate) struct Guards {
    /// In a worktree, with that as the project.
    pub config: Arc<Config>,
    pub main_config: Arc<Config>,
    pub database: PathBuf,
    pub events: Events,
    pub host: Arc<dyn Host>,
    pub policy: Arc<Policy>,
    pub hooks: Arc<Hooks>,
    pub extensions: Arc<Extensions>,
    pub language_servers: LanguageServers,
    pub site: Site,
    /// Held by the call that may be changing the project, since a snapshot cannot tell two apart.
    pub pen: Arc<tokio::sync::Mutex<()>>,
    /// Its commands can. From a worktree that takes no sandbox, or a project in a folder that is always writable.
    pub can_write_project: bool,
    pub purse: Arc<Purse>,
    pub budget: Option<Arc<Budget>>,
    /// The guest's front end has gone without asking to.
    pub is_cut_off: Arc<AtomicBool>,
    pub consent: Consent,
    pub questions: Arc<Questions>,
    pub editor: Arc<Editor>,
    pub mailbox: Arc<Mailbox>,
    pub role: Option<Arc<Role>>,
    /// The name of the model for sub-agents, if it is not the main one.
    sub_model: Arc<Mutex<Option<String>>>,
}

impl Guards {
    pub(crate) fn new(
        mut config: Config,
        remote: Option<Remote>,
        database: PathBuf,
        consent: Consent,
        events: Events,
    ) -> Self {
        let (site, policy, warnings) = match remote {
            Some(Remote { machine, policy, mut warnings, about_project, tightening }) => {
                tightening.apply(&mut config.settings);
                about_project.iter().for_each(|text| events.notice(Level::Warning, text));
                warnings.extend(remote::fit(&mut config, &machine));
                (Site::There(machine), policy, warnings)
            }
            None => {
                let (policy, warnings) = Policy::new(&config);
                (Site::Here(workspace::tracker(&config, &config.project, &database)), policy, warnings)
            }
        };
        if !site.has_guest() {
            warnings.iter().for_each(|warning| events.notice(Level::Warning, warning));
        }
        let config = Arc::new(config);
        let host: Arc<dyn Host> = match site.machine() {
            Some(machine) => machine.clone(),
            None => workspace::host(&config, &private_files(&database, &policy)),
        };
        let questions = Arc::new(Questions::new(events.clone()));
        let askable = consent.can_ask.then(|| questions.clone());
        Self {
            language_servers: LanguageServers::new(&config, &host, &events, askable),
            hooks: Arc::new(Hooks::new(&config)),
            extensions: Arc::new(Extensions::new(&config, &events)),
            pen: Arc::default(),
            editor: Arc::new(Editor::new(events.clone())),
            can_write_project: true,
            purse: Arc::new(Purse::new(&config.settings.app)),
            budget: None,
            is_cut_off: Arc::default(),
            mailbox: Arc::new(Mailbox::new(config.clone(), events.clone())),
            sub_model: Arc::new(config.settings.models.active_sub.clone().into()),
            policy: Arc::new(policy),
            role: None,
            main_config: config.clone(),
            config,
            host,
            site,
            questions,
            database,
            events,
            consent,
        }
    }

    pub(crate) fn for_child(&self, role: Role, events: Events) -> Self {
        let mailbox = Arc::new(Mailbox::new(self.config.clone(), events.clone()));
        Self { role: Some(Arc::new(role)), mailbox, events, ..self.clone() }
    }

    /// With a sandbox of its own round the copy, which hides all that the project's does, in both places.
    pub(crate) async fn moved_to(self, isolation: &Isolation) -> Self {
        let (project, mut config) = (&isolation.project, Config::clone(&self.config));
        let in_copy = |path: &Path| Some(isolation.copy.join(path.strip_prefix(project).ok()?));
        let mut hidden = private_files(&self.database, &self.policy);
        hidden.extend(config.settings.sandbox.hide.iter().map(|path| project.join(path)));
        hidden.extend(hidden.clone().iter().filter_map(|path| in_copy(path)));
        hidden.extend(isolation.env_files.iter().filter(|path| prill_host::has_secret_name(path)).cloned());
        config.cwd =
            in_copy(&config.cwd).filter(|cwd| cwd.is_dir()).unwrap_or_else(|| isolation.copy.clone());
        config.project.clone_from(&isolation.copy);

        let config = Arc::new(config);
        let host = workspace::host(&config, &hidden);
        if let Some(shell) = self.host.shells().await.into_iter().find(|shell| shell.is_current) {
            let _ = host.use_shell(shell.path.to_str()).await;
        }
        let probe = host.load(&project.join("any new file").to_string_lossy(), Links::Keep).await;
        let can_write_project = !probe.is_ok_and(|file| matches!(file.permit, Permit::Outside { .. }))
            || matches!(host.protection().await, Protection::Absent { .. });
        Self {
            can_write_project,
            language_servers: self.language_servers.moved_to(&config, &host),
            mailbox: Arc::new(Mailbox::new(config.clone(), self.events.clone())),
            config,
            host,
            ..self
        }
    }

    pub(crate) fn metered<'a>(&'a self, model: &'a dyn Model) -> Metered<'a> {
        Metered { model, budget: self.budget.as_deref() }
    }

    pub(crate) fn isolation(&self) -> Option<&Isolation> {
        self.role.as_ref()?.worktree.as_ref()
    }

    pub(crate) fn sub_model(&self) -> Option<String> {
        self.sub_model.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn set_sub_model(&self, name: &str) {
        *self.sub_model.lock().unwrap_or_else(PoisonError::into_inner) = Some(name.to_owned());
    }
}

fn private_files(database: &Path, policy: &Policy) -> Vec<PathBuf> {
    let unreadable = policy.unreadable_globs().into_iter().map(PathBuf::from);
    workspace::database_files(database).into_iter().chain(unreadable).collect()
}
