//! One conversation in a session: its log, the model's context, and what the model has been told.

use std::sync::Arc;

use jiff::Timestamp;
use prill_agent::{Context, Ending, JournalError};
use prill_policy::Mode;
use prill_protocol::{NoteKind, Origin, Record, Setup, ToolSpec};
use prill_providers::Choice;
use prill_tools::Toolbox;

use crate::history::closing_records;
use crate::inbox::Mailbox;
use crate::model::Remembered;
use crate::prompt::Prompt;
use crate::recorder::Recorder;

pub(crate) struct Conversation {
    pub recorder: Arc<Recorder>,
    pub context: Context,
    pub toolbox: Toolbox,
    /// The model that last answered, or was last named and could not be had.
    pub last_model: Option<Remembered>,
    pub mode_told: Option<String>,
    date_told: Option<String>,
    /// The latest note that replaced the system prompt's briefing.
    briefing_told: Option<String>,
    /// The same for its catalogue of skills.
    skills_told: Option<String>,
    /// The end of a turn that could not be logged. It must be, before another starts.
    unlogged_end: Option<Record>,
}

impl Conversation {
    pub(crate) fn new(recorder: Arc<Recorder>, context: Context, toolbox: Toolbox) -> Self {
        Self {
            recorder,
            context,
            toolbox,
            last_model: None,
            mode_told: None,
            date_told: None,
            briefing_told: None,
            skills_told: None,
            unlogged_end: None,
        }
    }

    pub(crate) fn replay(&mut self, record: Record, mailbox: &Mailbox) {
        match &record {
            Record::ToolResult(result) => result.seen.iter().for_each(|stamp| self.toolbox.remember(stamp)),
            Record::Note { about: NoteKind::Instructions { .. }, text } => mailbox.mark_given([text.clone()]),
            Record::Assistant(_) => self.last_model = self.context.setup().map(Remembered::answered),
            Record::Wanted { provider, model } => {
                self.last_model =
                    Some(Remembered::Wanted(Choice { provider: provider.clone(), model: model.clone() }));
            }
            _ => self.note_told(&record),
        }
        self.context.replay(record);
    }

    pub(crate) fn append(&mut self, record: Record) -> Result<(), JournalError> {
        self.context.append(self.recorder.as_ref(), record.clone())?;
        self.note_told(&record);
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
        if self.context.setup() != Some(&setup) {
            self.append(Record::Setup(setup))?;
        }
        let text = prompt.update();
        if self.briefing_told.as_ref().map_or(!is_current, |told| *told != text) {
            self.append(Record::Note { about: NoteKind::Briefing, text })?;
        }
        let text = prill_skills::catalogue_update(&prompt.skills);
        if self.skills_told.as_ref().map_or(!has_skills, |told| *told != text) {
            self.append(Record::Note { about: NoteKind::Skills, text })?;
        }
        Ok(())
    }

    pub(crate) fn tell_date(&mut self) -> Result<(), JournalError> {
        let text = format!("Today is {} (UTC).", Timestamp::now().strftime("%A, %Y-%m-%d"));
        if self.date_told.as_ref() == Some(&text) {
            return Ok(());
        }
        self.append(Record::Note { about: NoteKind::Date, text })
    }

    /// The default mode is what the system prompt describes, so it is announced only on a return to it.
    pub(crate) fn tell_mode(&mut self, mode: Mode) -> Result<(), JournalError> {
        if self.mode_told.as_ref().map_or(mode.is_default, |told| *told == mode.name) {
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

    fn note_told(&mut self, record: &Record) {
        match record {
            Record::Note { about: NoteKind::Date, text } => self.date_told = Some(text.clone()),
            Record::Note { about: NoteKind::Briefing, text } => self.briefing_told = Some(text.clone()),
            Record::Note { about: NoteKind::Skills, text } => self.skills_told = Some(text.clone()),
            Record::Note { about: NoteKind::Mode { name }, .. } => self.mode_told = Some(name.clone()),
            _ => {}
        }
    }
}
