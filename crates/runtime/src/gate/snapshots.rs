//! Snapshots round each call that can change files.

use prill_agent::{Journal, ToolError};
use prill_protocol::{Effect, Event, Level};
use prill_undo::{Scope, Ticket, Tracker};
use tokio::sync::OwnedMutexGuard;

use super::{Guards, Passage};
use crate::workspace::blocking;

/// A call that may be changing the project.
#[derive(Default)]
pub(super) struct Watch {
    ticket: Option<Ticket>,
    _pen: Option<OwnedMutexGuard<()>>,
}

impl Passage {
    /// For a command, this waits for the first snapshot of the tree.
    pub(super) fn undo_covers(&self, effect: &Effect) -> bool {
        match scope(effect) {
            None => true,
            Some(scope) if self.stays_in_copy(&scope) => true,
            Some(_) if !self.guards.config.settings.undo.enabled => false,
            Some(Scope::File(_)) => true,
            Some(Scope::Tree) => {
                let Guards { tracker, events, .. } = &*self.guards;
                let is_first = self.has_run_command.set(()).is_ok();
                if let Some(warning) = is_first.then(|| tracker.gaps().ok()?.warning).flatten() {
                    events.notice_once(Level::Warning, warning);
                }
                tracker.covers_tree()
            }
        }
    }

    pub(super) async fn snapshot_before(
        &self,
        effect: &Effect,
        counts_on_undo: bool,
    ) -> Result<Watch, ToolError> {
        self.watch(scope(effect), counts_on_undo).await
    }

    pub(super) async fn watch(&self, scope: Option<Scope>, counts_on_undo: bool) -> Result<Watch, ToolError> {
        let Some(scope) = scope else { return Ok(Watch::default()) };
        if self.stays_in_copy(&scope) {
            if let (Scope::File(path), Some(role)) = (scope, &self.guards.role) {
                role.traces().written.insert(path);
            }
            return Ok(Watch::default());
        }
        if self.guards.pen.try_lock().is_err() {
            self.guards.events.send(Event::Busy { doing: "waiting for another agent's command".to_owned() });
        }
        let pen = self.cancel.run_until_cancelled(self.guards.pen.clone().lock_owned()).await;
        let pen = pen.ok_or_else(ToolError::cancelled)?;
        Ok(Watch { ticket: self.ticket(scope, counts_on_undo).await?, _pen: Some(pen) })
    }

    /// Then only the merge touches the project.
    fn stays_in_copy(&self, scope: &Scope) -> bool {
        self.guards.isolation().is_some_and(|isolation| match scope {
            Scope::File(path) => path.starts_with(&isolation.copy),
            Scope::Tree => !self.guards.can_write_project,
        })
    }

    async fn ticket(&self, scope: Scope, counts_on_undo: bool) -> Result<Option<Ticket>, ToolError> {
        if !self.guards.config.settings.undo.enabled {
            return self.go_unrecorded();
        }
        let (tracker, conversation) = (self.guards.tracker.clone(), self.work.recorder.info().uuid);
        let taken = blocking(move || tracker.before(&conversation, scope)).await;
        match taken {
            // The first snapshot of a large tree takes long enough for the user to have had enough.
            Ok(ticket) if self.cancel.is_cancelled() => {
                self.snapshot_after(Watch { ticket: Some(ticket), _pen: None }).await;
                Err(ToolError::cancelled())
            }
            Ok(ticket) => Ok(Some(ticket)),
            Err(error) => {
                self.guards.events.notice_once(Level::Warning, format!("changes cannot be undone: {error}"));
                match counts_on_undo {
                    true => Err(ToolError::Failed(format!(
                        "Not run, because it could not be undone: {error}. Tell the user."
                    ))),
                    false => self.go_unrecorded(),
                }
            }
        }
    }

    /// So that a revert does not claim that no file changed.
    fn go_unrecorded(&self) -> Result<Option<Ticket>, ToolError> {
        self.note_change();
        self.work
            .recorder
            .append(Tracker::unrecorded())
            .map(|()| None)
            .map_err(|error| ToolError::Failed(format!("Not run: {error}")))
    }

    /// What changed is logged before the call's result, so that no crash can part the two.
    pub(super) async fn snapshot_after(&self, watch: Watch) {
        let Some(ticket) = watch.ticket else { return };
        let (tracker, recorder) = (self.guards.tracker.clone(), self.work.recorder.clone());
        let logged = blocking(move || match tracker.after(ticket) {
            Ok(Some(changed)) => recorder.append(changed).map(|()| true).map_err(|error| error.to_string()),
            Ok(None) => Ok(false),
            Err(error) => Err(error.to_string()),
        });
        match logged.await {
            Ok(true) => self.note_change(),
            Ok(false) => {}
            Err(cause) => {
                self.guards.events.notice(Level::Warning, format!("that call cannot be undone: {cause}"))
            }
        }
    }

    fn note_change(&self) {
        if let Some(role) = &self.guards.role {
            role.traces().has_changed_project = true;
        }
    }
}

fn scope(effect: &Effect) -> Option<Scope> {
    match effect {
        Effect::Write { path, .. } | Effect::Delete { path } => Some(Scope::File(path.into())),
        Effect::Command { .. } | Effect::ProcessInput { .. } => Some(Scope::Tree),
        Effect::Mcp { is_read_only, .. } => (!is_read_only).then_some(Scope::Tree),
        Effect::Read { .. } | Effect::Fetch { .. } | Effect::WebSearch { .. } | Effect::Internal => None,
    }
}
