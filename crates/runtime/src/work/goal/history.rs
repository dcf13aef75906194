use prill_protocol::{Entry, Goal, GoalState, Record};

use crate::tally::Tally;

/// The last goal that was logged, with what it went on to use if a crash kept that from being logged.
pub(super) fn goal_after(entries: &[Entry]) -> Option<Goal> {
    let (at, mut goal) = entries.iter().enumerate().rev().find_map(|(at, entry)| match &entry.record {
        Record::Goal { goal } => Some((at, goal.clone())),
        _ => None,
    })?;
    if let Some(goal) = goal.as_mut().filter(|goal| goal.state == GoalState::Active) {
        let mut tally = Tally::default();
        entries[at..].iter().for_each(|entry| tally.see(&entry.record));
        goal.tokens_used = goal.tokens_used.saturating_add(tally.tokens);
        // Recovery writes the rest of the turn later, and the time between was not spent working.
        let turn = entries[at..].iter().take_while(|entry| !matches!(entry.record, Record::TurnEnd { .. }));
        let last =
            turn.filter(|entry| matches!(entry.record, Record::Assistant(_) | Record::Charged { .. })).last();
        goal.elapsed_ms += last.map_or(0, |last| (last.created_ms - entries[at].created_ms).max(0) as u64);
    }
    goal
}
