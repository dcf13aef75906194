//! Takes ops from the front end, and runs one turn or command at a time.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use prill_protocol::{Delivery, Event, Level, Op, Outcome, SessionHandle, TurnStatus, UserMessage};
use prill_undo::UndoError;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, interval_at};
use tokio_util::sync::CancellationToken;

use crate::attachments::message_from;
use crate::commands;
use crate::events::Events;
use crate::gate::Guards;
use crate::session::{Session, SessionOptions};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);

/// Opens a conversation and serves it on the current Tokio runtime, until the handle shuts it
/// down or is dropped.
pub fn start(options: SessionOptions) -> Result<SessionHandle, UndoError> {
    let (handle, port) = prill_protocol::connect();
    let session = Session::open(options, Events::new(port.events))?;
    let desk =
        Desk { ops: port.ops, waiting: VecDeque::new(), is_closing: false, guards: session.guards.clone() };
    tokio::spawn(desk.serve(session));
    Ok(handle)
}

enum Job {
    Turn(UserMessage),
    Command(String),
}

/// The part of a session that stays free to listen while a job has the rest.
struct Desk {
    ops: UnboundedReceiver<Op>,
    waiting: VecDeque<Job>,
    is_closing: bool,
    guards: Arc<Guards>,
}

impl Desk {
    async fn serve(mut self, mut session: Session) {
        if let Some(program) = &self.guards.config.settings.shell.program
            && let Err(error) = self.guards.host.use_shell(Some(program)).await
        {
            self.guards.events.notice(Level::Warning, format!("`shell.program` is not used: {error}"));
        }
        while let Some(job) = self.next_job().await {
            let cancel = CancellationToken::new();
            let recorder = session.conversation.recorder.clone();
            let checkpoint = || recorder.checkpoint();
            match job {
                Job::Turn(message) => {
                    let outcome =
                        self.attend(session.turn(message, cancel.clone()), &cancel, checkpoint).await;
                    let has_plan = outcome.status == TurnStatus::Completed && !outcome.text.is_empty();
                    self.settle(outcome);
                    if has_plan && self.waiting.is_empty() {
                        let verdict = self
                            .attend(cancel.run_until_cancelled(session.offer_plan()), &cancel, checkpoint)
                            .await;
                        self.waiting.extend(verdict.flatten().map(Job::Turn));
                        self.queue_late_steering();
                    }
                }
                Job::Command(line) => {
                    let command = cancel.run_until_cancelled(commands::run(&mut session, &line));
                    if self.attend(command, &cancel, checkpoint).await == Some(ControlFlow::Break(())) {
                        self.is_closing = true;
                    }
                    self.queue_late_steering();
                }
            }
            if self.waiting.is_empty() && !self.is_closing {
                self.guards.events.send(Event::Idle);
            }
        }
        session.leave("other").await;
        self.guards.host.shutdown().await;
        // The database closes before the event stream does, which is the front end's cue to exit.
        drop(session);
    }

    async fn next_job(&mut self) -> Option<Job> {
        while !self.is_closing {
            if let Some(job) = self.waiting.pop_front() {
                return Some(job);
            }
            match self.ops.recv().await? {
                Op::Submit { input, .. } => match message_from(input, &self.guards.config).await {
                    Ok(message) => return Some(Job::Turn(message)),
                    Err(cause) => {
                        self.guards.events.send(Event::Result(Outcome::failed(cause, Outcome::BAD_USAGE)));
                        self.guards.events.send(Event::Idle);
                    }
                },
                Op::Command { line } => return Some(Job::Command(line)),
                Op::Shutdown => break,
                _ => {}
            }
        }
        None
    }

    /// Drives `job` to its end, taking ops meanwhile.
    async fn attend<T>(
        &mut self,
        job: impl Future<Output = T>,
        cancel: &CancellationToken,
        checkpoint: impl Fn(),
    ) -> T {
        let mut job = pin!(job);
        let mut ticks = interval_at(Instant::now() + CHECKPOINT_EVERY, CHECKPOINT_EVERY);
        loop {
            tokio::select! {
                done = &mut job => return done,
                op = self.ops.recv(), if !self.is_closing => self.take(op.unwrap_or(Op::Shutdown), cancel).await,
                _ = ticks.tick() => checkpoint(),
            }
        }
    }

    async fn take(&mut self, op: Op, cancel: &CancellationToken) {
        match op {
            Op::Submit { input, delivery } => {
                let text = input.text.clone();
                match (message_from(input, &self.guards.config).await, delivery) {
                    (Ok(message), Delivery::Steer) => self.guards.mailbox.steer(message),
                    (Ok(message), Delivery::FollowUp) => self.waiting.push_back(Job::Turn(message)),
                    (Err(cause), _) => {
                        self.guards.events.notice(Level::Error, cause);
                        return self.guards.events.send(Event::InputReturned { text, images: Vec::new() });
                    }
                }
                self.guards.events.send(Event::InputQueued { text, delivery });
            }
            Op::Command { line } => {
                self.guards
                    .events
                    .send(Event::InputQueued { text: line.clone(), delivery: Delivery::FollowUp });
                self.waiting.push_back(Job::Command(line));
            }
            Op::Decide { id, decision } => self.guards.questions.decide(id, decision),
            Op::Cancel | Op::Promote => cancel.cancel(),
            Op::Withdraw | Op::Query { .. } | Op::Remember(_) => {}
            Op::Shutdown => {
                self.is_closing = true;
                cancel.cancel();
            }
        }
    }

    /// What waits was written for a turn that would succeed, so after any other it is handed back.
    fn settle(&mut self, outcome: Outcome) {
        self.queue_late_steering();
        if outcome.status != TurnStatus::Completed {
            for job in self.waiting.drain(..) {
                let text = match job {
                    Job::Turn(message) => message.text(),
                    Job::Command(line) => line,
                };
                self.guards.events.send(Event::InputReturned { text, images: Vec::new() });
            }
        }
        self.guards.events.send(Event::Result(outcome));
    }

    /// Steering that came after the last model call goes first, as a turn of its own.
    fn queue_late_steering(&mut self) {
        for message in self.guards.mailbox.take_steering().into_iter().rev() {
            self.waiting.push_front(Job::Turn(message));
        }
    }
}
