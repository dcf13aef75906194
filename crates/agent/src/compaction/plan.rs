//! Chooses what goes and what stays.

use std::collections::HashSet;

use prill_protocol::{Compaction, Cut, Message, Strategy, ToolResult};

use super::opening::Opening;
use super::room::Room;
use super::{CompactionOptions, is_reply};
use crate::Context;
use crate::context::standing::{fingerprint, texts};
use crate::size::{self, Size};

/// How many lines a snipped result keeps at each end.
const END_LINES: usize = 3;
const LEAST_SUMMARY: u64 = 64;

/// Everything about dropping the older messages, but for the summary.
pub(super) struct Plan {
    pub room: Room,
    /// How many messages go.
    pub dropped: usize,
    pub drops_replies: bool,
    pub clips_request: bool,
    pub summary_budget: u64,
    pub size_without_summary: u64,
    kept: usize,
    cuts: Vec<Cut>,
    opening: Opening,
}

impl Plan {
    /// The room goes first to what survives word for word, then to the summary, then to the tail.
    pub(super) fn new(
        context: &Context,
        room: Room,
        options: &CompactionOptions,
        pinned: &[String],
        strategy: Strategy,
    ) -> Self {
        let messages = context.messages();
        let mut opening = Opening::new(&context.standing, pinned, room.size);
        let free = room.size.saturating_sub(opening.size());
        let summary_budget =
            options.summary_max_tokens.min(room.trigger / 7).min(free / 3).max(LEAST_SUMMARY);
        let free = free.saturating_sub(summary_budget);

        let retained = match strategy {
            Strategy::Summarize => (room.window as f64 * options.retain_ratio) as u64,
            _ => 0,
        };
        let retained = retained.min(free / 3).min(context.guesses().1 / 4);
        let (dropped, cuts) = tail(messages, &opening.whole_parts(), retained, free, options.keep_turns);

        let kept = &messages[dropped..];
        opening.leave_out(&user_parts(kept).map(fingerprint).collect());
        let tail_size = kept.iter().map(Size::of).sum::<Size>().total() - freed(messages, &cuts);
        Self {
            room,
            dropped,
            drops_replies: messages[..dropped].iter().any(is_reply),
            clips_request: opening.clips_request,
            summary_budget,
            size_without_summary: opening.size() + tail_size,
            kept: kept.len(),
            cuts,
            opening,
        }
    }

    pub(super) fn with(&self, strategy: Strategy, summary: String) -> Compaction {
        let (opening, kept) = (self.opening.text(&summary), Some(self.kept));
        Compaction { strategy, summary, kept, opening, cuts: self.cuts.clone(), ..Compaction::default() }
    }
}

pub(super) fn user_parts(messages: &[Message]) -> impl Iterator<Item = &str> {
    let users = messages.iter().filter_map(|message| match message {
        Message::User(message) => Some(message),
        _ => None,
    });
    users.flat_map(texts)
}

/// Where the kept messages start, and the cuts that make them fit. What the model has not seen yet
/// may take most of `free`, and older messages fill up to `retained`. The opening has paid for `paid`.
fn tail(
    messages: &[Message],
    paid: &HashSet<u64>,
    retained: u64,
    free: u64,
    turns: usize,
) -> (usize, Vec<Cut>) {
    let cost = |messages: &[Message]| {
        let paid = user_parts(messages).filter(|text| paid.contains(&fingerprint(text))).map(size::tokens);
        messages.iter().map(Size::of).sum::<Size>().total() - paid.sum::<u64>()
    };
    let end = messages.len();
    let last_user = end - usize::from(matches!(messages.last(), Some(Message::User(_))));
    let mut start = match messages.iter().rposition(is_reply) {
        Some(reply) if matches!(messages.get(reply + 1), Some(Message::Tool(_))) => reply,
        _ => last_user,
    };

    let result_sizes: Vec<u64> = results(&messages[start..]).map(|(_, result)| result_size(result)).collect();
    let uncuttable = cost(&messages[start..]) - result_sizes.iter().sum::<u64>();
    // The first message holds the opening that is being replaced.
    if start == 0 || uncuttable + size::MARKER * result_sizes.len() as u64 > free * 3 / 4 {
        let keeps_last = last_user > 0 && cost(&messages[last_user..]) <= free * 3 / 4;
        return (if keeps_last { last_user } else { end }, Vec::new());
    }
    let share = size::fair_share(result_sizes, (free - uncuttable) / 2);
    let cuts: Vec<Cut> = results(&messages[start..])
        .filter(|(_, result)| result_size(result) > share)
        .map(|(back, result)| {
            let (head, tail) = size::ends(&result.text, share);
            Cut { back, head, tail }
        })
        .collect();

    let (mut size, mut turns_kept) = (cost(&messages[start..]), 0);
    for index in (1..start).rev() {
        turns_kept += usize::from(
            is_reply(&messages[index]) && !matches!(messages.get(index + 1), Some(Message::Tool(_))),
        );
        size += cost(&messages[index..=index]);
        if size > retained || turns_kept > turns {
            break;
        }
        if !matches!(messages[index], Message::Tool(_)) {
            start = index;
        }
    }
    (start, cuts)
}

/// Each result, newest first, with how many messages follow it.
fn results(messages: &[Message]) -> impl Iterator<Item = (usize, &ToolResult)> {
    messages.iter().rev().enumerate().filter_map(|(back, message)| match message {
        Message::Tool(result) => Some((back, result)),
        _ => None,
    })
}

fn result_size(result: &ToolResult) -> u64 {
    size::tokens(&result.text) + size::IMAGE * result.images.len() as u64
}

/// Cuts long results down to their ends, but for those of the latest rounds.
pub(super) fn snip(messages: &[Message], options: &CompactionOptions) -> Compaction {
    let has_calls =
        |message: &Message| matches!(message, Message::Assistant(reply) if reply.calls().next().is_some());
    let mut rounds = messages.iter().rev().enumerate().filter(|(_, message)| has_calls(message));
    let spared = match options.snip_keep_rounds.checked_sub(1) {
        Some(older) => rounds.nth(older).map_or(messages.len(), |(back, _)| back),
        None => 0,
    };
    let cut = |(back, result): (usize, &ToolResult)| {
        let text = &result.text;
        let is_long = text.chars().count() > options.snip_threshold_chars
            && text.lines().count() > options.snip_min_lines;
        if !is_long {
            return (!result.images.is_empty()).then_some(Cut { back, head: text.len(), tail: 0 });
        }
        let most = options.snip_threshold_chars / 6;
        let head: usize = text.split_inclusive('\n').take(END_LINES).map(str::len).sum();
        let tail: usize = text.split_inclusive('\n').rev().take(END_LINES).map(str::len).sum();
        Some(Cut { back, head: head.saturating_sub(1).min(most), tail: tail.min(most) })
    };
    let cuts = results(messages).filter(|(back, _)| *back >= spared).filter_map(cut).collect();
    Compaction { strategy: Strategy::Snip, cuts, ..Compaction::default() }
}

pub(super) fn freed(messages: &[Message], cuts: &[Cut]) -> u64 {
    let saving = |cut: &Cut| match messages.iter().nth_back(cut.back) {
        Some(Message::Tool(result)) => {
            let ends = [prill_text::head(&result.text, cut.head), prill_text::tail(&result.text, cut.tail)];
            result_size(result).saturating_sub(ends.map(size::tokens).iter().sum::<u64>() + size::MARKER)
        }
        _ => 0,
    };
    cuts.iter().map(saving).sum()
}
