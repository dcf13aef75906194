//! One run of `ssh`, and what `start.sh` says through it.

use std::collections::VecDeque;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prill_text::{one_line, printable};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::Ssh;
use crate::{Stream, VERSION, lock};

const START: &str = include_str!("start.sh");
const MARK: &str = "prill-ssh ";
/// These outrank the user's config. The model's commands run at the far end, so no agent, display,
/// ticket or port of this machine is lent to it, and the stream is kept free of a terminal.
const OPTIONS: [&str; 7] =
    ["-T", "-a", "-x", "-k", "-oClearAllForwardings=yes", "-oControlMaster=no", "-oRemoteCommand=none"];
/// ssh must stay in the terminal's foreground to ask for a password, where Ctrl+C would end it
/// along with the command that was meant. It leaves a signal alone that was ignored when it started.
const DEAF_TO_INTERRUPTS: &str = "trap '' INT QUIT; exec \"$0\" \"$@\"";
const MAX_LINE_BYTES: u64 = 4096;
const MAX_NOISE_BYTES: usize = 64 << 10;
const KEPT_LINES: usize = 2;
const EXIT_WAIT: Duration = Duration::from_secs(2);

pub struct Login {
    pub input: ChildStdin,
    output: BufReader<ChildStdout>,
    pub process: Process,
}

/// Dropping it ends ssh.
pub struct Process {
    child: Child,
    last_errors: Arc<Mutex<VecDeque<String>>>,
    reading: JoinHandle<()>,
}

impl Login {
    /// With `listener`, ssh may ask questions at the terminal, and its messages go there as they come.
    pub fn start(ssh: &Ssh, listener: Option<mpsc::Sender<String>>) -> Result<Self, String> {
        let script: Vec<&str> = START.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", DEAF_TO_INTERRUPTS]).arg(&ssh.program).args(OPTIONS);
        command.args(listener.is_none().then_some("-oBatchMode=yes")).args(ssh.address.arguments());
        command.arg(format!("exec sh -c '{}' sh {VERSION}", script.join(" ")));
        // `SendEnv` in the user's config could pass them on.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| (ssh.is_hidden_variable)(&name.to_string_lossy()))
        {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child =
            command.spawn().map_err(|error| format!("ssh could not be started ({error}); try again."))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((input, output), errors) = pipes.ok_or("ssh was started without its pipes; try again.")?;
        let last_errors = Arc::default();
        let reading = tokio::spawn(keep_errors(errors, Arc::clone(&last_errors), listener));
        Ok(Self { input, output: BufReader::new(output), process: Process { child, last_errors, reading } })
    }

    /// What the script says next. `None` if ssh ends first, or something else prints without end.
    pub async fn next(&mut self) -> Option<String> {
        let mut noise = 0;
        while noise < MAX_NOISE_BYTES {
            let line = read_line(&mut self.output).await?;
            if let Some(said) = line.strip_prefix(MARK) {
                return Some(shown(said));
            }
            noise += line.len();
        }
        lock(&self.process.last_errors).push_back("the login shell there prints without end".into());
        None
    }

    pub fn into_stream(self) -> (Stream, Process) {
        (Stream::new(self.output, self.input), self.process)
    }
}

impl Process {
    /// Its exit code, if it is about to have one, and the last that it said.
    pub async fn end(&mut self) -> (Option<i32>, Option<String>) {
        let status = timeout(EXIT_WAIT, self.child.wait()).await.ok().and_then(Result::ok);
        if status.is_some() && !self.reading.is_finished() {
            let _ = timeout(EXIT_WAIT, &mut self.reading).await;
        }
        let words = Vec::from(lock(&self.last_errors).clone()).join(" ");
        let words = Some(words.trim_end_matches('.').to_owned()).filter(|words| !words.is_empty());
        (status.and_then(|status| status.code()), words)
    }
}

impl Drop for Process {
    /// Not SIGKILL, so that ssh puts the terminal back if it is asking for a password.
    fn drop(&mut self) {
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process(pid, Signal::TERM);
        }
        self.reading.abort();
    }
}

async fn keep_errors(
    errors: ChildStderr,
    last: Arc<Mutex<VecDeque<String>>>,
    listener: Option<mpsc::Sender<String>>,
) {
    let mut errors = BufReader::new(errors);
    while let Some(line) = read_line(&mut errors).await {
        let line = shown(&line);
        if line.is_empty() {
            continue;
        }
        if let Some(listener) = &listener {
            let _ = listener.try_send(line.clone());
        }
        let mut last = lock(&last);
        last.push_back(line);
        if last.len() > KEPT_LINES {
            last.pop_front();
        }
    }
}

async fn read_line(reader: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let mut line = Vec::new();
    reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok().filter(|length| *length > 0)?;
    Some(String::from_utf8_lossy(&line).into_owned())
}

fn shown(line: &str) -> String {
    printable(&one_line(line, 300)).into_owned()
}
