//! Reading a saved conversation's entries.

use prill_protocol::{Entry, EntryId};
use rusqlite::{OptionalExtension, Row, params};

use crate::{Store, StoreError};

/// The ids that lead to the head of conversation `?1`, back to the first that is not above `?2`.
const PATH: &str = "WITH RECURSIVE path (id) AS (
                        SELECT head FROM sessions WHERE number = ?1
                        UNION ALL SELECT parent FROM entries JOIN path USING (id) WHERE session = ?1 AND id > ?2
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
        let query = format!("{PATH} {ENTRIES} AND id IN (SELECT id FROM path WHERE id > ?2) ORDER BY id");
        self.read(|connection| {
            let mut select = connection.prepare(&query)?;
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

fn read_entry(session: i64, row: &Row) -> rusqlite::Result<Result<Entry, StoreError>> {
    let (id, parent, created_ms): (EntryId, _, _) = (row.get(0)?, row.get(1)?, row.get(2)?);
    Ok(match serde_json::from_str(row.get_ref(3)?.as_str()?) {
        Ok(record) => Ok(Entry { id, parent, created_ms, record }),
        Err(error) => Err(StoreError::Unreadable { session, entry: id, cause: error.to_string() }),
    })
}
