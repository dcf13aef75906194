//! How the host's user reaches their running server: a Unix socket in prill's home.

use std::io::ErrorKind;
use std::path::PathBuf;

use async_trait::async_trait;
use prill_config::Home;
use prill_remote::{Dial, Stream};
use tokio::net::UnixStream;

use crate::lines::{self, Lines};
use crate::wire::{Answer, Errand, Listed};

const MAX_ANSWER_BYTES: usize = 4 << 20;

pub(crate) fn socket(home: &Home) -> PathBuf {
    home.relay().join("socket")
}

pub struct Desk(PathBuf);

impl Desk {
    pub fn of(home: &Home) -> Self {
        Self(socket(home))
    }

    pub async fn list(&self) -> Result<Vec<Listed>, String> {
        Ok(self.ask(Errand::List).await?.0)
    }

    /// Voids the peer's tokens, and ends its connections.
    pub async fn revoke(&self, name: &str) -> Result<(), String> {
        self.ask(Errand::Revoke { name: name.to_owned() }).await.map(drop)
    }

    pub fn dialer(self, name: &str) -> DeskDialer {
        DeskDialer { desk: self, name: name.to_owned() }
    }

    async fn ask(&self, errand: Errand) -> Result<(Vec<Listed>, Stream), String> {
        let stream = UnixStream::connect(&self.0).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
                "no relay is running on this machine; start one with `prill --server`".to_owned()
            }
            _ => format!("cannot reach the relay at {} ({error}); run this as its user", self.0.display()),
        })?;
        let (reader, mut writer) = stream.into_split();
        let gone = || "the relay hung up; see what `prill --server` has printed".to_owned();
        lines::send(&mut writer, &errand).await.map_err(|_| gone())?;
        let mut lines = Lines::new(reader, MAX_ANSWER_BYTES);
        let answer: Answer = lines.next().await.ok_or_else(gone)??;
        Ok((answer?, Stream::new(lines.into_rest(), writer)))
    }
}

/// Reaches one peer's tools from another process than the server.
pub struct DeskDialer {
    desk: Desk,
    name: String,
}

#[async_trait]
impl Dial for DeskDialer {
    async fn dial(&self) -> Result<Stream, String> {
        Ok(self.desk.ask(Errand::Open { name: self.name.clone() }).await?.1)
    }
}
