//! All that is needed to talk to one model.

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use prill_protocol::{Origin, Secret, Usage};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::LlmError;

#[derive(Debug, Clone, Default)]
pub struct Endpoint {
    /// The name that users type, such as `groq`.
    pub provider: String,
    /// Whose quirks apply, such as `deepseek` or `llamacpp`. It differs from `provider` when a
    /// `compatible` URL turns out to be a known host. An unknown name has no quirks.
    pub host: String,
    pub model: String,
    pub wire: WireKind,
    /// What the wire adds its own path to, with no trailing slash: see [`WireKind`].
    /// A query, such as Azure's `api-version`, is kept.
    pub base_url: String,
    pub auth: Auth,
    /// Where the key comes from or would, for messages: `OPENAI_API_KEY`.
    pub key_source: Option<String>,
    /// The key is a bearer token, whatever header the wire has for keys.
    pub key_is_bearer: bool,
    pub headers: Vec<(String, Secret)>,
    /// It runs on the user's own hardware, so it gets longer for the first token.
    pub is_local: bool,
    /// It gets the lean prompt. If its calls are text, it also gets examples and greedy sampling.
    pub is_lean: bool,
    pub abilities: Abilities,
    pub tuning: Tuning,
    pub price: Option<Price>,
    pub retry: RetryPolicy,
    pub recovery: Recovery,
    /// A file that each request and response is appended to, without keys.
    pub trace: Option<PathBuf>,
}

impl Endpoint {
    pub fn origin(&self) -> Origin {
        Origin {
            provider: self.provider.clone(),
            model: self.model.clone(),
            wire: self.wire.name().to_owned(),
        }
    }

    /// Whether one of `headers` takes the place of the key.
    pub fn is_key_displaced(&self) -> bool {
        let own = crate::http::key_header(self).unwrap_or("authorization");
        matches!(self.auth, Auth::Key(_))
            && self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(own))
    }
}

/// Other ways in, each for one kind of refusal. One that leads to a reply stays in use.
#[derive(Debug, Clone, Default)]
pub struct Recovery {
    /// The base URL with `/v1`, for when there is no API without it.
    pub versioned_url: Option<String>,
    /// The base URL of the Responses API, for a model that asks for it.
    pub responses_url: Option<String>,
    /// Asked once for each request that gets a 401.
    pub renewer: Option<Arc<dyn Renewer>>,
}

#[async_trait]
pub trait Renewer: Debug + Send + Sync {
    async fn renew(&self) -> Result<Auth, LlmError>;
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WireKind {
    /// `{base}/chat/completions`
    #[default]
    Chat,
    /// `{base}/api/chat`
    Ollama,
    /// `{base}/responses`
    Responses,
    /// `{base}/messages`
    Messages,
    /// `{base}/models/{model}:streamRawPredict`, where the base ends in `/publishers/anthropic`
    VertexMessages,
    /// `{base}/models/{model}:streamGenerateContent`; on Vertex the base ends in `/publishers/google`
    Gemini,
    /// `{base}/model/{model}/converse-stream`
    Converse,
}

impl WireKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Ollama => "ollama",
            Self::Responses => "responses",
            Self::Messages => "messages",
            Self::VertexMessages => "vertex-messages",
            Self::Gemini => "gemini",
            Self::Converse => "converse",
        }
    }
}

#[derive(Debug, Clone, Default)]
pub enum Auth {
    #[default]
    None,
    /// Sent in the header that the wire and the host expect.
    Key(Secret),
    /// For credentials that expire or sign each request.
    Signed(Arc<dyn Signer>),
}

#[async_trait]
pub trait Signer: Debug + Send + Sync {
    /// Called before each attempt, on the finished request. Marks the headers that it adds as sensitive.
    async fn sign(&self, request: &mut reqwest::Request) -> Result<(), LlmError>;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Abilities {
    /// The window in use, in tokens. Ollama is asked for exactly this much.
    pub context_window: u64,
    /// The model's own output limit, if known.
    pub max_output_tokens: Option<u64>,
    pub tool_calls: ToolCalls,
    pub vision: bool,
    /// Whether it can think before it answers, if known.
    pub reasoning: Option<bool>,
}

impl Default for Abilities {
    fn default() -> Self {
        Self {
            context_window: 128_000,
            max_output_tokens: None,
            tool_calls: ToolCalls::Native,
            vision: false,
            reasoning: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToolCalls {
    Native,
    /// Tools are described in the system prompt, and calls are read from the reply's text.
    Text,
}

/// The user's choices. What is unset is left to the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    pub max_tokens: Option<u64>,
    pub temperature: Option<f64>,
    /// `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`. It wins over the next two.
    pub reasoning_effort: Option<String>,
    /// In tokens; 0 turns thinking off.
    pub thinking_budget: Option<u64>,
    pub thinking_enabled: Option<bool>,
    /// Whether a compatible host is sent the model's earlier reasoning, against its default.
    pub replay_reasoning: Option<bool>,
    /// Merged into every request body, last.
    pub extra_body: Map<String, Value>,
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// The input price, where this is unknown.
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Price {
    pub fn of(&self, usage: Usage) -> f64 {
        let fresh =
            usage.input_tokens.saturating_sub(usage.cached_tokens.saturating_add(usage.cache_write_tokens));
        let millionths = fresh as f64 * self.input
            + usage.cached_tokens as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_write_tokens as f64 * self.cache_write.unwrap_or(self.input)
            + usage.output_tokens as f64 * self.output;
        millionths / 1e6
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RetryPolicy {
    /// The first attempt counts.
    pub max_attempts: u32,
    /// The longest silence before the first token.
    pub first_token_timeout: Duration,
    /// The longest silence after it.
    pub idle_timeout: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            max_attempts: 6,
            first_token_timeout: Duration::from_secs(300),
            idle_timeout: Duration::from_secs(300),
        }
    }
}
