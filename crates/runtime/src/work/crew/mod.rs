//! The sub-agents of a conversation: who they are, how they stand, and what they have to tell.

mod definitions;
mod history;
mod run;
mod start;
#[cfg(test)]
mod tests;
mod verdict;
mod worktrees;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prill_agent::Journal;
use prill_config::AgentSettings;
use prill_protocol::{Child, ChildState, Level, NoteKind, Record};
use prill_providers::Resolved;
use prill_store::{Store, StoreError};
use prill_text::head;
use tokio::sync::{Semaphore, watch};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

pub(crate) use self::definitions::{Isolation, Role, catalogue};
pub(super) use self::history::CrewHistory;
pub(crate) use self::start::{Order, Starter, View};
pub(crate) use self::worktrees::discard_worktrees;
use crate::events::Events;
use crate::recorder::Recorder;

/// How long a cancelled sub-agent has to stop by itself.
const GRACE: Duration = Duration::from_secs(3);
const MOST_REPORT_BYTES: usize = 16_000;
const MOST_LISTED: usize = 20;
const MOST_STEPS_SHOWN: usize = 8;
const MOST_UNREAD_MESSAGES: usize = 16;

pub(crate) struct Crew {
    recorder: Arc<Recorder>,
    events: Events,
    slots: Arc<Semaphore>,
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    members: Vec<Member>,
    /// For the main agent's next request.
    news: Vec<Record>,
    /// Some of the news is worth a turn of its own.
    is_waking: bool,
    /// The main agent's, for sub-agents that the user sends on.
    model: Option<Arc<Resolved>>,
}

struct Member {
    child: Child,
    /// From its parent or the user, for its next request.
    mail: Vec<String>,
    steps: VecDeque<String>,
    /// What its worktree brought back.
    merged: Option<String>,
    /// Its log, if that is not in the database.
    unsaved: Option<Arc<Recorder>>,
    /// Until it has really stopped, which may be after it is cancelled.
    run: Option<Run>,
}

struct Run {
    cancel: CancellationToken,
    task: AbortHandle,
}

/// How a run came out.
struct Conclusion {
    state: ChildState,
    report: String,
}

impl Member {
    fn new(child: Child) -> Self {
        Self { child, mail: Vec::new(), steps: VecDeque::new(), merged: None, unsaved: None, run: None }
    }
}

impl State {
    fn find(&mut self, id: &str) -> Result<&mut Member, String> {
        let id = id.trim().to_lowercase();
        let number = id.trim_start_matches(['a', '#']).parse::<usize>().ok();
        let member = number.and_then(|number| self.members.get_mut(number.checked_sub(1)?));
        member.ok_or_else(|| {
            format!("there is no sub-agent `{}`; their ids are a1, a2 and so on", head(&id, 40))
        })
    }

    fn tell(&mut self, id: &str, text: String) {
        self.news.push(Record::Note { about: NoteKind::Child { id: id.to_owned() }, text });
    }
}

impl Crew {
    /// One that was running when the log ends was interrupted, and is logged so.
    pub(super) fn of(
        history: CrewHistory,
        recorder: Arc<Recorder>,
        events: Events,
        settings: &AgentSettings,
    ) -> Self {
        let CrewHistory { children, untold } = history;
        let state = State { members: children.into_iter().map(Member::new).collect(), ..State::default() };
        let slots = Arc::new(Semaphore::new(settings.max_running as usize));
        let crew =
            Self { recorder, events, slots, state: Mutex::new(state), changes: watch::Sender::new(()) };
        let mut state = crew.state();
        for index in 0..state.members.len() {
            let child = &mut state.members[index].child;
            let was_live = child.state.is_live();
            if was_live {
                (child.state, child.report) = (ChildState::Interrupted, Some(WAS_INTERRUPTED.to_owned()));
                crew.log(child);
            }
            if child.parent.is_none() && (was_live || untold.contains(&child.id)) {
                let (id, text) = (child.id.clone(), account(child));
                state.tell(&id, text);
            }
        }
        drop(state);
        crew
    }

    /// Some are running, or have not stopped yet.
    pub(crate) fn is_busy(&self) -> bool {
        self.state().members.iter().any(|member| member.run.is_some())
    }

    pub(crate) fn has_waking_news(&self) -> bool {
        self.state().is_waking
    }

    /// The news waits for the next turn, and starts none.
    pub(crate) fn stay_quiet(&self) {
        self.state().is_waking = false;
    }

    pub(super) fn take_news(&self) -> Vec<Record> {
        let mut state = self.state();
        state.is_waking = false;
        std::mem::take(&mut state.news)
    }

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub(crate) fn model(&self) -> Option<Arc<Resolved>> {
        self.state().model.clone()
    }

    pub(crate) fn set_model(&self, model: Arc<Resolved>) {
        self.state().model = Some(model);
    }

    pub(crate) fn get(&self, id: &str) -> Result<Child, String> {
        Ok(self.state().find(id)?.child.clone())
    }

    /// Those that are not over, and the latest of the rest.
    pub(crate) fn list(&self) -> String {
        let state = self.state();
        let recent = state.members.len().saturating_sub(MOST_LISTED);
        let shown =
            state.members.iter().enumerate().filter(|(at, member)| *at >= recent || is_open(&member.child));
        let rows: Vec<_> = shown.map(|(_, member)| row(&member.child)).collect();
        if rows.is_empty() {
            "There are no sub-agents.".to_owned()
        } else {
            prill_text::table(rows).trim_end().into()
        }
    }

    pub(crate) fn inspect(&self, id: &str) -> Result<String, String> {
        let mut state = self.state();
        let Member { child, steps, .. } = state.find(id)?;
        let mut lines = vec![row(child).join("  "), format!("Used: {}", child.spend)];
        lines.push(format!("Transcript: prill show {}", child.conversation));
        lines.extend(child.worktree.iter().map(|path| format!("Worktree: {path}")));
        lines.extend(steps.iter().map(|step| format!("  {step}")));
        lines.extend(child.report.clone());
        Ok(lines.join("\n"))
    }

    pub(super) fn pinned(&self) -> Option<String> {
        let state = self.state();
        let open = state.members.iter().rev().filter(|member| is_open(&member.child)).take(MOST_LISTED);
        let rows: Vec<_> = open.map(|member| row(&member.child)).collect();
        (!rows.is_empty()).then(|| format!("Your sub-agents that are not over:\n{}", prill_text::table(rows)))
    }

    /// Until that one has stopped, or with no id, until there is news or none is running.
    pub(crate) async fn wait(&self, id: Option<&str>) -> Result<(), String> {
        let mut changes = self.changes();
        loop {
            let is_over = match id {
                Some(id) => self.state().find(id)?.run.is_none(),
                None => self.has_waking_news() || !self.is_busy(),
            };
            if is_over || changes.changed().await.is_err() {
                return Ok(());
            }
        }
    }

    /// From here on nothing that it says is used.
    pub(crate) fn cancel(&self, id: &str, why: &str) -> Result<String, String> {
        self.end_early(id, ChildState::Cancelled, why)
    }

    fn end_early(&self, id: &str, how: ChildState, why: &str) -> Result<String, String> {
        let mut state = self.state();
        let member = state.find(id)?;
        if !is_open(&member.child) {
            return Err(format!("{} is {} already", member.child.id, member.child.state));
        }
        (member.child.state, member.child.report) = (how, Some(format!("It did not finish: {why}.")));
        member.mail.clear();
        member.run.iter().for_each(|run| run.cancel.cancel());
        self.log(&member.child);
        let (child, text) = (member.child.clone(), account(&member.child));
        if child.is_background {
            state.tell(&child.id, text);
        }
        Ok(format!("{} is {how}.", child.id))
    }

    /// Waits for a cancelled one to stop, and makes it if it is slow to.
    pub(crate) async fn stop(&self, id: &str) {
        if tokio::time::timeout(GRACE, self.wait(Some(id))).await.is_err() {
            self.state().find(id).ok().and_then(|member| member.run.as_ref()).inspect(|run| run.task.abort());
            let _ = self.wait(Some(id)).await;
        }
    }

    /// Ends every one that is running, and returns their ids.
    pub(crate) fn end_running(&self, how: ChildState, why: &str) -> Vec<String> {
        let running = |member: &Member| member.run.as_ref().map(|_| member.child.id.clone());
        let ids: Vec<String> = self.state().members.iter().filter_map(running).collect();
        ids.iter().for_each(|id| drop(self.end_early(id, how, why)));
        self.stay_quiet();
        ids
    }

    /// Also those that wait for guidance.
    pub(crate) fn cancel_all(&self, why: &str) -> Vec<String> {
        let open = |member: &Member| is_open(&member.child).then(|| member.child.id.clone());
        let ids: Vec<String> = self.state().members.iter().filter_map(open).collect();
        ids.iter().for_each(|id| drop(self.cancel(id, why)));
        self.stay_quiet();
        ids
    }

    pub(super) fn has_open(&self) -> bool {
        self.state().members.iter().any(|member| is_open(&member.child))
    }

    /// For the end of the session. They can go on in a later one.
    pub(crate) async fn disband(&self) {
        for id in self.end_running(ChildState::Interrupted, "prill was closed") {
            self.stop(&id).await;
        }
    }

    /// With the conversation, those that were kept in memory.
    pub(crate) fn save(&self, store: &Store) -> Result<(), StoreError> {
        for member in &mut self.state().members {
            member.unsaved.iter().try_for_each(|recorder| recorder.with_log(|log| log.save(store)))?;
            member.unsaved = None;
        }
        Ok(())
    }

    /// A word from a running sub-agent. Returns what it is told.
    pub(super) fn hear(&self, id: &str, message: &str) -> String {
        let mut state = self.state();
        let is_heard = |child: &Child| child.state.is_live() && child.is_background;
        if state.news.len() >= MOST_UNREAD_MESSAGES || !state.find(id).is_ok_and(|it| is_heard(&it.child)) {
            return "Your parent is not reading now, so put that in your final report.".to_owned();
        }
        state.tell(id, format!("Sub-agent {id}, which is still running, says:\n{}", head(message, 2000)));
        state.is_waking = true;
        self.changes.send_replace(());
        "Sent.".to_owned()
    }

    pub(crate) fn has_mail(&self, id: &str) -> bool {
        self.state().find(id).is_ok_and(|member| !member.mail.is_empty())
    }

    pub(crate) fn take_mail(&self, id: &str) -> Option<String> {
        let mail = std::mem::take(&mut self.state().find(id).ok()?.mail);
        (!mail.is_empty()).then(|| mail.join("\n\n"))
    }

    /// Changes a member, and logs it if its parent's view of it has changed.
    fn update<T>(&self, id: &str, change: impl FnOnce(&mut Member) -> T) -> Option<T> {
        let mut state = self.state();
        let member = state.find(id).ok()?;
        let before = Child { spend: Default::default(), ..member.child.clone() };
        let result = change(member);
        if before != (Child { spend: Default::default(), ..member.child.clone() }) {
            self.log(&member.child);
        }
        Some(result)
    }

    fn note_step(&self, id: &str, step: String) {
        self.update(id, |member| {
            member.steps.push_back(step);
            member.steps.drain(..member.steps.len().saturating_sub(MOST_STEPS_SHOWN));
        });
    }

    /// The end of a run. If the child was cancelled meanwhile, `conclusion` is dropped.
    fn conclude(&self, id: &str, conclusion: Conclusion) {
        let mut state = self.state();
        let Ok(member) = state.find(id) else { return };
        (member.run, member.steps) = (None, VecDeque::new());
        if member.child.state.is_live() {
            let mut report = head(&conclusion.report, MOST_REPORT_BYTES).to_owned();
            if report.len() < conclusion.report.len() {
                report += "\n[The report is cut here.]";
            }
            if !std::mem::take(&mut member.mail).is_empty() && conclusion.state != ChildState::Failed {
                report += "\n[It ended before it read the last message; send that again to make it go on.]";
            }
            (member.child.state, member.child.report) = (conclusion.state, Some(report));
            self.log(&member.child);
            if member.child.is_background {
                let text = account(&member.child);
                state.tell(id, text);
                state.is_waking = true;
            }
        }
        self.changes.send_replace(());
    }

    fn log(&self, child: &Child) {
        if let Err(error) = self.recorder.append(Record::Child(child.clone())) {
            self.events.notice_once(Level::Error, error);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How every account of a sub-agent's end begins, by which a replay knows that it was given.
const HEADING: &str = "Sub-agent ";
const WAS_INTERRUPTED: &str = "It did not finish: prill stopped while it ran.";

fn is_open(child: &Child) -> bool {
    child.state.is_live() || child.state == ChildState::Waiting
}

fn row(child: &Child) -> [String; 4] {
    [child.id.clone(), child.agent.clone(), child.state.to_string(), child.title.clone()]
}

fn account(child: &Child) -> String {
    let next = match child.state {
        ChildState::Waiting => "\nAnswer it with send_message.",
        ChildState::Interrupted => "\nsend_message makes it go on from where it was.",
        _ => "",
    };
    let report = child.report.as_deref().unwrap_or_default();
    format!("{HEADING}{} ({}): {}.\n{report}{next}", child.id, child.agent, child.state)
}
