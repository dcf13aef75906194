//! What waits for the next model call: the user's steering, hooks' context, and the instruction
//! files of folders that the agent has begun to work in.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prill_config::{Config, instructions};
use prill_protocol::{Level, NoteKind, Record};
use tokio::sync::Notify;

use crate::attachments::Letter;
use crate::events::Events;
use crate::prompt;
use crate::remote::ComingGuidance;
use crate::site::{Guidance, Site};

pub(crate) struct Mailbox {
    config: Arc<Config>,
    events: Events,
    state: Mutex<State>,
    steering_came: Notify,
}

#[derive(Default)]
struct State {
    steering: Vec<Letter>,
    notes: Vec<Record>,
    /// Each with what another machine has been asked about it.
    worked_in: BTreeMap<PathBuf, Option<ComingGuidance>>,
    /// The instructions that the model has been given, as they were worded to it.
    given: HashSet<String>,
    /// The most of one instruction file that the model's window can spare.
    room: usize,
}

impl Mailbox {
    pub(crate) fn new(config: Arc<Config>, events: Events) -> Self {
        Self { config, events, state: Mutex::default(), steering_came: Notify::new() }
    }

    pub(crate) fn steer(&self, letter: Letter) {
        self.state().steering.push(letter);
        self.steering_came.notify_one();
    }

    pub(crate) async fn steered(&self) {
        while !self.has_steering() {
            self.steering_came.notified().await;
        }
    }

    pub(crate) fn has_steering(&self) -> bool {
        !self.state().steering.is_empty()
    }

    pub(crate) fn take_steering(&self) -> Vec<Letter> {
        mem::take(&mut self.state().steering)
    }

    pub(crate) fn post(&self, note: Record) {
        self.state().notes.push(note);
    }

    pub(crate) async fn note_work_in(&self, path: PathBuf, site: &Site) {
        if self.state().worked_in.contains_key(&path) {
            return;
        }
        let coming = match site.machine() {
            Some(machine) => machine.send_for_guidance(&path).await,
            None => None,
        };
        self.state().worked_in.insert(path, coming);
    }

    pub(crate) fn mark_given(&self, instructions: impl IntoIterator<Item = String>) {
        self.state().given.extend(instructions);
    }

    pub(crate) fn room(&self) -> usize {
        self.state().room
    }

    pub(crate) fn set_room(&self, bytes: usize) {
        self.state().room = bytes;
    }

    /// For another conversation, or another path through this one.
    pub(crate) fn forget(&self) {
        let mut state = self.state();
        *state = State { steering: mem::take(&mut state.steering), ..State::default() };
    }

    pub(crate) async fn take_notes(&self) -> Vec<Record> {
        let (worked_in, mut guidance) = (mem::take(&mut self.state().worked_in), Vec::new());
        for (path, coming) in worked_in {
            guidance.extend(match coming {
                Some(coming) => coming.arrive().await,
                None => Some(instructions::governing(&self.config, &path).into()),
            });
        }
        let mut state = self.state();
        let mut notes = mem::take(&mut state.notes);
        for Guidance { files, problems } in guidance {
            problems.iter().for_each(|problem| self.events.notice_once(Level::Warning, problem));
            for mut file in files {
                if state.given.contains(&prompt::instructions(&file)) {
                    continue;
                }
                let path = file.path.display().to_string();
                if file.text.len() > state.room {
                    file.text = format!(
                        "{}\n[Cut here. Read the file for the rest.]",
                        prill_text::head(&file.text, state.room)
                    );
                    self.events.notice_once(
                        Level::Warning,
                        format!("{path} is cut to fit the model's window; shorten it"),
                    );
                }
                let text = prompt::instructions(&file);
                if state.given.insert(text.clone()) {
                    notes.push(Record::Note { about: NoteKind::Instructions { path }, text });
                }
            }
        }
        notes
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
