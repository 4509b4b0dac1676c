"""What the vault remembers of works, copies and traces."""

import hashlib
import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leaktrace.keys import Key
from leaktrace.vault.database import WORK
from leaktrace.vault.errors import DamagedVaultError
from leaktrace.vault.people import Person

EXTERNAL = "external"
"""The medium of a work that other tools mark and read."""
STREAM, EXTERNAL_STREAM = "stream", "external-stream"


@dataclass(frozen=True)
class Marking:
    """How a track is marked, as was chosen when it was registered."""

    medium: str
    """The one that reads it."""
    marker_version: str
    parameters: Mapping[str, Any] = field(repr=False)
    length: int
    snr_db: float
    """The signal-to-noise ratio of a symbol to expect after `typical_edit`."""
    typical_edit: str
    copy_bytes: int


class NewTrack(NamedTuple):
    """A track that is planned, and not yet registered."""

    name: str
    marking: Marking
    descriptor: bytes


@dataclass(frozen=True)
class Track:
    """A part of a work that is marked by itself, with a key and a code of its own."""

    number: int
    """Its row. It means nothing in another vault."""
    name: str
    marking: Marking
    biases: NDArray[np.float64] = field(repr=False, compare=False)
    seal: str = field(repr=False)


@dataclass(frozen=True)
class Work:
    """A registered original, or a code for someone else's embedder."""

    id: str
    name: str
    """Such as "stills/a.jpg", or "stills/a.jpg (version 2)" if other originals share it."""
    sha256: str | None
    """Of the original, if the vault has one."""
    registered: str
    medium: str
    """The one that writes its copies."""
    max_colluders: int
    tracks: tuple[Track, ...] = field(repr=False)
    version: int | None = None

    @property
    def main_track(self) -> Track:
        """The first. A stream, and a code for another embedder, have no other."""
        return self.tracks[0]

    @property
    def is_stream(self) -> bool:
        """Whether its positions are segments, and its holders are viewers."""
        return self.medium in (STREAM, EXTERNAL_STREAM)

    def seal_of(self, marking: Marking, biases: NDArray[np.float64], key: Key, salt: bytes) -> str:
        """Ties a track's key to all that its codewords and carriers follow from."""
        settings = [self.id, self.sha256, marking.medium, marking.marker_version]
        text = json.dumps([*settings, dict(marking.parameters), self.max_colluders], sort_keys=True)
        digest = hashlib.sha256(text.encode() + biases.astype("<f8").tobytes())
        return key.derive("seal", digest.hexdigest(), salt).secret_bytes()[:16].hex()


@dataclass(frozen=True)
class Issue:
    """One person's codeword in one work. It is recorded before any copy is written."""

    person: Person
    """With the name, email and id under which they were listed at the time."""
    issued: str
    copy_hashes: tuple[str, ...]
    """The SHA-256 of each file written with it: one, unless an encoder has changed."""
    name_in_doubt: bool = False
    """Whether the name lists several, since two vaults or release 0.1.0 took them for one."""
    streamed: bool = False
    """Whether the holder is a viewer, for whom no file is written."""


@dataclass(frozen=True)
class PastTrace:
    """A trace that tested a work's recipients."""

    traced: str
    leak_sha256: str
    false_accusation: float
    outcome: str
    accused: tuple[bytes, ...] = field(repr=False)


def load_works(db: sqlite3.Connection, condition: str = "1", *values: object) -> list[Work]:
    """Those that meet a condition on the table of works, earliest first."""
    query = f"""SELECT w.id, w.name, w.sha256, w.registered, w.medium, w.max_colluders,
            w.version, t.number, t.name AS track_name, t.medium AS track_medium, marker_version,
            parameters, snr_db, typical_edit, copy_bytes, biases, seal
        FROM (SELECT number, id, name, sha256, registered, medium, max_colluders, version
            FROM works WHERE {condition}) w
        LEFT JOIN tracks t ON t.work = w.number ORDER BY w.number, t.number"""
    works = []
    for _, group in groupby(db.execute(query, values), key=lambda row: row["id"]):
        first, *_ = rows = list(group)
        version = first["version"]
        name = f"{first['name']} (version {version})" if version else first["name"]
        identity = first["id"], name, first["sha256"], first["registered"]
        tracks = tuple(map(_load_track, rows))
        works.append(Work(*identity, first["medium"], first["max_colluders"], tracks, version))
    return works


def _load_track(row: sqlite3.Row) -> Track:
    try:
        biases = np.frombuffer(row["biases"], "<f8").astype(np.float64)
        parameters = dict(json.loads(row["parameters"]))
    except (ValueError, TypeError):
        raise DamagedVaultError(
            f"the records are damaged: those of {row['name']} cannot be read"
        ) from None
    marking = Marking(
        row["track_medium"],
        row["marker_version"],
        parameters,
        len(biases),
        row["snr_db"],
        row["typical_edit"],
        row["copy_bytes"],
    )
    return Track(row["number"], row["track_name"], marking, biases, row["seal"])


def store_work(db: sqlite3.Connection, work: Work) -> None:
    db.execute(
        """INSERT INTO works (id, name, sha256, medium, max_colluders, registered, last_issue)
        SELECT ?, ?, ?, ?, ?, ?, coalesce(max(number), 0) FROM issues""",
        (work.id, work.name, work.sha256, work.medium, work.max_colluders, work.registered),
    )


def store_track(
    db: sqlite3.Connection, work: Work, track: NewTrack, biases: NDArray[np.float64], seal: str
) -> None:
    marking = track.marking
    values = {
        "work": db.execute(f"SELECT {WORK}", (work.id,)).fetchone()[0],
        "name": track.name,
        "medium": marking.medium,
        "marker_version": marking.marker_version,
        "parameters": json.dumps(dict(marking.parameters)),
        "snr_db": marking.snr_db,
        "typical_edit": marking.typical_edit,
        "copy_bytes": marking.copy_bytes,
        "seal": seal,
        "biases": biases.astype("<f8").tobytes(),
    }
    query = f"INSERT INTO tracks ({', '.join(values)}) VALUES (:{', :'.join(values)})"
    number = db.execute(query, values).lastrowid
    db.execute(
        "INSERT INTO descriptors (track, sha256, descriptor) VALUES (?, ?, ?)",
        (number, hashlib.sha256(track.descriptor).hexdigest(), track.descriptor),
    )
