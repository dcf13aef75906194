//! Notices a model that repeats itself.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use prill_protocol::{ToolCall, ToolResult};
use serde_json::Value;

const LONGEST_CYCLE: usize = 8;

/// After how many laps of one cycle to warn, and to stop.
struct Patience {
    warn: usize,
    stop: usize,
}

/// The same calls with the same results: nothing is being learnt.
const STUCK: Patience = Patience { warn: 3, stop: 5 };
/// The same calls with other results. That may be waiting for a build, or only a changing clock.
const REPEATING: Patience = Patience { warn: 12, stop: 24 };

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Fine,
    Warn,
    Stop,
}

/// One round's calls and results, hashed.
#[derive(Default)]
pub(crate) struct Round {
    calls: DefaultHasher,
    results: DefaultHasher,
    has_waited: bool,
}

impl Round {
    /// `is_waiting` marks a call whose job is to wait, and so to get the same result again.
    pub(crate) fn add(&mut self, call: &ToolCall, result: &ToolResult, is_waiting: bool) {
        call.name.hash(&mut self.calls);
        match serde_json::from_str::<Value>(&call.arguments) {
            Ok(arguments) if !call.cut_off => arguments.hash(&mut self.calls),
            // Broken calls differ in their text, and are still the same mistake.
            _ => {}
        }
        result.text.hash(&mut self.results);
        self.has_waited |= is_waiting;
    }
}

#[derive(Default)]
pub(crate) struct Circles {
    calls: VecDeque<u64>,
    calls_and_results: VecDeque<u64>,
}

impl Circles {
    pub(crate) fn see(&mut self, mut round: Round) -> Verdict {
        let calls = round.calls.finish();
        calls.hash(&mut round.results);
        if round.has_waited {
            self.calls_and_results.clear();
        }
        let stuck = judge(&mut self.calls_and_results, round.results.finish(), &STUCK);
        stuck.max(judge(&mut self.calls, calls, &REPEATING))
    }
}

/// `rounds` has the newest first.
fn judge(rounds: &mut VecDeque<u64>, newest: u64, patience: &Patience) -> Verdict {
    rounds.push_front(newest);
    rounds.truncate(LONGEST_CYCLE * patience.stop);
    let verdict = |cycle: usize| {
        let length =
            cycle + rounds.iter().zip(rounds.iter().skip(cycle)).take_while(|(new, old)| new == old).count();
        match length {
            _ if length >= cycle * patience.stop => Verdict::Stop,
            _ if length == cycle * patience.warn => Verdict::Warn,
            _ => Verdict::Fine,
        }
    };
    (1..=LONGEST_CYCLE).map(verdict).max().unwrap_or(Verdict::Fine)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rounds, counted from 1, of the first warning and of the stop.
    fn watch(is_waiting: bool, round: impl Fn(usize) -> (String, String)) -> (Option<usize>, Option<usize>) {
        let mut circles = Circles::default();
        let verdicts: Vec<_> = (0..300)
            .map(|n| {
                let (arguments, text) = round(n);
                let mut seen = Round::default();
                seen.add(
                    &ToolCall { arguments, ..Default::default() },
                    &ToolResult { text, ..Default::default() },
                    is_waiting,
                );
                circles.see(seen)
            })
            .collect();
        let first = |wanted| verdicts.iter().position(|verdict| *verdict == wanted).map(|index| index + 1);
        (first(Verdict::Warn), first(Verdict::Stop))
    }

    #[test]
    fn a_cycle_is_warned_and_then_stopped() {
        assert_eq!(watch(false, |_| ("{}".into(), "same".into())), (Some(3), Some(5)));
        assert_eq!(watch(false, |n| (format!("[{}]", n % 3), "same".into())), (Some(9), Some(15)));
    }

    #[test]
    fn spacing_and_key_order_do_not_hide_a_repeat() {
        let forms = [r#"{"a":1,"b":2}"#, r#"{ "b": 2, "a": 1 }"#];
        assert_eq!(watch(false, |n| (forms[n % 2].into(), "same".into())), (Some(3), Some(5)));
    }

    #[test]
    fn waiting_and_changing_results_get_longer() {
        assert_eq!(watch(false, |n| ("{}".into(), format!("took {n} ms"))), (Some(12), Some(24)));
        assert_eq!(watch(true, |_| ("{}".into(), "no new output".into())), (Some(12), Some(24)));
    }

    #[test]
    fn testing_after_each_new_edit_is_progress() {
        let round =
            |n: usize| (if n.is_multiple_of(2) { format!("[{n}]") } else { "{}".into() }, "failed".into());
        assert_eq!(watch(false, round), (None, None));
    }
}
