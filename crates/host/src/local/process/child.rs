//! One running command, and the task that reads its output.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use rustix::process::Pid;
use tokio::net::unix::pipe::Receiver;
use tokio::process::ChildStdin;
use tokio::sync::{Mutex, Notify, watch};

use super::capture::Capture;
use crate::Status;

const CHUNK_BYTES: usize = 32 << 10;
/// As much as a pipe can hold. Any more is from a process that the shell left behind.
const MAX_CHUNKS_AFTER_EXIT: usize = 32;

pub struct Child {
    pub leader: Pid,
    pub input: Mutex<Option<ChildStdin>>,
    pub capture: Mutex<Capture>,
    pub printed: Notify,
    status: watch::Sender<Status>,
}

impl Child {
    pub fn spawn(mut command: Command, capture: Capture, is_background: bool) -> io::Result<Arc<Self>> {
        let (reader, writer) = io::pipe()?;
        let pipe = Receiver::from_owned_fd(reader.into())?;
        command.stdin(if is_background { Stdio::piped() } else { Stdio::null() });
        command.stdout(writer.try_clone()?).stderr(writer);
        let mut shell = tokio::process::Command::from(command).spawn()?;
        let leader = shell.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let child = Arc::new(Self {
            leader: leader.ok_or(io::ErrorKind::NotFound)?,
            input: Mutex::new(shell.stdin.take()),
            capture: Mutex::new(capture),
            printed: Notify::new(),
            status: watch::Sender::new(Status::Running),
        });
        tokio::spawn(Arc::clone(&child).pump(shell, pipe, is_background));
        Ok(child)
    }

    pub fn status(&self) -> Status {
        *self.status.borrow()
    }

    /// By then all that the shell printed has been captured.
    pub async fn exited(&self) {
        let _ = self.status.subscribe().wait_for(|status| *status != Status::Running).await;
    }

    async fn pump(self: Arc<Self>, mut shell: tokio::process::Child, pipe: Receiver, is_background: bool) {
        let mut buffer = vec![0; CHUNK_BYTES];
        let mut is_open = true;
        let exit = loop {
            tokio::select! {
                biased;
                exit = shell.wait() => break exit,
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
        self.status.send_replace(match exit.map(|exit| (exit.code(), exit.signal())) {
            Ok((Some(code), _)) => Status::Exited(code),
            Ok((_, Some(signal))) => Status::Signalled(signal),
            _ => Status::Stopped,
        });
        // What the shell left behind would block or die if nobody read its output.
        while let Some(length) = read(&pipe, &mut buffer).await {
            if is_background {
                self.record(&buffer[..length]).await;
            }
            tokio::task::yield_now().await;
        }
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
