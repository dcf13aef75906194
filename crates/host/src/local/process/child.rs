//! One running command, and the task that reads its output.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{Mutex, Notify, watch};

use super::capture::Capture;
use super::shell::Shell;
use crate::Status;
use crate::sandbox::Confinement;

const CHUNK_BYTES: usize = 32 << 10;
/// As much as a pipe can hold. Any more is from a process that the shell left behind.
const MAX_CHUNKS_AFTER_EXIT: usize = 32;

pub struct Child {
    pub leader: Pid,
    pub confinement: Option<Confinement>,
    pub input: Mutex<Option<Sender>>,
    pub capture: Mutex<Capture>,
    pub printed: Notify,
    status: watch::Sender<Status>,
}

impl Child {
    pub fn spawn(
        shell: &Shell,
        line: &str,
        confinement: Option<Confinement>,
        capture: Capture,
        is_background: bool,
    ) -> io::Result<Arc<Self>> {
        let (stdin, input): (OwnedFd, _) = if is_background {
            let (reader, writer) = io::pipe()?;
            (reader.into(), Some(Sender::from_owned_fd(writer.into())?))
        } else {
            (File::open("/dev/null")?.into(), None)
        };
        Self::reading(stdin, input, shell, line, confinement, capture)
    }

    /// `input` is the other end of `stdin`, for a background process.
    pub fn reading(
        stdin: OwnedFd,
        input: Option<Sender>,
        shell: &Shell,
        line: &str,
        confinement: Option<Confinement>,
        capture: Capture,
    ) -> io::Result<Arc<Self>> {
        let is_background = input.is_some();
        let (reader, stdout) = io::pipe()?;
        let pipe = Receiver::from_owned_fd(reader.into())?;
        let exits = signal(SignalKind::child())?;
        let child = Arc::new(Self {
            leader: shell.spawn(line, confinement.as_ref(), stdin.as_fd(), stdout.as_fd())?,
            confinement,
            input: Mutex::new(input),
            capture: Mutex::new(capture),
            printed: Notify::new(),
            status: watch::Sender::new(Status::Running),
        });
        tokio::spawn(Arc::clone(&child).pump(exits, pipe, is_background));
        Ok(child)
    }

    pub fn status(&self) -> Status {
        *self.status.borrow()
    }

    /// By then all that the shell printed has been captured.
    pub async fn exited(&self) {
        let _ = self.status.subscribe().wait_for(|status| *status != Status::Running).await;
    }

    async fn pump(self: Arc<Self>, mut exits: Signal, pipe: Receiver, is_background: bool) {
        let mut buffer = vec![0; CHUNK_BYTES];
        let mut is_open = true;
        let status = loop {
            tokio::select! {
                biased;
                _ = exits.recv() => if let Some(status) = self.reap() { break status },
                read = read(&pipe, &mut buffer), if is_open => match read {
                    Some(length) => self.record(&buffer[..length]).await,
                    None => is_open = false,
                },
            }
        };
        // Waiting for the pipe to close would wait for `sleep 600 &`. The system is asked directly,
        // because the runtime may not have heard of the last bytes yet.
        for _ in 0..MAX_CHUNKS_AFTER_EXIT {
            let Ok(length @ 1..) = rustix::io::read(&pipe, &mut buffer[..]) else { break };
            self.record(&buffer[..length]).await;
        }
        self.capture.lock().await.finish().await;
        self.status.send_replace(status);
        // What the shell left behind would block or die if nobody read its output.
        while let Some(length) = read(&pipe, &mut buffer).await {
            if is_background {
                self.record(&buffer[..length]).await;
            }
            tokio::task::yield_now().await;
        }
    }

    /// `None` if it was another child that exited.
    fn reap(&self) -> Option<Status> {
        let Ok(exit) = waitpid(Some(self.leader), WaitOptions::NOHANG) else { return Some(Status::Stopped) };
        exit.map(|(_, exit)| Status::of(exit))
    }

    async fn record(&self, bytes: &[u8]) {
        self.capture.lock().await.push(bytes).await;
        self.printed.notify_one();
        if bytes.len() == CHUNK_BYTES {
            tokio::task::yield_now().await;
        }
    }
}

/// `None` at the end.
async fn read(pipe: &Receiver, buffer: &mut [u8]) -> Option<usize> {
    loop {
        pipe.readable().await.ok()?;
        match pipe.try_read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            result => return result.ok().filter(|length| *length > 0),
        }
    }
}
