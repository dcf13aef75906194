//! The one way from a tool call to its effect: hook, policy, approval, snapshot, and then the
//! call itself, whose output leaves with its secrets masked.

mod approval;
mod hooks;
mod own_commands;
mod secrets;
mod snapshots;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use async_trait::async_trait;
use prill_agent::{Action, Arguments, Gate, Tool, ToolError, ToolOutput};
use prill_config::Config;
use prill_hooks::{Hooks, Occasion};
use prill_host::Host;
use prill_policy::Policy;
use prill_protocol::{Effect, Secret};
use prill_text::Masker;
use prill_undo::Tracker;
use tokio_util::sync::CancellationToken;

use self::approval::Request;
pub(crate) use self::own_commands::Place;
use crate::events::Events;
use crate::inbox::Mailbox;
use crate::questions::Questions;
use crate::recorder::Recorder;

/// Who answers for a call that needs approval. With neither, it is refused: a script must not hang.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Consent {
    /// `--yes`. It does not reach outside the sandbox.
    pub is_given: bool,
    pub can_ask: bool,
}

/// What stands between the model and the machine, for a whole session.
pub(crate) struct Guards {
    pub config: Arc<Config>,
    pub events: Events,
    pub host: Arc<dyn Host>,
    pub policy: Policy,
    pub hooks: Hooks,
    pub tracker: Tracker,
    pub consent: Consent,
    pub questions: Questions,
    pub mailbox: Mailbox,
    /// The name of the model for sub-agents, if it is not the main one.
    pub sub_model: Mutex<Option<String>>,
}

impl Guards {
    pub(crate) fn sub_model(&self) -> Option<String> {
        self.sub_model.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn set_sub_model(&self, name: &str) {
        *self.sub_model.lock().unwrap_or_else(PoisonError::into_inner) = Some(name.to_owned());
    }
}

/// The gate, for one turn.
#[derive(Clone)]
pub(crate) struct Passage {
    guards: Arc<Guards>,
    recorder: Arc<Recorder>,
    pub cancel: CancellationToken,
    key: Option<Secret>,
    masker: Arc<OnceLock<Masker>>,
    has_run_command: Arc<OnceLock<()>>,
    /// Why a hook ended the turn.
    halt: Arc<OnceLock<String>>,
}

#[async_trait]
impl Gate for Passage {
    async fn admit(&self, call_id: &str, tool: &dyn Tool, arguments: Arguments) -> Result<Action, ToolError> {
        let name = &tool.spec().name;
        self.gather_secrets().await;
        let mut hooked = self.hook(Occasion::PreToolUse { tool: name, call_id, input: &arguments }).await;
        if let Some(reason) = hooked.block.or(hooked.stop) {
            return Err(ToolError::Failed(format!("Blocked by a hook: {reason}")));
        }
        let arguments = hooked.updated_input.take().unwrap_or(arguments);
        if !tool.is_read_only() {
            secrets::refuse_mask(&arguments)?;
        }
        let request = Request { call_id, tool, arguments: &arguments, by_hook: hooked.permission };
        let cleared = self.clear(&request).await.map_err(|error| self.mask_error(error))?;

        let (this, call_id, name) = (self.clone(), call_id.to_owned(), name.clone());
        Ok(Action::new(self.mask_intent(&cleared.action.intent), move |context| async move {
            let ticket = this.snapshot_before(&cleared.action.intent.effect, cleared.counts_on_undo).await?;
            let mut ran = this.run_masked(cleared.action, context).await;
            // Within the snapshot, so that what a formatter hook changes counts as the call's.
            if let Ok(output) = &mut ran {
                this.report_to_hooks(&name, &call_id, &arguments, output).await;
            }
            this.snapshot_after(ticket).await;
            ran
        }))
    }
}

impl Passage {
    pub(crate) fn new(guards: Arc<Guards>, recorder: Arc<Recorder>, cancel: CancellationToken) -> Self {
        Self {
            guards,
            recorder,
            cancel,
            key: None,
            masker: Arc::default(),
            has_run_command: Arc::default(),
            halt: Arc::default(),
        }
    }

    async fn prepare(&self, tool: &dyn Tool, arguments: &Arguments) -> Result<Action, ToolError> {
        let action = tool.prepare(arguments.clone()).await?;
        if let Effect::Read { path } | Effect::Write { path, .. } | Effect::Delete { path } =
            &action.intent.effect
        {
            self.guards.mailbox.note_work_in(path.into());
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
