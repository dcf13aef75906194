//! What outlasts a turn: the todos, the goal and the sub-agents of one conversation.

mod crew;
mod goal;
mod todos;
mod tools;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prill_config::Config;
use prill_protocol::{Entry, Goal, Record, Todo, UserMessage};
use serde::{Deserialize, Serialize};

use self::crew::CrewHistory;
pub(crate) use self::crew::{Crew, Isolation, Role, Starter, discard_worktrees};
use self::goal::GoalHistory;
pub use self::goal::GoalWish;
pub(crate) use self::goal::Pursuit;
use self::todos::Todos;
pub(crate) use self::tools::{check_again, is_own_tool, tools};
use crate::events::Events;
use crate::recorder::Recorder;

const A_REPORT_HAS_COME: &str = "A sub-agent has reported.";

pub(crate) struct Work {
    /// The main agent's log, which has all of this and every change to the project's files.
    pub recorder: Arc<Recorder>,
    pub todos: Todos,
    pub goal: Pursuit,
    pub crew: Crew,
    /// The count of novelties at the latest automatic turn, and how many have begun at that count.
    repeats: Mutex<(u64, u32)>,
    most_repeats: u32,
}

/// The work as a path through the log leaves it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct WorkHistory {
    todos: Vec<Todo>,
    goal: GoalHistory,
    crew: CrewHistory,
}

impl WorkHistory {
    /// `tokens` is what the entry used.
    pub(crate) fn see(&mut self, entry: &Entry, tokens: u64) {
        if let Record::Todos { todos } = &entry.record {
            self.todos.clone_from(todos);
        }
        self.goal.see(entry, tokens);
        self.crew.see(&entry.record);
    }

    pub(crate) fn todos_and_goal(&self) -> (Vec<Todo>, Option<Goal>) {
        (self.todos.clone(), self.goal.goal.clone())
    }
}

impl Work {
    pub(crate) fn of(
        history: WorkHistory,
        recorder: Arc<Recorder>,
        config: &Config,
        events: &Events,
    ) -> Arc<Self> {
        Arc::new(Self {
            todos: Todos::of(history.todos, recorder.clone()),
            goal: Pursuit::of(history.goal.goal, recorder.clone(), config.settings.goal.clone()),
            crew: Crew::of(history.crew, recorder.clone(), events.clone(), &config.settings.agents),
            repeats: Mutex::default(),
            most_repeats: config.settings.goal.max_stalled_turns,
            recorder,
        })
    }

    /// What a compaction keeps word for word.
    pub(crate) fn pinned(&self) -> Vec<String> {
        [self.goal.pinned(), self.todos.pinned(), self.crew.pinned()].into_iter().flatten().collect()
    }

    pub(crate) fn take_notes(&self) -> Vec<Record> {
        self.crew.take_news().into_iter().chain(self.goal.take_note()).collect()
    }

    /// Whether a turn is due that the user has not asked for. A goal waits for its sub-agents.
    pub(crate) fn is_due(&self) -> bool {
        match self.goal.is_pursued() {
            true => self.crew.has_waking_news() || !self.crew.is_busy(),
            false => self.crew.has_waking_news() && self.repeats().1 < self.most_repeats,
        }
    }

    fn repeats(&self) -> MutexGuard<'_, (u64, u32)> {
        let novelties = self.recorder.with_tally(|tally| tally.novelties);
        let mut repeats = self.repeats.lock().unwrap_or_else(PoisonError::into_inner);
        if repeats.0 != novelties {
            *repeats = (novelties, 0);
        }
        repeats
    }

    pub(crate) fn next_message(&self) -> Option<UserMessage> {
        let text =
            self.is_due().then(|| self.goal.prompt().unwrap_or_else(|| A_REPORT_HAS_COME.to_owned()))?;
        let typed = if self.crew.has_waking_news() { A_REPORT_HAS_COME } else { "Going on with the goal." };
        self.crew.stay_quiet();
        self.repeats().1 += 1;
        Some(UserMessage {
            typed: Some(typed.to_owned()),
            is_automatic: true,
            ..UserMessage::from_text(text)
        })
    }
}
