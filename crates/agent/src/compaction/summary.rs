//! What is remembered of the dropped messages: a model's summary, or failing that a list of steps.
//!
//! The model gets them as one text, with no tools. That is valid on every wire, holds no picture,
//! and can be cut to fit whatever the conversation has grown to.

use std::collections::HashSet;

use prill_llm::{Delta, ErrorKind, LlmError, Request};
use prill_protocol::{Event, Message, Part, Record, StopReason, Usage, UserMessage};

use super::Compactor;
use super::plan::{Plan, user_parts};
use crate::context::standing::fingerprint;
use crate::size::{self, tokens};
use crate::wording::{filled, note, phrase};
use crate::{Context, Ending};

const SYSTEM: &str = include_str!("../../prompts/summary_system.md");
const REQUEST: &str = include_str!("../../prompts/summary_request.md");
/// The request is not cached, so a result's middle is not worth its price.
const MOST_OF_A_RESULT: u64 = 1000;
const LEAST_OF_A_STEP: u64 = 64;

impl Compactor<'_> {
    pub(super) async fn summarize(
        &self,
        context: &mut Context,
        plan: &Plan,
        focus: &str,
    ) -> Result<String, Ending> {
        let mut request = REQUEST.replace("{words}", &(plan.summary_budget / 2).to_string());
        if !focus.is_empty() {
            request += &format!("\n{} {}", phrase("focus"), size::clipped(focus, plan.room.window / 16));
        }
        let steps = steps(context, plan, HashSet::new());
        let earlier = context.summary.clone().unwrap_or_default();
        let mut budget = (plan.room.window * 3 / 4)
            .saturating_sub(plan.summary_budget + tokens(SYSTEM) + tokens(&request));
        let mut retries = 0..self.options.summary_retries;
        loop {
            let earlier = size::clipped(&earlier, budget / 2);
            let record = listed(&steps, budget.saturating_sub(tokens(&earlier)));
            let earlier = if earlier.is_empty() {
                String::new()
            } else {
                format!("{}\n{earlier}\n\n", phrase("earlier_notes"))
            };
            let text = format!("<record>\n{earlier}{record}\n</record>\n\n{request}");
            let failure = match self.ask(context, text, plan.summary_budget).await {
                Ok(summary) if summary.chars().any(char::is_alphanumeric) => {
                    return Ok(size::clipped(summary.trim(), plan.summary_budget).into_owned());
                }
                Ok(_) => LlmError { kind: ErrorKind::Rejected, message: "the model wrote no summary".into() }
                    .into(),
                Err(ending) if ending.error == Some(ErrorKind::Overflow) => {
                    budget = budget.min(tokens(&earlier) + tokens(&record)) / 2;
                    ending
                }
                Err(ending) => return Err(ending),
            };
            if retries.next().is_none() {
                return Err(failure);
            }
            self.inbox.must_stop().map_or(Ok(()), Err)?;
            // The entry for the last request's cost has ended what front ends show of the wait.
            self.report_busy();
        }
    }

    /// A model that runs on far beyond `budget` is cut short.
    async fn ask(&self, context: &mut Context, text: String, budget: u64) -> Result<String, Ending> {
        let input_tokens = tokens(SYSTEM) + tokens(&text);
        let messages = [Message::User(UserMessage::from_text(text))];
        let request =
            Request { system: SYSTEM.trim_end(), tools: &[], messages: &messages, cache_key: "summary" };
        let (enough, mut written, mut charges) = (self.cancel.child_token(), String::new(), Vec::new());
        let mut on_delta = |delta| match delta {
            Delta::Text(more) => {
                written += &more;
                if written.len() as u64 > budget * 6 {
                    enough.cancel();
                }
            }
            Delta::Reasoning(_) => {}
            Delta::Retry { attempt, max_attempts, wait, cause } => {
                written.clear();
                let wait_ms = wait.as_millis() as u64;
                self.journal.report(Event::Retrying { attempt, max_attempts, wait_ms, cause });
            }
            Delta::Wasted { usage, cost_usd } => charges.push((usage, cost_usd)),
            Delta::Notice(text) => self.warn(text),
        };
        let summary = match enough.run_until_cancelled(self.model.reply(request, &mut on_delta)).await {
            Some(Ok(reply)) => {
                charges.push((reply.usage, reply.cost_usd));
                Ok(if reply.stop == StopReason::Refusal { String::new() } else { reply.text() })
            }
            Some(Err(error)) => Err(error.into()),
            None if self.cancel.is_cancelled() => Err(Ending::interrupted()),
            None => {
                // Usage comes at the end of a reply, so this one's has to be guessed.
                let usage = Usage { input_tokens, output_tokens: tokens(&written), ..Usage::default() };
                charges.push((usage, self.model.endpoint().price.as_ref().map(|price| price.of(usage))));
                Ok(written)
            }
        };
        for (usage, cost_usd) in charges {
            context.append(self.journal, Record::Charged { usage, cost_usd })?;
        }
        summary
    }
}

/// The earlier summary and the latest steps, with no model's help.
pub(super) fn digest(context: &Context, plan: &Plan) -> String {
    let requests = context.standing.requests.iter().flat_map(|request| request.parts.iter().copied());
    let steps = steps(context, plan, requests.collect());
    let wanted: u64 = steps.iter().map(|step| tokens(step) + 1).sum();
    let budget = plan.summary_budget;
    let earlier =
        size::clipped(context.summary.as_deref().unwrap_or_default(), budget - wanted.min(budget / 2));
    format!("{earlier}\n{}", listed(&steps, budget.saturating_sub(tokens(&earlier)))).trim().to_owned()
}

/// The dropped messages as text, without the old opening, the rules, and the parts in `known`.
fn steps(context: &Context, plan: &Plan, mut known: HashSet<u64>) -> Vec<String> {
    known.extend(context.standing.rules.iter().map(|(_, text)| fingerprint(&note(text))));
    let mut steps = Vec::new();
    for (index, message) in context.messages()[..plan.dropped].iter().enumerate() {
        match message {
            Message::User(message) => {
                let has_opening = index == 0 && context.summary.is_some();
                if has_opening {
                    // The summary must know what the work is for.
                    let (_, recent) = context.standing.split_requests();
                    let held: HashSet<u64> = user_parts(context.messages()).map(fingerprint).collect();
                    let is_new = |part: &u64| !known.contains(part) && !held.contains(part);
                    let recent = recent.iter().filter(|request| request.parts.iter().any(is_new));
                    steps.extend(recent.map(|request| format!("User: {}", request.text)));
                }
                steps.extend(message.parts.iter().skip(has_opening.into()).filter_map(|part| match part {
                    Part::Text { text } if known.contains(&fingerprint(text)) => None,
                    Part::Text { text } => Some(format!("User: {text}")),
                    Part::Image(image) => Some(format!("User: {}", image.label())),
                }));
            }
            Message::Assistant(reply) => {
                let said = Some(reply.text()).filter(|text| !text.trim().is_empty());
                steps.extend(said.map(|text| format!("Agent: {}", text.trim())));
                steps.extend(reply.calls().map(|call| {
                    format!("Agent called {} {}", call.name, size::clipped(&call.arguments, MOST_OF_A_RESULT))
                }));
            }
            Message::Tool(result) => {
                let kind = if result.is_error { "Error" } else { "Result" };
                let labels: String = result.images.iter().map(|image| image.label()).collect();
                steps
                    .push(format!("{kind}: {}{labels}", size::clipped(result.text.trim(), MOST_OF_A_RESULT)));
            }
        }
    }
    steps
}

/// Long steps are clipped to fit `budget`, and if that is not enough the oldest go.
fn listed(steps: &[String], budget: u64) -> String {
    let mut left = budget.saturating_sub(size::MARKER);
    let fits = |step: &&String| {
        left.checked_sub(tokens(step).min(LEAST_OF_A_STEP) + 1).map(|rest| left = rest).is_some()
    };
    let (gone, kept) = steps.split_at(steps.len() - steps.iter().rev().take_while(fits).count());
    let marker = (!gone.is_empty()).then(|| filled("steps_left_out", &[("count", &gone.len().to_string())]));
    let kept = size::fitted(kept, budget.saturating_sub(size::MARKER + kept.len() as u64));
    marker.into_iter().chain(kept).collect::<Vec<_>>().join("\n")
}
