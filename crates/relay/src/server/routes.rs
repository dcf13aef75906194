//! The relay's HTTP endpoints.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use prill_protocol::Level;
use prill_text::byte_size;
use tokio::io::DuplexStream;

use super::guard::Refusal;
use super::peer::Peer;
use super::{Shared, guest};
use crate::carrier::{MAX_MESSAGE_BYTES, carry};
use crate::lines;
use crate::wire::{self, MAX_NOTE_BYTES, Registration, Welcome};

const BAD_BOOTSTRAP_TOKEN: &str = "the bootstrap token is wrong, expired or used";
const BAD_PEER_TOKEN: &str = "this peer's token is wrong, expired or revoked";

type Relay = State<Arc<Shared>>;

pub(super) fn router(shared: &Arc<Shared>) -> Router {
    let nothing = "there is nothing here; a peer starts at /remote/bootstrap.sh";
    Router::new()
        .route("/remote/bootstrap.sh", get(script))
        .route("/remote/artifacts/{os}/{arch}/prill", get(binary))
        .route(wire::REGISTER, post(register))
        .route(wire::CONTROL, get(control))
        .route(wire::TOOLS, get(tools))
        .route(wire::CHAT, get(chat))
        .fallback(async || Refusal(StatusCode::NOT_FOUND, nothing.to_owned()))
        .layer(middleware::from_fn_with_state(shared.clone(), check))
        .with_state(shared.clone())
}

async fn check(relay: Relay, Extension(from): Extension<IpAddr>, request: Request, next: Next) -> Response {
    let mut response = match relay.guard.check_place(from, request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in [(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn unavailable(cause: impl ToString) -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
}

async fn script(
    State(relay): Relay,
    Extension(from): Extension<IpAddr>,
    headers: HeaderMap,
) -> Result<String, Refusal> {
    relay.guard.check_secret(from, &headers)?;
    let writing = tokio::task::spawn_blocking(move || relay.bootstrap.script(&relay.binaries.hashes()));
    writing.await.map_err(unavailable)?.map_err(unavailable)
}

async fn binary(
    relay: Relay,
    Extension(from): Extension<IpAddr>,
    Path((os, arch)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    relay.guard.check_token(from, &headers, BAD_BOOTSTRAP_TOKEN, |token| relay.bootstrap.check(token))?;
    let missing = "the host has no prill for that system; put one in its `remote_exec.binary_dir`";
    let found = relay.binaries.body(&format!("{os}-{arch}"));
    let (length, body) = found.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, missing.to_owned()))?;
    Ok(([(header::CONTENT_LENGTH, length.to_string())], body))
}

async fn register(
    relay: Relay,
    Extension(from): Extension<IpAddr>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Welcome>, Refusal> {
    relay.guard.check_token(from, &headers, BAD_BOOTSTRAP_TOKEN, |token| relay.bootstrap.check(token))?;
    let registration = read_registration(body).await?;
    relay.guard.check_token(from, &headers, BAD_BOOTSTRAP_TOKEN, |token| relay.bootstrap.spend(token))?;
    let (name, token) = relay.roster.admit(&registration, from).map_err(unavailable)?;
    relay.news.tell(Level::Info, format!("{name} joined from {from}."));
    Ok(Json(Welcome {
        name,
        token,
        token_ttl_ms: relay.roster.mint.lifetime.as_millis() as u64,
        heartbeat_interval_ms: relay.pulse.interval.as_millis() as u64,
        heartbeat_timeout_ms: relay.pulse.timeout.as_millis() as u64,
    }))
}

async fn read_registration(body: Body) -> Result<Registration, Refusal> {
    let bytes = axum::body::to_bytes(body, MAX_NOTE_BYTES).await.map_err(|_| {
        let limit = byte_size(MAX_NOTE_BYTES as u64);
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("the registration is over {limit}; send less"))
    })?;
    let bad = |cause| Refusal(StatusCode::BAD_REQUEST, cause);
    let registration: Registration = lines::parse(&bytes).map_err(bad)?;
    if registration.version != wire::VERSION {
        let advice = "put a newer or older one in the host's `remote_exec.binary_dir`";
        return Err(bad(format!(
            "this prill does not match the host's, {}; {advice}",
            env!("CARGO_PKG_VERSION")
        )));
    }
    Ok(registration)
}

/// A peer that has shown its token, and asks for a WebSocket.
struct Call {
    relay: Arc<Shared>,
    peer: Arc<Peer>,
    token: String,
    from: IpAddr,
    upgrade: WebSocketUpgrade,
}

impl FromRequestParts<Arc<Shared>> for Call {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, relay: &Arc<Shared>) -> Result<Self, Refusal> {
        let Extension(from) =
            Extension::<IpAddr>::from_request_parts(parts, &()).await.map_err(unavailable)?;
        let find = |token: &str| Some((relay.roster.holder_of(token)?, token.to_owned()));
        let (peer, token) = relay.guard.check_token(from, &parts.headers, BAD_PEER_TOKEN, find)?;
        let upgrade = WebSocketUpgrade::from_request_parts(parts, &()).await.map_err(|_| {
            let cause =
                "this is not a request for a WebSocket; have the proxy pass on `Upgrade` and `Connection`";
            Refusal(StatusCode::BAD_REQUEST, cause.to_owned())
        })?;
        Ok(Self { relay: relay.clone(), peer, token, from, upgrade })
    }
}

impl Call {
    fn answer<Work: Future<Output = ()> + Send + 'static>(
        self,
        work: impl FnOnce(Arc<Shared>, Arc<Peer>, DuplexStream) -> Work + Send + 'static,
    ) -> Response {
        let Self { relay, peer, upgrade, .. } = self;
        upgrade.max_message_size(MAX_MESSAGE_BYTES).on_upgrade(move |socket| {
            let stream = carry(socket, relay.pulse, peer.cut.clone());
            work(relay, peer, stream)
        })
    }
}

async fn control(call: Call) -> Response {
    let (token, from) = (call.token.clone(), call.from);
    call.answer(move |relay, peer, stream| async move { peer.attend(stream, token, from, &relay).await })
}

async fn tools(call: Call) -> Result<Response, Refusal> {
    if !call.peer.is_wanted() {
        let cause = "no host is waiting for this peer; dial when the relay asks";
        return Err(Refusal(StatusCode::CONFLICT, cause.to_owned()));
    }
    Ok(call.answer(|_, peer, stream| async move { peer.deliver(stream) }))
}

async fn chat(headers: HeaderMap, call: Call) -> Response {
    let resume = headers.get(wire::RESUME_HEADER).and_then(|number| number.to_str().ok()?.parse().ok());
    call.answer(move |relay, peer, stream| guest::host(relay, peer, stream, resume))
}
