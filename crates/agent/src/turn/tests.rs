//! How calls are scheduled, which real tools finish too quickly to show.

use std::sync::Mutex;

use async_trait::async_trait;
use prill_llm::{Endpoint, LlmError};
use prill_protocol::{Effect, Intent, Message, ToolSpec};
use serde_json::json;

use super::*;
use crate::{Action, Arguments, ToolError, ToolOutput};

type Steps = Arc<Mutex<Vec<String>>>;

/// Notes when each of its calls starts and ends, and lets others run in between.
struct Probe(ToolSpec, Steps);

#[async_trait]
impl Tool for Probe {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn is_read_only(&self) -> bool {
        self.0.name == "read"
    }

    fn runs_beside_others(&self) -> bool {
        self.0.name != "write"
    }

    async fn prepare(&self, arguments: Arguments) -> Result<Action, ToolError> {
        let (name, steps) = (format!("{}{}", self.0.name, arguments["n"]), self.1.clone());
        assert!(!name.starts_with("panic"));
        Ok(Action::new(
            Intent { title: String::new(), effect: Effect::Internal, reach: prill_protocol::Reach::Confined },
            async move |_| {
                steps.lock().unwrap().push(format!("+{name}"));
                tokio::task::yield_now().await;
                steps.lock().unwrap().push(format!("-{name}"));
                Ok(ToolOutput::text(name))
            },
        ))
    }
}

/// A model that makes one batch of calls, in a session that allows and keeps everything.
struct World(Endpoint, Vec<&'static str>);

#[async_trait]
impl Model for World {
    fn endpoint(&self) -> &Endpoint {
        &self.0
    }

    async fn reply(
        &self,
        request: Request<'_>,
        _: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<AssistantMessage, LlmError> {
        let call = |(n, name): (usize, &&str)| {
            Block::Call(ToolCall {
                name: name.to_string(),
                arguments: json!({"n": n}).to_string(),
                ..Default::default()
            })
        };
        let blocks = match request.messages {
            [] => self.1.iter().enumerate().map(call).collect(),
            _ => vec![Block::text("Done.")],
        };
        Ok(AssistantMessage { blocks, ..Default::default() })
    }
}

#[async_trait]
impl Gate for World {
    async fn admit(&self, _: &str, tool: &dyn Tool, arguments: Arguments) -> Result<Action, ToolError> {
        tool.prepare(arguments).await
    }
}

#[async_trait]
impl Inbox for World {
    async fn take(&self) -> Vec<Record> {
        Vec::new()
    }

    fn has_steering(&self) -> bool {
        false
    }
}

impl Journal for World {
    fn append(&self, _: Record) -> Result<(), JournalError> {
        Ok(())
    }

    fn report(&self, _: Event) {}
}

impl Archive for World {
    fn visit(&self, _: &mut dyn FnMut(Record)) -> Result<(), JournalError> {
        Ok(())
    }
}

/// The steps that the tools took, and the results in the order that the model gets them.
async fn run(calls: Vec<&'static str>) -> (String, Vec<String>) {
    let (steps, world) = (Steps::default(), Arc::new(World(Endpoint::default(), calls)));
    let tools = ["read", "write", "task", "panic"].map(|name| {
        let spec = ToolSpec { name: name.into(), description: String::new(), parameters: json!({}) };
        Arc::new(Probe(spec, steps.clone())) as Arc<dyn Tool>
    });
    let (model, gate, inbox, journal) = (world.as_ref(), world.as_ref(), world.as_ref(), world.clone());
    let turn = Turn {
        model,
        tools: &tools,
        gate,
        inbox,
        journal,
        cancel: CancellationToken::new(),
        cache_key: "",
        compaction: CompactionOptions::default(),
        archive: world.clone(),
    };
    let mut context = Context::default();
    assert_eq!(turn.run(&mut context, &mut String::new()).await, Ending::COMPLETED);
    let results = context.messages().iter().filter_map(|message| match message {
        Message::Tool(result) => Some(result.text.clone()),
        _ => None,
    });
    (steps.lock().unwrap().join(" "), results.collect())
}

#[tokio::test]
async fn reads_overlap_and_writes_run_alone() {
    let (steps, results) = run(vec!["read", "read", "write", "write", "read"]).await;
    assert!(steps.starts_with("+read0 +read1 -read"), "{steps}");
    assert!(steps.ends_with("+write2 -write2 +write3 -write3 +read4 -read4"), "{steps}");
    assert_eq!(results, ["read0", "read1", "write2", "write3", "read4"]);
}

#[tokio::test]
async fn calls_that_change_things_can_overlap_too() {
    let (steps, results) = run(vec!["task", "task", "write"]).await;
    assert!(steps.starts_with("+task0 +task1 -task") && steps.ends_with("+write2 -write2"), "{steps}");
    assert_eq!(results, ["task0", "task1", "write2"]);
}

#[tokio::test]
async fn a_tool_that_panics_still_has_a_result() {
    let (_, results) = run(vec!["panic", "write"]).await;
    assert!(results[0].contains("effects unknown"), "{results:?}");
    assert_eq!(results[1], "write1");
}
