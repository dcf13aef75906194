use std::time::Duration;

use async_trait::async_trait;
use prill_protocol::{AssistantMessage, Message, ToolSpec, Usage};

use crate::{Endpoint, LlmError};

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// From any mix of models. Each call is followed by its result, no two user messages are
    /// adjacent, and a user message may follow tool results.
    pub messages: &'a [Message],
    /// The same for every request of a conversation, to help providers route to a warm cache.
    pub cache_key: &'a str,
}

/// What happens while a reply is on its way.
#[derive(Debug, Clone, PartialEq)]
pub enum Delta {
    Text(String),
    Reasoning(String),
    /// The attempt failed, and its deltas are void. Attempt number `attempt` starts after `wait`.
    Retry {
        attempt: u32,
        max_attempts: u32,
        wait: Duration,
        cause: String,
    },
    /// What an attempt that failed had reported using, and so will be billed.
    Wasted {
        usage: Usage,
        cost_usd: Option<f64>,
    },
    /// Something that the user should know, such as a switch to a fallback model.
    Notice(String),
}

#[async_trait]
pub trait Model: Send + Sync {
    fn endpoint(&self) -> &Endpoint;

    /// Streams one reply, retrying as the endpoint's policy allows. Dropping the future cancels it.
    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<AssistantMessage, LlmError>;
}
