//! What goals and sub-agents need to know of a log, kept up as it grows so that none rereads it.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use prill_protocol::{NoteKind, Record, ToolResult, Usage};
use prill_text::{head, one_line};
use serde::{Deserialize, Serialize};

const BYTES_PER_TOKEN: u64 = 4;
const MOST_REMEMBERED_CALLS: usize = 4096;
const MOST_DIGEST_BYTES: usize = 160 << 10;
const MOST_MESSAGE_BYTES: usize = 8 << 10;
const MOST_RESULT_BYTES: usize = 2 << 10;
/// Using these is not work on a goal.
const BOOKKEEPING: [&str; 7] =
    ["todowrite", "todoread", "get_goal", "update_goal", "create_goal", "list_agents", "wait_agent"];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// Input less cached input, plus output; by the size of the text where a server reports none.
    pub tokens: u64,
    /// Changes to files, and calls that were not the same as an earlier one, with the same result.
    pub novelties: u64,
    /// Calls that have, or may have, changed files.
    pub changes: u64,
    unsent_bytes: usize,
    /// A hash of each call that has no result yet.
    unanswered: VecDeque<u64>,
    calls_seen: HashSet<u64>,
    digest: VecDeque<Line>,
    digest_bytes: usize,
}

#[derive(Serialize, Deserialize)]
struct Line {
    text: String,
    is_speech: bool,
}

impl Tally {
    pub(crate) fn see(&mut self, record: &Record) {
        match record {
            Record::User(message) => {
                let text = message.text();
                self.unsent_bytes += text.len();
                self.note(!message.is_automatic, "User", head(&text, MOST_MESSAGE_BYTES));
            }
            Record::Assistant(reply) => {
                let (text, mut bytes) = (reply.text(), std::mem::take(&mut self.unsent_bytes));
                self.note(true, "Agent", head(&text, MOST_MESSAGE_BYTES));
                self.unanswered.clear();
                for call in reply.calls() {
                    bytes += call.arguments.len();
                    self.note(false, &format!("Call to {}", call.name), &one_line(&call.arguments, 300));
                    let mut hasher = DefaultHasher::new();
                    (&call.name, &call.arguments).hash(&mut hasher);
                    self.unanswered.push_back(hasher.finish());
                }
                match reply.usage.input_tokens {
                    0 => self.count((bytes + text.len()) as u64 / BYTES_PER_TOKEN),
                    _ => self.count(fresh_tokens(reply.usage)),
                }
            }
            Record::ToolResult(result) => {
                self.unsent_bytes += result.text.len();
                self.note(false, "Result", head(&result.text, MOST_RESULT_BYTES));
                self.judge(result);
            }
            Record::Wasted { usage, .. } | Record::Charged { usage, .. } => self.count(fresh_tokens(*usage)),
            Record::Changed(changed) => {
                self.changes += 1;
                self.novelties += u64::from(changed.count > 0);
            }
            Record::Note { about: NoteKind::Child { .. }, text } => self.weigh(0, text),
            Record::Compacted(compaction) => {
                self.note(false, "Summary so far", head(&compaction.summary, MOST_MESSAGE_BYTES));
            }
            _ => {}
        }
    }

    pub(crate) fn count(&mut self, tokens: u64) {
        self.tokens = self.tokens.saturating_add(tokens);
    }

    /// The end of the conversation in at most `bytes`: what was said, and perhaps the calls too.
    pub(crate) fn digest(&self, with_calls: bool, bytes: usize) -> String {
        let mut used = 0;
        let lines = self.digest.iter().rev().filter(|line| with_calls || line.is_speech);
        let fitting = lines.map_while(|line| {
            let text = head(&line.text, bytes.saturating_sub(used));
            used += line.text.len() + 2;
            (!text.is_empty()).then_some(text)
        });
        let mut lines: Vec<&str> = fitting.collect();
        lines.reverse();
        lines.join("\n\n")
    }

    fn judge(&mut self, result: &ToolResult) {
        if let Some(call) =
            self.unanswered.pop_front().filter(|_| !BOOKKEEPING.contains(&result.name.as_str()))
        {
            self.weigh(call, &result.text);
        }
    }

    /// Digits in what came back are left out, since a time or a process's number is no news.
    fn weigh(&mut self, call: u64, text: &str) {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(call);
        text.split(|c: char| c.is_ascii_digit()).for_each(|part| hasher.write(part.as_bytes()));
        if self.calls_seen.len() >= MOST_REMEMBERED_CALLS {
            self.calls_seen.clear();
        }
        self.novelties += u64::from(self.calls_seen.insert(hasher.finish()));
    }

    fn note(&mut self, is_speech: bool, who: &str, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        let text = format!("{who}: {}", text.trim());
        self.digest_bytes += text.len();
        self.digest.push_back(Line { text, is_speech });
        while self.digest_bytes > MOST_DIGEST_BYTES {
            // A long run of calls must not push out the request that they serve.
            let half = self.digest.len() / 2;
            let oldest = self.digest.iter().take(half).position(|line| !line.is_speech).unwrap_or(0);
            self.digest_bytes -= self.digest.remove(oldest).map_or(0, |line| line.text.len());
        }
    }
}

fn fresh_tokens(usage: Usage) -> u64 {
    usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_add(usage.output_tokens)
}
