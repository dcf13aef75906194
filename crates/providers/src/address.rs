//! A URL as people write it, turned into the base that a wire adds its path to.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use prill_config::Environment;
use prill_llm::WireKind;
use prill_protocol::Secret;
use reqwest::Url;

use crate::ProviderError;
use crate::provider::Provider;

const MAX_URL_BYTES: usize = 4096;
const ENDPOINTS: [(&str, WireKind); 5] = [
    ("/chat/completions", WireKind::Chat),
    ("/responses", WireKind::Responses),
    ("/messages", WireKind::Messages),
    ("/api/chat", WireKind::Ollama),
    ("/api/generate", WireKind::Ollama),
];
/// Endpoints whose path names the model: what starts that part, and a word in it.
const MODEL_ENDPOINTS: [(&str, &str, WireKind); 3] = [
    ("/models/", "enerateContent", WireKind::Gemini),
    ("/models/", "awPredict", WireKind::VertexMessages),
    ("/model/", "/converse", WireKind::Converse),
];
const PRIVATE_DOMAINS: [&str; 6] = [".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Address {
    /// `scheme://host:port`
    pub origin: String,
    pub host: String,
    /// Without a trailing slash or an endpoint's own part.
    pub path: String,
    /// With its `?`, or empty.
    pub query: String,
    /// The wire whose endpoint the URL named in full. The path is then exact.
    pub endpoint: Option<WireKind>,
    /// The `Authorization` header for a `user:password@` in the URL.
    pub login: Option<Secret>,
    /// The setting or variable that gave it.
    pub from: String,
}

impl Address {
    /// `usual_port` is for a bare host name. Errors do not repeat the text, which may hold a secret.
    pub fn parse(text: &str, from: &str, usual_port: Option<u16>) -> Result<Self, ProviderError> {
        let bad = |problem| ProviderError::BadUrl { from: from.to_owned(), problem };
        let text = text.trim();
        let has_scheme = text.contains("://");
        let is_mistyped =
            !has_scheme && ["/", "http:", "https:", "http/", "https/"].iter().any(|s| text.starts_with(s));
        if text.len() > MAX_URL_BYTES {
            return Err(bad("is over 4,096 bytes"));
        }
        if is_mistyped || text.contains(char::is_whitespace) {
            return Err(bad("is not a URL"));
        }
        let whole = match text {
            _ if has_scheme => text.to_owned(),
            _ if text.starts_with(':') => format!("http://127.0.0.1{text}"),
            _ => format!("http://{text}"),
        };
        let url = Url::parse(&whole).map_err(|_| bad("is not a URL"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("is neither http nor https"));
        }
        // A server's listening address, as OLLAMA_HOST often holds.
        let host = match url.host_str().unwrap_or_default() {
            "0.0.0.0" => "127.0.0.1",
            "[::]" => "[::1]",
            host => host,
        };
        let names_port_80 = text.split('/').next().is_some_and(|authority| authority.ends_with(":80"));
        let (scheme, port) = match url.port() {
            port if has_scheme || names_port_80 => (url.scheme(), port),
            Some(443) => ("https", None),
            None if usual_port.is_some() => ("http", usual_port),
            port if is_private(host) || usual_port.is_some() => ("http", port),
            port => ("https", port),
        };
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let (path, endpoint) = without_endpoint(url.path().trim_end_matches('/'));
        let query =
            url.query().unwrap_or_default().split('&').filter(|pair| !matches!(*pair, "" | "alt=sse"));
        let query = query.collect::<Vec<_>>().join("&");
        Ok(Self {
            origin: format!("{scheme}://{host}{port}"),
            host: host.to_owned(),
            path: path.to_owned(),
            query: if query.is_empty() { query } else { format!("?{query}") },
            endpoint,
            login: login(&url),
            from: from.to_owned(),
        })
    }

    /// One of a provider's own URLs, with its `${VARIABLES}` filled in.
    pub fn from_template(
        template: &str,
        provider: &Provider,
        env: &Environment,
    ) -> Result<Self, ProviderError> {
        let (mut url, mut from) = (template.to_owned(), format!("the URL of {}", provider.title));
        if let Some((before, rest)) = template.split_once("${")
            && let Some((names, after)) = rest.split_once('}')
        {
            let (name, value) = first_set(env, names.split('|')).ok_or_else(|| ProviderError::Missing {
                provider: provider.title.clone(),
                what: "a URL",
                variable: format!(
                    "{} or {}_BASE_URL",
                    names.split('|').next().unwrap_or(names),
                    provider.prefix()
                ),
            })?;
            let is_whole_url = value.contains("://") && after.starts_with('/');
            url = format!("{}{}{after}", if is_whole_url { "" } else { before }, value.trim_end_matches('/'));
            from = name.to_owned();
        }
        Self::parse(&url, &from, None)
    }

    /// On this machine or a private network.
    pub fn is_private(&self) -> bool {
        is_private(&self.host)
    }

    /// For messages: a query may hold a key.
    pub fn shown(&self) -> String {
        format!("{}{}", self.origin, self.path)
    }

    /// What `wire` adds its path to. A path that the user gave is kept, and only its missing
    /// version is supplied.
    pub fn base(&self, wire: WireKind) -> String {
        let path = &self.path;
        let is_exact = self.endpoint == Some(wire) || path.split('/').any(is_version);
        let path = match wire {
            WireKind::Ollama | WireKind::Converse => self.root_path().to_owned(),
            _ if is_exact => path.clone(),
            WireKind::Gemini => format!("{path}/v1beta"),
            WireKind::Messages => format!("{path}/v1"),
            _ if path.is_empty() => "/v1".to_owned(),
            _ => path.clone(),
        };
        format!("{}{path}{}", self.origin, self.query)
    }

    /// The same with `/v1`, where the path leaves open whether that is missing.
    pub fn with_version(&self) -> Option<Self> {
        let is_open =
            self.endpoint.is_none() && !self.path.is_empty() && !self.path.split('/').any(is_version);
        is_open.then(|| Self { path: format!("{}/v1", self.path), ..self.clone() })
    }

    /// A path of a local server's own API, which lies beside `/v1`.
    pub fn beside_v1(&self, path: &str) -> String {
        format!("{}{}{path}{}", self.origin, self.root_path(), self.query)
    }

    fn root_path(&self) -> &str {
        self.path.strip_suffix("/v1").or_else(|| self.path.strip_suffix("/api")).unwrap_or(&self.path)
    }
}

/// `base` with `path` put before its query.
pub(crate) fn join(base: &str, path: &str) -> String {
    match base.split_once('?') {
        Some((base, query)) => format!("{base}{path}?{query}"),
        None => format!("{base}{path}"),
    }
}

/// Encoded as RFC 3986 has it, which is also what a signed request needs.
pub(crate) fn with_query(url: &str, name: &str, value: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let separator = if url.contains('?') { '&' } else { '?' };
    format!("{url}{separator}{name}={}", utf8_percent_encode(value, RESERVED))
}

pub(crate) fn first_set<N: AsRef<str>>(
    env: &Environment,
    names: impl IntoIterator<Item = N>,
) -> Option<(N, &str)> {
    names.into_iter().find_map(|name| env.get(name.as_ref()).map(|value| (name, value)))
}

fn without_endpoint(path: &str) -> (&str, Option<WireKind>) {
    let fixed = ENDPOINTS.iter().find_map(|(end, wire)| Some((path.strip_suffix(end)?, Some(*wire))));
    let with_model = || {
        MODEL_ENDPOINTS.iter().find_map(|(start, word, wire)| {
            let (base, rest) = path.rsplit_once(start)?;
            rest.contains(word).then_some((base, Some(*wire)))
        })
    };
    let listing = || path.strip_suffix("/models").filter(|base| base.split('/').any(is_version));
    fixed.or_else(with_model).unwrap_or_else(|| (listing().unwrap_or(path), None))
}

fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

fn login(url: &Url) -> Option<Secret> {
    (!url.username().is_empty() || url.password().is_some()).then(|| {
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        Secret::new(format!(
            "Basic {}",
            BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>())
        ))
    })
}

fn is_private(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => {
            let is_carrier_grade = matches!(address.octets(), [100, 64..128, ..]);
            address.is_loopback() || address.is_private() || is_carrier_grade
        }
        Ok(IpAddr::V6(address)) => address.is_loopback() || address.is_unique_local(),
        Err(_) => !host.contains('.') || PRIVATE_DOMAINS.iter().any(|domain| host.ends_with(domain)),
    }
}

#[cfg(test)]
mod tests {
    use WireKind::{Chat, Converse, Gemini, Messages, Ollama};

    use super::*;

    fn parse(text: &str) -> Result<Address, ProviderError> {
        Address::parse(text, "X_BASE_URL", None)
    }

    #[test]
    fn every_spelling_gives_the_same_base() {
        let cases = [
            (
                Chat,
                "http://localhost:81/v1",
                "localhost:81 localhost:81/ http://localhost:81/v1/ HTTP://LocalHost:81",
            ),
            (Chat, "http://localhost:81/v1", "localhost:81/v1/chat/completions/ localhost:81/v1/models"),
            (Chat, "http://127.0.0.1:81/v1", ":81 0.0.0.0:81"),
            (Chat, "https://a.example/v1", "a.example a.example:443/v1 https://a.example/v1/responses"),
            (Chat, "http://a.example/v1", "a.example:80"),
            (Chat, "https://a.example", "a.example/chat/completions"),
            (Chat, "https://a.example/llm?v=1", "a.example/llm/?v=1 a.example/llm/chat/completions?v=1"),
            (Chat, "http://[::1]:81/v1", "[::1]:81 http://[::]:81"),
            (Messages, "https://a.example/claude/v1", "a.example/claude a.example/claude/v1/messages"),
            (
                Ollama,
                "http://gpu:81",
                "gpu:81 gpu:81/v1 gpu:81/api gpu:81/api/chat gpu:81/v1/chat/completions",
            ),
            (
                Gemini,
                "https://a.example/v1beta",
                "a.example a.example/v1beta/models/g:streamGenerateContent?alt=sse",
            ),
            (Converse, "https://a.example", "a.example/ a.example/v1 a.example/model/m:0/converse-stream"),
        ];
        for (wire, base, spellings) in cases {
            for spelling in spellings.split(' ') {
                assert_eq!(parse(spelling).unwrap().base(wire), base, "{spelling}");
            }
        }
    }

    #[test]
    fn a_bare_host_gets_the_servers_usual_port() {
        let origin = |text| Address::parse(text, "OLLAMA_HOST", Some(11434)).unwrap().origin;
        assert_eq!(
            ["0.0.0.0", "gpu.example", "gpu.example:81", "https://gpu.example"].map(origin),
            [
                "http://127.0.0.1:11434",
                "http://gpu.example:11434",
                "http://gpu.example:81",
                "https://gpu.example"
            ]
        );
    }

    #[test]
    fn a_bad_url_is_not_repeated() {
        for text in ["", "http://", "a b", "http:/a", "http//a", "/v1", "a:99999", "http://u:secret@"] {
            let expected = ProviderError::BadUrl { from: "X_BASE_URL".into(), problem: "is not a URL" };
            assert_eq!(parse(text), Err(expected), "{text}");
        }
        assert!(matches!(
            parse("ftp://a"),
            Err(ProviderError::BadUrl { problem: "is neither http nor https", .. })
        ));
    }

    #[test]
    fn a_login_moves_into_a_header() {
        let address = parse("https://me:p%40ss@a.example").unwrap();
        assert_eq!(address.base(Chat), "https://a.example/v1");
        assert_eq!(address.login, Some(Secret::new("Basic bWU6cEBzcw==")));
    }

    #[test]
    fn private_hosts_are_told_from_public_ones() {
        let private = ["localhost", "gpu", "mac.local", "10.1.2.3", "172.16.0.1", "100.64.0.1", "[fd00::1]"];
        let public = ["a.example", "localhost.example", "172.32.0.1", "100.128.0.1", "[2001:db8::1]"];
        assert_eq!((private.map(is_private), public.map(is_private)), ([true; 7], [false; 5]));
    }
}
