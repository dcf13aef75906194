use prill_protocol::Secret;
use reqwest::Url;

use crate::{Auth, Endpoint};

/// Anything shorter is a placeholder, and masking it would garble ordinary words.
const SHORTEST_KEY: usize = 5;
const SHORTEST_HEADER: usize = 8;

/// The strings that must not reach an error message or the trace.
#[derive(Default, Clone)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(endpoint: &Endpoint) -> Self {
        let mut secrets = Self::default();
        secrets.add_key(&endpoint.auth);
        for (_, value) in &endpoint.headers {
            secrets.add_header(value.expose());
        }
        if let Ok(url) = Url::parse(&endpoint.base_url) {
            secrets.add(url.password().unwrap_or_default(), SHORTEST_KEY);
            for (name, value) in url.query_pairs() {
                if name != "api-version" {
                    secrets.add(&value, SHORTEST_HEADER);
                }
            }
        }
        secrets
    }

    pub fn add_key(&mut self, auth: &Auth) {
        if let Auth::Key(key) = auth {
            self.add(key.expose().trim(), SHORTEST_KEY);
        }
    }

    /// Adds what a signer put on a request.
    pub fn learn(&mut self, request: &reqwest::Request) {
        for value in request.headers().values().filter(|value| value.is_sensitive()) {
            self.add_header(value.to_str().unwrap_or_default());
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, Secret::MASK))
    }

    /// The last word, since a scheme such as `Bearer` may come first.
    fn add_header(&mut self, value: &str) {
        self.add(value.split_whitespace().last().unwrap_or_default(), SHORTEST_HEADER);
    }

    fn add(&mut self, secret: &str, shortest: usize) {
        if secret.len() >= shortest {
            // Some JSON encoders escape slashes.
            self.0.extend([secret.to_owned(), secret.replace('/', "\\/")]);
            self.0.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
            self.0.dedup();
        }
    }
}
