//! A session's state: its guards, its model, and the conversation that is open in it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use prill_config::{Config, Source};
use prill_hooks::Occasion;
use prill_protocol::{Event, GoalState, Level, Ran, Record, SessionInfo};
use prill_providers::{Choice, Resolved};
use prill_store::{SessionLog, Store, StoreError};
use prill_undo::UndoError;
use tokio_util::sync::CancellationToken;

use crate::budget::Budget;
use crate::commands::{SaveTask, Scores};
use crate::conversation::Conversation;
use crate::events::Events;
use crate::gate::{Consent, Guards, Passage, Place};
use crate::history::{open_store, take_over};
use crate::model::ModelSlot;
use crate::past::{Past, Shown};
use crate::recap::Recap;
use crate::recorder::{Payer, Recorder};
use crate::remote::Remote;
use crate::work::{GoalWish, Work, WorkHistory};

const LONGEST_OWN_COMMAND: Duration = Duration::from_secs(4 * 3600);

pub struct SessionOptions {
    pub config: Config,
    /// `None` if the workspace is on this machine.
    pub remote: Option<Remote>,
    pub database: PathBuf,
    pub choice: Choice,
    pub consent: Consent,
    /// A cost cap that it shares with other sessions.
    pub budget: Option<Arc<Budget>>,
    pub opening: Opening,
    /// The front end asks for the start of a long conversation if it comes to show it.
    pub may_abridge: bool,
    /// The first message is a goal's objective, or if it is empty, takes the conversation's goal up again.
    pub goal: Option<GoalWish>,
    pub scores: Option<Scores>,
    pub save_task: Option<SaveTask>,
}

pub enum Opening {
    /// Saved with its first message, so that looking in leaves nothing behind.
    Draft,
    /// Saved at once.
    New {
        name: Option<String>,
    },
    Resume {
        store: Store,
        number: i64,
    },
}

pub(crate) struct Session {
    pub guards: Arc<Guards>,
    pub conversation: Conversation,
    pub model: ModelSlot,
    /// For a sub-agent, the main agent's.
    pub work: Arc<Work>,
    /// How the conversation came to be open, until its `SessionStart` hooks have run.
    pub unstarted: Option<&'static str>,
    /// A revert or redo was cut short, and a turn would bury it.
    pub is_half_reverted: bool,
    pub may_abridge: bool,
    pub scores: Option<Scores>,
    pub save_task: Option<SaveTask>,
    store: Option<Store>,
    is_announced: bool,
}

impl Session {
    pub(crate) fn open(options: SessionOptions, events: Events) -> Result<Self, UndoError> {
        let SessionOptions {
            config,
            remote,
            database,
            choice,
            consent,
            budget,
            opening,
            may_abridge,
            scores,
            save_task,
            ..
        } = options;
        let mut guards = Guards::new(config, remote, database, consent, events);
        guards.budget = budget;
        let guards = Arc::new(guards);
        let recorder = recorder(new_log(&guards), &guards);
        let work = Work::of(WorkHistory::default(), recorder.clone(), &guards.config, &guards.events);
        let conversation = Conversation::new(recorder, Recap::empty(&guards.config), &guards);
        let mut session = Self::new(guards, conversation, work, choice);
        (session.may_abridge, session.scores, session.save_task) = (may_abridge, scores, save_task);
        match opening {
            Opening::Draft => {}
            Opening::New { name } => {
                session.save(name)?;
                let SessionInfo { number, uuid, .. } = session.conversation.recorder.info();
                session.guards.events.notice(Level::Info, format!("Started conversation {number} ({uuid})."));
            }
            Opening::Resume { store, number } => {
                session.store = Some(store);
                let (log, past) = session.take_over(number)?;
                session.resume(log, past);
                session.take_up_model_and_mode();
            }
        }
        Ok(session)
    }

    /// A sub-agent's, whose log is whole and saved if it is to be.
    pub(crate) fn for_child(
        guards: Arc<Guards>,
        recorder: Arc<Recorder>,
        work: Arc<Work>,
        model: Arc<Resolved>,
    ) -> Result<Self, String> {
        let recap =
            recorder.with_log(|log| Recap::of(log, &guards.config)).map_err(|error| error.to_string())?;
        let conversation = Conversation::new(recorder, recap, &guards);
        let new = Self::new(guards, conversation, work, Choice::default());
        Ok(Self { model: new.model.with(model), unstarted: None, ..new })
    }

    fn new(guards: Arc<Guards>, conversation: Conversation, work: Arc<Work>, choice: Choice) -> Self {
        Self {
            conversation,
            model: ModelSlot::new(guards.main_config.clone(), guards.events.clone(), choice),
            unstarted: Some("startup"),
            is_half_reverted: false,
            may_abridge: false,
            scores: None,
            save_task: None,
            store: None,
            is_announced: false,
            guards,
            work,
        }
    }

    pub(crate) fn passage(&self, cancel: CancellationToken) -> Passage {
        Passage::new(self.guards.clone(), self.conversation.recorder.clone(), self.work.clone(), cancel)
    }

    pub(crate) fn start_draft(&mut self) {
        self.switch_to(new_log(&self.guards), "clear");
        if self.guards.consent.can_ask {
            self.replay(Recap::empty(&self.guards.config), Shown::default());
        }
    }

    /// Leaves the open conversation for a saved one, unless that cannot be had.
    pub(crate) async fn move_to(&mut self, number: i64) -> Result<(), UndoError> {
        let (log, past) = self.take_over(number)?;
        self.leave("other").await;
        self.resume(log, past);
        Ok(())
    }

    fn take_over(&mut self, number: i64) -> Result<(SessionLog, Past), UndoError> {
        let saved = self.find(&number.to_string())?;
        self.guards.site.check_holds(&saved)?;
        let log = take_over(&self.store()?, number, Some(&*self.guards.site.keeper()))?;
        Past::of(&log, &self.guards, self.may_abridge).map(|past| (log, past))
    }

    /// For a guest, there are no conversations but those on its own machine.
    pub(crate) fn find(&mut self, selector: &str) -> Result<SessionInfo, StoreError> {
        let (site, store) = (self.guards.site.clone(), self.store()?);
        match store.find(selector, Some(&site.project_and_folder(&self.guards.config).0)) {
            Ok(found) if site.has_guest() && !site.holds(&found) => {
                Err(StoreError::NotFound(selector.to_owned()))
            }
            found => found,
        }
    }

    fn resume(&mut self, log: SessionLog, past: Past) {
        let SessionInfo { number, project: began_in, .. } = log.info().clone();
        self.switch_to(log, "resume");
        self.replay(past.recap, past.shown);

        let Guards { config, events, site, .. } = &*self.guards;
        let (project, here) = site.project_and_folder(config);
        if project != began_in {
            events.notice(
                Level::Warning,
                format!("conversation {number} began in {began_in}, and goes on in {here}"),
            );
        }
        if self.guards.consent.can_ask
            && self.work.goal.get().is_some_and(|goal| goal.state == GoalState::Active)
        {
            events.notice(Level::Info, "The goal goes on after your next message, or with `/goal resume`.");
        }
        self.is_half_reverted = past.is_half_reverted;
    }

    /// Builds the context and the screen anew from a path through the log.
    pub(crate) fn replay(&mut self, recap: Recap, shown: Shown) {
        self.announce(shown);
        self.go_on_from(self.conversation.recorder.clone(), recap);
        let (spend, tokens) = (self.conversation.recorder.info().spend, self.conversation.context.tokens());
        self.guards.events.update_status(|status| (status.spend, status.context_tokens) = (spend, tokens));
    }

    fn go_on_from(&mut self, recorder: Arc<Recorder>, mut recap: Recap) {
        let history = std::mem::take(&mut recap.work);
        self.conversation = Conversation::new(recorder.clone(), recap, &self.guards);
        self.work = Work::of(history, recorder, &self.guards.config, &self.guards.events);
    }

    /// A conversation that was left in `planner` must not start to edit because it was resumed.
    pub(crate) fn take_up_model_and_mode(&mut self) {
        self.model.remember(self.conversation.last_model.take());
        let is_named = self.guards.config.source("modes.active") == Source::Flag;
        if let Some(mode) = self.conversation.told.mode.as_ref().filter(|_| !is_named)
            && let Err(error) = self.guards.policy.switch_mode(mode)
        {
            self.guards.events.notice(Level::Warning, error);
        }
    }

    fn switch_to(&mut self, log: SessionLog, source: &'static str) {
        self.go_on_from(recorder(log, &self.guards), Recap::empty(&self.guards.config));
        self.guards.policy.forget_conversation();
        (self.is_announced, self.is_half_reverted, self.unstarted) = (false, false, Some(source));
    }

    /// Runs the `SessionEnd` hooks, if the conversation ever started.
    pub(crate) async fn leave(&self, reason: &str) {
        self.conversation.recorder.with_log(|log| Recap::move_bookmark(log, &self.guards.config));
        if self.unstarted.is_none() {
            self.passage(CancellationToken::new()).hook(Occasion::SessionEnd { reason }).await;
        }
    }

    pub(crate) fn store(&mut self) -> Result<Store, StoreError> {
        match &self.store {
            Some(store) => Ok(store.clone()),
            None => Ok(self.store.insert(open_store(&self.guards.database)?).clone()),
        }
    }

    pub(crate) fn save(&mut self, name: Option<String>) -> Result<(), StoreError> {
        let store = self.store()?;
        self.conversation.recorder.with_log(|log| {
            name.map_or(Ok(()), |name| log.rename(name))?;
            log.save(&store)
        })?;
        self.work.crew.save(&store)?;
        match self.is_announced || self.guards.consent.can_ask {
            true => self.guards.events.send(Event::Saved { session: self.conversation.recorder.info() }),
            false => self.announce(Shown::default()),
        }
        Ok(())
    }

    /// `!command`. It is logged outside any turn.
    pub(crate) async fn run_for_user(&mut self, command: String, is_shared: bool, cancel: CancellationToken) {
        let ran = self.passage(cancel).run_own(&command, Place::Outside, LONGEST_OWN_COMMAND).await;
        if let Err(error) = self.conversation.append(Record::Ran(Ran { is_shared, ..ran })) {
            self.guards.events.notice(Level::Error, error);
        }
    }

    /// Before the first message, the conversation is saved, or at least made known to the front end.
    pub(crate) fn establish(&mut self) -> Result<(), StoreError> {
        let is_saved = self.conversation.recorder.with_log(|log| log.is_saved());
        if self.guards.config.settings.session.auto_save && !is_saved {
            self.save(None)?;
        } else if !self.is_announced && !self.guards.consent.can_ask {
            self.announce(Shown::default());
        }
        Ok(())
    }

    fn announce(&mut self, Shown { history, abridged }: Shown) {
        self.is_announced = true;
        self.guards.events.send(Event::Session {
            session: self.conversation.recorder.info(),
            history,
            abridged,
        });
    }
}

fn new_log(guards: &Guards) -> SessionLog {
    let (project, folder) = guards.site.project_and_folder(&guards.config);
    SessionLog::new(project, folder)
}

fn recorder(log: SessionLog, guards: &Guards) -> Arc<Recorder> {
    Arc::new(Recorder::new(log, guards.events.clone(), Payer::Purse(guards.purse.clone())))
}
