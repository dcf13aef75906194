//! The HTTP client under the SDK's transport.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::stream::{BoxStream, TryStreamExt};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::Sse;

use crate::fault::causes;
use crate::mend;

pub(crate) type Headers = HashMap<HeaderName, HeaderValue>;
pub(crate) type HttpError = StreamableHttpError<reqwest::Error>;
type Answer<T> = Result<T, HttpError>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

/// It follows a redirect only within the server's origin, since the headers go along.
pub(crate) fn http_client(url: &str) -> Result<reqwest::Client, String> {
    let url = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("its `url` must start with http:// or https://")?;
    // This fails only when a provider is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let origin = url.origin();
    let redirects =
        reqwest::redirect::Policy::custom(move |attempt| match attempt.url().origin() == origin {
            true if attempt.previous().len() < 5 => attempt.follow(),
            _ => attempt.error("it redirects to another site, or too often; set `url` to the final address"),
        });
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("prill/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects);
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build().map_err(|error| causes(&error))
}

/// Many servers turn a request down with an error that lacks its id, and the SDK would go on waiting.
/// They do so after a restart above all, where the specification asks for a 404.
#[derive(Clone)]
pub(crate) struct Mending(pub reqwest::Client);

impl StreamableHttpClient for Mending {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Answer<StreamableHttpPostResponse> {
        let id =
            if let JsonRpcMessage::Request(request) = &message { Some(request.id.clone()) } else { None };
        let has_session = session.is_some();
        let mut answer = self.0.post_message(uri, message, session, token, headers).await?;
        if let StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _) = &mut answer
            && id.is_some()
            && refusal.id != id
        {
            let cause = refusal.error.message.to_lowercase();
            if has_session && (cause.contains("session") || cause.contains("not initialized")) {
                // The request was not even read, so the SDK may send it again in a new session.
                return Err(StreamableHttpError::SessionExpired);
            }
            refusal.id = id;
        }
        Ok(match answer {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(mended(events), session)
            }
            answer => answer,
        })
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Answer<()> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Answer<Events> {
        self.0.get_stream(uri, session, last_event, token, headers).await.map(mended)
    }
}

fn mended(events: Events) -> Events {
    Box::pin(events.map_ok(|event| Sse { data: event.data.as_deref().map(mend::message), ..event }))
}
