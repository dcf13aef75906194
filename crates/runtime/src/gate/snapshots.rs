//! Snapshots round each call that can change files.

use prill_agent::{Journal, ToolError};
use prill_protocol::{Effect, Event, Level, Record};
use prill_undo::{Scope, Ticket, Tracker, UndoError};
use tokio::sync::OwnedMutexGuard;

use super::Passage;
use crate::remote::{Aftermath, Rider};
use crate::site::Site;
use crate::workspace::blocking;

/// A call that may be changing the project.
#[derive(Default)]
pub(super) struct Watch {
    begun: Option<Begun>,
    _pen: Option<OwnedMutexGuard<()>>,
}

enum Begun {
    Here(Tracker, Ticket),
    /// The other machine takes both snapshots, in the same round trip as the change.
    There(Rider),
}

impl Watch {
    pub(super) async fn over<T>(&self, action: impl Future<Output = T>) -> T {
        match &self.begun {
            Some(Begun::There(rider)) => rider.ride(action).await,
            _ => action.await,
        }
    }
}

pub(crate) fn not_undoable(error: &UndoError) -> String {
    format!("Not run, because it could not be undone: {error}. Tell the user.")
}

impl Passage {
    /// `None` if that depends on the snapshot of the tree.
    pub(super) fn undo_covers(&self, effect: &Effect) -> Option<bool> {
        match scope(effect) {
            None => Some(true),
            Some(scope) if self.stays_in_copy(&scope) => Some(true),
            Some(_) if !self.guards.config.settings.undo.enabled => Some(false),
            Some(Scope::File(_)) => Some(true),
            Some(Scope::Tree) => None,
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
        Ok(Watch { begun: self.begin(scope, counts_on_undo).await?, _pen: Some(pen) })
    }

    /// Then only the merge touches the project.
    fn stays_in_copy(&self, scope: &Scope) -> bool {
        self.guards.isolation().is_some_and(|isolation| match scope {
            Scope::File(path) => path.starts_with(&isolation.copy),
            Scope::Tree => !self.guards.can_write_project,
        })
    }

    async fn begin(&self, scope: Scope, counts_on_undo: bool) -> Result<Option<Begun>, ToolError> {
        if !self.guards.config.settings.undo.enabled {
            return self.go_unrecorded().map(|()| None);
        }
        let conversation = self.work.recorder.info().uuid;
        let Site::Here(tracker) = self.guards.site.clone() else {
            return Ok(Some(Begun::There(Rider::new(conversation, scope, counts_on_undo))));
        };
        let before = move || tracker.before(&conversation, scope).map(|ticket| Begun::Here(tracker, ticket));
        match blocking(before).await {
            // The first snapshot of a large tree takes long enough for the user to have had enough.
            Ok(begun) if self.cancel.is_cancelled() => {
                self.snapshot_after(Watch { begun: Some(begun), _pen: None }).await;
                Err(ToolError::cancelled())
            }
            Ok(begun) => Ok(Some(begun)),
            Err(error) => {
                self.warn_of_no_snapshots(&error.to_string());
                match counts_on_undo {
                    true => Err(ToolError::Failed(not_undoable(&error))),
                    false => self.go_unrecorded().map(|()| None),
                }
            }
        }
    }

    fn warn_of_no_snapshots(&self, cause: &str) {
        self.guards.events.notice_once(Level::Warning, format!("changes cannot be undone: {cause}"));
    }

    /// So that a revert does not claim that no file changed.
    fn go_unrecorded(&self) -> Result<(), ToolError> {
        self.note_change();
        let logged = self.work.recorder.append(Tracker::unrecorded());
        logged.map_err(|error| ToolError::Failed(format!("Not run: {error}")))
    }

    /// What changed is logged before the call's result, so that no crash can part the two.
    pub(super) async fn snapshot_after(&self, watch: Watch) {
        let recorder = self.work.recorder.clone();
        let log = move |changed: Option<Record>| {
            let logged = changed.map(|changed| recorder.append(changed)).transpose();
            logged.map(|logged| logged.is_some()).map_err(|error| error.to_string())
        };
        let logged = match watch.begun {
            None => return,
            Some(Begun::Here(tracker, ticket)) => {
                blocking(move || tracker.after(ticket).map_err(|error| error.to_string()).and_then(log)).await
            }
            Some(Begun::There(rider)) => self.record_of(rider.aftermath()).await.and_then(log),
        };
        match logged {
            Ok(true) => self.note_change(),
            Ok(false) => {}
            Err(cause) => {
                self.guards.events.notice(Level::Warning, format!("that call cannot be undone: {cause}"))
            }
        }
    }

    async fn record_of(&self, aftermath: Aftermath) -> Result<Option<Record>, String> {
        match aftermath {
            Aftermath::Unchanged => Ok(None),
            Aftermath::Changed(recorded) => Ok(Some(recorded.into_record(false))),
            Aftermath::Unwatched { cause, has_run } => {
                self.warn_of_no_snapshots(&cause);
                Ok(has_run.then(Tracker::unrecorded))
            }
            Aftermath::Unrecorded(cause) => Err(cause),
            // Finding nothing does not show that nothing changed: the peer may be out of reach.
            Aftermath::Unknown(claim) => {
                let recover = async { self.guards.site.machine()?.clone().salvage(claim).await };
                let recovered = self.cancel.run_until_cancelled(recover).await.flatten();
                Ok(Some(recovered.unwrap_or_else(Tracker::unrecorded)))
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
