//! A host that the peer has opened, and what a call sees of it.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use prill_host::{Host, HostError, LocalHost, LocalOptions, SandboxOptions};
use tokio_util::sync::CancellationToken;

use super::PeerOptions;
use crate::opening::{Again, Open};
use crate::wire::{Outbox, kind};
use crate::{Place, RemoteOptions, lock};

pub struct Site {
    pub host: Arc<LocalHost>,
    pub place: Place,
    options: RemoteOptions,
    is_hidden_variable: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    states: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Site {
    pub async fn open(Open { options, again }: Open, peer: &PeerOptions) -> Result<Self, HostError> {
        let Again { place, shell, first_process } = match again {
            Some(again) => again,
            None => Again { place: find_place(&options, peer)?, shell: None, first_process: 1 },
        };
        let (names, is_key) = (options.hidden_variables.clone(), Arc::clone(&peer.is_hidden_variable));
        let is_hidden_variable =
            Arc::new(move |name: &str| names.iter().any(|it| it == name) || is_key(name));
        let host = LocalHost::new(LocalOptions {
            workspace: place.workspace.clone(),
            saved_output: options.saves_output.then(|| peer.saved_output.clone()),
            is_hidden_variable: is_hidden_variable.clone(),
            sandbox: SandboxOptions {
                project: place.project.clone(),
                prill_home: peer.prill_home.clone(),
                user_home: peer.user_home.clone(),
                ..options.sandbox.clone()
            },
        });
        let host = Arc::new(host.counting_processes_from(first_process.min(1 << 30)));
        if shell.is_some() {
            host.use_shell(shell.as_deref()).await?;
        }
        Ok(Self { host, place, options, is_hidden_variable, states: Mutex::default() })
    }
}

fn find_place(options: &RemoteOptions, peer: &PeerOptions) -> Result<Place, HostError> {
    let workspace = folder(&options.workspace, peer)?;
    let project = match &options.sandbox.project {
        unset if unset.as_os_str().is_empty() => (peer.project_of)(&workspace),
        project => folder(project, peer)?,
    };
    Ok(Place { workspace, project, prill_home: peer.prill_home.clone(), user_home: peer.user_home.clone() })
}

fn folder(path: &Path, peer: &PeerOptions) -> Result<PathBuf, HostError> {
    let whole = match (path.strip_prefix("~"), &peer.user_home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => peer.folder.join(path),
    };
    let is_folder =
        |real: PathBuf| if real.is_dir() { Ok(real) } else { Err(io::ErrorKind::NotADirectory.into()) };
    whole.canonicalize().and_then(is_folder).map_err(|error| HostError::Io {
        action: format!("work in {}", prill_text::one_line(&whole.to_string_lossy(), 200)),
        cause: match error.kind() {
            io::ErrorKind::NotFound => "the other machine has no such folder; name one that it has".into(),
            kind => format!("{kind}; name another folder"),
        },
    })
}

/// What a call is answered with.
pub struct Context {
    pub(super) site: Arc<Site>,
    pub(super) cancel: CancellationToken,
    pub(super) ended: CancellationToken,
    pub(super) outbox: Outbox,
    pub(super) id: u64,
}

impl Context {
    pub fn host(&self) -> &Arc<LocalHost> {
        &self.site.host
    }

    pub fn place(&self) -> &Place {
        &self.site.place
    }

    pub fn options(&self) -> &RemoteOptions {
        &self.site.options
    }

    /// Fires when the caller cancels, and when the link ends.
    pub fn cancel(&self) -> &CancellationToken {
        &self.cancel
    }

    /// Then no reply will arrive.
    pub fn is_link_lost(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// Whether commands go without this environment variable.
    pub fn hides_variable(&self, name: &str) -> bool {
        (self.site.is_hidden_variable)(name)
    }

    pub fn output(&self, text: &str) {
        self.outbox.send(kind::OUTPUT, self.id, text.as_bytes());
    }

    /// This host's one value of a type. It is lost with the connection. `make` must not call this.
    pub fn state<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let mut states = lock(&self.site.states);
        if let Some(known) = states.get(&TypeId::of::<T>()).and_then(|it| Arc::clone(it).downcast().ok()) {
            return known;
        }
        let made = Arc::new(make());
        states.insert(TypeId::of::<T>(), made.clone());
        made
    }
}
