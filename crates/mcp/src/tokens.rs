//! OAuth tokens, kept in the credentials file.

use async_trait::async_trait;
use prill_config::{Credentials, Home, McpSignIn, McpTarget};
use prill_protocol::Secret;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialRefreshGuard, CredentialStore, OAuthClientConfig,
    StoredCredentials,
};

pub(crate) struct TokenStore {
    pub home: Home,
    pub url: String,
    pub client_secret: Option<Secret>,
}

fn store_error(error: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

fn saved(home: &Home, url: &str) -> Result<Option<McpSignIn>, AuthError> {
    Ok(Credentials::load(home).map_err(store_error)?.mcp_sign_in(url).cloned())
}

fn grant(sign_in: &McpSignIn) -> Option<StoredCredentials> {
    serde_json::from_str(sign_in.grant.expose()).ok()
}

/// A company's sign-in may well be on its own network.
pub(crate) async fn manager(url: &str) -> Result<AuthorizationManager, AuthError> {
    AuthorizationManager::new_allowing_private_addresses(url).await
}

/// `None` unless the user has signed in to this address.
pub(crate) async fn signed_in(
    home: &Home,
    target: &McpTarget,
) -> Result<Option<AuthorizationManager>, AuthError> {
    let McpTarget::Http { url, oauth, .. } = target else { return Ok(None) };
    // A damaged file is reported elsewhere, and must not stop a server that needs no sign-in.
    let Ok(Some(sign_in)) = saved(home, url) else { return Ok(None) };
    let Some(grant) = grant(&sign_in) else { return Ok(None) };
    let mut manager = manager(url).await?;
    let client_secret = sign_in.client_secret.clone();
    manager.set_credential_store(TokenStore { home: home.clone(), url: url.clone(), client_secret });
    if !manager.initialize_from_store().await? {
        return Ok(None);
    }
    if let Some(secret) =
        sign_in.client_secret.as_ref().map(Secret::expose).or(oauth.client_secret.as_deref())
    {
        manager.configure_client(OAuthClientConfig::new(grant.client_id, url).with_client_secret(secret))?;
    }
    Ok(Some(manager))
}

#[async_trait]
impl CredentialStore for TokenStore {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(saved(&self.home, &self.url)?.as_ref().and_then(grant))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let grant = Secret::new(serde_json::to_string(&credentials).map_err(store_error)?);
        let sign_in = McpSignIn { grant, client_secret: self.client_secret.clone() };
        Credentials::set_mcp_sign_in(&self.home, &self.url, Some(sign_in)).map_err(store_error)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        Credentials::set_mcp_sign_in(&self.home, &self.url, None).map_err(store_error)
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let home = self.home.clone();
        let lock = tokio::task::spawn_blocking(move || Credentials::lock_for_refresh(&home)).await;
        Ok(Some(CredentialRefreshGuard::new(lock.map_err(store_error)?.map_err(store_error)?)))
    }
}
