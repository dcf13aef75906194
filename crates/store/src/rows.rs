//! The statements that write a conversation's rows, each within its caller's transaction.

use prill_protocol::{Entry, EntryId, Record, SessionInfo};
use rusqlite::{Connection, params};

const PREVIEW_CHARS: usize = 120;

/// The conversation's own row, once it has `entry`.
pub(crate) fn summarise(mut info: SessionInfo, entry: &Entry) -> SessionInfo {
    // Recovery happens when a conversation is merely looked at, which must not make it the latest.
    if matches!(entry.record, Record::User(_) | Record::Assistant(_)) {
        info.updated_ms = entry.created_ms;
    }
    match &entry.record {
        Record::User(message) if !message.is_automatic => {
            info.preview = prill_text::one_line(&message.shown(), PREVIEW_CHARS);
        }
        Record::Goal { goal: Some(goal) } if info.preview.is_empty() => {
            info.preview = prill_text::one_line(&goal.objective, PREVIEW_CHARS);
        }
        Record::Assistant(reply) => info.spend.add(reply),
        Record::Wasted { usage, cost_usd } | Record::Charged { usage, cost_usd } => {
            info.spend.charge(*usage, *cost_usd)
        }
        Record::Setup(setup) => info.model = Some(setup.model.to_string()),
        _ => {}
    }
    info
}

pub(crate) fn insert_session(
    connection: &Connection,
    info: &SessionInfo,
    parent: Option<&str>,
) -> rusqlite::Result<i64> {
    connection.query_row(
        "INSERT INTO sessions (uuid, project, cwd, created_ms, updated_ms, preview, spend, parent)
         VALUES (?1, ?2, ?3, ?4, ?4, '', '', ?5) RETURNING number",
        params![info.uuid, info.project, info.cwd, info.created_ms, parent],
        |row| row.get(0),
    )
}

/// With its sub-agents' conversations.
pub(crate) fn delete_session(connection: &Connection, number: i64) -> rusqlite::Result<()> {
    let query =
        "DELETE FROM sessions WHERE number = ?1 OR parent = (SELECT uuid FROM sessions WHERE number = ?1)";
    connection.execute(query, [number]).map(drop)
}

pub(crate) fn insert_entry(connection: &Connection, session: i64, entry: &Entry) -> rusqlite::Result<()> {
    let record = json(serde_json::to_string(&entry.record))?;
    let mut insert = connection.prepare_cached("INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5)")?;
    insert.execute(params![session, entry.id, entry.parent, entry.created_ms, record]).map(drop)
}

pub(crate) fn update_session(
    connection: &Connection,
    info: &SessionInfo,
    head: Option<EntryId>,
) -> rusqlite::Result<()> {
    let spend = json(serde_json::to_string(&info.spend))?;
    connection
        .prepare_cached("UPDATE sessions SET name = ?2, head = ?3, preview = ?4, model = ?5, spend = ?6 WHERE number = ?1")?
        .execute(params![info.number, info.name, head, info.preview, info.model, spend])?;
    // Apart, because setting it rewrites a page of the index even when it has not changed.
    connection
        .prepare_cached("UPDATE sessions SET updated_ms = ?2 WHERE number = ?1 AND updated_ms != ?2")?
        .execute([info.number, info.updated_ms])
        .map(drop)
}

pub(crate) fn delete_checkpoints(connection: &Connection, session: i64) -> rusqlite::Result<()> {
    connection.prepare_cached("DELETE FROM checkpoints WHERE session = ?1")?.execute([session]).map(drop)
}

fn json(encoded: serde_json::Result<String>) -> rusqlite::Result<String> {
    encoded.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}
