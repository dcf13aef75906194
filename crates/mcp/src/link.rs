//! One connection to a server, from the handshake until either side ends it.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::ffi::OsString;
use std::fmt;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use prill_config::{Config, McpTarget};
use prill_host::{Piped, Status};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use rmcp::model::{
    CancelledNotificationParam, ClientCapabilities, ClientConfig, ClientRequest, ErrorCode, Implementation,
    ProtocolVersion,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions,
    RunningService,
};
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::http::{Mending, http_client};
use crate::hub::Options;
use crate::stderr::Stderr;
use crate::{mend, tokens};

/// For a server to see that its input has closed, which is all that a `docker run` goes by.
const EXIT_WAIT: Duration = Duration::from_millis(300);
const FAREWELL_WAIT: Duration = Duration::from_secs(1);
const PING_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Fault {
    /// The server answered, with an error.
    Refused {
        code: ErrorCode,
        message: String,
    },
    /// With its `WWW-Authenticate` header, if it sent one.
    NeedsLogin(Option<String>),
    /// It cannot be reached, or could not be any more.
    Lost(String),
    Silent(Duration),
    Interrupted,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused { message, .. } | Self::Lost(message) => formatter.write_str(message),
            Self::NeedsLogin(_) => formatter.write_str("it needs a sign-in"),
            Self::Silent(limit) => write!(formatter, "it gave no answer in {} s", limit.as_secs_f64()),
            Self::Interrupted => formatter.write_str("it was interrupted"),
        }
    }
}

pub(crate) struct Link {
    peer: Peer<RoleClient>,
    patience: Duration,
    is_http: bool,
    /// Fires when the connection is of no more use.
    pub broken: CancellationToken,
    /// The server says that its lists have changed.
    pub changed: Arc<Notify>,
}

/// What a connection holds on to. It is apart from the [`Link`], so that a handshake which is given up
/// still leaves something to end.
#[derive(Default)]
pub(crate) struct Holdings {
    process: Option<(Piped, JoinHandle<()>)>,
    service: Option<(rmcp::service::RunningServiceCancellationToken, JoinHandle<()>)>,
}

struct Client {
    changed: Arc<Notify>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let prill = Implementation::new("prill", env!("CARGO_PKG_VERSION"));
        let mut info = ClientConfig::new(ClientCapabilities::default(), prill);
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changed.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changed.notify_one();
    }
}

impl Holdings {
    /// `initialize` goes first, since some older servers crash on a method that they do not know.
    pub(crate) async fn connect(
        &mut self,
        target: &McpTarget,
        options: &Options,
        stderr: &Stderr,
    ) -> Result<Link, Fault> {
        let service = match self.greet(target, options, stderr, ClientLifecycleMode::Initialize).await {
            Err(first @ Fault::Refused { .. }) => {
                self.release().await;
                let newer =
                    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                self.greet(target, options, stderr, newer).await.map_err(|_| first)?
            }
            greeted => greeted?,
        };
        let link = Link {
            peer: service.peer().clone(),
            patience: Duration::from_secs_f64(options.config.settings.mcp.call_timeout_seconds),
            is_http: matches!(target, McpTarget::Http { .. }),
            broken: CancellationToken::new(),
            changed: service.service().changed.clone(),
        };
        let (stop, broken) = (service.cancellation_token(), link.broken.clone());
        let serving = tokio::spawn(async move {
            let _ = service.waiting().await;
            broken.cancel();
        });
        self.service = Some((stop, serving));
        Ok(link)
    }

    async fn greet(
        &mut self,
        target: &McpTarget,
        options: &Options,
        stderr: &Stderr,
        mode: ClientLifecycleMode,
    ) -> Result<RunningService<RoleClient, Client>, Fault> {
        match target {
            McpTarget::Program { command, args, env, folder } => {
                let mut variables: BTreeMap<OsString, OsString> = std::env::vars_os()
                    .filter(|(name, _)| !(options.is_hidden_variable)(&name.to_string_lossy()))
                    .collect();
                variables.insert("PWD".into(), folder.into());
                variables.extend(env.iter().map(|(name, value)| (name.into(), value.into())));
                let (process, pipes) = Piped::start(command, args, &variables, folder)
                    .map_err(|error| Fault::Lost(not_started(command, folder, &error)))?;
                stderr.clear();
                let (process, _) = self.process.insert((process, stderr.follow(pipes.errors)));
                tokio::select! {
                    greeted = handshake((mend::lines(pipes.output), pipes.input), mode) => greeted,
                    // Something that it started may hold its output open.
                    () = has_failed(process) => Err(Fault::Lost("it exited".to_owned())),
                }
            }
            McpTarget::Http { url, headers, .. } => {
                let headers: HashMap<_, _> = headers.iter().map(header).collect::<Result<_, _>>()?;
                let has_own_key = headers.contains_key(&AUTHORIZATION);
                // Reading the system's certificates would hold up the first request to the model.
                let address = url.clone();
                let client = tokio::task::spawn_blocking(move || http_client(&address)).await;
                let client = client.map_err(|error| Fault::Lost(error.to_string()))?.map_err(Fault::Lost)?;
                let client = Mending(client);
                let config =
                    StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
                if has_own_key {
                    let greeted = handshake(StreamableHttpClientTransport::with_client(client, config), mode);
                    return greeted.await.map_err(|fault| match fault {
                        Fault::NeedsLogin(_) => {
                            Fault::Lost("it refused the `Authorization` header; check the token".to_owned())
                        }
                        fault => fault,
                    });
                }
                match signed_in(&options.config, target).await? {
                    Some(manager) => {
                        let client = AuthClient::new(client, manager);
                        handshake(StreamableHttpClientTransport::with_client(client, config), mode).await
                    }
                    None => handshake(StreamableHttpClientTransport::with_client(client, config), mode).await,
                }
            }
        }
    }

    /// Never returns for a server that is not a process of ours.
    pub(crate) async fn has_failed(&self) {
        match &self.process {
            Some((process, _)) => has_failed(process).await,
            None => std::future::pending().await,
        }
    }

    /// One that has not even answered has nothing to finish, so leaving does not wait for it.
    pub(crate) async fn abandon(&mut self) {
        if self.service.is_none()
            && let Some((process, _)) = self.process.take()
        {
            process.end(Duration::ZERO).await;
        }
        self.release().await;
    }

    /// Ends the connection and every process. Says how the server exited, if it did so by itself.
    pub(crate) async fn release(&mut self) -> Option<String> {
        if let Some((stop, serving)) = self.service.take() {
            stop.cancel();
            let _ = timeout(if self.process.is_some() { EXIT_WAIT } else { FAREWELL_WAIT }, serving).await;
        }
        let (process, reading) = self.process.take()?;
        let status = process.end(EXIT_WAIT).await;
        let _ = timeout(EXIT_WAIT, reading).await;
        match status? {
            // That is how a server takes the closing of its input, so it explains nothing.
            Status::Exited(0) => None,
            Status::Exited(code) => Some(format!("it exited with status {code}")),
            Status::Signalled(signal) => Some(format!("it was ended by signal {signal}")),
            _ => None,
        }
    }
}

/// A wrapper may leave the real server running, and exit with success.
async fn has_failed(process: &Piped) {
    if process.exited().await == Status::Exited(0) {
        std::future::pending::<()>().await;
    }
}

async fn signed_in(
    config: &Arc<Config>,
    target: &McpTarget,
) -> Result<Option<rmcp::transport::auth::AuthorizationManager>, Fault> {
    tokens::signed_in(&config.home, target).await.map_err(|error| Fault::Lost(causes(&error)))
}

async fn handshake<E: Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    mode: ClientLifecycleMode,
) -> Result<RunningService<RoleClient, Client>, Fault> {
    let client = Client { changed: Arc::default() };
    client.serve_with_lifecycle(transport, mode).await.map_err(|error| match error {
        _ if error.is_authorization_required() || error.auth_challenge().is_some() => {
            Fault::NeedsLogin(error.auth_challenge().map(str::to_owned))
        }
        ClientInitializeError::JsonRpcError(error) => refused(error),
        ClientInitializeError::TransportError { error, .. } => Fault::Lost(causes(&*error.error)),
        ClientInitializeError::ConnectionClosed(_) => Fault::Lost("it closed the connection".to_owned()),
        error => Fault::Lost(causes(&error)),
    })
}

fn not_started(command: &Path, folder: &Path, error: &std::io::Error) -> String {
    let name = command.display();
    match error.kind() {
        _ if !folder.is_dir() => format!("its folder {} does not exist; check `cwd`", folder.display()),
        ErrorKind::NotFound if name.to_string().contains(' ') && !command.exists() => {
            format!("there is no program `{name}`; put its arguments in `args`")
        }
        ErrorKind::NotFound if !command.exists() => {
            format!("there is no program `{name}`; install it, or give its full path")
        }
        _ => format!("`{name}` cannot be run ({error}); check its permissions and its first line"),
    }
}

fn header((name, value): (&String, &String)) -> Result<(HeaderName, HeaderValue), Fault> {
    let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
    let (name, mut value) = parsed.ok_or_else(|| {
        let name = name.split([':', ' ']).next().unwrap_or_default();
        Fault::Lost(format!("the header `{name}` has a character that HTTP does not allow; correct it"))
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// The error and its innermost cause, without the address, which may hold a key.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    type HttpError = rmcp::transport::streamable_http_client::StreamableHttpError<reqwest::Error>;
    let error = match error.downcast_ref() {
        Some(HttpError::Client(inner)) => inner,
        _ => error,
    };
    let mut text = error.to_string();
    if let Some((before, rest)) = text.split_once(" for url (") {
        text = [before, rest.rsplit_once(')').map_or("", |(_, after)| after)].concat();
    }
    let innermost = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    match innermost.map(ToString::to_string) {
        Some(cause) if !text.contains(&cause) => format!("{text}: {cause}"),
        _ => text,
    }
}

fn refused(error: rmcp::ErrorData) -> Fault {
    Fault::Refused { code: error.code, message: error.message.into_owned() }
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
        let pending = sending.await.ok_or(Fault::Interrupted)?.map_err(fault)?;
        let id = pending.id.clone();
        tokio::select! {
            biased;
            answer = pending.await_response() => serde_json::to_value(answer.map_err(fault)?).map_err(invalid),
            () = cancel.cancelled() => {
                let notice = CancelledNotificationParam::new(Some(id), Some("interrupted".to_owned()));
                let _ = timeout(FAREWELL_WAIT, self.peer.notify_cancelled(notice)).await;
                Err(Fault::Interrupted)
            }
            () = self.broken.cancelled() => Err(fault(ServiceError::TransportClosed)),
        }
    }
}

fn fault(error: ServiceError) -> Fault {
    match error {
        _ if error.is_authorization_required() => {
            Fault::NeedsLogin(error.auth_challenge().map(str::to_owned))
        }
        ServiceError::McpError(error) => refused(error),
        ServiceError::Timeout { timeout } => Fault::Silent(timeout),
        ServiceError::TransportSend(error) => Fault::Lost(causes(&*error.error)),
        ServiceError::TransportClosed | ServiceError::Cancelled { .. } => {
            Fault::Lost("the connection closed".to_owned())
        }
        ServiceError::ResponseTooLarge { max_line_length } => Fault::Refused {
            code: ErrorCode::INTERNAL_ERROR,
            message: format!("its answer is over {}", prill_text::byte_size(max_line_length as u64)),
        },
        error => Fault::Refused { code: ErrorCode::INTERNAL_ERROR, message: error.to_string() },
    }
}
