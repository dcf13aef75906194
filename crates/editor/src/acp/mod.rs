//! `prill acp`: version 1 of the Agent Client Protocol. Each of its sessions is one conversation,
//! named by its UUID and served on a task of its own.

mod asking;
mod calls;
mod conversation;
mod markdown;
mod menus;
mod narrator;
mod opening;
mod prompt;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, AuthMethod, AuthMethodAgent, AuthMethodTerminal, CancelNotification,
    ClientCapabilities, ClientRequest, ErrorCode, Implementation, InitializeResponse, ListSessionsRequest,
    ListSessionsResponse, McpCapabilities, PromptCapabilities, SessionCapabilities, SessionCloseCapabilities,
    SessionId, SessionInfo, SessionListCapabilities, SessionResumeCapabilities,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Client, Error, Lines, on_receive_notification, on_receive_request};
use futures_util::{sink, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::conversation::{Order, Work};
use self::opening::Start;
use crate::{Backend, Refusal, Wire};

const PAGE: u32 = 100;
const CONNECT: &str = "connect";

type Connection = ConnectionTo<Client>;

/// Returns once the input has ended or the wire is stopped, and every session has ended too.
pub async fn serve(backend: Arc<dyn Backend>, wire: Wire) {
    let Wire { mut lines, output, stop } = wire;
    let hub = Arc::new(Hub { backend, closing: CancellationToken::new(), state: Mutex::default() });
    let incoming = stream::poll_fn(move |context| lines.poll_recv(context).map(|line| line.map(Ok)));
    let outgoing = sink::unfold(output.clone(), |output, line: String| async move {
        output.line(line);
        Ok::<_, io::Error>(output)
    });
    let (for_requests, for_cancels) = (hub.clone(), hub.clone());
    let served = Agent
        .v1()
        .name("prill")
        .on_receive_request(
            async move |request: ClientRequest, responder, client| {
                for_requests.take(request, responder, client)
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: CancelNotification, _| {
                for_cancels.find(&cancel.session_id).map(|orders| orders.send(Order::Cancel));
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_with(Lines::new(outgoing, incoming), async |client| {
            stop.run_until_cancelled(client.incoming_closed()).await;
            hub.close().await;
            Ok(())
        })
        .await;
    if let Err(error) = served {
        let _ = writeln!(io::stderr(), "the connection to the editor failed: {error}");
    }
    hub.close().await;
    output.drain(&stop).await;
}

struct Hub {
    backend: Arc<dyn Backend>,
    closing: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    abilities: ClientCapabilities,
    /// A channel closes once its session has let go of the conversation.
    open: HashMap<SessionId, UnboundedSender<Order>>,
    loading: HashMap<SessionId, Arc<tokio::sync::Mutex<()>>>,
    tasks: JoinSet<()>,
}

impl Hub {
    /// It never waits, since no other message is read meanwhile.
    fn take(
        self: &Arc<Self>,
        request: ClientRequest,
        responder: Responder,
        client: Connection,
    ) -> Result<(), Error> {
        let start = match request {
            ClientRequest::InitializeRequest(request) => {
                let introduction = introduction(&request.client_capabilities);
                self.state().abilities = request.client_capabilities;
                return responder.respond(json!(introduction));
            }
            // Connecting happens in a terminal, and the next `session/new` finds out whether it has.
            ClientRequest::AuthenticateRequest(request) if &*request.method_id.0 == CONNECT => {
                return responder.respond(json!({}));
            }
            ClientRequest::AuthenticateRequest(_) => {
                return responder.respond_with_error(invalid(format!("the only method is `{CONNECT}`")));
            }
            ClientRequest::ListSessionsRequest(request) => {
                let hub = self.clone();
                self.spawn(async move { drop(responder.respond_with_result(hub.list(request).await)) });
                return Ok(());
            }
            ClientRequest::PromptRequest(it) => {
                return self.order(&it.session_id, Work::Prompt(it.prompt), responder);
            }
            ClientRequest::SetSessionModeRequest(it) => {
                return self.order(&it.session_id, Work::Mode(it.mode_id.to_string()), responder);
            }
            ClientRequest::SetSessionConfigOptionRequest(it) => {
                let value = it.value.as_value_id().map(ToString::to_string).unwrap_or_default();
                return self.order(&it.session_id, Work::Option(it.config_id.to_string(), value), responder);
            }
            ClientRequest::CloseSessionRequest(request) => {
                let Some(orders) = self.find(&request.session_id) else {
                    return responder.respond_with_error(not_open());
                };
                let _ = orders.send(Order::Close);
                self.spawn(async move {
                    orders.closed().await;
                    let _ = responder.respond(json!({}));
                });
                return Ok(());
            }
            ClientRequest::NewSessionRequest(it) => {
                Start { id: None, replays: false, cwd: it.cwd, servers: it.mcp_servers }
            }
            ClientRequest::LoadSessionRequest(it) => {
                Start { id: Some(it.session_id), replays: true, cwd: it.cwd, servers: it.mcp_servers }
            }
            ClientRequest::ResumeSessionRequest(it) => {
                Start { id: Some(it.session_id), replays: false, cwd: it.cwd, servers: it.mcp_servers }
            }
            _ => return responder.respond_with_error(Error::method_not_found()),
        };
        let hub = self.clone();
        self.spawn(async move { opening::serve(&hub, start, responder, client).await });
        Ok(())
    }

    fn order(&self, id: &SessionId, work: Work, responder: Responder) -> Result<(), Error> {
        let order = Order::Do(work, Box::new(responder));
        match self.find(id) {
            Some(orders) => orders.send(order).unwrap_or_else(|unsent| unsent.0.turn_away()),
            None => order.turn_away(),
        }
        Ok(())
    }

    /// The cursor counts the conversations that have been listed. Those of other machines cannot be loaded.
    async fn list(&self, request: ListSessionsRequest) -> Result<Value, Error> {
        let skipped = request.cursor.map_or(Ok(0), |cursor| cursor.parse::<u32>());
        let skipped =
            skipped.map_err(|_| invalid("that is not a cursor that prill gave; list without one"))?;
        let (cwd, end) = (request.cwd.map(absolute).transpose()?, skipped.saturating_add(PAGE));
        let real = cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok());
        let found = self.backend.list(cwd.clone(), cwd.is_none(), end.saturating_add(1)).await?;
        let next = (found.len() > end as usize).then(|| end.to_string());
        let page = found.into_iter().take(end as usize).skip(skipped as usize);
        let local = page.filter(|it| Path::new(&it.cwd).is_absolute());
        let sessions = local.filter(|it| real.as_ref().is_none_or(|real| *real == *it.cwd)).map(|it| {
            let updated = jiff::Timestamp::from_millisecond(it.updated_ms).unwrap_or_default();
            SessionInfo::new(it.uuid, cwd.clone().unwrap_or_else(|| it.cwd.into()))
                .title(it.name.unwrap_or(it.preview))
                .updated_at(updated.to_string())
        });
        Ok(json!(ListSessionsResponse::new(sessions.collect()).next_cursor(next)))
    }

    fn find(&self, id: &SessionId) -> Option<UnboundedSender<Order>> {
        let mut state = self.state();
        state.open.retain(|_, orders| !orders.is_closed());
        state.open.get(id).cloned()
    }

    fn turn_to_load(&self, id: &SessionId) -> Arc<tokio::sync::Mutex<()>> {
        let loading = &mut self.state().loading;
        loading.retain(|_, turn| Arc::strong_count(turn) > 1);
        loading.entry(id.clone()).or_default().clone()
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let tasks = &mut self.state().tasks;
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task);
    }

    async fn close(&self) {
        self.closing.cancel();
        let mut tasks = std::mem::take(&mut self.state().tasks);
        while tasks.join_next().await.is_some() {}
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn introduction(client: &ClientCapabilities) -> InitializeResponse {
    let name = "Connect a provider";
    let connect = if client.auth.terminal {
        AuthMethod::Terminal(AuthMethodTerminal::new(CONNECT, name).args(vec!["--connect".to_owned()]))
    } else {
        let how = "Run `prill connect` in a terminal first.";
        AuthMethod::Agent(AuthMethodAgent::new(CONNECT, name).description(how))
    };
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let abilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true).sse(true))
        .session_capabilities(sessions);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_info(Implementation::new("prill", env!("CARGO_PKG_VERSION")))
        .agent_capabilities(abilities)
        .auth_methods(vec![connect])
}

fn absolute(cwd: PathBuf) -> Result<PathBuf, Error> {
    if cwd.is_absolute() { Ok(cwd) } else { Err(invalid("`cwd` must be an absolute path")) }
}

/// Editors show an error's message, and few show its data.
fn error(code: ErrorCode, message: impl Into<String>) -> Error {
    Error::new(i32::from(code), message)
}

fn invalid(message: impl Into<String>) -> Error {
    error(ErrorCode::InvalidParams, message)
}

fn not_open() -> Error {
    error(ErrorCode::ResourceNotFound, "that conversation is not open; load it, or start a new one")
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NoSuchConversation(cause) => error(ErrorCode::ResourceNotFound, cause),
            Refusal::Settings(cause, _) | Refusal::Failed(cause) => error(ErrorCode::InternalError, cause),
        }
    }
}
