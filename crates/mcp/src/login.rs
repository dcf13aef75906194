//! Signing in to a server: OAuth's authorization code with PKCE, and a redirect to loopback.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::RawQuery;
use axum::http::StatusCode;
use prill_config::{Credentials, McpOauthSettings, McpTarget};
use prill_protocol::Secret;
use rmcp::transport::auth::{AuthError, AuthorizationRequest, AuthorizationSession};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use crate::fault::causes;
use crate::http::http_client;
use crate::server::{Phase, Server};
use crate::tokens::{self, TokenStore};

const CALLBACK_PATH: &str = "/callback";
/// For a server that is still starting to say where its users sign in.
const CHALLENGE_WAIT: Duration = Duration::from_secs(10);

/// A sign-in that waits for the user. Dropping it closes its port.
pub struct Login {
    server: Arc<Server>,
    session: AuthorizationSession,
    redirects: mpsc::Receiver<String>,
    _listening: DropGuard,
}

impl Server {
    pub async fn begin_login(self: &Arc<Self>) -> Result<Login, String> {
        let (url, oauth) = self.sign_in_place()?;
        // Also makes TLS ready for the clients that the SDK builds.
        http_client(&url)?;
        let port = oauth.callback_port.unwrap_or(0);
        let unopened = |error| format!("port {port} cannot be opened for the sign-in ({error})");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(unopened)?;
        let redirect = format!("http://{}{CALLBACK_PATH}", listener.local_addr().map_err(unopened)?);
        let _ = tokio::time::timeout(CHALLENGE_WAIT, self.settled()).await;
        let session = self.authorize(url, oauth, &redirect).await.map_err(|error| {
            let advice = match error {
                AuthError::RegistrationFailed(_) => {
                    "; if it has a sign-in, register a client there and set the server's `oauth.client_id`"
                }
                _ => "",
            };
            format!("the sign-in cannot begin: {}{advice}", self.shown(&causes(&error)))
        })?;
        // A browser would hand any other scheme to some program.
        let page = Url::parse(session.get_authorization_url()).ok();
        let page = page.filter(|page| matches!(page.scheme(), "http" | "https"));
        let state = page.and_then(|page| parameter(page.query()?, "state"));
        let state = state.ok_or("the server's sign-in page is not a web address")?;
        let (redirects, listening) = listen(listener, state);
        Ok(Login { server: self.clone(), session, redirects, _listening: listening })
    }

    async fn authorize(
        &self,
        url: String,
        oauth: McpOauthSettings,
        redirect: &str,
    ) -> Result<AuthorizationSession, AuthError> {
        let mut manager = tokens::manager(&url).await?;
        let found = manager.resolve_metadata_from_challenge(self.challenge().as_deref()).await?;
        manager.set_metadata(found.metadata);
        let scopes =
            if oauth.scopes.is_empty() { manager.select_initial_scopes(&[]).await } else { oauth.scopes };
        // Registered here and not by the session, since a secret that comes of it must be kept.
        let (id, issued_secret) = match oauth.client_id {
            Some(id) => (id, None),
            None => {
                let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
                let client = manager.register_client("prill", redirect, &scopes).await?;
                (client.client_id, client.client_secret)
            }
        };
        let client_secret = issued_secret.clone().map(Secret::new);
        manager.set_credential_store(TokenStore {
            home: self.options.config.home.clone(),
            url,
            client_secret,
        });
        let mut request =
            AuthorizationRequest::new(redirect).with_scopes(scopes).with_preregistered_client(id);
        if let Some(secret) = issued_secret.or(oauth.client_secret) {
            request = request.with_client_secret(secret);
        }
        AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)
    }

    /// Forgets its tokens, and ends the connection that used them. Returns whether there were any.
    pub fn log_out(self: &Arc<Self>) -> Result<bool, String> {
        let McpTarget::Http { url, .. } = self.target()? else { return Ok(false) };
        let home = &self.options.config.home;
        if Credentials::load(home).map_err(|error| error.to_string())?.mcp_sign_in(&url).is_none() {
            return Ok(false);
        }
        Credentials::set_mcp_sign_in(home, &url, None).map_err(|error| error.to_string())?;
        self.forget_catalogue();
        self.reconnect();
        Ok(true)
    }

    fn sign_in_place(&self) -> Result<(String, McpOauthSettings), String> {
        match self.target()? {
            McpTarget::Http { headers, .. }
                if headers.keys().any(|it| it.eq_ignore_ascii_case("authorization")) =>
            {
                Err("this server is sent your own `Authorization` header; remove that to sign in".to_owned())
            }
            McpTarget::Http { url, oauth, .. } => Ok((url, oauth)),
            McpTarget::Program { .. } => Err("only a server with a `url` has a sign-in".to_owned()),
        }
    }

    fn reconnect(self: &Arc<Self>) {
        if self.phase() != Phase::Disabled {
            self.enable();
        }
    }
}

impl Login {
    /// The page for the user to open.
    pub fn url(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// The address that the browser is sent back to.
    pub async fn redirected(&mut self) -> Option<String> {
        self.redirects.recv().await
    }

    /// Takes that address, from the browser or pasted by the user.
    pub async fn finish(self, address: &str) -> Result<(), String> {
        let query = address.split_once('?').map_or("", |(_, query)| query);
        if let Some(error) = parameter(query, "error") {
            let cause = parameter(query, "error_description").unwrap_or(error);
            return Err(format!("the sign-in was refused: {}", self.server.shown(&cause)));
        }
        if parameter(query, "code").is_none() {
            return Err("that address has no `code`; sign in again, and paste the whole of it".to_owned());
        }
        let exchanged = self.session.handle_callback_url(address).await;
        exchanged.map_err(|error| format!("the sign-in failed: {}", self.server.shown(&causes(&error))))?;
        self.server.reconnect();
        Ok(())
    }
}

fn parameter(query: &str, name: &str) -> Option<String> {
    url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, it)| it.into_owned())
}

/// A request without this sign-in's `state` is turned away, and the wait goes on.
fn listen(listener: TcpListener, state: String) -> (mpsc::Receiver<String>, DropGuard) {
    let (sender, redirects) = mpsc::channel(1);
    let answer = move |RawQuery(query): RawQuery| async move {
        let Some(query) = query.filter(|query| parameter(query, "state") == Some(state)) else {
            return (StatusCode::BAD_REQUEST, "This is not the sign-in that prill is waiting for.");
        };
        let _ = sender.try_send(format!("http://127.0.0.1{CALLBACK_PATH}?{query}"));
        (StatusCode::OK, "You can close this page and go back to prill.")
    };
    let stop = CancellationToken::new();
    let routes = axum::Router::new().route(CALLBACK_PATH, axum::routing::get(answer));
    let serving = axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned());
    tokio::spawn(serving.into_future());
    (redirects, stop.drop_guard())
}
