//! The two ends of a trial's relay. The prill inside the seal is handed all of an endpoint but its
//! credentials, so it asks just what it would outside. The relay adds them.

use prill_protocol::Secret;
use reqwest::{Response, StatusCode};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::secrets::Secrets;
use crate::{Abilities, Auth, Endpoint, LlmError, Price, RetryPolicy, Tuning, WireKind, http};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Handover {
    provider: String,
    host: String,
    model: String,
    wire: WireKind,
    relay_url: String,
    relay_key: String,
    may_use_responses: bool,
    is_local: bool,
    is_lean: bool,
    abilities: Abilities,
    tuning: Tuning,
    price: Option<Price>,
    retry: RetryPolicy,
}

impl Handover {
    /// Holds one as JSON.
    pub const VARIABLE: &str = "PRILL_TRIAL_MODEL";

    pub fn of(endpoint: &Endpoint, relay_url: &str, relay_key: &str) -> Self {
        let may_use_responses = endpoint.recovery.responses_url.is_some();
        let Endpoint {
            provider, host, model, wire, is_local, is_lean, abilities, tuning, price, retry, ..
        } = endpoint.clone();
        let (relay_url, relay_key) = (relay_url.to_owned(), relay_key.to_owned());
        Self {
            provider,
            host,
            model,
            wire,
            relay_url,
            relay_key,
            may_use_responses,
            is_local,
            is_lean,
            abilities,
            tuning,
            price,
            retry,
        }
    }

    pub fn into_endpoint(self) -> Endpoint {
        let Self { provider, host, model, wire, is_local, is_lean, abilities, tuning, price, retry, .. } =
            self;
        let mut endpoint = Endpoint {
            provider,
            host,
            model,
            wire,
            base_url: self.relay_url.clone(),
            auth: Auth::Key(Secret::new(self.relay_key)),
            is_local,
            is_lean,
            abilities,
            tuning,
            price,
            retry,
            ..Endpoint::default()
        };
        endpoint.recovery.responses_url = self.may_use_responses.then_some(self.relay_url);
        endpoint
    }
}

pub enum Forwarded {
    /// A success, with its body still to come.
    Reply(Response),
    /// Neither `body` nor `error` holds a credential.
    Refusal { status: u16, retry_after: Option<String>, body: String, error: LlmError },
}

/// Posts `body` to `path`, below the endpoint's base URL, with the endpoint's credentials.
pub async fn forward(
    endpoint: &Endpoint,
    (path, query): (&str, Option<&str>),
    headers: &[(&str, String)],
    body: &[u8],
) -> Result<Forwarded, LlmError> {
    let (mut endpoint, mut secrets) = (endpoint.clone(), Secrets::of(endpoint));
    loop {
        let mut url = http::parse_url(&endpoint.base_url)?;
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        let queries = url.query().into_iter().chain(query).collect::<Vec<_>>().join("&");
        url.set_query(Some(&*queries).filter(|query| !query.is_empty()));
        let exchange = async {
            http::send(http::prepare(&endpoint, url.clone(), Some(body.into()), headers, &mut secrets).await?)
                .await
        };
        let sent: Result<Response, Failure> = exchange.await;
        let response = sent.map_err(|failure| failure.into_error(&endpoint, &url, &secrets))?;
        let status = response.status();
        if status.is_success() {
            return Ok(Forwarded::Reply(response));
        }
        let retry_after =
            response.headers().get("retry-after").and_then(|it| Some(it.to_str().ok()?.to_owned()));
        let (failure, body) = http::read_refusal(response).await;
        if let Some(url) = endpoint.recovery.versioned_url.take_if(|_| failure.is_lost()) {
            endpoint.base_url = url;
        } else if let Some(renewer) =
            endpoint.recovery.renewer.take_if(|_| status == StatusCode::UNAUTHORIZED)
        {
            endpoint.auth = renewer.renew().await?;
            secrets.add_key(&endpoint.auth);
        } else {
            let body = secrets.mask(&String::from_utf8_lossy(&body));
            let error = failure.into_error(&endpoint, &url, &secrets);
            return Ok(Forwarded::Refusal { status: status.as_u16(), retry_after, body, error });
        }
    }
}
