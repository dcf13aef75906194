//! Running the user's hooks, and doing what they say that holds for every occasion.

use prill_hooks::{HookOutcome, HookSession, Occasion};
use prill_protocol::{Level, NoteKind, Record};

use super::Passage;

impl Passage {
    /// Notices are shown, context waits for the next model call, and a stop cancels the turn.
    pub(crate) async fn hook(&self, occasion: Occasion<'_>) -> HookOutcome {
        let guards = &self.guards;
        if guards.config.hooks.is_empty() {
            return HookOutcome::default();
        }
        let mut outcome = guards.hooks.run(&self.hook_session(), occasion).await;
        let mask = |text: String| self.masker().mask(&text).into_owned();
        for notice in outcome.notices.drain(..) {
            guards.events.notice(Level::Warning, mask(notice));
        }
        for text in outcome.context.drain(..) {
            guards.mailbox.post(Record::Note { about: NoteKind::Hook, text: mask(text) });
        }
        (outcome.block, outcome.stop) = (outcome.block.map(mask), outcome.stop.map(mask));
        if let Some(reason) = &outcome.stop {
            self.halt.get_or_init(|| reason.clone());
            self.cancel.cancel();
        }
        outcome
    }

    pub(crate) fn halted_by_hook(&self) -> Option<&str> {
        self.halt.get().map(String::as_str)
    }

    /// `Err` is why a hook refuses the user's message.
    pub(crate) async fn screen_prompt(&self, prompt: &str) -> Result<(), String> {
        let hooked = self.hook(Occasion::UserPromptSubmit { prompt }).await;
        hooked
            .stop
            .or(hooked.block)
            .map_or(Ok(()), |reason| Err(format!("a hook blocked the message: {reason}")))
    }

    fn hook_session(&self) -> HookSession {
        let info = self.recorder.info();
        let permission_mode = match (self.guards.policy.mode().is_read_only, self.guards.consent.is_given) {
            (true, _) => "plan",
            (false, true) => "bypassPermissions",
            (false, false) => "default",
        };
        HookSession {
            session_id: info.uuid,
            cwd: self.guards.config.cwd.clone(),
            transcript_path: self.recorder.transcript(&self.guards.config.home.transcripts()),
            model: info.model.unwrap_or_default(),
            permission_mode: permission_mode.to_owned(),
        }
    }
}
