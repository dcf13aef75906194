//! Takes one tool call from the model's words to its result. Whatever happens, there is a result.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use prill_protocol::{Effect, Event, ToolCall, ToolResult, ToolSpec};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{Action, CallContext, Gate, Journal, Tool, ToolError, ToolOutput};

const CUT_OFF: &str = "Not run: your reply reached the output limit and this call was cut off. \
                       Send less in one call, such as a part of the file followed by edits.";
const PANICKED: &str = "The tool failed inside prill, effects unknown. Check before you try another way.";

pub(crate) struct Caller<'a> {
    pub tools: &'a [Arc<dyn Tool>],
    pub gate: &'a dyn Gate,
    pub journal: &'a Arc<dyn Journal>,
    pub cancel: &'a CancellationToken,
}

pub(crate) struct Answer {
    pub result: ToolResult,
    /// The call only looked in on the conversation's own work, as a poll does.
    pub is_waiting: bool,
}

impl Caller<'_> {
    /// A call that will be refused unseen changes nothing either.
    pub(crate) fn runs_beside_others(&self, call: &ToolCall) -> bool {
        self.find(&call.name).is_none_or(|tool| tool.runs_beside_others())
    }

    pub(crate) async fn answer(&self, call: &ToolCall) -> Answer {
        let mut is_waiting = false;
        let output = match AssertUnwindSafe(self.run(call, &mut is_waiting)).catch_unwind().await {
            Ok(Ok(output)) => output,
            Ok(Err(text)) => ToolOutput::error(text),
            Err(_) => ToolOutput::error(PANICKED),
        };
        let ToolOutput { text, images, is_error, diff, seen } = output;
        let result = ToolResult {
            call_id: call.id.clone(),
            name: call.name.clone(),
            text,
            images,
            is_error,
            diff,
            seen,
        };
        Answer { result, is_waiting }
    }

    async fn run(&self, call: &ToolCall, is_waiting: &mut bool) -> Result<ToolOutput, String> {
        if call.cut_off {
            return Err(CUT_OFF.to_owned());
        }
        let tool = self.find(&call.name).ok_or_else(|| self.unknown_tool(&call.name))?;
        let action = self.unless_cancelled(self.admitted(&*tool, call)).await?;
        *is_waiting = action.intent.effect == Effect::Internal;

        let (call_id, journal) = (call.id.clone(), self.journal.clone());
        let (name, intent) = (tool.spec().name.clone(), action.intent.clone());
        journal.report(Event::ToolStarted { call_id: call_id.clone(), tool: name, intent });
        let on_output = Arc::new(move |text: &str| {
            journal.report(Event::ToolOutput { call_id: call_id.clone(), text: text.into() })
        });
        let running = action
            .run(CallContext { cancel: self.cancel.clone(), on_output })
            .map(|ran| ran.map_err(|error| explain(error, tool.spec())));
        if tool.is_read_only() { self.unless_cancelled(running).await } else { running.await }
    }

    async fn admitted(&self, tool: &dyn Tool, call: &ToolCall) -> Result<Action, String> {
        let admitted = match prill_llm::parse_arguments(&call.arguments) {
            Ok(arguments) => self.gate.admit(&call.id, tool, arguments).await,
            Err(cause) => Err(ToolError::InvalidArguments(cause)),
        };
        admitted.map_err(|error| explain(error, tool.spec()))
    }

    async fn unless_cancelled<T>(&self, step: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(ToolError::cancelled().to_string()),
            done = step => done,
        }
    }

    fn find(&self, name: &str) -> Option<Arc<dyn Tool>> {
        // Some models keep the namespace that their chat template puts tools in.
        let name = name.trim().trim_start_matches("functions.");
        let tools = || self.tools.iter();
        (tools().find(|tool| tool.spec().name == name))
            .or_else(|| tools().find(|tool| tool.spec().name.eq_ignore_ascii_case(name)))
            .or_else(|| tools().find(|tool| tool.aliases().iter().any(|it| it.eq_ignore_ascii_case(name))))
            .cloned()
            .or_else(|| tools().find_map(|tool| tool.unlisted(name)))
    }

    fn unknown_tool(&self, name: &str) -> String {
        let names: Vec<&str> = self.tools.iter().map(|tool| tool.spec().name.as_str()).collect();
        let forms: Vec<String> = self.tools.iter().map(|tool| form(tool.spec())).collect();
        let hint =
            prill_text::nearest(name, names).map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        format!(
            "There is no tool named {:?}.{hint} The tools are:\n{}",
            prill_text::head(name, 80),
            forms.join("\n")
        )
    }
}

fn explain(error: ToolError, spec: &ToolSpec) -> String {
    match error {
        ToolError::InvalidArguments(cause) => {
            format!("Invalid arguments: {}. The form is {}", cause.trim_end_matches('.'), form(spec))
        }
        ToolError::Failed(cause) => cause,
    }
}

/// Such as `read_file {"path": string, "limit"?: integer}`.
fn form(spec: &ToolSpec) -> String {
    let required = spec.parameters["required"].as_array();
    let properties = spec.parameters["properties"].as_object().into_iter().flatten();
    let fields: Vec<String> = properties
        .map(|(name, schema)| {
            let optional =
                if required.is_some_and(|names| names.iter().any(|other| other == name)) { "" } else { "?" };
            let kind = match (&schema["enum"], &schema["type"]) {
                (Value::Array(choices), _) => {
                    choices.iter().map(Value::to_string).collect::<Vec<_>>().join("|")
                }
                (_, Value::String(kind)) => kind.clone(),
                _ => "value".to_owned(),
            };
            format!("{name:?}{optional}: {kind}")
        })
        .collect();
    format!("{} {{{}}}", spec.name, fields.join(", "))
}
