//! Sorts streaming text into prose, thinking and calls.
//!
//! Prose is passed on as it comes. From the first sign of a call the rest is held, and read
//! when the reply has ended, so the outcome does not depend on how the text was split.

use prill_protocol::{Block, ToolCall, ToolSpec};

use super::code::Code;
use super::parse::{FUNCTION, LIST, Parser, TAG};
use crate::Delta;
use crate::reader::OnDelta;

const THINK: &str = "<think>";
const THINK_END: &str = "</think>";
/// What a model writes when it goes on to imagine a result.
const INVENTED: [&str; 4] = ["<tool_response", "<tool_result", "<tool_output", "[TOOL_RESULTS]"];
/// How a call in bare JSON starts, with white space taken out.
const FIRST_KEYS: [&str; 7] = [
    "\"name\"",
    "\"tool\"",
    "\"function\"",
    "\"type\":\"function\"",
    "\"tool_calls\"",
    "\"arguments\"",
    "\"id\":\"call",
];
/// Each may read to the end of the text, and a model that is stuck can write thousands.
const MAX_FALSE_STARTS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Start,
    Thought,
    Prose,
    Held,
}

enum Sign {
    Absent,
    /// The text ends too soon to tell.
    Unclear,
    Present,
}

pub(crate) struct Scanner<'a> {
    parser: Parser<'a>,
    phase: Phase,
    raw: String,
    /// How much of `raw` has been sorted.
    at: usize,
    code: Code,
    prose: String,
    /// How much of `prose` has been passed on.
    shown: usize,
    thought: String,
    calls: Vec<ToolCall>,
    /// How many signs of a call came to nothing.
    false_starts: usize,
    /// Thinking has been seen, so a later `</think>` is just text.
    has_thought: bool,
    /// The last reply began inside `<think>`, so this one is shown as reasoning until it leaves.
    expects_thought: bool,
    began_in_thought: bool,
    has_ended: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(tools: &'a [ToolSpec], is_invited: bool, expects_thought: bool) -> Self {
        Self {
            parser: Parser { tools, is_invited, is_cut: false },
            phase: Phase::Start,
            raw: String::new(),
            at: 0,
            code: Code::default(),
            prose: String::new(),
            shown: 0,
            thought: String::new(),
            calls: Vec::new(),
            false_starts: 0,
            has_thought: false,
            expects_thought,
            began_in_thought: false,
            has_ended: false,
        }
    }

    pub fn push(&mut self, delta: Delta, on_delta: OnDelta<'_>) {
        let Delta::Text(piece) = delta else {
            (self.has_thought, self.expects_thought) = (true, false);
            return on_delta(delta);
        };
        self.raw.push_str(&piece);
        // It would not be shown yet, and each piece of a long run would go over all of the run again.
        if self.phase != Phase::Thought && piece.trim_start().is_empty() {
            return;
        }
        self.advance(on_delta);
        // White space before a call goes with the call.
        self.show(self.prose.trim_end().len(), on_delta);
    }

    /// Rewrites `blocks` without the markup, and returns whether the reply began inside `<think>`.
    pub fn finish(mut self, blocks: &mut Vec<Block>, is_cut: bool, on_delta: OnDelta<'_>) -> bool {
        if blocks.iter().any(|block| matches!(block, Block::Call(_))) {
            self.parser.tools = &[];
        }
        (self.has_ended, self.parser.is_cut) = (true, is_cut);
        if self.phase == Phase::Held {
            self.phase = Phase::Prose;
        }
        self.advance(on_delta);
        if !self.calls.is_empty() {
            self.prose.truncate(self.prose.trim_end().len());
        }
        if self.expects_thought && is_cut {
            (self.thought, self.began_in_thought) = (std::mem::take(&mut self.prose), true);
        } else if self.expects_thought {
            (self.expects_thought, self.shown) = (false, 0);
        }
        self.show(self.prose.len(), on_delta);

        let is_text = |block: &Block| matches!(block, Block::Text { .. });
        if self.prose != self.raw
            && let Some(first) = blocks.iter().position(is_text)
        {
            let replay = match &mut blocks[first] {
                Block::Text { replay, .. } => replay.take(),
                _ => None,
            };
            blocks.retain(|block| !is_text(block));
            let thought = Some(self.thought.trim()).filter(|text| !text.is_empty()).map(Block::reasoning);
            let prose = (!self.prose.is_empty()).then_some(Block::Text { text: self.prose, replay });
            blocks.splice(first..first, thought.into_iter().chain(prose));
            blocks.extend(self.calls.into_iter().map(Block::Call));
        }
        self.began_in_thought
    }

    fn show(&mut self, end: usize, on_delta: OnDelta<'_>) {
        if end > self.shown {
            let piece = self.prose[self.shown..end].to_owned();
            on_delta(if self.expects_thought { Delta::Reasoning(piece) } else { Delta::Text(piece) });
            self.shown = end;
        }
    }

    fn advance(&mut self, on_delta: OnDelta<'_>) {
        let raw = std::mem::take(&mut self.raw);
        while self.at < raw.len() {
            let rest = &raw[self.at..];
            let after = match self.phase {
                Phase::Start => self.start(rest),
                Phase::Thought => self.think(rest, on_delta),
                Phase::Prose => self.read_prose(&raw[..self.at], rest, on_delta),
                Phase::Held => None,
            };
            let Some(after) = after else { break };
            self.at = raw.len() - after.len();
        }
        self.raw = raw;
    }

    /// Each step returns what it leaves unread, or `None` to wait for more.
    fn start<'t>(&mut self, rest: &'t str) -> Option<&'t str> {
        let trimmed = rest.trim_start();
        match self.sign(trimmed, &[THINK]) {
            Sign::Unclear => None,
            Sign::Present => {
                (self.phase, self.has_thought, self.expects_thought) = (Phase::Thought, true, false);
                Some(&trimmed[THINK.len()..])
            }
            Sign::Absent => {
                self.phase = Phase::Prose;
                Some(rest)
            }
        }
    }

    fn think<'t>(&mut self, rest: &'t str, on_delta: OnDelta<'_>) -> Option<&'t str> {
        let end = match self.sign(rest, &[THINK_END]) {
            Sign::Unclear => return None,
            Sign::Present => {
                self.phase = Phase::Prose;
                return Some(&rest[THINK_END.len()..]);
            }
            Sign::Absent => {
                rest.match_indices('<').map(|(at, _)| at).find(|&at| at > 0).unwrap_or(rest.len())
            }
        };
        let piece = if self.thought.is_empty() { rest[..end].trim_start() } else { &rest[..end] };
        if !piece.is_empty() {
            self.thought.push_str(piece);
            on_delta(Delta::Reasoning(piece.to_owned()));
        }
        Some(&rest[end..])
    }

    fn read_prose<'t>(&mut self, before: &str, rest: &'t str, on_delta: OnDelta<'_>) -> Option<&'t str> {
        let c = rest.chars().next()?;
        if matches!(c, '<' | '[' | '{' | '`') && !self.code.covers(c) {
            if !self.has_thought {
                match self.sign(rest, &[THINK_END, THINK]) {
                    Sign::Unclear => return None,
                    Sign::Present if rest.starts_with(THINK) => self.has_thought = true,
                    // Calls with no answer after them were meant, and not merely thought of.
                    Sign::Present if !self.calls.is_empty() && rest.trim_end() == THINK_END => {}
                    Sign::Present => {
                        self.end_unopened_thought(before, on_delta);
                        return Some(&rest[THINK_END.len()..]);
                    }
                    Sign::Absent => {}
                }
            }
            if !self.calls.is_empty() && matches!(self.sign(rest, &INVENTED), Sign::Present) {
                return Some("");
            }
            match self.sign_of_call(rest) {
                Sign::Unclear => return None,
                Sign::Present if !self.has_ended => {
                    self.phase = Phase::Held;
                    return None;
                }
                Sign::Present => {
                    if let Some(after) = self.read_calls(rest) {
                        return Some(after);
                    }
                    self.false_starts += 1;
                }
                Sign::Absent => {}
            }
        }
        self.code.step(c);
        let follows_thought = self.prose.is_empty() && !before.is_empty() && c.is_whitespace();
        // What follows a call was written without its result.
        if self.calls.is_empty() && !follows_thought {
            self.prose.push(c);
        }
        Some(&rest[c.len_utf8()..])
    }

    fn end_unopened_thought(&mut self, thought: &str, on_delta: OnDelta<'_>) {
        self.show(self.prose.trim_end().len(), on_delta);
        if self.shown > 0 && !self.expects_thought {
            on_delta(Delta::Text("\n\n".to_owned()));
        }
        (self.thought, self.prose, self.calls) = (thought.to_owned(), String::new(), Vec::new());
        (self.shown, self.code) = (0, Code::default());
        (self.has_thought, self.began_in_thought, self.expects_thought) = (true, true, false);
    }

    fn sign(&self, text: &str, markers: &[&str]) -> Sign {
        if markers.iter().any(|marker| text.starts_with(marker)) {
            Sign::Present
        } else if !self.has_ended && markers.iter().any(|marker| marker.starts_with(text)) {
            Sign::Unclear
        } else {
            Sign::Absent
        }
    }

    fn sign_of_call(&self, rest: &str) -> Sign {
        if self.parser.tools.is_empty() || self.false_starts == MAX_FALSE_STARTS {
            return Sign::Absent;
        }
        match self.sign(rest, &[TAG, FUNCTION, LIST]) {
            Sign::Absent if rest.starts_with('`') && self.is_first() => match rest.split_once('\n') {
                Some((_, body)) if rest.starts_with("```") => self.sign_of_json(body),
                None if !self.has_ended && (rest.starts_with("```") || "```".starts_with(rest)) => {
                    Sign::Unclear
                }
                _ => Sign::Absent,
            },
            Sign::Absent if self.code.is_at_line_start() => self.sign_of_json(rest),
            sign => sign,
        }
    }

    fn sign_of_json(&self, text: &str) -> Sign {
        let start: String = text.chars().filter(|c| !c.is_whitespace()).take(24).collect();
        let object = start.strip_prefix('[').unwrap_or(&start);
        self.sign(object.strip_prefix('{').unwrap_or(if object.is_empty() { "" } else { "?" }), &FIRST_KEYS)
    }

    fn is_first(&self) -> bool {
        self.calls.is_empty() && self.prose.trim_start().is_empty()
    }

    fn read_calls<'t>(&mut self, rest: &'t str) -> Option<&'t str> {
        let (calls, after) = match rest {
            _ if rest.starts_with('`') => self.parser.fenced(rest)?,
            _ if rest.starts_with('<') || rest.starts_with(LIST) => self.parser.marked(rest)?,
            _ => {
                let (mut calls, mut after) = self.parser.bare(rest)?;
                while let Some((more, next)) =
                    self.parser.bare(after.trim_start_matches([' ', '\n', '\r', ';', ',']))
                {
                    calls.extend(more);
                    after = next;
                }
                // In the middle of prose, JSON is an example.
                (self.is_first() || after.trim().is_empty()).then_some((calls, after))?
            }
        };
        self.calls.extend(calls);
        self.code = Code::default();
        Some(after)
    }
}
