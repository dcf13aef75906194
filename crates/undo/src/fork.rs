use std::collections::HashSet;

use prill_protocol::{Entry, EntryId, Record, Rewind, SessionInfo};
use prill_store::{SessionLog, Store};

use crate::error::{Result, UndoError};
use crate::ledger::Ledger;
use crate::{Keeper, turns};

/// Saves a new conversation with `source`'s turns up to and including `at`, or all. No file changes.
pub fn fork(
    keeper: &dyn Keeper,
    store: &Store,
    source: &SessionInfo,
    at: Option<u32>,
) -> Result<SessionInfo> {
    let mut path = store.entries(source.number)?;
    let (turn, span) = turns::find(&path, at)?;
    if !path[span.clone()].iter().any(|entry| matches!(entry.record, Record::TurnEnd { .. })) {
        return Err(UndoError::StillRunning(turn));
    }
    path.truncate(span.end);
    let kept: HashSet<EntryId> = path.iter().map(|entry| entry.id).collect();

    // The files' whole history comes along, so that a revert in the fork knows what they hold.
    let mut entries = store.all_entries(source.number)?;
    let mut ledger = Ledger::of(&entries);
    let id = entries.last().map_or(1, |last| last.id + 1);
    entries.retain(|entry| {
        kept.contains(&entry.id) || matches!(entry.record, Record::Changed(_) | Record::Rewind(_))
    });
    let (parent, created_ms) = path.last().map_or((None, 0), |last| (Some(last.id), last.created_ms));
    entries.push(Entry { id, parent, created_ms, record: Record::Rewind(Rewind::Fork) });
    ledger.take(id, &Rewind::Fork);

    let mut log = SessionLog::copy_of(source, entries);
    if let Some(note) = ledger.note_for(&path) {
        log.append(note)?;
    }
    keeper.share(&source.uuid, &log.info().uuid)?;
    log.save(store)?;
    Ok(log.info().clone())
}
