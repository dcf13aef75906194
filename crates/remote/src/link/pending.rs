//! A call that has been sent. Whatever happens to it, it is never sent again.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use prill_host::HostError;
use prill_text::{byte_size, printable};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, Event, Terms};
use crate::call::decode;
use crate::lock;
use crate::wire::kind;

/// The user who cancels does not wait for a dead link to be noticed.
const CANCEL_WAIT: Duration = Duration::from_secs(10);

pub struct Pending<R> {
    connection: Arc<Connection>,
    id: u64,
    events: UnboundedReceiver<Event>,
    terms: Terms,
    round: u64,
    reply: PhantomData<fn() -> R>,
}

impl<R> Pending<R> {
    pub(super) fn new(
        connection: Arc<Connection>,
        id: u64,
        events: UnboundedReceiver<Event>,
        terms: Terms,
        round: u64,
    ) -> Self {
        Self { connection, id, events, terms, round, reply: PhantomData }
    }

    fn lost(&self, cause: String, next_step: &str) -> HostError {
        if self.terms.changes {
            HostError::OutcomeUnknown(cause)
        } else {
            HostError::Link(format!("There is no result, because {cause}; {next_step}."))
        }
    }
}

impl<R: DeserializeOwned> Pending<R> {
    pub async fn reply(self) -> Result<R, HostError> {
        self.follow(&|_| {}, &CancellationToken::new()).await
    }

    pub(crate) async fn follow(
        mut self,
        on_output: &(dyn Fn(&str) + Send + Sync),
        cancel: &CancellationToken,
    ) -> Result<R, HostError> {
        let (connection, id, limit) = (Arc::clone(&self.connection), self.id, self.terms.time_limit);
        let name = &connection.name;
        let impatience = async {
            let Some(()) =
                tokio::time::timeout(limit.unwrap_or(Duration::MAX), cancel.cancelled()).await.ok()
            else {
                return format!("{name} did not answer in {} s", limit.unwrap_or_default().as_secs_f32());
            };
            connection.outbox.send(kind::CANCEL, id, &[]);
            sleep(CANCEL_WAIT).await;
            format!("{name} did not confirm the cancel")
        };
        tokio::pin!(impatience);
        let bytes = loop {
            let event = tokio::select! {
                event = self.events.recv() => event,
                cause = &mut impatience => return Err(self.lost(cause, "try again")),
            };
            match event {
                Some(Event::Output(text)) => on_output(&printable(&String::from_utf8_lossy(&text))),
                Some(Event::Reply(bytes)) => break bytes,
                Some(Event::Oversized(length)) => {
                    let cause = format!("the reply from {name} is too large ({})", byte_size(length as u64));
                    return Err(self.lost(cause, "ask for less"));
                }
                Some(Event::Refused(reason)) => {
                    return Err(HostError::Link(format!(
                        "prill on {name} refused the call ({reason}); check that both machines have the same prill."
                    )));
                }
                None => {
                    let dropped = || format!("the link to {name} dropped");
                    return Err(
                        self.lost(connection.cause.get().cloned().unwrap_or_else(dropped), "try again")
                    );
                }
            }
        };
        {
            let mut counters = lock(&connection.counters);
            counters.round_trips = counters.round_trips.max(self.round);
        }
        decode(&bytes).unwrap_or_else(|| {
            let cause = format!("the reply from {name} is malformed");
            Err(self.lost(cause, "check that both machines have the same prill"))
        })
    }
}

impl<R> Drop for Pending<R> {
    fn drop(&mut self) {
        if self.connection.forget(self.id) && !self.terms.is_detached {
            self.connection.outbox.send(kind::DROP, self.id, &[]);
        }
    }
}
