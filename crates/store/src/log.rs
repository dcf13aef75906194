//! Writing to one conversation.

use jiff::Timestamp;
use prill_protocol::{Entry, EntryId, Partial, Record, SessionInfo};
use rusqlite::{Connection, params};
use uuid::Uuid;

use crate::lock::SessionLock;
use crate::rows::{delete_checkpoints, insert_entry, insert_session, summarise, update_session};
use crate::{Store, StoreError};

pub(crate) const MAX_NAME_CHARS: usize = 200;

/// The one writer of a conversation.
pub struct SessionLog {
    info: SessionInfo,
    head: Option<EntryId>,
    last_id: EntryId,
    place: Place,
    /// The main conversation's UUID, until a sub-agent's is saved.
    parent: Option<String>,
}

enum Place {
    Memory(Vec<Entry>),
    Saved { store: Store, _lock: SessionLock },
}

impl SessionLog {
    /// A new conversation, which stays in memory until [`Self::save`].
    pub fn new(project: String, cwd: String) -> Self {
        let now = Timestamp::now().as_millisecond();
        let uuid = Uuid::new_v4().to_string();
        let info = SessionInfo { uuid, project, cwd, created_ms: now, updated_ms: now, ..Default::default() };
        Self { info, head: None, last_id: 0, place: Place::Memory(Vec::new()), parent: None }
    }

    /// A new conversation for one of `main`'s sub-agents.
    pub fn child_of(main: &SessionInfo) -> Self {
        Self { parent: Some(main.uuid.clone()), ..Self::new(main.project.clone(), main.cwd.clone()) }
    }

    /// A new conversation, in memory, that starts with copies of `entries`. The last is its head.
    pub fn copy_of(source: &SessionInfo, entries: Vec<Entry>) -> Self {
        let new = Self::new(source.project.clone(), source.cwd.clone()).info;
        let head = entries.last().map(|entry| entry.id);
        let info =
            SessionInfo { updated_ms: new.updated_ms, ..path_to(&entries, head).iter().fold(new, summarise) };
        Self { info, head, last_id: head.unwrap_or(0), place: Place::Memory(entries), parent: None }
    }

    /// Takes over a saved conversation, unless another process has it.
    pub fn resume(store: &Store, number: i64) -> Result<Self, StoreError> {
        let lock = SessionLock::take(&store.path, number)?;
        let info =
            store.select("number = ?1", [number])?.pop().ok_or(StoreError::NotFound(number.to_string()))?;
        let (head, last_id) = store.ends(number)?;
        Ok(Self {
            info,
            head,
            last_id,
            place: Place::Saved { store: store.clone(), _lock: lock },
            parent: None,
        })
    }

    pub fn info(&self) -> &SessionInfo {
        &self.info
    }

    pub fn is_saved(&self) -> bool {
        matches!(self.place, Place::Saved { .. })
    }

    pub fn store(&self) -> Option<&Store> {
        if let Place::Saved { store, .. } = &self.place { Some(store) } else { None }
    }

    pub fn head(&self) -> Option<EntryId> {
        self.head
    }

    /// The path from the first entry to the head.
    pub fn entries(&self) -> Result<Vec<Entry>, StoreError> {
        match &self.place {
            Place::Memory(entries) => Ok(path_to(entries, self.head)),
            Place::Saved { store, .. } => store.entries(self.info.number),
        }
    }

    /// The same, one at a time, for a conversation that may be long. `see` must not use the store.
    pub fn visit(&self, see: impl FnMut(Entry)) -> Result<(), StoreError> {
        self.visit_after(0, see)
    }

    /// As [`Self::visit`], without `after` and the entries before it.
    pub fn visit_after(&self, after: EntryId, see: impl FnMut(Entry)) -> Result<(), StoreError> {
        match &self.place {
            Place::Memory(_) => {
                self.entries().map(|all| all.into_iter().filter(|it| it.id > after).for_each(see))
            }
            Place::Saved { store, .. } => store.visit(self.info.number, after, see),
        }
    }

    /// The end of that path: from the newest entry that `is_first` accepts, or else all of it.
    pub fn latest(&self, mut is_first: impl FnMut(&Entry) -> bool) -> Result<Vec<Entry>, StoreError> {
        let Some(store) = self.store() else {
            let mut entries = self.entries()?;
            return Ok(entries.split_off(entries.iter().rposition(is_first).unwrap_or(0)));
        };
        let (mut entries, mut next) = (Vec::new(), self.head);
        while let Some(id) = next {
            let entry = store.entry(self.info.number, id)?;
            next = entry.parent.filter(|_| !is_first(&entry));
            entries.push(entry);
        }
        entries.reverse();
        Ok(entries)
    }

    /// What [`Self::set_bookmark`] kept in this `format`, with its entry, if that still leads to the head.
    pub fn bookmark(&self, format: &str) -> Result<Option<(EntryId, String)>, StoreError> {
        self.store().map_or(Ok(None), |store| store.bookmark(self.info.number, format))
    }

    /// Keeps what the entries up to the head add up to, in the place of any earlier bookmark.
    pub fn set_bookmark(&self, format: &str, state: &str) -> Result<(), StoreError> {
        let values = params![self.info.number, self.head, format, state];
        self.write(|it| it.execute("REPLACE INTO bookmarks VALUES (?1, ?2, ?3, ?4)", values).map(drop))
    }

    /// Every entry in the order of writing, whichever branch it is on.
    pub fn all_entries(&self) -> Result<Vec<Entry>, StoreError> {
        match &self.place {
            Place::Memory(entries) => Ok(entries.clone()),
            Place::Saved { store, .. } => store.all_entries(self.info.number),
        }
    }

    /// Moves the conversation from memory to `store`, where every later entry then goes.
    pub fn save(&mut self, store: &Store) -> Result<(), StoreError> {
        let Place::Memory(entries) = &self.place else { return Ok(()) };
        let mut info = self.info.clone();
        let lock = store.write(|connection| {
            info.number = insert_session(connection, &info, self.parent.as_deref())?;
            entries.iter().try_for_each(|entry| insert_entry(connection, info.number, entry))?;
            update_session(connection, &info, self.head)?;
            // Before the commit, so that nobody else can resume it first.
            Ok(SessionLock::take(&store.path, info.number))
        })??;
        self.info = info;
        self.place = Place::Saved { store: store.clone(), _lock: lock };
        Ok(())
    }

    pub fn rename(&mut self, name: String) -> Result<(), StoreError> {
        if name.chars().count() > MAX_NAME_CHARS {
            return Err(StoreError::LongName);
        }
        let info = SessionInfo { name: Some(name), ..self.info.clone() };
        self.write(|connection| update_session(connection, &info, self.head))?;
        self.info = info;
        Ok(())
    }

    /// Adds an entry after the head. Unless it is an aside, it replaces the checkpoints, in the same transaction.
    pub fn append(&mut self, record: Record) -> Result<Entry, StoreError> {
        let created_ms = Timestamp::now().as_millisecond();
        let entry = Entry { id: self.last_id + 1, parent: self.head, created_ms, record };
        let info = summarise(self.info.clone(), &entry);
        self.write(|connection| {
            insert_entry(connection, info.number, &entry)?;
            update_session(connection, &info, Some(entry.id))?;
            if entry.record.is_aside() { Ok(()) } else { delete_checkpoints(connection, info.number) }
        })?;
        if let Place::Memory(entries) = &mut self.place {
            entries.push(entry.clone());
        }
        (self.info, self.head, self.last_id) = (info, Some(entry.id), entry.id);
        Ok(entry)
    }

    /// Adds `records` after `parent` instead of the head, all or none. What was spent stays spent.
    pub fn branch(&mut self, parent: Option<EntryId>, records: Vec<Record>) -> Result<(), StoreError> {
        let created_ms = Timestamp::now().as_millisecond();
        let kept = path_to(&self.all_entries()?, parent).iter().fold(SessionInfo::default(), summarise);
        // With every turn taken back, the conversation can still be found by what it was about.
        let preview = if kept.preview.is_empty() { self.info.preview.clone() } else { kept.preview };
        let mut info = SessionInfo { preview, model: kept.model, ..self.info.clone() };
        let (mut head, mut added) = (parent, Vec::new());
        for (id, record) in (self.last_id + 1..).zip(records) {
            let entry = Entry { id, parent: head.replace(id), created_ms, record };
            info = summarise(info, &entry);
            added.push(entry);
        }
        self.write(|connection| {
            added.iter().try_for_each(|entry| insert_entry(connection, info.number, entry))?;
            update_session(connection, &info, head)
        })?;
        (self.info, self.head) = (info, head);
        self.last_id += added.len() as EntryId;
        if let Place::Memory(entries) = &mut self.place {
            entries.extend(added);
        }
        Ok(())
    }

    /// Keeps what has streamed since the last checkpoint.
    pub fn checkpoint(&self, more: &Partial) -> Result<(), StoreError> {
        let values = params![self.info.number, more.text, more.reasoning, more.tool_output];
        self.write(|connection| {
            connection.execute("INSERT INTO checkpoints VALUES (?1, ?2, ?3, ?4)", values).map(drop)
        })
    }

    pub fn discard_checkpoints(&self) -> Result<(), StoreError> {
        self.write(|connection| delete_checkpoints(connection, self.info.number))
    }

    /// All that was checkpointed after the last entry.
    pub fn checkpointed(&self) -> Result<Partial, StoreError> {
        let Place::Saved { store, .. } = &self.place else { return Ok(Partial::default()) };
        let query = "SELECT coalesce(group_concat(text, '' ORDER BY rowid), ''),
                            coalesce(group_concat(reasoning, '' ORDER BY rowid), ''),
                            coalesce(group_concat(tool_output, '' ORDER BY rowid), '')
                     FROM checkpoints WHERE session = ?1";
        store.read(|connection| {
            connection.query_row(query, [self.info.number], |row| {
                Ok(Partial { text: row.get(0)?, reasoning: row.get(1)?, tool_output: row.get(2)? })
            })
        })
    }

    fn write(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<(), StoreError> {
        match &self.place {
            Place::Memory(_) => Ok(()),
            Place::Saved { store, .. } => store.write(change),
        }
    }
}

/// Those of `entries`, which are in the order of writing, that lead to `head`.
pub fn path_to(entries: &[Entry], head: Option<EntryId>) -> Vec<Entry> {
    let (mut path, mut wanted) = (Vec::new(), head);
    for entry in entries.iter().rev() {
        if wanted == Some(entry.id) {
            wanted = entry.parent;
            path.push(entry.clone());
        }
    }
    path.reverse();
    path
}
