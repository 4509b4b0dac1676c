"""Format 6: erasing people, and merging vaults."""

import sqlite3

_CHANGES = """
-- Set with an erasure, and cleared once the file has been rebuilt without its free pages.
ALTER TABLE vault ADD COLUMN needs_scrub INTEGER NOT NULL DEFAULT 0;

-- Whether another vault made copies of it, so that row numbers do not say what came after them.
ALTER TABLE works ADD COLUMN merged INTEGER NOT NULL DEFAULT 0;

-- When the sender took them on, although they are listed as someone who was erased.
ALTER TABLE people ADD COLUMN readmitted TEXT;

-- People and viewers. Their rows stay, with an empty name or id.
CREATE TABLE erasures (identifier BLOB PRIMARY KEY, erased TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE erased_details (digest BLOB PRIMARY KEY, erased TEXT NOT NULL) WITHOUT ROWID;

-- Further details under which an issue's codeword was given out. What is lacking is empty.
CREATE TABLE listings (
    issue INTEGER NOT NULL REFERENCES issues,
    name TEXT NOT NULL,
    email TEXT NOT NULL,
    id TEXT NOT NULL,
    issued TEXT NOT NULL,
    name_in_doubt INTEGER NOT NULL,
    PRIMARY KEY (issue, name, email, id)
) WITHOUT ROWID;

-- Folders outside the vault that hold names. Without a person, anyone's may be there.
CREATE TABLE locations (
    kind TEXT NOT NULL,
    path BLOB NOT NULL,
    person INTEGER REFERENCES people,
    noted TEXT NOT NULL
);
CREATE INDEX locations_by_person ON locations (person, path)
"""


def migrate(db: sqlite3.Connection) -> None:
    for statement in _CHANGES.split(";"):
        db.execute(statement)
