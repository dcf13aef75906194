//! Language servers at the gate: their tools, the check after an edit, and the questions that come first.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use prill_agent::{Tool, ToolError, ToolOutput};
use prill_config::{Config, ServerTrust};
use prill_host::Host;
use prill_lsp::{Caller, Edit, Servers, User};
use prill_protocol::{Effect, Level, NoteKind, Question, Record};

use crate::events::Events;
use crate::gate::Passage;
use crate::questions::{Questions, is_yes};

/// A goal must not stand still all night for a question that it can do without.
const LONGEST_QUESTION: Duration = Duration::from_secs(120);

/// Those of the project, or of a sub-agent's copy of it.
#[derive(Clone)]
pub(crate) struct LanguageServers {
    servers: Arc<Servers>,
    owner: Arc<Owner>,
}

impl LanguageServers {
    /// Reads nothing and starts nothing. `questions` is `None` if nobody can be asked.
    pub(crate) fn new(
        config: &Arc<Config>,
        host: &Arc<dyn Host>,
        events: &Events,
        questions: Option<Arc<Questions>>,
    ) -> Self {
        let (asking, trust, install) = Default::default();
        let owner =
            Owner { config: config.clone(), events: events.clone(), questions, asking, trust, install };
        Self { servers: Arc::new(Servers::new(config.clone(), host.clone())), owner: Arc::new(owner) }
    }

    pub(crate) fn moved_to(&self, config: &Arc<Config>, host: &Arc<dyn Host>) -> Self {
        Self { servers: Arc::new(Servers::new(config.clone(), host.clone())), owner: self.owner.clone() }
    }

    /// Before the host ends them, which would be reported as a crash.
    pub(crate) fn stop(&self) {
        self.servers.stop();
    }

    pub(super) fn tools(&self, passage: &Passage, is_lean: bool) -> Vec<Arc<dyn Tool>> {
        // Between two turns the user may have changed or reverted any file.
        self.servers.fall_behind();
        if is_lean || !self.is_enabled() {
            return Vec::new();
        }
        let (this, passage) = (self.clone(), passage.clone());
        prill_lsp::tools(&self.servers, Arc::new(move || this.caller(&passage)))
    }

    /// What [`Self::after`] needs to know of a call that is about to run.
    pub(crate) async fn before(&self, effect: &Effect, passage: &Passage) -> Aftermath {
        match effect {
            _ if !self.is_enabled() => Aftermath::Nothing,
            Effect::Write { path, .. } => {
                let edit = self.servers.before_edit(Path::new(path), &*self.owner).await;
                edit.map_or(Aftermath::AnyChange, |edit| Aftermath::Edit(edit, self.caller(passage)))
            }
            Effect::Read { .. } | Effect::Fetch { .. } | Effect::WebSearch { .. } => Aftermath::Nothing,
            _ => Aftermath::AnyChange,
        }
    }

    /// Adds the verdict on an edit to its result.
    pub(crate) async fn after(
        &self,
        aftermath: Aftermath,
        ran: &mut Result<ToolOutput, ToolError>,
        passage: &Passage,
    ) {
        match (aftermath, ran) {
            (Aftermath::Nothing, _) => {}
            (Aftermath::Edit(edit, caller), Ok(output)) if !output.is_error => {
                let verdict =
                    passage.cancel.run_until_cancelled(self.servers.after_edit(edit, &caller)).await;
                output.text += "\n\n";
                output.text +=
                    verdict.as_deref().unwrap_or("Not checked for errors: the turn was interrupted.");
            }
            _ => self.servers.fall_behind(),
        }
    }

    /// What came too late for the results of this agent's edits.
    pub(crate) fn late_note(&self, passage: &Passage) -> Option<Record> {
        self.note(passage, false)
    }

    /// Whether the model's last words came before it had heard of errors. It then has them as a note.
    pub(crate) async fn sends_back(&self, passage: &Passage) -> bool {
        if !self.servers.have_started() {
            return false;
        }
        let conversation = passage.recorder.info().uuid;
        let waited = passage.cancel.run_until_cancelled(self.servers.until_checked(&conversation)).await;
        let note = waited.and_then(|()| self.note(passage, true));
        note.map(|note| passage.guards.mailbox.post(note)).is_some()
    }

    fn note(&self, passage: &Passage, needs_errors: bool) -> Option<Record> {
        if !self.servers.have_started() {
            return None;
        }
        let text = self.servers.late_news(&self.caller(passage), needs_errors)?;
        Some(Record::Note { about: NoteKind::Diagnostics, text })
    }

    fn is_enabled(&self) -> bool {
        self.owner.config.settings.lsp.enabled
    }

    fn caller(&self, passage: &Passage) -> Caller {
        Caller {
            conversation: passage.recorder.info().uuid,
            user: self.owner.clone(),
            masker: passage.masker(),
            room: passage.guards.mailbox.room().min(self.owner.config.settings.tool_output.max_chars),
        }
    }
}

pub(crate) enum Aftermath {
    Nothing,
    AnyChange,
    Edit(Edit, Caller),
}

struct Owner {
    config: Arc<Config>,
    events: Events,
    questions: Option<Arc<Questions>>,
    /// So that calls which run side by side ask once between them.
    asking: tokio::sync::Mutex<()>,
    /// This session's answers, for when there was none or it could not be saved.
    trust: OnceLock<bool>,
    install: OnceLock<bool>,
}

impl Owner {
    /// Asks at most once in a session.
    async fn agrees(
        &self,
        answer: &OnceLock<bool>,
        question: Question,
        remember: impl FnOnce(bool) -> std::io::Result<()>,
    ) -> bool {
        let Some(questions) = &self.questions else { return false };
        let _asking = self.asking.lock().await;
        if let Some(earlier) = answer.get() {
            return *earlier;
        }
        let given = tokio::time::timeout(LONGEST_QUESTION, questions.ask(question)).await;
        let given = given.ok().map(|decision| is_yes(&decision));
        if let Some(Err(error)) = given.map(remember) {
            self.warn(&format!(
                "your answer holds only until prill exits, since it cannot be saved ({error})"
            ));
        }
        *answer.get_or_init(|| given == Some(true))
    }
}

#[async_trait]
impl User for Owner {
    async fn trusts_project(&self, may_ask: bool) -> bool {
        let is_told = match self.config.server_trust() {
            ServerTrust::Given => return true,
            ServerTrust::Withheld => return false,
            ServerTrust::Open { is_told } => is_told,
        };
        if may_ask {
            let question = Question {
                text: "Run language servers in this project?".to_owned(),
                detail: "They answer the model's lookups and check its edits. They can run the project's \
                         code, such as build scripts and plugins, as a command does."
                    .to_owned(),
                ..Question::default()
            };
            let trust = |is_given| if is_given { ServerTrust::Given } else { ServerTrust::Withheld };
            let remember = |is_given| self.config.remember_server_trust(trust(is_given));
            return self.agrees(&self.trust, question, remember).await;
        }
        if !is_told && self.questions.is_some() && self.trust.get().is_none() {
            let hint = "To have a language server check each edit, run `prill trust` in this project.";
            self.events.notice_once(Level::Info, hint);
            // At worst the hint is given again.
            let _ = self.config.remember_server_trust(ServerTrust::Open { is_told: true });
        }
        self.trust.get() == Some(&true)
    }

    async fn allows_install(&self, server: &str, packages: &[String]) -> bool {
        let (folder, packages) = (self.config.home.language_servers(), packages.join(" and "));
        let is_allowed = match self.config.may_install_servers() {
            Some(is_allowed) => is_allowed,
            None => {
                let question = Question {
                    text: "Install language servers from npm when they are needed?".to_owned(),
                    detail: format!(
                        "The first is {packages}. They go in {}, and their install scripts are not run. \
                         You are asked only this once.",
                        folder.display()
                    ),
                    ..Question::default()
                };
                let remember = |is_allowed| self.config.remember_install_answer(is_allowed);
                self.agrees(&self.install, question, remember).await
            }
        };
        if is_allowed {
            self.events.notice_once(Level::Info, format!("Installing {packages} from npm."));
        } else if self.config.may_install_servers().is_none() {
            self.warn(&format!(
                "the language server {server} is not installed; set `lsp.install: always` to have it fetched from npm"
            ));
        }
        is_allowed
    }

    fn warn(&self, text: &str) {
        self.events.notice_once(Level::Warning, text);
    }
}
