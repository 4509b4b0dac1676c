"""What the vault remembers of works, copies and traces."""

import hashlib
import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaktrace.keys import Key
from leaktrace.vault.errors import VaultError
from leaktrace.vault.people import Person

EXTERNAL = "external"
"""The medium of a work that other tools mark and read."""
STREAM, EXTERNAL_STREAM = "stream", "external-stream"


@dataclass(frozen=True)
class Marking:
    """How a work is marked, as its medium chose when the work was registered."""

    medium: str
    marker_version: str
    parameters: Mapping[str, Any] = field(repr=False)
    length: int
    snr_db: float
    """The signal-to-noise ratio of a symbol to expect after `typical_edit`."""
    typical_edit: str
    copy_bytes: int


@dataclass(frozen=True)
class Work:
    """A registered original, or a code for someone else's embedder."""

    id: str
    name: str
    sha256: str | None
    """Of the original, if the vault has one."""
    registered: str
    marking: Marking
    max_colluders: int
    biases: NDArray[np.float64] = field(repr=False, compare=False)
    seal: str = field(repr=False, default="")

    @property
    def is_stream(self) -> bool:
        """Whether its positions are segments, and its holders are viewers."""
        return self.marking.medium in (STREAM, EXTERNAL_STREAM)

    def expected_seal(self, key: Key, salt: bytes) -> str:
        """Ties the work's key to all that its codewords and carriers follow from."""
        marking = self.marking
        settings = [self.id, self.sha256, marking.medium, marking.marker_version]
        text = json.dumps([*settings, dict(marking.parameters), self.max_colluders], sort_keys=True)
        digest = hashlib.sha256(text.encode() + self.biases.astype("<f8").tobytes())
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
    """Whether the person's name lists several, since release 0.1.0 did not note which it was."""


@dataclass(frozen=True)
class PastTrace:
    """A trace that tested a work's recipients."""

    traced: str
    leak_sha256: str
    false_accusation: float
    outcome: str
    accused: tuple[bytes, ...] = field(repr=False)


WORK_COLUMNS = (
    "id, name, sha256, medium, marker_version, parameters, max_colluders, snr_db, typical_edit,"
    " copy_bytes, registered, seal, biases"
)
"""Those that `load_work` reads."""


def load_work(row: sqlite3.Row) -> Work:
    try:
        biases = np.frombuffer(row["biases"], "<f8").astype(np.float64)
        parameters = dict(json.loads(row["parameters"]))
    except (ValueError, TypeError):
        raise VaultError(
            f"the records are damaged: those of {row['name']} cannot be read"
        ) from None
    marking = Marking(
        row["medium"],
        row["marker_version"],
        parameters,
        len(biases),
        row["snr_db"],
        row["typical_edit"],
        row["copy_bytes"],
    )
    identity = row["id"], row["name"], row["sha256"], row["registered"]
    return Work(*identity, marking, row["max_colluders"], biases, row["seal"])


def store_work(db: sqlite3.Connection, work: Work, descriptor: bytes) -> None:
    marking = work.marking
    values = {
        "id": work.id,
        "name": work.name,
        "sha256": work.sha256,
        "medium": marking.medium,
        "marker_version": marking.marker_version,
        "parameters": json.dumps(dict(marking.parameters)),
        "max_colluders": work.max_colluders,
        "snr_db": marking.snr_db,
        "typical_edit": marking.typical_edit,
        "copy_bytes": marking.copy_bytes,
        "registered": work.registered,
        "seal": work.seal,
        "biases": work.biases.astype("<f8").tobytes(),
        "last_issue": db.execute("SELECT coalesce(max(number), 0) FROM issues").fetchone()[0],
    }
    query = f"INSERT INTO works ({', '.join(values)}) VALUES (:{', :'.join(values)})"
    row = db.execute(query, values).lastrowid, hashlib.sha256(descriptor).hexdigest(), descriptor
    db.execute("INSERT INTO descriptors (work, sha256, descriptor) VALUES (?, ?, ?)", row)
