//! A program of the user's that prill talks to, outside the sandbox.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::timeout;

use super::REAP_WAIT;
use super::sessions::{self, Sessions};
use super::spawn::{Launch, c_string};
use crate::Status;
use crate::local::paths::is_program;

/// It and all that it starts end when this is dropped, or when prill is killed.
pub struct Piped {
    leader: Pid,
    sessions: Arc<Sessions>,
    status: watch::Receiver<Status>,
    has_ended: bool,
}

pub struct Pipes {
    pub input: Sender,
    pub output: Receiver,
    pub errors: Receiver,
}

impl Piped {
    /// `variables` are its whole environment. A bare name is looked for on their `PATH`.
    pub fn start(
        program: &Path,
        arguments: &[String],
        variables: &BTreeMap<OsString, OsString>,
        folder: &Path,
    ) -> io::Result<(Self, Pipes)> {
        let program = if program.is_absolute() {
            program.to_owned()
        } else {
            let folders = variables.get(OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths);
            let mut paths = folders.map(|on_path| folder.join(on_path).join(program));
            paths.find(|path| is_program(path)).ok_or(io::ErrorKind::NotFound)?
        };
        let name = program.to_string_lossy();
        let arguments: Vec<&str> = [&*name].into_iter().chain(arguments.iter().map(String::as_str)).collect();
        let environment =
            variables.iter().map(|(name, value)| c_string([&**name, value].join(OsStr::new("="))));
        let environment = environment.collect::<io::Result<Vec<_>>>()?;

        let ((stdin, input), (output, stdout), (errors, stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let pipes = Pipes {
            input: Sender::from_owned_fd(input.into())?,
            output: Receiver::from_owned_fd(output.into())?,
            errors: Receiver::from_owned_fd(errors.into())?,
        };
        let mut exits = signal(SignalKind::child())?;
        let launch = Launch { program: &program, arguments: &arguments, environment: &environment, folder };
        let leader = launch.spawn_with([stdin.as_fd(), stdout.as_fd(), stderr.as_fd()])?;
        let sessions = Arc::<Sessions>::default();
        sessions.add(leader, true);

        let (report, status) = watch::channel(Status::Running);
        tokio::spawn(async move {
            while exits.recv().await.is_some() {
                let exit = match waitpid(Some(leader), WaitOptions::NOHANG) {
                    Ok(None) => continue,
                    Ok(Some((_, exit))) => exit,
                    Err(_) => return,
                };
                report.send_replace(Status::of(exit));
                return;
            }
        });
        Ok((Self { leader, sessions, status, has_ended: false }, pipes))
    }

    pub async fn exited(&self) -> Status {
        let mut status = self.status.clone();
        status.wait_for(|status| *status != Status::Running).await.map_or(Status::Stopped, |status| *status)
    }

    /// Gives it `grace` to exit by itself, and then ends whatever is left. Returns how it exited by itself.
    pub async fn end(mut self, grace: Duration) -> Option<Status> {
        let own_exit = timeout(grace, self.exited()).await.ok();
        self.sessions.end_all().await;
        self.has_ended = true;
        let _ = timeout(REAP_WAIT, self.exited()).await;
        own_exit
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        if !self.has_ended && *self.status.borrow() == Status::Running {
            sessions::kill(self.leader);
        }
    }
}
