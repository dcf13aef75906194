//! Revert, redo, fork and diff, for slash commands and for a conversation that is not open.

use std::path::Path;
use std::sync::Arc;

use prill_config::Config;
use prill_protocol::{Event, Input, Question, Record, SessionInfo, turn_starts};
use prill_store::{SessionLog, Store};
use prill_undo::{Direction, Keeper, Logbook, Plan, Preview, UndoError, What};

use crate::history::{read_conversation, take_over};
use crate::past::Past;
use crate::questions::is_yes;
use crate::recorder::Recorder;
use crate::remote::Remote;
use crate::session::Session;
use crate::site::Site;
use crate::workspace::{self, blocking};

const RESET: &str =
    "The conversation starts afresh. No file was changed, and /redo brings the messages back.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Takes back turn `to` and all later ones; `None` is the last.
    Revert {
        to: Option<u32>,
        what: What,
    },
    Redo,
}

impl Step {
    fn plan(self, keeper: &dyn Keeper, log: &impl Logbook, force: bool) -> Result<Plan, UndoError> {
        match self {
            Self::Revert { to, what } => prill_undo::plan_revert(keeper, log, to, what, force),
            Self::Redo => prill_undo::plan_redo(keeper, log, force),
        }
    }
}

impl Logbook for &Recorder {
    fn read<T>(&self, read: impl FnOnce(&SessionLog) -> T) -> T {
        self.with_log(|log| read(log))
    }

    fn write<T>(&mut self, write: impl FnOnce(&mut SessionLog) -> T) -> T {
        self.with_log(write)
    }
}

/// Undo for a saved conversation, in the project that it belongs to.
pub struct Rewinder {
    store: Store,
    session: SessionInfo,
    site: Site,
    config: Config,
}

impl Rewinder {
    pub fn new(config: &Config, database: &Path, store: Store, session: SessionInfo) -> Self {
        // A project that is gone may have moved to where prill is run.
        let root = Some(Path::new(&session.project)).filter(|root| root.is_dir()).unwrap_or(&config.project);
        Self {
            site: Site::Here(workspace::tracker(config, root, database)),
            store,
            session,
            config: config.clone(),
        }
    }

    /// For a conversation that works on another machine.
    pub fn on(self, remote: Remote) -> Self {
        Self { site: Site::There(remote.machine), ..self }
    }

    fn keeper(&self) -> Result<Arc<dyn Keeper>, UndoError> {
        self.site.check_holds(&self.session).map(|()| self.site.keeper())
    }

    /// Shows the preview, and takes the step unless `show` returns false.
    pub fn take(
        &self,
        step: Step,
        force: bool,
        show: impl FnOnce(&Preview) -> bool,
    ) -> Result<(), UndoError> {
        let keeper = &*self.keeper()?;
        let mut log = take_over(&self.store, self.session.number, Some(keeper))?;
        let plan = step.plan(keeper, &log, force)?;
        if show(&plan.preview) { prill_undo::apply(&plan, keeper, &mut log) } else { Ok(()) }
    }

    pub fn fork(&self, at: Option<u32>) -> Result<SessionInfo, UndoError> {
        read_conversation(&self.store, self.session.number)?;
        prill_undo::fork(&*self.keeper()?, &self.store, &self.session, at)
    }

    /// Deletes the conversation, its sub-agents' worktrees, and the snapshots that only it used. Without
    /// their machine, those stay until they are pruned for age.
    pub fn delete(&self) -> Result<(), UndoError> {
        // A log that cannot be read must still be deletable.
        let entries = self.store.all_entries(self.session.number).unwrap_or_default();
        self.store.delete(self.session.number)?;
        let _ = crate::work::discard_worktrees(&entries, &self.config);
        self.keeper().map_or(Ok(()), |keeper| keeper.forget(&self.session.uuid))
    }
}

impl Session {
    pub(crate) async fn rewind(&mut self, step: Step, force: bool) -> Result<String, UndoError> {
        let (plan, guards) = (self.plan(step, force).await?, self.guards.clone());
        let preview = &plan.preview;
        if !guards.consent.can_ask || preview.has_conflicts() {
            guards.events.send(Event::CommandOutput { text: format!("{}{preview}", preview.diff()) });
            return self.apply(&plan).map(|()| "Done.".to_owned());
        }
        let (text, done) = match preview.direction {
            Direction::Revert => {
                ("Revert?", format!("Reverted from turn {} on; /redo brings it back.", preview.turn))
            }
            Direction::Redo => ("Redo?", format!("Brought back turn {} and what followed.", preview.turn)),
        };
        let question = Question {
            text: text.into(),
            detail: preview.to_string(),
            diff: preview.diff(),
            ..Question::default()
        };
        if !is_yes(&guards.questions.ask(question).await) {
            return Ok("Nothing was changed.".to_owned());
        }
        let entries = self.conversation.recorder.with_log(|log| log.entries())?;
        self.apply(&plan)?;
        let first = turn_starts(&entries).get(preview.turn as usize - 1).map(|start| &entries[*start].record);
        if let (Some(Record::User(message)), Direction::Revert) = (first, preview.direction)
            && preview.moves_conversation
            && !message.is_automatic
        {
            guards.events.hand_back(Input { text: message.shown(), images: Vec::new() });
        }
        Ok(done)
    }

    /// An empty branch is a revert of every turn's messages, so `/redo` takes it back.
    pub(crate) async fn reset(&mut self) -> Result<String, UndoError> {
        match self.plan(Step::Revert { to: Some(1), what: What::Conversation }, false).await {
            Err(UndoError::NoTurns) => Ok("The conversation is empty already.".to_owned()),
            plan => self.apply(&plan?).map(|()| RESET.to_owned()),
        }
    }

    async fn plan(&self, step: Step, force: bool) -> Result<Plan, UndoError> {
        let (keeper, recorder) = (self.guards.site.keeper(), self.conversation.recorder.clone());
        blocking(move || step.plan(&*keeper, &&*recorder, force)).await
    }

    /// Not on another thread: a cancel must not come between moving the head and reading it back.
    fn apply(&mut self, plan: &Plan) -> Result<(), UndoError> {
        let mut recorder = &*self.conversation.recorder;
        let applied = prill_undo::apply(plan, &*self.guards.site.keeper(), &mut recorder);
        let past = recorder.with_log(|log| Past::of(log, &self.guards, self.may_abridge))?;
        if !plan.preview.has_conflicts() {
            self.replay(past.recap, past.shown);
            // Going on would do again what the user has just taken back.
            let _ = self.work.goal.pause("the conversation was rewound");
        }
        self.is_half_reverted = past.is_half_reverted;
        applied
    }

    pub(crate) async fn fork(&mut self, at: Option<u32>) -> Result<String, UndoError> {
        self.save(None)?;
        let (source, store) = (self.conversation.recorder.info(), self.store()?);
        let copy = prill_undo::fork(&*self.guards.site.keeper(), &store, &source, at)?;
        self.move_to(copy.number).await?;
        Ok(format!(
            "Going on in conversation {}, a fork of {}. No file was changed.",
            copy.number, source.number
        ))
    }

    /// `turn` is `None` for the whole conversation.
    pub(crate) async fn diff(&self, turn: impl FnOnce(u32) -> Option<u32>) -> Result<String, UndoError> {
        let (entries, keeper) =
            (self.conversation.recorder.with_log(|log| log.entries())?, self.guards.site.keeper());
        let turn = turn(turn_starts(&entries).len() as u32);
        let diff = blocking(move || prill_undo::diff(&*keeper, &entries, turn)).await?;
        Ok(if diff.is_empty() { "No file was changed.".to_owned() } else { diff })
    }
}
