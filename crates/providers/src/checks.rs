//! Real, tiny requests: a list of models proves neither a key nor that tools work.

use std::time::Duration;

use prill_config::{Config, Connection};
use prill_llm::{Auth, Delta, Endpoint, ErrorKind, LlmError, Request, ToolCalls, connect, parse_arguments};
use prill_protocol::{AssistantMessage, Message, StopReason, ToolSpec, UserMessage};
use serde::{Deserialize, Serialize};

use crate::address::first_set;
use crate::directory::Directory;
use crate::error::some_of;
use crate::fallback::resolve_name;
use crate::resolve::{finish, resolve_alone};
use crate::site::Site;
use crate::target::{Target, given};
use crate::{Choice, LocalServer, ProviderError, Resolved, discover, providers};

/// Enough for a model that thinks first to be accepted, and a fraction of a cent.
const GREETING_TOKENS: u64 = 256;
const CALL_TOKENS: u64 = 4096;
const CLOUD_PATIENCE: Duration = Duration::from_secs(60);
const LOCAL_PATIENCE: Duration = Duration::from_secs(300);
const CRAMPED_WINDOW: u64 = 8192;

/// `data/checks.json`.
#[derive(Deserialize)]
struct Script {
    system: String,
    greeting: String,
    task: String,
    expected_argument: (String, String),
    tool: ToolSpec,
}

enum Question {
    Greeting,
    /// Some refusals come only when a tool is on offer.
    GreetingWithTool,
    Task,
}

impl Script {
    fn load() -> Self {
        serde_json::from_str(include_str!("../data/checks.json")).expect("the tests read checks.json")
    }

    /// One attempt, with a low cap unless the user's own settings bear on it.
    async fn ask(
        &self,
        endpoint: &Endpoint,
        question: Question,
        notices: &mut Vec<String>,
    ) -> Result<AssistantMessage, LlmError> {
        let tool = std::slice::from_ref(&self.tool);
        let (text, tools, cap) = match question {
            Question::Greeting => (&self.greeting, &[][..], GREETING_TOKENS),
            Question::GreetingWithTool => (&self.greeting, tool, GREETING_TOKENS),
            Question::Task => (&self.task, tool, CALL_TOKENS),
        };
        let mut endpoint = endpoint.clone();
        let patience = if endpoint.is_local { LOCAL_PATIENCE } else { CLOUD_PATIENCE };
        let Endpoint { retry, tuning, abilities, .. } = &mut endpoint;
        retry.max_attempts = 1;
        retry.first_token_timeout = retry.first_token_timeout.min(patience);
        retry.idle_timeout = retry.idle_timeout.min(patience);
        if tuning.thinking_budget.is_none()
            && tuning.reasoning_effort.is_none()
            && tuning.thinking_enabled.is_none()
        {
            let room = abilities.max_output_tokens.unwrap_or(abilities.context_window / 4);
            tuning.max_tokens = tuning.max_tokens.or(Some(cap.min(room)));
        }
        let messages = [Message::User(UserMessage::from_text(text))];
        let request = Request { system: &self.system, tools, messages: &messages, cache_key: "check" };
        let mut on_delta = |delta| {
            if let Delta::Notice(notice) = delta
                && !notices.contains(&notice)
            {
                notices.push(notice);
            }
        };
        connect(endpoint).reply(request, &mut on_delta).await
    }
}

/// A connection that has answered.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tested {
    /// The connection's model, or else the one that prill chose.
    pub model: String,
    pub context_window: u64,
    /// Such as a variable that will win over what is saved.
    pub notices: Vec<String>,
}

/// Asks the model for one word, over a connection that is not saved yet.
pub async fn test_connection(
    config: &Config,
    provider: &str,
    connection: &Connection,
) -> Result<Tested, ProviderError> {
    let (directory, target) = Target::on_trial(config, provider, connection)?;
    let mut site = Site::open(&directory, &target).await?;
    if connection.api_key.is_some() {
        site.endpoint.key_source = Some("the key".to_owned());
    }
    let provider = site.provider.clone();
    let Resolved { model, mut notices, .. } = finish(&directory, site, target).await?;
    let endpoint = model.endpoint();
    Script::load().ask(endpoint, Question::GreetingWithTool, &mut notices).await?;

    let url = given(&connection.base_url);
    let rivals = [
        (
            connection.api_key.as_ref().map(|key| key.expose()).filter(|_| url.is_none()),
            provider.key_variables(),
        ),
        (url, provider.url_variables()),
        (given(&connection.model), provider.model_variables()),
    ];
    notices.extend(rivals.into_iter().filter_map(|(own, variables)| {
        let (variable, value) = first_set(&config.env, variables)?;
        (own?.trim() != value)
            .then(|| format!("{variable} is set and wins over what is saved; unset it to use that."))
    }));
    let configured = Target::of(&directory, &Choice::default()).ok().and_then(|target| target.provider);
    if let Some(other) = configured.filter(|other| other.name != provider.name) {
        notices.push(format!(
            "Your settings choose {}; pass `--provider {}` to use this one.",
            other.name, provider.name
        ));
    }
    Ok(Tested { model: endpoint.model.clone(), context_window: endpoint.abilities.context_window, notices })
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// Such as `keys`, `window` or `tools`.
    pub topic: &'static str,
    pub status: Status,
    pub detail: String,
    /// `None` if all is well, or if the detail itself ends with what to do.
    pub remedy: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Warn,
    Fail,
}

impl Finding {
    pub fn new(topic: &'static str, status: Status, detail: impl ToString) -> Self {
        Self { topic, status, detail: detail.to_string(), remedy: None }
    }

    fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

/// Checks the chosen model itself, never a fallback in its place. It sends two tiny requests.
pub async fn diagnose(config: &Config, choice: &Choice) -> Vec<Finding> {
    let mut findings = vec![keys(config)];
    findings.extend(local_servers(config, &discover(config).await));
    match resolve_alone(config, choice).await {
        Ok(resolved) => findings.extend(examine(&resolved).await),
        Err(error) => findings.push(Finding::new("model", Status::Fail, error)),
    }
    for name in &config.settings.models.fallbacks {
        findings.push(match resolve_name(config, name).await {
            Ok(resolved) => Finding::new(
                "fallbacks",
                Status::Ok,
                format!("{name} is {}.", name_of(resolved.model.endpoint())),
            ),
            Err(error) => Finding::new("fallbacks", Status::Warn, format!("{name} cannot be used. {error}")),
        });
    }
    findings
}

fn keys(config: &Config) -> Finding {
    if let Err(error) = Directory::load(config) {
        return Finding::new("keys", Status::Fail, error);
    }
    let set_up = providers(config).into_iter().filter(|provider| provider.is_set_up);
    let found: Vec<_> = set_up.filter_map(|it| Some(format!("{} ({})", it.name, it.key_found_in?))).collect();
    let detail = match found.as_slice() {
        [] => "No provider has a key in the environment or the credentials file.".to_owned(),
        found => format!("Found for {}.", some_of(found)),
    };
    Finding::new("keys", Status::Ok, detail)
}

fn local_servers(config: &Config, servers: &[LocalServer]) -> Vec<Finding> {
    let finding = |status, detail| Finding::new("local servers", status, detail);
    if servers.is_empty() {
        return vec![finding(
            Status::Ok,
            format!("None on discovery.ports {:?}.", config.settings.discovery.ports),
        )];
    }
    let describe = |LocalServer { title, url, needs_key, models, .. }: &LocalServer| match models.as_slice() {
        _ if *needs_key => {
            finding(Status::Ok, format!("{title} at {url} wants a key, so it is used only by its URL."))
        }
        [] => finding(Status::Warn, format!("{title} at {url} has no chat model."))
            .remedy("Download or load one there."),
        models => {
            let names: Vec<_> = models.iter().map(|model| model.id.clone()).collect();
            finding(Status::Ok, format!("{title} at {url} has {}.", some_of(&names)))
        }
    };
    servers.iter().map(describe).collect()
}

fn name_of(endpoint: &Endpoint) -> String {
    format!("{}/{}", endpoint.provider, endpoint.model)
}

async fn examine(resolved: &Resolved) -> Vec<Finding> {
    let endpoint = resolved.model.endpoint();
    let url = endpoint.base_url.split('?').next().unwrap_or_default();
    let key = match (&endpoint.auth, &endpoint.key_source) {
        (Auth::Key(_) | Auth::Signed(_), Some(source)) => format!("the key from {source}"),
        _ => "no key".to_owned(),
    };
    let detail = format!("{} at {url}, on the {} wire, with {key}.", name_of(endpoint), endpoint.wire.name());
    let mut findings = vec![Finding::new("model", Status::Ok, detail)];
    findings.extend(resolved.notices.iter().map(|notice| Finding::new("model", Status::Warn, notice)));
    findings.push(window(resolved));
    if endpoint.price.is_none() {
        let finding = Finding::new(
            "price",
            Status::Warn,
            "The price is unknown, so --max-cost stops a run after its first round.",
        );
        findings.push(finding.remedy("Set `price` for this model."));
    }
    let (script, mut notices) = (Script::load(), Vec::new());
    match script.ask(endpoint, Question::Greeting, &mut notices).await {
        Ok(_) => {
            findings.push(Finding::new("answer", Status::Ok, "The model answers."));
            findings.push(tool_call(&script, endpoint, &mut notices).await);
        }
        Err(error) => findings.push(Finding::new("answer", Status::Fail, error)),
    }
    findings.extend(notices.iter().map(|notice| Finding::new("model", Status::Warn, notice)));
    findings
}

fn window(resolved: &Resolved) -> Finding {
    let tokens = resolved.model.endpoint().abilities.context_window;
    let detail = format!(
        "{tokens} tokens, with the {} prompt.",
        if resolved.model.endpoint().is_lean { "lean" } else { "full" }
    );
    if tokens >= CRAMPED_WINDOW {
        return Finding::new("window", Status::Ok, detail);
    }
    Finding::new("window", Status::Warn, detail)
        .remedy("A few files will fill it; start the server with a larger one, or choose another model.")
}

async fn tool_call(script: &Script, endpoint: &Endpoint, notices: &mut Vec<String>) -> Finding {
    let (how, remedy) = match endpoint.abilities.tool_calls {
        ToolCalls::Native => {
            ("natively", "Try `--set app.tool_calls=text`, or switch on the server's tool parser.")
        }
        ToolCalls::Text => ("in its text", "Choose a larger model, or one that was trained to use tools."),
    };
    let reply = match script.ask(endpoint, Question::Task, notices).await {
        Ok(reply) => reply,
        Err(error) if error.kind == ErrorKind::Rejected => {
            return Finding::new("tools", Status::Fail, error).remedy(remedy);
        }
        Err(error) => return Finding::new("tools", Status::Fail, error),
    };
    let (argument, expected) = &script.expected_argument;
    let is_right = |call: &prill_protocol::ToolCall| {
        let arguments = parse_arguments(&call.arguments).unwrap_or_default();
        let value = arguments.get(argument).and_then(|value| value.as_str());
        call.name == script.tool.name && value.is_some_and(|value| value.ends_with(expected))
    };
    if reply.calls().any(is_right) {
        Finding::new("tools", Status::Ok, format!("The model called a tool {how}."))
    } else if reply.stop == StopReason::Length {
        Finding::new("tools", Status::Warn, "The model reached the output limit before it called a tool.")
            .remedy("Raise max_tokens, or have it think less.")
    } else if reply.calls().next().is_some() {
        Finding::new("tools", Status::Warn, "The model made a call, but not the one that it was asked for.")
            .remedy(remedy)
    } else {
        Finding::new("tools", Status::Fail, "The model was asked to call a tool, and only talked.")
            .remedy(remedy)
    }
}
