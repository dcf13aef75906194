//! The other end: it answers calls with a local host, and asks for nothing.

mod site;

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use prill_host::{Host, HostError};
use prill_text::byte_size;
use tokio::task::{AbortHandle, Id, JoinError, JoinSet};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::call::decode;
use crate::opening::{Open, Opened};
use crate::wire::{Envelope, Header, Inbox, Outbox, kind};
use crate::{Calls, LinkError, MAX_FRAME_BYTES, Stream, greeting};
pub use site::Context;
use site::Site;

const MAX_HOSTS: usize = 64;
const MAX_CALLS: usize = 1024;
/// For a write to finish and a command to stop, once the link has ended.
const LAST_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct PeerOptions {
    pub prill_home: PathBuf,
    pub user_home: Option<PathBuf>,
    pub saved_output: PathBuf,
    /// Where a relative workspace starts.
    pub folder: PathBuf,
    /// The root of the project that a workspace is in.
    pub project_of: fn(&Path) -> PathBuf,
    pub is_hidden_variable: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    pub calls: Calls,
}

impl PeerOptions {
    pub fn new(prill_home: PathBuf, user_home: Option<PathBuf>) -> Self {
        Self {
            saved_output: prill_home.join("output"),
            prill_home,
            user_home,
            folder: ".".into(),
            project_of: Path::to_owned,
            is_hidden_variable: Arc::new(|_| false),
            calls: Calls::default(),
        }
    }
}

/// Answers calls until the stream ends or falls silent, and then ends all that they started.
pub async fn serve(stream: Stream, options: PeerOptions) -> Result<(), LinkError> {
    let (inbox, outbox, sending) = greeting::exchange(stream, "the other machine").await?;
    let (hosts, running, tasks, ended) = Default::default();
    let mut peer = Peer { options, outbox, hosts, running, tasks, ended };
    tokio::select! {
        _ = peer.listen(inbox) => {}
        _ = sending => {}
    }
    peer.ended.cancel();
    let _ = timeout(LAST_WAIT, async { while peer.tasks.join_next().await.is_some() {} }).await;
    peer.tasks.shutdown().await;
    for opened in peer.hosts.values().flatten() {
        opened.site.host.shutdown().await;
    }
    Ok(())
}

struct Peer {
    options: PeerOptions,
    outbox: Outbox,
    /// One that could not be opened again gives its error to each call.
    hosts: HashMap<u64, Result<OpenHost, HostError>>,
    running: HashMap<u64, Running>,
    tasks: JoinSet<()>,
    ended: CancellationToken,
}

struct OpenHost {
    site: Arc<Site>,
    /// Fires when the last call that was sent ahead has finished.
    clear: Option<CancellationToken>,
}

struct Running {
    cancel: CancellationToken,
    task: AbortHandle,
}

impl Peer {
    async fn listen(&mut self, mut inbox: Inbox) -> io::Result<Infallible> {
        loop {
            let Header { length, kind, id } = inbox.header().await?;
            let handled = if length > MAX_FRAME_BYTES {
                inbox.skip(length).await?;
                Err(format!("the message is larger than {}", byte_size(MAX_FRAME_BYTES as u64)))
            } else {
                let body = inbox.bytes(length).await?;
                while let Some(done) = self.tasks.try_join_next_with_id() {
                    self.reap(done);
                }
                self.handle(kind, id, &body).await
            };
            if let Err(reason) = handled {
                self.outbox.refuse(id, &reason);
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    fn reap(&mut self, done: Result<(Id, ()), JoinError>) {
        let task = done.map_or_else(|error| error.id(), |(task, _)| task);
        self.running.retain(|_, running| running.task.id() != task);
    }

    async fn handle(&mut self, kind: u8, id: u64, body: &[u8]) -> Result<(), String> {
        match kind {
            kind::PING | kind::REFUSAL => {}
            kind::OPEN => self.open(id, body).await?,
            kind::CLOSE => self.close(id),
            kind::CALL => self.call(id, body)?,
            kind::CANCEL => self.running.get(&id).into_iter().for_each(|running| running.cancel.cancel()),
            kind::DROP => self.running.get(&id).into_iter().for_each(|running| running.task.abort()),
            _ => return Err(format!("it takes no message of kind {kind}")),
        }
        Ok(())
    }

    async fn open(&mut self, id: u64, body: &[u8]) -> Result<(), String> {
        let open: Open = decode(body).ok_or("the host's options are malformed")?;
        if self.hosts.len() >= MAX_HOSTS || self.hosts.contains_key(&id) {
            return Err(format!("that host is open already, or {MAX_HOSTS} others are"));
        }
        let is_again = open.again.is_some();
        let site = Site::open(open, &self.options).await;
        let reply = site
            .as_ref()
            .map(|site| Opened { place: site.place.clone(), description: site.host.description() });
        self.outbox.send(kind::REPLY, id, &postcard::to_stdvec(&reply).unwrap_or_default());
        if site.is_ok() || is_again {
            self.hosts.insert(id, site.map(|site| OpenHost { site: Arc::new(site), clear: None }));
        }
        Ok(())
    }

    fn close(&mut self, id: u64) {
        if let Some(Ok(OpenHost { site, .. })) = self.hosts.remove(&id) {
            self.tasks.spawn(async move {
                site.host.shutdown().await;
            });
        }
    }

    fn call(&mut self, id: u64, body: &[u8]) -> Result<(), String> {
        let (envelope, arguments) =
            postcard::take_from_bytes::<Envelope>(body).map_err(|_| "the call is malformed")?;
        if self.running.len() >= MAX_CALLS || self.running.contains_key(&id) {
            return Err(format!("that call is running already, or {MAX_CALLS} others are"));
        }
        let host = match self.hosts.get_mut(&envelope.host).ok_or("no such host is open")? {
            Ok(host) => host,
            Err(error) => {
                self.outbox.send(kind::REPLY, id, &failure(error));
                return Ok(());
            }
        };
        let (cancel, ended) = (self.ended.child_token(), self.ended.clone());
        if envelope.is_cancelled {
            cancel.cancel();
        }
        let context = Context {
            site: Arc::clone(&host.site),
            cancel: cancel.clone(),
            ended: ended.clone(),
            outbox: self.outbox.clone(),
            id,
        };
        let answer = self.options.calls.start(envelope.name, arguments, context)?;
        let earlier = host.clear.clone();
        let blocks_later =
            envelope.is_ahead.then(|| host.clear.insert(CancellationToken::new()).clone().drop_guard());
        let owed = Owed { outbox: self.outbox.clone(), id, reply: None };
        let task = self.tasks.spawn(async move {
            let _blocks_later = blocks_later;
            if let Some(earlier) = earlier {
                earlier.cancelled().await;
            }
            if !ended.is_cancelled() {
                owed.pay(answer.await.ok());
            }
        });
        self.running.insert(id, Running { cancel, task });
        Ok(())
    }
}

/// Every call gets one reply, also if its answer panics.
struct Owed {
    outbox: Outbox,
    id: u64,
    reply: Option<Vec<u8>>,
}

impl Owed {
    fn pay(mut self, reply: Option<Vec<u8>>) {
        self.reply = reply;
    }
}

impl Drop for Owed {
    fn drop(&mut self) {
        let unknown = |cause: &str| failure(&HostError::OutcomeUnknown(cause.into()));
        let reply = match self.reply.take() {
            Some(reply) if reply.len() <= MAX_FRAME_BYTES => reply,
            Some(_) => unknown("the reply is too large to send"),
            None => unknown("prill on the other machine failed in the middle of the call"),
        };
        self.outbox.send(kind::REPLY, self.id, &reply);
    }
}

/// An error is encoded in the same way whatever the reply's type would have been.
fn failure(error: &HostError) -> Vec<u8> {
    postcard::to_stdvec(&Err::<(), _>(error)).unwrap_or_default()
}
