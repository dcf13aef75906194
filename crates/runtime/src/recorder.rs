//! Writes a conversation's log, and tells the front end what is written and what is streaming.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prill_agent::{Journal, JournalError};
use prill_protocol::{Event, Level, Partial, Record, SessionInfo, StopReason};
use prill_store::{SessionLog, StoreError};

use crate::events::Events;
use crate::purse::Purse;
use crate::tally::Tally;
use crate::transcript::Transcript;

/// So much unsaved output does not wait for the next checkpoint that is due.
const MOST_UNSAVED_BYTES: usize = 64 << 10;

pub(crate) struct Recorder {
    state: Mutex<State>,
    events: Events,
    payer: Payer,
}

/// Where the cost of each request goes, besides this log.
pub(crate) enum Payer {
    Purse(Arc<Purse>),
    /// The main agent's log, for a sub-agent's.
    Parent(Arc<Recorder>),
}

struct State {
    log: SessionLog,
    /// Since the last entry.
    streamed: Partial,
    /// Since the last checkpoint.
    unsaved: Partial,
    /// Only once a hook has needed it.
    transcript: Option<Transcript>,
    tally: Tally,
}

impl Recorder {
    pub(crate) fn new(log: SessionLog, events: Events, payer: Payer) -> Self {
        Self {
            state: Mutex::new(State {
                log,
                streamed: Partial::default(),
                unsaved: Partial::default(),
                transcript: None,
                tally: Tally::default(),
            }),
            events,
            payer,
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

    /// For when the head has moved. `tally` is of the path that now leads to it.
    pub(crate) fn start_over(&self, tally: Tally) {
        let mut state = self.state();
        (state.transcript, state.tally) = (None, tally);
    }

    pub(crate) fn with_tally<T>(&self, read: impl FnOnce(&Tally) -> T) -> T {
        read(&self.state().tally)
    }

    /// `tokens` is what the tally made of `record`, which is a guess where the server reported no usage.
    fn pay_for(&self, record: &Record, tokens: u64) -> Result<(), JournalError> {
        let (usage, cost_usd) = match record {
            Record::Assistant(reply) if reply.stop != StopReason::Cancelled => (reply.usage, reply.cost_usd),
            Record::Wasted { usage, cost_usd } | Record::Charged { usage, cost_usd } => (*usage, *cost_usd),
            _ => return Ok(()),
        };
        match &self.payer {
            Payer::Purse(purse) => purse.charge(usage, cost_usd),
            Payer::Parent(main) => {
                main.append(Record::Charged { usage, cost_usd })?;
                if usage.input_tokens == 0 {
                    main.state().tally.count(tokens);
                }
            }
        }
        Ok(())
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
        let unsaved = field(&mut state.unsaved);
        // Only as it passes the mark, so that a disk that refuses is not tried for every piece.
        let passes_mark = (unsaved.len()..unsaved.len() + text.len()).contains(&MOST_UNSAVED_BYTES);
        unsaved.push_str(text);
        drop(state);
        if passes_mark {
            self.checkpoint();
        }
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
        if !entry.record.is_aside() {
            (state.streamed, state.unsaved) = Default::default();
        }
        let counted = state.tally.tokens;
        state.tally.see(&entry.record);
        let paid = self.pay_for(&entry.record, state.tally.tokens - counted);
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
        paid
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
