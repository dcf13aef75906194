//! Shared clients, and requests with an endpoint's credentials on them.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderName, HeaderValue, LOCATION};
use reqwest::{Client, Method, Response, Url, redirect};
use serde_json::Value;

use crate::failure::{Failure, root_cause};
use crate::quirks::Host;
use crate::secrets::Secrets;
use crate::{Auth, Endpoint, ErrorKind, LlmError, WireKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;
const MAX_JSON_BYTES: usize = 32 << 20;
const MAX_ERROR_BYTES: usize = 256 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);

/// The shared client that suits `url`. It follows redirects only within one origin, so a key
/// never reaches another host, and it uses the environment's proxy except for loopback.
pub fn http_client(url: &str) -> Result<Client, LlmError> {
    client_for(&parse_url(url)?)
}

fn client_for(url: &Url) -> Result<Client, LlmError> {
    static CLIENTS: [[OnceLock<Result<Client, LlmError>>; 2]; 2] =
        [const { [const { OnceLock::new() }; 2] }; 2];
    let is_direct = is_loopback(url);
    let needs_certificates = url.scheme() == "https" || (!is_direct && proxy_speaks_tls());
    let slot = &CLIENTS[usize::from(is_direct)][usize::from(needs_certificates)];
    slot.get_or_init(|| build_client(is_direct, needs_certificates)).clone()
}

fn proxy_speaks_tls() -> bool {
    ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
        .iter()
        .any(|name| std::env::var(name).is_ok_and(|proxy| proxy.starts_with("https:")))
}

fn build_client(is_direct: bool, needs_certificates: bool) -> Result<Client, LlmError> {
    // This fails only when a provider is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let same_origin = redirect::Policy::custom(|attempt| {
        let is_same = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        if is_same && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    let mut builder = Client::builder()
        .user_agent(concat!("prill/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // Otherwise a retry would be sent down the same dead connection.
        .http2_keep_alive_interval(PING_INTERVAL)
        .redirect(same_origin);
    if is_direct {
        builder = builder.no_proxy();
    }
    if !needs_certificates {
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| LlmError {
        kind: ErrorKind::Unreachable,
        message: format!(
            "HTTPS could not be set up ({}); install the system's CA certificates or set SSL_CERT_FILE.",
            root_cause(&error)
        ),
    })
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

pub(crate) fn parse_url(text: &str) -> Result<Url, LlmError> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        // What precedes an `@` or follows a `?` may be a key.
        let shown = text.split('?').next().and_then(|text| text.rsplit('@').next()).unwrap_or_default();
        let message = format!("`{shown}` is not a URL; give one that starts with http:// or https://.");
        LlmError { kind: ErrorKind::Rejected, message }
    })
}

/// One GET, or a POST when there is a body, with the endpoint's credentials and no retries.
pub async fn fetch_json(
    endpoint: &Endpoint,
    url: &str,
    body: Option<&Value>,
    timeout: Duration,
) -> Result<Value, LlmError> {
    let versioned = endpoint.recovery.versioned_url.as_ref().zip(url.strip_prefix(&endpoint.base_url));
    let versioned = versioned.map(|(base, path)| parse_url(&format!("{base}{path}"))).transpose()?;
    let url = parse_url(url)?;
    let mut secrets = Secrets::of(endpoint);
    let exchange = async {
        match (fetch_once(endpoint, url.clone(), body, &mut secrets).await, versioned) {
            (Err(failure), Some(url)) if failure.is_lost() => {
                fetch_once(endpoint, url, body, &mut secrets).await
            }
            (outcome, _) => outcome,
        }
    };
    let outcome = tokio::time::timeout(timeout, exchange).await.unwrap_or_else(|_| {
        Err(Failure::transient(ErrorKind::Unreachable, format!("no answer in {timeout:?}")))
    });
    outcome.map_err(|failure| failure.into_error(endpoint, &url, &secrets))
}

async fn fetch_once(
    endpoint: &Endpoint,
    url: Url,
    body: Option<&Value>,
    secrets: &mut Secrets,
) -> Result<Value, Failure> {
    let body = body.map(|body| body.to_string().into_bytes());
    let request = prepare(endpoint, url, body, &[], secrets).await?;
    let mut response = send(request).await?;
    if !response.status().is_success() {
        return Err(read_refusal(response).await.0);
    }
    let mut bytes = Vec::new();
    read_into(&mut bytes, &mut response, MAX_JSON_BYTES).await.map_err(|error| Failure::broken(&error))?;
    if bytes.len() > MAX_JSON_BYTES {
        return Err(Failure::too_large("an answer of more than 32 MiB"));
    }
    crate::frames::parse(&bytes)?.map_err(|_| Failure::not_an_api("the answer is not JSON"))
}

pub(crate) async fn prepare(
    endpoint: &Endpoint,
    url: Url,
    body: Option<Vec<u8>>,
    wire_headers: &[(&str, String)],
    secrets: &mut Secrets,
) -> Result<reqwest::Request, Failure> {
    let method = if body.is_some() { Method::POST } else { Method::GET };
    // The builder turns a user and password in the URL into a header.
    let mut request =
        client_for(&url)?.request(method, url).build().map_err(|error| Failure::broken(&error))?;
    if let Some(body) = body {
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        *request.body_mut() = Some(body.into());
    }
    if endpoint.wire == WireKind::Messages {
        request.headers_mut().insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    for (name, value) in wire_headers {
        set_header(&mut request, name, value, false)?;
    }
    if let Auth::Key(key) = &endpoint.auth {
        let key = key.expose().trim();
        let set = match key_header(endpoint) {
            Some(name) => set_header(&mut request, name, key, true),
            None => set_header(&mut request, "authorization", &format!("Bearer {key}"), true),
        };
        set.map_err(|_| Failure::permanent(ErrorKind::Auth, "the key holds a character that no key has"))?;
    }
    for (name, value) in &endpoint.headers {
        set_header(&mut request, name, value.expose().trim(), true)?;
    }
    if let Auth::Signed(signer) = &endpoint.auth {
        signer.sign(&mut request).await?;
    }
    secrets.learn(&request);
    Ok(request)
}

/// The header that takes the bare key, where it is not a bearer token.
pub(crate) fn key_header(endpoint: &Endpoint) -> Option<&'static str> {
    match endpoint.wire {
        _ if endpoint.key_is_bearer => None,
        WireKind::Messages => Some("x-api-key"),
        WireKind::Gemini => Some("x-goog-api-key"),
        _ => Host::named(&endpoint.host).key_header.as_deref(),
    }
}

fn set_header(
    request: &mut reqwest::Request,
    name: &str,
    value: &str,
    is_secret: bool,
) -> Result<(), LlmError> {
    let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::from_str(value)) else {
        let message =
            format!("The header `{name}` holds a character that HTTP forbids; correct it in the settings.");
        return Err(LlmError { kind: ErrorKind::Rejected, message });
    };
    value.set_sensitive(is_secret);
    request.headers_mut().insert(header, value);
    Ok(())
}

pub(crate) async fn send(request: reqwest::Request) -> Result<Response, Failure> {
    client_for(request.url())?.execute(request).await.map_err(|error| Failure::broken(&error))
}

/// What an unsuccessful response means, and its body.
pub(crate) async fn read_refusal(mut response: Response) -> (Failure, Vec<u8>) {
    let mut body = Vec::new();
    // The status says enough when the body breaks or stalls.
    let _ =
        tokio::time::timeout(ERROR_BODY_TIMEOUT, read_into(&mut body, &mut response, MAX_ERROR_BYTES)).await;
    let target = response.headers().get(LOCATION).and_then(|target| target.to_str().ok());
    let failure = match target.filter(|_| response.status().is_redirection()) {
        Some(target) => Failure::not_an_api(format!("it redirects to {target}")),
        None => Failure::from_response(response.status().as_u16(), response.headers(), &body),
    };
    (failure, body)
}

async fn read_into(bytes: &mut Vec<u8>, response: &mut Response, limit: usize) -> reqwest::Result<()> {
    while bytes.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_known_in_every_spelling() {
        let check = |host: &str| is_loopback(&parse_url(&format!("http://{host}:1/v1")).unwrap());
        for host in ["LocalHost", "a.localhost", "127.0.0.2", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"] {
            assert!(check(host), "{host}");
        }
        for host in ["localhost.example.com", "127.0.0.1.example.com", "192.0.2.1"] {
            assert!(!check(host), "{host}");
        }
    }

    #[test]
    fn a_bad_url_is_shown_without_its_credentials() {
        assert_eq!(
            parse_url("me:hunter2@box:8080/v1?key=abc").unwrap_err().message,
            "`box:8080/v1` is not a URL; give one that starts with http:// or https://."
        );
    }
}
