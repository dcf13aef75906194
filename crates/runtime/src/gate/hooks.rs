//! Running the user's hooks, and doing what they say that holds for every occasion.

use std::path::Path;

use prill_agent::ToolError;
use prill_hooks::{HookOutcome, HookPermission, HookSession, Occasion};
use prill_protocol::{Effect, Level, NoteKind, Record};

use super::Passage;
use super::approval::Request;

pub(super) fn target(effect: &Effect) -> Option<&Path> {
    match effect {
        Effect::Read { path } | Effect::Write { path, .. } | Effect::Delete { path } => Some(Path::new(path)),
        _ => None,
    }
}

impl Passage {
    /// Notices are shown, context waits for the next model call, and a stop cancels the turn.
    pub(crate) async fn hook(&self, occasion: Occasion<'_>) -> HookOutcome {
        self.hook_on(occasion, None).await
    }

    /// The same before a call, which fails if a hook refuses it. `target` is where its path leads.
    pub(super) async fn guard(
        &self,
        occasion: Occasion<'_>,
        target: Option<&Path>,
    ) -> Result<HookOutcome, ToolError> {
        let hooked = self.hook_on(occasion, target).await;
        match hooked.block.as_ref().or(hooked.stop.as_ref()) {
            Some(reason) => Err(ToolError::Failed(format!("Blocked by a hook: {reason}"))),
            None => Ok(hooked),
        }
    }

    /// Another machine's links are known only once the call is prepared. If one leads away from the path
    /// that the hooks saw, they are asked again.
    pub(super) async fn permission_by_hooks(
        &self,
        request: &Request<'_>,
        effect: &Effect,
    ) -> Result<Option<HookPermission>, ToolError> {
        let (tool, input) = (&request.tool.spec().name, request.arguments);
        let is_unseen = |target: &&Path| {
            self.guards.site.is_remote()
                && !self.guards.config.hooks.is_empty()
                && self.hook_session(None).path_of(tool, input).is_some_and(|seen| seen != *target)
        };
        let Some(target) = target(effect).filter(is_unseen) else { return Ok(request.by_hook.clone()) };
        let again =
            self.guard(Occasion::PreToolUse { tool, call_id: request.call_id, input }, Some(target)).await?;
        // It is too late to rewrite the call, so a yes to the rewritten one does not count.
        Ok(again.permission.filter(|it| *it != HookPermission::Allow || again.updated_input.is_none()))
    }

    async fn hook_on(&self, occasion: Occasion<'_>, target: Option<&Path>) -> HookOutcome {
        let guards = &self.guards;
        if guards.config.hooks.is_empty() {
            return HookOutcome::default();
        }
        let mut outcome = guards.hooks.run(&self.hook_session(target), occasion).await;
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

    fn hook_session(&self, target: Option<&Path>) -> HookSession {
        let info = self.recorder.info();
        let permission_mode = match (self.guards.policy.mode().is_read_only, self.guards.consent.is_given) {
            (true, _) => "plan",
            (false, true) => "bypassPermissions",
            (false, false) => "default",
        };
        let far = self.guards.site.machine().map(|machine| machine.for_hooks(target));
        let cwd = if far.is_some() { self.guards.host.workspace() } else { &self.guards.config.cwd };
        HookSession {
            session_id: info.uuid,
            cwd: cwd.to_owned(),
            far,
            transcript_path: self.recorder.transcript(&self.guards.config.home.transcripts()),
            model: info.model.unwrap_or_default(),
            permission_mode: permission_mode.to_owned(),
        }
    }
}
