//! Writes a mined task's instruction.

use std::sync::Arc;

use prill_config::Config;
use prill_llm::{Delta, Model, Request};
use prill_protocol::{AssistantMessage, Block, Message, StopReason, UserMessage};
use prill_providers::Choice;
use prill_text::{Masker, fill, head};
use tokio_util::sync::CancellationToken;

use super::MineRequest;
use crate::error::{Result, TaskError};
use crate::making::draft::Draft;
use crate::making::needs::{Secrets, scrub};

const TEMPLATE: &str = include_str!("../../prompts/instruction.md");
const AGAIN: &str = include_str!("../../prompts/again.md");
const ATTEMPTS: usize = 3;
const MAX_MESSAGE_BYTES: usize = 4000;
const MAX_DIFF_BYTES: usize = 8000;
const USABLE_BYTES: std::ops::Range<usize> = 40..8000;

pub(super) struct Author {
    model: Arc<dyn Model>,
    masker: Masker,
    pub cost_usd: f64,
}

impl Author {
    /// The inner error says why there is none. A model that was asked for by name must be there.
    pub async fn find(config: &Config, request: &MineRequest) -> Result<Result<Self, String>> {
        let model = request.model.clone().or_else(|| config.settings.bench.generation_model.clone());
        let choice = Choice { provider: request.provider.clone(), model };
        match prill_providers::resolve(config, &choice).await {
            Ok(found) => Ok(Ok(Self { model: found.model, masker: masker(config), cost_usd: 0.0 })),
            Err(error) if choice.model.is_some() || choice.provider.is_some() => {
                Err(TaskError::Invalid(error.to_string()))
            }
            Err(error) => Ok(Err(error.to_string())),
        }
    }

    pub fn name(&self) -> String {
        let endpoint = self.model.endpoint();
        format!("{}/{}", endpoint.provider, endpoint.model)
    }

    /// The inner error is the fault of the last reply. A model that cannot be reached ends the mining,
    /// so that a passing fault does not leave poorer tasks for good.
    pub async fn write(
        &mut self,
        draft: &Draft,
        message: &str,
        cancel: &CancellationToken,
    ) -> Result<Result<String, String>> {
        let masked = |text: &str, limit| head(&self.masker.mask(text), limit).to_owned();
        let [code, tests] =
            [&draft.code, &draft.tests].map(|changes| masked(&changes.diff(), MAX_DIFF_BYTES));
        let message = masked(&scrub(message), MAX_MESSAGE_BYTES);
        let fence = blake3::hash([&*message, &code, &tests].concat().as_bytes()).to_string();
        let values = [("fence", &fence[..8]), ("message", &message), ("code", &code), ("tests", &tests)];
        let mut messages = vec![Message::User(UserMessage::from_text(fill(TEMPLATE, &values)))];
        let (secrets, mut fault) = (Secrets::of(draft), String::new());
        for _ in 0..ATTEMPTS {
            let reply = self.ask(&messages, cancel).await?;
            let text = reply.text();
            let text = scrub(text.rsplit("</think>").next().unwrap_or_default());
            fault = match secrets.first_in(&text) {
                Some(line) => format!("it gives away the line `{}`", self.masker.mask(line)),
                None if text.contains(&fence[..8]) || text.contains("\n@@ ") => {
                    "it repeats the material".to_owned()
                }
                None if text.len() < USABLE_BYTES.start => "it is too short".to_owned(),
                None if text.len() > USABLE_BYTES.end || reply.stop == StopReason::Length => {
                    "it is too long".to_owned()
                }
                None => return Ok(Ok(text)),
            };
            let blocks =
                vec![Block::text(if text.is_empty() { "(nothing)" } else { head(&text, MAX_MESSAGE_BYTES) })];
            messages.push(Message::Assistant(AssistantMessage { blocks, ..AssistantMessage::default() }));
            messages.push(Message::User(UserMessage::from_text(fill(AGAIN, &[("fault", &fault)]))));
        }
        Ok(Err(fault))
    }

    async fn ask(&mut self, messages: &[Message], cancel: &CancellationToken) -> Result<AssistantMessage> {
        let (request, spent) =
            (Request { system: "", tools: &[], messages, cache_key: "" }, &mut self.cost_usd);
        let mut count = |delta| {
            if let Delta::Wasted { cost_usd: Some(cost), .. } = delta {
                *spent += cost;
            }
        };
        let reply = cancel.run_until_cancelled(self.model.reply(request, &mut count)).await;
        let reply = reply.ok_or(TaskError::Cancelled)?.map_err(|error| {
            TaskError::Failed(format!(
                "{} could not write an instruction ({}); mine again to go on, with --no-model if need be.",
                self.name(),
                error.message.trim_end_matches('.')
            ))
        })?;
        self.cost_usd += reply.cost_usd.unwrap_or_default();
        Ok(reply)
    }
}

pub(crate) fn masker(config: &Config) -> Masker {
    Masker::new(prill_config::known_secrets(
        config,
        &|name| prill_providers::is_key_variable(config, name),
        &[],
    ))
}

/// The message, without its lines that quote the fix.
pub(super) fn from_message(draft: &Draft, message: &str) -> String {
    let (secrets, message) = (Secrets::of(draft), scrub(head(message, MAX_MESSAGE_BYTES)));
    let kept = Vec::from_iter(message.lines().filter(|line| secrets.first_in(line).is_none())).join("\n");
    format!("This request is a commit's message, so it may leave things out.\n\n{}", kept.trim())
}
