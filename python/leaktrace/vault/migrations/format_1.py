"""Format 1: the tables of release 0.1.0.

Row numbers only join tables and keep order. They repeat after a backup is restored, so nothing is
derived from them: codewords follow from works.id and a holder's identifier.
"""

import sqlite3

_TABLES = """
CREATE TABLE vault (
    created TEXT NOT NULL,
    key_check TEXT,  -- NULL in an export, which has no main key
    salt BLOB NOT NULL,  -- random, and shared with every backup and export
    issue_only INTEGER NOT NULL
);
CREATE TABLE works (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    sha256 TEXT,
    medium TEXT NOT NULL,
    marker_version TEXT NOT NULL,
    parameters TEXT NOT NULL,
    max_colluders INTEGER NOT NULL,
    snr_db REAL NOT NULL,
    typical_edit TEXT NOT NULL,
    copy_bytes INTEGER NOT NULL,
    registered TEXT NOT NULL,
    seal TEXT NOT NULL,
    biases BLOB NOT NULL
);
CREATE INDEX works_by_hash ON works (sha256);
-- Apart from works, as a film's takes megabytes.
CREATE TABLE descriptors (
    work INTEGER PRIMARY KEY REFERENCES works,
    sha256 TEXT NOT NULL,
    descriptor BLOB NOT NULL
);
CREATE TABLE people (
    number INTEGER PRIMARY KEY,
    identifier BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL,
    email TEXT,
    id TEXT UNIQUE,
    folder TEXT NOT NULL,
    folder_key TEXT NOT NULL UNIQUE
);
CREATE INDEX people_by_name ON people (name);
CREATE INDEX people_by_email ON people (email);
CREATE TABLE former_names (
    person INTEGER NOT NULL REFERENCES people,
    name TEXT NOT NULL,
    UNIQUE (person, name)
);
CREATE TABLE issues (
    number INTEGER PRIMARY KEY,
    work INTEGER NOT NULL REFERENCES works,
    person INTEGER NOT NULL REFERENCES people,
    issued TEXT NOT NULL,
    UNIQUE (work, person)
);
CREATE TABLE copies (
    issue INTEGER NOT NULL REFERENCES issues,
    sha256 TEXT NOT NULL,
    UNIQUE (issue, sha256)
);
CREATE INDEX copies_by_hash ON copies (sha256);
CREATE TABLE viewers (
    work INTEGER NOT NULL REFERENCES works,
    identifier BLOB NOT NULL,
    id TEXT NOT NULL,
    issued TEXT NOT NULL,
    PRIMARY KEY (work, identifier)
) WITHOUT ROWID;
CREATE TABLE packages (
    number INTEGER PRIMARY KEY,
    work INTEGER NOT NULL REFERENCES works,
    description TEXT NOT NULL
);
CREATE TABLE delivery_lists (sha256 TEXT PRIMARY KEY);
CREATE TABLE traces (
    number INTEGER PRIMARY KEY,
    work INTEGER NOT NULL REFERENCES works,
    traced TEXT NOT NULL,
    leak_sha256 TEXT NOT NULL,
    false_accusation REAL NOT NULL,
    outcome TEXT NOT NULL,
    accused BLOB NOT NULL  -- identifiers, end to end
);
"""


def migrate(db: sqlite3.Connection) -> None:
    for statement in _TABLES.split(";"):
        db.execute(statement)
