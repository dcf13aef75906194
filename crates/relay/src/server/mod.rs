//! The host's side: `prill --server`.

mod attempts;
mod binaries;
mod bootstrap;
mod clerk;
mod guard;
mod guest;
mod listener;
mod peer;
mod plan;
mod roster;
mod routes;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use prill_config::{Home, RelaySettings};
use prill_protocol::Level;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::carrier::Pulse;
use crate::token::Mint;
use binaries::Binaries;
use bootstrap::Bootstrap;
use clerk::Clerk;
use guard::Guard;
pub use guest::{Guest, GuestDialer, Sessions};
use plan::Plan;
use roster::Roster;

/// For guests' sessions to close their logs.
const TIME_TO_STOP: Duration = Duration::from_secs(5);
const MAX_UNREAD_NEWS: usize = 1024;
const SWEEP_EVERY: Duration = Duration::from_secs(1);

pub enum StartError {
    Settings(String),
    System(String),
}

/// What happens, for the host's user. It is dropped when they fall behind, so that no peer waits for them.
#[derive(Clone)]
struct News(mpsc::Sender<(Level, String)>);

impl News {
    fn tell(&self, level: Level, text: String) {
        let _ = self.0.try_send((level, text));
    }
}

struct Shared {
    guard: Guard,
    bootstrap: Bootstrap,
    binaries: Binaries,
    roster: Roster,
    sessions: Box<dyn Sessions>,
    max_stored_bytes: u64,
    /// One for each guest's session.
    seats: Semaphore,
    pulse: Pulse,
    news: News,
}

/// A relay that has its port and its socket, and does not answer yet.
pub struct Server {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    clerk: Clerk,
    shared: Arc<Shared>,
    unread: mpsc::Receiver<(Level, String)>,
    /// Where it listens.
    pub url: String,
    /// What peers dial, with `<HOST>` if only the user can know.
    pub public_url: String,
}

impl Server {
    pub async fn bind(
        settings: &RelaySettings,
        home: &Home,
        sessions: impl Sessions,
    ) -> Result<Self, StartError> {
        let plan = Plan::of(settings).map_err(StartError::Settings)?;
        let clerk = Clerk::bind(home).map_err(StartError::System)?;
        let (listener, address) = listen(plan.address).await.map_err(|error| {
            let advice = "choose another address with `remote_exec.relay_bind`";
            StartError::System(format!("cannot listen on {} ({error}); {advice}", plan.address))
        })?;
        let scheme = if plan.tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{address}");
        let public_url = match &plan.public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None if address.ip().is_unspecified() => format!("{scheme}://<HOST>:{}", address.port()),
            None => url.clone(),
        };

        let (news, unread) = mpsc::channel(MAX_UNREAD_NEWS);
        let news = News(news);
        plan.warnings().for_each(|warning| news.tell(Level::Warning, warning.to_owned()));
        let mint = |prefix, seconds| Mint {
            prefix,
            secret: plan.secret.clone(),
            lifetime: Duration::from_secs_f64(seconds),
        };
        let peer_tokens = mint("pt_", settings.peer_token_ttl_sec);
        let shared = Arc::new(Shared {
            guard: Guard::new(&plan, news.clone()),
            bootstrap: Bootstrap::new(
                mint("bt_", settings.bootstrap_token_ttl_sec),
                settings.allow_plain_http,
            ),
            binaries: Binaries::new(settings.binary_dir.clone()),
            roster: Roster::load(home.relay().join("peers"), peer_tokens, news.clone()),
            sessions: Box::new(sessions),
            max_stored_bytes: settings.max_stored_bytes,
            seats: Semaphore::new(guest::MAX_GUESTS),
            pulse: plan.pulse,
            news,
        });
        Ok(Self { listener, tls: plan.tls, clerk, shared, unread, url, public_url })
    }

    /// Answers until `stop`. Peers keep their tokens, and come back to the next server.
    pub async fn serve(mut self, stop: impl Future<Output = ()>, mut tell: impl FnMut(Level, &str)) {
        let accepting = tokio::spawn(listener::accept(self.listener, self.tls, routes::router(&self.shared)));
        let attending = tokio::spawn(self.clerk.attend(self.shared.clone()));
        let shared = self.shared.clone();
        let sweeping = tokio::spawn(async move {
            loop {
                sleep(SWEEP_EVERY).await;
                shared.roster.sweep();
            }
        });
        let telling = async {
            while let Some((level, text)) = self.unread.recv().await {
                tell(level, &text);
            }
        };
        tokio::select! {
            () = stop => {}
            () = telling => {}
        }
        for task in [accepting, attending, sweeping] {
            task.abort();
            let _ = task.await;
        }
        let _ = timeout(TIME_TO_STOP, self.shared.roster.hang_up()).await;
    }
}

async fn listen(address: SocketAddr) -> std::io::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(address).await?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}
