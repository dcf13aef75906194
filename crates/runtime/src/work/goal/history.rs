use prill_protocol::{Entry, Goal, GoalState, Record};
use serde::{Deserialize, Serialize};

/// The last goal that was logged, with what it went on to use if a crash kept that from being logged.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct GoalHistory {
    pub goal: Option<Goal>,
    /// The time that the goal's own is counted up to, until its turn ends.
    counted_ms: Option<i64>,
}

impl GoalHistory {
    /// `tokens` is what the entry used.
    pub(crate) fn see(&mut self, entry: &Entry, tokens: u64) {
        match &entry.record {
            Record::Goal { goal } => (self.goal, self.counted_ms) = (goal.clone(), Some(entry.created_ms)),
            Record::TurnEnd { .. } => self.counted_ms = None,
            _ => {}
        }
        let Some(goal) = self.goal.as_mut().filter(|goal| goal.state == GoalState::Active) else { return };
        goal.tokens_used = goal.tokens_used.saturating_add(tokens);
        // Recovery writes the rest of the turn later, and the time between was not spent working.
        if let (Record::Assistant(_) | Record::Charged { .. }, Some(counted)) =
            (&entry.record, &mut self.counted_ms)
            && entry.created_ms > *counted
        {
            goal.elapsed_ms += entry.created_ms.abs_diff(*counted);
            *counted = entry.created_ms;
        }
    }
}
