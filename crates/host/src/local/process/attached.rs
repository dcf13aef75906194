//! A process that prill talks to, in the same sandbox as a command.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::net::UnixStream;

use super::capture::Capture;
use super::child::Child;
use super::shell::POSIX_SHELL;
use super::{Processes, lock, sessions};
use crate::sandbox::Confinement;
use crate::{Attached, Attachment, HostError, Limits, Status};

const KEPT_OF_ERRORS: Limits = Limits { bytes: 1500, lines: 15 };

struct AttachedChild(Arc<Child>);

#[async_trait]
impl Attachment for AttachedChild {
    async fn exited(&self) -> Status {
        self.0.exited().await;
        self.0.status()
    }

    async fn take_errors(&self) -> String {
        let output = self.0.capture.lock().await.take().await;
        match output.omitted {
            Some(omitted) => format!("{}…\n{}", output.head, omitted.tail),
            None => output.head,
        }
    }
}

impl Drop for AttachedChild {
    fn drop(&mut self) {
        if self.0.status() == Status::Running {
            sessions::kill(self.0.leader);
        }
    }
}

impl Processes {
    /// One socket is both stdin and stdout, which leaves a command's own output to stderr.
    pub async fn attach(&self, script: &str) -> Result<(Attached, UnixStream), HostError> {
        let confinement = self.sandbox.confine(None).await?;
        let needs_watchdog = !confinement.as_ref().is_some_and(Confinement::ends_with_prill);
        let line = format!("exec {POSIX_SHELL} -c {} 1>&0", prill_text::shell_word(script));
        let capture = Capture::new(KEPT_OF_ERRORS, None, lock(&self.masker).clone());
        let start = || {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            ours.set_nonblocking(true)?;
            let stream = UnixStream::from_std(ours)?;
            Ok((Child::reading(theirs.into(), None, &self.shell, &line, confinement, capture)?, stream))
        };
        let (child, stream) = start().map_err(|error| HostError::io("start it", &error))?;
        self.sessions.add(child.leader, needs_watchdog);
        Ok((Box::new(AttachedChild(child)), stream))
    }
}
