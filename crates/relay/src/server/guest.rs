//! A peer's chat: its ops go to a session on the host, and the session's events go back.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use prill_protocol::{Command, Event, Level, Op, SessionHandle};
use prill_remote::{Dial, Stream};
use tokio::io::{AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::peer::Peer;
use crate::carrier::{CHUNK_BYTES, into_link_stream};
use crate::lines::{self, Lines};
use crate::wire::{MAX_OP_BYTES, Told, unsent};

/// Those that chat at once.
pub(super) const MAX_GUESTS: usize = 64;
/// Of messages and commands, since the session was last idle.
const MAX_BACKLOG_BYTES: usize = 16 << 20;
const MAX_BACKLOG_MESSAGES: usize = 256;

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
    let opening = async {
        let crowded = |_| format!("{MAX_GUESTS} guests are chatting already; try again once one has left");
        let place = relay.seats.try_acquire().map_err(crowded)?;
        Ok::<_, String>((relay.sessions.open(guest).await?, place))
    };
    let (mut session, _place) = match ended.run_until_cancelled(opening).await {
        None => return,
        Some(Ok(opened)) => opened,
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
    ended.run_until_cancelled(converse(&mut session, stream, &relay)).await;
    ended.cancel();
    session.hang_up().await;
}

/// No op is read while an event waits to be written, so a peer that does not read cannot pile up replies.
async fn converse(session: &mut SessionHandle, stream: DuplexStream, relay: &Arc<Shared>) {
    let patience = relay.pulse.timeout;
    let (reader, mut writer) = tokio::io::split(stream);
    let (mut ops, mut backlog) = (Lines::new(reader, MAX_OP_BYTES), 0);
    loop {
        let events = tokio::select! {
            biased;
            event = session.next() => match event {
                Some(event) => vec![event],
                None => break,
            },
            op = ops.next() => match op {
                Some(Ok(op)) if backlog + weight(&op) > MAX_BACKLOG_BYTES => {
                    unsent(op, "too much waits for this turn already; send it again once the turn has ended")
                }
                Some(Ok(op)) if weight(&op) > 0 && !is_leaving(&op) && is_full(relay).await => {
                    let advice = "have its user raise `remote_exec.max_stored_bytes`, or delete conversations";
                    let mut events = unsent(op, &format!("the host has no room left for guests; {advice}"));
                    events.extend((backlog == 0).then_some(Event::Idle));
                    events
                }
                Some(Ok(op)) => {
                    backlog += weight(&op);
                    session.send(op);
                    continue;
                }
                Some(Err(text)) => vec![Event::Notice { level: Level::Error, text }],
                None => return,
            },
        };
        for event in events {
            if matches!(event, Event::Idle) {
                backlog = 0;
            }
            if tell(&Told::Event(Box::new(event)), &mut writer, patience).await.is_err() {
                return;
            }
        }
    }
    let _ = tell(&Told::End { error: None }, &mut writer, patience).await;
}

fn is_leaving(op: &Op) -> bool {
    matches!(op, Op::Command { line }
        if Command::split(line).and_then(|(name, _)| Command::named(name)) == Some(Command::Quit))
}

async fn is_full(relay: &Arc<Shared>) -> bool {
    let relay = relay.clone();
    let measuring = spawn_blocking(move || relay.roster.stored_bytes() >= relay.max_stored_bytes);
    measuring.await.unwrap_or(true)
}

/// What it may add to the session's queue of input.
fn weight(op: &Op) -> usize {
    let bytes = match op {
        Op::Submit { input, .. } => input.text.len() + input.images.iter().map(String::len).sum::<usize>(),
        Op::Command { line } => line.len(),
        _ => return 0,
    };
    bytes.max(MAX_BACKLOG_BYTES / MAX_BACKLOG_MESSAGES)
}

/// Heartbeats do not notice a peer that has stopped reading while its own words are unread here.
async fn tell(told: &Told, writer: &mut (impl AsyncWrite + Unpin), patience: Duration) -> io::Result<()> {
    for chunk in lines::encode(told)?.chunks(CHUNK_BYTES) {
        timeout(patience, writer.write_all(chunk)).await??;
    }
    Ok(())
}
