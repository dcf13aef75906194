//! Files, search and processes behind one trait. All OS-specific code lives here.
//!
//! Requests and replies are plain data, and coarse: a tool call needs at most two of them, one to
//! work out what would happen and one to do it.

mod error;
mod files;
mod heap;
mod local;
mod process;
mod protection;
pub mod raw;
mod sandbox;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use prill_text::Masker;
use tokio_util::sync::CancellationToken;

pub use error::HostError;
pub use files::{
    Content, Found, Limits, Links, ListRequest, Loaded, Location, MAX_LOADED_BYTES, Match, Page,
    SearchRequest, View, ViewRequest, Viewed, WriteRequest,
};
pub use heap::share_one_heap;
pub use local::{LocalHost, LocalOptions, Piped, Pipes, is_network_mount, resolve, save_output};
pub use process::{
    Attached, Attachment, CommandRequest, Omitted, Output, ProcessAction, ProcessId, ProcessInfo, Report,
    Saved, ShellInfo, Status, Wait,
};
pub use protection::{Escalation, Obstacle, Permit, Protection, SandboxMode, SandboxOptions};
pub use sandbox::env_files::has_secret_name;
pub use sandbox::seal::{Held, Ran, Seal, SealOptions, SealedCommand, copy_folder};

#[async_trait]
pub trait Host: Send + Sync {
    /// Like every path in a reply, it may be on another machine.
    fn workspace(&self) -> &Path;

    /// The operating system and the shell, for the prompt.
    fn description(&self) -> String;

    /// Sets the sandbox up, if that has not been done. The answer never changes: if this much cannot
    /// be had later, the command fails.
    async fn protection(&self) -> Protection;

    /// Whether confined commands have the network without asking.
    fn has_network(&self) -> bool;

    /// The project's `.env` files and the examples beside them, the shallowest first. The tree is read
    /// once, and after that only where it has changed.
    async fn env_files(&self) -> Vec<PathBuf>;

    /// Keeps these secrets out of the files that later commands' output is saved in. They are never sent
    /// to another machine, which masks its own.
    fn mask_saved_output(&self, masker: Masker);

    async fn shells(&self) -> Vec<ShellInfo>;

    /// Chooses the shell for later commands, by name or path. `None` is bash, or else sh.
    async fn use_shell(&self, wanted: Option<&str>) -> Result<ShellInfo, HostError>;

    /// Where `path` leads. It may be relative to the workspace, start with `~/`, or not exist.
    /// This and every other call about files refuses a hidden path.
    async fn locate(&self, path: &str) -> Result<Location, HostError>;

    /// A part of a file of any size, for reading.
    async fn view(&self, request: ViewRequest) -> Result<Viewed, HostError>;

    /// Locates a file and reads the whole of it, for changing.
    async fn load(&self, path: &str, links: Links) -> Result<Loaded, HostError>;

    /// Returns the new version. A failure leaves the file as it was.
    async fn write(&self, request: WriteRequest) -> Result<String, HostError>;

    /// Removes a file or a link, if it is still at `version`.
    async fn delete(&self, file: Location, version: String) -> Result<(), HostError>;

    /// Names, the shallowest first. A folder's ends with a slash.
    async fn list(&self, request: ListRequest) -> Result<Found<String>, HostError>;

    /// Matching lines, by path and line number.
    async fn search(&self, request: SearchRequest) -> Result<Found<Match>, HostError>;

    /// Runs a command until its shell exits. A timeout, a cancel or dropping the call ends all that
    /// it started. `on_output` gets clean text, bounded in rate and in total.
    async fn run(
        &self,
        request: CommandRequest,
        timeout: std::time::Duration,
        on_output: &(dyn for<'a> Fn(&'a str) + Send + Sync),
        cancel: &CancellationToken,
    ) -> Result<Report, HostError>;

    /// Starts a background process, and reports on its first moments.
    async fn start(&self, request: CommandRequest) -> Result<(ProcessId, Report), HostError>;

    /// Starts a POSIX shell script that is confined like a command. The stream is its stdin and stdout.
    async fn attach(&self, script: &str) -> Result<(Attached, tokio::net::UnixStream), HostError>;

    /// Acts on a background process, and reports what it has printed since the last report.
    /// A cancel only ends the waiting.
    async fn control(
        &self,
        id: ProcessId,
        action: ProcessAction,
        cancel: &CancellationToken,
    ) -> Result<Report, HostError>;

    async fn processes(&self) -> Result<Vec<ProcessInfo>, HostError>;

    /// The same, but each status may be out of date, so that a remote host need not ask.
    async fn started(&self) -> Result<Vec<ProcessInfo>, HostError> {
        self.processes().await
    }

    /// Ends every process that was started, including those that a finished command left behind.
    async fn shutdown(&self);
}
