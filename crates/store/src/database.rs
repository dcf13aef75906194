//! Opening a database and bringing it up to date.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use crate::StoreError;

/// A database's `user_version` counts those that it has had. Released ones never change.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/1-sessions.sql"),
    include_str!("../migrations/2-sub-agents.sql"),
    include_str!("../migrations/3-imports.sql"),
    include_str!("../migrations/4-scale.sql"),
];
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"pril");
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const CHECKPOINT_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Journal {
    WriteAhead,
    /// For network file systems, where the write-ahead log's shared memory corrupts a database.
    Rollback,
}

#[derive(Clone)]
pub struct Store {
    connection: Arc<Mutex<Connection>>,
    pub(crate) path: PathBuf,
}

impl Store {
    /// Creates the file if it is missing. One that is damaged, foreign or newer is not written to.
    pub fn open(path: &Path, journal: Journal) -> Result<Self, StoreError> {
        let path = create_privately(path).map_err(|error| StoreError::from_io(path, &error))?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&path, flags)
            .map_err(|error| StoreError::from_sqlite(&path, &error))?;
        let store = Self { connection: Arc::new(Mutex::new(connection)), path };

        let version = store.version().inspect_err(|_| store.leave_as_found())?;
        store.read(|connection| configure(connection, journal))?;
        if version < MIGRATIONS.len() {
            store.write(migrate)?;
        }
        Ok(store)
    }

    /// Fails unless this prill can use the file.
    fn version(&self) -> Result<usize, StoreError> {
        let format = self.read(|connection| {
            connection.busy_timeout(BUSY_TIMEOUT)?;
            Format::of(connection)
        })?;
        match format.version {
            _ if !format.is_ours() => Err(StoreError::Damaged { path: self.path.clone() }),
            version if version > MIGRATIONS.len() => Err(StoreError::Newer { path: self.path.clone() }),
            version => Ok(version),
        }
    }

    /// Closing would move a write-ahead log that a crash left behind into the file. An empty one is ours,
    /// and closing removes it.
    fn leave_as_found(&self) {
        let mut log = self.path.clone().into_os_string();
        log.push("-wal");
        if fs::metadata(log).is_ok_and(|log| log.len() > 0) {
            let _ = self.read(|it| it.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true));
        }
    }

    pub(crate) fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        query(&connection).map_err(|error| StoreError::from_sqlite(&self.path, &error))
    }

    /// It holds old pages for as long as any process has the database open.
    pub(crate) fn empty_write_ahead_log(&self) -> Result<(), StoreError> {
        self.read(|connection| {
            connection.busy_timeout(CHECKPOINT_TIMEOUT)?;
            let emptied = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
            connection.busy_timeout(BUSY_TIMEOUT).and(emptied)
        })
    }

    /// The write lock is taken first: SQLite does not wait for one that a reader asks for later.
    pub(crate) fn write<T>(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.read(|connection| {
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            let value = change(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }
}

/// Returns the real path, so that every name of one database leads to the same locks.
fn create_privately(path: &Path) -> io::Result<PathBuf> {
    if let Some(folder) = path.parent() {
        prill_disk::create_private_folder(folder)?;
    }
    match fs::metadata(path) {
        Ok(found) if found.is_file() => {}
        Ok(_) => return Err(io::Error::other("it is not a file")),
        Err(_) => drop(OpenOptions::new().append(true).create(true).mode(0o600).open(path)?),
    }
    fs::canonicalize(path)
}

struct Format {
    application_id: i32,
    version: usize,
    tables: u32,
}

impl Format {
    fn of(connection: &Connection) -> rusqlite::Result<Self> {
        let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                     FROM pragma_application_id, pragma_user_version";
        connection.query_row(query, [], |row| {
            Ok(Self {
                application_id: row.get(0)?,
                version: row.get::<_, u32>(1)? as usize,
                tables: row.get(2)?,
            })
        })
    }

    fn is_ours(&self) -> bool {
        self.application_id == APPLICATION_ID || (self.application_id, self.version, self.tables) == (0, 0, 0)
    }
}

fn configure(connection: &Connection, journal: Journal) -> rusqlite::Result<()> {
    // With a write-ahead log, NORMAL survives any crash of prill without a sync for each entry.
    let pragmas = match journal {
        Journal::WriteAhead => {
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON"
        }
        Journal::Rollback => {
            "PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"
        }
    };
    // A change of journal ignores the busy timeout.
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.execute_batch(pragmas) {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            done => return done,
        }
    }
}

fn migrate(connection: &Connection) -> rusqlite::Result<()> {
    // Read again under the write lock: another process may have been quicker.
    let done = Format::of(connection)?.version;
    for (version, migration) in (1u32..).zip(MIGRATIONS).skip(done) {
        connection.execute_batch(migration)?;
        connection.pragma_update(None, "user_version", version)?;
    }
    connection.pragma_update(None, "application_id", APPLICATION_ID)
}
