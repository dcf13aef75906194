-- A sub-agent's conversation names the main one by its UUID. It is not listed, and is deleted with that one.
ALTER TABLE sessions ADD COLUMN parent TEXT;

CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
