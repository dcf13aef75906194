//! A WebSocket as a byte stream, with heartbeats. The bounds of its messages mean nothing.

use std::pin::pin;
use std::time::Duration;

use axum::body::Bytes;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_util::sync::CancellationToken;

/// prill sends at most [`CHUNK_BYTES`] in one. A message over this limit ends its connection.
pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;
pub(crate) const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Pulse {
    pub interval: Duration,
    pub timeout: Duration,
}

/// The server's library and the client's each have a type for it.
pub(crate) trait Message: Send + 'static {
    fn data(bytes: Bytes) -> Self;
    fn ping() -> Self;
    /// `None` if it closes the connection.
    fn into_bytes(self) -> Option<Bytes>;
}

macro_rules! impl_message {
    ($type:ty) => {
        impl Message for $type {
            fn data(bytes: Bytes) -> Self {
                Self::Binary(bytes)
            }

            fn ping() -> Self {
                Self::Ping(Bytes::new())
            }

            fn into_bytes(self) -> Option<Bytes> {
                match self {
                    Self::Close(_) => None,
                    Self::Binary(_) | Self::Text(_) => Some(self.into_data()),
                    _ => Some(Bytes::new()),
                }
            }
        }
    };
}
impl_message!(axum::extract::ws::Message);
impl_message!(tokio_tungstenite::tungstenite::Message);

/// The stream ends when the socket closes or falls silent, or at `cut`. Dropping it closes the socket.
pub(crate) fn carry<M: Message, E: Send + 'static>(
    socket: impl Stream<Item = Result<M, E>> + Sink<M, Error = E> + Send + 'static,
    pulse: Pulse,
    cut: CancellationToken,
) -> DuplexStream {
    let (near, far) = tokio::io::duplex(CHUNK_BYTES);
    let ((mut reader, mut writer), (mut sink, mut source)) = (tokio::io::split(far), socket.split());
    let outward = async move {
        let mut beats = interval_at(Instant::now() + pulse.interval, pulse.interval);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            let message = tokio::select! {
                read = reader.read(&mut chunk) => match read {
                    Ok(count @ 1..) => M::data(Bytes::copy_from_slice(&chunk[..count])),
                    _ => return sink.close().await,
                },
                _ = beats.tick() => M::ping(),
            };
            sink.send(message).await?;
        }
    };
    let inward = async move {
        while let Ok(Some(Ok(message))) = timeout(pulse.timeout, source.next()).await
            && let Some(bytes) = message.into_bytes()
        {
            // With no reader left, what was written must still go out.
            let _ = writer.write_all(&bytes).await;
        }
    };
    tokio::spawn(cut.run_until_cancelled_owned(async move {
        let mut inward = pin!(inward);
        tokio::select! {
            () = &mut inward => {}
            // To close with bytes unread would reset the connection, and lose the last that were sent.
            _ = outward => drop(timeout(pulse.timeout, inward).await),
        }
    }));
    near
}

pub(crate) fn into_link_stream(stream: DuplexStream) -> prill_remote::Stream {
    let (reader, writer) = tokio::io::split(stream);
    prill_remote::Stream::new(reader, writer)
}
