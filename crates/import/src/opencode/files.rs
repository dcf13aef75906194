//! Conversations as a file for each part, and as the one file that `opencode export` writes.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::messages::Reader;
use crate::ImportError;
use crate::content::{items, text};
use crate::lines::{bytes_of, parse, read_whole};

/// By name.
pub(super) fn in_folder(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension() == Some(extension.as_ref()) && path.is_file()).collect();
    paths.sort();
    paths
}

/// An export's has its `messages`.
pub(super) fn session(path: &Path) -> Result<Option<Value>, ImportError> {
    let mut file = parse(&bytes_of(path)?).unwrap_or_default();
    let Some(mut session) = file.get_mut("info").filter(|info| info.is_object()).map(Value::take) else {
        return Ok(file["id"].is_string().then_some(file));
    };
    session["messages"] = file["messages"].take();
    Ok(Some(session))
}

pub(super) fn each_message(path: &Path, session: &Value, reader: &mut Reader) -> Result<(), ImportError> {
    if let Some(messages) = session.get("messages") {
        return items(messages).iter().try_for_each(|message| {
            let info = message.get("info").unwrap_or(message);
            reader.take(text(&info["id"]), Some(info), items(&message["parts"]).iter().cloned().map(Some))
        });
    }
    let (Some(id), Some(sessions)) = (path.file_stem(), path.ancestors().nth(2)) else { return Ok(()) };
    let (messages, parts) = match path.parent().is_some_and(|folder| folder.ends_with("info")) {
        true => (sessions.join("message").join(id), sessions.join("part").join(id)),
        false => (sessions.with_file_name("message").join(id), sessions.with_file_name("part")),
    };
    let mut files = in_folder(&messages, "json");
    files.sort_by_cached_key(|file| read_whole(file).and_then(|message| message["time"]["created"].as_i64()));
    files.iter().try_for_each(|file| {
        let id = file.file_stem().unwrap_or_default();
        let parts = in_folder(&parts.join(id), "json").into_iter().map(|part| read_whole(&part));
        reader.take(&id.to_string_lossy(), read_whole(file).as_ref(), parts)
    })
}
