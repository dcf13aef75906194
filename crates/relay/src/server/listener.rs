//! Accepts connections. Until one has shown a token it gets little time, memory or room.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::attempts::owner;

/// For the TLS handshake, and again for the request's head.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 32 << 10;
/// A WebSocket no longer counts.
const MAX_CONNECTIONS: usize = 128;

pub(super) async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let mut open = VecDeque::new();
    loop {
        let Ok((stream, from)) = listener.accept().await else {
            // Most likely no descriptor is free.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        make_room(&mut open);
        let from = from.ip().to_canonical();
        let router = router.clone().layer(Extension(from));
        open.push_back((owner(from), tokio::spawn(greet(stream, tls.clone(), router))));
    }
}

/// Drops the oldest connection of the address that has the most, so that one cannot crowd out others.
fn make_room(open: &mut VecDeque<(IpAddr, JoinHandle<()>)>) {
    open.retain(|(_, task)| !task.is_finished());
    if open.len() >= MAX_CONNECTIONS {
        let count = |index: &usize| open.iter().filter(|(from, _)| *from == open[*index].0).count();
        if let Some((_, task)) = (0..open.len()).rev().max_by_key(count).and_then(|index| open.remove(index))
        {
            task.abort();
        }
    }
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router) {
    let _ = stream.set_nodelay(true);
    match tls {
        None => answer(stream, router).await,
        Some(tls) => {
            if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                answer(stream, router).await;
            }
        }
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES);
    let service = TowerToHyperService::new(router);
    let _ = builder.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}
