use std::fs;
use std::path::Path;

use prill_import::Harness::OpenCode;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::rig::{Folder, Log};

const SHOWN: [&str; 9] = [
    "user: one",
    "reply: (hm) bash{}",
    "error: denied",
    "reply: 1",
    "Completed",
    "summary: Counted.",
    "user: two",
    "reply: 2",
    "Completed",
];

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn messages() -> Vec<(Value, Vec<Value>)> {
    let (user, assistant) = (json!({"role": "user", "summary": {"diffs": []}}), json!({"role": "assistant"}));
    let tool = json!({"type": "tool", "callID": "c", "tool": "bash", "state": {"status": "error", "input": {}, "error": "denied"}});
    let file = json!({"type": "text", "text": "a file's text", "synthetic": true});
    vec![
        (user.clone(), vec![text("one"), file]),
        (
            assistant.clone(),
            vec![json!({"type": "reasoning", "text": "hm"}), tool, json!({"type": "step-start"}), text("1")],
        ),
        (user.clone(), vec![json!({"type": "compaction"})]),
        (json!({"role": "assistant", "summary": true}), vec![text("Counted.")]),
        (user.clone(), vec![text("two")]),
        (assistant, vec![text("2")]),
        (user, vec![text("undone")]),
    ]
}

fn session() -> Value {
    json!({"id": "ses_1", "title": "Counting", "time": {"updated": 1}, "revert": {"messageID": "msg_6"}})
}

fn write_files(folder: &Folder) {
    folder.write("storage/session/project/ses_1.json", session().to_string());
    for (index, (message, parts)) in messages().into_iter().enumerate() {
        folder.write(&format!("storage/message/ses_1/msg_{index}.json"), message.to_string());
        for (place, part) in parts.iter().enumerate() {
            folder.write(&format!("storage/part/msg_{index}/prt_{place}.json"), part.to_string());
        }
    }
}

fn version_1(path: &Path) -> Connection {
    let database = Connection::open(path).unwrap();
    let schema = r#"PRAGMA journal_mode = WAL;
        CREATE TABLE session (id, parent_id, directory, title, revert, time_updated);
        CREATE TABLE message (id, session_id, time_created, data);
        CREATE TABLE part (id, message_id, data);
        INSERT INTO session VALUES ('ses_1', NULL, '/p', 'Counting', '{"messageID": "msg_6"}', 2), ('ses_child', 'ses_1', '/p', '', NULL, 9)"#;
    database.execute_batch(schema).unwrap();
    for (index, (message, parts)) in messages().into_iter().enumerate().rev() {
        let id = format!("msg_{index}");
        database
            .execute("INSERT INTO message VALUES (?1, 'ses_1', 0, ?2)", [&id, &message.to_string()])
            .unwrap();
        for (place, part) in (0..).zip(parts) {
            database
                .execute("INSERT INTO part VALUES (?1, ?2, ?3)", params![place, id, part.to_string()])
                .unwrap();
        }
    }
    database
}

fn contents(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let file =
        |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().flatten().map(file).collect();
    files.sort();
    files
}

#[test]
fn files_and_an_export_read_alike() {
    let folder = Folder::default();
    write_files(&folder);
    assert_eq!(Log::of(OpenCode, folder.0.path()).unwrap().shown(), SHOWN);

    let exported = messages().into_iter().enumerate().map(|(index, (mut info, parts))| {
        info["id"] = format!("msg_{index}").into();
        json!({"info": info, "parts": parts})
    });
    let export = json!({"info": session(), "messages": Value::from_iter(exported)});
    assert_eq!(Log::of(OpenCode, &folder.write("export.json", export.to_string())).unwrap().shown(), SHOWN);
}

#[test]
fn a_database_is_only_read_whether_or_not_it_has_a_write_ahead_log() {
    let (live, left) = (Folder::default(), Folder::default());
    let database = version_1(&live.0.path().join("open?code#.db"));
    for (name, bytes) in contents(live.0.path()) {
        left.write(&name, bytes);
    }
    drop(database);
    for (folder, files) in [(left.0.path(), 3), (live.0.path(), 1)] {
        let before = contents(folder);
        assert_eq!(Log::of(OpenCode, folder).unwrap().shown(), SHOWN);
        assert!(before.len() == files && contents(folder) == before);
    }
}

#[test]
fn the_newest_generation_wins() {
    let folder = Folder::default();
    write_files(&folder);
    let database = version_1(&folder.0.path().join("opencode.db"));
    let schema = "CREATE TABLE session_v2 (id, parent_id, directory, title, time_updated);
        CREATE TABLE session_message (id, session_id, type, seq, data);
        CREATE TABLE blob (hash, data);
        INSERT INTO blob VALUES ('ab', CAST('picture' AS BLOB));
        INSERT INTO session_v2 VALUES ('ses_1', NULL, '/p', NULL, 3)";
    database.execute_batch(schema).unwrap();
    let tool = json!({"type": "tool", "id": "c", "name": "shell", "state": {"status": "completed", "input": {}, "content": [text("a.rs")]}});
    let rows = [
        ("user", json!({"text": "see", "files": [{"mime": "image/png", "uri": "media:ab"}]})),
        ("assistant", json!({"content": [tool]})),
        ("assistant", json!({"content": [text("1")]})),
        ("idle", json!({})),
        ("compaction", json!({"status": "failed", "summary": "Half"})),
        ("shell", json!({"command": "pwd", "output": {"output": "/p"}, "exit": 0})),
        ("hologram", json!({})),
    ];
    for (seq, (kind, data)) in (0..).zip(rows) {
        let values = params![format!("msg_{seq}"), kind, seq, data.to_string()];
        database.execute("INSERT INTO session_message VALUES (?1, 'ses_1', ?2, ?3, ?4)", values).unwrap();
    }
    drop(database);

    let log = Log::of(OpenCode, folder.0.path()).unwrap();
    assert_eq!(
        log.shown(),
        ["user: see +picture", "reply: shell{}", "result: a.rs", "reply: 1", "Completed", "ran: pwd > /p"]
    );
    assert_eq!(log.report.skipped, ["message msg_6: skipped a record of the unknown type `hologram`"]);
}
