//! What happened, which hooks it concerns, and what they read on stdin.

use std::path::{Path, PathBuf};

use prill_config::{Hook, HookEvent};
use serde_json::{Map, Value, json};

use crate::call::Call;
use crate::{FarWorkspace, condition};

#[derive(Debug, Clone, Default)]
pub struct HookSession {
    pub session_id: String,
    /// Where the tools' relative paths start.
    pub cwd: PathBuf,
    pub transcript_path: Option<PathBuf>,
    pub model: String,
    /// Scripts know `default`, `plan`, `acceptEdits`, `dontAsk` and `bypassPermissions`.
    pub permission_mode: String,
    /// With one, `cwd` is on that machine.
    pub far: Option<FarWorkspace>,
}

impl HookSession {
    /// The path that scripts are told a call works on.
    pub fn path_of(&self, tool: &str, input: &Map<String, Value>) -> Option<PathBuf> {
        Call::new(tool, input, self).path
    }

    pub(crate) fn shown(&self, path: &Path) -> String {
        self.far.as_ref().map_or_else(|| path.to_string_lossy().into_owned(), |far| far.address(path))
    }
}

/// `tool` is the tool's own name, never an alias. `input` is as the model wrote it.
#[derive(Debug, Clone, Copy)]
pub enum Occasion<'a> {
    /// Scripts know `startup`, `resume`, `clear` and `compact`.
    SessionStart {
        source: &'a str,
    },
    /// Scripts know `clear`, `prompt_input_exit` and `other`.
    SessionEnd {
        reason: &'a str,
    },
    UserPromptSubmit {
        prompt: &'a str,
    },
    PreToolUse {
        tool: &'a str,
        call_id: &'a str,
        input: &'a Map<String, Value>,
    },
    PermissionRequest {
        tool: &'a str,
        call_id: &'a str,
        input: &'a Map<String, Value>,
    },
    PostToolUse {
        tool: &'a str,
        call_id: &'a str,
        input: &'a Map<String, Value>,
        output: &'a str,
        is_error: bool,
    },
    /// `focus` is there, perhaps empty, if the user asked for it.
    PreCompact {
        focus: Option<&'a str>,
    },
    Stop {
        stop_hook_active: bool,
        last_message: Option<&'a str>,
    },
    Interrupt,
}

impl Occasion<'_> {
    pub(crate) fn event(&self) -> HookEvent {
        match self {
            Self::SessionStart { .. } => HookEvent::SessionStart,
            Self::SessionEnd { .. } => HookEvent::SessionEnd,
            Self::UserPromptSubmit { .. } => HookEvent::UserPromptSubmit,
            Self::PreToolUse { .. } => HookEvent::PreToolUse,
            Self::PermissionRequest { .. } => HookEvent::PermissionRequest,
            Self::PostToolUse { .. } => HookEvent::PostToolUse,
            Self::PreCompact { .. } => HookEvent::PreCompact,
            Self::Stop { .. } => HookEvent::Stop,
            Self::Interrupt => HookEvent::Interrupt,
        }
    }
}

fn trigger(focus: Option<&str>) -> &'static str {
    if focus.is_some() { "manual" } else { "auto" }
}

pub(crate) struct Happening<'a> {
    session: &'a HookSession,
    occasion: Occasion<'a>,
    /// With its id.
    call: Option<(&'a str, Call<'a>)>,
}

impl<'a> Happening<'a> {
    pub fn new(session: &'a HookSession, occasion: Occasion<'a>) -> Self {
        let call = match occasion {
            Occasion::PreToolUse { tool, call_id, input }
            | Occasion::PermissionRequest { tool, call_id, input } => {
                Some((call_id, Call::new(tool, input, session).for_guards()))
            }
            Occasion::PostToolUse { tool, call_id, input, .. } => {
                Some((call_id, Call::new(tool, input, session)))
            }
            _ => None,
        };
        Self { session, occasion, call }
    }

    pub fn concerns(&self, hook: &Hook, project: &Path) -> bool {
        let project = self.session.far.as_ref().map_or(project, |far| &far.project);
        let is_due = match (self.occasion, hook.event) {
            (Occasion::PostToolUse { is_error, .. }, HookEvent::PostToolUseFailure) => is_error,
            // Claude Code raises it only after a success.
            (Occasion::PostToolUse { is_error, .. }, HookEvent::PostToolUse) => {
                !(is_error && hook.is_claudes())
            }
            (occasion, event) => occasion.event() == event,
        };
        let matches = |name: &str| hook.matcher.as_ref().is_none_or(|matcher| matcher.matches(name));
        is_due
            && match (&self.call, self.occasion) {
                (Some((_, call)), _) => {
                    call.names.iter().copied().any(matches)
                        && hook.condition.as_ref().is_none_or(|rule| condition::holds(rule, call, project))
                }
                _ if hook.condition.is_some() => false,
                (_, Occasion::SessionStart { source: name } | Occasion::SessionEnd { reason: name }) => {
                    matches(name)
                }
                (_, Occasion::PreCompact { focus }) => matches(trigger(focus)),
                _ => true,
            }
    }

    /// At `Stop` a block means "go on", so a broken hook would never let the turn end.
    pub fn can_fail_closed(&self) -> bool {
        use HookEvent::{PermissionRequest, PostToolUse, PreToolUse, UserPromptSubmit};
        matches!(self.occasion.event(), UserPromptSubmit | PreToolUse | PermissionRequest | PostToolUse)
    }

    pub fn updated(&self, changes: &Map<String, Value>) -> Option<Map<String, Value>> {
        let mut input = self.call.as_ref()?.1.updated(changes)?;
        if let Some(far) = &self.session.far {
            for name in ["file_path", "path"] {
                if let Some(Value::String(path)) = input.get_mut(name) {
                    *path = far.path_in(path).to_owned();
                }
            }
        }
        Some(input)
    }

    /// One line of JSON.
    pub fn input_for(&self, hook: &Hook) -> String {
        let session = self.session;
        let mut input = json!({
            "session_id": session.session_id,
            "transcript_path": session.transcript_path.as_deref().map(Path::to_string_lossy),
            "cwd": session.shown(&session.cwd),
            "hook_event_name": hook.event,
            "model": session.model,
            "permission_mode": session.permission_mode,
        });
        if let Some((id, call)) = &self.call {
            input["tool_name"] = call.shown_as.into();
            input["tool_input"] = call.shown.clone().into();
            input["tool_use_id"] = (*id).into();
            input["prill_tool_name"] = call.tool.into();
        }
        match self.occasion {
            Occasion::SessionStart { source } => input["source"] = source.into(),
            Occasion::SessionEnd { reason } => input["reason"] = reason.into(),
            Occasion::UserPromptSubmit { prompt } => input["prompt"] = prompt.into(),
            Occasion::PostToolUse { output, .. } if hook.event == HookEvent::PostToolUseFailure => {
                input["error"] = output.into();
            }
            Occasion::PostToolUse { output, is_error, .. } => {
                input["tool_response"] =
                    self.call.as_ref().map(|(_, call)| call.response(output, is_error)).into();
            }
            Occasion::PreCompact { focus } => {
                input["trigger"] = trigger(focus).into();
                input["custom_instructions"] = focus.unwrap_or_default().into();
            }
            Occasion::Stop { stop_hook_active, last_message } => {
                input["stop_hook_active"] = stop_hook_active.into();
                input["last_assistant_message"] = last_message.into();
            }
            Occasion::PreToolUse { .. } | Occasion::PermissionRequest { .. } | Occasion::Interrupt => {}
        }
        format!("{input}\n")
    }
}
