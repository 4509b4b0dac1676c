"""Folders outside the vault that hold people's names, which an erasure cannot reach."""

import os
import re
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from leaktrace.files.outputs import real_path
from leaktrace.vault.database import PERSON, now

Kind = Literal["copies", "backup", "export", "merged vault", "original vault"]


@dataclass(frozen=True)
class Location:
    kind: Kind
    path: Path
    noted: str


def note_location(
    db: sqlite3.Connection, kind: Kind, folder: Path, people: Iterable[bytes | None] = (None,)
) -> None:
    """`people` are identifiers. None stands for anyone."""
    query = f"""INSERT INTO locations (kind, path, person, noted)
        SELECT kind, path, person, noted
        FROM (SELECT ? AS kind, ? AS path, {PERSON} AS person, ? AS noted) new
        WHERE NOT EXISTS (SELECT 1 FROM locations WHERE person IS new.person AND path = new.path)"""
    path, time = os.fsencode(real_path(folder)), now()
    db.executemany(query, ((kind, path, identifier, time) for identifier in people))


def locations_of(db: sqlite3.Connection, identifiers: Iterable[bytes]) -> list[Location]:
    query = f"SELECT kind, path, noted FROM locations WHERE person IS NULL OR person = {PERSON}"
    found = {
        path: Location(kind, Path(os.fsdecode(path)), noted)
        for identifier in identifiers
        for kind, path, noted in db.execute(query, (identifier,))
    }
    return sorted(found.values(), key=lambda each: each.noted)


def redact_locations(db: sqlite3.Connection, mention: re.Pattern[str]) -> None:
    """A folder may be called after someone. Enough of its path stays to find it for others."""
    for (path,) in db.execute("SELECT DISTINCT path FROM locations").fetchall():
        if (redacted := os.fsencode(mention.sub("…", os.fsdecode(path)))) != path:
            db.execute("UPDATE locations SET path = ? WHERE path = ?", (redacted, path))
