//! One greeted stream, and the calls that wait on it. A byte from the peer is kept only if a call
//! has room for it.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use prill_host::HostError;
use prill_text::{byte_size, one_line, printable};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::{Counters, Dial, Pending};
use crate::wire::{HEADER_BYTES, Header, Inbox, Outbox, kind};
use crate::{MAX_FRAME_BYTES, lock};

const MAX_REFUSAL_BYTES: usize = 4096;
/// What a piece of output costs to hold, however short it is.
const PIECE_BYTES: usize = 64;

/// How a call is sent and waited for.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub changes: bool,
    pub max_reply_bytes: usize,
    pub time_limit: Option<Duration>,
    /// It goes on when nobody waits for it.
    pub is_detached: bool,
}

pub(super) enum Event {
    Output(Vec<u8>),
    Reply(Vec<u8>),
    Oversized(usize),
    Refused(String),
}

struct Waiting {
    events: UnboundedSender<Event>,
    max_reply_bytes: usize,
    room_for_output: usize,
}

pub(crate) struct Connection {
    /// Counted from 1 on each link.
    pub number: u64,
    pub outbox: Outbox,
    pub ended: CancellationToken,
    pub(super) name: String,
    pub(super) counters: Arc<Mutex<Counters>>,
    pub(super) cause: OnceLock<String>,
    /// `None` once the cause is known.
    waiting: Mutex<Option<HashMap<u64, Waiting>>>,
}

impl Connection {
    pub(super) fn new(
        name: &str,
        outbox: Outbox,
        counters: &Arc<Mutex<Counters>>,
        ended: CancellationToken,
    ) -> Self {
        let number = {
            let mut counters = lock(counters);
            counters.connections += 1;
            counters.connections
        };
        let (counters, waiting) = (Arc::clone(counters), Mutex::new(Some(HashMap::new())));
        Self { number, outbox, ended, name: name.into(), counters, cause: OnceLock::new(), waiting }
    }

    pub fn ask<R>(
        self: &Arc<Self>,
        kind: u8,
        id: u64,
        body: &[u8],
        terms: Terms,
    ) -> Result<Pending<R>, HostError> {
        if body.len() > MAX_FRAME_BYTES {
            let (name, limit) = (&self.name, byte_size(MAX_FRAME_BYTES as u64));
            return Err(HostError::Link(format!(
                "That is more than the {limit} that can be sent to {name}; send less."
            )));
        }
        let (events, queue) = unbounded_channel();
        let max_reply_bytes = terms.max_reply_bytes.min(MAX_FRAME_BYTES);
        let waiting = Waiting { events, max_reply_bytes, room_for_output: max_reply_bytes };
        match lock(&self.waiting).as_mut().filter(|_| !self.ended.is_cancelled()) {
            Some(table) => table.insert(id, waiting),
            None => {
                let name = &self.name;
                return Err(HostError::Link(format!(
                    "The link to {name} dropped before this was sent; try again."
                )));
            }
        };
        let round = {
            let mut counters = lock(&self.counters);
            counters.calls += 1;
            counters.bytes_sent += (HEADER_BYTES + body.len()) as u64;
            counters.round_trips + 1
        };
        self.outbox.send(kind, id, body);
        Ok(Pending::new(Arc::clone(self), id, queue, terms, round))
    }

    /// Whether the call was still waiting.
    pub(super) fn forget(&self, id: u64) -> bool {
        self.take(id).is_some()
    }

    pub(super) async fn run(
        self: Arc<Self>,
        inbox: Inbox,
        sending: impl Future<Output = io::Error>,
        dialer: Arc<dyn Dial>,
    ) {
        let silence = inbox.silence;
        let error = tokio::select! {
            biased;
            () = self.ended.cancelled() => None,
            Err(error) = self.listen(inbox) => Some(error),
            error = sending => Some(error),
        };
        self.ended.cancel();
        let name = &self.name;
        let cause = match error {
            None => format!("the link to {name} was closed"),
            Some(error) if error.kind() == io::ErrorKind::TimedOut => {
                format!("the link to {name} was silent for {} s", silence.as_secs_f32())
            }
            Some(_) => match dialer.last_words().await {
                Some(words) => format!("the link to {name} dropped ({words})"),
                None => format!("the link to {name} dropped"),
            },
        };
        self.cause.get_or_init(|| cause);
        lock(&self.waiting).take();
    }

    async fn listen(&self, mut inbox: Inbox) -> io::Result<std::convert::Infallible> {
        loop {
            let Header { length, kind, id } = inbox.header().await?;
            if kind != kind::PING {
                lock(&self.counters).bytes_received += (HEADER_BYTES + length) as u64;
            }
            match kind {
                kind::PING => inbox.skip(length).await?,
                kind::OUTPUT => match self.make_room(id, length) {
                    Some(events) => drop(events.send(Event::Output(inbox.bytes(length).await?))),
                    None => inbox.skip(length).await?,
                },
                kind::REPLY if self.has_room_for_reply(id, length) => {
                    self.finish(id, Event::Reply(inbox.bytes(length).await?));
                }
                kind::REPLY => {
                    self.finish(id, Event::Oversized(length));
                    inbox.skip(length).await?;
                }
                kind::REFUSAL => {
                    let reason = inbox.bytes(length.min(MAX_REFUSAL_BYTES)).await?;
                    inbox.skip(length - reason.len()).await?;
                    let reason = one_line(&String::from_utf8_lossy(&reason), 200);
                    self.finish(id, Event::Refused(printable(&reason).into_owned()));
                }
                _ => {
                    inbox.skip(length).await?;
                    if !self.outbox.is_clogged() {
                        self.outbox.refuse(id, "this side takes only replies");
                    }
                }
            }
            // A flood that is already buffered must not hold the thread.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn make_room(&self, id: u64, length: usize) -> Option<UnboundedSender<Event>> {
        let mut table = lock(&self.waiting);
        let waiting = table.as_mut()?.get_mut(&id)?;
        waiting.room_for_output = waiting.room_for_output.checked_sub(length.saturating_add(PIECE_BYTES))?;
        Some(waiting.events.clone())
    }

    fn has_room_for_reply(&self, id: u64, length: usize) -> bool {
        let table = lock(&self.waiting);
        table.as_ref().and_then(|table| table.get(&id)).is_some_and(|it| length <= it.max_reply_bytes)
    }

    fn finish(&self, id: u64, event: Event) {
        if let Some(waiting) = self.take(id) {
            let _ = waiting.events.send(event);
        }
    }

    fn take(&self, id: u64) -> Option<Waiting> {
        lock(&self.waiting).as_mut()?.remove(&id)
    }
}
