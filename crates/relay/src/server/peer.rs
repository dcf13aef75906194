//! One peer as the server knows it: its tokens, its control connection, and the hosts that wait for it.

use std::collections::VecDeque;
use std::mem;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use prill_protocol::Level;
use serde::{Deserialize, Serialize};
use tokio::io::DuplexStream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout_at};
use tokio_util::sync::CancellationToken;

use super::Shared;
use crate::lines::{self, Lines};
use crate::locked;
use crate::token::Stub;
use crate::wire::{Listed, MAX_NOTE_BYTES, Order, Word};

const RECORD_FILE: &str = "peer.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// A digest.
    pub identity: String,
    pub address: String,
    pub system: String,
    pub folder: String,
    pub tokens: Vec<Stub>,
}

impl Record {
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(RECORD_FILE)).ok()?).ok()
    }

    pub fn write(&self, folder: &Path) -> Result<(), String> {
        let path = folder.join(RECORD_FILE);
        let written = serde_json::to_vec(self)
            .map_err(Into::into)
            .and_then(|it| prill_disk::write_private(&path, &it, prill_disk::Flush::Later));
        written.map_err(|error| format!("cannot write {} ({error}); check its disk", path.display()))
    }
}

enum Presence {
    /// Each message asks it for one more stream.
    Online(mpsc::UnboundedSender<()>),
    OfflineSince(Instant),
}

struct State {
    record: Record,
    presence: Presence,
    waiting: VecDeque<oneshot::Sender<DuplexStream>>,
    /// Ends the latest chat.
    chat: CancellationToken,
}

pub(super) struct Peer {
    pub name: String,
    pub folder: PathBuf,
    /// Ends all of its connections.
    pub cut: CancellationToken,
    /// Held for as long as its guest's session is open.
    pub seat: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

impl Peer {
    pub fn new(name: String, folder: PathBuf, record: Record) -> Self {
        let presence = Presence::OfflineSince(Instant::now());
        let state = State { record, presence, waiting: VecDeque::new(), chat: CancellationToken::new() };
        Self { name, folder, cut: CancellationToken::new(), seat: Default::default(), state: state.into() }
    }

    pub fn holds(&self, digest: &str) -> bool {
        locked(&self.state).record.tokens.iter().any(|stub| stub.admits(digest))
    }

    pub fn has_live_token(&self) -> bool {
        locked(&self.state).record.tokens.iter().any(Stub::is_live)
    }

    pub fn is_online(&self) -> bool {
        matches!(locked(&self.state).presence, Presence::Online(_)) && !self.cut.is_cancelled()
    }

    pub fn listed(&self) -> Listed {
        let (is_online, is_chatting) = (self.is_online(), self.seat.try_lock().is_err());
        let Record { address, system, folder, .. } = &locked(&self.state).record;
        let (name, address, system, folder) =
            (self.name.clone(), address.clone(), system.clone(), folder.clone());
        Listed { name, is_online, is_chatting, address, system, folder }
    }

    /// An error means that the tokens would be good again after a restart.
    pub fn revoke(&self) -> Result<(), String> {
        let mut state = locked(&self.state);
        self.cut.cancel();
        state.record.tokens.clear();
        state.record.write(&self.folder)
    }

    /// Ends the chat before this one, whose connection may be dead without the server knowing yet.
    pub fn begin_chat(&self) -> CancellationToken {
        let (chat, mut state) = (self.cut.child_token(), locked(&self.state));
        mem::replace(&mut state.chat, chat.clone()).cancel();
        // Its control connection cannot be far behind.
        if let Presence::OfflineSince(since) = &mut state.presence {
            *since = Instant::now();
        }
        chat
    }

    /// A new stream to its tools. A peer that has just gone offline gets `patience` to come back.
    pub async fn open(&self, patience: Duration) -> Result<DuplexStream, String> {
        let (waiter, stream) = oneshot::channel();
        let since = {
            let mut state = locked(&self.state);
            state.waiting.retain(|waiter| !waiter.is_closed());
            state.waiting.push_back(waiter);
            match &state.presence {
                Presence::Online(asks) => {
                    let _ = asks.send(());
                    Instant::now()
                }
                Presence::OfflineSince(since) => *since,
            }
        };
        match self.cut.run_until_cancelled(timeout_at(since + patience, stream)).await {
            Some(Ok(Ok(stream))) => Ok(stream),
            _ => {
                Err(format!("the peer `{}` is offline; check its network, or bootstrap it again", self.name))
            }
        }
    }

    pub fn is_wanted(&self) -> bool {
        locked(&self.state).waiting.iter().any(|waiter| !waiter.is_closed())
    }

    pub fn deliver(&self, mut stream: DuplexStream) {
        let mut state = locked(&self.state);
        while let Some(waiter) = state.waiting.pop_front()
            && let Err(unwanted) = waiter.send(stream)
        {
            stream = unwanted;
        }
    }

    /// Serves its control connection until that ends, or a newer one takes its place.
    pub async fn attend(&self, stream: DuplexStream, mut token: String, from: IpAddr, relay: &Shared) {
        let mut asks = self.come_online(from);
        relay.news.tell(Level::Info, format!("{0} is online: prill --remote relay://{0}", self.name));
        let (reader, mut writer) = tokio::io::split(stream);
        let mut words = Lines::new(reader, MAX_NOTE_BYTES);
        let mut renewals = interval(relay.roster.mint.lifetime / 2);
        renewals.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let order = tokio::select! {
                biased;
                _ = renewals.tick() => {
                    let Some(new) = self.renew(&token, relay) else { break };
                    token.clone_from(&new);
                    Order::Token { token: new }
                }
                ask = asks.recv() => if ask.is_some() { Order::Open } else { return },
                word = words.next() => match word {
                    Some(Ok(Word::Leave)) => {
                        self.revoke().unwrap_or_else(|error| relay.news.tell(Level::Error, error));
                        relay.news.tell(Level::Info, format!("{} left.", self.name));
                        break;
                    }
                    Some(Ok(Word::Error { .. })) => continue,
                    Some(Err(message)) => Order::Error { message },
                    None => break,
                },
            };
            if lines::send(&mut writer, &order).await.is_err() {
                break;
            }
        }
        let mut state = locked(&self.state);
        if !asks.is_closed() {
            state.presence = Presence::OfflineSince(Instant::now());
            if !self.cut.is_cancelled() {
                relay.news.tell(Level::Info, format!("{} is offline.", self.name));
            }
        }
    }

    fn come_online(&self, from: IpAddr) -> mpsc::UnboundedReceiver<()> {
        let ((ask, asks), mut state) = (mpsc::unbounded_channel(), locked(&self.state));
        for _ in state.waiting.iter().filter(|waiter| !waiter.is_closed()) {
            let _ = ask.send(());
        }
        (state.presence, state.record.address) = (Presence::Online(ask), from.to_string());
        asks
    }

    /// `held` stays good until its own time is up, since the new token may never arrive.
    fn renew(&self, held: &str, relay: &Shared) -> Option<String> {
        let mint = &relay.roster.mint;
        let ((token, stub), held) = (mint.issue().ok()?, mint.digest(held));
        let mut state = locked(&self.state);
        if self.cut.is_cancelled() || !state.record.tokens.iter().any(|stub| stub.admits(&held)) {
            return None;
        }
        state.record.tokens.retain(|stub| stub.digest == held);
        state.record.tokens.push(stub);
        state.record.write(&self.folder).unwrap_or_else(|error| relay.news.tell(Level::Error, error));
        Some(token)
    }
}
