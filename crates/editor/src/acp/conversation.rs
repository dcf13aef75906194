//! One open conversation. ACP answers a request when its work is over, so each request becomes one op,
//! and is answered when the session is next idle.

use std::collections::VecDeque;

use agent_client_protocol::Error;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ContentBlock, ErrorCode, PromptResponse, SetSessionConfigOptionResponse, StopReason,
};
use prill_protocol::{Decision, Event, Level, Op, Outcome, Query, Record, SessionHandle, TurnStatus};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::asking::Asker;
use super::menus::{self, Menus};
use super::narrator::Narrator;
use super::prompt::{self, Meaning};
use super::{error, not_open};

pub(super) enum Order {
    Do(Work, Box<Responder>),
    Cancel,
    Close,
}

impl Order {
    /// For one that came as its conversation closed.
    pub(super) fn turn_away(self) {
        if let Self::Do(_, responder) = self {
            let _ = responder.respond_with_error(not_open());
        }
    }
}

pub(super) enum Work {
    Prompt(Vec<ContentBlock>),
    Mode(String),
    /// Its id and its value.
    Option(String, String),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Prompt,
    Mode,
    Option,
}

struct Job {
    kind: Kind,
    responder: Box<Responder>,
    is_cancelled: bool,
    is_cut_short: bool,
    outcome: Option<Outcome>,
    /// Why a mode or an option was not set.
    fault: Option<String>,
}

pub(super) struct Conversation {
    session: SessionHandle,
    narrator: Narrator,
    menus: Menus,
    asker: Asker,
    waiting: VecDeque<(Op, Job)>,
    running: Option<Job>,
    /// Also during a turn that no request began, such as for a sub-agent's report.
    is_busy: bool,
}

impl Conversation {
    pub(super) fn new(session: SessionHandle, narrator: Narrator, menus: Menus) -> Self {
        let (asker, waiting) = (Asker::default(), VecDeque::new());
        Self { session, narrator, menus, asker, waiting, running: None, is_busy: false }
    }

    pub(super) async fn serve(
        mut self,
        held: Vec<Event>,
        inbox: &mut UnboundedReceiver<Order>,
        closing: &CancellationToken,
    ) {
        self.menus.first_updates().into_iter().for_each(|update| self.narrator.send(update));
        held.into_iter().for_each(|event| self.see(event));
        loop {
            let uncancelled =
                self.running.as_ref().filter(|job| !job.is_cancelled && job.kind == Kind::Prompt);
            let request = uncancelled.map(|job| job.responder.cancellation());
            // Orders go before answers, so that a cancel overtakes what it cancels.
            tokio::select! {
                biased;
                () = closing.cancelled() => break,
                Some(()) = async { request?.cancelled().await; Some(()) } => self.stop_turn(),
                event = self.session.next() => match event {
                    Some(event) => self.see(event),
                    None => break,
                },
                order = inbox.recv() => match order {
                    Some(Order::Do(work, responder)) => self.queue(work, responder),
                    Some(Order::Cancel) => self.cancel(),
                    Some(Order::Close) | None => break,
                },
                Some((id, decision)) = self.asker.answer(&self.narrator) => {
                    // A prompt that waits may have been sent after the cancel that this answer belongs to.
                    if decision.is_none() {
                        self.stop_turn();
                    }
                    // A sub-agent in the background may outlive the cancel, and must not wait for ever.
                    let decision = decision.unwrap_or(Decision::Refuse { reason: None });
                    self.session.send(Op::Decide { id, decision });
                }
            }
            if !self.is_busy
                && let Some((op, job)) = self.waiting.pop_front()
            {
                (self.running, self.is_busy) = (Some(job), true);
                self.session.send(op);
            }
        }
        self.cancel();
        self.session.send(Op::Shutdown);
        while let Some(event) = self.session.next().await {
            self.see(event);
        }
        let unfinished = self.running.take().into_iter().chain(self.waiting.drain(..).map(|(_, job)| job));
        for job in unfinished {
            let _ = job.responder.respond_with_result(match job.kind {
                Kind::Prompt => Ok(stopped(StopReason::Cancelled)),
                Kind::Mode | Kind::Option => Err(not_open()),
            });
        }
        inbox.close();
        while let Some(order) = inbox.recv().await {
            order.turn_away();
        }
    }

    fn queue(&mut self, work: Work, responder: Box<Responder>) {
        let (kind, op) = match work {
            Work::Mode(name) => (Kind::Mode, self.menus.choose(menus::MODE, &name)),
            Work::Option(id, value) => (Kind::Option, self.menus.choose(&id, &value)),
            Work::Prompt(blocks) => match prompt::read(blocks, |name| self.menus.has_command(name)) {
                Ok(Meaning::Op(op)) => (Kind::Prompt, Ok(op)),
                Ok(Meaning::NotHere(why)) => {
                    self.narrator.say(&why);
                    return drop(responder.respond(stopped(StopReason::EndTurn)));
                }
                Err(error) => (Kind::Prompt, Err(error)),
            },
        };
        match op {
            Ok(op) => {
                let job = Job {
                    kind,
                    responder,
                    is_cancelled: false,
                    is_cut_short: false,
                    outcome: None,
                    fault: None,
                };
                self.waiting.push_back((op, job));
            }
            Err(error) => drop(responder.respond_with_error(error)),
        }
    }

    fn cancel(&mut self) {
        for (op, job) in std::mem::take(&mut self.waiting) {
            match job.kind {
                Kind::Prompt => drop(job.responder.respond(stopped(StopReason::Cancelled))),
                Kind::Mode | Kind::Option => self.waiting.push_back((op, job)),
            }
        }
        self.stop_turn();
    }

    fn stop_turn(&mut self) {
        match &mut self.running {
            Some(job) if job.kind != Kind::Prompt => return,
            Some(job) => job.is_cancelled = true,
            None => {}
        }
        self.session.send(Op::Cancel);
    }

    fn see(&mut self, event: Event) {
        self.menus.see(&event).into_iter().for_each(|update| self.narrator.send(update));
        let is_setting = self.running.as_ref().is_some_and(|job| job.kind != Kind::Prompt);
        match (event, &mut self.running) {
            (Event::TurnStarted, _) => self.is_busy = true,
            (Event::Idle, _) => {
                self.is_busy = false;
                self.narrator.end_turn();
                self.finish();
                // A turn may have added a command or a skill, and a server may have listed its prompts.
                self.session.send(Op::Query { id: 0, query: Query::Outline });
            }
            (Event::Result(outcome), Some(job)) => job.outcome = Some(outcome),
            (Event::Result(Outcome { error: Some(cause), .. }), None) => {
                self.narrator.notice(Level::Warning, &cause)
            }
            (Event::CommandOutput { .. }, _) if is_setting => {}
            (Event::CommandFailed { error, .. }, Some(job)) if is_setting => job.fault = Some(error),
            (Event::QuestionWithdrawn { id }, _) => self.asker.withdraw(id, &self.narrator),
            (Event::Question(question), _) => self.asker.ask(question, &mut self.narrator),
            (event @ Event::ApprovalRequested { .. }, _) => self.asker.approve(event, &mut self.narrator),
            (event, job) => {
                if let (Event::Entry { entry }, Some(job)) = (&event, job)
                    && let Record::Assistant(reply) = &entry.record
                {
                    job.is_cut_short = reply.stop == prill_protocol::StopReason::Length;
                }
                self.narrator.tell(event);
            }
        }
    }

    fn finish(&mut self) {
        let Some(mut job) = self.running.take() else { return };
        let answer = match (job.fault.take(), job.kind) {
            (Some(cause), _) => Err(error(ErrorCode::InternalError, cause)),
            (None, Kind::Mode) => Ok(json!({})),
            (None, Kind::Option) => Ok(json!(SetSessionConfigOptionResponse::new(self.menus.options()))),
            (None, Kind::Prompt) => self.stop_reason(&mut job).map(stopped),
        };
        let _ = job.responder.respond_with_result(answer);
    }

    fn stop_reason(&mut self, job: &mut Job) -> Result<StopReason, Error> {
        let ending = job.outcome.take().map(|outcome| (outcome.status, outcome.error.unwrap_or_default()));
        Ok(match ending {
            _ if job.is_cancelled => StopReason::Cancelled,
            Some((TurnStatus::Interrupted, _)) => StopReason::Cancelled,
            Some((TurnStatus::Failed, cause)) => return Err(error(ErrorCode::InternalError, cause)),
            Some((TurnStatus::Stopped, cause)) => {
                self.narrator.say(&format!("Stopped: {cause}"));
                if job.is_cut_short { StopReason::MaxTokens } else { StopReason::MaxTurnRequests }
            }
            _ if job.is_cut_short => StopReason::MaxTokens,
            _ => StopReason::EndTurn,
        })
    }
}

fn stopped(reason: StopReason) -> Value {
    json!(PromptResponse::new(reason))
}
