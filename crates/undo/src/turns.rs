//! The turns along a conversation's current path, numbered from 1.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use prill_protocol::{ChangedFiles, Entry, Record, turn_starts};
use serde::Serialize;

use crate::error::{Result, UndoError};
use crate::tracker::is_unrecorded;
use crate::{Keeper, Original, Tracker};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct TurnInfo {
    pub number: u32,
    pub created_ms: i64,
    /// The text of the message that began it.
    pub message: String,
    pub changed_files: bool,
}

pub fn turns(entries: &[Entry]) -> Vec<TurnInfo> {
    let info = |(number, span): (u32, Range<usize>)| {
        let first = &entries[span.start];
        let changed_files = changes(&entries[span]).next().is_some();
        TurnInfo { number, created_ms: first.created_ms, message: message(first), changed_files }
    };
    (1..).zip(spans(entries)).map(info).collect()
}

/// What one turn's calls changed, or with `None` every turn's, without the user's edits between them.
pub fn diff(keeper: &dyn Keeper, entries: &[Entry], turn: Option<u32>) -> Result<String> {
    let span = if turn.is_some() { find(entries, turn)?.1 } else { 0..entries.len() };
    let snapshots: Vec<String> =
        changes(&entries[span.clone()]).map(|changed| changed.snapshot.clone()).collect();
    let mut diff = if snapshots.is_empty() { String::new() } else { keeper.diff(snapshots)? };
    if has_unrecorded(&entries[span]) {
        diff += "Some calls ran with no snapshot, so what they did to files is not shown.\n";
    }
    Ok(diff)
}

/// How each file that these entries' calls changed was at first. `None` if some call has no snapshot.
pub fn originals(tracker: &Tracker, entries: &[Entry]) -> Result<Option<BTreeMap<PathBuf, Original>>> {
    let snapshots: Vec<&str> = changes(entries).map(|changed| changed.snapshot.as_str()).collect();
    (!has_unrecorded(entries)).then(|| tracker.snapshots.originals(&snapshots)).transpose()
}

pub(crate) fn has_unrecorded(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| matches!(&entry.record, Record::Changed(changed) if is_unrecorded(changed)))
}

/// The number of `turn`, or of the last, and its entries up to where the next begins.
pub(crate) fn find(entries: &[Entry], turn: Option<u32>) -> Result<(u32, Range<usize>)> {
    let spans = spans(entries);
    let last = spans.len() as u32;
    let asked = turn.unwrap_or(last);
    match asked.checked_sub(1).and_then(|index| spans.get(index as usize)) {
        Some(span) => Ok((asked, span.clone())),
        None if last == 0 => Err(UndoError::NoTurns),
        None => Err(UndoError::NoSuchTurn { asked, last }),
    }
}

pub(crate) fn message(entry: &Entry) -> String {
    if let Record::User(message) = &entry.record { message.shown() } else { String::new() }
}

fn spans(entries: &[Entry]) -> Vec<Range<usize>> {
    let starts = turn_starts(entries);
    let ends = starts.iter().copied().skip(1).chain([entries.len()]);
    starts.iter().zip(ends).map(|(start, end)| *start..end).collect()
}

fn changes(entries: &[Entry]) -> impl Iterator<Item = &ChangedFiles> {
    entries
        .iter()
        .filter_map(|entry| if let Record::Changed(changed) = &entry.record { Some(changed) } else { None })
        .filter(|changed| !is_unrecorded(changed))
}
