//! Google Vertex AI: Gemini, Claude, and the open models that it hosts.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use prill_config::{Config, Environment};
use prill_llm::{Auth, LlmError, Renewer, Signer, WireKind};
use prill_protocol::Secret;
use reqwest::header::AUTHORIZATION;
use tokio::sync::Mutex;

use super::{auth_error, label, sensitive};
use crate::ProviderError;
use crate::address::{Address, first_set};
use crate::key::{Access, Key, KeyReader, KeyValue};
use crate::site::Site;

const PROJECT_VARIABLES: [&str; 4] =
    ["GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"];
const LOCATION_VARIABLES: [&str; 3] = ["GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"];
const API_KEY_VARIABLE: &str = "VERTEX_API_KEY";
const DEFAULT_CREDENTIALS: &str = "gcloud auth application-default print-access-token";
/// A token lasts an hour, but gcloud may hand out one that is near its end.
const TOKEN_LIFE: Duration = Duration::from_secs(180);

pub(crate) fn address(env: &Environment) -> Result<Address, ProviderError> {
    let (from, project) = first_set(env, PROJECT_VARIABLES).ok_or_else(|| ProviderError::Missing {
        provider: "Google Vertex AI".to_owned(),
        what: "a project",
        variable: PROJECT_VARIABLES[1].to_owned(),
    })?;
    let location = label(env, &LOCATION_VARIABLES)?.unwrap_or("global");
    let host = match location {
        "global" => "aiplatform".to_owned(),
        "us" | "eu" => format!("aiplatform.{location}.rep"),
        region => format!("{region}-aiplatform"),
    };
    Address::parse(
        &format!("https://{host}.googleapis.com/v1/projects/{project}/locations/{location}"),
        from,
        None,
    )
}

/// Each publisher has its own path below the location, and its own wire.
pub(crate) fn route(site: &mut Site, id: &str, env: &Environment) {
    let (path, wire) = match id {
        _ if id.starts_with("claude") => ("/publishers/anthropic", WireKind::VertexMessages),
        _ if id.contains('/') || site.endpoint.wire == WireKind::Chat => {
            ("/endpoints/openapi", WireKind::Chat)
        }
        _ => ("/publishers/google", WireKind::Gemini),
    };
    let given = &site.address.path;
    let mut location = ["/publishers/", "/endpoints/"]
        .iter()
        .find_map(|part| given.split_once(part))
        .map_or(&**given, |(before, _)| before);
    let own = address(env).map(|own| own.path).unwrap_or_default();
    if matches!(location, "" | "/v1") && !own.is_empty() {
        location = &own;
    }
    site.address.path = format!("{location}{path}");
    site.address.endpoint = Some(wire);
    site.speak(wire);
}

/// A bearer token, unless it is an API key, which the wire sends in its own way.
pub(super) fn access(config: &Config, key: Option<&Key>) -> Option<Access> {
    let key = key.cloned().unwrap_or_else(|| Key {
        from: format!("`{DEFAULT_CREDENTIALS}`"),
        value: KeyValue::Command(Secret::new(DEFAULT_CREDENTIALS)),
    });
    let (from, is_command) = (key.from.clone(), key.is_command());
    (from != API_KEY_VARIABLE).then(|| {
        let tokens = Tokens(KeyReader::new(key, config));
        Access { auth: tokens.signer(), from, renewer: is_command.then(|| Arc::new(tokens) as _) }
    })
}

#[derive(Debug)]
struct Tokens(KeyReader);

impl Tokens {
    fn signer(&self) -> Auth {
        Auth::Signed(Arc::new(RenewedToken { key: self.0.clone(), token: Mutex::default() }))
    }
}

#[async_trait]
impl Renewer for Tokens {
    async fn renew(&self) -> Result<Auth, LlmError> {
        Ok(self.signer())
    }
}

#[derive(Debug)]
struct RenewedToken {
    key: KeyReader,
    /// By the wall clock, which also runs while a laptop sleeps.
    token: Mutex<Option<(Secret, SystemTime)>>,
}

#[async_trait]
impl Signer for RenewedToken {
    async fn sign(&self, request: &mut reqwest::Request) -> Result<(), LlmError> {
        let mut held = self.token.lock().await;
        let (token, _) = match &mut *held {
            Some(token) if token.1.elapsed().is_ok_and(|age| age < TOKEN_LIFE) => token,
            stale => {
                let token = self.key.read().await.map_err(|error| {
                    auth_error(format!(
                        "There is no token for Vertex AI: GOOGLE_VERTEX_TOKEN is not in use, and {error}"
                    ))
                })?;
                stale.insert((token, SystemTime::now()))
            }
        };
        request.headers_mut().insert(AUTHORIZATION, sensitive(&format!("Bearer {}", token.expose()))?);
        Ok(())
    }
}
