//! Reading a saved conversation's entries.

use prill_protocol::{Entry, EntryId};
use rusqlite::{OptionalExtension, Row, params};

use crate::{Store, StoreError};

/// The ids that lead to the head of conversation `?1`, back to the first that is not above `?2`.
/// As a join, SQLite would take `id > ?2` for a range to scan at every step.
const PATH: &str = "WITH RECURSIVE path (id) AS (
                        SELECT head FROM sessions WHERE number = ?1
                        UNION ALL SELECT (SELECT parent FROM entries WHERE session = ?1 AND id = path.id)
                        FROM path WHERE id > ?2
                    )";
const ENTRIES: &str = "SELECT id, parent, created_ms, record FROM entries WHERE session = ?1";

impl Store {
    /// The path from the first entry to the head.
    pub fn entries(&self, number: i64) -> Result<Vec<Entry>, StoreError> {
        let mut entries = Vec::new();
        self.visit(number, 0, |entry| entries.push(entry)).map(|()| entries)
    }

    /// The part of that path after the entry `after`, one at a time. `see` must not use the store.
    pub(crate) fn visit(
        &self,
        number: i64,
        after: EntryId,
        mut see: impl FnMut(Entry),
    ) -> Result<(), StoreError> {
        self.read(|connection| {
            let mut select = connection.prepare(&along_path())?;
            select.query_map([number, after], |row| Ok(read_entry(number, row)?.map(&mut see)))?.collect()
        })?
    }

    /// Every entry in the order of writing, whichever branch it is on.
    pub fn all_entries(&self, number: i64) -> Result<Vec<Entry>, StoreError> {
        let query = format!("{ENTRIES} ORDER BY id");
        self.read(|connection| {
            connection.prepare(&query)?.query_map([number], |row| read_entry(number, row))?.collect()
        })?
    }

    pub(crate) fn entry(&self, number: i64, id: EntryId) -> Result<Entry, StoreError> {
        let query = format!("{ENTRIES} AND id = ?2");
        self.read(|it| it.prepare_cached(&query)?.query_row([number, id], |row| read_entry(number, row)))?
    }

    /// The conversation's head, and the id of its newest entry.
    pub(crate) fn ends(&self, number: i64) -> Result<(Option<EntryId>, EntryId), StoreError> {
        let query = "SELECT head, (SELECT coalesce(max(id), 0) FROM entries WHERE session = ?1)
                     FROM sessions WHERE number = ?1";
        self.read(|connection| connection.query_row(query, [number], |row| row.try_into()))
    }

    /// The entry that the bookmark is at, and its state, unless the head has left that entry's branch.
    pub(crate) fn bookmark(
        &self,
        number: i64,
        format: &str,
    ) -> Result<Option<(EntryId, String)>, StoreError> {
        self.read(|connection| {
            let query = "SELECT entry, state FROM bookmarks WHERE session = ?1 AND format = ?2";
            let found: Option<(EntryId, String)> =
                connection.query_row(query, params![number, format], |row| row.try_into()).optional()?;
            let Some((entry, state)) = found else { return Ok(None) };
            let query = format!("{PATH} SELECT count(*) FROM path WHERE id = ?2");
            let is_on_path: bool = connection.query_row(&query, [number, entry], |row| row.get(0))?;
            Ok(is_on_path.then_some((entry, state)))
        })
    }
}

fn along_path() -> String {
    format!("{PATH} {ENTRIES} AND id IN (SELECT id FROM path WHERE id > ?2) ORDER BY id")
}

fn read_entry(session: i64, row: &Row) -> rusqlite::Result<Result<Entry, StoreError>> {
    let (id, parent, created_ms): (EntryId, _, _) = (row.get(0)?, row.get(1)?, row.get(2)?);
    Ok(match serde_json::from_str(row.get_ref(3)?.as_str()?) {
        Ok(record) => Ok(Entry { id, parent, created_ms, record }),
        Err(error) => Err(StoreError::Unreadable { session, entry: id, cause: error.to_string() }),
    })
}

#[cfg(test)]
mod tests {
    use prill_protocol::{Record, UserMessage};
    use rusqlite::StatementStatus;

    use super::*;
    use crate::{Journal, SessionLog};

    #[test]
    fn reading_a_path_takes_the_same_steps_for_each_entry_that_is_wanted() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("prill.db"), Journal::WriteAhead).unwrap();
        let mut log = SessionLog::new("/p".into(), "/p".into());
        for _ in 0..1000 {
            log.append(Record::User(UserMessage::default())).unwrap();
        }
        log.save(&store).unwrap();
        for wanted in [10, 1000] {
            let counts = store.read(|connection| {
                let mut select = connection.prepare(&along_path())?;
                let rows = select.query_map([1, 1000 - wanted], |_| Ok(()))?.count();
                Ok((rows, select.get_status(StatementStatus::VmStep)))
            });
            let (rows, steps) = counts.unwrap();
            assert!(rows == wanted as usize && steps < 100 * wanted, "{steps} steps for {rows} rows");
        }
    }
}
