//! Every setting, with its default. The comments here are what `prill config describe` prints.

use std::path::PathBuf;

use indexmap::IndexMap;
use prill_protocol::Secret;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::skills::SkillSettings;
use crate::{
    AgentSettings, ApprovalSettings, BenchSettings, CliSettings, ContextSettings, ContextSwitches,
    GoalSettings, LspSettings, McpSettings, ModesSettings, RelaySettings, SandboxSettings, UiSettings,
    UndoSettings, WebSettings,
};

/// Far above any real use, and low enough that sums and products of settings cannot overflow.
pub(crate) const MAX_COUNT: u32 = 2_000_000_000;
pub(crate) const MAX_SECONDS: u32 = 30 * 24 * 60 * 60;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    pub app: AppSettings,
    pub models: ModelsSettings,
    /// Your own providers, or changes to the built-in ones.
    pub providers: Vec<ProviderSettings>,
    pub discovery: DiscoverySettings,
    pub retry: RetrySettings,
    pub approval: ApprovalSettings,
    pub modes: ModesSettings,
    pub sandbox: SandboxSettings,
    pub undo: UndoSettings,
    pub prompt: PromptSettings,
    pub context: ContextSettings,
    pub shell: ShellSettings,
    pub tool_output: ToolOutputSettings,
    pub attachments: AttachmentSettings,
    pub session: SessionSettings,
    pub goal: GoalSettings,
    pub agents: AgentSettings,
    pub web: WebSettings,
    pub mcp: McpSettings,
    pub lsp: LspSettings,
    pub skills: SkillSettings,
    pub remote_exec: RelaySettings,
    pub ui: UiSettings,
    pub cli: CliSettings,
    pub bench: BenchSettings,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AppSettings {
    /// Inherited by every profile.
    #[serde(flatten)]
    pub model: ModelSettings,
    /// Stop after this many replies since your last message, sub-agents' included.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_rounds: Option<u32>,
    /// Stop once a run has cost this many US dollars.
    #[schemars(range(min = 0.0001, max = MAX_COUNT))]
    pub max_cost: Option<f64>,
    /// Write each request and response, without keys, to `traces/` in prill's home.
    pub llm_debug_trace: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelsSettings {
    /// The profile to use; the first if unset.
    pub active_main: Option<String>,
    /// The profile or `provider/model` for sub-agents; the main model if unset.
    pub active_sub: Option<String>,
    /// Named sets of model keys. Each inherits from `app`.
    pub profiles: IndexMap<String, ModelSettings>,
    /// Profiles or `provider/model` names to try, in order, when the model cannot answer.
    pub fallbacks: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelSettings {
    /// A name from `prill providers`.
    pub provider: Option<String>,
    /// The provider's id for the model.
    pub model: Option<String>,
    /// The API's URL, with or without `/v1` or the endpoint's path.
    pub base_url: Option<String>,
    /// The API key itself.
    #[schemars(with = "Option<String>")]
    pub api_key: Option<Secret>,
    /// The name of the environment variable that holds the API key.
    pub api_key_env: Option<String>,
    /// A shell command that prints the API key.
    pub api_key_command: Option<String>,
    /// The wire to speak, if not the provider's usual one.
    pub request_mode: Option<RequestMode>,
    /// The most tokens in one reply; the model's own limit if unset.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_tokens: Option<u64>,
    /// The context window; what the server or the registry reports if unset.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_context_tokens: Option<u64>,
    /// The sampling temperature; left to the model if unset.
    #[schemars(range(min = 0, max = 2))]
    pub temperature: Option<f64>,
    /// What the model can read; what the server or the registry reports if unset.
    pub support_modal: Option<Vec<Modality>>,
    /// How much the model thinks: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`.
    pub reasoning_effort: Option<String>,
    /// Tokens to think with, where no effort is set.
    #[schemars(range(min = 0, max = MAX_COUNT))]
    pub thinking_budget: Option<u64>,
    /// Turns thinking on or off, where no effort or budget is set.
    pub thinking_enabled: Option<bool>,
    /// Whether a compatible host is sent the model's earlier reasoning; the host's need if unset.
    pub preserve_reasoning_content: Option<bool>,
    /// `native` uses the API's tool calls and `text` reads them from replies. `auto` asks the server.
    pub tool_calls: Option<ToolCallSetting>,
    /// `lean` is a short prompt with fewer tools. `auto` takes it for a small window.
    pub prompt: Option<PromptSetting>,
    /// Prices in US dollars for a million tokens; the registry's if unset.
    pub price: Option<PriceSettings>,
    /// More fields for every request body.
    pub extra_body: Option<Map<String, Value>>,
    pub context: ContextSwitches,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RequestMode {
    ChatCompletions,
    Responses,
    Messages,
    Gemini,
    Converse,
    Ollama,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Modality {
    Text,
    Image,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolCallSetting {
    Auto,
    Native,
    Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PromptSetting {
    Auto,
    Full,
    Lean,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PriceSettings {
    /// US dollars for a million input tokens.
    #[schemars(range(min = 0, max = MAX_COUNT))]
    pub input: f64,
    /// US dollars for a million output tokens.
    #[schemars(range(min = 0, max = MAX_COUNT))]
    pub output: f64,
    /// US dollars for a million tokens read from the cache; the input price if unset.
    #[schemars(range(min = 0, max = MAX_COUNT))]
    pub cache_read: Option<f64>,
    /// US dollars for a million tokens written to the cache; the input price if unset.
    #[schemars(range(min = 0, max = MAX_COUNT))]
    pub cache_write: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProviderSettings {
    /// The provider's name, as given to `--provider`.
    pub name: String,
    /// The API's URL, with or without `/v1` or the endpoint's path.
    pub api_url: Option<String>,
    /// The API key itself.
    #[schemars(with = "Option<String>")]
    pub api_key: Option<Secret>,
    /// The name of the environment variable that holds the API key.
    pub api_key_env: Option<String>,
    /// A shell command that prints the API key.
    pub api_key_command: Option<String>,
    /// The wire to speak, if the URL does not show it.
    pub request_mode: Option<RequestMode>,
    /// More headers for every request.
    #[schemars(with = "IndexMap<String, String>")]
    pub headers: IndexMap<String, Secret>,
    /// The ids of the provider's models. The first is its default.
    pub models: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DiscoverySettings {
    /// The loopback ports to look for a model server on, in order of preference.
    #[schemars(inner(range(min = 1, max = 65_535)))]
    pub ports: Vec<u16>,
}

impl Default for DiscoverySettings {
    fn default() -> Self {
        Self { ports: vec![11434, 1234, 8080, 8000, 30000] }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RetrySettings {
    /// How many times one request may be sent, the first time included.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_attempts: u32,
    /// The longest silence in a reply before it is retried.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub idle_timeout_seconds: f64,
    /// The longest wait for the first token; if unset, the idle timeout, or six times that for a local server.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub first_token_timeout_seconds: Option<f64>,
}

impl Default for RetrySettings {
    fn default() -> Self {
        Self { max_attempts: 6, idle_timeout_seconds: 300.0, first_token_timeout_seconds: None }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PromptSettings {
    /// Text for the end of the system prompt.
    pub system_append: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ShellSettings {
    /// How long a command may run when the model names no limit.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub timeout_seconds: f64,
    /// The shell that runs commands, by name or path. `/shell` lists those that prill can use.
    pub program: Option<String>,
}

impl Default for ShellSettings {
    fn default() -> Self {
        Self { timeout_seconds: 120.0, program: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolOutputSettings {
    /// The most characters in one tool result. A small window lowers it.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_chars: usize,
    /// The most lines in one tool result.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_lines: usize,
    /// Keep the whole output of a command whose result was cut, for the model to read.
    pub store_full_output: bool,
    /// The folder for that whole output; `output/` in prill's home if unset.
    pub store_dir: Option<PathBuf>,
}

impl Default for ToolOutputSettings {
    fn default() -> Self {
        Self { max_chars: 30_000, max_lines: 1_000, store_full_output: true, store_dir: None }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AttachmentSettings {
    pub image: ImageSettings,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageSettings {
    /// A picture is shrunk until its longer side has at most this many pixels.
    #[schemars(range(min = 1, max = 65_535))]
    pub max_edge_px: u32,
    /// A picture is shrunk until its file has at most this many bytes.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub normal_max_bytes: usize,
    /// A picture's file with more bytes is refused.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub import_max_bytes: u64,
    /// A picture with more pixels is refused.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub max_pixels: u64,
}

impl Default for ImageSettings {
    fn default() -> Self {
        Self {
            max_edge_px: 2000,
            normal_max_bytes: 256 << 10,
            import_max_bytes: 64 << 20,
            max_pixels: 100_000_000,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SessionSettings {
    /// When off, a conversation stays in memory until `/save`, and no draft or prompt history is kept.
    pub auto_save: bool,
}

impl Default for SessionSettings {
    fn default() -> Self {
        Self { auto_save: true }
    }
}
