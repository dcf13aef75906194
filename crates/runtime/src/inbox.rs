//! What waits for the next model call: the user's steering, and the instruction files of folders
//! that the agent has begun to work in.

use std::collections::{BTreeSet, HashSet};
use std::mem;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prill_agent::Inbox;
use prill_config::{Config, Problem, instructions};
use prill_protocol::{Level, NoteKind, Record, UserMessage};

use crate::prompt;
use crate::recorder::Events;

pub(crate) struct Mailbox {
    config: Arc<Config>,
    events: Events,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    steering: Vec<UserMessage>,
    worked_in: BTreeSet<PathBuf>,
    /// The instructions that the model has been given, as they were worded to it.
    given: HashSet<String>,
    warned: HashSet<String>,
}

impl Mailbox {
    pub(crate) fn new(config: Arc<Config>, events: Events) -> Self {
        Self { config, events, state: Mutex::default() }
    }

    pub(crate) fn steer(&self, message: UserMessage) {
        self.state().steering.push(message);
    }

    pub(crate) fn take_steering(&self) -> Vec<UserMessage> {
        mem::take(&mut self.state().steering)
    }

    pub(crate) fn note_work_in(&self, path: PathBuf) {
        self.state().worked_in.insert(path);
    }

    pub(crate) fn mark_given(&self, instructions: impl IntoIterator<Item = String>) {
        self.state().given.extend(instructions);
    }

    /// For a new conversation, whose model has been told nothing.
    pub(crate) fn forget_instructions(&self) {
        let mut state = self.state();
        state.given.clear();
        state.worked_in.clear();
    }

    /// Instruction files are read again and again, and each fault in them is worth one warning.
    pub(crate) fn warn_once(&self, problems: Vec<Problem>) {
        for text in problems.iter().map(Problem::to_string) {
            if self.state().warned.insert(text.clone()) {
                self.events.notice(Level::Warning, text);
            }
        }
    }

    fn new_instructions(&self) -> Vec<Record> {
        let mut notes = Vec::new();
        let worked_in = mem::take(&mut self.state().worked_in);
        for path in worked_in {
            let (files, problems) = instructions::governing(&self.config, &path);
            self.warn_once(problems);
            for file in files {
                let text = prompt::instructions(&file);
                if self.state().given.insert(text.clone()) {
                    let about = NoteKind::Instructions { path: file.path.display().to_string() };
                    notes.push(Record::Note { about, text });
                }
            }
        }
        notes
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inbox for Mailbox {
    fn take(&self) -> Vec<Record> {
        self.new_instructions()
            .into_iter()
            .chain(self.take_steering().into_iter().map(Record::User))
            .collect()
    }

    fn has_steering(&self) -> bool {
        !self.state().steering.is_empty()
    }
}
