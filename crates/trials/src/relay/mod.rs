//! A sealed contender's one way out. It leads to one model, adds the key, and counts what is used.

#[cfg(test)]
mod tests;
mod wire;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use prill_llm::{Endpoint, ErrorKind, Forwarded, LlmError, Price, WireKind};
use prill_protocol::Usage;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::transcript::Transcript;
use wire::RULES;

const MAX_BODY_BYTES: usize = 64 << 20;
const MAX_AT_ONCE: u32 = 8;
/// Some agents would go on trying until their time is up.
const MAX_FAULTS_IN_A_ROW: u32 = 8;
const BYTES_IN_A_TOKEN: u64 = 4;
/// A streamed token comes with its own envelope.
const BYTES_IN_A_STREAMED_TOKEN: u64 = 100;

/// US dollars spent, against a cap.
#[derive(Debug, Default)]
pub struct Purse {
    cap: Option<f64>,
    spent: Mutex<f64>,
}

impl Purse {
    pub fn new(cap: Option<f64>) -> Self {
        Self { cap, spent: Mutex::default() }
    }

    pub fn spent(&self) -> f64 {
        *lock(&self.spent)
    }

    pub fn is_empty(&self) -> bool {
        self.cap.is_some_and(|cap| self.spent() >= cap)
    }
}

/// Why the relay stopped the contender.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Halt {
    TrialCap,
    RunCap,
    Faults,
}

#[derive(Default)]
pub struct Tally {
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    /// Requests that were sent on, and those that got a reply, whole or not.
    pub asked: u64,
    pub replies: u64,
    /// How the model failed, if it has not replied since.
    pub fault: Option<String>,
    faults_in_a_row: u32,
    pub halt: Option<Halt>,
    pub transcript: Transcript,
}

pub struct Relay {
    /// Such as `http://127.0.0.1:40123`. Every path is served with and without `/v1`.
    pub origin: String,
    shared: Arc<Shared>,
    _closes: DropGuard,
}

struct Shared {
    endpoint: Endpoint,
    key: String,
    /// The trial's, and the run's.
    purses: [Arc<Purse>; 2],
    tally: Mutex<Tally>,
    turns: Arc<Semaphore>,
    stop_contender: CancellationToken,
    closed: CancellationToken,
}

/// One reply on its way. It is counted when it is dropped, however far it got.
struct Passing {
    shared: Arc<Shared>,
    request_bytes: u64,
    body: Vec<u8>,
    is_whole: bool,
    is_broken: bool,
    _turn: OwnedSemaphorePermit,
}

impl Relay {
    /// At a cap, or if the model keeps failing, it cancels `stop_contender`.
    pub fn start(
        listener: std::net::TcpListener,
        endpoint: Endpoint,
        purses: [Arc<Purse>; 2],
        stop_contender: CancellationToken,
    ) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let origin = format!("http://{}", listener.local_addr()?);
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let closed = CancellationToken::new();
        let shared = Arc::new(Shared {
            tally: Mutex::new(Tally { cost_usd: endpoint.price.map(|_| 0.0), ..Tally::default() }),
            endpoint,
            key: format!("trial-{}", uuid::Uuid::new_v4().simple()),
            purses,
            turns: Arc::new(Semaphore::new(MAX_AT_ONCE as usize)),
            stop_contender,
            closed: closed.clone(),
        });
        let server = axum::serve(listener, Router::new().fallback(serve).with_state(Arc::clone(&shared)));
        tokio::spawn(server.with_graceful_shutdown(closed.clone().cancelled_owned()).into_future());
        Ok(Self { origin, shared, _closes: closed.drop_guard() })
    }

    /// What the contender gives in place of the real key. It opens this relay alone.
    pub fn key(&self) -> &str {
        &self.shared.key
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.shared.endpoint
    }

    /// For when the contender is gone.
    pub async fn finish(self) -> Tally {
        self.shared.closed.cancel();
        let _all = self.shared.turns.acquire_many(MAX_AT_ONCE).await;
        std::mem::take(&mut lock(&self.shared.tally))
    }
}

async fn serve(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let closed = shared.closed.clone();
    let answer = closed.run_until_cancelled(pass(shared, request)).await;
    answer.unwrap_or(Err((StatusCode::GONE, "The trial is over.".into()))).unwrap_or_else(
        |(status, message)| {
            let error = json!({"type": "error", "error": {"type": "api_error", "message": message}});
            (status, Json(error)).into_response()
        },
    )
}

async fn pass(shared: Arc<Shared>, request: Request) -> Result<Response, (StatusCode, String)> {
    let (parts, body) = request.into_parts();
    let Endpoint { model, wire, .. } = &shared.endpoint;
    if !parts.headers.values().any(|value| value.as_bytes().ends_with(shared.key.as_bytes())) {
        return Err((StatusCode::UNAUTHORIZED, "Send the key that this trial gave.".into()));
    }
    let path = parts.uri.path().strip_prefix("/v1").unwrap_or(parts.uri.path());
    if parts.method == Method::GET && path == "/models" {
        return Ok(
            Json(json!({"object": "list", "data": [{"id": model, "object": "model"}]})).into_response()
        );
    }
    if parts.method != Method::POST || !RULES.allows(path, model) {
        return Err((StatusCode::NOT_FOUND, "A trial can only ask its model for a reply.".into()));
    }
    // Ollama's base is its root, and its other wires are under `/v1`.
    let is_below = *wire == WireKind::Ollama && !path.starts_with("/api/");
    let path = if is_below { format!("/v1{path}") } else { path.to_owned() };

    let turn =
        Arc::clone(&shared.turns).acquire_owned().await.map_err(|it| (StatusCode::GONE, it.to_string()))?;
    let body =
        to_bytes(body, MAX_BODY_BYTES).await.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut body = body.ok_or((StatusCode::BAD_REQUEST, "Send one JSON object of at most 64 MiB.".into()))?;
    if let Some(spent) = shared.purses.iter().position(|purse| purse.is_empty()) {
        shared.halt(&mut lock(&shared.tally), [Halt::TrialCap, Halt::RunCap][spent]);
        return Err((StatusCode::PAYMENT_REQUIRED, "The cap on cost is reached.".into()));
    }
    RULES.confine(&mut body, model);
    let body = Value::Object(body);
    if RULES.has_link(&body) {
        return Err((StatusCode::BAD_REQUEST, "In a trial, attach a file's bytes, not its address.".into()));
    }
    shared.note(&body);
    let body = body.to_string();
    let headers = RULES
        .headers
        .iter()
        .filter_map(|name| Some((name.as_str(), parts.headers.get(name)?.to_str().ok()?.to_owned())));
    let headers: Vec<_> = headers.collect();

    match prill_llm::forward(&shared.endpoint, (&path, parts.uri.query()), &headers, body.as_bytes()).await {
        Err(error) => {
            shared.failed(&mut lock(&shared.tally), error.message.clone());
            Err((StatusCode::BAD_GATEWAY, error.message))
        }
        Ok(Forwarded::Refusal { status, retry_after, body, error }) => {
            shared.refused(status, error);
            let mut response = ([(header::CONTENT_TYPE, "application/json")], body).into_response();
            *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
            response
                .headers_mut()
                .extend(retry_after.and_then(|it| Some((header::RETRY_AFTER, it.parse().ok()?))));
            Ok(response)
        }
        Ok(Forwarded::Reply(reply)) => {
            let kind = reply.headers().get(header::CONTENT_TYPE).cloned();
            let request_bytes = body.len() as u64;
            let passing = Passing {
                shared,
                request_bytes,
                body: Vec::new(),
                is_whole: false,
                is_broken: false,
                _turn: turn,
            };
            let chunks =
                futures_util::stream::try_unfold((passing, reply), |(mut passing, mut reply)| async {
                    let closed = passing.shared.closed.clone();
                    let chunk = closed.run_until_cancelled(reply.chunk()).await.ok_or("the trial is over")?;
                    passing.is_broken = chunk.is_err() || passing.body.len() > MAX_BODY_BYTES;
                    let chunk =
                        chunk.ok().filter(|_| !passing.is_broken).ok_or("the model's reply broke off")?;
                    passing.is_whole = chunk.is_none();
                    passing.body.extend(chunk.iter().flatten());
                    Ok::<_, &str>(chunk.map(|chunk| (chunk, (passing, reply))))
                });
            let mut response = Body::from_stream(chunks).into_response();
            response.headers_mut().extend(kind.map(|kind| (header::CONTENT_TYPE, kind)));
            Ok(response)
        }
    }
}

impl Shared {
    fn note(&self, request: &Value) {
        let mut tally = lock(&self.tally);
        tally.asked += 1;
        tally.transcript.asked(request);
    }

    /// Once the model has shown that it works, a request that it cannot take is the contender's doing.
    fn refused(&self, status: u16, error: LlmError) {
        let is_bad_request = error.kind == ErrorKind::Overflow
            || error.kind == ErrorKind::Rejected && matches!(status, 400 | 413 | 422);
        let mut tally = lock(&self.tally);
        if is_bad_request && tally.replies > 0 {
            (tally.fault, tally.faults_in_a_row) = (None, 0);
        } else {
            self.failed(&mut tally, error.message);
        }
    }

    fn failed(&self, tally: &mut Tally, message: String) {
        (tally.fault, tally.faults_in_a_row) = (Some(message), tally.faults_in_a_row + 1);
        if tally.faults_in_a_row >= MAX_FAULTS_IN_A_ROW {
            self.halt(tally, Halt::Faults);
        }
    }

    fn halt(&self, tally: &mut Tally, halt: Halt) {
        tally.halt.get_or_insert(halt);
        self.stop_contender.cancel();
    }
}

impl Drop for Passing {
    fn drop(&mut self) {
        let (shared, events) = (&self.shared, wire::events(&self.body));
        let (usage, price) = (RULES.usage(&events), shared.endpoint.price);
        // A reply that does not say what it used must still count against a cap.
        let guess = Usage {
            input_tokens: self.request_bytes / BYTES_IN_A_TOKEN,
            output_tokens: self.body.len() as u64 / BYTES_IN_A_STREAMED_TOKEN,
            ..Usage::default()
        };
        let cost = price.map(|price| price.of(usage.unwrap_or(guess)));
        shared.purses.iter().for_each(|purse| *lock(&purse.spent) += cost.unwrap_or(0.0));

        let fault = wire::fault(&events).or(self.is_broken.then(|| "it broke off".into()));
        let fault = fault.or((self.is_whole && events.is_empty()).then(|| "it is not JSON".into()));
        let mut tally = lock(&shared.tally);
        tally.usage += usage.unwrap_or_default();
        let has_ended = self.is_whole || self.body.trim_ascii_end().ends_with(b"[DONE]");
        let is_untold = usage.is_none() && has_ended && fault.is_none() && price != Some(Price::default());
        tally.cost_usd = tally.cost_usd.zip(cost).map(|(sum, cost)| sum + cost).filter(|_| !is_untold);
        if let Some(cause) = fault {
            let (model, cause) = (&shared.endpoint.model, prill_text::one_line(&cause, 300));
            return shared
                .failed(&mut tally, format!("The reply of {model} failed ({cause}); check its server."));
        }
        (tally.fault, tally.faults_in_a_row, tally.replies) = (None, 0, tally.replies + 1);
        tally.transcript.answered(&events, usage, cost.filter(|_| usage.is_some()));
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
