//! A saved conversation as a session takes it up: its recap, and as much of it as the front end shows.

use prill_protocol::{Abridged, Entry, Record, turn_starts};
use prill_store::{SessionLog, StoreError};
use prill_undo::UndoError;

use crate::gate::Guards;
use crate::recap::Recap;

const LATEST_TURNS: usize = 3;
/// The most that a script gets of them, and the least that a terminal gets.
const LATEST_ENTRIES: usize = 1000;

#[derive(Default)]
pub(crate) struct Shown {
    pub history: Vec<Entry>,
    pub abridged: Option<Abridged>,
}

pub(crate) struct Past {
    pub recap: Recap,
    pub shown: Shown,
    pub is_half_reverted: bool,
}

impl Past {
    pub(crate) fn of(log: &SessionLog, guards: &Guards, may_abridge: bool) -> Result<Self, UndoError> {
        let recap = Recap::of(log, &guards.config)?;
        let shown = match (guards.consent.can_ask, may_abridge) {
            (false, _) => Shown { history: latest_turns(log)?, abridged: None },
            (true, false) => Shown { history: log.entries()?, abridged: None },
            (true, true) => abridge(log, &recap)?,
        };
        Ok(Self { is_half_reverted: recap.has_rewound && prill_undo::unfinished(log)?, recap, shown })
    }
}

fn ends_turn(entry: &Entry) -> bool {
    matches!(entry.record, Record::TurnEnd { .. })
}

fn latest_turns(log: &SessionLog) -> Result<Vec<Entry>, StoreError> {
    let (mut read, mut ends) = (0, 0);
    let mut entries = log.latest(|entry| {
        (read, ends) = (read + 1, ends + usize::from(ends_turn(entry)));
        ends > LATEST_TURNS || read == LATEST_ENTRIES
    })?;
    let first = turn_starts(&entries).into_iter().nth_back(LATEST_TURNS - 1);
    Ok(entries.split_off(first.unwrap_or(0)))
}

/// The cut comes between two turns, so that no call is parted from its result.
fn abridge(log: &SessionLog, recap: &Recap) -> Result<Shown, StoreError> {
    let (mut read, mut ends, mut is_cut) = (0, 0, false);
    let mut history = log.latest(|entry| {
        (read, ends) = (read + 1, ends + usize::from(ends_turn(entry)));
        is_cut = ends_turn(entry) && ends > LATEST_TURNS && read > LATEST_ENTRIES;
        is_cut
    })?;
    let abridged = is_cut.then(|| {
        let last = history.remove(0).id;
        let (todos, goal) = recap.work.todos_and_goal();
        let turns = recap.turns.saturating_sub(turn_starts(&history).len() as u32);
        Abridged { last, turns, todos, goal: goal.map(Box::new) }
    });
    Ok(Shown { history, abridged })
}
