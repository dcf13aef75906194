//! Who may ask: every request passes [`check`].
//!
//! The API takes only the token, in a header. A browser sends a host's cookies to all of its ports,
//! so the cookie is another secret, and opens nothing but the page's own files.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;

use crate::assets;
use crate::refusal::Refusal;

const ENTRANCE: &str = "/enter";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types chart";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) struct Guard {
    port: u16,
    token: String,
    cookie: String,
    ticket: String,
    ticket_is_used: AtomicBool,
}

impl Guard {
    pub fn new(port: u16) -> Self {
        let secret = || uuid::Uuid::new_v4().simple().to_string();
        let cookie = format!("prill-{port}={}", secret());
        Self { port, token: secret(), cookie, ticket: secret(), ticket_is_used: AtomicBool::new(false) }
    }

    pub fn link(&self) -> String {
        self.link_with(&self.token)
    }

    pub fn single_use_link(&self) -> String {
        self.link_with(&self.ticket)
    }

    fn link_with(&self, key: &str) -> String {
        format!("http://127.0.0.1:{}{ENTRANCE}?key={key}", self.port)
    }

    /// Any other name may be a stranger's domain that resolves to this machine.
    fn is_own_host(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && port == self.port.to_string()
    }

    fn is_from_here(&self, request: &Request) -> bool {
        let headers = request.headers();
        let Some(host) = text(headers, header::HOST).filter(|host| self.is_own_host(host)) else {
            return false;
        };
        headers.get_all(header::ORIGIN).iter().all(|origin| *origin == format!("http://{host}"))
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let given = text(headers, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        given.is_some_and(|given| is_same(given, &self.token))
    }

    /// Read as bytes, since other programs on this host leave cookies of any kind.
    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let lines = headers.get_all(header::COOKIE).into_iter();
        let mut cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        cookies.any(|cookie| cookie.trim_ascii().ct_eq(self.cookie.as_bytes()).into())
    }

    /// The token goes on in the fragment, which no request carries, and the page removes it from there.
    fn enter(&self, query: Option<&str>) -> Response {
        let key = query.and_then(|query| query.strip_prefix("key=")).unwrap_or_default();
        let is_let_in = is_same(key, &self.token)
            || is_same(key, &self.ticket) && !self.ticket_is_used.swap(true, Ordering::SeqCst);
        if !is_let_in {
            return assets::locked();
        }
        let cookie = [(header::SET_COOKIE, format!("{}; Path=/; HttpOnly; SameSite=Lax", self.cookie))];
        (cookie, Redirect::to(&format!("/#token={}", self.token))).into_response()
    }
}

pub(crate) async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (path, headers) = (request.uri().path(), request.headers());
    let is_api = path.starts_with("/api/");
    let mut response = if !guard.is_from_here(&request) {
        let message = "The dashboard answers only its own page; open the link that `prill bench` printed.";
        Refusal::new(StatusCode::FORBIDDEN, message).into_response()
    } else if path == ENTRANCE && request.method() == Method::GET {
        guard.enter(request.uri().query())
    } else if guard.has_token(headers) || !is_api && guard.has_cookie(headers) {
        next.run(request).await
    } else if is_api {
        let message = "This page's pass is out of date; open the link that `prill bench` printed.";
        Refusal::new(StatusCode::UNAUTHORIZED, message).into_response()
    } else {
        assets::locked()
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn is_same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}
