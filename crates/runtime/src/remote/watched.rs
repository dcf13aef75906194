//! A change with its two snapshots, as one call.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prill_host::HostError;
use prill_protocol::Record;
use prill_remote::{Call, Context, calls};
use prill_undo::{Keeper, Recorded, Scope, Ticket, TrackerOptions};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::Machine;
use super::calls::tracker;
use super::receipt::{self, Claim};
use crate::workspace::blocking;

tokio::task_local! {
    static RIDER: Rider;
}

/// The gate's wish for snapshots, which rides on the one change that a tool then asks its host for.
#[derive(Clone)]
pub(crate) struct Rider {
    terms: Terms,
    aftermath: Arc<Mutex<Aftermath>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Terms {
    claim: Claim,
    scope: Scope,
    /// Without a snapshot, the change is not made.
    counts_on_undo: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) enum Aftermath {
    #[default]
    Unchanged,
    Changed(Recorded),
    /// Why there was no snapshot before, and whether the change was made all the same.
    Unwatched {
        cause: String,
        has_run: bool,
    },
    /// Why there was none after.
    Unrecorded(String),
    /// No reply came.
    Unknown(Claim),
}

impl Rider {
    pub(crate) fn new(conversation: String, scope: Scope, counts_on_undo: bool) -> Self {
        Self {
            terms: Terms { claim: Claim::new(conversation), scope, counts_on_undo },
            aftermath: Arc::default(),
        }
    }

    pub(crate) async fn ride<T>(&self, action: impl Future<Output = T>) -> T {
        RIDER.scope(self.clone(), action).await
    }

    pub(crate) fn aftermath(self) -> Aftermath {
        std::mem::take(&mut self.slot())
    }

    fn slot(&self) -> MutexGuard<'_, Aftermath> {
        self.aftermath.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Machine {
    /// What a call with no reply changed. It was cut short, as by a crash, or else its reply was lost.
    pub(crate) async fn salvage(self: Arc<Self>, claim: Claim) -> Option<Record> {
        let (keeper, conversation) = (self.clone(), claim.conversation.clone());
        match blocking(move || keeper.recover(&conversation)).await.ok()? {
            None => self.host.call(claim).await.ok()?.map(|recorded| recorded.into_record(false)),
            recovered => recovered,
        }
    }

    pub(super) async fn change<C: Change>(
        &self,
        change: C,
        on_output: &(dyn for<'a> Fn(&'a str) + Send + Sync),
        cancel: &CancellationToken,
    ) -> Result<C::Reply, HostError> {
        let Ok(rider) = RIDER.try_with(Rider::clone) else {
            return self.host.call_live(change, on_output, cancel).await;
        };
        let call = Watched { snapshots: self.snapshots.clone(), terms: rider.terms.clone(), change };
        let (done, aftermath) = match self.host.call_live(call, on_output, cancel).await {
            Ok(reply) => reply,
            Err(error @ HostError::OutcomeUnknown(_)) => {
                (Err(error), Aftermath::Unknown(rider.terms.claim.clone()))
            }
            Err(error) => (Err(error), Aftermath::Unchanged),
        };
        *rider.slot() = aftermath;
        done
    }
}

pub(super) trait Change: Call {
    const WATCHED: &'static str;
}

impl Change for calls::Write {
    const WATCHED: &'static str = "watched write";
}

impl Change for calls::Delete {
    const WATCHED: &'static str = "watched delete";
}

impl Change for calls::Run {
    const WATCHED: &'static str = "watched run";
}

impl Change for calls::Start {
    const WATCHED: &'static str = "watched start";
}

impl Change for calls::Control {
    const WATCHED: &'static str = "watched control";
}

#[derive(Serialize, Deserialize)]
pub(super) struct Watched<C> {
    snapshots: TrackerOptions,
    terms: Terms,
    change: C,
}

impl<C: Change> Call for Watched<C> {
    const NAME: &'static str = C::WATCHED;
    const IS_BRIEF: bool = C::IS_BRIEF;
    const MAX_REPLY_BYTES: usize = C::MAX_REPLY_BYTES + (64 << 10);
    type Reply = (Result<C::Reply, HostError>, Aftermath);

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        let Self { snapshots, terms: Terms { claim, scope, counts_on_undo }, change } = self;
        let tracker = tracker(peer, snapshots);
        let (keeper, conversation) = (tracker.clone(), claim.conversation.clone());
        let before = move || {
            // What an earlier call left open is in the log as unrecorded, and must not be claimed after this one.
            let _ = keeper.recover(&conversation);
            keeper.before(&conversation, scope)
        };
        let mut open = match blocking(before).await {
            Ok(_) if peer.cancel().is_cancelled() => {
                return Err(HostError::Link("Cancelled before it ran.".to_owned()));
            }
            Ok(ticket) => OpenCall(Some(ticket)),
            Err(error) => {
                let done = match counts_on_undo {
                    true => Err(HostError::Link(crate::gate::not_undoable(&error))),
                    false => change.answer(peer).await,
                };
                return Ok((
                    done,
                    Aftermath::Unwatched { cause: error.to_string(), has_run: !counts_on_undo },
                ));
            }
        };
        let done = change.answer(peer).await;
        let Some(ticket) = open.0.take_if(|_| !peer.is_link_lost()) else {
            return Ok((done, Aftermath::Unknown(claim)));
        };
        let receipts = receipt::folder(peer.place());
        let after = move || match tracker.changes(ticket) {
            Ok(Some(recorded)) => {
                // The reply says the same, and is seldom lost.
                let _ = claim.file(&recorded, &receipts);
                Aftermath::Changed(recorded)
            }
            Ok(None) => Aftermath::Unchanged,
            Err(error) => Aftermath::Unrecorded(error.to_string()),
        };
        Ok((done, blocking(after).await))
    }
}

/// A call whose reply cannot be delivered stays open, so that the session can recover what it changed.
struct OpenCall(Option<Ticket>);

impl Drop for OpenCall {
    fn drop(&mut self) {
        if let Some(ticket) = self.0.take() {
            ticket.abandon();
        }
    }
}
