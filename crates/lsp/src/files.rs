//! Keeps a server's idea of the files the same as the disk's.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use prill_host::{Content, Host, Links, ListRequest, Location};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::check::Debt;
use crate::ledger::Ledger;
use crate::position::{text_of, uri_of};
use crate::server::{Server, Source, State};
use crate::table::language_of;

/// A larger one is generated, and would keep its server busy for nothing.
pub const MOST_FILE_BYTES: usize = 2 << 20;
const MOST_OPEN: usize = 24;
const MOST_WATCHED: usize = 50_000;
/// Some servers push nothing for a clean file.
pub const LONGEST_PUSH_WAIT: Duration = Duration::from_secs(15);

/// Changes whenever its file does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stamp([i64; 4]);

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self([file.ino() as i64, file.size() as i64, file.ctime(), file.ctime_nsec()]))
    }

    pub fn of_all(paths: &[PathBuf]) -> Vec<Option<Self>> {
        paths.iter().map(|path| Self::of(path)).collect()
    }
}

/// A file, as it was read through the host.
#[derive(Clone)]
pub struct Text {
    pub file: Location,
    pub text: Arc<str>,
    pub stamp: Option<Stamp>,
}

impl Text {
    /// `Err` is a sentence that starts with the file's name.
    pub async fn read(host: &dyn Host, path: &Path) -> Result<Self, String> {
        let stamp = Stamp::of(&host.workspace().join(path));
        let loaded = host.load(&path.to_string_lossy(), Links::Follow).await.map_err(|it| it.to_string())?;
        let name = &loaded.file.name;
        let text = match loaded.content {
            Content::Bytes(bytes) if bytes.len() <= MOST_FILE_BYTES => {
                text_of(&bytes).ok_or_else(|| format!("{name} is not text."))?
            }
            Content::Missing { similar } => {
                return Err(prill_host::HostError::NotFound { name: name.clone(), similar }.to_string());
            }
            _ => return Err(format!("{name} is larger than {} MiB.", MOST_FILE_BYTES >> 20)),
        };
        Ok(Self { file: loaded.file, text, stamp })
    }
}

pub struct File {
    pub name: String,
    pub open: Option<Open>,
    /// The ledgers say what was wrong before the next edit.
    pub has_baseline: bool,
    pub pulled: Ledger,
    pub pushed: Ledger,
    pub debt: Option<Debt>,
}

impl File {
    pub fn new(name: String) -> Self {
        let (pulled, pushed) = Default::default();
        Self { name, open: None, has_baseline: false, pulled, pushed, debt: None }
    }
}

pub struct Open {
    pub version: u64,
    pub text: Arc<str>,
    /// The disk's, when it held this text.
    pub stamp: Option<Stamp>,
    pub sent_at: Instant,
    pub used_at: u64,
    /// Diagnostics have been pushed for this version.
    pub is_answered: bool,
}

#[derive(Clone, Copy)]
enum Change {
    Created = 1,
    Changed = 2,
    Deleted = 3,
}

impl State {
    pub fn open(&self, path: &Path) -> Option<&Open> {
        self.files.get(path)?.open.as_ref()
    }

    /// The latest first.
    pub fn open_paths(&self) -> Vec<PathBuf> {
        let mut open: Vec<_> =
            self.files.iter().filter_map(|(path, file)| Some((file.open.as_ref()?.used_at, path))).collect();
        open.sort();
        open.into_iter().rev().map(|(_, path)| path.clone()).collect()
    }
}

impl Server {
    /// Makes this the server's text of the file. Needs the turn.
    pub async fn show(&self, Text { file: location, text, stamp }: &Text) {
        let path = &location.path;
        // A push with no version is for the last text only if none is owed for an earlier one.
        let owed_since = {
            let state = self.state();
            let open = state.open(path).filter(|open| !open.is_answered && open.text != *text);
            open.filter(|_| state.source == Source::Push && !state.pushes_versions).map(|open| open.sent_at)
        };
        if let Some(sent_at) = owed_since {
            let _ = timeout_at(sent_at + LONGEST_PUSH_WAIT, self.until_pushed(path)).await;
        }

        let mut state = self.state();
        let (version, uri) = (state.tick(), uri_of(path));
        let file = state.files.entry(path.clone()).or_insert_with(|| File::new(location.name.clone()));
        match &mut file.open {
            Some(open) if open.text == *text => return (open.stamp, open.used_at) = (*stamp, version),
            Some(_) => self.connection.notify(
                "textDocument/didChange",
                json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}]}),
            ),
            None => {
                let id = language_of(&self.config.settings.lsp, path).map(|language| language.id_of(path));
                let document = json!({"uri": uri, "languageId": id, "version": version, "text": text});
                self.connection.notify("textDocument/didOpen", json!({"textDocument": document}));
            }
        }
        let (text, sent_at) = (text.clone(), Instant::now());
        file.open =
            Some(Open { version, text, stamp: *stamp, sent_at, used_at: version, is_answered: false });
        for path in state.open_paths().into_iter().skip(MOST_OPEN) {
            if let Some(file) = state.files.get_mut(&path).filter(|file| file.debt.is_none()) {
                self.close(&path, file);
            }
        }
    }

    /// Or until it turns out that they are to be pulled.
    pub async fn until_pushed(&self, path: &Path) -> Result<(), crate::rpc::Failure> {
        let is_due = |state: &State| state.open(path).is_some_and(|open| !open.is_answered);
        self.until(|state| (state.source != Source::Push || !is_due(state)).then_some(())).await
    }

    /// Tells the server that the text that it was shown is on the disk.
    pub fn saved(&self, Text { file, stamp, .. }: &Text) {
        let mut state = self.state();
        if state.wants_saves {
            self.connection
                .notify("textDocument/didSave", json!({"textDocument": {"uri": uri_of(&file.path)}}));
        }
        if let Some(stamp) = stamp.filter(|_| !self.plan.definition.watches.is_empty())
            && state.watched.insert(file.path.clone(), stamp).is_none()
        {
            self.tell_of(vec![(file.path.clone(), Change::Created)]);
        }
    }

    /// Passes on what commands, an undo or the user have done since the last call. Needs the turn.
    pub async fn catch_up(&self) {
        let mut has_changed = false;
        let is_behind = self.state().is_behind;
        if is_behind {
            let now = self.survey().await;
            let mut state = self.state();
            let mut changes = differences(&std::mem::replace(&mut state.watched, now), &state.watched);
            state.is_behind = false;
            has_changed = changes.iter().any(|(path, _)| !state.files.get(path).is_some_and(File::is_owed));
            changes.sort_by(|one, other| one.0.cmp(&other.0));
            self.tell_of(changes);
        }
        let paths = self.state().open_paths();
        for path in paths.iter().rev() {
            let old = {
                let state = self.state();
                let file = state.files.get(path).filter(|file| !file.is_owed());
                file.and_then(|file| file.open.as_ref()).map(|open| (open.stamp, open.text.clone()))
            };
            let Some((_, old_text)) = old.filter(|(stamp, _)| *stamp != Stamp::of(path)) else { continue };
            match Text::read(&*self.host, path).await {
                Ok(now) if now.file.path == *path => {
                    self.show(&now).await;
                    if now.text == old_text {
                        continue;
                    }
                    self.saved(&now);
                    self.state().files.entry(path.clone()).and_modify(|file| file.has_baseline = false);
                }
                _ => self.state().files.remove(path).iter_mut().for_each(|file| self.close(path, file)),
            }
            has_changed = true;
        }
        let mut state = self.state();
        if has_changed && state.source != Source::Push {
            state.files.values_mut().filter(|file| !file.has_unreported_edit()).for_each(|file| {
                file.has_baseline = false;
            });
        }
    }

    /// The files that it watches, but for those that git ignores.
    pub async fn survey(&self) -> HashMap<PathBuf, Stamp> {
        let (watches, root) = (&self.plan.definition.watches, &self.plan.root);
        if watches.is_empty() {
            return HashMap::new();
        }
        let root = Location { path: root.clone(), name: root.to_string_lossy().into_owned() };
        let request =
            ListRequest { root, glob: Some(format!("{{{}}}", watches.join(","))), limit: MOST_WATCHED };
        let Ok(found) = self.host.list(request).await else { return HashMap::new() };
        let workspace = self.host.workspace().to_owned();
        let stamp =
            move |name: String| Stamp::of(&workspace.join(&name)).map(|it| (workspace.join(name), it));
        tokio::task::spawn_blocking(move || found.items.into_iter().filter_map(stamp).collect())
            .await
            .unwrap_or_default()
    }

    fn close(&self, path: &Path, file: &mut File) {
        self.connection.notify("textDocument/didClose", json!({"textDocument": {"uri": uri_of(path)}}));
        file.pushed.absorb();
        (file.open, file.has_baseline, file.pulled, file.pushed.known.text) = Default::default();
    }

    fn tell_of(&self, changes: Vec<(PathBuf, Change)>) {
        let event = |(path, change): (PathBuf, Change)| json!({"uri": uri_of(&path), "type": change as u8});
        if !changes.is_empty() {
            let changes: Value = changes.into_iter().map(event).collect();
            self.connection.notify("workspace/didChangeWatchedFiles", json!({"changes": changes}));
        }
    }
}

fn differences(before: &HashMap<PathBuf, Stamp>, now: &HashMap<PathBuf, Stamp>) -> Vec<(PathBuf, Change)> {
    let deleted = before.keys().filter(|path| !now.contains_key(*path)).map(|path| (path, Change::Deleted));
    let others = now.iter().filter_map(|(path, stamp)| match before.get(path) {
        None => Some((path, Change::Created)),
        Some(old) => (old != stamp).then_some((path, Change::Changed)),
    });
    deleted.chain(others).map(|(path, change)| (path.clone(), change)).collect()
}
