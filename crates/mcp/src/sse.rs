//! The older HTTP+SSE transport, which the SDK has dropped. One event stream brings all that the server
//! says, and its first event names the address that messages are posted to.

use std::sync::Arc;

use futures_util::stream::{BoxStream, StreamExt};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::{SseError, StreamableHttpClient, StreamableHttpPostResponse};
use sse_stream::Sse;
use url::Url;

use crate::fault::{Fault, causes};
use crate::http::{Headers, HttpError};

pub(crate) struct SseTransport<C> {
    client: C,
    headers: Headers,
    endpoint: Arc<str>,
    events: BoxStream<'static, Result<Sse, SseError>>,
}

impl<C: StreamableHttpClient<Error = reqwest::Error>> SseTransport<C> {
    pub(crate) async fn open(client: C, url: &str, headers: Headers) -> Result<Self, Fault> {
        let not_sse =
            || Fault::Lost("it does not answer as an SSE server; check `url`, or try `type: http`".into());
        let opened = client.get_stream(url.into(), None, None, None, headers.clone()).await;
        let mut events = opened.map_err(|error| match error {
            HttpError::AuthRequired(it) => Fault::NeedsLogin(Some(it.www_authenticate_header)),
            HttpError::InsufficientScope(it) => Fault::NeedsLogin(Some(it.www_authenticate_header)),
            HttpError::ServerDoesNotSupportSse | HttpError::UnexpectedContentType(_) => not_sse(),
            error => Fault::Lost(causes(&error)),
        })?;
        let named = loop {
            let event = events.next().await.and_then(Result::ok).ok_or_else(not_sse)?;
            if event.event.as_deref() == Some("endpoint") {
                break event.data.unwrap_or_default();
            }
        };
        // The user's headers and tokens go with each message.
        let endpoint = Url::parse(url)
            .ok()
            .and_then(|url| url.join(named.trim()).ok().filter(|endpoint| endpoint.origin() == url.origin()));
        let elsewhere = "it asks for messages to go to another site; set `url` to an address on that one";
        let endpoint = endpoint.ok_or_else(|| Fault::Lost(elsewhere.to_owned()))?;
        Ok(Self { client, headers, endpoint: endpoint.as_str().into(), events })
    }
}

impl<C: StreamableHttpClient<Error = reqwest::Error> + Sync> Transport<RoleClient> for SseTransport<C> {
    type Error = HttpError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        let (client, endpoint, headers) = (self.client.clone(), self.endpoint.clone(), self.headers.clone());
        async move {
            match client.post_message(endpoint, message, None, None, headers).await {
                Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _)) => {
                    Err(HttpError::UnexpectedServerResponse(refusal.error.message))
                }
                // The answer comes on the stream, so the body of a success means nothing.
                Ok(_) | Err(HttpError::UnexpectedContentType(_)) => Ok(()),
                Err(error) => Err(error),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?.ok()?;
            if event.event.is_none_or(|name| name == "message")
                && let Some(message) = event.data.and_then(|data| serde_json::from_str(&data).ok())
            {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), HttpError> {
        Ok(())
    }
}
