//! The side that dials out: `prill relay join`.

mod backoff;
mod chat;
mod client;

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use prill_config::Home;
use prill_protocol::Level;
use prill_remote::PeerOptions;
use tokio::io::DuplexStream;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::carrier::{Pulse, into_link_stream};
use crate::lines::{self, Lines};
use crate::wire::{self, MAX_NOTE_BYTES, Order, Registration, Word};
use crate::{address, token};
use backoff::Backoff;
pub use chat::Chat;
use client::{Client, Setback};

/// For the server to hear that this peer has left.
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);

pub struct Invitation {
    pub url: String,
    pub token: String,
    pub name: String,
    /// The only authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    pub allows_plain_http: bool,
}

/// A machine that has joined a relay.
#[derive(Clone)]
pub struct Member {
    /// The one that the server gave.
    pub name: String,
    client: Arc<Client>,
    pulse: Pulse,
    token_lifetime: Duration,
    is_online: watch::Sender<bool>,
    /// Ends every connection.
    cut: CancellationToken,
}

impl Member {
    pub async fn join(invitation: Invitation, home: &Home, folder: &Path) -> Result<Self, String> {
        let url = address::parse(&invitation.url)
            .ok_or("that is not the URL of a relay; write it like https://relay.example.com")?;
        if address::is_exposed(&url) && !invitation.allows_plain_http {
            return Err(
                "that is plain HTTP off loopback; use https://, or pass --allow-plain-http".to_owned()
            );
        }
        let client = Client::new(&url, invitation.ca_file.as_deref(), invitation.token)?;
        let registration = Registration {
            version: wire::VERSION,
            name: invitation.name,
            identity: identity(home, &url, folder)?,
            folder: folder.to_string_lossy().into_owned(),
            system: format!("{OS}-{ARCH}"),
        };
        let welcome = client.register(&registration).await?;
        client.use_token(welcome.token);
        let time = |ms: u64| Duration::from_millis(ms.clamp(100, u32::MAX.into()));
        Ok(Self {
            name: welcome.name,
            client: Arc::new(client),
            pulse: Pulse {
                interval: time(welcome.heartbeat_interval_ms),
                timeout: time(welcome.heartbeat_timeout_ms),
            },
            token_lifetime: time(welcome.token_ttl_ms),
            is_online: watch::Sender::new(false),
            cut: CancellationToken::new(),
        })
    }

    /// Serves every host that asks, until `stop` or until the token is no good. Then it ends all that
    /// they started.
    pub async fn stay(
        &self,
        options: PeerOptions,
        stop: CancellationToken,
        mut tell: impl FnMut(Level, &str),
    ) -> Result<(), String> {
        let (mut hosts, mut backoff) = (JoinSet::new(), Backoff::default());
        let (mut last_online, mut last_cause) = (None, String::new());
        let joined = Instant::now();
        let outcome = loop {
            match stop.run_until_cancelled(self.dial(wire::CONTROL, None)).await {
                None => break Ok(()),
                Some(Ok(stream)) => {
                    let advice = format!("on the host, run: prill --remote relay://{}", self.name);
                    tell(Level::Info, &format!("Online as {}; {advice}", self.name));
                    let began = Instant::now();
                    self.is_online.send_replace(true);
                    self.obey(stream, &options, &mut hosts, &stop).await;
                    self.is_online.send_replace(false);
                    if stop.is_cancelled() {
                        break Ok(());
                    }
                    tell(Level::Warning, "the connection to the relay was lost; reconnecting");
                    backoff.note_connection(began.elapsed());
                    (last_online, last_cause) = (Some(Instant::now()), String::new());
                }
                Some(Err(Setback::Refused(cause))) => break Err(cause),
                Some(Err(Setback::Passing(cause))) => {
                    if last_online.unwrap_or(joined).elapsed() > self.token_lifetime {
                        break Err(format!("this peer's token has expired while it was offline: {cause}"));
                    }
                    if cause != last_cause {
                        tell(Level::Warning, &cause);
                    }
                    last_cause = cause;
                }
            }
            stop.run_until_cancelled(sleep(backoff.next())).await;
        };
        self.cut.cancel();
        while hosts.join_next().await.is_some() {}
        outcome
    }

    async fn dial(&self, path: &str, resume: Option<i64>) -> Result<DuplexStream, Setback> {
        self.client.dial(path, resume, self.pulse, self.cut.clone()).await
    }

    async fn obey(
        &self,
        stream: DuplexStream,
        options: &PeerOptions,
        hosts: &mut JoinSet<()>,
        stop: &CancellationToken,
    ) {
        let (reader, mut writer) = tokio::io::split(stream);
        let mut orders = Lines::new(reader, MAX_NOTE_BYTES);
        while let Some(order) = stop.run_until_cancelled(orders.next()).await {
            while hosts.try_join_next().is_some() {}
            match order {
                None => return,
                Some(Ok(Order::Token { token })) => self.client.use_token(token),
                Some(Ok(Order::Open)) => drop(hosts.spawn(self.clone().serve_host(options.clone()))),
                Some(Ok(Order::Error { .. })) => {}
                Some(Err(message)) => drop(lines::send(&mut writer, &Word::Error { message }).await),
            }
        }
        let leaving = async {
            let _ = lines::send(&mut writer, &Word::Leave).await;
            while orders.next::<Order>().await.is_some() {}
        };
        let _ = timeout(TIME_TO_LEAVE, leaving).await;
    }

    /// The host learns of a failure here by its own wait, or by the end of its stream.
    async fn serve_host(self, options: PeerOptions) {
        if let Some(Ok(stream)) = self.cut.run_until_cancelled(self.dial(wire::TOOLS, None)).await {
            let _ = prill_remote::serve(into_link_stream(stream), options).await;
        }
    }
}

/// Each relay gets another, so that none can pass for this machine at the next. If the key cannot be
/// kept, the only loss is the name.
fn identity(home: &Home, url: &Url, folder: &Path) -> Result<String, String> {
    let path = home.relay().join("key");
    let key = match std::fs::read(&path) {
        Ok(key) if !key.is_empty() => key,
        _ => {
            let key = token::random("")?.into_bytes();
            let _ = prill_disk::write_private(&path, &key, prill_disk::Flush::Later);
            key
        }
    };
    Ok(token::digest(&[&key, url.as_str().as_bytes(), folder.as_os_str().as_encoded_bytes()]))
}
