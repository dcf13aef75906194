//! One turn: rounds of a reply and its calls, until the model has no more to do.

use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use prill_llm::{Delta, ErrorKind, LlmError, Model, Request};
use prill_protocol::{
    AssistantMessage, Block, Event, Level, NoteKind, Record, StopReason, ToolCall, TurnStatus,
};
use tokio_util::sync::CancellationToken;

use crate::calls::Caller;
use crate::circles::{Circles, Round, Verdict};
use crate::recall::Recall;
use crate::{Archive, CompactionOptions, Compactor, Context, Gate, Inbox, Journal, JournalError, Tool};

const PARALLEL_CALLS: usize = 8;
const CIRCLING: &str = "You are repeating the same tool calls without progress, and will be stopped if that goes on. \
                        Try another approach, or tell the user what you found and what is in the way.";
const EMPTY_REPLY: &str = "Your reply was empty. Go on with the task, or say that it is done.";

#[derive(Debug, Clone, PartialEq)]
pub struct Ending {
    pub status: TurnStatus,
    pub reason: Option<String>,
    /// How the model call failed, if that is why.
    pub error: Option<ErrorKind>,
}

impl Ending {
    pub const COMPLETED: Self = Self { status: TurnStatus::Completed, reason: None, error: None };

    pub fn interrupted() -> Self {
        Self {
            status: TurnStatus::Interrupted,
            reason: Some("interrupted by the user".to_owned()),
            error: None,
        }
    }

    pub fn failed(reason: impl ToString) -> Self {
        Self { status: TurnStatus::Failed, reason: Some(reason.to_string()), error: None }
    }

    pub fn stopped(reason: String) -> Self {
        Self { status: TurnStatus::Stopped, reason: Some(reason), error: None }
    }
}

impl From<JournalError> for Ending {
    fn from(error: JournalError) -> Self {
        Self::failed(error)
    }
}

impl From<LlmError> for Ending {
    fn from(error: LlmError) -> Self {
        Self { error: Some(error.kind), ..Self::failed(error) }
    }
}

pub struct Turn<'a> {
    pub model: &'a dyn Model,
    pub tools: &'a [Arc<dyn Tool>],
    pub gate: &'a dyn Gate,
    pub inbox: &'a dyn Inbox,
    pub journal: Arc<dyn Journal>,
    pub cancel: CancellationToken,
    pub cache_key: &'a str,
    pub compaction: CompactionOptions,
    pub archive: Arc<dyn Archive>,
}

impl Turn<'_> {
    /// Goes on from the user's message at the end of `context`. `last_words` gets each reply that has text.
    pub async fn run(&self, context: &mut Context, last_words: &mut String) -> Ending {
        context.set_fudge_factor(self.compaction.fudge_factor);
        self.rounds(context, last_words).await.unwrap_or_else(|ending| ending)
    }

    async fn rounds(&self, context: &mut Context, last_words: &mut String) -> Result<Ending, Ending> {
        let mut circles = Circles::default();
        let (mut has_worked, mut was_empty) = (false, false);
        loop {
            self.check_may_go_on()?;
            for record in self.inbox.take().await {
                if matches!(record, Record::User(_)) {
                    circles = Circles::default();
                }
                self.append(context, record)?;
            }

            self.tools.iter().for_each(|tool| tool.on_results_sent());
            let reply = self.ask_within_window(context).await?;
            let text = reply.text();
            let calls: Vec<ToolCall> = reply.calls().cloned().collect();
            let (stop, is_empty) = (reply.stop.clone(), calls.is_empty() && text.trim().is_empty());
            if !text.trim().is_empty() {
                *last_words = text;
            }
            self.append(context, Record::Assistant(reply))?;

            if !calls.is_empty() {
                has_worked = true;
                let round = self.run_calls(context, &calls).await?;
                self.act_on(circles.see(round), context)?;
            } else if let Some(problem) = problem_with(&stop) {
                if is_empty {
                    return Err(Ending::failed(problem));
                }
                self.warn(problem);
            } else if is_empty && !was_empty {
                self.correct(context, EMPTY_REPLY)?;
                was_empty = true;
                continue;
            } else if is_empty && !has_worked {
                return Err(Ending::failed(
                    "the model sent an empty reply twice; try again, or another model",
                ));
            } else if is_empty {
                self.warn("the model stopped without saying how it went; check its work".to_owned());
            }
            was_empty = false;
            if calls.is_empty() && !self.inbox.has_steering() {
                return Ok(Ending::COMPLETED);
            }
        }
    }

    fn check_may_go_on(&self) -> Result<(), Ending> {
        if self.cancel.is_cancelled() {
            return Err(Ending::interrupted());
        }
        self.inbox.must_stop().map_or(Ok(()), Err)
    }

    /// Compacts first if the request is nearly too big, and afterwards if the provider says that it is.
    async fn ask_within_window(&self, context: &mut Context) -> Result<AssistantMessage, Ending> {
        let compactor = Compactor {
            model: self.model,
            inbox: self.inbox,
            journal: self.journal.as_ref(),
            cancel: &self.cancel,
            options: &self.compaction,
        };
        if compactor.when_full(context).await? {
            self.check_may_go_on()?;
        }
        for _ in 0..self.compaction.overflow_retries {
            match self.ask(context).await {
                Err(ending) if ending.error == Some(ErrorKind::Overflow) => {
                    if !compactor.after_overflow(context).await? {
                        return Err(ending);
                    }
                    self.check_may_go_on()?;
                }
                other => return other,
            }
        }
        self.ask(context).await
    }

    async fn ask(&self, context: &mut Context) -> Result<AssistantMessage, Ending> {
        let (system, tools) = (context.setup().map_or("", |setup| &setup.system), context.tools());
        let request = Request { system, tools, messages: context.messages(), cache_key: self.cache_key };
        let (mut text, mut reasoning) = (String::new(), String::new());
        let mut wasted = Vec::new();
        let mut on_delta = |delta: Delta| {
            let event = match delta {
                Delta::Text(more) => {
                    text.push_str(&more);
                    Event::TextDelta { text: more }
                }
                Delta::Reasoning(more) => {
                    reasoning.push_str(&more);
                    Event::ReasoningDelta { text: more }
                }
                Delta::Retry { attempt, max_attempts, wait, cause } => {
                    (text, reasoning) = Default::default();
                    Event::Retrying { attempt, max_attempts, wait_ms: wait.as_millis() as u64, cause }
                }
                Delta::Wasted { usage, cost_usd } => {
                    return wasted.push(Record::Wasted { usage, cost_usd });
                }
                Delta::Notice(text) => Event::Notice { level: Level::Warning, text },
            };
            self.journal.report(event);
        };
        let reply = self.cancel.run_until_cancelled(self.model.reply(request, &mut on_delta)).await;
        wasted.into_iter().try_for_each(|record| self.append(context, record))?;
        if let Some(reply) = reply {
            return Ok(reply?);
        }

        if !text.is_empty() || !reasoning.is_empty() {
            let reasoning = (!reasoning.is_empty()).then(|| Block::reasoning(reasoning));
            let blocks = reasoning.into_iter().chain([Block::text(text)]).collect();
            let origin = self.model.endpoint().origin();
            let unfinished =
                AssistantMessage { blocks, origin, stop: StopReason::Cancelled, ..Default::default() };
            self.append(context, Record::Assistant(unfinished))?;
        }
        Err(Ending::interrupted())
    }

    /// Results are logged in the order of the calls, and all of a group's before the next group starts.
    async fn run_calls(&self, context: &mut Context, calls: &[ToolCall]) -> Result<Round, JournalError> {
        let mut tools = self.tools.to_vec();
        if context.has_recall() {
            let window = self.model.endpoint().abilities.context_window;
            tools.push(Arc::new(Recall::new(self.archive.clone(), window)));
        }
        let caller = Caller { tools: &tools, gate: self.gate, journal: &self.journal, cancel: &self.cancel };
        let mut round = Round::default();
        for group in calls.chunk_by(|a, b| caller.runs_beside_others(a) && caller.runs_beside_others(b)) {
            let pending: Vec<_> =
                group.iter().map(|call| async { (&*call, caller.answer(call).await) }).collect();
            let mut answers = stream::iter(pending).buffered(PARALLEL_CALLS);
            while let Some((call, answer)) = answers.next().await {
                round.add(call, &answer.result, answer.is_waiting);
                self.append(context, Record::ToolResult(answer.result))?;
            }
        }
        Ok(round)
    }

    fn act_on(&self, verdict: Verdict, context: &mut Context) -> Result<(), Ending> {
        match verdict {
            Verdict::Fine => Ok(()),
            Verdict::Warn => {
                self.warn("the model is repeating the same calls, and has been told so".to_owned());
                Ok(self.correct(context, CIRCLING)?)
            }
            Verdict::Stop => Err(Ending::stopped(
                "the model kept repeating the same calls in a loop; resume with more direction, or another model".into(),
            )),
        }
    }

    fn correct(&self, context: &mut Context, text: &str) -> Result<(), JournalError> {
        self.append(context, Record::Note { about: NoteKind::Correction, text: text.to_owned() })
    }

    fn append(&self, context: &mut Context, record: Record) -> Result<(), JournalError> {
        context.append(self.journal.as_ref(), record)
    }

    fn warn(&self, text: String) {
        self.journal.report(Event::Notice { level: Level::Warning, text });
    }
}

fn problem_with(stop: &StopReason) -> Option<String> {
    match stop {
        StopReason::End | StopReason::Cancelled => None,
        StopReason::Length => Some(
            "the reply was cut off at the output limit; ask the model to go on, or raise `app.max_tokens`"
                .into(),
        ),
        StopReason::Refusal => {
            Some("the model or its provider declined to answer; rephrase the request".into())
        }
        StopReason::Other(reason) => {
            Some(format!("the provider ended the reply early ({reason}); try again"))
        }
    }
}

#[cfg(test)]
mod tests;
