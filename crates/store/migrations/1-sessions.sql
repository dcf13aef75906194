CREATE TABLE sessions (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid       TEXT NOT NULL UNIQUE,
    name       TEXT,
    project    TEXT NOT NULL,
    cwd        TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    -- The entry that the next one follows.
    head       INTEGER,
    -- These three repeat what the entries say, so that listing reads no entry.
    preview    TEXT NOT NULL,
    model      TEXT,
    spend      TEXT NOT NULL
) STRICT;

CREATE INDEX sessions_by_project ON sessions (project, updated_ms);

CREATE TABLE entries (
    session    INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id         INTEGER NOT NULL,
    parent     INTEGER CHECK (parent < id),
    created_ms INTEGER NOT NULL,
    record     TEXT NOT NULL,
    PRIMARY KEY (session, id)
) STRICT;

CREATE TRIGGER entries_never_change BEFORE UPDATE ON entries
BEGIN
    SELECT RAISE(ABORT, 'the log is append-only');
END;

-- Output that is still streaming, in pieces. The next entry replaces it.
CREATE TABLE checkpoints (
    session     INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    text        TEXT NOT NULL,
    reasoning   TEXT NOT NULL,
    tool_output TEXT NOT NULL
) STRICT;
