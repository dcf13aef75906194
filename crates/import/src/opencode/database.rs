//! Reads the tables of conversations and no others: the same database holds accounts.

use std::cmp::Reverse;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags, Row};
use serde_json::{Value, json};

use super::messages::Reader;
use crate::ImportError;
use crate::content::text;
use crate::lines::parse;

const MAGIC: &[u8; 16] = b"SQLite format 3\0";
const VERSION_2: &str = "session_v2";

pub(super) struct Database {
    connection: Connection,
    path: PathBuf,
}

impl Database {
    /// `None` if the file is not a database.
    pub(super) fn open(path: &Path) -> Result<Option<Self>, ImportError> {
        let mut start = [0; MAGIC.len()];
        let mut file = File::open(path).map_err(|error| ImportError::unreadable(path, error))?;
        if file.read_exact(&mut start).is_err() || start != *MAGIC {
            return Ok(None);
        }
        let path = path.canonicalize().map_err(|error| ImportError::unreadable(path, error))?;
        let has = |suffix: &str| {
            let mut name = path.as_os_str().to_owned();
            name.push(suffix);
            Path::new(&name).exists()
        };
        // Even a read-only connection would make a write-ahead log and write to its index.
        let manner = match (has("-wal") || has("-journal"), has("-shm")) {
            (false, _) => "immutable=1",
            (true, true) => "readonly_shm=1",
            (true, false) => "mode=ro",
        };
        let uri = format!("file:{}?{manner}", percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC));
        let connection =
            Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI);
        Ok(Some(Self {
            connection: connection.map_err(|error| ImportError::unreadable(&path, error))?,
            path,
        }))
    }

    /// In the form that the files have, the latest first.
    pub(super) fn sessions(&self) -> Result<Vec<Value>, ImportError> {
        let mut sessions = Vec::new();
        for table in [VERSION_2, "session"] {
            let session = |row: &Row| {
                let cell = |name| row.get::<_, String>(name).ok();
                Ok(json!({
                    "table": table,
                    "id": cell("id"),
                    "parentID": cell("parent_id"),
                    "directory": cell("directory"),
                    "title": cell("title"),
                    "revert": cell("revert").and_then(|revert| parse(revert.as_bytes())),
                    "time": { "updated": row.get::<_, i64>("time_updated").ok() },
                }))
            };
            if self.has(table)? {
                sessions.extend(self.rows(&format!("SELECT * FROM {table} WHERE ?1 = ''"), "", session)?);
            }
        }
        sessions.sort_by_key(|session| Reverse(session["time"]["updated"].as_i64()));
        Ok(sessions)
    }

    pub(super) fn each_message(&self, session: &Value, reader: &mut Reader) -> Result<(), ImportError> {
        let (listing, message, parts) = if session["table"] == VERSION_2 {
            (
                "SELECT id, type FROM session_message WHERE session_id = ?1 ORDER BY seq",
                "SELECT data FROM session_message WHERE id = ?1",
                self.has("session_part")?
                    .then_some("SELECT data FROM session_part WHERE message_id = ?1 ORDER BY ordinal"),
            )
        } else {
            (
                "SELECT id, NULL FROM message WHERE session_id = ?1 ORDER BY time_created, id",
                "SELECT data FROM message WHERE id = ?1",
                Some("SELECT data FROM part WHERE message_id = ?1 ORDER BY id"),
            )
        };
        let data = |row: &Row| Ok(row.get_ref(0)?.as_bytes().ok().and_then(parse));
        let listed: Vec<(String, Option<String>)> =
            self.rows(listing, text(&session["id"]), |row| row.try_into())?;
        for (id, kind) in listed {
            let mut message = self.rows(message, &id, data)?.pop().flatten();
            if let (Some(message), Some(kind)) = (&mut message, kind) {
                message["type"] = kind.into();
                let files = message.get_mut("files").and_then(Value::as_array_mut);
                files.into_iter().flatten().for_each(|file| self.fill_in(file));
            }
            let parts = parts.map(|query| self.rows(query, &id, data)).transpose()?;
            reader.take(&id, message.as_ref(), parts.into_iter().flatten())?;
        }
        Ok(())
    }

    /// An attachment may only name its bytes.
    fn fill_in(&self, file: &mut Value) {
        let Some(hash) = text(&file["uri"]).strip_prefix("media:") else { return };
        let bytes = self.rows("SELECT data FROM blob WHERE hash = ?1", hash, |row| row.get::<_, Vec<u8>>(0));
        if let Some(bytes) = bytes.unwrap_or_default().pop() {
            file["data"] = STANDARD.encode(bytes).into();
        }
    }

    fn has(&self, table: &str) -> Result<bool, ImportError> {
        Ok(!self
            .rows("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?1", table, |_| Ok(()))?
            .is_empty())
    }

    fn rows<T>(
        &self,
        query: &str,
        key: &str,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, ImportError> {
        let rows = self
            .connection
            .prepare_cached(query)
            .and_then(|mut select| select.query_map([key], read)?.collect());
        rows.map_err(|error| ImportError::unreadable(&self.path, error))
    }
}
