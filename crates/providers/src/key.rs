//! Finding a key, and reading it.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use prill_config::{Config, Environment, Trust};
use prill_llm::{Auth, ErrorKind, LlmError, Renewer};
use prill_protocol::Secret;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use crate::ProviderError;
use crate::address::{Address, first_set};
use crate::directory::Directory;
use crate::provider::{COMPATIBLE, Provider};
use crate::target::{Target, given};

/// Long enough to unlock a password manager.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_KEY_BYTES: usize = 16 << 10;
const SAVED: &str = "the credentials file";

#[derive(Debug, Clone)]
pub(crate) struct Key {
    /// For messages, such as `OPENAI_API_KEY`.
    pub from: String,
    pub value: KeyValue,
}

#[derive(Debug, Clone)]
pub(crate) enum KeyValue {
    Known(Secret),
    /// A shell command, which may itself hold a secret.
    Command(Secret),
}

/// What requests are let in by.
pub(crate) struct Access {
    pub auth: Auth,
    /// For messages, such as `OPENAI_API_KEY`.
    pub from: String,
    pub renewer: Option<Arc<dyn Renewer>>,
}

/// One way into a provider, for which a key is wanted.
pub(crate) struct KeySearch<'a> {
    pub directory: &'a Directory<'a>,
    pub target: &'a Target,
    pub provider: &'a Provider,
    /// The URL, if the user gave one.
    pub address: Option<&'a Address>,
    /// Whose host that is.
    pub owner: Option<&'a Provider>,
}

impl KeySearch<'_> {
    /// The first key that is meant for this URL. A variable that the settings name but that is unset
    /// is not replaced by another: that might be another account's.
    pub fn find(&self) -> Option<Key> {
        let env = &self.directory.config.env;
        let settings = &self.target.settings;
        let own = from_settings(&settings.api_key, &settings.api_key_env, &settings.api_key_command, env);
        if own.is_some() || given(&settings.api_key_env).is_some() {
            return own;
        }
        let as_named = self.may_have_providers_key().then(|| self.of_provider(self.provider)).flatten();
        as_named.or_else(|| self.of_owner())
    }

    /// The variable to tell the user to set.
    pub fn wanted_variable(&self) -> String {
        let is_name =
            |name: &&str| name.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_');
        match self.chosen_variable() {
            // People paste the key itself here.
            Some(name) => {
                Some(name).filter(is_name).unwrap_or("the variable that api_key_env names").to_owned()
            }
            None => match self.owner.filter(|owner| self.provider.is_generic() && owner.domains.is_empty()) {
                Some(owner) => owner.key_variables().swap_remove(0),
                None if self.may_have_providers_key() => self.provider.key_variables().swap_remove(0),
                None => "api_key or api_key_env".to_owned(),
            },
        }
    }

    pub fn chosen_variable(&self) -> Option<&str> {
        given(&self.target.settings.api_key_env).or_else(|| given(&self.provider.entry.as_ref()?.api_key_env))
    }

    fn may_have_providers_key(&self) -> bool {
        if given(&self.target.settings.base_url).is_none() {
            return true;
        }
        // `compatible` is not one service, so its key goes only with its own URL.
        let own_url =
            first_set(&self.directory.config.env, self.provider.url_variables()).map(|(_, url)| url);
        let own_url = own_url.or_else(|| given(&self.provider.entry.as_ref()?.api_url));
        let is_elsewhere = self.provider.name == COMPATIBLE && own_url.is_some_and(|url| !self.is_at(url));
        self.target.url_is_the_providers && !is_elsewhere
    }

    fn of_provider(&self, provider: &Provider) -> Option<Key> {
        let env = &self.directory.config.env;
        let entry = provider.entry.as_ref();
        let in_entry =
            entry.and_then(|it| from_settings(&it.api_key, &it.api_key_env, &it.api_key_command, env));
        let has_own_variable = entry.is_some_and(|entry| given(&entry.api_key_env).is_some());
        let in_env =
            || first_set(env, provider.key_variables()).filter(|_| !has_own_variable).and_then(known);
        let saved = self.directory.saved(provider);
        let in_file = || known((SAVED, saved?.api_key.as_ref()?.expose()));
        in_entry.or_else(|| match saved.and_then(|saved| given(&saved.base_url)) {
            Some(url) if self.is_at(url) => in_file().or_else(in_env),
            Some(_) => in_env(),
            None => in_env().or_else(in_file),
        })
    }

    /// A provider's key is meant for its own host, whatever name that is reached by, unless the user
    /// has pointed that provider elsewhere.
    fn of_owner(&self) -> Option<Key> {
        let owner = self.directory.find(&self.owner.filter(|owner| owner.domains.is_empty())?.name)?;
        let in_env = first_set(&self.directory.config.env, owner.url_variables()).map(|(_, url)| url);
        let redirection = in_env.or_else(|| given(&owner.entry.as_ref()?.api_url));
        let is_meant = self.chosen_variable().is_none() && redirection.is_none_or(|url| self.is_at(url));
        is_meant.then(|| self.of_provider(&owner)).flatten()
    }

    fn is_at(&self, url: &str) -> bool {
        let port = self.provider.server.as_ref().map(|server| server.port);
        self.address
            .is_some_and(|own| Address::parse(url, "", port).is_ok_and(|other| other.origin == own.origin))
    }
}

fn known((from, key): (impl Into<String>, &str)) -> Option<Key> {
    let key = key.trim();
    (!key.is_empty()).then(|| Key { from: from.into(), value: KeyValue::Known(Secret::new(key)) })
}

fn from_settings(
    key: &Option<Secret>,
    variable: &Option<String>,
    command: &Option<String>,
    env: &Environment,
) -> Option<Key> {
    // Not trimmed, since trust knows a command by its exact text.
    let command = command.as_deref().filter(|_| given(command).is_some()).map(|command| Key {
        from: "api_key_command".to_owned(),
        value: KeyValue::Command(Secret::new(command)),
    });
    let literal = key.as_ref().and_then(|key| known(("api_key", key.expose())));
    literal.or_else(|| known(first_set(env, given(variable))?)).or(command)
}

impl Key {
    pub fn is_command(&self) -> bool {
        matches!(self.value, KeyValue::Command(_))
    }

    pub async fn access(self, config: &Config) -> Result<Access, ProviderError> {
        let (auth, from) = (Auth::Key(self.read(&config.env, config.trust()).await?), self.from.clone());
        let renewer = self.is_command().then(|| Arc::new(KeyReader::new(self, config)) as _);
        Ok(Access { auth, from, renewer })
    }

    async fn read(&self, env: &Environment, trust: &Trust) -> Result<Secret, ProviderError> {
        let key = match &self.value {
            KeyValue::Known(key) => key.clone(),
            KeyValue::Command(command) => {
                let checked = trust.check_scripts(command.expose());
                checked.map_err(|change| ProviderError::KeyScriptChanged(change.to_string()))?;
                first_line_of(command.expose(), env, COMMAND_TIMEOUT)
                    .await
                    .map_err(|problem| ProviderError::KeyCommand { from: self.from.clone(), problem })?
            }
        };
        let is_sound =
            key.expose().len() < MAX_KEY_BYTES && key.expose().bytes().all(|b| b.is_ascii_graphic());
        if is_sound { Ok(key) } else { Err(ProviderError::BadKey { from: self.from.clone() }) }
    }
}

/// A key that can be read again later, since a command's may be a short-lived token.
#[derive(Debug, Clone)]
pub(crate) struct KeyReader {
    key: Key,
    env: Environment,
    trust: Trust,
}

impl KeyReader {
    pub fn new(key: Key, config: &Config) -> Self {
        Self { key, env: config.env.clone(), trust: config.trust().clone() }
    }

    pub async fn read(&self) -> Result<Secret, ProviderError> {
        self.key.read(&self.env, &self.trust).await
    }
}

#[async_trait]
impl Renewer for KeyReader {
    async fn renew(&self) -> Result<Auth, LlmError> {
        let key = self.read().await;
        key.map(Auth::Key).map_err(|error| LlmError { kind: ErrorKind::Auth, message: error.to_string() })
    }
}

/// Nothing that the command prints is shown, since any of it may be the key.
async fn first_line_of(command: &str, env: &Environment, timeout: Duration) -> Result<Secret, String> {
    let run = async {
        let mut child = Command::new("/bin/sh")
            .args(["-c", command])
            .envs(env.names().filter_map(|name| Some((name, env.get(name)?))))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        // Not to the end: an agent that it leaves running may hold the pipe open.
        let mut output = BufReader::new(child.stdout.take().ok_or(std::io::ErrorKind::BrokenPipe)?);
        let mut line = Vec::new();
        (&mut output).take(MAX_KEY_BYTES as u64).read_until(b'\n', &mut line).await?;
        std::io::Result::Ok((child.wait().await?, line))
    };
    match tokio::time::timeout(timeout, run).await {
        Err(_) => Err(format!("did not finish in {} seconds", timeout.as_secs_f32())),
        Ok(Err(error)) => Err(format!("could not be run ({})", error.kind())),
        Ok(Ok((status, _))) if !status.success() => Err(format!("failed ({status})")),
        Ok(Ok((_, line))) => match String::from_utf8_lossy(&line).trim() {
            "" => Err("printed no key".to_owned()),
            key => Ok(Secret::new(key)),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_command_is_bounded_in_time() {
        for command in ["exec sleep 600", "exec yes"] {
            let outcome = first_line_of(command, &Environment::default(), Duration::from_millis(250)).await;
            assert_eq!(outcome, Err("did not finish in 0.25 seconds".to_owned()));
        }
    }
}
