//! One request, and its body within limits. Errors are a cause in words, with no full stop.

use std::error::Error;
use std::io::Read;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use prill_text::one_line;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderName};
use reqwest::{Client, Proxy, RequestBuilder, Response, redirect};
use url::Url;

use crate::proxy;

const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; prill/", env!("CARGO_PKG_VERSION"), ")");

/// The time that is left for the network. Waiting for the user takes none of it.
pub struct Allowance {
    seconds: f64,
    left: Duration,
}

impl Allowance {
    pub fn new(seconds: f64) -> Self {
        Self { seconds, left: Duration::try_from_secs_f64(seconds).unwrap_or_default() }
    }

    pub async fn spend<T>(&mut self, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        let started = Instant::now();
        let done = tokio::time::timeout(self.left, work).await;
        self.left = self.left.saturating_sub(started.elapsed());
        done.unwrap_or_else(|_| {
            Err(format!("it took over {} s, the limit in `web.timeout_seconds`", self.seconds))
        })
    }
}

pub struct Route {
    pub proxy: Option<Url>,
    /// If there are any, only these are connected to: a second look-up could give another answer.
    pub addresses: Vec<IpAddr>,
}

impl Route {
    /// Follows no redirect.
    pub async fn send(
        &self,
        url: &Url,
        request: impl FnOnce(&Client) -> RequestBuilder,
    ) -> Result<Response, String> {
        let sent = request(&self.client(url)?).header(ACCEPT_ENCODING, "gzip").send().await;
        sent.map_err(|error| match &self.proxy {
            Some(proxy) => format!("{}, through the proxy {}", cause(error), proxy::shown(proxy)),
            None => cause(error),
        })
    }

    fn client(&self, url: &Url) -> Result<Client, String> {
        // This fails only when a provider is installed already.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder =
            Client::builder().user_agent(USER_AGENT).redirect(redirect::Policy::none()).no_proxy();
        if let Some(proxy) = &self.proxy {
            builder = builder.proxy(Proxy::all(proxy.clone()).map_err(cause)?);
        }
        if !self.addresses.is_empty() {
            let addresses: Vec<_> = self.addresses.iter().map(|it| SocketAddr::new(*it, 0)).collect();
            builder = builder.resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
        }
        if !self.proxy.iter().chain([url]).any(|url| url.scheme() == "https") {
            builder = builder.tls_certs_only([]);
        }
        let advice = "the user must install the system's CA certificates or set SSL_CERT_FILE";
        builder.build().map_err(|error| format!("HTTPS could not be set up ({}); {advice}", cause(error)))
    }
}

fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn Error), |it| (*it).source()).last();
    one_line(&root.map(ToString::to_string).unwrap_or_default(), 200)
}

pub fn header(response: &Response, name: HeaderName) -> String {
    let bytes = response.headers().get(name).map(|value| value.as_bytes()).unwrap_or_default();
    String::from_utf8_lossy(bytes).trim().to_owned()
}

pub struct Body {
    pub bytes: Vec<u8>,
    /// Why these are not all of them.
    pub cut: Option<String>,
}

impl Body {
    pub async fn read(mut response: Response, max_bytes: usize) -> Result<Self, String> {
        let mut body = Self { bytes: Vec::new(), cut: None };
        while body.bytes.len() <= max_bytes {
            match response.chunk().await {
                Ok(Some(chunk)) => body.bytes.extend_from_slice(&chunk),
                Ok(None) => break,
                Err(error) if body.bytes.is_empty() => return Err(cause(error)),
                Err(_) => {
                    body.cut = Some("the connection broke".to_owned());
                    break;
                }
            }
        }
        body.cut_to(max_bytes).unpacked(&header(&response, CONTENT_ENCODING).to_lowercase(), max_bytes)
    }

    fn cut_to(mut self, max_bytes: usize) -> Self {
        if self.bytes.len() > max_bytes {
            self.bytes.truncate(max_bytes);
            let limit = prill_text::byte_size(max_bytes as u64);
            self.cut = Some(format!("it is over {limit}, the limit in `web.max_bytes`"));
        }
        self
    }

    fn unpacked(self, encoding: &str, max_bytes: usize) -> Result<Self, String> {
        let packed = self.bytes.as_slice();
        let reader: Box<dyn Read> = match encoding {
            _ if packed.is_empty() => Box::new(packed),
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(packed)),
            // Servers send this both with zlib's header and without.
            "deflate" if packed[0] & 0x0f == 8 => Box::new(ZlibDecoder::new(packed)),
            "deflate" => Box::new(DeflateDecoder::new(packed)),
            "br" | "zstd" | "compress" => {
                return Err(format!("it came as `{encoding}`, and prill reads only gzip and deflate"));
            }
            _ => Box::new(packed),
        };
        let mut bytes = Vec::new();
        let damage = reader.take(max_bytes as u64 + 1).read_to_end(&mut bytes).err();
        match damage.map(|_| format!("its {encoding} data is damaged")) {
            Some(damage) if bytes.is_empty() => Err(damage),
            damage => Ok(Self { bytes, cut: self.cut.or(damage) }.cut_to(max_bytes)),
        }
    }
}
