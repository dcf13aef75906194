#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use prill_protocol::{AssistantMessage, Block, Partial, Record, ToolCall, ToolResult, Usage, UserMessage};
use prill_store::{Journal, SessionLog, Store, StoreError, export};
use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("home/prill.db");
    (folder, path)
}

fn user(text: &str) -> Record {
    Record::User(UserMessage::from_text(text))
}

fn saved(store: &Store, project: &str, text: &str) -> SessionLog {
    let mut log = SessionLog::new(project.to_owned(), project.to_owned());
    log.append(user(text)).unwrap();
    log.save(store).unwrap();
    log
}

#[test]
fn entries_from_before_and_after_saving_read_back_whole() {
    let (_folder, path) = scratch();
    let store = Store::open(&path, Journal::WriteAhead).unwrap();
    let mut log = SessionLog::new("/p".into(), "/p/sub".into());
    log.rename("named".into()).unwrap();
    let first = log.append(user("nul \0 and 語\nsecond line")).unwrap();
    log.save(&store).unwrap();
    let usage = Usage { input_tokens: 9, output_tokens: 2, ..Usage::default() };
    let second = log.append(Record::Assistant(AssistantMessage { usage, ..Default::default() })).unwrap();
    let info = log.info().clone();
    drop((log, store));

    let store = Store::open(&path, Journal::WriteAhead).unwrap();
    assert_eq!(store.entries(1).unwrap(), [first, second]);
    assert_eq!((info.preview.as_str(), info.spend.usage), ("nul \0 and 語 second line", usage));
    assert_eq!(store.list(None, None).unwrap(), [info]);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_entry_cannot_be_changed() {
    let (_folder, path) = scratch();
    saved(&Store::open(&path, Journal::WriteAhead).unwrap(), "/p", "hello");
    let error = Connection::open(&path).unwrap().execute("UPDATE entries SET record = '{}'", []).unwrap_err();
    assert_eq!(error.to_string(), "the log is append-only");
}

#[test]
fn checkpoints_last_until_the_next_entry() {
    let (_folder, path) = scratch();
    let store = Store::open(&path, Journal::WriteAhead).unwrap();
    let log = saved(&store, "/p", "hello");
    for text in ["one ", "two"] {
        log.checkpoint(&Partial { text: text.into(), ..Default::default() }).unwrap();
    }
    drop(log);
    let mut log = SessionLog::resume(&store, 1).unwrap();
    assert_eq!(log.checkpointed().unwrap(), Partial { text: "one two".into(), ..Default::default() });
    assert_eq!(log.append(user("more")).unwrap().parent, Some(1));
    assert_eq!(log.checkpointed().unwrap(), Partial::default());
}

#[test]
fn selectors_find_one_conversation_or_none() {
    let (_folder, path) = scratch();
    let store = Store::open(&path, Journal::WriteAhead).unwrap();
    for project in ["/a", "/a", "/b"] {
        saved(&store, project, "hello");
    }
    let uuids =
        "UPDATE sessions SET uuid = CASE number WHEN 1 THEN '22222222-a' WHEN 2 THEN 'ab-1' ELSE 'ab-2' END";
    Connection::open(&path).unwrap().execute(uuids, []).unwrap();
    let find = |selector, project| store.find(selector, project).map(|found| found.number);

    assert_eq!((find("latest", Some("/a")).unwrap(), find("latest", None).unwrap()), (2, 3));
    assert_eq!((find("AB-2", Some("/a")).unwrap(), find("22222222", None).unwrap()), (3, 1));
    assert!(matches!(find("ab", None), Err(StoreError::Ambiguous(_))));
    assert!(matches!(find("latest", Some("/c")), Err(StoreError::NoLatest)));
    store.delete(2).unwrap();
    for gone in ["2", "22", "2222", "", "%"] {
        assert!(matches!(find(gone, None), Err(StoreError::NotFound(_))), "{gone:?}");
    }
    assert_eq!(store.entries(2).unwrap(), []);
}

#[test]
fn a_conversation_has_one_writer() {
    let (_folder, path) = scratch();
    let store = Store::open(&path, Journal::WriteAhead).unwrap();
    let log = saved(&store, "/p", "hello");
    assert!(matches!(SessionLog::resume(&store, 1), Err(StoreError::InUse(1))));
    assert!(matches!(store.delete(1), Err(StoreError::InUse(1))));
    drop(log);
    SessionLog::resume(&store, 1).unwrap();
}

#[test]
fn a_deleted_conversation_leaves_no_text_in_the_file() {
    let (_folder, path) = scratch();
    let still_open = Store::open(&path, Journal::WriteAhead).unwrap();
    saved(&still_open, "/p", &"pasted-by-mistake ".repeat(900));
    Store::open(&path, Journal::WriteAhead).unwrap().delete(1).unwrap();
    for suffix in ["", "-wal"] {
        let bytes = fs::read(format!("{}{suffix}", path.display())).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("pasted-by-mistake"), "{suffix}");
    }
}

#[test]
fn a_network_mount_gets_no_write_ahead_log() {
    let (_folder, path) = scratch();
    drop(Store::open(&path, Journal::WriteAhead).unwrap());
    let _log = saved(&Store::open(&path, Journal::Rollback).unwrap(), "/p", "hello");
    let mode: String =
        Connection::open(&path).unwrap().query_row("PRAGMA journal_mode", [], |row| row.get(0)).unwrap();
    assert_eq!(mode, "delete");
}

#[test]
fn damaged_foreign_and_newer_files_are_refused_untouched() {
    let (folder, newer) = scratch();
    saved(&Store::open(&newer, Journal::Rollback).unwrap(), "/p", "hello");
    let [text, truncated, foreign] = ["text", "truncated", "foreign"].map(|name| folder.path().join(name));
    fs::write(&text, "not a database, but the user's own notes").unwrap();
    fs::write(&truncated, &fs::read(&newer).unwrap()[..5000]).unwrap();
    Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE theirs (x)").unwrap();
    Connection::open(&newer).unwrap().execute_batch("PRAGMA user_version = 999").unwrap();

    for (path, cause) in
        [(text, "damaged"), (truncated, "damaged"), (foreign, "not a prill"), (newer, "a newer prill")]
    {
        let before = fs::read(&path).unwrap();
        let error = Store::open(&path, Journal::WriteAhead).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}

#[test]
fn exports_keep_results_with_their_calls_and_text_inside_its_fence() {
    let mut log = SessionLog::new("/p".into(), "/p".into());
    let call = ToolCall {
        id: "c1".into(),
        name: "read_file".into(),
        arguments: r#"{"path":"a"}"#.into(),
        ..Default::default()
    };
    let result = ToolResult {
        call_id: "c1".into(),
        name: "read_file".into(),
        text: "```\n# x".into(),
        ..Default::default()
    };
    let reply = AssistantMessage { blocks: vec![Block::Call(call)], ..Default::default() };
    let entries = [user("look"), Record::Assistant(reply), Record::ToolResult(result)]
        .map(|record| log.append(record).unwrap());

    assert!(
        export::markdown(log.info(), &entries)
            .ends_with("**Result: read_file**\n\n````text\n```\n# x\n````\n")
    );
    let step = &export::atif(log.info(), &entries)["steps"][1];
    assert_eq!(step["step_id"], 2);
    assert_eq!(
        step["tool_calls"],
        json!([{"tool_call_id": "c1", "function_name": "read_file", "arguments": {"path": "a"}}])
    );
    assert_eq!(step["observation"], json!({"results": [{"source_call_id": "c1", "content": "```\n# x"}]}));
}

#[test]
fn the_markdown_export_numbers_turns_but_not_steering() {
    let mut log = SessionLog::new("/p".into(), "/p".into());
    let end = Record::TurnEnd { status: prill_protocol::TurnStatus::Completed, reason: None };
    let entries = [user("a"), user("b"), end, user("c")].map(|record| log.append(record).unwrap());
    let markdown = export::markdown(log.info(), &entries);
    let headings: Vec<_> = markdown.lines().filter(|line| line.starts_with("## ")).collect();
    assert_eq!(headings, ["## User (turn 1)", "## User", "## User (turn 2)"]);
}

#[test]
fn a_branch_moves_the_head_and_loses_no_entry() {
    let (_folder, path) = scratch();
    let store = Store::open(&path, Journal::WriteAhead).unwrap();
    let mut log = saved(&store, "/p", "one");
    log.append(user("two")).unwrap();
    log.branch(Some(1), vec![user("three"), user("four")]).unwrap();
    let ids = |entries: Vec<prill_protocol::Entry>| entries.iter().map(|entry| entry.id).collect::<Vec<_>>();
    assert_eq!(ids(store.entries(1).unwrap()), [1, 3, 4]);
    assert_eq!(ids(store.all_entries(1).unwrap()), [1, 2, 3, 4]);
    assert_eq!(store.list(None, None).unwrap(), [log.info().clone()]);
}

#[test]
fn a_search_wants_every_word_in_the_name_or_the_preview() {
    let (_folder, path) = scratch();
    let store = Store::open(&path, Journal::WriteAhead).unwrap();
    saved(&store, "/a", "Mend the PARSER").rename("Élan".into()).unwrap();
    saved(&store, "/a", "100% of the lexer");
    saved(&store, "/b", "parser again");
    let found = |project, words, limit| {
        Vec::from_iter(store.search(project, words, limit).unwrap().iter().map(|found| found.number))
    };
    assert_eq!([found(None, "parser", None), found(None, "parser", Some(1))], [vec![3, 1], vec![3]]);
    assert_eq!([found(Some("/a"), "parser", None), found(None, " parser élan", None)], [[1], [1]]);
    assert_eq!([found(None, "%", None), found(None, "parser lexer", None)], [vec![2], vec![]]);
    let refused = SessionLog::resume(&store, 1).unwrap().rename("n".repeat(201));
    assert!(matches!(refused, Err(StoreError::LongName)));
}

#[test]
fn a_bookmark_holds_only_in_its_format_and_on_its_branch() {
    let (_folder, path) = scratch();
    let mut log = saved(&Store::open(&path, Journal::WriteAhead).unwrap(), "/p", "one");
    log.append(user("two")).unwrap();
    log.set_bookmark("a", "state").unwrap();
    log.append(user("three")).unwrap();
    assert_eq!([log.bookmark("a").unwrap(), log.bookmark("b").unwrap()], [Some((2, "state".into())), None]);
    let mut after = Vec::new();
    log.visit_after(2, |entry| after.push(entry)).unwrap();
    assert_eq!(after, log.entries().unwrap()[2..]);

    log.branch(Some(1), vec![user("four"), user("five")]).unwrap();
    assert_eq!(log.bookmark("a").unwrap(), None);
    assert_eq!(log.latest(|entry| entry.id == 4).unwrap(), log.entries().unwrap()[1..]);
    assert_eq!(log.latest(|_| false).unwrap(), log.entries().unwrap());
}
