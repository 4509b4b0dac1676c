"""Different originals under one name, such as a still and its retouched self.

They look alike, so a verdict must say which it means. Each is numbered in the order in which it was
first registered, and the number is shown in the work's name.
"""

import re
import sqlite3

from leaktrace.vault.records import EXTERNAL_STREAM, STREAM

_VERSIONED = re.compile(r"(.*) \(version (\d{1,9})\)", re.DOTALL)


def split_version(text: str) -> tuple[str, int] | None:
    match = _VERSIONED.fullmatch(text)
    return (match[1], int(match[2])) if match else None


def number_versions(db: sqlite3.Connection, name: str) -> None:
    """Number the originals of this name, if there are several. A new one always comes last."""
    _number(db, name, "min(version) NULLS LAST, min(number)")


def renumber_versions(db: sqlite3.Connection, name: str) -> None:
    """After a merge. Their dates give an order on which both vaults agree."""
    _number(db, name, "min(registered), sha256")


def _number(db: sqlite3.Connection, name: str, order: str) -> None:
    files = f"name = ? AND sha256 IS NOT NULL AND medium NOT IN ('{STREAM}', '{EXTERNAL_STREAM}')"
    query = f"SELECT sha256 FROM main.works WHERE {files} GROUP BY sha256 ORDER BY {order}"
    if len(hashes := db.execute(query, (name,)).fetchall()) > 1:
        db.executemany(
            f"UPDATE main.works SET version = ? WHERE {files} AND sha256 = ?",
            [(version, name, sha256) for version, (sha256,) in enumerate(hashes, 1)],
        )
