//! Long, irregular turns against a model that counts tokens in its own way.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use prill_llm::{Delta, Endpoint, LlmError, Request};
use prill_protocol::{
    AssistantMessage, Block, Effect, Intent, NoteKind, Reach, Setup, ToolCall, ToolSpec, Usage, UserMessage,
};
use serde_json::json;

use super::*;
use crate::{Action, Archive, Arguments, Gate, JournalError, Tool, ToolError, ToolOutput, Turn};

const REQUEST: &str = "Port the parser, and keep its tests.";
const RULE: &str = "Indent with tabs.";
const PINNED: &str = "Todos: 1. port the lexer";

#[derive(Clone, Copy)]
struct Case {
    window: u64,
    rounds: usize,
    bytes_per_token: usize,
    reports_usage: bool,
    summary_words: usize,
}

struct World {
    case: Case,
    endpoint: Endpoint,
    spec: ToolSpec,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    seed: u64,
    log: Vec<Record>,
    rounds: usize,
    previous: Vec<Message>,
    breaks: usize,
    overflows: usize,
    most_messages: usize,
}

impl World {
    fn below(&self, end: usize) -> usize {
        let seed = &mut self.state.lock().unwrap().seed;
        *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (*seed >> 33) as usize % end
    }

    /// Mostly short, and now and then a good part of the window.
    fn filler(&self) -> String {
        let most = if self.below(12) == 0 { self.case.window as usize / 60 } else { 12 };
        format!("{}\n{}", self.below(1 << 30), "some plain words in a line\n".repeat(self.below(most)))
    }
}

fn text(message: &Message) -> String {
    match message {
        Message::User(message) => message.text(),
        Message::Assistant(reply) => reply.calls().map(|call| &*call.arguments).collect(),
        Message::Tool(result) => result.text.clone(),
    }
}

fn assert_valid(messages: &[Message]) {
    assert!(matches!(messages[0], Message::User(_)) && !is_reply(&messages[messages.len() - 1]));
    let mut waiting: Vec<&str> = Vec::new();
    for pair in messages.windows(2) {
        match pair {
            [_, Message::Tool(result)] => assert_eq!(waiting.remove(0), result.call_id),
            [Message::User(_), Message::User(_)] => panic!("two user messages in a row"),
            _ => assert_eq!(waiting, [""; 0]),
        }
        if let Message::Assistant(reply) = &pair[1] {
            waiting = reply.calls().map(|call| call.id.as_str()).collect();
        }
    }
    assert_eq!(waiting, [""; 0]);
}

#[async_trait]
impl Model for World {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<AssistantMessage, LlmError> {
        let whole: String = request.messages.iter().map(text).collect();
        let input_tokens = ((request.system.len() + whole.len()) / self.case.bytes_per_token) as u64;
        if input_tokens > self.case.window {
            self.state.lock().unwrap().overflows += 1;
            return Err(LlmError { kind: ErrorKind::Overflow, message: String::new() });
        }
        let usage = Usage {
            input_tokens: if self.case.reports_usage { input_tokens } else { 0 },
            ..Usage::default()
        };
        let reply = |blocks| Ok(AssistantMessage { blocks, usage, ..Default::default() });
        if request.tools.is_empty() {
            let summary = "noted ".repeat(self.case.summary_words);
            on_delta(Delta::Text(summary.clone()));
            tokio::task::yield_now().await;
            return reply(vec![Block::text(summary)]);
        }

        assert_valid(request.messages);
        let call = |_| {
            let (id, arguments) =
                (self.below(1 << 30).to_string(), json!({"text": self.filler()}).to_string());
            Block::Call(ToolCall { id, name: "work".into(), arguments, ..Default::default() })
        };
        let calls = (0..=self.below(3)).map(call).collect();
        let mut state = self.state.lock().unwrap();
        let has_dropped = whole.contains("was compacted");
        assert!(whole.contains(REQUEST) && whole.contains(RULE) && whole.contains(PINNED) == has_dropped);
        state.breaks += usize::from(!request.messages.starts_with(&state.previous));
        state.previous = request.messages.to_vec();
        state.most_messages = state.most_messages.max(request.messages.len());
        state.rounds += 1;
        reply(if state.rounds < self.case.rounds { calls } else { vec![Block::text("Done.")] })
    }
}

#[async_trait]
impl Tool for World {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn prepare(&self, _: Arguments) -> Result<Action, ToolError> {
        let (intent, text) = (
            Intent { title: String::new(), effect: Effect::Internal, reach: Reach::Confined },
            self.filler(),
        );
        Ok(Action::new(intent, async |_| Ok(ToolOutput::text(text))))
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
        match self.below(30) {
            0 => vec![Record::Note { about: NoteKind::Hook, text: self.filler() }],
            1 => vec![Record::User(UserMessage::from_text(format!("Also do {}.", self.below(1000))))],
            _ => Vec::new(),
        }
    }

    fn has_steering(&self) -> bool {
        false
    }

    fn pinned(&self) -> Vec<String> {
        vec![PINNED.to_owned()]
    }
}

impl Journal for World {
    fn append(&self, record: Record) -> Result<(), JournalError> {
        self.state.lock().unwrap().log.push(record);
        Ok(())
    }

    fn report(&self, _: Event) {}
}

impl Archive for World {
    fn visit(&self, see: &mut dyn FnMut(Record)) -> Result<(), JournalError> {
        self.state.lock().unwrap().log.iter().cloned().for_each(see);
        Ok(())
    }
}

/// Runs one turn, and checks what holds for all of them.
async fn run(case: Case, seed: u64) -> (State, Vec<Compaction>) {
    let mut endpoint = Endpoint::default();
    endpoint.abilities.context_window = case.window;
    let spec = ToolSpec { name: "work".into(), description: String::new(), parameters: json!({}) };
    let setup = Setup { system: "Work well. ".repeat(100), tools: vec![spec.clone()], ..Setup::default() };
    let world =
        Arc::new(World { case, endpoint, spec, state: Mutex::new(State { seed, ..State::default() }) });
    let mut context = Context::default();
    let rule = Record::Note { about: NoteKind::Instructions { path: "AGENTS.md".into() }, text: RULE.into() };
    for record in [Record::User(UserMessage::from_text(REQUEST)), Record::Setup(setup), rule] {
        context.append(world.as_ref(), record).unwrap();
    }
    let turn = Turn {
        model: world.as_ref(),
        tools: &[world.clone() as Arc<dyn Tool>],
        gate: world.as_ref(),
        inbox: world.as_ref(),
        journal: world.clone(),
        cancel: CancellationToken::new(),
        cache_key: "",
        archive: world.clone(),
        compaction: CompactionOptions {
            strategies: vec![Strategy::Snip, Strategy::Summarize, Strategy::Collapse],
            threshold_ratio: 0.8,
            retain_ratio: 0.16,
            keep_turns: 5,
            summary_max_tokens: 8192,
            summary_retries: 1,
            overflow_retries: 3,
            snip_keep_rounds: 2,
            snip_threshold_chars: 1500,
            snip_min_lines: 6,
            fudge_factor: 1.1,
            ..CompactionOptions::default()
        },
    };
    assert_eq!(turn.run(&mut context, &mut String::new()).await, Ending::COMPLETED);

    let state = std::mem::take(&mut *world.state.lock().unwrap());
    let (mut replayed, mut compactions) = (Context::default(), Vec::new());
    for record in &state.log {
        replayed.replay(serde_json::from_value(json!(record)).unwrap());
        if let Record::Compacted(compaction) = record {
            assert!(compaction.tokens_after.abs_diff(replayed.tokens()) <= 1);
            compactions.push(compaction.clone());
        }
    }
    assert_eq!((replayed.messages(), replayed.tools()), (context.messages(), context.tools()));
    assert!((1..=compactions.len()).contains(&state.breaks));
    (state, compactions)
}

const USUAL: Case =
    Case { window: 32_000, rounds: 150, bytes_per_token: 4, reports_usage: true, summary_words: 300 };

#[tokio::test]
async fn two_thousand_rounds_stay_small_and_are_compacted_rarely_and_deeply() {
    let (state, compactions) = run(Case { rounds: 2000, ..USUAL }, 1).await;
    assert_eq!((state.overflows, state.breaks), (0, compactions.len()));
    assert!(
        compactions.len() < 100 && state.most_messages < 400,
        "{} {}",
        compactions.len(),
        state.most_messages
    );
    for Compaction { tokens_before, tokens_after, .. } in compactions {
        assert!(
            tokens_before > 24_000 && tokens_after < tokens_before * 3 / 5,
            "{tokens_before} to {tokens_after}"
        );
    }
}

#[tokio::test]
async fn the_providers_counts_correct_the_estimates() {
    for (seed, window) in [2048, 4096, 8192, 32_000].into_iter().enumerate() {
        for bytes_per_token in [2, 3, 6] {
            let (state, _) = run(Case { window, bytes_per_token, ..USUAL }, seed as u64).await;
            assert_eq!(state.overflows, 0, "{window} {bytes_per_token}");
        }
    }
}

#[tokio::test]
async fn without_counts_the_estimate_serves_and_an_overflow_mends_a_bad_one() {
    assert_eq!(run(Case { reports_usage: false, ..USUAL }, 2).await.0.overflows, 0);
    assert!(run(Case { reports_usage: false, bytes_per_token: 2, ..USUAL }, 2).await.0.overflows > 0);
}

#[tokio::test]
async fn a_summary_that_runs_on_is_cut_short_and_still_charged() {
    let (state, compactions) = run(Case { summary_words: 50_000, ..USUAL }, 3).await;
    let summaries: Vec<_> = compactions.iter().filter(|it| it.strategy == Strategy::Summarize).collect();
    assert!(!summaries.is_empty() && summaries.iter().all(|it| it.summary.len() < 16_000));
    let is_charge =
        |record: &&Record| matches!(record, Record::Charged { usage, .. } if usage.output_tokens > 0);
    assert_eq!(state.log.iter().filter(is_charge).count(), summaries.len());
}
