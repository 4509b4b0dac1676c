"""Format 5: versions of a file, and what goes out beside the copies."""

import sqlite3

_CHANGES = """
-- NULL while no other original has the same name.
ALTER TABLE works ADD COLUMN version INTEGER;
CREATE INDEX works_by_name ON works (name);

-- Files that were passed on as they are.
CREATE TABLE unmarked_files (
    person INTEGER NOT NULL REFERENCES people,
    name TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    given TEXT NOT NULL,
    PRIMARY KEY (person, name, sha256)
) WITHOUT ROWID;
CREATE INDEX unmarked_files_by_hash ON unmarked_files (sha256);

-- Archives and drafts, with a hash of the files that each holds, and of a draft's message.
CREATE TABLE bundles (
    sha256 TEXT NOT NULL,
    person INTEGER NOT NULL REFERENCES people,
    contents TEXT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (sha256, person, contents, message)
) WITHOUT ROWID;

-- The kit that last filled each place in a folder of copies. Folders are hashes of their paths.
CREATE TABLE kit_files (
    output TEXT NOT NULL,
    place TEXT NOT NULL,
    kit TEXT,
    PRIMARY KEY (output, place)
) WITHOUT ROWID
"""


def migrate(db: sqlite3.Connection) -> None:
    for statement in _CHANGES.split(";"):
        db.execute(statement)
