//! Commands that the user gave. They need no approval, and their output is masked like any other.

use std::sync::Arc;
use std::time::Duration;

use prill_agent::{Arguments, CallContext, Journal, ToolError};
use prill_protocol::{Event, Ran};
use prill_tools::Toolbox;
use serde_json::json;

use super::Passage;
use crate::workspace;

/// For the size of the output that is kept.
const ASSUMED_WINDOW: u64 = 32_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// As in the user's own shell. What it changes is their work, which undo leaves alone.
    Outside,
    /// It runs what the agent wrote.
    Sandbox,
}

impl Passage {
    pub(crate) async fn run_own(&self, command: &str, place: Place, timeout: Duration) -> Ran {
        let call_id = format!("own_{}", jiff::Timestamp::now().as_microsecond());
        let (output, is_error) = match self.run_shown(&call_id, command, place, timeout).await {
            Ok(output) => (output.text, output.is_error),
            Err(error) => (error.to_string(), true),
        };
        Ran { call_id, command: command.to_owned(), output, is_error, is_shared: false }
    }

    async fn run_shown(
        &self,
        call_id: &str,
        command: &str,
        place: Place,
        timeout: Duration,
    ) -> Result<prill_agent::ToolOutput, ToolError> {
        let options = prill_tools::ToolOptions {
            command_timeout: timeout,
            ..workspace::tool_options(&self.guards.config, false, ASSUMED_WINDOW)
        };
        let tools = Toolbox::new(self.guards.host.clone()).tools(&options);
        let tool = tools.iter().find(|tool| tool.spec().name == "run_command").expect("it is built in");
        let mut arguments = Arguments::from_iter([("command".to_owned(), json!(command))]);
        if place == Place::Outside {
            arguments
                .extend([("escalate".into(), json!("all")), ("reason".into(), json!("the user typed it"))]);
        }
        self.gather_secrets().await?;
        let action = tool.prepare(arguments).await?;

        let (recorder, call_id, intent) = (self.recorder.clone(), call_id.to_owned(), action.intent.clone());
        let watch = match place {
            Place::Outside => Default::default(),
            Place::Sandbox => self.snapshot_before(&intent.effect, false).await?,
        };
        recorder.report(Event::ToolStarted {
            call_id: call_id.clone(),
            tool: tool.spec().name.clone(),
            intent,
        });
        let on_output = Arc::new(move |text: &str| {
            recorder.report(Event::ToolOutput { call_id: call_id.clone(), text: text.into() });
        });
        let ran =
            watch.over(self.run_masked(action, CallContext { cancel: self.cancel.clone(), on_output })).await;
        self.snapshot_after(watch).await;
        ran
    }
}
