//! The one way from a tool call to its effect: hook, policy, approval, snapshot, and then the
//! call itself, whose output leaves with its secrets masked.

mod approval;
mod editor;
mod guards;
mod hooks;
mod inbox;
mod merge;
mod own_commands;
mod ruling;
mod secrets;
mod snapshots;

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use prill_agent::{Action, Arguments, Gate, Tool, ToolError, ToolOutput};
use prill_hooks::Occasion;
use prill_host::ProcessId;
use prill_protocol::{Effect, Secret};
use prill_text::Masker;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use self::approval::Request;
pub use self::guards::Consent;
pub(crate) use self::guards::Guards;
pub(crate) use self::own_commands::Place;
pub(crate) use self::secrets::masker_of;
pub(crate) use self::snapshots::not_undoable;
use crate::recorder::Recorder;
use crate::work::Work;

/// The gate, for one turn.
#[derive(Clone)]
pub(crate) struct Passage {
    pub guards: Arc<Guards>,
    pub recorder: Arc<Recorder>,
    pub work: Arc<Work>,
    pub cancel: CancellationToken,
    key: Option<Secret>,
    masker: Arc<OnceCell<Masker>>,
    has_run_command: Arc<OnceLock<()>>,
    /// Why a hook ended the turn.
    halt: Arc<OnceLock<String>>,
}

#[async_trait]
impl Gate for Passage {
    async fn admit(&self, call_id: &str, tool: &dyn Tool, arguments: Arguments) -> Result<Action, ToolError> {
        self.gather_secrets().await?;
        if let Some((real, arguments)) =
            tool.stands_for(&arguments).await.map_err(|it| self.mask_error(it))?
        {
            if self.guards.role.as_ref().is_some_and(|role| !role.may_use(&*real)) {
                return Err(ToolError::Failed(format!(
                    "Refused: this agent does not use `{}`.",
                    real.spec().name
                )));
            }
            return self.admit(call_id, &*real, arguments).await;
        }
        let name = &tool.spec().name;
        let mut hooked =
            self.guard(Occasion::PreToolUse { tool: name, call_id, input: &arguments }, None).await?;
        let arguments = hooked.updated_input.take().unwrap_or(arguments);
        if !tool.is_read_only() && !crate::work::is_own_tool(name) {
            secrets::refuse_mask(&arguments)?;
        }
        let request = Request { call_id, tool, arguments: &arguments, by_hook: hooked.permission };
        let cleared = self.clear(&request).await.map_err(|error| self.mask_error(error))?;
        if self.guards.role.is_none() {
            self.show_preview(call_id, &cleared.action);
        }

        let (this, call_id, name) = (self.clone(), call_id.to_owned(), name.clone());
        Ok(Action::new(self.mask_intent(&cleared.action.intent), move |context| async move {
            let watch = this.snapshot_before(&cleared.action.intent.effect, cleared.counts_on_undo).await?;
            let stays = matches!(cleared.action.intent.effect, Effect::Command { background: true, .. });
            let earlier = if stays { this.newest_process().await } else { None };
            let servers = &this.guards.language_servers;
            let aftermath = servers.before(&cleared.action.intent.effect, &this).await;
            let running = async {
                // The user may have typed since the call was judged.
                this.guards.editor.refuse_unsaved(&cleared.action.intent.effect)?;
                watch.over(this.run_masked(cleared.action, context)).await
            };
            let mut ran = approval::RUNNING_CALL.scope(call_id.clone(), running).await;
            if let Some(role) = this.guards.role.as_ref().filter(|_| stays) {
                let started = this.newest_process().await.filter(|id| Some(*id) > earlier);
                role.traces().processes.extend(started);
            }
            // Within the snapshot, so that what a formatter hook changes counts as the call's.
            if let Ok(output) = &mut ran {
                this.report_to_hooks(&name, &call_id, &arguments, output).await;
            }
            this.snapshot_after(watch).await;
            servers.after(aftermath, &mut ran, &this).await;
            ran
        }))
    }
}

impl Passage {
    pub(crate) fn new(
        guards: Arc<Guards>,
        recorder: Arc<Recorder>,
        work: Arc<Work>,
        cancel: CancellationToken,
    ) -> Self {
        Self {
            guards,
            recorder,
            work,
            cancel,
            key: None,
            masker: Arc::default(),
            has_run_command: Arc::default(),
            halt: Arc::default(),
        }
    }

    /// For work that goes on after this turn.
    pub(crate) fn until(&self, cancel: CancellationToken) -> Self {
        Self { cancel, halt: Arc::default(), ..self.clone() }
    }

    async fn newest_process(&self) -> Option<ProcessId> {
        self.guards.host.started().await.ok()?.iter().map(|process| process.id).max()
    }

    async fn prepare(&self, tool: &dyn Tool, arguments: &Arguments) -> Result<Action, ToolError> {
        let action = tool.prepare(arguments.clone()).await?;
        if let Some(path) = hooks::target(&action.intent.effect) {
            self.guards.mailbox.note_work_in(path.into(), &self.guards.site).await;
        }
        Ok(action)
    }

    async fn report_to_hooks(&self, tool: &str, call_id: &str, input: &Arguments, output: &mut ToolOutput) {
        let done =
            Occasion::PostToolUse { tool, call_id, input, output: &output.text, is_error: output.is_error };
        if let Some(complaint) =
            self.cancel.run_until_cancelled(self.hook(done)).await.and_then(|hooked| hooked.block)
        {
            output.text += &format!("\n\nA hook objects: {complaint}");
        }
    }
}
