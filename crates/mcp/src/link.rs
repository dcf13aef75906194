//! Requests over one connection to a server.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CancelledNotificationParam, ClientRequest, ErrorCode};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::fault::Fault;

pub(crate) const FAREWELL_WAIT: Duration = Duration::from_secs(1);
const PING_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Link {
    pub peer: Peer<RoleClient>,
    pub patience: Duration,
    pub is_http: bool,
    /// Fires when the connection is of no more use.
    pub broken: CancellationToken,
    /// The server says that its lists have changed.
    pub changed: Arc<Notify>,
}

impl Link {
    /// Its capabilities and its instructions.
    pub(crate) fn about(&self) -> Value {
        let about = |info: Arc<rmcp::model::ServerPeerInfo>| json!({"capabilities": info.capabilities, "instructions": info.instructions});
        self.peer.peer_info().map(about).unwrap_or_default()
    }

    pub(crate) async fn ask(&self, method: &str, parameters: Value) -> Result<Value, Fault> {
        self.ask_until(method, parameters, &CancellationToken::new()).await
    }

    /// Sends the request once, whatever happens. Answers are plain JSON, so that one odd item in a list
    /// costs only itself.
    pub(crate) async fn ask_until(
        &self,
        method: &str,
        parameters: Value,
        cancel: &CancellationToken,
    ) -> Result<Value, Fault> {
        let answer = self.send(method, parameters, self.patience, cancel).await;
        match &answer {
            Err(Fault::Lost(_) | Fault::NeedsLogin(_)) => self.broken.cancel(),
            // A server that has restarted may turn down the old session with an ordinary error.
            Err(Fault::Refused { code, .. }) if self.is_http => {
                let is_standard = |code: ErrorCode| (-32603..=-32601).contains(&code.0);
                if !is_standard(*code) {
                    match self.send("ping", json!({}), PING_WAIT, cancel).await {
                        Ok(_) | Err(Fault::Interrupted) => {}
                        Err(Fault::Refused { code, .. }) if is_standard(code) => {}
                        Err(_) => self.broken.cancel(),
                    }
                }
            }
            _ => {}
        }
        answer
    }

    async fn send(
        &self,
        method: &str,
        parameters: Value,
        patience: Duration,
        cancel: &CancellationToken,
    ) -> Result<Value, Fault> {
        let invalid = |error: serde_json::Error| Fault::Refused {
            code: ErrorCode::INVALID_PARAMS,
            message: error.to_string(),
        };
        let request: ClientRequest =
            serde_json::from_value(json!({"method": method, "params": parameters})).map_err(invalid)?;
        let options = PeerRequestOptions::with_timeout(patience).reset_timeout_on_progress();
        let sending = cancel.run_until_cancelled(self.peer.send_cancellable_request(request, options));
        let pending = sending.await.ok_or(Fault::Interrupted)??;
        let id = pending.id.clone();
        tokio::select! {
            biased;
            answer = pending.await_response() => serde_json::to_value(answer?).map_err(invalid),
            () = cancel.cancelled() => {
                let notice = CancelledNotificationParam::new(Some(id), Some("interrupted".to_owned()));
                let _ = timeout(FAREWELL_WAIT, self.peer.notify_cancelled(notice)).await;
                Err(Fault::Interrupted)
            }
            () = self.broken.cancelled() => Err(ServiceError::TransportClosed.into()),
        }
    }
}
