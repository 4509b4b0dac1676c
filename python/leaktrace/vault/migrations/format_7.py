"""Format 7: revoking a stream's viewers."""

import sqlite3

_CHANGES = """
-- The latest that was decided of a viewer, who may be on record only in an export.
CREATE TABLE revocations (
    work INTEGER NOT NULL REFERENCES works,
    identifier BLOB NOT NULL,
    is_revoked INTEGER NOT NULL,
    changed TEXT NOT NULL,
    PRIMARY KEY (work, identifier)
) WITHOUT ROWID;

-- Where this vault has written a package, or viewers' playlists.
CREATE TABLE package_folders (
    work INTEGER NOT NULL REFERENCES works,
    path BLOB NOT NULL,
    PRIMARY KEY (work, path)
) WITHOUT ROWID
"""


def migrate(db: sqlite3.Connection) -> None:
    for statement in _CHANGES.split(";"):
        db.execute(statement)
