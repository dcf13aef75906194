//! OpenCode: messages made of parts, kept in files at first and in two kinds of database since.

mod database;
mod files;
mod messages;

use std::path::{Path, PathBuf};

use serde_json::Value;

use self::database::Database;
use self::messages::Reader;
use crate::content::{text, time_ms};
use crate::weaver::Weaver;
use crate::{Harness, ImportError, Source, harness};

/// The databases in `folder`, and each file that describes a conversation.
pub(crate) fn stores(folder: &Path) -> Vec<PathBuf> {
    let databases = files::in_folder(folder, "db");
    let projects =
        folder.join("project").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let roots =
        projects.chain([folder.to_owned()]).map(|root| root.join("storage")).chain([folder.to_owned()]);
    let is_session = |name: &str| name.starts_with("ses") && name.ends_with(".json");
    roots.flat_map(|root| harness::files(&root.join("session"), is_session)).chain(databases).collect()
}

pub(crate) fn peek(path: &Path) -> Result<Vec<Source>, ImportError> {
    let sessions = match Database::open(path)? {
        Some(database) => database.sessions()?,
        None => Vec::from_iter(files::session(path)?),
    };
    let source = |session: &Value| {
        let source =
            Source::new(Harness::OpenCode, path, session["id"].as_str(), session["directory"].as_str());
        Source {
            updated_ms: time_ms(&session["time"]["updated"]).unwrap_or(source.updated_ms),
            is_child: !session["parentID"].is_null(),
            ..source.about(text(&session["title"]))
        }
    };
    Ok(sessions.iter().map(source).collect())
}

pub(crate) fn read(source: &Source, weaver: &mut Weaver) -> Result<(), ImportError> {
    match Database::open(&source.path)? {
        Some(database) => {
            let session = database.sessions()?.into_iter().find(|session| session["id"] == *source.id);
            let Some(session) = session else { return Ok(()) };
            database.each_message(&session, &mut Reader::new(&session, weaver))
        }
        None => {
            let session = files::session(&source.path)?.unwrap_or_default();
            files::each_message(&source.path, &session, &mut Reader::new(&session, weaver))
        }
    }
}
