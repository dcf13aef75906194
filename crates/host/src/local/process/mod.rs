//! Commands, in the foreground and the background.

mod attached;
mod capture;
mod child;
mod live;
pub mod piped;
pub mod sessions;
mod shell;
pub mod spawn;
pub mod spill;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prill_text::Masker;
use tokio::io::AsyncWriteExt;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::lock;
use crate::sandbox::{Confinement, Sandbox};
use crate::{
    CommandRequest, Escalation, HostError, Output, ProcessAction, ProcessId, ProcessInfo, Report, Status,
    Wait,
};
use capture::Capture;
use child::Child;
use sessions::Sessions;
use shell::Shell;

const MAX_RUNNING: usize = 32;
const MAX_REMEMBERED: usize = 64;
/// Long enough to see a command fail at once.
const FIRST_OUTPUT_WAIT: Duration = Duration::from_millis(500);
const OUTPUT_WAIT: Duration = Duration::from_secs(2);
/// Output comes in bursts, and half of one misleads.
const BURST: Duration = Duration::from_millis(100);
const INPUT_WAIT: Duration = Duration::from_secs(5);
/// A process stuck in the kernel outlasts even SIGKILL.
const REAP_WAIT: Duration = Duration::from_secs(1);

pub struct Processes {
    pub shell: Shell,
    /// For saved output.
    pub masker: Mutex<Masker>,
    pub first_id: ProcessId,
    sandbox: Arc<Sandbox>,
    sessions: Arc<Sessions>,
    background: Mutex<BTreeMap<ProcessId, Background>>,
}

struct Background {
    command: String,
    escalation: Option<Escalation>,
    child: Arc<Child>,
}

impl Processes {
    pub fn new(sandbox: Arc<Sandbox>) -> Self {
        let shell = Shell::new(sandbox.options.clone());
        Self {
            shell,
            masker: Mutex::default(),
            first_id: 1,
            sandbox,
            sessions: Arc::default(),
            background: Mutex::default(),
        }
    }

    pub async fn run(
        &self,
        request: CommandRequest,
        limit: Duration,
        on_output: &(dyn Fn(&str) + Send + Sync),
        cancel: &CancellationToken,
    ) -> Result<Report, HostError> {
        let confinement = self.sandbox.confine(request.escalation).await?;
        if cancel.is_cancelled() {
            return Ok(Report { status: Status::Stopped, output: Output::default(), obstacle: None });
        }
        let child = self.spawn(&request, confinement, false)?;
        let _guard = KillIfRunning(&child);
        let show = async || {
            let news = child.capture.lock().await.take_live();
            if !news.is_empty() {
                on_output(&news);
            }
        };
        let keep_showing = async {
            loop {
                sleep(live::TICK).await;
                show().await;
            }
        };
        let status = tokio::select! {
            biased;
            () = child.exited() => child.status(),
            () = cancel.cancelled() => Status::Stopped,
            () = sleep(limit) => Status::TimedOut,
            never = keep_showing => never,
        };
        if matches!(status, Status::Stopped | Status::TimedOut) {
            self.stop(&child).await;
        }
        show().await;
        Ok(report(&child, status, true).await)
    }

    pub async fn start(&self, request: CommandRequest) -> Result<(ProcessId, Report), HostError> {
        let confinement = self.sandbox.confine(request.escalation).await?;
        let (id, child) = self.register(request, confinement)?;
        wait_for_output(&child, FIRST_OUTPUT_WAIT).await;
        Ok((id, report(&child, child.status(), true).await))
    }

    pub async fn control(
        &self,
        id: ProcessId,
        action: ProcessAction,
        cancel: &CancellationToken,
    ) -> Result<Report, HostError> {
        let child = lock(&self.background).get(&id).map(|process| Arc::clone(&process.child));
        let child = child.ok_or(HostError::NoSuchProcess(id))?;
        let wait = match action {
            ProcessAction::Poll(wait) => wait,
            ProcessAction::Write { input, then_close } => {
                let sent = cancel.run_until_cancelled(send(&child, &input, then_close)).await;
                sent.flatten().ok_or(HostError::InputRefused(id))?;
                Wait::ForOutput
            }
            ProcessAction::Stop => {
                let was_running = child.status() == Status::Running;
                self.stop(&child).await;
                return Ok(
                    report(&child, if was_running { Status::Stopped } else { child.status() }, false).await
                );
            }
        };
        let waiting = async {
            match wait {
                Wait::ForOutput => wait_for_output(&child, OUTPUT_WAIT).await,
                Wait::ForExit(limit) => drop(timeout(limit, child.exited()).await),
            }
        };
        cancel.run_until_cancelled(waiting).await;
        Ok(report(&child, child.status(), false).await)
    }

    pub fn list(&self) -> Vec<ProcessInfo> {
        let describe = |(id, process): (&ProcessId, &Background)| ProcessInfo {
            id: *id,
            command: process.command.clone(),
            status: process.child.status(),
            escalation: process.escalation,
        };
        lock(&self.background).iter().map(describe).collect()
    }

    pub async fn shutdown(&self) {
        self.sessions.end_all().await;
        self.sandbox.shutdown();
    }

    fn register(
        &self,
        request: CommandRequest,
        confinement: Option<Confinement>,
    ) -> Result<(ProcessId, Arc<Child>), HostError> {
        let mut table = lock(&self.background);
        let is_running = |process: &Background| process.child.status() == Status::Running;
        if table.values().filter(|process| is_running(process)).count() >= MAX_RUNNING {
            return Err(HostError::TooManyProcesses(MAX_RUNNING));
        }
        let child = self.spawn(&request, confinement, true)?;
        let id = table.last_key_value().map_or(self.first_id, |(last, _)| last + 1);
        if table.len() >= MAX_REMEMBERED {
            table.extract_if(.., |_, process| !is_running(process)).next();
        }
        table.insert(
            id,
            Background {
                command: request.command,
                escalation: request.escalation,
                child: Arc::clone(&child),
            },
        );
        Ok((id, child))
    }

    fn spawn(
        &self,
        request: &CommandRequest,
        confinement: Option<Confinement>,
        is_background: bool,
    ) -> Result<Arc<Child>, HostError> {
        let masker = lock(&self.masker).clone();
        let capture = Capture::new(request.limits, self.sandbox.options.saved_output.clone(), masker);
        let child = Child::spawn(&self.shell, &request.command, confinement, capture, is_background)
            .map_err(|error| {
                HostError::io(format!("start the command in {}", self.shell.folder().display()), &error)
            })?;
        self.sessions
            .add(child.leader, !child.confinement.as_ref().is_some_and(Confinement::ends_with_prill));
        Ok(child)
    }

    async fn stop(&self, child: &Child) {
        self.sessions.end(child.leader).await;
        let _ = timeout(REAP_WAIT, child.exited()).await;
    }
}

/// For a call that is dropped, which cannot wait for anything.
struct KillIfRunning<'a>(&'a Child);

impl Drop for KillIfRunning<'_> {
    fn drop(&mut self) {
        if self.0.status() == Status::Running {
            sessions::kill(self.0.leader);
        }
    }
}

/// The status is read before this is called, so that an exit is never reported before the last output.
async fn report(child: &Child, status: Status, is_first: bool) -> Report {
    let output = child.capture.lock().await.take().await;
    let obstacle = child.confinement.as_ref().and_then(|confinement| {
        let has_failed = matches!(status, Status::Exited(1..) | Status::Signalled(_) | Status::TimedOut);
        confinement.tidy(is_first).or_else(|| confinement.blame(&output, has_failed))
    });
    Report { status, output, obstacle }
}

async fn wait_for_output(child: &Child, limit: Duration) {
    let printed = async {
        while !child.capture.lock().await.has_news() {
            child.printed.notified().await;
        }
        sleep(BURST).await;
    };
    tokio::select! {
        () = child.exited() => {}
        _ = timeout(limit, printed) => {}
    }
}

async fn send(child: &Child, text: &str, then_close: bool) -> Option<()> {
    let mut input = child.input.lock().await;
    timeout(INPUT_WAIT, input.as_mut()?.write_all(text.as_bytes())).await.ok()?.ok()?;
    if then_close {
        *input = None;
    }
    Some(())
}
