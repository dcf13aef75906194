//! The clouds whose URLs and credentials are more than a constant and a key.

mod aws;
pub(crate) mod azure;
pub(crate) mod bedrock;
pub(crate) mod vertex;

use prill_config::{Config, Environment};
use prill_llm::{ErrorKind, LlmError};
use reqwest::header::HeaderValue;

use crate::ProviderError;
use crate::address::{Address, first_set};
use crate::key::{Access, Key};
use crate::provider::Kind;

/// Credentials that expire or sign. Nothing is fetched until a request needs it.
pub(crate) async fn access(
    config: &Config,
    kind: Kind,
    address: &Address,
    key: Option<&Key>,
) -> Result<Option<Access>, ProviderError> {
    Ok(match kind {
        Kind::Vertex => vertex::access(config, key),
        Kind::Bedrock if key.is_none() => {
            let (auth, from) = bedrock::auth(&config.env, address).await?;
            Some(Access { auth, from, renewer: None })
        }
        _ => None,
    })
}

/// A region or the like. It becomes part of a host name, so it must not be able to change the domain.
fn label<'a>(env: &'a Environment, variables: &[&str]) -> Result<Option<&'a str>, ProviderError> {
    match first_set(env, variables) {
        Some((variable, value)) if !is_label(value) => {
            Err(ProviderError::BadVariable { variable: variable.to_string() })
        }
        found => Ok(found.map(|(_, value)| value)),
    }
}

fn is_label(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn auth_error(message: impl Into<String>) -> LlmError {
    LlmError { kind: ErrorKind::Auth, message: message.into() }
}

fn sensitive(value: &str) -> Result<HeaderValue, LlmError> {
    let mut value = HeaderValue::from_str(value)
        .map_err(|_| auth_error("The credentials have a character that cannot be sent; copy them again."))?;
    value.set_sensitive(true);
    Ok(value)
}
