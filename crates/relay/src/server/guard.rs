//! Who may ask: the `Host` and `Origin` of every request, the secret, and the limit on failures.

use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Instant;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use prill_protocol::Level;
use prill_text::one_line;
use subtle::ConstantTimeEq;
use url::Host;

use super::News;
use super::attempts::{Attempts, WINDOW};
use super::plan::Plan;
use crate::{address, locked, token};

const SECRET_HEADER: &str = "x-rc-bootstrap-secret";

pub(super) struct Refusal(pub StatusCode, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let wait = [(header::RETRY_AFTER, WINDOW.as_secs().to_string())];
        (self.0, (self.0 == StatusCode::TOO_MANY_REQUESTS).then_some(wait), self.1 + "\n").into_response()
    }
}

pub(super) struct Guard {
    secret_digest: String,
    public_host: Option<Host>,
    is_on_loopback: bool,
    attempts: Mutex<Attempts>,
    /// Apart from `attempts`, so that a page in the user's browser cannot use those up.
    strangers: Mutex<Attempts>,
    news: News,
}

impl Guard {
    pub fn new(plan: &Plan, news: News) -> Self {
        Self {
            secret_digest: token::digest(&[plan.secret.as_bytes()]),
            public_host: plan.public_url.as_ref().and_then(|url| Some(url.host()?.to_owned())),
            is_on_loopback: plan.address.ip().is_loopback(),
            attempts: Mutex::default(),
            strangers: Mutex::default(),
            news,
        }
    }

    pub fn check_place(&self, from: IpAddr, headers: &HeaderMap) -> Result<(), Refusal> {
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let is_from_a_page = headers.contains_key(header::ORIGIN)
            || headers.get("sec-fetch-site").is_some_and(|site| site != "none");
        let cause = if is_from_a_page {
            "the relay answers no web page; use the bootstrap line in a terminal".to_owned()
        } else if !self.is_own_host(host) {
            let host = one_line(host, 100);
            format!("`{host}` is not a name of this relay; if it should be, set `remote_exec.public_url`")
        } else {
            return Ok(());
        };
        let mut strangers = locked(&self.strangers);
        if !strangers.is_blocked(from, Instant::now()) {
            self.count(&mut strangers, from, &cause);
        }
        Err(Refusal(StatusCode::FORBIDDEN, cause))
    }

    /// Any other name may be a stranger's domain that resolves to this machine. The port can be a tunnel's.
    fn is_own_host(&self, text: &str) -> bool {
        let authority = text.parse::<Authority>().ok().filter(|_| !text.contains('@'));
        authority.and_then(|authority| Host::parse(authority.host()).ok()).is_some_and(|host| {
            address::is_loopback(&host)
                || self.public_host.as_ref() == Some(&host)
                || !self.is_on_loopback && !matches!(host, Host::Domain(_))
        })
    }

    /// A blocked address is refused even with the right secret, or it could go on guessing.
    pub fn check_secret(&self, from: IpAddr, headers: &HeaderMap) -> Result<(), Refusal> {
        let given = headers.get(SECRET_HEADER).map_or(&[][..], |secret| secret.as_bytes());
        // Digests have one length, so the secret's does not show either.
        let is_right = token::digest(&[given]).as_bytes().ct_eq(self.secret_digest.as_bytes());
        let mut attempts = locked(&self.attempts);
        refuse_if_blocked(&mut attempts, from)?;
        if is_right.into() {
            return Ok(());
        }
        let cause = "the secret is wrong; use the host's `remote_exec.bootstrap_access_secret`";
        self.count(&mut attempts, from, cause);
        Err(Refusal(StatusCode::FORBIDDEN, cause.to_owned()))
    }

    /// A good token always passes. It cannot be guessed, and behind a proxy all share one address.
    pub fn check_token<T>(
        &self,
        from: IpAddr,
        headers: &HeaderMap,
        fault: &str,
        find: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Refusal> {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        if let Some(found) = given.and_then(|value| value.strip_prefix("Bearer ")).and_then(find) {
            return Ok(found);
        }
        let mut attempts = locked(&self.attempts);
        refuse_if_blocked(&mut attempts, from)?;
        let cause = format!("{fault}; run the bootstrap line again");
        self.count(&mut attempts, from, &cause);
        Err(Refusal(StatusCode::UNAUTHORIZED, cause))
    }

    /// `curl -f` shows only the status, so the cause goes to the host's user too.
    fn count(&self, attempts: &mut Attempts, from: IpAddr, cause: &str) {
        attempts.fail(from, Instant::now());
        self.news.tell(Level::Warning, format!("refused {from}: {cause}"));
    }
}

fn refuse_if_blocked(attempts: &mut Attempts, from: IpAddr) -> Result<(), Refusal> {
    if attempts.is_blocked(from, Instant::now()) {
        let cause = "too many attempts from this address have failed; try again in a minute";
        return Err(Refusal(StatusCode::TOO_MANY_REQUESTS, cause.to_owned()));
    }
    Ok(())
}
