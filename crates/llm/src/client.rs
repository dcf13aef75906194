//! One reply over HTTP: attempts, timeouts, and recovery from refusals.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use prill_protocol::AssistantMessage;
use reqwest::{Response, Url};
use tokio::time::{Instant, sleep, timeout};

use crate::adjustments::{Adjustments, Remedy};
use crate::failure::Failure;
use crate::prompt::Prompt;
use crate::reader::{OnDelta, Reader};
use crate::retry::{Patience, spoken, wait_after};
use crate::secrets::Secrets;
use crate::trace::Trace;
use crate::wire::{self, Encoded};
use crate::{Delta, Endpoint, ErrorKind, LlmError, Model, Request, RetryPolicy, WireKind, http};

const MAX_RESPONSE_BYTES: usize = 256 << 20;
/// Keep-alives excuse a lack of tokens for this long.
const LONGEST_KEEP_ALIVE: Duration = Duration::from_secs(3600);
/// How long to wait for usage once the reason for stopping has come.
const TRAILER_TIMEOUT: Duration = Duration::from_secs(3);

/// A model at an endpoint. Nothing is sent until the first reply is asked for.
pub fn connect(endpoint: Endpoint) -> Arc<dyn Model> {
    let learned = Mutex::new((endpoint.clone(), Adjustments::default()));
    Arc::new(Client { endpoint, has_answered: AtomicBool::new(false), learned })
}

struct Client {
    endpoint: Endpoint,
    has_answered: AtomicBool,
    /// The way in and the adjustments that last led to a reply.
    learned: Mutex<(Endpoint, Adjustments)>,
}

#[async_trait]
impl Model for Client {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<AssistantMessage, LlmError> {
        let (endpoint, adjustments) = self.learned.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut exchange = Exchange {
            client: self,
            request,
            url: wire::url(&endpoint)?,
            adjustments: adjustments.for_request(request),
            secrets: Secrets::of(&endpoint),
            endpoint,
            has_renewed: false,
            before_detour: None,
        };
        let mut attempt = 1;
        loop {
            let mut has_shown = false;
            let mut watch = |delta| {
                has_shown |= matches!(delta, Delta::Text(_) | Delta::Reasoning(_));
                on_delta(delta);
            };
            let failure = match exchange.attempt(&mut watch).await {
                Ok(reply) => {
                    *self.learned.lock().unwrap_or_else(PoisonError::into_inner) =
                        (exchange.endpoint, exchange.adjustments);
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            if !has_shown
                && (exchange.adjust(&failure, on_delta) || exchange.reroute(&failure, on_delta).await?)
            {
                continue;
            }
            let patience = Patience {
                max_attempts: self.endpoint.retry.max_attempts,
                has_answered: self.has_answered.load(Ordering::Relaxed),
                is_loopback: http::is_loopback(&exchange.url),
            };
            let max_attempts = patience.attempts_for(&failure);
            if attempt >= max_attempts {
                let earlier = exchange.before_detour.take().filter(|_| failure.is_lost());
                return Err(earlier.unwrap_or_else(|| exchange.error(failure)));
            }
            let wait = wait_after(attempt, &failure);
            attempt += 1;
            on_delta(Delta::Retry { attempt, max_attempts, wait, cause: failure.cause(&exchange.secrets) });
            sleep(wait).await;
        }
    }
}

/// One request, through all of its attempts.
struct Exchange<'a> {
    client: &'a Client,
    request: Request<'a>,
    endpoint: Endpoint,
    url: Url,
    adjustments: Adjustments,
    secrets: Secrets,
    has_renewed: bool,
    /// The refusal that led to another URL. It says more than a 404 from there would.
    before_detour: Option<LlmError>,
}

impl Exchange<'_> {
    fn encode(&self, adjustments: &Adjustments) -> Result<Encoded, Failure> {
        wire::encode(&Prompt::new(&self.endpoint, adjustments, self.request))
    }

    /// Takes up the first remedy that changes the request. Each can do so only once or twice.
    fn adjust(&mut self, failure: &Failure, on_delta: OnDelta<'_>) -> bool {
        for remedy in &failure.remedies {
            let mut adjusted = self.adjustments.clone();
            let notice = adjusted.apply(remedy, &self.endpoint, self.request, &failure.cause(&self.secrets));
            if self.encode(&adjusted) != self.encode(&self.adjustments) {
                self.adjustments = adjusted;
                notice.into_iter().map(Delta::Notice).for_each(on_delta);
                return true;
            }
        }
        false
    }

    fn error(&self, failure: Failure) -> LlmError {
        failure.into_error(&self.endpoint, &self.url, &self.secrets)
    }

    /// Takes another way in, if the endpoint has one for this refusal.
    async fn reroute(&mut self, failure: &Failure, on_delta: OnDelta<'_>) -> Result<bool, LlmError> {
        let error = self.error(failure.clone());
        let Endpoint { provider, model, wire, base_url, auth, recovery, .. } = &mut self.endpoint;
        if failure.status == Some(401)
            && !self.has_renewed
            && let Some(renewer) = &recovery.renewer
        {
            (*auth, self.has_renewed) = (renewer.renew().await?, true);
            self.secrets.add_key(auth);
            return Ok(true);
        }
        if failure.remedies.contains(&Remedy::ResponsesWire)
            && let Some(url) = recovery.responses_url.take()
        {
            (*wire, *base_url, recovery.versioned_url) = (WireKind::Responses, url, None);
            on_delta(Delta::Notice(format!(
                "{provider} wants the Responses API for {model}, so that is tried; `request_mode: responses` starts there."
            )));
        } else if failure.is_lost()
            && let Some(url) = recovery.versioned_url.take()
        {
            if recovery.responses_url.as_ref() == Some(base_url) {
                recovery.responses_url = Some(url.clone());
            }
            *base_url = url;
        } else {
            return Ok(false);
        }
        (self.url, self.before_detour) = (wire::url(&self.endpoint)?, Some(error));
        Ok(true)
    }

    async fn attempt(&mut self, on_delta: OnDelta<'_>) -> Result<AssistantMessage, Failure> {
        let endpoint = &self.endpoint;
        let Encoded { body, headers } = self.encode(&self.adjustments)?;
        let request =
            http::prepare(endpoint, self.url.clone(), Some(body), &headers, &mut self.secrets).await?;
        let mut trace = self.start_trace(&request)?;
        let mut record = |bytes: &[u8]| trace.iter_mut().for_each(|trace| trace.record(bytes));

        let limit = endpoint.retry.first_token_timeout;
        let response = timeout(limit, http::send(request)).await.map_err(|_| silence(limit))??;
        self.client.has_answered.store(true, Ordering::Relaxed);
        record(format!("HTTP {}\n", response.status().as_u16()).as_bytes());
        if !response.status().is_success() {
            let (failure, body) = http::read_refusal(response).await;
            record(&body);
            return Err(failure);
        }

        let mut reader = Reader::new(endpoint, &self.adjustments, self.request);
        let outcome =
            read_reply(response, &mut reader, endpoint.retry, &mut self.adjustments, record, on_delta).await;
        if outcome.is_err() && reader.is_counted() {
            on_delta(Delta::Wasted { usage: reader.draft.usage, cost_usd: reader.cost_usd() });
        }
        outcome
    }

    fn start_trace(&self, request: &reqwest::Request) -> Result<Option<Trace>, LlmError> {
        let Some(path) = &self.endpoint.trace else { return Ok(None) };
        Trace::start(path, request, &self.secrets).map(Some).map_err(|error| LlmError {
            kind: ErrorKind::Rejected,
            message: format!("The trace {} cannot be written ({error}); name another file.", path.display()),
        })
    }
}

async fn read_reply(
    mut response: Response,
    reader: &mut Reader<'_>,
    retry: RetryPolicy,
    learned: &mut Adjustments,
    mut record: impl FnMut(&[u8]),
    on_delta: OnDelta<'_>,
) -> Result<AssistantMessage, Failure> {
    let (mut received, mut last_token) = (0, Instant::now());
    while !reader.draft.is_over {
        let pieces = reader.draft.pieces;
        let has_stopped = reader.draft.stop.is_some();
        let limit = match pieces {
            _ if has_stopped => TRAILER_TIMEOUT.min(retry.idle_timeout),
            0 => retry.first_token_timeout,
            _ => retry.idle_timeout,
        };
        let bytes = match timeout(limit, response.chunk()).await {
            Ok(Ok(Some(bytes))) => bytes,
            Ok(Ok(None)) => break,
            _ if has_stopped => break,
            Ok(Err(error)) => return Err(Failure::broken(&error)),
            Err(_) => return Err(silence(limit)),
        };
        received += bytes.len();
        if received > MAX_RESPONSE_BYTES {
            return Err(Failure::too_large("a stream of more than 256 MiB"));
        }
        record(&bytes);
        if let Err(failure) = reader.feed(&bytes, on_delta) {
            return Err(web_page(&response, reader).unwrap_or(failure));
        }
        if reader.draft.pieces > pieces {
            last_token = Instant::now();
        } else if has_stopped && last_token.elapsed() > limit {
            break;
        } else if last_token.elapsed() > limit.max(LONGEST_KEEP_ALIVE) {
            return Err(silence(last_token.elapsed()));
        }
    }
    if let Some(failure) = web_page(&response, reader) {
        return Err(failure);
    }
    let is_over = reader.draft.is_over;
    let reply = reader.finish(learned, on_delta)?;
    if is_over {
        release(response).await;
    }
    Ok(reply)
}

fn silence(length: Duration) -> Failure {
    Failure::unavailable(format!("timed out after {} of silence", spoken(length)))
}

/// The content type alone does not tell, since some servers give it to their streams.
fn web_page(response: &Response, reader: &Reader<'_>) -> Option<Failure> {
    let is_html = response.headers().get("content-type")?.as_bytes().starts_with(b"text/html");
    (is_html && !reader.has_events).then(|| Failure::not_an_api("it sent a web page"))
}

/// A connection is reused only once its body has been read to the end. That is waited for about
/// as long as a new connection would take, and then left to the background.
async fn release(mut response: Response) {
    let worth = Duration::from_millis(if http::is_loopback(response.url()) { 2 } else { 50 });
    let drain = async move { while let Ok(Some(_)) = response.chunk().await {} };
    let _ = timeout(worth, tokio::spawn(timeout(TRAILER_TIMEOUT, drain))).await;
}
