//! The gate: which calls run, which ask, and which are refused.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use prill_agent::Gate;
use prill_config::ApprovalMode;
use prill_protocol::{Decision, Effect, Event, Intent, Level};
use tokio::sync::oneshot;

use crate::inbox::Mailbox;
use crate::recorder::Events;

const DENIED: &str = "Refused: the user's settings deny changes and commands. Say what you would have done.";
const NOBODY_TO_ASK: &str = "Refused: this needs the user's approval, and prill cannot ask for it in this run. \
                             Say what you would have done; the user can run prill again with --yes.";

/// What happens to a call that needs approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approvals {
    Ask,
    Grant,
    /// Nobody is there, and a script must never hang.
    Refuse,
}

pub(crate) struct Gatekeeper {
    mode: ApprovalMode,
    approvals: Approvals,
    events: Events,
    mailbox: Arc<Mailbox>,
    /// Calls with effects run one at a time, so one question is open at most.
    question: Mutex<Option<(String, oneshot::Sender<Decision>)>>,
}

impl Gatekeeper {
    pub(crate) fn new(
        mode: ApprovalMode,
        approvals: Approvals,
        events: Events,
        mailbox: Arc<Mailbox>,
    ) -> Self {
        Self { mode, approvals, events, mailbox, question: Mutex::default() }
    }

    /// An answer to any other call than the one that waits is dropped.
    pub(crate) fn decide(&self, call_id: &str, decision: Decision) {
        let mut question = self.question.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, answer)) = question.take_if(|(asked, _)| asked == call_id) {
            let _ = answer.send(decision);
        }
    }

    async fn approve(&self, call_id: &str, tool: &str, intent: &Intent) -> Result<(), String> {
        match self.approvals {
            Approvals::Grant => Ok(()),
            Approvals::Refuse => {
                let text =
                    format!("refused {tool} {}, which needs approval; pass --yes to allow it", intent.title);
                self.events.notice(Level::Warning, text);
                Err(NOBODY_TO_ASK.to_owned())
            }
            Approvals::Ask => match self.ask(call_id, tool, intent).await {
                Some(Decision::Allow) => Ok(()),
                Some(Decision::Refuse { reason: Some(reason) }) => {
                    Err(format!("The user refused this call: {reason}"))
                }
                _ => Err("The user refused this call.".to_owned()),
            },
        }
    }

    async fn ask(&self, call_id: &str, tool: &str, intent: &Intent) -> Option<Decision> {
        let (answer, decision) = oneshot::channel();
        *self.question.lock().unwrap_or_else(PoisonError::into_inner) = Some((call_id.to_owned(), answer));
        self.events.send(Event::ApprovalRequested {
            call_id: call_id.into(),
            tool: tool.into(),
            intent: intent.clone(),
        });
        decision.await.ok()
    }
}

#[async_trait]
impl Gate for Gatekeeper {
    async fn admit(&self, call_id: &str, tool: &str, intent: &Intent) -> Result<(), String> {
        if let Effect::Read { path } | Effect::Write { path, .. } | Effect::Delete { path } = &intent.effect {
            self.mailbox.note_work_in(path.into());
        }
        if matches!(intent.effect, Effect::Read { .. } | Effect::Internal) {
            return Ok(());
        }
        match self.mode {
            ApprovalMode::Allow => Ok(()),
            ApprovalMode::Warn => {
                self.events.notice(Level::Warning, format!("running {tool} {} without asking", intent.title));
                Ok(())
            }
            ApprovalMode::Auto | ApprovalMode::RequireApproval => self.approve(call_id, tool, intent).await,
            ApprovalMode::Deny => Err(DENIED.to_owned()),
        }
    }
}
