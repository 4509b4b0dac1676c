"""Format 3: a work has tracks, each with a mark, a code and a descriptor of its own."""

import sqlite3

# What a work of format 2 held becomes its first track, under the same number.
_CHANGES = """
CREATE TABLE tracks (
    number INTEGER PRIMARY KEY,
    work INTEGER NOT NULL REFERENCES works,
    name TEXT NOT NULL,
    medium TEXT NOT NULL,
    marker_version TEXT NOT NULL,
    snr_db REAL NOT NULL,
    typical_edit TEXT NOT NULL,
    copy_bytes INTEGER NOT NULL,
    seal TEXT NOT NULL,
    parameters TEXT NOT NULL,
    biases BLOB NOT NULL,
    UNIQUE (work, name)
);
CREATE INDEX tracks_by_medium ON tracks (medium, work);
INSERT INTO tracks (number, work, name, medium, marker_version, snr_db, typical_edit, copy_bytes,
        seal, parameters, biases)
    SELECT number, number,
        CASE WHEN sha256 IS NULL THEN 'code' WHEN medium = 'audio' THEN 'sound' ELSE 'picture' END,
        medium, marker_version, snr_db, typical_edit, copy_bytes, seal, parameters, biases
    FROM works;

CREATE TABLE new_descriptors (
    track INTEGER PRIMARY KEY REFERENCES tracks,
    sha256 TEXT NOT NULL,
    descriptor BLOB NOT NULL
);
INSERT INTO new_descriptors (track, sha256, descriptor)
    SELECT work, sha256, descriptor FROM descriptors;
DROP TABLE descriptors;
ALTER TABLE new_descriptors RENAME TO descriptors;

CREATE TABLE new_works (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    sha256 TEXT,
    medium TEXT NOT NULL,
    max_colluders INTEGER NOT NULL,
    registered TEXT NOT NULL,
    last_issue INTEGER NOT NULL
);
INSERT INTO new_works (number, id, name, sha256, medium, max_colluders, registered, last_issue)
    SELECT number, id, name, sha256, medium, max_colluders, registered, last_issue FROM works;
DROP TABLE works;
ALTER TABLE new_works RENAME TO works;
CREATE INDEX works_by_hash ON works (sha256)
"""


def migrate(db: sqlite3.Connection) -> None:
    for statement in _CHANGES.split(";"):
        db.execute(statement)
