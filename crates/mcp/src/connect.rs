//! Making a connection to a server, and ending it.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use prill_config::McpTarget;
use prill_host::{Piped, Status};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService,
};
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpClientTransportConfig};
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{ClientHandler, RoleClient};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::fault::{Fault, causes, refused};
use crate::http::{Headers, Mending, http_client};
use crate::hub::Options;
use crate::link::{FAREWELL_WAIT, Link};
use crate::sse::SseTransport;
use crate::stderr::Stderr;
use crate::{mend, tokens};

/// For a server to see that its input has closed, which is all that a `docker run` goes by.
const EXIT_WAIT: Duration = Duration::from_millis(300);
/// For a server that has turned streamable HTTP down to show that it speaks SSE.
const FALLBACK_WAIT: Duration = Duration::from_secs(5);

type Greeted = Result<RunningService<RoleClient, Client>, Fault>;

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
    ) -> Greeted {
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
            McpTarget::Http { url, headers, is_sse, .. } => {
                let headers: Headers = headers.iter().map(header).collect::<Result<_, _>>()?;
                let has_own_key = headers.contains_key(&AUTHORIZATION);
                // Reading the system's certificates would hold up the first request to the model.
                let address = url.clone();
                let client = tokio::task::spawn_blocking(move || http_client(&address)).await;
                let client = client.map_err(|error| Fault::Lost(error.to_string()))?.map_err(Fault::Lost)?;
                let client = Mending(client);
                if has_own_key {
                    let greeted = over_http(client, url, headers, *is_sse, mode);
                    return greeted.await.map_err(|fault| match fault {
                        Fault::NeedsLogin(_) => {
                            Fault::Lost("it refused the `Authorization` header; check the token".to_owned())
                        }
                        fault => fault,
                    });
                }
                let signed_in = tokens::signed_in(&options.config.home, target).await;
                match signed_in.map_err(|error| Fault::Lost(causes(&error)))? {
                    Some(manager) => {
                        over_http(AuthClient::new(client, manager), url, headers, *is_sse, mode).await
                    }
                    None => over_http(client, url, headers, *is_sse, mode).await,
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

/// An address does not say which transport is behind it, so one that fails as the newer is tried as the older.
async fn over_http<C>(
    client: C,
    url: &str,
    headers: Headers,
    is_sse: bool,
    mode: ClientLifecycleMode,
) -> Greeted
where
    C: StreamableHttpClient<Error = reqwest::Error> + Sync,
{
    let older = SseTransport::open(client.clone(), url, headers.clone());
    if is_sse {
        return handshake(older.await?, mode).await;
    }
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    match handshake(StreamableHttpClientTransport::with_client(client, config), mode.clone()).await {
        Err(first @ Fault::Lost(_)) => match timeout(FALLBACK_WAIT, older).await {
            Ok(Ok(older)) => handshake(older, mode).await,
            _ => Err(first),
        },
        greeted => greeted,
    }
}

async fn handshake<E: Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    mode: ClientLifecycleMode,
) -> Greeted {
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
