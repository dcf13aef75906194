//! Changing one key of a settings file, and nothing else in it.

mod layout;
mod render;
mod splices;

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use prill_text::{Document, Splice, SpliceError};
use serde_json::{Map, Value};

use crate::files::{self, ReadError};
use crate::{Config, TrustError, TrustState, layer, project, yaml};

const LOCK_TRIES: u32 = 500;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("{} was not changed: {reason}.", prill_text::printable(&path.to_string_lossy()))]
    Refused { path: PathBuf, reason: String },
    /// The file was changed, and the project now needs `prill trust`.
    #[error(transparent)]
    Trust(#[from] TrustError),
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("it cannot be written ({}); check its permissions and the free space", .0.kind())]
    Write(#[from] io::Error),
    #[error("it is read-only; make it writable")]
    ReadOnly,
    #[error("another program is changing it; try again")]
    Busy,
    #[error("on line {}, {}", .0.line, .0.message)]
    Invalid(yaml::Fault),
    #[error("{0} is not a map of keys; correct it")]
    NotAMap(String),
    #[error("{0}; save it as UTF-8")]
    Encoding(#[from] SpliceError),
    #[error("the change would also touch an anchor, an alias or a comment; make it in an editor")]
    Entangled,
    #[error("it is a link to something other than the project's settings; make it a file of its own")]
    Link,
    #[error("a remote project's settings are not used; change your own instead")]
    Remote,
}

impl Refusal {
    fn of(self, file: &Path) -> EditError {
        EditError::Refused { path: file.to_owned(), reason: self.to_string() }
    }
}

/// What this one file says, for a list that is to be changed and set again. It is null if the key is not there.
pub fn get(file: &Path, key: &[&str]) -> Result<Value, EditError> {
    let read = || tree(&files::read(file)?.unwrap_or_default());
    let root = read().map_err(|refusal| refusal.of(file))?;
    Ok(key.iter().fold(&root, |node, part| &node[part]).clone())
}

/// Makes the file and the maps above `key` if need be. What a list or a map keeps stays as it was written.
pub fn set(file: &Path, key: &[&str], value: &Value) -> Result<(), EditError> {
    change(file, key, Some(value)).map(drop).map_err(|refusal| refusal.of(file))
}

/// A key or a file that is not there is no error.
pub fn remove(file: &Path, key: &[&str]) -> Result<(), EditError> {
    if !file.exists() {
        return Ok(());
    }
    change(file, key, None).map(drop).map_err(|refusal| refusal.of(file))
}

impl Config {
    /// Sets a key in the project's `.prill/config.yaml`, and gives that file's path. The user has asked for
    /// this change, so it needs no consent; anything else there that needed trust still does.
    pub fn set_in_project(&self, key: &[&str], value: &Value) -> Result<PathBuf, EditError> {
        if self.is_for_remote {
            return Err(Refusal::Remote.of(project::SETTINGS_FILE.as_ref()));
        }
        let file = self.project.join(project::SETTINGS_FILE);
        let is_users_own = files::is_same(&self.project.join(".prill"), self.home.path())
            && !self.project.join(".prill").is_symlink();
        if is_users_own {
            return set(&file, key, value).map(|()| file);
        }
        let edit = || {
            let target = files::link_target(&file)?;
            if files::forbidden_target(&target, &self.project).is_some() {
                return Err(Refusal::Link);
            }
            change(&target, key, Some(value))
        };
        // The lock is held until trust has followed the change.
        let changed = edit().map_err(|refusal| refusal.of(&file))?;
        if let Some(trust) = project::trust_after_edit(self, &changed.before, &changed.after) {
            self.record_trust(&trust)?;
        }
        Ok(file)
    }

    /// What the next start will find, which tells whether a change to the project's file will apply in full.
    pub fn trust_on_disk(&self) -> TrustState {
        project::read(self, &project::user_layers(self), None, None, &mut Vec::new()).trust.state
    }
}

struct Changed {
    before: String,
    after: String,
    _lock: File,
}

fn change(file: &Path, key: &[&str], value: Option<&Value>) -> Result<Changed, Refusal> {
    let file = files::link_target(file)?;
    let folder = file.parent().ok_or(ReadError::NotAFile)?;
    prill_disk::create_private_folder(folder)?;
    let _lock = lock(folder)?;
    let (bytes, permissions) = match fs::metadata(&file) {
        Ok(metadata) if !metadata.is_file() => return Err(ReadError::NotAFile.into()),
        Ok(metadata) if metadata.len() > files::MAX_FILE_BYTES as u64 => {
            return Err(ReadError::TooLarge.into());
        }
        Ok(metadata) => {
            (files::read_bytes(&file, u64::MAX).map_err(ReadError::Io)?, Some(metadata.permissions()))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => (Vec::new(), None),
        Err(error) => return Err(ReadError::Io(error).into()),
    };
    let before = text_of(&bytes)?;
    let old = tree(&before)?;
    let mut new = old.clone();
    put(&mut new, key, value)?;
    if new == old {
        return Ok(Changed { after: before.clone(), before, _lock });
    }
    if permissions.as_ref().is_some_and(|permissions| permissions.readonly()) {
        return Err(Refusal::ReadOnly);
    }
    let bytes = rewritten(&bytes, &old, &new)?;
    if bytes.len() > files::MAX_FILE_BYTES {
        return Err(ReadError::TooLarge.into());
    }
    let after = text_of(&bytes)?;
    if tree(&after).ok() != Some(new) {
        return Err(Refusal::Entangled);
    }
    let mode = permissions.map_or(prill_disk::Mode::New(prill_disk::PRIVATE), prill_disk::Mode::Kept);
    prill_disk::replace(&file, &bytes, mode, prill_disk::Flush::Now)?;
    Ok(Changed { before, after, _lock })
}

/// The folder is locked, since the file is replaced.
fn lock(folder: &Path) -> Result<File, Refusal> {
    let folder = File::open(folder)?;
    for _ in 0..LOCK_TRIES {
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            // Some network file systems have no locks.
            Ok(()) | Err(TryLockError::Error(_)) => return Ok(folder),
        }
    }
    Err(Refusal::Busy)
}

fn text_of(bytes: &[u8]) -> Result<String, Refusal> {
    Ok(files::with_plain_breaks(&prill_text::decode(bytes).ok_or(ReadError::NotText)?))
}

fn tree(text: &str) -> Result<Value, Refusal> {
    let (root, faults) = yaml::parse(text);
    match (faults.into_iter().next(), layer::free_value(&root)) {
        (Some(fault), _) => Err(Refusal::Invalid(fault)),
        (None, Value::Null) => Ok(Map::new().into()),
        (None, tree) => Ok(tree),
    }
}

fn put(tree: &mut Value, key: &[&str], value: Option<&Value>) -> Result<(), Refusal> {
    let mut node = tree;
    for (depth, part) in key.iter().enumerate() {
        if node.is_null() && value.is_some() {
            *node = Map::new().into();
        }
        let map = match node {
            Value::Object(map) => map,
            _ if value.is_none() => return Ok(()),
            _ if depth == 0 => return Err(Refusal::NotAMap("it".to_owned())),
            _ => return Err(Refusal::NotAMap(format!("`{}`", crate::redact::dotted(&key[..depth])))),
        };
        if value.is_none() && (depth + 1 == key.len() || !map.contains_key(*part)) {
            map.shift_remove(*part);
            return Ok(());
        }
        node = map.entry(*part).or_insert(Value::Null);
    }
    *node = value.cloned().unwrap_or_else(|| Map::new().into());
    Ok(())
}

/// The changes are worked out on the text as the parser reads it, and then made in the file's own bytes.
fn rewritten(bytes: &[u8], old: &Value, new: &Value) -> Result<Vec<u8>, Refusal> {
    let document = Document::new(bytes).ok_or(ReadError::NotText)?;
    let written = document.text();
    let newline = ["\r\n", "\n", "\r"].into_iter().find(|it| written.contains(it)).unwrap_or("\n");
    let body = written.trim_start_matches('\u{feff}');
    if !body.is_empty() && !body.ends_with(['\n', '\r']) {
        let end = Splice { range: written.len()..written.len(), text: newline.to_owned() };
        return rewritten(&document.apply(&[end])?.0, old, new);
    }
    let text = yaml::with_plain_spaces(&files::with_plain_breaks(written));
    let starts = (written.char_indices().map(|(at, _)| at))
        .filter(|at| *at >= written.len() - body.len())
        .filter(|at| !(written[*at..].starts_with('\n') && written[..*at].ends_with('\r')));
    let starts: Vec<_> = starts.collect();
    let place = |at: usize| starts.get(text[..at].chars().count()).copied().unwrap_or(written.len());
    let splices = splices::between(&text, old, new).ok_or(Refusal::Entangled)?;
    let splices = splices.into_iter().map(|Splice { range, text }| Splice {
        range: place(range.start)..place(range.end),
        text: text.replace('\n', newline),
    });
    Ok(document.apply(&splices.collect::<Vec<_>>())?.0)
}
