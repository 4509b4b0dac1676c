"""Format 4: sketches, by which a trace rules later originals out without opening them."""

import sqlite3

# They follow from the originals, and the first trace that needs one makes it.
_SKETCHES = """
CREATE TABLE sketches (
    track INTEGER NOT NULL REFERENCES tracks,
    level INTEGER NOT NULL,
    crc32 INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (track, level)
)"""


def migrate(db: sqlite3.Connection) -> None:
    db.execute(_SKETCHES)
