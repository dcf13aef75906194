//! Answers the host's own user on the Unix socket. Nothing that a peer sends comes here.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use prill_config::Home;
use prill_protocol::Level;
use tokio::io::DuplexStream;
use tokio::net::{UnixListener, UnixStream};

use super::Shared;
use crate::desk;
use crate::lines::{self, Lines};
use crate::wire::{Answer, Errand, Listed, MAX_NOTE_BYTES};

pub(super) struct Clerk {
    listener: UnixListener,
    path: PathBuf,
    _lock: File,
}

impl Clerk {
    pub fn bind(home: &Home) -> Result<Self, String> {
        let (folder, path) = (home.relay(), desk::socket(home));
        let failed = |error: io::Error| {
            format!("cannot make {} ({error}); set PRILL_HOME to a short path that you own", path.display())
        };
        prill_disk::create_private_folder(&folder).map_err(failed)?;
        // The socket has the umask's mode for a moment.
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).map_err(failed)?;
        let lock = File::create(folder.join("lock")).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(error) => failed(error),
            TryLockError::WouldBlock => {
                "a relay is running already; stop it, or give this one another PRILL_HOME".to_owned()
            }
        })?;
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path).map_err(failed)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600)).map_err(failed)?;
        Ok(Self { listener, path, _lock: lock })
    }

    pub async fn attend(self, relay: Arc<Shared>) {
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(serve(stream, relay.clone()))),
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

impl Drop for Clerk {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

async fn serve(stream: UnixStream, relay: Arc<Shared>) -> io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut errands = Lines::new(reader, MAX_NOTE_BYTES);
    while let Some(errand) = errands.next().await {
        let (answer, tools): (Answer, _) = match run(errand, &relay).await {
            Ok((peers, tools)) => (Ok(peers), tools),
            Err(cause) => (Err(cause), None),
        };
        lines::send(&mut writer, &answer).await?;
        if let Some(mut tools) = tools {
            let mut user = tokio::io::join(errands.into_rest(), writer);
            return tokio::io::copy_bidirectional(&mut user, &mut tools).await.map(drop);
        }
    }
    Ok(())
}

async fn run(
    errand: Result<Errand, String>,
    relay: &Shared,
) -> Result<(Vec<Listed>, Option<DuplexStream>), String> {
    Ok(match errand? {
        Errand::List => (relay.roster.list(), None),
        Errand::Revoke { name } => {
            relay.roster.named(&name)?.revoke()?;
            relay.news.tell(Level::Info, format!("{name} was revoked."));
            (Vec::new(), None)
        }
        Errand::Open { name } => {
            (Vec::new(), Some(relay.roster.named(&name)?.open(relay.pulse.timeout).await?))
        }
    })
}
