//! One run of a sub-agent. It is a session like any other, with a role and its parent's guards.

use std::path::Path;
use std::sync::Arc;

use prill_config::definitions::AgentDefinition;
use prill_host::ProcessAction;
use prill_protocol::{ChildState, Event, Level, Outcome, Record, TurnStatus, UserMessage};
use prill_providers::{Choice, Resolved};
use prill_store::SessionLog;
use prill_text::one_line;
use prill_worktree::Worktree;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::definitions::Isolation;
use super::verdict::passes;
use super::worktrees::mark_conflicts;
use super::{Conclusion, Crew, Role, Starter};
use crate::events::Events;
use crate::gate::Guards;
use crate::history::mend;
use crate::recorder::{Payer, Recorder};
use crate::serve::CHECKPOINT_EVERY;
use crate::session::Session;

/// What other agents' definitions say for "a model of that size".
const SIZES: [&str; 3] = ["haiku", "sonnet", "opus"];
const NO_TRANSCRIPT: &str = "It has no transcript to go on from; start a new one with `task`.";
const ASK_FOR_VERDICT: &str =
    "Give your findings again, ending with a line `VERDICT: PASS` or `VERDICT: FAIL`.";

pub(super) struct Assignment {
    pub id: String,
    pub definition: AgentDefinition,
    pub parent: Starter,
    /// The sub-agent whose work this one checks.
    pub beside: Option<Arc<Guards>>,
    pub cancel: CancellationToken,
}

impl Assignment {
    /// `log` is there for its first run.
    pub(super) async fn run(self, log: Option<SessionLog>) -> Conclusion {
        let needs_slot = self.beside.is_none() && self.parent.passage.guards.role.is_none();
        let slot =
            async { if needs_slot { self.crew().slots.clone().acquire_owned().await.ok() } else { None } };
        let Some(_slot) = self.cancel.run_until_cancelled(slot).await else { return failed("cancelled") };
        self.crew().update(&self.id, |member| {
            if member.child.state == ChildState::Queued {
                member.child.state = ChildState::Running;
            }
        });
        self.work(log).await.unwrap_or_else(failed)
    }

    pub(super) fn crew(&self) -> &Crew {
        &self.parent.passage.work.crew
    }

    async fn work(&self, log: Option<SessionLog>) -> Result<Conclusion, String> {
        let (sender, mut events) = unbounded_channel();
        let own_events = Events::new(sender, false);
        let model = self.cancel.run_until_cancelled(self.model()).await.ok_or("cancelled")??;
        let is_resumed = log.is_none();
        let recorder = self.recorder(log, &own_events)?;
        let mut worktree = self.worktree().await?;
        let mut to_settle = match worktree.as_mut().filter(|_| is_resumed) {
            Some(worktree) => mark_conflicts(worktree).await,
            None => String::new(),
        };
        let guards = self.guards(worktree.as_ref(), own_events).await;
        let mut session =
            Session::for_child(guards.clone(), recorder, self.parent.passage.work.clone(), model)?;

        let mut conclusion = failed("It had nothing to do.");
        let mut reminder = self.beside.as_ref().map(|_| ASK_FOR_VERDICT.to_owned());
        while let Some(text) = self.crew().take_mail(&self.id) {
            let text = text + &std::mem::take(&mut to_settle);
            let outcome = self.attend(&mut session, UserMessage::from_text(text), &mut events).await;
            conclusion = conclusion_of(outcome, guards.role.as_deref());
            if conclusion.state != ChildState::Completed {
                break;
            }
            if let Some(reminder) = reminder.take_if(|_| passes(&conclusion.report).is_none()) {
                self.crew().update(&self.id, |member| member.mail.push(reminder));
            }
        }
        let traces = guards.role.as_ref().map(|role| role.traces().clone()).unwrap_or_default();
        let mut unmerged = Vec::new();
        if conclusion.state == ChildState::Completed && !self.cancel.is_cancelled() {
            conclusion =
                self.review(conclusion.report, &session, worktree.as_ref(), &traces, &mut unmerged).await;
        }
        if self.cancel.is_cancelled() || conclusion.state == ChildState::Failed {
            for id in traces.processes {
                let _ = guards.host.control(id, ProcessAction::Stop, &CancellationToken::new()).await;
            }
        }
        if let Some(worktree) = worktree {
            guards.language_servers.stop();
            guards.host.shutdown().await;
            self.tidy(worktree, &unmerged, &mut conclusion).await;
        }
        Ok(conclusion)
    }

    async fn attend(
        &self,
        session: &mut Session,
        message: UserMessage,
        events: &mut UnboundedReceiver<Event>,
    ) -> Outcome {
        let recorder = session.conversation.recorder.clone();
        let mut turn = Box::pin(session.turn(message, None, self.cancel.clone()));
        let mut ticks = tokio::time::interval(CHECKPOINT_EVERY);
        loop {
            tokio::select! {
                biased;
                Some(event) = events.recv() => self.relay(event, &recorder),
                _ = ticks.tick() => recorder.checkpoint(),
                outcome = &mut turn => {
                    std::iter::from_fn(|| events.try_recv().ok()).for_each(|event| self.relay(event, &recorder));
                    return outcome;
                }
            }
        }
    }

    /// Of all that a sub-agent does, the user sees one line.
    fn relay(&self, event: Event, recorder: &Recorder) {
        let events = &self.crew().events;
        let doing = match event {
            Event::ToolStarted { tool, intent, .. } => {
                let step = one_line(&format!("{tool} {}", intent.title), 120);
                self.crew().note_step(&self.id, step.clone());
                step
            }
            Event::Entry { entry } if matches!(entry.record, Record::User(_) | Record::ToolResult(_)) => {
                "thinking".into()
            }
            Event::TurnEnded { .. } => "ending".to_owned(),
            Event::Busy { doing } => doing,
            Event::Retrying { cause, .. } => one_line(&format!("retrying: {cause}"), 120),
            Event::Notice { level: level @ (Level::Warning | Level::Error), text } => {
                return events.notice_once(level, text);
            }
            _ => return,
        };
        let spend = recorder.info().spend;
        self.crew().update(&self.id, |member| member.child.spend = spend);
        events.send(Event::ChildActivity { child: self.id.clone(), doing, spend });
    }

    async fn model(&self) -> Result<Arc<Resolved>, String> {
        let guards = &self.parent.passage.guards;
        let config = &guards.main_config;
        let is_usable = |name: &String| {
            !SIZES.contains(&name.as_str()) || config.settings.models.profiles.contains_key(name)
        };
        let Some(name) = self.definition.model.clone().filter(is_usable).or_else(|| guards.sub_model())
        else {
            return Ok(self.parent.model.clone());
        };
        let resolved = prill_providers::resolve(config, &Choice { provider: None, model: Some(name) }).await;
        resolved.map(Arc::new).map_err(|error| error.to_string())
    }

    fn recorder(&self, new: Option<SessionLog>, events: &Events) -> Result<Arc<Recorder>, String> {
        let main = &self.parent.passage.work.recorder;
        let kept = self.crew().update(&self.id, |member| member.unsaved.take()).flatten();
        let (store, uuid) =
            (main.with_log(|log| log.store().cloned()), self.crew().get(&self.id)?.conversation);
        let is_first = new.is_some();
        let log = match (new, kept, &store) {
            (Some(mut log), _, Some(store)) => log.save(store).map(|()| log),
            (Some(log), _, None) => Ok(log),
            (None, Some(kept), _) => {
                Ok(kept.with_log(|log| std::mem::replace(log, SessionLog::child_of(log.info()))))
            }
            (None, None, store) => {
                let found = store.as_ref().and_then(|store| Some((store, store.find(&uuid, None).ok()?)));
                let (store, info) = found.ok_or(NO_TRANSCRIPT)?;
                SessionLog::resume(store, info.number)
            }
        };
        let mut log = log.map_err(|error| error.to_string())?;
        mend(&mut log, None).map_err(|error| error.to_string())?;
        // prill ended before the job was logged, and a later message makes no sense without it.
        if !is_first && log.head().is_none() {
            let _ = Worktree::discard(&crate::workspace::worktree_folder(
                &self.parent.passage.guards.config,
                &uuid,
            ));
            return Err(NO_TRANSCRIPT.to_owned());
        }
        let recorder = Arc::new(Recorder::new(log, events.clone(), Payer::Parent(main.clone())));
        self.crew().update(&self.id, |member| member.unsaved = store.is_none().then(|| recorder.clone()));
        Ok(recorder)
    }

    /// One whose worktree was merged or cleaned up goes on in a fresh one.
    async fn worktree(&self) -> Result<Option<Worktree>, String> {
        let (child, config) = (self.crew().get(&self.id)?, &self.parent.passage.guards.config);
        let folder = crate::workspace::worktree_folder(config, &child.conversation);
        if !child.is_isolated {
            return Ok(None);
        }
        // What is there of one that is not logged is half made, or half removed.
        if child.worktree.is_none() || !folder.exists() {
            Worktree::discard(&folder).map_err(|error| error.to_string())?;
        }
        let worktree = match folder.exists() {
            true => Worktree::open(&config.project, &folder).await,
            false => Worktree::create(&config.project, &folder, &config.settings.sandbox.hide).await,
        };
        let path = worktree.as_ref().ok().map(|worktree| worktree.path().to_string_lossy().into_owned());
        self.crew().update(&self.id, |member| member.child.worktree = path);
        worktree.map(Some).map_err(|error| error.to_string())
    }

    async fn guards(&self, worktree: Option<&Worktree>, events: Events) -> Arc<Guards> {
        let parent = &self.parent.passage.guards;
        let place = self.beside.as_ref().unwrap_or(parent);
        let mut role = Role::new(&self.id, &self.definition, parent.role.as_deref());
        role.worktree = place.role.as_ref().and_then(|role| role.worktree.clone());
        let Some(copy) = worktree.map(Worktree::path).map(Path::to_owned) else {
            return Arc::new(place.for_child(role, events));
        };
        let isolation = Isolation {
            project: parent.config.project.clone(),
            copy,
            env_files: parent.host.env_files().await,
        };
        role.worktree = Some(isolation.clone());
        Arc::new(place.for_child(role, events).moved_to(&isolation).await)
    }
}

pub(super) fn failed(report: impl ToString) -> Conclusion {
    Conclusion { state: ChildState::Failed, report: report.to_string() }
}

fn conclusion_of(outcome: Outcome, role: Option<&Role>) -> Conclusion {
    match (role.and_then(|role| role.question.get()), outcome.status) {
        (Some(question), _) => Conclusion { state: ChildState::Waiting, report: question.clone() },
        (None, TurnStatus::Completed) => Conclusion { state: ChildState::Completed, report: outcome.text },
        (None, _) if outcome.text.is_empty() => failed(outcome.error.unwrap_or_default()),
        (None, _) => {
            failed(format!("{}\nIts last words:\n{}", outcome.error.unwrap_or_default(), outcome.text))
        }
    }
}
