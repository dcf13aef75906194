//! A process on the peer that prill talks to. Each piece of its output is asked for, so a process
//! that prints more than is read waits, as it would on a pipe.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use prill_host::raw::{self, AsBytes};
use prill_host::{Attached, Attachment, Host, HostError, Status};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::task::JoinSet;

use super::channel::{Channel, Manner};
use crate::{Call, Calls, Context, lock};

const PIECE_BYTES: usize = 256 << 10;

pub fn add_calls(calls: Calls) -> Calls {
    calls.with::<Attach>().with::<Detach>().with::<Feed>().with::<Drain>().with::<Exited>().with::<Errors>()
}

pub async fn attach(channel: Channel, script: &str) -> Result<(Attached, UnixStream), HostError> {
    let (ours, theirs) = UnixStream::pair()
        .map_err(|error| HostError::Io { action: "start it".into(), cause: error.to_string() })?;
    let id = channel.link.new_id();
    let mut process = Far { channel: channel.clone(), id, pumps: JoinSet::new() };
    ask(&channel, Attach { id, script: script.into() }).await?;
    let (input, output) = ours.into_split();
    process.pumps.spawn(feed(channel.clone(), id, input));
    process.pumps.spawn(drain(channel, id, output));
    Ok((Box::new(process), theirs))
}

async fn ask<C: Call>(channel: &Channel, call: C) -> Result<C::Reply, HostError> {
    let pending = channel.send(&call, Manner::Aside)?;
    pending.reply().await
}

async fn feed(channel: Channel, id: u64, mut input: OwnedReadHalf) -> Option<()> {
    loop {
        let bytes = read_piece(&mut input).await;
        let is_end = bytes.is_empty();
        ask(&channel, Feed { id, bytes }).await.ok().filter(|()| !is_end)?;
    }
}

async fn drain(channel: Channel, id: u64, mut output: OwnedWriteHalf) -> Option<()> {
    loop {
        let AsBytes(bytes) = ask(&channel, Drain(id)).await.ok().filter(|piece| !piece.0.is_empty())?;
        output.write_all(&bytes).await.ok()?;
    }
}

/// Empty at the end.
async fn read_piece(reader: &mut OwnedReadHalf) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(PIECE_BYTES);
    let _ = reader.read_buf(&mut bytes).await;
    bytes
}

struct Far {
    channel: Channel,
    id: u64,
    pumps: JoinSet<Option<()>>,
}

#[async_trait]
impl Attachment for Far {
    async fn exited(&self) -> Status {
        ask(&self.channel, Exited(self.id)).await.unwrap_or(Status::Stopped)
    }

    async fn take_errors(&self) -> String {
        ask(&self.channel, Errors(self.id)).await.unwrap_or_else(|error| error.to_string())
    }
}

impl Drop for Far {
    fn drop(&mut self) {
        let _ = self.channel.send(&Detach(self.id), Manner::Ahead);
    }
}

/// The peer's side of it.
struct Near {
    process: Attached,
    output: tokio::sync::Mutex<OwnedReadHalf>,
    input: tokio::sync::Mutex<OwnedWriteHalf>,
}

type Table = Mutex<HashMap<u64, Arc<Near>>>;

fn find(peer: &Context, id: u64) -> Result<Arc<Near>, HostError> {
    let ended = || HostError::Link("The process has ended; start it again.".into());
    lock(&peer.state(Table::default)).get(&id).cloned().ok_or_else(ended)
}

#[derive(Serialize, Deserialize)]
struct Attach {
    id: u64,
    script: String,
}

impl Call for Attach {
    const NAME: &'static str = "attach";
    type Reply = ();

    async fn answer(self, peer: &Context) -> Result<(), HostError> {
        let (process, stream) = peer.host().attach(&self.script).await?;
        let (output, input) = stream.into_split();
        let near = Near { process, output: output.into(), input: input.into() };
        lock(&peer.state(Table::default)).insert(self.id, Arc::new(near));
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Detach(u64);

impl Call for Detach {
    const NAME: &'static str = "attach.end";
    type Reply = ();

    async fn answer(self, peer: &Context) -> Result<(), HostError> {
        lock(&peer.state(Table::default)).remove(&self.0);
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Feed {
    id: u64,
    /// None at all close its input.
    #[serde(with = "raw")]
    bytes: Vec<u8>,
}

impl Call for Feed {
    const NAME: &'static str = "attach.feed";
    type Reply = ();

    async fn answer(self, peer: &Context) -> Result<(), HostError> {
        let near = find(peer, self.id)?;
        let mut input = near.input.lock().await;
        let written =
            if self.bytes.is_empty() { input.shutdown().await } else { input.write_all(&self.bytes).await };
        written.map_err(|error| HostError::Io { action: "write to it".into(), cause: error.to_string() })
    }
}

#[derive(Serialize, Deserialize)]
struct Drain(u64);

impl Call for Drain {
    const NAME: &'static str = "attach.drain";
    const MAX_REPLY_BYTES: usize = 2 * PIECE_BYTES;
    type Reply = AsBytes<Vec<u8>>;

    async fn answer(self, peer: &Context) -> Result<Self::Reply, HostError> {
        let near = find(peer, self.0)?;
        let mut output = near.output.lock().await;
        Ok(AsBytes(read_piece(&mut output).await))
    }
}

#[derive(Serialize, Deserialize)]
struct Exited(u64);

impl Call for Exited {
    const NAME: &'static str = "attach.exited";
    const CHANGES: bool = false;
    type Reply = Status;

    async fn answer(self, peer: &Context) -> Result<Status, HostError> {
        Ok(find(peer, self.0)?.process.exited().await)
    }
}

#[derive(Serialize, Deserialize)]
struct Errors(u64);

impl Call for Errors {
    const NAME: &'static str = "attach.errors";
    const CHANGES: bool = false;
    const MAX_REPLY_BYTES: usize = 16 << 10;
    type Reply = String;

    async fn answer(self, peer: &Context) -> Result<String, HostError> {
        Ok(find(peer, self.0)?.process.take_errors().await)
    }
}
