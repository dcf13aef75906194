//! Starting a sub-agent, and making one go on.

use std::sync::Arc;

use prill_agent::{ToolError, ToolOutput};
use prill_config::definitions::AgentDefinition;
use prill_protocol::{Child, ChildState};
use prill_providers::Resolved;
use prill_store::SessionLog;
use prill_text::one_line;
use tokio_util::sync::CancellationToken;

use super::run::Assignment;
use super::{Conclusion, Member, Run, account, definitions};
use crate::gate::{Guards, Passage};

const RECENT_BYTES: usize = 6000;
const MOST_QUEUED: usize = 64;

/// How much of its parent's conversation a sub-agent is shown.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum View {
    Minimal,
    Recent,
    Full,
}

pub(crate) struct Order {
    pub agent: String,
    pub prompt: String,
    pub is_background: bool,
    pub has_worktree: bool,
    pub view: View,
}

/// An agent, as the parent of others.
#[derive(Clone)]
pub(crate) struct Starter {
    pub passage: Passage,
    pub model: Arc<Resolved>,
}

impl Starter {
    pub(crate) async fn start(
        &self,
        order: Order,
        cancel: &CancellationToken,
    ) -> Result<ToolOutput, ToolError> {
        let id = self.enlist(order, None).map_err(ToolError::Failed)?;
        Ok(self.outcome_of(&id, cancel).await)
    }

    pub(crate) async fn send(
        &self,
        id: &str,
        message: String,
        cancel: &CancellationToken,
    ) -> Result<ToolOutput, ToolError> {
        let said = self.deliver(id, message).map_err(ToolError::Failed)?;
        Ok(if self.own_id().is_some() { self.outcome_of(id, cancel).await } else { ToolOutput::text(said) })
    }

    /// Steers a running one, and starts any other again with its own transcript.
    pub(crate) fn deliver(&self, id: &str, message: String) -> Result<String, String> {
        let crew = &self.passage.work.crew;
        let child = crew.get(id)?;
        let id = child.id.as_str();
        if child.state.is_live() && (self.own_id().is_none() || child.parent == self.own_id()) {
            crew.update(id, |member| member.mail.push(message));
            return Ok(format!("{id} will get that before its next step."));
        }
        if child.parent != self.own_id() {
            return Err(format!("{id} was started by another agent, which alone can make it go on"));
        }
        let definition = self.definition(&child.agent)?;
        let is_free = crew.update(id, |member| {
            if member.run.is_none() {
                member.mail.push(message);
                member.merged = None;
                let is_background = child.parent.is_none();
                member.child =
                    Child { state: ChildState::Queued, report: None, is_background, ..child.clone() };
            }
            member.run.is_none()
        });
        if is_free != Some(true) {
            return Err(format!("{id} has not stopped yet; try again in a moment"));
        }
        self.launch(id, definition, None, None);
        Ok(format!("{id} goes on in the background, and its report will come by itself."))
    }

    /// `beside` is the sub-agent whose work the new one checks, in that one's folder and slot.
    pub(super) fn enlist(&self, order: Order, beside: Option<Arc<Guards>>) -> Result<String, String> {
        let (guards, crew) = (&self.passage.guards, &self.passage.work.crew);
        let definition = match &beside {
            Some(_) => definitions::find(&order.agent, guards)?,
            None => self.definition(&order.agent)?,
        };
        if order.has_worktree && guards.site.is_remote() {
            return Err("A remote workspace has no worktrees, so leave `worktree` out.".to_owned());
        }
        if order.has_worktree && guards.role.as_ref().is_some_and(|role| role.worktree.is_some()) {
            return Err("You are in a worktree already, so leave `worktree` out.".to_owned());
        }
        let log = SessionLog::child_of(&self.passage.work.recorder.info());
        let parent = beside.as_ref().unwrap_or(guards).role.as_ref().map(|role| role.id.clone());
        let briefing = self.briefing(&order);

        let mut state = crew.state();
        if state.members.iter().filter(|member| member.run.is_some()).count() >= MOST_QUEUED {
            return Err("Too many sub-agents are waiting to run; wait for some of them first.".to_owned());
        }
        let id = format!("a{}", state.members.len() + 1);
        let child = Child {
            id: id.clone(),
            agent: definition.name.clone(),
            title: one_line(&order.prompt, 80),
            is_background: order.is_background && parent.is_none(),
            parent,
            conversation: log.info().uuid.clone(),
            is_isolated: order.has_worktree,
            ..Child::default()
        };
        crew.log(&child);
        state.members.push(Member { mail: vec![briefing], ..Member::new(child) });
        drop(state);
        self.launch(&id, definition, Some(log), beside);
        Ok(id)
    }

    /// Waits for one in the foreground, and takes it down with the caller.
    pub(super) async fn outcome_of(&self, id: &str, cancel: &CancellationToken) -> ToolOutput {
        let crew = &self.passage.work.crew;
        if crew.get(id).is_ok_and(|child| child.is_background) {
            return ToolOutput::text(format!(
                "Started {id} in the background. Its report will come by itself."
            ));
        }
        if cancel.run_until_cancelled(crew.wait(Some(id))).await.is_none() {
            let _ = crew.cancel(id, "the turn was interrupted");
            crew.stop(id).await;
        }
        let output = crew.update(id, |member| ToolOutput {
            is_error: !matches!(member.child.state, ChildState::Completed | ChildState::Waiting),
            diff: member.merged.clone(),
            ..ToolOutput::text(account(&member.child))
        });
        output.unwrap_or_default()
    }

    /// On a task of its own, so that a panic there ends only that sub-agent.
    fn launch(
        &self,
        id: &str,
        definition: AgentDefinition,
        log: Option<SessionLog>,
        beside: Option<Arc<Guards>>,
    ) {
        let (work, cancel) = (self.passage.work.clone(), CancellationToken::new());
        let assignment = Assignment {
            id: id.to_owned(),
            definition,
            parent: self.clone(),
            beside,
            cancel: cancel.clone(),
        };
        let (id, mut state) = (id.to_owned(), self.passage.work.crew.state());
        let running = tokio::spawn(assignment.run(log));
        if let Ok(member) = state.find(&id) {
            member.run = Some(Run { cancel, task: running.abort_handle() });
        }
        drop(state);
        tokio::spawn(async move {
            let broke = || Conclusion {
                state: ChildState::Failed,
                report: "It failed inside prill, effects unknown. Check before you try again.".to_owned(),
            };
            let conclusion = running.await.unwrap_or_else(|_| broke());
            work.crew.conclude(&id, conclusion);
        });
    }

    fn definition(&self, name: &str) -> Result<AgentDefinition, String> {
        let guards = &self.passage.guards;
        let (definition, mode) = (definitions::find(name, guards)?, guards.policy.mode().name);
        let profiles = &guards.config.settings.modes.profiles;
        let allowed = profiles.iter().find(|(it, _)| it.eq_ignore_ascii_case(&mode));
        let is_it =
            |name: &String| definitions::find(name, guards).is_ok_and(|it| it.name == definition.name);
        match allowed.and_then(|(_, mode)| mode.allowed_subagent_modes.as_ref()) {
            Some(allowed) if !allowed.iter().any(is_it) => {
                Err(format!("Refused: the `{mode}` mode starts only these agents: {}.", allowed.join(", ")))
            }
            _ => Ok(definition),
        }
    }

    /// Where the parent's window is all that is known, since the child's model is not found yet.
    fn briefing(&self, order: &Order) -> String {
        let room = crate::prompt::result_chars(self.model.model.endpoint().abilities.context_window);
        let digest = self.passage.recorder.with_tally(|tally| match order.view {
            View::Minimal => String::new(),
            View::Recent => tally.digest(false, RECENT_BYTES.min(room)),
            View::Full => tally.digest(true, room.saturating_mul(3)),
        });
        match digest.as_str() {
            "" => order.prompt.clone(),
            _ => format!(
                "For background only, this is the end of your parent's conversation.\n\
                 <background>\n{digest}\n</background>\n\nYour job:\n{}",
                order.prompt
            ),
        }
    }

    fn own_id(&self) -> Option<String> {
        self.passage.guards.role.as_ref().map(|role| role.id.clone())
    }
}
