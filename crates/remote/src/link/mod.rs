//! The user's side of the wire: one connection at a time, dialled when a call needs it.

mod connection;
mod pending;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

pub(crate) use connection::{Connection, Terms};
pub use pending::Pending;

use crate::{Stream, VERSION, greeting, lock};

#[async_trait]
pub trait Dial: Send + Sync {
    /// A stream to a new peer. An error is one sentence, with the cause and the next step.
    async fn dial(&self) -> Result<Stream, String>;

    /// Why the last stream ended, if the transport knows.
    async fn last_words(&self) -> Option<String> {
        None
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    #[error("{0}")]
    Dial(String),
    #[error("prill did not answer on {other} ({cause}); check that `prill peer` runs there.")]
    NoGreeting { other: String, cause: String },
    #[error(
        "prill {release} on {other} speaks version {version} of the link, and this one speaks {VERSION}; \
         install the same prill on both machines."
    )]
    Version { other: String, version: u32, release: String },
}

/// Totals since the link was made. Heartbeats are in none of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters {
    /// The longest chain of calls in which each was sent after the reply to the last was taken.
    pub round_trips: u64,
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub connections: u64,
}

/// Dropping the last clone hangs up.
#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    name: String,
    dialer: Arc<dyn Dial>,
    current: Mutex<Option<Arc<Connection>>>,
    /// Held while dialling. It has the last attempt's error, which those who waited for it share.
    dialling: tokio::sync::Mutex<Option<LinkError>>,
    attempts: AtomicU64,
    last_id: AtomicU64,
    counters: Arc<Mutex<Counters>>,
    brief_limit: Mutex<Option<Duration>>,
    closed: CancellationToken,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

impl Link {
    /// `name` is what messages call the other machine.
    pub fn new(name: impl Into<String>, dialer: impl Dial + 'static) -> Self {
        Self(Arc::new(Shared {
            name: name.into(),
            dialer: Arc::new(dialer),
            current: Mutex::default(),
            dialling: tokio::sync::Mutex::default(),
            attempts: AtomicU64::new(0),
            last_id: AtomicU64::new(0),
            counters: Arc::default(),
            brief_limit: Mutex::default(),
            closed: CancellationToken::new(),
        }))
    }

    /// Gives up on a call about files, though not on a command, after this long.
    pub fn limit_brief_calls(&self, limit: Duration) {
        *lock(&self.0.brief_limit) = Some(limit);
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn counters(&self) -> Counters {
        *lock(&self.0.counters)
    }

    /// Dials and greets now, rather than at the next call.
    pub async fn connect(&self) -> Result<(), LinkError> {
        self.connection().await.map(drop)
    }

    /// Waits until the current connection has ended, if there is one.
    pub async fn closed(&self) {
        if let Some(connection) = self.current() {
            connection.ended.cancelled().await;
        }
    }

    pub(crate) fn brief_limit(&self) -> Option<Duration> {
        *lock(&self.0.brief_limit)
    }

    /// For a call or a host. 0 is for frames that belong to neither.
    pub(crate) fn new_id(&self) -> u64 {
        self.0.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(crate) fn current(&self) -> Option<Arc<Connection>> {
        lock(&self.0.current).clone().filter(|connection| !connection.ended.is_cancelled())
    }

    pub(crate) async fn connection(&self) -> Result<Arc<Connection>, LinkError> {
        let attempts = self.0.attempts.load(Ordering::Relaxed);
        if let Some(connection) = self.current() {
            return Ok(connection);
        }
        let mut last_error = self.0.dialling.lock().await;
        if let Some(connection) = self.current() {
            return Ok(connection);
        }
        if let Some(error) = last_error.clone().filter(|_| self.0.attempts.load(Ordering::Relaxed) > attempts)
        {
            return Err(error);
        }
        let dialled = self.dial().await;
        self.0.attempts.fetch_add(1, Ordering::Relaxed);
        *last_error = dialled.as_ref().err().cloned();
        *lock(&self.0.current) = dialled.as_ref().ok().cloned();
        dialled
    }

    async fn dial(&self) -> Result<Arc<Connection>, LinkError> {
        let Shared { name, dialer, counters, closed, .. } = &*self.0;
        let stream = dialer.dial().await.map_err(LinkError::Dial)?;
        let (inbox, outbox, sending) = match greeting::exchange(stream, name).await {
            Err(LinkError::NoGreeting { other, cause }) => {
                let words = dialer.last_words().await.map(|words| format!(": {words}")).unwrap_or_default();
                return Err(LinkError::NoGreeting { other, cause: cause + &words });
            }
            greeted => greeted?,
        };
        let connection = Arc::new(Connection::new(name, outbox, counters, closed.child_token()));
        tokio::spawn(Arc::clone(&connection).run(inbox, sending, Arc::clone(dialer)));
        Ok(connection)
    }
}
