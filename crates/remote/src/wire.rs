//! Frames: a `u32` length of the body, a kind, a `u64` id and the body. Numbers are big-endian.
//!
//! The length lets a reader pass over a frame that it cannot use, and keep its place.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::mpsc;
use tokio::time::timeout;

/// Room for the largest picture that is read by default.
pub const MAX_FRAME_BYTES: usize = 96 << 20;
pub const HEADER_BYTES: usize = 13;
pub(crate) const DEFAULT_SILENCE: Duration = Duration::from_secs(30);
const PINGS_PER_SILENCE: u32 = 6;
const BUFFER_BYTES: usize = 64 << 10;
/// With more than this unsent, what the other side provokes is not sent at all.
const MAX_BACKLOG_BYTES: u64 = 1 << 20;

pub mod kind {
    /// Either way.
    pub const PING: u8 = 0;
    /// Either way: that frame was not acted on, and why. It is never answered.
    pub const REFUSAL: u8 = 1;
    /// Makes a host on the peer. The id names it from then on.
    pub const OPEN: u8 = 2;
    pub const CLOSE: u8 = 3;
    pub const CALL: u8 = 4;
    /// Stop, and reply.
    pub const CANCEL: u8 = 5;
    /// Stop; nobody waits for the reply.
    pub const DROP: u8 = 6;
    /// From the peer: text that a call streams.
    pub const OUTPUT: u8 = 7;
    /// From the peer: the result of a call, or of opening a host.
    pub const REPLY: u8 = 8;
}

/// A call's body starts with this, and goes on with its arguments.
#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope<'a> {
    pub host: u64,
    pub name: &'a str,
    /// The host's later calls wait for this one.
    pub is_ahead: bool,
    pub is_cancelled: bool,
}

/// The two directions of a transport.
pub struct Stream {
    pub(crate) reader: Pin<Box<dyn AsyncRead + Send>>,
    pub(crate) writer: Pin<Box<dyn AsyncWrite + Send>>,
    silence: Duration,
}

impl Stream {
    pub fn new(reader: impl AsyncRead + Send + 'static, writer: impl AsyncWrite + Send + 'static) -> Self {
        Self { reader: Box::pin(reader), writer: Box::pin(writer), silence: DEFAULT_SILENCE }
    }

    /// How long this side waits for a byte before it gives the link up, in place of 30 s.
    pub fn with_silence(self, silence: Duration) -> Self {
        Self { silence, ..self }
    }

    pub(crate) fn split(self) -> (Inbox, Outbox, Sender) {
        let (frames, queue) = mpsc::unbounded_channel();
        let backlog = Arc::new(AtomicU64::new(0));
        let inbox =
            Inbox { reader: BufReader::with_capacity(BUFFER_BYTES, self.reader), silence: self.silence };
        let sender = Sender {
            writer: BufWriter::with_capacity(BUFFER_BYTES, self.writer),
            queue,
            backlog: Arc::clone(&backlog),
            interval: self.silence / PINGS_PER_SILENCE,
        };
        (inbox, Outbox { frames, backlog }, sender)
    }
}

pub fn frame(kind: u8, id: u64, body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes()[..], &[kind], &id.to_be_bytes(), body].concat()
}

#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub length: usize,
    pub kind: u8,
    pub id: u64,
}

impl Header {
    pub fn parse([a, b, c, d, kind, id @ ..]: [u8; HEADER_BYTES]) -> Self {
        Self { length: u32::from_be_bytes([a, b, c, d]) as usize, kind, id: u64::from_be_bytes(id) }
    }
}

/// Every byte counts as a sign of life, so a large frame on a slow link is not taken for silence.
pub(crate) struct Inbox {
    reader: BufReader<Pin<Box<dyn AsyncRead + Send>>>,
    pub silence: Duration,
}

impl Inbox {
    pub async fn header(&mut self) -> io::Result<Header> {
        let bytes = self.bytes(HEADER_BYTES).await?;
        bytes.try_into().map(Header::parse).map_err(|_| io::ErrorKind::UnexpectedEof.into())
    }

    /// Memory grows with what arrives, not with what was announced.
    pub async fn bytes(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.take(length, |piece| bytes.extend_from_slice(piece)).await?;
        Ok(bytes)
    }

    pub async fn skip(&mut self, length: usize) -> io::Result<()> {
        self.take(length, |_| {}).await
    }

    async fn take(&mut self, mut left: usize, mut keep: impl FnMut(&[u8])) -> io::Result<()> {
        while left > 0 {
            let buffer = timeout(self.silence, self.reader.fill_buf()).await??;
            if buffer.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let taken = buffer.len().min(left);
            keep(&buffer[..taken]);
            self.reader.consume(taken);
            left -= taken;
        }
        Ok(())
    }
}

/// Frames leave in the order in which they are put here.
#[derive(Clone)]
pub(crate) struct Outbox {
    frames: mpsc::UnboundedSender<Vec<u8>>,
    backlog: Arc<AtomicU64>,
}

impl Outbox {
    pub fn send(&self, kind: u8, id: u64, body: &[u8]) {
        self.send_bytes(frame(kind, id, body));
    }

    pub fn send_bytes(&self, bytes: Vec<u8>) {
        self.backlog.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        // The queue is closed only when the link has ended, which its reader reports.
        let _ = self.frames.send(bytes);
    }

    pub fn refuse(&self, id: u64, reason: &str) {
        self.send(kind::REFUSAL, id, reason.as_bytes());
    }

    /// Whether the other side has stopped reading, or reads more slowly than it asks.
    pub fn is_clogged(&self) -> bool {
        self.backlog.load(Ordering::Relaxed) > MAX_BACKLOG_BYTES
    }
}

pub(crate) struct Sender {
    writer: BufWriter<Pin<Box<dyn AsyncWrite + Send>>>,
    queue: mpsc::UnboundedReceiver<Vec<u8>>,
    backlog: Arc<AtomicU64>,
    interval: Duration,
}

impl Sender {
    /// Writes what is queued, and a ping when nothing is, until that fails.
    pub async fn run(mut self) -> io::Error {
        loop {
            if let Err(error) = self.send_next().await {
                return error;
            }
        }
    }

    async fn send_next(&mut self) -> io::Result<()> {
        match timeout(self.interval, self.queue.recv()).await {
            Ok(Some(bytes)) => {
                self.writer.write_all(&bytes).await?;
                self.backlog.fetch_sub(bytes.len() as u64, Ordering::Relaxed);
            }
            Ok(None) => return Err(io::ErrorKind::BrokenPipe.into()),
            Err(_) => self.writer.write_all(&frame(kind::PING, 0, &[])).await?,
        }
        if self.queue.is_empty() { self.writer.flush().await } else { Ok(()) }
    }
}
