//! Finding, reading and deleting conversations.

use prill_protocol::{Entry, EntryId, SessionInfo};
use rusqlite::{Params, Row, params};

use crate::lock::SessionLock;
use crate::log::delete_session;
use crate::{Store, StoreError};

impl Store {
    /// The most recently used first. With no `project`, those of every project.
    pub fn list(&self, project: Option<&str>, limit: Option<u32>) -> Result<Vec<SessionInfo>, StoreError> {
        let filter = if project.is_some() { "project = ?1" } else { "?1 IS NULL" };
        let condition = format!("{filter} AND parent IS NULL ORDER BY updated_ms DESC, number DESC LIMIT ?2");
        self.select(&condition, params![project, limit.map_or(-1, i64::from)])
    }

    /// `selector` is a number, a UUID or its start, or `latest`; only the last is limited to `project`.
    pub fn find(&self, selector: &str, project: Option<&str>) -> Result<SessionInfo, StoreError> {
        let selector = selector.trim().to_lowercase();
        if selector == "latest" {
            return self.list(project, Some(1))?.pop().ok_or(StoreError::NoLatest);
        }
        if let Some(number) = selector.parse::<i64>().ok().filter(|_| !selector.starts_with('0')) {
            // `delete 4` must never hit a UUID that starts with 4 once conversation 4 is gone.
            if number <= self.highest_number()? || selector.len() < 4 {
                return self.select("number = ?1", [number])?.pop().ok_or(StoreError::NotFound(selector));
            }
        }
        let mut found = self.select("?1 != '' AND uuid >= ?1 AND uuid < ?1 || '~' LIMIT 2", [&selector])?;
        match (found.pop(), found.is_empty()) {
            (Some(only), true) => Ok(only),
            (Some(_), false) => Err(StoreError::Ambiguous(selector)),
            (None, _) => Err(StoreError::NotFound(selector)),
        }
    }

    /// The path from the first entry to the head.
    pub fn entries(&self, number: i64) -> Result<Vec<Entry>, StoreError> {
        let mut entries = Vec::new();
        self.visit(number, |entry| entries.push(entry)).map(|()| entries)
    }

    /// The same, one at a time. `see` must not use the store.
    pub(crate) fn visit(&self, number: i64, mut see: impl FnMut(Entry)) -> Result<(), StoreError> {
        let query = "WITH RECURSIVE path (id) AS (
                         SELECT head FROM sessions WHERE number = ?1
                         UNION ALL SELECT parent FROM entries JOIN path USING (id) WHERE session = ?1
                     )
                     SELECT id, parent, created_ms, record FROM entries WHERE session = ?1 AND id IN path ORDER BY id";
        self.read(|connection| {
            let mut select = connection.prepare(query)?;
            select.query_map([number], |row| Ok(read_entry(number, row)?.map(&mut see)))?.collect()
        })?
    }

    /// Every entry in the order of writing, whichever branch it is on.
    pub fn all_entries(&self, number: i64) -> Result<Vec<Entry>, StoreError> {
        let query = "SELECT id, parent, created_ms, record FROM entries WHERE session = ?1 ORDER BY id";
        self.read(|connection| {
            connection.prepare(query)?.query_map([number], |row| read_entry(number, row))?.collect()
        })?
    }

    pub fn delete(&self, number: i64) -> Result<(), StoreError> {
        let _lock = SessionLock::take(&self.path, number)?;
        // People delete a conversation to be rid of what it holds, so its pages are overwritten.
        self.read(|connection| connection.execute_batch("PRAGMA secure_delete = ON"))?;
        self.write(|connection| delete_session(connection, number))?;
        // The conversation is gone either way, and a later checkpoint does the same.
        let _ = self.empty_write_ahead_log();
        Ok(())
    }

    /// The conversation's head, and the id of its newest entry.
    pub(crate) fn ends(&self, number: i64) -> Result<(Option<EntryId>, EntryId), StoreError> {
        let query = "SELECT head, (SELECT coalesce(max(id), 0) FROM entries WHERE session = ?1)
                     FROM sessions WHERE number = ?1";
        self.read(|connection| connection.query_row(query, [number], |row| row.try_into()))
    }

    fn highest_number(&self) -> Result<i64, StoreError> {
        let query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'sessions'";
        self.read(|connection| connection.query_row(query, [], |row| row.get(0)))
    }

    pub(crate) fn select(
        &self,
        condition: &str,
        values: impl Params,
    ) -> Result<Vec<SessionInfo>, StoreError> {
        let query = format!(
            "SELECT number, uuid, name, project, cwd, created_ms, updated_ms, preview, model, spend
             FROM sessions WHERE {condition}"
        );
        self.read(|connection| connection.prepare(&query)?.query_map(values, read_info)?.collect())
    }
}

fn read_info(row: &Row) -> rusqlite::Result<SessionInfo> {
    Ok(SessionInfo {
        number: row.get("number")?,
        uuid: row.get("uuid")?,
        name: row.get("name")?,
        project: row.get("project")?,
        cwd: row.get("cwd")?,
        created_ms: row.get("created_ms")?,
        updated_ms: row.get("updated_ms")?,
        preview: row.get("preview")?,
        model: row.get("model")?,
        spend: serde_json::from_str(row.get_ref("spend")?.as_str()?).unwrap_or_default(),
    })
}

fn read_entry(session: i64, row: &Row) -> rusqlite::Result<Result<Entry, StoreError>> {
    let (id, parent, created_ms): (EntryId, _, _) =
        (row.get("id")?, row.get("parent")?, row.get("created_ms")?);
    Ok(match serde_json::from_str(row.get_ref("record")?.as_str()?) {
        Ok(record) => Ok(Entry { id, parent, created_ms, record }),
        Err(error) => Err(StoreError::Unreadable { session, entry: id, cause: error.to_string() }),
    })
}
