//! Finding and deleting conversations.

use prill_protocol::SessionInfo;
use rusqlite::{Params, Row};

use crate::lock::SessionLock;
use crate::rows::delete_session;
use crate::{Store, StoreError};

const COLUMNS: &str = "number, uuid, name, project, cwd, created_ms, updated_ms, preview, model, spend";
/// As many as a list shows of a UUID. Fewer digits are a conversation's number, or a slip in one.
const DIGITS_OF_A_UUID: usize = 8;

impl Store {
    /// The most recently used first. With no `project`, those of every project.
    pub fn list(&self, project: Option<&str>, limit: Option<u32>) -> Result<Vec<SessionInfo>, StoreError> {
        self.search(project, "", limit)
    }

    /// The same, of those that have each of `words` in their name or their preview, in any case.
    pub fn search(
        &self,
        project: Option<&str>,
        words: &str,
        limit: Option<u32>,
    ) -> Result<Vec<SessionInfo>, StoreError> {
        let words = words.to_lowercase();
        let if_wanted = |row: &Row| -> rusqlite::Result<Option<SessionInfo>> {
            let name = row.get_ref("name")?.as_str_or_null()?.unwrap_or_default();
            let text = format!("{name} {}", row.get_ref("preview")?.as_str()?).to_lowercase();
            words.split_whitespace().all(|word| text.contains(word)).then(|| read_info(row)).transpose()
        };
        self.read(|connection| {
            let mut select = connection.prepare(&latest_first(project))?;
            let found = select.query_map([project], if_wanted)?.filter_map(Result::transpose);
            found.take(limit.map_or(usize::MAX, |limit| limit as usize)).collect()
        })
    }

    /// `selector` is a number, a UUID or its start, or `latest`; only the last is limited to `project`.
    pub fn find(&self, selector: &str, project: Option<&str>) -> Result<SessionInfo, StoreError> {
        let selector = selector.trim().to_lowercase();
        if selector == "latest" {
            return self.list(project, Some(1))?.pop().ok_or(StoreError::NoLatest);
        }
        let is_number = selector.len() < DIGITS_OF_A_UUID && !selector.starts_with('0');
        if let Some(number) = selector.parse::<i64>().ok().filter(|_| is_number) {
            return self.select("number = ?1", [number])?.pop().ok_or(StoreError::NotFound(selector));
        }
        let mut found = self.select("?1 != '' AND uuid >= ?1 AND uuid < ?1 || '~' LIMIT 2", [&selector])?;
        match (found.pop(), found.is_empty()) {
            (Some(only), true) => Ok(only),
            (Some(_), false) => Err(StoreError::Ambiguous(selector)),
            (None, _) => Err(StoreError::NotFound(selector)),
        }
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

    pub(crate) fn select(
        &self,
        condition: &str,
        values: impl Params,
    ) -> Result<Vec<SessionInfo>, StoreError> {
        let query = format!("SELECT {COLUMNS} FROM sessions WHERE {condition}");
        self.read(|connection| connection.prepare(&query)?.query_map(values, read_info)?.collect())
    }
}

/// An index has this order, so no more rows are read than are taken.
fn latest_first(project: Option<&str>) -> String {
    let filter = if project.is_some() { "project = ?1" } else { "?1 IS NULL" };
    format!(
        "SELECT {COLUMNS} FROM sessions WHERE {filter} AND parent IS NULL ORDER BY updated_ms DESC, number DESC"
    )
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Journal;

    #[test]
    fn a_list_walks_an_index_and_sorts_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("prill.db"), Journal::WriteAhead).unwrap();
        for (project, index) in [(Some("/p"), "sessions_by_project"), (None, "sessions_by_time")] {
            let query = format!("EXPLAIN QUERY PLAN {}", latest_first(project));
            let plan: Vec<String> = store
                .read(|it| it.prepare(&query)?.query_map([project], |row| row.get(3))?.collect())
                .unwrap();
            assert!(matches!(&plan[..], [only] if only.contains(index)), "{plan:?}");
        }
    }
}
