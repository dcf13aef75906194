//! A seal for a trial. The sandbox guards the user from a command; a seal also keeps the answer from it.
//! So it starts from nothing, and lets in the system's folders, the toolchains and one writable folder.

mod folders;
mod reach;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod walls;

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Seek, Write};
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

pub use folders::copy_folder;

use super::policy::Policy;
use crate::local::{Launch, Sessions, c_string, find_program, is_program, kill_session};
use crate::{HostError, LocalOptions, SandboxOptions, Status};
use reach::Reach;
use walls::{Means, Walls};

/// So much of each end of a command's output is kept.
const END_BYTES: usize = 2 << 20;
const CHUNK_BYTES: usize = 32 << 10;
/// As much as a pipe can hold. Any more is from a process that the command left behind.
const MAX_CHUNKS_AFTER_EXIT: usize = 32;
const HOME: &str = "home";

#[derive(Debug, Clone, Default)]
pub struct SealOptions {
    /// All that can be written. It gets a `home`, which is `HOME`.
    pub folder: PathBuf,
    /// Beyond the system and the toolchains. A program brings its installation with it.
    pub readable: Vec<PathBuf>,
    /// Of a readable and a hidden path the longer counts, and of two alike the hidden one.
    pub hidden: Vec<PathBuf>,
    /// The machine's own, in place of a private loopback.
    pub network: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Held {
    /// Only what was let in can be read, and only the folder written.
    pub files: bool,
    /// Only what [`Seal::listen`] gave can be reached.
    pub network: bool,
    /// No other process can be seen, and none outlives the seal.
    pub processes: bool,
}

#[derive(Debug, Clone, Default)]
pub struct SealedCommand {
    /// The first is the program: a name on `PATH`, or a path as it is inside.
    pub arguments: Vec<String>,
    /// Where it starts, from the writable folder.
    pub folder: PathBuf,
    /// Over a clean environment.
    pub variables: Vec<(String, String)>,
    pub input: String,
    pub timeout: Duration,
}

impl SealedCommand {
    pub fn shell(line: &str, folder: impl Into<PathBuf>, timeout: Duration) -> Self {
        let shell = if Seal::find("bash").is_some() { "bash" } else { "sh" };
        let arguments = [shell, "-c", line].map(str::to_owned).into();
        Self { arguments, folder: folder.into(), timeout, ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ran {
    pub status: Status,
    /// Both stdout and stderr: all of it, or its two ends.
    pub output: String,
}

/// Dropping it ends the processes in it.
pub struct Seal(Arc<Inner>);

struct Inner {
    walls: Walls,
    gaps: Option<String>,
    inside: PathBuf,
    has_network: bool,
    variables: BTreeMap<String, String>,
    /// For when there are no namespaces.
    sessions: Arc<Sessions>,
    scratch: Scratch,
}

struct Scratch(PathBuf);

impl Seal {
    /// As strong as this system allows: see [`Self::held`].
    pub async fn open(options: SealOptions) -> Result<Self, HostError> {
        let opened = spawn_blocking(move || Self::open_with(&options, Means::Namespaces)).await;
        opened.map_err(|error| unsealable(error.to_string()))?
    }

    fn open_with(options: &SealOptions, means: Means) -> Result<Self, HostError> {
        let unwritable = |error| HostError::io(format!("write in {}", options.folder.display()), &error);
        let folder = options.folder.canonicalize().map_err(unwritable)?;
        let beside = folder.parent().unwrap_or(&folder);
        let scratch = tempfile::Builder::new().prefix(".seal-").tempdir_in(beside).map_err(unwritable)?;
        let scratch = Scratch(scratch.keep());
        let user_home = std::env::home_dir();
        // An older home may have links in it by now.
        if let (Ok(()), Some(own)) = (std::fs::create_dir(folder.join(HOME)), &user_home) {
            reach::copy_mirrors(own, &folder.join(HOME));
        }
        let policy = Policy::new(&LocalOptions {
            workspace: folder.clone(),
            saved_output: None,
            is_hidden_variable: Arc::new(|_| true),
            sandbox: SandboxOptions { user_home, ..SandboxOptions::default() },
        });
        let mut reach = Reach::of(options, &policy);
        let (walls, gaps) =
            Walls::raise(&policy, &mut reach, &scratch.0, options.network, means).map_err(unsealable)?;
        let inside = walls.place().map_or(folder, Path::to_owned);
        let temporary = if walls.place().is_some() { "/tmp".into() } else { scratch.0.clone() };
        let own = [("HOME", inside.join(HOME)), ("TMPDIR", temporary)];
        let mut variables = reach.variables;
        variables.extend(own.map(|(name, path)| (name.to_owned(), path.to_string_lossy().into_owned())));
        let (has_network, sessions) = (options.network, Arc::default());
        Ok(Self(Arc::new(Inner { walls, gaps, inside, has_network, variables, sessions, scratch })))
    }

    /// The program of this name on the user's `PATH`.
    pub fn find(name: &str) -> Option<PathBuf> {
        find_program(name, |_| true)
    }

    pub fn held(&self) -> Held {
        self.0.walls.held(self.0.has_network)
    }

    /// One sentence about what this system cannot seal.
    pub fn gaps(&self) -> Option<&str> {
        self.0.gaps.as_deref()
    }

    /// What commands call the writable folder.
    pub fn inside(&self) -> &Path {
        &self.0.inside
    }

    /// Whether every folder has the same name inside, so that what was built in one works in a copy.
    pub fn is_movable(&self) -> bool {
        self.0.walls.place().is_some()
    }

    /// A port on the loopback that commands have.
    pub fn listen(&self) -> io::Result<TcpListener> {
        self.0.walls.listen(self.0.has_network)
    }

    /// Waits for the program itself. What it leaves running goes on until the seal is closed.
    pub async fn run(&self, command: SealedCommand, cancel: &CancellationToken) -> Result<Ran, HostError> {
        let action = format!("run {}", command.arguments.first().map_or("nothing", String::as_str));
        let failed = |error: io::Error| HostError::io(&action, &error);
        let (inner, timeout) = (Arc::clone(&self.0), command.timeout);
        let (reader, writer) = io::pipe().map_err(failed)?;
        let mut pipe = Receiver::from_owned_fd(reader.into()).map_err(failed)?;
        let (started, start) = tokio::sync::oneshot::channel();
        // One task starts and reaps it, so it is reaped also if this call is dropped.
        let mut exit = spawn_blocking(move || {
            let leader = inner.spawn(&command, writer)?;
            drop(inner);
            let _ = started.send(leader);
            io::Result::Ok(wait(leader))
        });
        let leader = start.await.ok();
        if let Some(leader) = leader.filter(|_| !self.is_movable()) {
            self.0.sessions.add(leader, true);
        }
        let mut deadline = std::pin::pin!(tokio::time::sleep(timeout));
        let (mut ends, mut buffer, mut is_open, mut cut) =
            (Ends::default(), vec![0; CHUNK_BYTES], true, None);
        let status = loop {
            let cause = tokio::select! {
                status = &mut exit => break status.map_err(io::Error::other).flatten().map_err(failed)?,
                read = pipe.read(&mut buffer), if is_open => {
                    is_open = read.is_ok_and(|length| ends.push(&buffer[..length]) > 0);
                    continue;
                }
                () = &mut deadline, if cut.is_none() => Status::TimedOut,
                () = cancel.cancelled(), if cut.is_none() => Status::Stopped,
            };
            cut = Some(cause);
            leader.into_iter().for_each(kill_session);
        };
        for _ in 0..MAX_CHUNKS_AFTER_EXIT {
            let Ok(length @ 1..) = rustix::io::read(&pipe, &mut buffer[..]) else { break };
            ends.push(&buffer[..length]);
        }
        // What it left behind would block or die if nobody read its output.
        tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        Ok(Ran { status: cut.unwrap_or(status), output: ends.text() })
    }

    /// Returns when nothing runs inside any more, so that the folder can be read.
    pub async fn close(self) {
        if !self.is_movable() {
            self.0.sessions.end_all().await;
        }
        let _ = spawn_blocking(move || drop(self)).await;
    }
}

impl Inner {
    fn spawn(&self, command: &SealedCommand, output: io::PipeWriter) -> io::Result<Pid> {
        let mut variables = self.variables.clone();
        variables.extend(command.variables.iter().cloned());
        let arguments: Vec<&str> = command.arguments.iter().map(String::as_str).collect();
        let name = arguments.first().ok_or(io::ErrorKind::InvalidInput)?;
        let on_path = || {
            let folders = std::env::split_paths(self.variables.get("PATH")?);
            folders.chain(["/bin".into()]).map(|folder| folder.join(name)).find(|path| is_program(path))
        };
        let program = if name.contains('/') { Some(name.into()) } else { on_path() };
        let program =
            program.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "it is not installed"))?;
        let environment = variables.iter().map(|(name, value)| c_string(format!("{name}={value}")));
        let mut input = tempfile::tempfile_in(&self.scratch.0)?;
        input.write_all(command.input.as_bytes()).and_then(|()| input.rewind())?;
        let launch = Launch {
            program: &program,
            arguments: &arguments,
            environment: &environment.collect::<io::Result<Vec<_>>>()?,
            folder: &self.inside.join(&command.folder),
        };
        self.walls.spawn(&launch, input.as_fd(), output.as_fd())
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.walls.empty();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = prill_disk::remove_folder(&self.0);
    }
}

fn wait(leader: Pid) -> Status {
    let exit = rustix::io::retry_on_intr(|| waitpid(Some(leader), WaitOptions::empty())).ok().flatten();
    exit.map_or(Status::Stopped, |(_, exit)| Status::of(exit))
}

fn unsealable(cause: String) -> HostError {
    HostError::Io { action: "make the seal".into(), cause }
}

#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: usize,
}

impl Ends {
    /// Returns how many bytes it took.
    fn push(&mut self, bytes: &[u8]) -> usize {
        let (first, rest) = bytes.split_at(bytes.len().min(END_BYTES - self.head.len()));
        self.head.extend(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(END_BYTES);
        self.tail.drain(..excess);
        self.omitted += excess;
        bytes.len()
    }

    fn text(mut self) -> String {
        if self.omitted > 0 {
            self.head.extend(format!("\n[{} bytes left out]\n", self.omitted).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
