-- An imported conversation names its source, and the entry at which the source ended.
ALTER TABLE sessions ADD COLUMN source TEXT;
ALTER TABLE sessions ADD COLUMN source_head INTEGER;

CREATE INDEX sessions_by_source ON sessions (source) WHERE source IS NOT NULL;
