//! Several hooks' answers as one.

use prill_config::{Hook, HookEvent};
use prill_text::{head, one_line, printable};
use serde_json::{Map, Value};

use crate::answer::{Answer, Verdict};
use crate::occasion::Happening;
use crate::process::Failure;

/// For `block`, and for all of `context` together.
const MAX_MODEL_BYTES: usize = 10_000;
const MAX_USER_BYTES: usize = 2_000;
const CUT: &str = "\n[The rest was cut.]";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct HookOutcome {
    /// Why the prompt or call is refused. After a tool it is a complaint for the model, and at `Stop`
    /// the model's next instruction.
    pub block: Option<String>,
    /// Never set beside `block` or `stop`, and nor is `updated_input`.
    pub permission: Option<HookPermission>,
    /// The call's whole new arguments, in spellings that the tool takes.
    pub updated_input: Option<Map<String, Value>>,
    /// For the model.
    pub context: Vec<String>,
    /// Why the turn must end, for the user. It outranks `block`.
    pub stop: Option<String>,
    /// For the user, safe to print.
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum HookPermission {
    Allow,
    Ask(String),
}

impl HookOutcome {
    pub(crate) fn add(&mut self, hook: &Hook, answer: Result<Answer, Failure>, happening: &Happening) {
        let name = format!("The {} hook `{}`", hook.event, one_line(&hook.command, 80));
        let answer = answer.unwrap_or_else(|failure| {
            let sentence = format!("{name} {}.", failure.to_string().trim_end_matches('.'));
            // The agent can edit a guard's script, and that must not be a way to switch it off.
            let is_tampered = matches!(failure, Failure::Changed(_)) && hook.event != HookEvent::PostToolUse;
            let blocks = (hook.fail_closed || is_tampered) && happening.can_fail_closed();
            let reason = Some(if is_tampered {
                sentence.clone()
            } else {
                format!("{sentence} It is set to block when it fails.")
            });
            Answer {
                verdict: blocks.then_some(Verdict::Block),
                reason,
                message: Some(sentence),
                ..Answer::default()
            }
        });
        self.notices.extend(answer.message.as_deref().map(for_user));

        let is_before_tool = matches!(hook.event, HookEvent::PreToolUse | HookEvent::PermissionRequest);
        let is_over = matches!(hook.event, HookEvent::SessionEnd | HookEvent::Interrupt);
        let reason =
            |did: &str| answer.reason.clone().unwrap_or_else(|| format!("{name} {did}, and gave no reason."));
        match answer.verdict {
            Some(Verdict::Block)
                if is_over || matches!(hook.event, HookEvent::SessionStart | HookEvent::PreCompact) =>
            {
                self.notices.push(for_user(&reason("objected")));
            }
            Some(Verdict::Block) => {
                let reasons: Vec<_> = self.block.take().into_iter().chain([reason("objected")]).collect();
                self.block = Some(capped(&reasons.join("\n"), MAX_MODEL_BYTES));
            }
            Some(Verdict::Ask)
                if is_before_tool && !matches!(self.permission, Some(HookPermission::Ask(_))) =>
            {
                self.permission = Some(HookPermission::Ask(for_user(&reason("wants you to decide"))));
            }
            Some(Verdict::Allow) if is_before_tool => {
                _ = self.permission.get_or_insert(HookPermission::Allow)
            }
            _ => {}
        }
        // The user's hooks come first, so a project's cannot replace their rewrite.
        if is_before_tool && self.updated_input.is_none() {
            self.updated_input = answer.updated_input.and_then(|changes| happening.updated(&changes));
        }
        if !is_over {
            let stop = answer.stop.map(|why| why.unwrap_or_else(|| format!("{name} stopped the turn.")));
            self.stop = self.stop.take().or(stop.as_deref().map(for_user));
            let room = MAX_MODEL_BYTES.saturating_sub(self.context.iter().map(String::len).sum());
            self.context.extend(answer.context.filter(|_| room > CUT.len()).map(|text| capped(&text, room)));
        }
        if self.block.is_some() || self.stop.is_some() {
            (self.permission, self.updated_input) = (None, None);
        }
    }
}

fn for_user(text: &str) -> String {
    printable(&capped(text, MAX_USER_BYTES)).into_owned()
}

fn capped(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes { text.to_owned() } else { head(text, max_bytes - CUT.len()).to_owned() + CUT }
}
