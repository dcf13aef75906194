//! What `prill connect` remembers. It is kept apart from the database, so that a database can be shared.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use prill_protocol::Secret;
use serde::Deserialize;
use serde_json::{Map, json};

use crate::{Home, files};

const FORMAT_VERSION: u64 = 1;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Connection {
    pub api_key: Option<Secret>,
    pub base_url: Option<String>,
    pub model: Option<String>,
}

/// What `/mcp login` got from one server.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct McpSignIn {
    /// The tokens and what they are for, as JSON.
    pub grant: Secret,
    pub client_secret: Option<Secret>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Credentials {
    last_connected: Option<String>,
    providers: IndexMap<String, Connection>,
    /// By the server's address, so that another server of the same name never gets a token.
    #[serde(default)]
    pub(crate) mcp: IndexMap<String, McpSignIn>,
}

#[derive(Debug, thiserror::Error)]
pub enum CredentialsError {
    #[error("{}: {reason}.", path.display())]
    Unreadable { path: PathBuf, reason: String },
    #[error("{}:{line}: the file is damaged; mend it, or move it away and connect again.", path.display())]
    Damaged { path: PathBuf, line: usize },
    #[error("{}: a newer prill wrote it (format {version}); update prill.", path.display())]
    Newer { path: PathBuf, version: u64 },
    #[error("{}: it cannot be saved ({}); check the folder's permissions and free space.", path.display(), cause.kind())]
    Unwritable { path: PathBuf, cause: io::Error },
}

impl Credentials {
    /// With no file, there are none.
    pub fn load(home: &Home) -> Result<Self, CredentialsError> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }

        let path = home.credentials_file();
        let text = match files::read(&path) {
            Ok(Some(text)) if !text.trim().is_empty() => text,
            Ok(_) => return Ok(Self::default()),
            Err(error) => return Err(CredentialsError::Unreadable { path, reason: error.to_string() }),
        };
        // Only the line is kept: the parser's message can quote a key.
        let damaged =
            |error: serde_json::Error| CredentialsError::Damaged { path: path.clone(), line: error.line() };
        let Header { version } = serde_json::from_str(&text).map_err(damaged)?;
        if version > FORMAT_VERSION {
            return Err(CredentialsError::Newer { path, version });
        }
        serde_json::from_str(&text).map_err(damaged)
    }

    pub fn get(&self, provider: &str) -> Option<&Connection> {
        self.providers.get(provider)
    }

    pub(crate) fn connections(&self) -> impl Iterator<Item = &Connection> {
        self.providers.values()
    }

    pub fn last_connected(&self) -> Option<&str> {
        self.last_connected.as_deref()
    }

    /// Adds or replaces one provider's connection, and makes it the last connected.
    pub fn save(home: &Home, provider: &str, connection: Connection) -> Result<(), CredentialsError> {
        Self::change(home, |credentials| {
            credentials.providers.insert(provider.to_owned(), connection);
            credentials.last_connected = Some(provider.to_owned());
        })
    }

    /// As [`Self::save`], but the last connected stays as it is.
    pub fn keep(home: &Home, provider: &str, connection: Connection) -> Result<(), CredentialsError> {
        Self::change(home, |credentials| drop(credentials.providers.insert(provider.to_owned(), connection)))
    }

    pub fn remove(home: &Home, provider: &str) -> Result<(), CredentialsError> {
        Self::change(home, |credentials| {
            credentials.providers.shift_remove(provider);
            credentials.last_connected.take_if(|name| name == provider);
        })
    }

    pub fn mcp_sign_in(&self, url: &str) -> Option<&McpSignIn> {
        self.mcp.get(url)
    }

    /// `None` forgets it.
    pub fn set_mcp_sign_in(
        home: &Home,
        url: &str,
        sign_in: Option<McpSignIn>,
    ) -> Result<(), CredentialsError> {
        Self::change(home, |credentials| match sign_in {
            Some(sign_in) => drop(credentials.mcp.insert(url.to_owned(), sign_in)),
            None => drop(credentials.mcp.shift_remove(url)),
        })
    }

    /// Held while a token is renewed, since a refresh token may be good for only one use.
    pub fn lock_for_refresh(home: &Home) -> io::Result<File> {
        lock(&home.credentials_file().with_extension("refresh.lock"))
    }

    fn change(home: &Home, change: impl FnOnce(&mut Self)) -> Result<(), CredentialsError> {
        let path = home.credentials_file();
        let unwritable = |cause| CredentialsError::Unwritable { path: path.clone(), cause };
        home.create().map_err(unwritable)?;
        let _lock = lock(&path.with_extension("lock")).map_err(unwritable)?;
        let mut credentials = Self::load(home)?;
        change(&mut credentials);
        files::replace(&path, &credentials.to_json()).map_err(unwritable)
    }

    /// Spelt out, because a `Secret` serialises as its mask.
    fn to_json(&self) -> String {
        let providers = self.providers.iter().map(|(name, Connection { api_key, base_url, model })| {
            let api_key = api_key.as_ref().map(Secret::expose);
            (name.clone(), json!({ "api_key": api_key, "base_url": base_url, "model": model }))
        });
        let providers: Map<_, _> = providers.collect();
        let mut file = json!({ "version": FORMAT_VERSION, "last_connected": self.last_connected, "providers": providers });
        for (url, McpSignIn { grant, client_secret }) in &self.mcp {
            let client_secret = client_secret.as_ref().map(Secret::expose);
            file["mcp"][url] = json!({ "grant": grant.expose(), "client_secret": client_secret });
        }
        format!("{file:#}\n")
    }
}

/// The lock is on a file of its own, since the credentials are replaced by renaming.
fn lock(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().create(true).append(true).mode(prill_disk::PRIVATE).open(path)?;
    file.lock()?;
    Ok(file)
}
