//! Undo as a whole, on real files.

mod conversation;
mod coverage;
mod interrupted;
mod property;
mod storage;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use prill_protocol::{NoteKind, Record, TurnStatus, UserMessage};
use prill_store::{Journal, SessionLog, Store};
use tempfile::TempDir;

use crate::*;

/// Every path below a folder, with its mode and content.
type Picture = BTreeMap<PathBuf, String>;
type MakeTracker = fn(TrackerOptions) -> Tracker;

const TRACKERS: [MakeTracker; 2] = [Tracker::new, Tracker::walking];

struct World {
    root: PathBuf,
    options: TrackerOptions,
    make: MakeTracker,
    tracker: Tracker,
    store: Store,
    log: SessionLog,
    folder: TempDir,
}

impl World {
    fn new(setup: &str) -> Self {
        Self::with(Tracker::new, Limits::default(), setup)
    }

    fn with(make: MakeTracker, limits: Limits, setup: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let store_dir = folder.path().join("home/snapshots");
        let options =
            TrackerOptions { root: root.clone(), store_dir, excluded: vec![root.join("hidden")], limits };
        let store = Store::open(&folder.path().join("home/prill.db"), Journal::WriteAhead).unwrap();
        let mut log = SessionLog::new("project".into(), "project".into());
        log.save(&store).unwrap();
        let world = Self { root, tracker: make(options.clone()), options, make, store, log, folder };
        world.shell(setup);
        world
    }

    fn restart(&mut self) {
        let number = self.log.info().number;
        self.log = SessionLog::new(String::new(), String::new());
        self.log = SessionLog::resume(&self.store, number).unwrap();
        self.tracker = (self.make)(self.options.clone());
    }

    /// The user's own doing, unless it is inside `call`.
    fn shell(&self, script: &str) {
        let mut shell = Command::new("sh");
        assert!(
            shell.args(["-ec", script]).current_dir(&self.root).output().unwrap().status.success(),
            "{script}"
        );
    }

    fn uuid(&self) -> String {
        self.log.info().uuid.clone()
    }

    fn begin(&mut self, message: &str) {
        self.log.append(Record::User(UserMessage::from_text(message))).unwrap();
    }

    fn end(&mut self) {
        self.log.append(Record::TurnEnd { status: TurnStatus::Completed, reason: None }).unwrap();
    }

    fn call(&mut self, scope: Scope, work: impl FnOnce(&Self)) {
        let ticket = self.tracker.before(&self.uuid(), scope).unwrap();
        work(self);
        if let Some(record) = self.tracker.after(ticket).unwrap() {
            self.log.append(record).unwrap();
        }
    }

    fn turn_in(&mut self, scope: Scope, script: &str) {
        self.begin(script);
        self.call(scope, |world| world.shell(script));
        self.end();
    }

    fn turn(&mut self, script: &str) {
        self.turn_in(Scope::Tree, script);
    }

    fn plan(&self, to: Option<u32>, what: What, force: bool) -> Plan {
        plan_revert(&self.tracker, &self.log, to, what, force).unwrap()
    }

    fn try_revert(&mut self, to: Option<u32>, what: What, force: bool) -> Result<Preview, UndoError> {
        let plan = plan_revert(&self.tracker, &self.log, to, what, force)?;
        apply(&plan, &self.tracker, &mut self.log).map(|()| plan.preview)
    }

    fn try_redo(&mut self, force: bool) -> Result<Preview, UndoError> {
        let plan = plan_redo(&self.tracker, &self.log, force)?;
        apply(&plan, &self.tracker, &mut self.log).map(|()| plan.preview)
    }

    fn revert(&mut self) -> Preview {
        self.try_revert(None, What::Both, false).unwrap()
    }

    fn redo(&mut self) -> Preview {
        self.try_redo(false).unwrap()
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        self.picture().keys().map(|path| path.display().to_string()).collect()
    }

    fn picture(&self) -> Picture {
        picture(&self.root)
    }

    fn messages(&self) -> Vec<String> {
        turns(&self.log.entries().unwrap()).into_iter().map(|turn| turn.message).collect()
    }

    /// The note about files that ends the conversation.
    fn note(&self) -> Option<String> {
        let entries = self.log.entries().unwrap().into_iter();
        match entries.rev().find(|entry| !matches!(entry.record, Record::Rewind(_)))?.record {
            Record::Note { about: NoteKind::Files, text } => Some(text),
            _ => None,
        }
    }

    fn objects(&self) -> Vec<PathBuf> {
        let folder = self.options.store_dir.join("objects");
        picture(&folder).into_keys().map(|path| folder.join(path)).filter(|path| path.is_file()).collect()
    }

    fn object_of(&self, content: &str) -> PathBuf {
        let name = blake3::hash(content.as_bytes()).to_hex();
        self.options.store_dir.join("objects").join(&name[..2]).join(&name[2..])
    }
}

fn picture(root: &Path) -> Picture {
    let (mut picture, mut folders) = (Picture::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
            let (path, found) = (entry.path(), entry.metadata().unwrap());
            let mode = found.permissions().mode();
            let content = if found.is_symlink() {
                format!("-> {:?}", fs::read_link(&path).unwrap())
            } else if found.is_file() {
                format!("{mode:o} {}", fs::read(&path).unwrap().escape_ascii())
            } else {
                folders.extend(found.is_dir().then(|| path.clone()));
                format!("{mode:o}")
            };
            picture.insert(path.strip_prefix(root).unwrap().to_owned(), content);
        }
    }
    picture
}

fn actions(preview: &Preview) -> Vec<(&str, Action)> {
    preview.files.iter().map(|file| (file.path.as_str(), file.action)).collect()
}
