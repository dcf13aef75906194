//! Signals are caught on a task of their own, so that they stop the agent even while the front end
//! is stuck writing to a pipe that nobody reads.

use std::io;
use std::time::Duration;

use prill_protocol::{Op, SessionHandle, TurnStatus};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// How long the front end has to print its last words, once the session has closed.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// How long an interactive one has to save its draft and end the session itself.
const TIME_TO_SAVE: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caught {
    /// The turn has been cancelled.
    Interrupt,
    /// The session is about to be told to shut down.
    End,
}

/// While this lives, a signal lets prill end its commands and close its log before it exits.
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hang_up: Option<Signal>,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: (!is_under_nohup()).then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    /// Acts on each signal, and then reports it. Ctrl+C ends the session unless `is_interactive`.
    pub(crate) fn guard(
        mut self,
        session: &SessionHandle,
        is_interactive: bool,
    ) -> UnboundedReceiver<Caught> {
        let (ops, (report, caught)) = (session.sender(), unbounded_channel());
        tokio::spawn(async move {
            while self.next().await == Caught::Interrupt && is_interactive {
                let _ = (ops.send(Op::Cancel), report.send(Caught::Interrupt));
            }
            let _ = report.send(Caught::End);
            if is_interactive {
                let _ = tokio::time::timeout(TIME_TO_SAVE, ops.closed()).await;
            }
            let _ = ops.send(Op::Shutdown);
            tokio::select! {
                _ = self.next() => {}
                () = async { ops.closed().await; tokio::time::sleep(LAST_WORDS).await } => {}
            }
            crate::screen::restore();
            std::process::exit(TurnStatus::Interrupted.exit_code().into());
        });
        caught
    }

    /// For a front end that ends its sessions itself, whichever signal comes.
    pub async fn any(&mut self) {
        self.next().await;
    }

    async fn next(&mut self) -> Caught {
        tokio::select! {
            _ = self.interrupt.recv() => Caught::Interrupt,
            _ = self.terminate.recv() => Caught::End,
            Some(()) = async { self.hang_up.as_mut()?.recv().await } => Caught::End,
        }
    }
}

#[allow(unsafe_code)]
fn is_under_nohup() -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
