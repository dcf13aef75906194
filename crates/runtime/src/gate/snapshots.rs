//! Snapshots round each call that can change files.

use prill_agent::{Journal, ToolError};
use prill_protocol::{Effect, Level};
use prill_undo::{Scope, Ticket, Tracker};

use super::{Guards, Passage};
use crate::workspace::blocking;

impl Passage {
    /// For a command, this waits for the first snapshot of the tree.
    pub(super) fn undo_covers(&self, effect: &Effect) -> bool {
        match scope(effect) {
            None => true,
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
    ) -> Result<Option<Ticket>, ToolError> {
        let Some(scope) = scope(effect) else { return Ok(None) };
        if !self.guards.config.settings.undo.enabled {
            return self.go_unrecorded();
        }
        let (tracker, conversation) = (self.guards.tracker.clone(), self.recorder.info().uuid);
        let taken = blocking(move || tracker.before(&conversation, scope)).await;
        match taken {
            // The first snapshot of a large tree takes long enough for the user to have had enough.
            Ok(ticket) if self.cancel.is_cancelled() => {
                self.snapshot_after(Some(ticket)).await;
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
        self.recorder
            .append(Tracker::unrecorded())
            .map(|()| None)
            .map_err(|error| ToolError::Failed(format!("Not run: {error}")))
    }

    /// What changed is logged before the call's result, so that no crash can part the two.
    pub(super) async fn snapshot_after(&self, ticket: Option<Ticket>) {
        let Some(ticket) = ticket else { return };
        let (tracker, recorder) = (self.guards.tracker.clone(), self.recorder.clone());
        let logged = blocking(move || match tracker.after(ticket) {
            Ok(Some(changed)) => recorder.append(changed).map_err(|error| error.to_string()),
            Ok(None) => Ok(()),
            Err(error) => Err(error.to_string()),
        });
        if let Err(cause) = logged.await {
            self.guards.events.notice(Level::Warning, format!("that call cannot be undone: {cause}"));
        }
    }
}

fn scope(effect: &Effect) -> Option<Scope> {
    match effect {
        Effect::Write { path, .. } | Effect::Delete { path } => Some(Scope::File(path.into())),
        Effect::Command { .. } | Effect::ProcessInput { .. } => Some(Scope::Tree),
        Effect::Read { .. } | Effect::Internal => None,
    }
}
