//! Saving a conversation that comes from elsewhere, a record at a time.
//!
//! As long as the records are those of an earlier import, nothing is written. Nothing shows until the end.

use jiff::Timestamp;
use prill_protocol::{Entry, EntryId, Record, SessionInfo};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use crate::lock::SessionLock;
use crate::rows::{delete_session, insert_entry, insert_session, summarise, update_session};
use crate::{SessionLog, Store, StoreError};

/// The parent of a conversation that is still being imported, which keeps it out of lists.
const UNFINISHED: &str = "import";
/// Other processes wait for the database while a batch is written.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Novelty {
    New,
    Unchanged,
    /// The source has changed, and the earlier import has followed it.
    Updated,
    /// Both the source and the earlier import have gone on, so this is a second conversation.
    Diverged,
}

pub struct Import {
    store: Store,
    source: String,
    info: SessionInfo,
    head: Option<EntryId>,
    last_id: EntryId,
    earlier: Option<Earlier>,
    /// From the first record that is new.
    writing: Option<(Novelty, SessionLock)>,
    batch: Vec<Entry>,
    batch_bytes: usize,
}

#[derive(Clone, Copy)]
struct Earlier {
    number: i64,
    source_head: EntryId,
}

impl Import {
    /// `source` names the conversation where it comes from.
    pub fn new(store: &Store, source: String, project: String, cwd: String) -> Result<Self, StoreError> {
        for crashed in store.select("parent = ?1", [UNFINISHED])? {
            if let Ok(_lock) = SessionLock::take(&store.path, crashed.number) {
                store.write(|connection| delete_session(connection, crashed.number))?;
            }
        }
        Ok(Self {
            store: store.clone(),
            source,
            info: SessionLog::new(project, cwd).info().clone(),
            head: None,
            last_id: 0,
            earlier: None,
            writing: None,
            batch: Vec::new(),
            batch_bytes: 0,
        })
    }

    pub fn push(&mut self, created_ms: i64, record: Record) -> Result<(), StoreError> {
        let json = serde_json::to_string(&record).unwrap_or_default();
        if self.head.is_none() {
            self.info.created_ms = created_ms;
            self.earlier = self.store.read(|connection| find_earlier(connection, &self.source, &json))?;
        }
        let known = self.find_known(&json)?;
        if known.is_none() {
            self.start_writing()?;
            self.last_id += 1;
        }
        let id = known.unwrap_or(self.last_id);
        let entry = Entry { id, parent: self.head.replace(id), created_ms, record };
        self.info = summarise(std::mem::take(&mut self.info), &entry);
        if known.is_none() {
            self.batch.push(entry);
            self.batch_bytes += json.len();
        }
        if self.batch_bytes < BATCH_BYTES { Ok(()) } else { self.write_batch() }
    }

    /// The conversation becomes the latest. A name that the user gave it stays.
    pub fn finish(mut self, name: Option<String>) -> Result<(SessionInfo, Novelty), StoreError> {
        let unchanged =
            self.earlier.filter(|earlier| self.writing.is_none() && self.head == Some(earlier.source_head));
        if unchanged.is_none() {
            self.start_writing()?;
            self.write_batch()?;
        }
        let number = unchanged.map_or(self.info.number, |earlier| earlier.number);
        let saved = |store: &Store| {
            store.select("number = ?1", [number])?.pop().ok_or(StoreError::NotFound(number.to_string()))
        };
        let info = SessionInfo { name: saved(&self.store)?.name.or(name), ..self.info.clone() };
        self.store.write(|connection| {
            if unchanged.is_none() {
                update_session(connection, &info, self.head)?;
            }
            let query = "UPDATE sessions SET parent = NULL, source = ?2, source_head = ?3, updated_ms = ?4 WHERE number = ?1";
            connection.execute(query, params![number, self.source, self.head, Timestamp::now().as_millisecond()])
        })?;
        Ok((saved(&self.store)?, self.writing.take().map_or(Novelty::Unchanged, |(novelty, _)| novelty)))
    }

    /// The earlier import's entry that is this record, in this place.
    fn find_known(&self, json: &str) -> Result<Option<EntryId>, StoreError> {
        let Some(earlier) = self.earlier.filter(|_| self.writing.is_none()) else { return Ok(None) };
        let query = "SELECT id FROM entries WHERE session = ?1 AND id > coalesce(?2, 0) AND parent IS ?2 AND record = ?3
                     ORDER BY id LIMIT 1";
        self.store.read(|connection| {
            let mut select = connection.prepare_cached(query)?;
            select.query_row(params![earlier.number, self.head, json], |row| row.get(0)).optional()
        })
    }

    fn start_writing(&mut self) -> Result<(), StoreError> {
        if self.writing.is_some() {
            return Ok(());
        }
        if let Some(Earlier { number, source_head }) = self.earlier
            && let Ok(lock) = SessionLock::take(&self.store.path, number)
        {
            let (head, last_id) = self.store.ends(number)?;
            if head == Some(source_head) {
                (self.info.number, self.last_id, self.writing) =
                    (number, last_id, Some((Novelty::Updated, lock)));
                return Ok(());
            }
        }
        let shared = "WITH RECURSIVE path (id) AS (
                          SELECT ?3 UNION ALL SELECT parent FROM entries JOIN path USING (id) WHERE session = ?2
                      )
                      INSERT INTO entries SELECT ?1, id, parent, created_ms, record FROM entries WHERE session = ?2 AND id IN path";
        let (number, lock) = self.store.write(|connection| {
            let number = insert_session(connection, &self.info, Some(UNFINISHED))?;
            connection
                .execute(shared, params![number, self.earlier.map(|earlier| earlier.number), self.head])?;
            Ok((number, SessionLock::take(&self.store.path, number)))
        })?;
        let novelty = if self.earlier.is_some() { Novelty::Diverged } else { Novelty::New };
        (self.info.number, self.last_id, self.writing) =
            (number, self.head.unwrap_or(0), Some((novelty, lock?)));
        Ok(())
    }

    fn write_batch(&mut self) -> Result<(), StoreError> {
        let batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        self.store.write(|connection| {
            batch.iter().try_for_each(|entry| insert_entry(connection, self.info.number, entry))
        })
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        if matches!(self.writing, Some((Novelty::New | Novelty::Diverged, _))) {
            // If this fails too, the next import clears it away.
            let _ = self.store.write(|connection| delete_session(connection, self.info.number));
        }
    }
}

/// Two files that share an id but start differently are two conversations.
fn find_earlier(connection: &Connection, source: &str, first: &str) -> rusqlite::Result<Option<Earlier>> {
    let query = "SELECT number, source_head FROM sessions JOIN entries ON session = number AND id = 1
                 WHERE source = ?1 AND record = ?2 ORDER BY number DESC LIMIT 1";
    connection
        .query_row(query, [source, first], |row| {
            Ok(Earlier { number: row.get(0)?, source_head: row.get(1)? })
        })
        .optional()
}
