//! Whether a call runs, asks or is refused, and the asking.

use std::time::Duration;

use prill_agent::{Action, Arguments, Tool, ToolError};
use prill_hooks::{HookPermission, Occasion};
use prill_host::Protection;
use prill_policy::{Call, Ruling, Scope};
use prill_protocol::{Decision, Effect, Event, Intent, Level, Reach};
use prill_text::one_line;

use super::Passage;

const REFRESH_EVERY: Duration = Duration::from_millis(500);

tokio::task_local! {
    /// The id of the call whose action is running, for what it must have approved on the way.
    pub(super) static RUNNING_CALL: String;
}

pub(super) struct Request<'a> {
    pub call_id: &'a str,
    pub tool: &'a dyn Tool,
    pub arguments: &'a Arguments,
    pub by_hook: Option<HookPermission>,
}

pub(super) struct Cleared {
    pub action: Action,
    /// Nobody said yes to it: it may run only because it can be undone.
    pub counts_on_undo: bool,
}

impl Passage {
    pub(super) async fn clear(&self, request: &Request<'_>) -> Result<Cleared, ToolError> {
        loop {
            let action = self.prepare(request.tool, request.arguments).await?;
            let (tool, intent) = (&request.tool.spec().name, &action.intent);
            self.guards.editor.refuse_unsaved(&intent.effect)?;
            let by_hook = self.permission_by_hooks(request, &intent.effect).await?;
            self.warn_of_sandbox_gaps(&intent.effect).await;
            let (ruling, is_covered) = self.rule_on(tool, intent).await?;
            let (why, hook_insists) = match (ruling, &by_hook) {
                (Ruling::Deny(why), _) => {
                    return Err(ToolError::Failed(format!(
                        "Refused: {why}. Do not get the same effect another way."
                    )));
                }
                (_, Some(HookPermission::Ask(why))) => (why.clone(), true),
                (Ruling::Ask(why), _) => (why, false),
                (ruling, _) => {
                    if let Ruling::Warn(why) = ruling {
                        self.guards
                            .events
                            .notice(Level::Warning, format!("running {}: {why}", self.named(tool, intent)));
                    }
                    return Ok(Cleared {
                        action,
                        counts_on_undo: is_covered && !self.guards.consent.is_given,
                    });
                }
            };
            let is_waived = !hook_insists && by_hook == Some(HookPermission::Allow);
            if let Some(action) = self.approve(request, action, &why, is_waived).await? {
                return Ok(Cleared { action, counts_on_undo: false });
            }
        }
    }

    /// For a step that a running call is about to take. A yes to an `earlier` one, which was asked
    /// about for the same reason, holds for this too.
    pub(crate) async fn clear_on_the_way(
        &self,
        step: &dyn Tool,
        arguments: Arguments,
        earlier: &[&Intent],
    ) -> Result<(), ToolError> {
        let (tool, call_id) = (&step.spec().name, RUNNING_CALL.try_with(String::clone).unwrap_or_default());
        let hooked =
            self.guard(Occasion::PreToolUse { tool, call_id: &call_id, input: &arguments }, None).await?;
        let ruling = self.rule_on(tool, &self.prepare(step, &arguments).await?.intent).await?.0;
        let is_open =
            matches!(ruling, Ruling::Deny(_)) || matches!(hooked.permission, Some(HookPermission::Ask(_)));
        for intent in earlier.iter().filter(|_| !is_open) {
            if self.rule_on(tool, intent).await?.0 == ruling {
                return Ok(());
            }
        }
        let by_hook = hooked.permission;
        self.clear(&Request { call_id: &call_id, tool: step, arguments: &arguments, by_hook }).await.map(drop)
    }

    pub(crate) fn knows_secret_in(&self, text: &str) -> bool {
        self.masker().mask(text) != text
    }

    /// `None` if the file changed while the question waited, so that the call must be judged again.
    async fn approve(
        &self,
        request: &Request<'_>,
        action: Action,
        why: &str,
        is_waived: bool,
    ) -> Result<Option<Action>, ToolError> {
        let (tool, intent, consent) = (&request.tool.spec().name, &action.intent, self.guards.consent);
        let stays_inside = call(tool, intent).leaves_sandbox.is_none();
        if stays_inside && (consent.is_given || is_waived) {
            return Ok(Some(action));
        }
        let asking = Occasion::PermissionRequest { tool, call_id: request.call_id, input: request.arguments };
        let hooked = self.guard(asking, super::hooks::target(&intent.effect)).await?;
        if stays_inside && hooked.permission == Some(HookPermission::Allow) && hooked.updated_input.is_none()
        {
            return Ok(Some(action));
        }

        let why = explained(why, intent);
        if !consent.can_ask {
            let remedy = if stays_inside {
                "--yes allows it"
            } else if matches!(intent.effect, Effect::Fetch { .. }) {
                "approve it in a conversation, or set `web.allow_private_networks: true`"
            } else {
                "approve it in a conversation, or widen the `sandbox` settings"
            };
            self.guards
                .events
                .notice(Level::Warning, format!("refused {}: {why}; {remedy}", self.named(tool, intent)));
            return Err(ToolError::Failed(format!(
                "Refused: this needs the user's approval ({why}), and prill cannot ask in this run. \
                 Go on without it if you can, and tell the user what you needed."
            )));
        }
        self.ask(request, action, why).await
    }

    async fn ask(
        &self,
        request: &Request<'_>,
        action: Action,
        why: String,
    ) -> Result<Option<Action>, ToolError> {
        let (tool, intent, events) = (&request.tool.spec().name, &action.intent, &self.guards.events);
        let is_file = matches!(intent.effect, Effect::Write { .. } | Effect::Delete { .. });
        // Settings and git's hooks are among the files outside the sandbox, and those ask every time.
        let can_remember = !(is_file && matches!(intent.reach, Reach::Outside { .. }));
        let asked = |id| Event::ApprovalRequested {
            id,
            child: self.guards.role.as_ref().map(|role| role.id.clone()),
            call_id: request.call_id.to_owned(),
            tool: tool.clone(),
            intent: self.mask_intent(intent),
            why,
            can_remember,
        };
        if self.guards.role.is_some() {
            events.send(Event::Busy { doing: "waiting for your approval".to_owned() });
        }
        self.show_preview(request.call_id, &action);
        let decision = tokio::select! {
            decision = self.guards.questions.put(asked) => decision,
            () = self.outdated(request, intent) => return Ok(None),
        };

        let scope = match decision {
            Decision::Refuse { reason } => {
                let reason = reason.map_or(".".to_owned(), |reason| format!(": {reason}"));
                return Err(ToolError::Failed(format!("The user refused this call{reason}")));
            }
            Decision::Answer { text } => {
                return Err(ToolError::Failed(format!("The user refused this call: {text}")));
            }
            Decision::Allow => None,
            Decision::AllowForConversation => Some(Scope::Conversation),
            Decision::AllowForProject => Some(Scope::Project),
        };
        match scope
            .filter(|_| can_remember)
            .map(|scope| self.guards.policy.remember(&call(tool, &self.as_in_project(intent)), scope))
        {
            Some(Ok(said)) => events.notice(Level::Info, self.masker().mask(&said)),
            Some(Err(error)) => events.notice(Level::Warning, error),
            None => {}
        }
        if !self.is_kept_fresh(intent) {
            return Ok(Some(action));
        }
        // The yes was for this diff, on whatever else the file holds by now.
        let fresh = self.prepare(request.tool, request.arguments).await?;
        Ok((fresh.intent == *intent).then_some(fresh))
    }

    /// Another machine's file is not fetched again. If it has changed by the time of the write, that fails.
    fn is_kept_fresh(&self, intent: &Intent) -> bool {
        matches!(intent.effect, Effect::Write { .. }) && !self.guards.site.is_remote()
    }

    /// Finishes once the call would no longer make the change that `shown` shows.
    async fn outdated(&self, request: &Request<'_>, shown: &Intent) {
        if !self.is_kept_fresh(shown) {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(REFRESH_EVERY).await;
            if !request
                .tool
                .prepare(request.arguments.clone())
                .await
                .is_ok_and(|fresh| fresh.intent == *shown)
            {
                return;
            }
        }
    }

    async fn warn_of_sandbox_gaps(&self, effect: &Effect) {
        if !matches!(effect, Effect::Command { .. }) {
            return;
        }
        if let Protection::Partial { gaps: text } | Protection::Absent { cause: text } =
            self.guards.host.protection().await
        {
            self.guards.events.notice_once(Level::Warning, text);
        }
    }

    fn named(&self, tool: &str, intent: &Intent) -> String {
        format!("{tool} `{}`", one_line(&self.masker().mask(&intent.title), 120))
    }
}

pub(super) fn call<'a>(tool: &'a str, intent: &'a Intent) -> Call<'a> {
    let leaves_sandbox = match intent.reach {
        _ if matches!(intent.effect, Effect::Fetch { private: Some(_), .. }) => Some("private"),
        Reach::Confined | Reach::Unconfined => None,
        Reach::Network { .. } => Some("network"),
        Reach::Outside { .. } => Some("all"),
    };
    Call { tool, effect: &intent.effect, leaves_sandbox, is_covered: false }
}

/// A command's reason is the model's own claim, and must not read as prill's.
fn explained(why: &str, intent: &Intent) -> String {
    match (&intent.reach, &intent.effect) {
        (Reach::Outside { reason }, Effect::Write { .. } | Effect::Delete { .. }) => {
            format!("it goes outside the sandbox: {}", reason.trim_end_matches('.'))
        }
        (Reach::Network { reason } | Reach::Outside { reason }, _) => {
            format!("{why}; the model says {reason:?}")
        }
        _ => why.to_owned(),
    }
}
