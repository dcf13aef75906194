//! One hook's process.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use prill_config::{ChangedScript, Hook};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::timeout;

/// From each stream. An answer may carry a whole file as `updatedInput`.
pub const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// How long to read on after the exit, when something that the hook left running holds its pipes.
const LINGER: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("was not run: {0}")]
    Changed(#[from] ChangedScript),
    #[error("could not be started ({})", .0.kind())]
    NotStarted(#[from] io::Error),
    #[error("did not finish in {} s and was stopped; raise its `timeout` if it needs longer", .0.as_secs_f32())]
    TimedOut(Duration),
    #[error("failed ({status}){}{stderr}", if stderr.is_empty() { "" } else { ": " })]
    Status { status: ExitStatus, stderr: String },
    #[error("gave an answer that cannot be used: {0}")]
    BadAnswer(String),
}

pub struct Exit {
    pub status: ExitStatus,
    pub stdout: String,
    /// Its end, where the answer would be, was dropped.
    pub is_stdout_cut: bool,
    pub stderr: String,
}

/// Kills the hook and all that it started, unless it ended by itself.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

pub async fn run(hook: &Hook, input: &str, folder: &Path, project: &Path) -> Result<Exit, Failure> {
    // Many one-line hooks use bash's syntax.
    let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
    let mut child = Command::new(shell)
        .args(["-c", &hook.command])
        .current_dir(folder)
        .env("CLAUDE_PROJECT_DIR", project)
        .env("PRILL_PROJECT_DIR", project)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());

    let feed = async move {
        if let Some(mut stdin) = stdin {
            // A hook need not read its input.
            _ = stdin.write_all(input.as_bytes()).await;
        }
    };
    let finish = async {
        let mut talk = std::pin::pin!(async {
            tokio::join!(feed, collect(out, &mut stdout), collect(err, &mut stderr));
        });
        tokio::select! {
            () = &mut talk => child.wait().await,
            status = child.wait() => {
                group.0 = None;
                _ = timeout(LINGER, talk).await;
                status
            }
        }
    };
    let status = timeout(hook.timeout, finish).await.map_err(|_| Failure::TimedOut(hook.timeout))??;
    group.0 = None;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').trim().to_owned();
    Ok(Exit {
        status,
        stdout: text(&stdout),
        is_stdout_cut: stdout.len() > MAX_OUTPUT_BYTES,
        stderr: text(&stderr),
    })
}

/// Reads past the limit too, so that the hook is not left blocked on a full pipe.
async fn collect(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut stream) = stream else { return };
    let mut chunk = vec![0; 16 << 10];
    while let Ok(count @ 1..) = stream.read(&mut chunk).await {
        kept.extend_from_slice(&chunk[..count.min(MAX_OUTPUT_BYTES + 1 - kept.len())]);
    }
}
