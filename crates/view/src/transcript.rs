//! The one model of a conversation that both front ends show.

mod start;

use std::collections::{BTreeSet, HashMap};

use prill_protocol::{
    Abridged, AssistantMessage, Child, Delivery, Entry, EntryId, Event, Goal, GoalState, Image, Level,
    Outcome, Record, SessionInfo, Status, Todo, ToolResult, TurnStatus,
};

use crate::{Activity, Block, Kind, Tool, ToolState};

/// How much of a running tool's output is kept.
const LIVE_OUTPUT_BYTES: usize = 32 * 1024;

/// Input that has not been delivered yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Waiting {
    pub text: String,
    pub delivery: Delivery,
}

/// Blocks are only ever added, so an index names one block until `Event::Session` replaces them all, or
/// [`Self::prepend`] moves them.
#[derive(Debug, Default)]
pub struct Transcript {
    pub session: SessionInfo,
    pub status: Status,
    /// `None` when idle.
    pub activity: Option<Activity>,
    pub waiting: Vec<Waiting>,
    pub todos: Vec<Todo>,
    pub goal: Option<Goal>,
    blocks: Vec<Block>,
    revision: u64,
    live: BTreeSet<usize>,
    /// The latest block of each sub-agent.
    children: HashMap<String, usize>,
    /// The blocks that deltas go into.
    reply: Option<usize>,
    thinking: Option<usize>,
    turns: u32,
    last_left_out: Option<EntryId>,
    is_in_turn: bool,
    /// The failure that is on the screen already, which the input's outcome will repeat.
    told: Option<String>,
}

impl Transcript {
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The unfinished blocks, in order. A background sub-agent's can be far from the end.
    fn live(&self) -> impl Iterator<Item = usize> {
        self.live.iter().copied()
    }

    /// The sub-agents that are queued or running, each with what it is doing.
    pub fn live_children(&self) -> impl Iterator<Item = (&Child, &str)> {
        self.live().filter_map(|index| match &self.blocks[index].kind {
            Kind::Child { child, doing } => Some((&**child, doing.as_str())),
            _ => None,
        })
    }

    pub fn is_busy(&self) -> bool {
        self.activity.is_some()
    }

    /// A turn runs, or a sub-agent in the background.
    pub fn can_stop(&self) -> bool {
        self.is_busy() || self.live_children().any(|(child, _)| child.state.is_live())
    }

    /// How many turns have begun.
    pub fn turns(&self) -> u32 {
        self.turns
    }

    /// The Markdown of the latest reply.
    pub fn last_reply(&self) -> Option<&str> {
        self.blocks.iter().rev().find_map(|block| match &block.kind {
            Kind::Reply(text) if !text.trim().is_empty() => Some(text.as_str()),
            _ => None,
        })
    }

    /// Expands a block, or collapses it.
    pub fn toggle(&mut self, index: usize) {
        if index < self.blocks.len() {
            self.edit(index).is_expanded ^= true;
        }
    }

    /// Adds a notice of the front end's own.
    pub fn notice(&mut self, level: Level, text: impl Into<String>) {
        self.push(Kind::Notice(level, text.into()), true);
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Session { session, history, abridged } => self.open(session, history, abridged.as_ref()),
            Event::Saved { session } => self.session = session.clone(),
            Event::Status(status) => self.status = status.clone(),
            Event::Reply { .. } | Event::FilePreview { .. } | Event::QuestionWithdrawn { .. } => {}
            Event::TurnStarted => self.activity = Some(Activity::Working),
            Event::Busy { doing } => self.activity = Some(Activity::Other(doing.clone())),
            Event::TextDelta { text } => self.text_delta(text),
            Event::ReasoningDelta { text } => self.reasoning_delta(text),
            Event::Retrying { attempt, max_attempts, wait_ms, cause } => {
                self.void_deltas();
                let (cause, wait) = (cause.trim_end_matches('.'), *wait_ms as f64 / 1000.0);
                let text = format!("{cause}; retrying in {wait:.1} s (attempt {attempt} of {max_attempts})");
                self.notice(Level::Warning, text);
                self.activity = Some(Activity::Retrying);
            }
            Event::Entry { entry } => self.entry(entry),
            Event::ApprovalRequested { .. } | Event::Question(_) => self.end_slow_step(),
            Event::ToolStarted { call_id, intent, .. } => {
                self.activity = Some(Activity::Running);
                self.edit_tool(call_id, |tool| {
                    (tool.title, tool.state) = (Some(intent.title.clone()), ToolState::Running);
                });
            }
            Event::ToolOutput { call_id, text } if self.open_call(call_id).is_some() => {
                self.edit_tool(call_id, |tool| keep_end(&mut tool.output, text));
            }
            Event::ToolOutput { .. } => {}
            Event::ChildActivity { child, doing: now, spend } => {
                if let Some(index) = self.children.get(child).copied().filter(|at| self.live.contains(at))
                    && let Kind::Child { child, doing } = &mut self.edit(index).kind
                {
                    (child.spend, *doing) = (*spend, now.clone());
                }
            }
            Event::InputQueued { text, delivery } => {
                self.waiting.push(Waiting { text: text.clone(), delivery: *delivery });
            }
            Event::InputTaken { text } | Event::InputReturned { text, .. } => {
                if let Some(at) = self.waiting.iter().position(|waiting| waiting.text == *text) {
                    self.waiting.remove(at);
                }
            }
            Event::Notice { level, text } => self.notice(*level, text),
            Event::CommandOutput { text } => drop(self.push(Kind::CommandOutput(text.clone()), true)),
            Event::CommandFailed { error, .. } => {
                self.notice(Level::Error, error);
                self.told = Some(error.clone());
            }
            Event::TurnEnded { turn, .. } if turn.replies > 0 => drop(self.push(Kind::Usage(*turn), true)),
            Event::TurnEnded { .. } => {}
            Event::Idle => {
                self.close_turn();
                self.activity = None;
                self.waiting.clear();
            }
            Event::Result(outcome) => self.outcome(outcome),
        }
    }

    fn open(&mut self, session: &SessionInfo, history: &[Entry], abridged: Option<&Abridged>) {
        let old = std::mem::take(self);
        // Input that waits behind `/new` will still be delivered.
        (self.status, self.waiting, self.activity) = (old.status, old.waiting, old.activity);
        (self.revision, self.session) = (old.revision, session.clone());
        self.turns = abridged.map_or(0, |start| start.turns);
        // The goal at the cut is unknown, so whatever comes first is news, even that it was cleared.
        self.goal = abridged.map(|_| Goal::default());
        history.iter().for_each(|entry| self.entry(entry));
        self.close_turn();
        self.told = None;
        if let Some(Abridged { last, todos, goal, .. }) = abridged.cloned() {
            (self.last_left_out, self.todos, self.goal) = (Some(last), todos, goal.map(|goal| *goal));
        }
    }

    fn entry(&mut self, entry: &Entry) {
        if !matches!(entry.record, Record::Child(_) | Record::Charged { .. } | Record::Goal { .. }) {
            self.end_slow_step();
        }
        match &entry.record {
            Record::User(message) => {
                let starts_turn = !std::mem::replace(&mut self.is_in_turn, true);
                self.turns += u32::from(starts_turn);
                let kind = Kind::User {
                    text: message.shown(),
                    images: message.images().map(Image::label).collect(),
                    turn: starts_turn.then_some(self.turns),
                    entry: entry.id,
                    is_automatic: message.is_automatic,
                };
                self.push(kind, true);
            }
            Record::Assistant(message) => self.assistant(message),
            Record::ToolResult(result) => self.result(result),
            Record::Ran(ran) => self.edit_tool(&ran.call_id, |tool| {
                (tool.title, tool.output) = (Some(ran.command.clone()), ran.output.clone());
                tool.state = if ran.is_error { ToolState::Error } else { ToolState::Ok };
            }),
            Record::Note { text, .. } => drop(self.push(Kind::Note(text.clone()), true)),
            Record::Recovered(partial) => {
                self.void_deltas();
                self.push(Kind::Recovered(partial.clone()), true);
            }
            Record::Compacted(compaction) => drop(self.push(Kind::Compacted(compaction.clone()), true)),
            Record::Todos { todos } => self.set_todos(todos),
            Record::Goal { goal } => {
                if gist(goal.as_ref()) != gist(self.goal.as_ref()) {
                    self.push(Kind::Goal(goal.clone().map(Box::new)), true);
                }
                self.goal = goal.clone();
            }
            Record::Child(child) => self.set_child(child),
            Record::TurnEnd { status, reason } => {
                self.close_turn();
                self.is_in_turn = false;
                if *status != TurnStatus::Completed {
                    self.push(Kind::TurnEnd(*status, reason.clone()), true);
                    self.told = reason.clone();
                }
            }
            Record::Setup(_)
            | Record::Wanted { .. }
            | Record::Wasted { .. }
            | Record::Changed(_)
            | Record::Rewind(_)
            | Record::Charged { .. } => {}
        }
    }

    fn text_delta(&mut self, delta: &str) {
        if self.reply.is_none() {
            self.thinking.into_iter().for_each(|index| self.finish(index));
            self.reply = Some(self.push(Kind::Reply(String::new()), false));
        }
        self.append(self.reply, delta);
        self.activity = Some(Activity::Writing);
    }

    fn reasoning_delta(&mut self, delta: &str) {
        if self.thinking.is_none() {
            self.thinking = Some(self.push(Kind::Thinking(String::new()), false));
        }
        self.append(self.thinking, delta);
        self.activity = Some(Activity::Thinking);
    }

    fn append(&mut self, index: Option<usize>, delta: &str) {
        if let Some(Kind::Reply(text) | Kind::Thinking(text)) = index.map(|index| &mut self.edit(index).kind)
        {
            text.push_str(delta);
        }
    }

    fn void_deltas(&mut self) {
        for index in [self.thinking.take(), self.reply.take()].into_iter().flatten() {
            self.edit(index).kind = Kind::Void;
            self.finish(index);
        }
    }

    fn assistant(&mut self, message: &AssistantMessage) {
        let (thinking, reply) = (self.thinking.take(), self.reply.take());
        self.settle(thinking, message.reasoning(), Kind::Thinking);
        self.settle(reply, message.text(), Kind::Reply);
        for call in message.calls() {
            let (call_id, name, arguments) = (call.id.clone(), call.name.clone(), call.arguments.clone());
            self.push(Kind::Tool(Box::new(Tool { call_id, name, arguments, ..Tool::default() })), false);
        }
        self.activity = self.activity.take().map(|_| Activity::Working);
    }

    /// Puts the logged text in place of what was streamed.
    fn settle(&mut self, streamed: Option<usize>, text: String, kind: fn(String) -> Kind) {
        let kind = if text.trim().is_empty() { Kind::Void } else { kind(text) };
        match streamed {
            Some(index) if self.blocks[index].is_finished && self.blocks[index].kind == kind => {}
            Some(index) => {
                self.edit(index).kind = kind;
                self.finish(index);
            }
            None if kind == Kind::Void => {}
            None => drop(self.push(kind, true)),
        }
    }

    fn result(&mut self, result: &ToolResult) {
        self.edit_tool(&result.call_id, |tool| {
            (tool.name, tool.output, tool.diff) =
                (result.name.clone(), result.text.clone(), result.diff.clone());
            tool.state = if result.is_error { ToolState::Error } else { ToolState::Ok };
        });
        let is_running = self.open_calls().any(|(_, tool)| tool.state == ToolState::Running);
        self.activity =
            self.activity.take().map(|_| if is_running { Activity::Running } else { Activity::Working });
    }

    fn set_todos(&mut self, todos: &[Todo]) {
        self.tell_elsewhere("todowrite");
        let changed = changed_todos(&self.todos, todos);
        self.todos = todos.to_vec();
        self.push(Kind::Todos { todos: todos.to_vec(), changed }, true);
    }

    fn set_child(&mut self, now: &Child) {
        let known = self.children.get(&now.id).copied();
        if known.is_none() && now.parent.is_none() {
            self.tell_elsewhere("task");
        }
        // A finished block may be in scrollback, so a sub-agent that goes on gets a new one.
        let index = known.filter(|index| {
            self.live.contains(index)
                || matches!(&self.blocks[*index].kind, Kind::Child { child, .. } if child.state == now.state)
        });
        let kind = Kind::Child { child: Box::new(now.clone()), doing: String::new() };
        let index = match index {
            Some(index) => {
                self.edit(index).kind = kind;
                index
            }
            None => self.push(kind, false),
        };
        self.children.insert(now.id.clone(), index);
        if !now.state.is_live() {
            self.finish(index);
        }
    }

    fn tell_elsewhere(&mut self, name: &str) {
        let call = self.open_calls().find(|(_, tool)| tool.name == name && !tool.is_told_elsewhere);
        if let Some(call_id) = call.map(|(_, tool)| tool.call_id.clone()) {
            self.edit_tool(&call_id, |tool| tool.is_told_elsewhere = true);
        }
    }

    fn outcome(&mut self, outcome: &Outcome) {
        if outcome.error.is_some() && outcome.error != self.told {
            self.push(Kind::TurnEnd(outcome.status, outcome.error.clone()), true);
        }
        self.told = None;
    }

    fn end_slow_step(&mut self) {
        if matches!(self.activity, Some(Activity::Other(_))) {
            self.activity = Some(Activity::Working);
        }
    }

    /// Text that the log could not take stays, since this is its one copy.
    fn close_turn(&mut self) {
        let mut open: Vec<usize> = self.open_calls().map(|(index, _)| index).collect();
        open.extend([self.thinking.take(), self.reply.take()].into_iter().flatten());
        for index in open {
            if let Kind::Tool(tool) = &mut self.edit(index).kind {
                tool.state = ToolState::Error;
            }
            self.finish(index);
        }
    }

    fn open_calls(&self) -> impl Iterator<Item = (usize, &Tool)> {
        self.live().filter_map(|index| match &self.blocks[index].kind {
            Kind::Tool(tool) => Some((index, &**tool)),
            _ => None,
        })
    }

    fn open_call(&self, call_id: &str) -> Option<usize> {
        self.open_calls().find(|(_, tool)| tool.call_id == call_id).map(|(index, _)| index)
    }

    /// A call that no reply made is a command of the user's, or a goal's check.
    fn edit_tool(&mut self, call_id: &str, change: impl FnOnce(&mut Tool)) {
        let index = self.open_call(call_id).unwrap_or_else(|| {
            self.push(Kind::Tool(Box::new(Tool { call_id: call_id.to_owned(), ..Tool::default() })), false)
        });
        if let Kind::Tool(tool) = &mut self.edit(index).kind {
            change(tool);
            if matches!(tool.state, ToolState::Ok | ToolState::Error) {
                self.finish(index);
            }
        }
    }

    fn push(&mut self, kind: Kind, is_finished: bool) -> usize {
        let is_step = |kind: &Kind| match kind {
            Kind::Tool(tool) => !tool.name.is_empty(),
            _ => matches!(kind, Kind::Child { .. } | Kind::Todos { .. }),
        };
        // Notes are seldom shown, so they do not part the steps around them.
        let above = self.blocks.iter().rev().take(8).find(|block| !matches!(block.kind, Kind::Note(_)));
        let is_tight = above.is_some_and(|above| match (&above.kind, &kind) {
            (Kind::Notice(above, _), Kind::Notice(level, _)) => above == level,
            (above, _) => is_step(above) && is_step(&kind),
        });
        let index = self.blocks.len();
        self.blocks.push(Block { kind, revision: 0, is_finished, is_expanded: false, is_tight });
        if !is_finished {
            self.live.insert(index);
        }
        self.edit(index);
        index
    }

    fn edit(&mut self, index: usize) -> &mut Block {
        self.revision += 1;
        self.blocks[index].revision = self.revision;
        &mut self.blocks[index]
    }

    fn finish(&mut self, index: usize) {
        if self.live.remove(&index) {
            self.edit(index).is_finished = true;
        }
    }
}

/// What must change for a goal to get a new block.
fn gist(goal: Option<&Goal>) -> Option<(GoalState, &str)> {
    goal.map(|goal| (goal.state, goal.objective.as_str()))
}

/// `None` if it is another list.
fn changed_todos(old: &[Todo], new: &[Todo]) -> Option<Vec<usize>> {
    let is_same_list = new.iter().map(|todo| &todo.content).eq(old.iter().map(|todo| &todo.content));
    is_same_list.then(|| (0..new.len()).filter(|at| old[*at] != new[*at]).collect())
}

fn keep_end(output: &mut String, more: &str) {
    output.push_str(more);
    if output.len() > 2 * LIVE_OUTPUT_BYTES {
        let end = prill_text::tail(output, LIVE_OUTPUT_BYTES);
        *output = end.split_once('\n').map_or(end, |(_, whole_lines)| whole_lines).to_owned();
    }
}
