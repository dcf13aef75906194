//! One prompt put to one model: its turns, its timings and its checks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use prill_config::Config;
use prill_llm::{Delta, ErrorKind};
use prill_protocol::{
    AssistantMessage, Block, Message, Part, Spend, StopReason, ToolCall, ToolResult, UserMessage,
};
use serde_json::{Value, json};

use crate::checks::{self, Reply};
use crate::models::Speaker;
use crate::set::ready::Ready;
use crate::{Call, Case, Line, Role, Status, text};

/// An answer that comes faster than this came in one piece, and says nothing of the model's speed.
const SHORTEST_STREAM: Duration = Duration::from_millis(20);

/// What a request or a few left behind, besides their result.
#[derive(Default)]
pub(crate) struct Trail {
    pub spend: Spend,
    pub notices: Vec<String>,
    pub failure: Option<ErrorKind>,
}

impl Trail {
    pub fn note(&mut self, delta: Delta) {
        match delta {
            Delta::Wasted { usage, cost_usd } => self.spend.charge(usage, cost_usd),
            Delta::Notice(notice) => self.notices.push(notice),
            _ => {}
        }
    }
}

/// Has a local server load the model, so that the first prompt's time is true.
pub(crate) async fn warm_up(speaker: &Speaker) {
    let brief =
        speaker.afresh(|endpoint| (endpoint.tuning.max_tokens, endpoint.retry.max_attempts) = (Some(1), 1));
    // Whatever stops it will stop the first prompt too, and be reported there.
    let _ = brief.reply("", &[], &[Message::User(UserMessage::from_text("Hi"))], &mut |_| {}).await;
}

pub(crate) async fn ask(speaker: &Speaker, ready: &Ready, config: &Arc<Config>) -> (Case, Trail) {
    let prompt = &ready.prompt;
    let mut case = Case {
        id: prompt.number(),
        title: prompt.title.clone(),
        category: prompt.category.clone(),
        prompt: prompt.prompt.clone().filter(|_| prompt.turns.is_empty()),
        turns: prompt.turns.clone(),
        ..Case::default()
    };
    let mut trail = Trail::default();
    let is_blind = !ready.images.is_empty() && !speaker.endpoint().abilities.vision;
    if let Some(reason) = ready.obstacle.clone().or_else(|| is_blind.then(no_pictures)) {
        return (skipped(case, reason), trail);
    }
    let tools = prompt.tool_specs().map_err(|fault| fault.to_string());
    let (pictures, tools) = match (ready.pictures(), tools) {
        (Ok(pictures), Ok(tools)) => (pictures, tools),
        (Err(error), _) | (_, Err(error)) => {
            return (Case { status: Status::Error, error: Some(error), ..case }, trail);
        }
    };
    // A model that has refused a picture is sent none again, without a word.
    let speaker = if ready.images.is_empty() { speaker.clone() } else { speaker.afresh(|_| {}) };

    let mut history =
        History { pictures: pictures.iter().cloned().map(Part::Image).collect(), ..History::default() };
    let (mut replies, mut thoughts, mut times) = (Vec::new(), Vec::new(), Times::default());
    for lines in prompt.script() {
        lines.iter().for_each(|line| history.add(line));
        if !lines.last().is_some_and(Line::is_question) {
            continue;
        }
        history.close_calls();
        let mut clock = Clock::start();
        let mut on_delta = |delta: Delta| {
            clock.see(&delta);
            trail.note(delta);
        };
        let reply = match speaker.reply(&history.system, &tools, &history.messages, &mut on_delta).await {
            Ok(reply) => reply,
            Err(error) => {
                (case.status, case.error, trail.failure) =
                    (Status::Error, Some(error.message), Some(error.kind));
                break;
            }
        };
        trail.spend.add(&reply);
        times.add(&clock, &reply, &speaker);
        let (text, thought) = text::answer_and_thinking(&reply);
        let calls: Vec<Call> = reply.calls().filter(|call| !call.cut_off).map(made_call).collect();
        let is_cut = reply.stop == StopReason::Length;
        let has_no_answer = text.is_empty() && calls.is_empty() && (is_cut || !thought.is_empty());
        thoughts.extend(Some(thought).filter(|thought| !thought.is_empty()));
        history.add_reply(reply, &text);
        replies.push(Reply { text, calls });
        if is_cut || has_no_answer {
            case.status = Status::Truncated;
        }
        if has_no_answer {
            case.error = Some(
                "truncated: it ended before it gave an answer; raise max_tokens or limit thinking."
                    .to_owned(),
            );
            break;
        }
    }
    // The client drops a refused picture and asks again, but that answer is to another question.
    if pictures.iter().any(|image| trail.notices.iter().any(|notice| notice.contains(&image.name))) {
        return (skipped(case, no_pictures()), trail);
    }

    if !replies.is_empty() {
        times.record(&mut case, &trail.spend);
    }
    let shown: Vec<String> = replies.iter().map(shown).collect();
    case.response = shown.last().cloned().unwrap_or_default();
    case.responses = if prompt.turns.is_empty() { Vec::new() } else { shown };
    case.thinking = thoughts.join("\n---\n");
    case.tool_calls = replies.iter().flat_map(|reply| reply.calls.clone()).collect();
    for check in &prompt.checks {
        if case.error.is_none() {
            match checks::apply(check, &replies, config).await {
                Ok(result) => case.checks.push(result),
                Err(error) => (case.status, case.error) = (Status::Error, Some(error)),
            }
        }
    }
    case.rescore(false);
    (case, trail)
}

fn no_pictures() -> String {
    "The model does not take this picture.".to_owned()
}

fn skipped(case: Case, reason: String) -> Case {
    Case { status: Status::Skipped, skipped: true, reason: Some(reason), error: None, ..case }
}

fn made_call(call: &ToolCall) -> Call {
    let arguments = prill_llm::parse_arguments(&call.arguments);
    Call {
        name: call.name.clone(),
        arguments: arguments.map_or_else(|_| json!(call.arguments), Value::Object),
    }
}

/// Calls follow the text, in the form that cupel gives them.
fn shown(reply: &Reply) -> String {
    if reply.calls.is_empty() {
        return reply.text.clone();
    }
    let calls: Value =
        reply.calls.iter().map(|call| json!({"tool": call.name, "args": call.arguments})).collect();
    format!("{}\n\n{calls}", reply.text).trim_start().to_owned()
}

#[derive(Default)]
struct History {
    system: String,
    messages: Vec<Message>,
    /// They go with the first question.
    pictures: Vec<Part>,
    open_calls: VecDeque<ToolCall>,
}

impl History {
    fn add(&mut self, line: &Line) {
        let text = line.content.clone();
        let name = line.extra.get("name").and_then(Value::as_str);
        let call = self.open_calls.iter().position(|call| name.is_none_or(|name| name == call.name));
        match line.role {
            Role::System if self.system.is_empty() => self.system = text,
            Role::System => self.system += &format!("\n\n{text}"),
            Role::Tool if let Some(call) = call.and_then(|index| self.open_calls.remove(index)) => {
                self.add_result(call, text)
            }
            // The script goes on whether or not the model made the call.
            Role::Tool => self.add_question(format!("Result of {}: {text}", name.unwrap_or("the tool"))),
            Role::User => self.add_question(text),
            Role::Assistant => {
                self.close_calls();
                self.messages.push(Message::Assistant(AssistantMessage {
                    blocks: vec![Block::text(text)],
                    ..Default::default()
                }));
            }
        }
    }

    fn add_question(&mut self, text: String) {
        self.close_calls();
        let mut parts = std::mem::take(&mut self.pictures);
        parts.push(Part::Text { text });
        match self.messages.last_mut() {
            Some(Message::User(last)) => last.parts.extend(parts),
            _ => self.messages.push(Message::User(UserMessage { parts, ..UserMessage::default() })),
        }
    }

    fn add_result(&mut self, call: ToolCall, text: String) {
        self.messages.push(Message::Tool(ToolResult {
            call_id: call.id,
            name: call.name,
            text,
            ..ToolResult::default()
        }));
    }

    /// Every wire wants a result for every call.
    fn close_calls(&mut self) {
        while let Some(call) = self.open_calls.pop_front() {
            self.add_result(call, "(no result)".to_owned());
        }
    }

    /// Thinking is left out, unless calls follow it: some providers refuse those without it.
    fn add_reply(&mut self, mut reply: AssistantMessage, answer: &str) {
        self.open_calls = reply.calls().cloned().collect();
        if self.open_calls.is_empty() {
            reply.blocks = vec![Block::text(answer)];
        }
        self.messages.push(Message::Assistant(reply));
    }
}

/// The attempt that succeeded, without those that failed before it.
struct Clock {
    started: Instant,
    first_token: Option<Instant>,
    last_token: Instant,
}

impl Clock {
    fn start() -> Self {
        let now = Instant::now();
        Self { started: now, first_token: None, last_token: now }
    }

    fn see(&mut self, delta: &Delta) {
        match delta {
            Delta::Text(_) | Delta::Reasoning(_) => {
                self.last_token = Instant::now();
                self.first_token.get_or_insert(self.last_token);
            }
            Delta::Retry { wait, .. } => (self.started, self.first_token) = (Instant::now() + *wait, None),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Times {
    elapsed: Duration,
    first_token: Option<Duration>,
    generating: Duration,
    generated: u64,
}

impl Times {
    fn add(&mut self, clock: &Clock, reply: &AssistantMessage, speaker: &Speaker) {
        if self.elapsed.is_zero() {
            self.first_token = clock.first_token.map(|first| first - clock.started);
        }
        self.elapsed += clock.started.elapsed();
        // Calls are not streamed to us, so their tokens have no times.
        let Some(first) = clock.first_token.filter(|_| reply.calls().next().is_none()) else { return };
        // A cloud may count thinking that it does not stream, and that came before the first token.
        let endpoint = speaker.endpoint();
        let hides_thinking = !endpoint.is_local && endpoint.abilities.reasoning == Some(true);
        let span = clock.last_token - if hides_thinking { clock.started } else { first };
        if span >= SHORTEST_STREAM && reply.usage.output_tokens > 1 {
            self.generating += span;
            self.generated += reply.usage.output_tokens - 1;
        }
    }

    fn record(&self, case: &mut Case, spend: &Spend) {
        let rounded = |value: f64| (value * 1000.0).round() / 1000.0;
        case.elapsed_seconds = Some(rounded(self.elapsed.as_secs_f64()));
        case.first_token_seconds = self.first_token.map(|time| rounded(time.as_secs_f64()));
        case.tokens_per_second =
            (self.generated > 0).then(|| rounded(self.generated as f64 / self.generating.as_secs_f64()));
        case.prompt_tokens = Some(spend.usage.input_tokens).filter(|count| *count > 0);
        case.completion_tokens = Some(spend.usage.output_tokens).filter(|count| *count > 0);
        case.cost_usd = spend.cost_usd();
    }
}
