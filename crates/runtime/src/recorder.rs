//! Writes a conversation's log, and tells the front end what is written and what is streaming.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use prill_agent::{Journal, JournalError};
use prill_protocol::{Event, Level, Partial, Record, SessionInfo};
use prill_store::{SessionLog, StoreError};

use crate::events::Events;
use crate::transcript::Transcript;

pub(crate) struct Recorder {
    state: Mutex<State>,
    events: Events,
}

struct State {
    log: SessionLog,
    /// Since the last entry.
    streamed: Partial,
    /// Since the last checkpoint.
    unsaved: Partial,
    /// Only once a hook has needed it.
    transcript: Option<Transcript>,
}

impl Recorder {
    pub(crate) fn new(log: SessionLog, events: Events) -> Self {
        Self {
            state: Mutex::new(State {
                log,
                streamed: Partial::default(),
                unsaved: Partial::default(),
                transcript: None,
            }),
            events,
        }
    }

    pub(crate) fn info(&self) -> SessionInfo {
        self.state().log.info().clone()
    }

    pub(crate) fn with_log<T>(&self, change: impl FnOnce(&mut SessionLog) -> T) -> T {
        change(&mut self.state().log)
    }

    /// The path of a transcript in `folder` that is up to date, if one can be written.
    pub(crate) fn transcript(&self, folder: &Path) -> Option<PathBuf> {
        let mut state = self.state();
        if state.transcript.is_none() {
            state.transcript =
                Transcript::create(folder, &state.log.info().uuid, &state.log.entries().ok()?).ok();
        }
        state.transcript.as_ref().map(|transcript| transcript.path().to_owned())
    }

    /// For when the head has moved.
    pub(crate) fn drop_transcript(&self) {
        self.state().transcript = None;
    }

    pub(crate) fn streamed(&self) -> Partial {
        self.state().streamed.clone()
    }

    /// A failure is left for the next entry to report, and the text for the next checkpoint.
    pub(crate) fn checkpoint(&self) {
        let mut state = self.state();
        if !state.unsaved.is_empty() && state.log.checkpoint(&state.unsaved).is_ok() {
            state.unsaved = Partial::default();
        }
    }

    fn stream(&self, field: fn(&mut Partial) -> &mut String, text: &str) {
        let mut state = self.state();
        field(&mut state.streamed).push_str(text);
        field(&mut state.unsaved).push_str(text);
    }

    fn void_stream(&self) -> Result<(), StoreError> {
        let mut state = self.state();
        let was_checkpointed = mem::take(&mut state.streamed) != mem::take(&mut state.unsaved);
        if was_checkpointed { state.log.discard_checkpoints() } else { Ok(()) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Journal for Recorder {
    fn append(&self, record: Record) -> Result<(), JournalError> {
        let mut state = self.state();
        let entry = state.log.append(record).map_err(|error| JournalError(error.to_string()))?;
        let State { log, transcript, .. } = &mut *state;
        transcript.take_if(|transcript| transcript.add(&log.info().uuid, &entry).is_err());
        // The entry has deleted the checkpoints. Unless it takes their place, they are made again.
        if matches!(entry.record, Record::Wasted { .. } | Record::Changed(_)) {
            state.unsaved = state.streamed.clone();
        } else {
            (state.streamed, state.unsaved) = Default::default();
        }
        let in_context = match &entry.record {
            Record::Assistant(reply) if reply.usage.input_tokens > 0 => {
                Some(reply.usage.input_tokens.saturating_add(reply.usage.output_tokens))
            }
            Record::Compacted(compaction) => Some(compaction.tokens_after),
            _ => None,
        };
        self.events.send(Event::Entry { entry });
        self.events.update_status(|status| {
            status.spend = state.log.info().spend;
            status.context_tokens = in_context.unwrap_or(status.context_tokens);
        });
        Ok(())
    }

    fn report(&self, event: Event) {
        match &event {
            Event::TextDelta { text } => self.stream(|partial| &mut partial.text, text),
            Event::ReasoningDelta { text } => self.stream(|partial| &mut partial.reasoning, text),
            Event::ToolOutput { text, .. } => self.stream(|partial| &mut partial.tool_output, text),
            Event::Retrying { .. } => {
                if let Err(error) = self.void_stream() {
                    self.events.notice(Level::Warning, error);
                }
            }
            _ => {}
        }
        self.events.send(event);
    }
}
