//! Saved conversations, and mending the log of one whose process died.

use std::path::Path;

use prill_agent::{Context, interrupted_results};
use prill_protocol::{Entry, Partial, Record, TurnStatus};
use prill_store::{Journal, SessionLog, Store, StoreError};
use prill_undo::Keeper;

pub fn open_store(path: &Path) -> Result<Store, StoreError> {
    Store::open(
        path,
        if prill_host::is_network_mount(path) { Journal::Rollback } else { Journal::WriteAhead },
    )
}

/// The conversation's entries, with what a crash left behind recovered first.
pub fn read_conversation(store: &Store, number: i64) -> Result<Vec<Entry>, StoreError> {
    let entries = store.entries(number)?;
    if !is_in_mid_turn(&entries) {
        return Ok(entries);
    }
    match take_over(store, number, None) {
        Ok(log) => log.entries(),
        // It did not crash: it is running.
        Err(StoreError::InUse(_)) => Ok(entries),
        Err(error) => Err(error),
    }
}

/// The log, locked and ending with a whole turn.
pub(crate) fn take_over(
    store: &Store,
    number: i64,
    keeper: Option<&dyn Keeper>,
) -> Result<SessionLog, StoreError> {
    let mut log = SessionLog::resume(store, number)?;
    mend(&mut log, keeper).map(|()| log)
}

/// Ends the turn that a crash left open.
pub(crate) fn mend(log: &mut SessionLog, keeper: Option<&dyn Keeper>) -> Result<(), StoreError> {
    let latest = log.latest(|entry| matches!(entry.record, Record::User(_) | Record::TurnEnd { .. }))?;
    let streamed = log.checkpointed()?;
    // Snapshots that cannot be read must not lock the user out of the conversation. Undo reports them.
    if let Some(changed) = keeper.and_then(|keeper| keeper.recover(&log.info().uuid).ok()?) {
        log.append(changed)?;
    }
    if is_in_mid_turn(&latest) {
        let last_round = log.latest(|entry| matches!(entry.record, Record::Assistant(_)))?;
        let mut tail = Context::default();
        last_round.into_iter().for_each(|entry| tail.replay(entry.record));
        let end = Record::TurnEnd { status: TurnStatus::Interrupted, reason: Some(CRASHED.to_owned()) };
        for record in closing_records(&tail, streamed, end) {
            log.append(record)?;
        }
    }
    Ok(())
}

const CRASHED: &str = "prill was interrupted before it finished";

/// What makes a turn whole, however it broke off.
pub(crate) fn closing_records(context: &Context, streamed: Partial, end: Record) -> Vec<Record> {
    let recovered = (!streamed.is_empty()).then_some(Record::Recovered(streamed));
    recovered.into_iter().chain(interrupted_results(context)).chain([end]).collect()
}

fn is_in_mid_turn(entries: &[Entry]) -> bool {
    let mut latest_turn =
        entries.iter().rev().take_while(|entry| !matches!(entry.record, Record::TurnEnd { .. }));
    latest_turn.any(|entry| matches!(entry.record, Record::User(_)))
}
