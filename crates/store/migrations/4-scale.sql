-- For the latest conversations of every project.
CREATE INDEX sessions_by_time ON sessions (updated_ms) WHERE parent IS NULL;

-- What a long log adds up to at one entry, so that resuming reads only those after it.
-- It is a cache: a release ignores a `format` that is not its own.
CREATE TABLE bookmarks (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    entry   INTEGER NOT NULL,
    format  TEXT NOT NULL,
    state   TEXT NOT NULL
) STRICT;
