//! One conversation in a session: its log, the model's context, and what the model has been told.

use std::sync::Arc;

use jiff::Timestamp;
use prill_agent::{Context, Ending, JournalError};
use prill_policy::Mode;
use prill_protocol::{FileStamp, NoteKind, Origin, Record, Setup, ToolSpec};
use prill_tools::Toolbox;
use serde::{Deserialize, Serialize};

use crate::gate::Guards;
use crate::history::closing_records;
use crate::model::Remembered;
use crate::prompt::Prompt;
use crate::recap::Recap;
use crate::recorder::Recorder;

pub(crate) struct Conversation {
    pub recorder: Arc<Recorder>,
    pub context: Context,
    pub toolbox: Toolbox,
    /// The model that was last asked, or was last named and could not be had.
    pub last_model: Option<Remembered>,
    pub told: Told,
    /// The end of a turn that could not be logged. It must be, before another starts.
    unlogged_end: Option<Record>,
}

/// The latest note on each subject that the model is told of only when it changes.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Told {
    pub mode: Option<String>,
    date: Option<String>,
    /// What replaced the system prompt's briefing.
    briefing: Option<String>,
    /// The same for its catalogue of skills.
    skills: Option<String>,
    /// A model that could not be had has been named since the last setup.
    is_setup_stale: bool,
}

impl Told {
    pub(crate) fn see(&mut self, record: &Record) {
        match record {
            Record::Note { about: NoteKind::Date, text } => self.date = Some(text.clone()),
            Record::Note { about: NoteKind::Briefing, text } => self.briefing = Some(text.clone()),
            Record::Note { about: NoteKind::Skills, text } => self.skills = Some(text.clone()),
            Record::Note { about: NoteKind::Mode { name }, .. } => self.mode = Some(name.clone()),
            Record::Wanted { .. } => self.is_setup_stale = true,
            Record::Setup(_) => self.is_setup_stale = false,
            _ => {}
        }
    }
}

impl Conversation {
    /// Goes on from where `recap` ends, and brings the recorder and the mailbox there too.
    pub(crate) fn new(recorder: Arc<Recorder>, recap: Recap, guards: &Guards) -> Self {
        let Recap { context, told, last_model, files_seen, instructions, tally, .. } = recap;
        let toolbox = Toolbox::new(guards.host.clone());
        files_seen.into_iter().for_each(|(path, version)| toolbox.remember(&FileStamp { path, version }));
        recorder.start_over(tally);
        guards.mailbox.forget();
        guards.mailbox.mark_given(instructions);
        Self { recorder, context, toolbox, last_model, told, unlogged_end: None }
    }

    pub(crate) fn append(&mut self, record: Record) -> Result<(), JournalError> {
        self.context.append(self.recorder.as_ref(), record.clone())?;
        self.told.see(&record);
        Ok(())
    }

    /// The start of each request for this model. The logged system prompt is kept wherever it can
    /// be, since a change would cost the provider's cache.
    pub(crate) fn setup_for(
        &self,
        model: Origin,
        profile: Option<String>,
        prompt: &Prompt,
        tools: Vec<ToolSpec>,
    ) -> Setup {
        let kept = self.context.setup().filter(|setup| setup.tools == tools && prompt.is_like(&setup.system));
        Setup {
            model,
            profile,
            system: kept.map_or_else(|| prompt.system(), |setup| setup.system.clone()),
            tools,
        }
    }

    /// Logs `setup` if it is new, and notes at the tail whatever its system prompt has out of date.
    pub(crate) fn brief(&mut self, setup: Setup, prompt: &Prompt) -> Result<(), JournalError> {
        let skills = prompt.skills_in(&setup.system);
        let (is_current, has_skills) = (setup.system == prompt.system_with(skills), skills == prompt.skills);
        if self.told.is_setup_stale || self.context.setup() != Some(&setup) {
            self.append(Record::Setup(setup))?;
        }
        let text = prompt.update();
        if self.told.briefing.as_ref().map_or(!is_current, |told| *told != text) {
            self.append(Record::Note { about: NoteKind::Briefing, text })?;
        }
        let text = prill_skills::catalogue_update(&prompt.skills);
        if self.told.skills.as_ref().map_or(!has_skills, |told| *told != text) {
            self.append(Record::Note { about: NoteKind::Skills, text })?;
        }
        Ok(())
    }

    pub(crate) fn tell_date(&mut self) -> Result<(), JournalError> {
        let text = format!("Today is {} (UTC).", Timestamp::now().strftime("%A, %Y-%m-%d"));
        if self.told.date.as_ref() == Some(&text) {
            return Ok(());
        }
        self.append(Record::Note { about: NoteKind::Date, text })
    }

    /// The default mode is what the system prompt describes, so it is announced only on a return to it.
    pub(crate) fn tell_mode(&mut self, mode: Mode) -> Result<(), JournalError> {
        if self.told.mode.as_ref().map_or(mode.is_default, |told| *told == mode.name) {
            return Ok(());
        }
        self.append(Record::Note { about: NoteKind::Mode { name: mode.name }, text: mode.announcement })
    }

    pub(crate) fn end_turn(&mut self, ending: Ending) -> Result<(), JournalError> {
        self.unlogged_end = Some(Record::TurnEnd { status: ending.status, reason: ending.reason });
        self.finish_logging()
    }

    pub(crate) fn finish_logging(&mut self) -> Result<(), JournalError> {
        if let Some(end) = self.unlogged_end.clone() {
            let records = closing_records(&self.context, self.recorder.streamed(), end);
            records.into_iter().try_for_each(|record| self.append(record))?;
            self.unlogged_end = None;
        }
        Ok(())
    }
}
