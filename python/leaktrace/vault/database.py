"""The vault's SQLite file: its schema, its format version and its transactions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from leaktrace.vault.errors import VaultError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"LKTR")
IDENTIFIER_BYTES = 16
_BUSY_SECONDS = 120

WORK = "(SELECT number FROM works WHERE id = ?)"

# Row numbers only join tables and keep order. They repeat after a backup is restored, so nothing
# is derived from them: codewords follow from works.id and a holder's identifier.
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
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


def now() -> str:
    """The time as the records hold it: fine enough to tell a work from a copy made just after."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    """Turn what SQLite raises into one of our errors."""
    try:
        yield
    except sqlite3.Error as error:
        raise VaultError(f"cannot use the records in {path}: {error}") from error


def uri_of(path: Path) -> str:
    """`Path.as_uri` would make a Windows share's server an authority, which SQLite refuses."""
    return "file:" + quote(os.fsencode(path.absolute()), safe="")


def open_records(path: Path) -> sqlite3.Connection:
    """Call it, and use the result, within `reporting`."""
    db = sqlite3.connect(
        f"{uri_of(path)}?mode=rw",
        uri=True,
        timeout=_BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    db.execute("PRAGMA foreign_keys = ON")
    # A commit deletes the journal; EXTRA makes that, too, survive a power cut.
    db.execute("PRAGMA synchronous = EXTRA")
    db.execute("PRAGMA fullfsync = ON")  # On macOS, a plain sync stops at the drive's cache.
    db.row_factory = sqlite3.Row
    return db


@contextmanager
def connect(path: Path) -> Iterator[sqlite3.Connection]:
    """A short-lived connection, so that a Vault may be shared by threads and forked processes."""
    with reporting(path), closing(open_records(path)) as db:
        yield db


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """All of the block or none of it. Writers take turns."""
    with connect(path) as db:
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        yield db
        db.execute("COMMIT")


def start_records(
    db: sqlite3.Connection, key_check: str | None, salt: bytes, *, issue_only: bool = False
) -> None:
    """Lay out an empty file, in a transaction that the caller commits."""
    db.executescript("BEGIN;" + _SCHEMA)
    db.execute("INSERT INTO main.vault VALUES (?, ?, ?, ?)", (now(), key_check, salt, issue_only))


def check_format(db: sqlite3.Connection, folder: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise VaultError(f"the records in {folder} are damaged, or are not leaktrace's")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise VaultError(
            f"the vault in {folder} has format {version}, newer than the {FORMAT_VERSION} that"
            " this leaktrace knows: upgrade leaktrace"
        )
