//! The peer's requests to the relay. They go through the proxy that the environment names.

use std::error::Error;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use prill_text::one_line;
use reqwest::header::{
    CONNECTION, CONTENT_TYPE, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use reqwest::{Certificate, RequestBuilder, Response, StatusCode, redirect};
use tokio::io::DuplexStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::carrier::{MAX_MESSAGE_BYTES, Pulse, carry};
use crate::wire::{self, MAX_NOTE_BYTES, Registration, Welcome};
use crate::{address, lines, locked};

const PATIENCE: Duration = Duration::from_secs(20);

pub(super) enum Setback {
    /// The token is no good, so no later attempt can succeed.
    Refused(String),
    Passing(String),
}

impl From<Setback> for String {
    fn from(setback: Setback) -> Self {
        let (Setback::Refused(cause) | Setback::Passing(cause)) = setback;
        cause
    }
}

pub(super) struct Client {
    http: reqwest::Client,
    base: String,
    token: Mutex<String>,
}

impl Client {
    pub fn new(url: &Url, ca_file: Option<&Path>, token: String) -> Result<Self, String> {
        // This fails only when a provider is installed already.
        let _ = crate::cryptography().install_default();
        // A redirect could take the token elsewhere, and an upgrade needs HTTP/1.1.
        let mut builder = reqwest::Client::builder().redirect(redirect::Policy::none()).http1_only();
        builder = builder.pool_max_idle_per_host(0);
        if address::is_local(url) {
            builder = builder.no_proxy();
        }
        if url.scheme() == "http" && address::is_local(url) {
            builder = builder.tls_certs_only([]);
        } else if let Some(path) = ca_file {
            builder = builder.tls_certs_only(authorities(path)?);
        }
        let http = builder.build().map_err(|error| {
            format!(
                "HTTPS could not be set up ({}); name the CA's file in CURL_CA_BUNDLE",
                root_cause(&error)
            )
        })?;
        Ok(Self { http, base: url.as_str().trim_end_matches('/').to_owned(), token: token.into() })
    }

    pub fn use_token(&self, token: String) {
        *locked(&self.token) = token;
    }

    pub async fn register(&self, registration: &Registration) -> Result<Welcome, String> {
        let body = serde_json::to_vec(registration).map_err(|error| error.to_string())?;
        let request = self.http.post(format!("{}{}", self.base, wire::REGISTER));
        let request = request.header(CONTENT_TYPE, "application/json").body(body);
        lines::parse(&read(self.send(request, StatusCode::OK).await?).await)
    }

    /// `resume` is for a chat.
    pub async fn dial(
        &self,
        path: &str,
        resume: Option<i64>,
        pulse: Pulse,
        cut: CancellationToken,
    ) -> Result<DuplexStream, Setback> {
        let key = generate_key();
        let mut request = (self.http.get(format!("{}{path}", self.base)))
            .header(CONNECTION, "Upgrade")
            .header(UPGRADE, "websocket")
            .header(SEC_WEBSOCKET_VERSION, "13")
            .header(SEC_WEBSOCKET_KEY, &key);
        if let Some(number) = resume {
            request = request.header(wire::RESUME_HEADER, number);
        }
        let response = self.send(request, StatusCode::SWITCHING_PROTOCOLS).await?;
        if response
            .headers()
            .get(SEC_WEBSOCKET_ACCEPT)
            .is_none_or(|it| *it != derive_accept_key(key.as_bytes()))
        {
            return Err(Setback::Passing("the answer was no WebSocket; check the proxy".to_owned()));
        }
        let upgraded = response.upgrade().await.map_err(|error| unreachable(&error))?;
        let config = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE_BYTES));
        Ok(carry(WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(config)).await, pulse, cut))
    }

    async fn send(&self, request: RequestBuilder, expected: StatusCode) -> Result<Response, Setback> {
        let request = request.bearer_auth(locked(&self.token).clone());
        let sent = tokio::time::timeout(PATIENCE, request.send()).await;
        let response = sent.map_err(|error| unreachable(&error))?.map_err(|error| unreachable(&error))?;
        let status = response.status();
        if status == expected {
            return Ok(response);
        }
        // A proxy's page of HTML is no sentence.
        let is_text =
            response.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/plain"));
        let cause = match one_line(&String::from_utf8_lossy(&read(response).await), 300) {
            said if is_text && !said.is_empty() => said,
            _ => format!("the relay's address answered {status}; check the URL, and that the relay runs"),
        };
        Err(if status == StatusCode::UNAUTHORIZED {
            Setback::Refused(cause)
        } else {
            Setback::Passing(cause)
        })
    }
}

async fn read(mut response: Response) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_NOTE_BYTES
        && let Ok(Ok(Some(chunk))) = tokio::time::timeout(PATIENCE, response.chunk()).await
    {
        bytes.extend_from_slice(&chunk);
    }
    bytes
}

fn authorities(path: &Path) -> Result<Vec<Certificate>, String> {
    let failed = |cause: &str| {
        format!("cannot read a certificate from {}{cause}; name the CA's PEM file", path.display())
    };
    let pem = crate::pem::read(path).map_err(|error| failed(&format!(" ({error})")))?;
    Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty()).ok_or_else(|| failed(""))
}

fn unreachable(error: &dyn Error) -> Setback {
    let cause = root_cause(error);
    let advice = match () {
        () if cause.contains("CaUsedAsEndEntity") => "give the relay a certificate with `CA:FALSE`",
        () if cause.contains("UnknownIssuer") => "for a private CA, name its file in CURL_CA_BUNDLE",
        () if cause.contains("certificate") => "check the name and the dates in the relay's certificate",
        () => "check the network, and that the relay runs",
    };
    Setback::Passing(format!("cannot reach the relay ({cause}); {advice}"))
}

fn root_cause(error: &dyn Error) -> String {
    let root = std::iter::successors(Some(error), |error| (*error).source()).last();
    one_line(&root.map(ToString::to_string).unwrap_or_default(), 200)
}
