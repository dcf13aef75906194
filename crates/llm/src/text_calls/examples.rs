//! Worked tasks that come before a small model's conversation. It follows earlier turns where it
//! ignores instructions, and the same examples inside the system prompt do not help it.

use std::sync::LazyLock;

use prill_protocol::{AssistantMessage, Block, Message, ToolCall, ToolResult, ToolSpec, UserMessage};
use serde::Deserialize;
use serde_json::Value;

use super::parse::spaced;
use crate::Endpoint;

/// In a smaller window they would crowd out the work.
const SMALLEST_WINDOW: u64 = 4096;

#[derive(Deserialize)]
struct Example {
    task: String,
    steps: Vec<Step>,
    answer: String,
}

#[derive(Deserialize)]
struct Step {
    name: String,
    arguments: Value,
    result: String,
}

static MESSAGES: LazyLock<Vec<Message>> = LazyLock::new(|| {
    let examples: Vec<Example> = serde_json::from_str(include_str!("../../prompts/text_examples.json"))
        .expect("the built-in examples are valid");
    examples.into_iter().flat_map(Example::into_messages).collect()
});

/// None unless the model is small, and has every tool that they use.
pub(crate) fn examples(endpoint: &Endpoint, tools: &[ToolSpec]) -> &'static [Message] {
    let is_offered = |message: &Message| match message {
        Message::Tool(result) => tools.iter().any(|tool| tool.name == result.name),
        _ => true,
    };
    let is_wanted = endpoint.is_lean && endpoint.abilities.context_window >= SMALLEST_WINDOW;
    if is_wanted && MESSAGES.iter().all(is_offered) { &MESSAGES } else { &[] }
}

impl Example {
    fn into_messages(self) -> Vec<Message> {
        let reply =
            |block| Message::Assistant(AssistantMessage { blocks: vec![block], ..Default::default() });
        let mut messages = vec![Message::User(UserMessage::from_text(self.task))];
        for Step { name, arguments, result } in self.steps {
            let call = ToolCall { name: name.clone(), arguments: spaced(&arguments), ..ToolCall::default() };
            messages.push(reply(Block::Call(call)));
            messages.push(Message::Tool(ToolResult { name, text: result, ..ToolResult::default() }));
        }
        messages.push(reply(Block::text(self.answer)));
        messages
    }
}
