//! A peer's chat: its ops go to a session on the host, and the session's events go back.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use prill_protocol::{Event, Level, Op, SessionHandle};
use prill_remote::{Dial, Stream};
use tokio::io::DuplexStream;
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::peer::Peer;
use crate::carrier::into_link_stream;
use crate::lines::{self, Lines};
use crate::wire::{MAX_OP_BYTES, Told};

#[async_trait]
pub trait Sessions: Send + Sync + 'static {
    /// The session must refuse whatever a guest may not do: any op can come. The guest sees an error.
    async fn open(&self, guest: Guest) -> Result<SessionHandle, String>;
}

pub struct Guest {
    /// No other machine can have it.
    pub name: String,
    /// This peer's alone.
    pub database: PathBuf,
    /// The conversation that it had open when its connection dropped.
    pub resume: Option<i64>,
    pub dialer: GuestDialer,
}

/// Reaches the guest's own machine, for as long as its chat is connected.
pub struct GuestDialer {
    peer: Arc<Peer>,
    patience: Duration,
    ended: CancellationToken,
}

#[async_trait]
impl Dial for GuestDialer {
    async fn dial(&self) -> Result<Stream, String> {
        let opened = self.ended.run_until_cancelled(self.peer.open(self.patience)).await;
        opened.ok_or("the peer's chat was cut off; try again once it is back")?.map(into_link_stream)
    }
}

pub(super) async fn host(relay: Arc<Shared>, peer: Arc<Peer>, mut stream: DuplexStream, resume: Option<i64>) {
    let ended = peer.begin_chat();
    let Some(_seat) = ended.run_until_cancelled(peer.seat.lock()).await else { return };
    let guest = Guest {
        name: peer.name.clone(),
        database: peer.folder.join("prill.db"),
        resume,
        dialer: GuestDialer { peer: peer.clone(), patience: relay.pulse.timeout, ended: ended.clone() },
    };
    let mut session = match ended.run_until_cancelled(relay.sessions.open(guest)).await {
        None => return,
        Some(Ok(session)) => session,
        Some(Err(error)) => {
            relay.news.tell(
                Level::Warning,
                format!("{} cannot chat: {}", peer.name, prill_text::one_line(&error, 400)),
            );
            let _ = lines::send(&mut stream, &Told::End { error: Some(error) }).await;
            return;
        }
    };
    relay.news.tell(Level::Info, format!("{} is chatting.", peer.name));
    ended.run_until_cancelled(converse(&mut session, stream)).await;
    ended.cancel();
    session.send(Op::Shutdown);
    while session.next().await.is_some() {}
}

/// No op is read while an event waits to be written, so a peer that does not read cannot pile up replies.
async fn converse(session: &mut SessionHandle, stream: DuplexStream) {
    let (reader, mut writer) = tokio::io::split(stream);
    let mut ops = Lines::new(reader, MAX_OP_BYTES);
    loop {
        let event = tokio::select! {
            biased;
            event = session.next() => event,
            op = ops.next() => match op {
                Some(Ok(op)) => {
                    session.send(op);
                    continue;
                }
                Some(Err(text)) => Some(Event::Notice { level: Level::Error, text }),
                None => return,
            },
        };
        let told = event.map_or(Told::End { error: None }, |event| Told::Event(Box::new(event)));
        if lines::send(&mut writer, &told).await.is_err() || matches!(told, Told::End { .. }) {
            return;
        }
    }
}
