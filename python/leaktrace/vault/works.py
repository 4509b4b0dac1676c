"""A vault's works: their originals, keys and codes."""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from leaktrace.errors import InputError
from leaktrace.files.durable import file_sha256
from leaktrace.keys import Key
from leaktrace.tracing import Codebook
from leaktrace.vault import layout
from leaktrace.vault.database import WORK, now
from leaktrace.vault.errors import VaultError
from leaktrace.vault.folder import Folder
from leaktrace.vault.records import (
    EXTERNAL,
    STREAM,
    WORK_COLUMNS,
    Marking,
    Work,
    load_work,
    store_work,
)

MAX_COLLUDERS = 10
"""The coalition that a new work's biases are tuned for. The bound holds for any size."""

BRING_HOME = "viewers issued from an export are tested only after `leaktrace vault merge EXPORT`"

# A million viewers of a two-hour film fit. Further codewords are derived again at each scan.
_CODE_BYTES = 460 * 10**6
# A picture's descriptor is smaller, and a film's takes megabytes.
_SMALL_BYTES = 1 << 17
# The number of a work's first issue, or NULL if nobody has it. A stream counts as out from the
# start, since its viewers may be on record in an export alone.
_FIRST_OUT = f"""(CASE medium WHEN '{STREAM}' THEN 0
    ELSE (SELECT min(number) FROM issues WHERE issues.work = works.number) END)"""


class _Descriptors(Mapping[str, bytes]):
    def __init__(self, small: dict[str, bytes | None], read: Callable[[str], bytes]) -> None:
        self._small, self._read = small, read

    def __getitem__(self, work_id: str) -> bytes:
        known = self._small[work_id]
        return self._read(work_id) if known is None else known

    def __iter__(self) -> Iterator[str]:
        return iter(self._small)

    def __len__(self) -> int:
        return len(self._small)


class Works(Folder):
    def works(self) -> list[Work]:
        return self._works("1 = ?", 1)

    def work(self, reference: str, *, streams_first: bool = False) -> Work:
        """The work with this id or name, or whose id starts with these six or more characters."""
        if (work := self.find_work(reference, streams_first=streams_first)) is None:
            raise InputError(f"no work in the vault is called {reference!r}")
        return work

    def find_work(self, reference: str, *, streams_first: bool = False) -> Work | None:
        found = self._works("id = ?", reference) or self._works("name = ?", reference)
        if not found and len(reference) >= 6:
            found = self._works("instr(id, ?) = 1", reference)
        if streams_first:
            found = [work for work in found if work.is_stream] or found
        if len(found) > 1:
            choices = ", ".join(work.id for work in found[:5])
            raise InputError(f"{len(found)} works match {reference!r}: give an id ({choices})")
        return found[0] if found else None

    def work_with_hash(self, sha256: str, medium: str) -> Work | None:
        return next(iter(self.works_with_hash(sha256, medium)), None)

    def works_with_hash(self, sha256: str, medium: str) -> list[Work]:
        """One file can be several works: screeners, and a stream for each length of segment."""
        return [work for work in self._works("sha256 = ?", sha256) if work.marking.medium == medium]

    def media(self) -> list[str]:
        """The media of the works that have an original."""
        query = "SELECT medium FROM works WHERE sha256 IS NOT NULL GROUP BY medium"
        with self._read() as db:
            return [medium for (medium,) in db.execute(query)]

    def descriptors(self, medium: str) -> Mapping[str, bytes]:
        """By id, for every work of a medium that anyone may have received.

        Large ones are read each time that they are asked for, and are not kept.
        """
        self._check_traces()
        query = f"""SELECT id, CASE WHEN length(descriptor) <= {_SMALL_BYTES} THEN descriptor END,
            d.sha256 FROM works JOIN descriptors d ON work = number
            WHERE medium = ? AND {_FIRST_OUT} IS NOT NULL ORDER BY number"""
        with self._read() as db:
            rows = db.execute(query, (medium,))
            small = {id_: data and _checked(id_, data, sha256) for id_, data, sha256 in rows}
        return _Descriptors(small, self._descriptor)

    def descriptor(self, work: Work) -> bytes:
        self._check_traces()
        return self._descriptor(work.id)

    def works_made_after(self, work: Work) -> dict[str, str]:
        """The media of the works that could hold a copy of this one, by id, the largest first."""
        query = f"""SELECT id, medium FROM works WHERE number > {WORK} AND sha256 IS NOT NULL
            AND last_issue >= (SELECT {_FIRST_OUT} FROM works WHERE id = ?)
            ORDER BY copy_bytes DESC, number"""
        with self._read() as db:
            return dict(db.execute(query, (work.id, work.id)).fetchall())

    def register(
        self,
        original: Path,
        sha256: str,
        marking: Marking,
        descriptor: bytes,
        *,
        name: str | None = None,
        max_colluders: int = MAX_COLLUDERS,
    ) -> Work:
        """Keep a copy of an original, and give it a code of its own. Hold the lock.

        Without a `name`, the file's serves, and a known original remains the work that it is.
        """
        self._main_key()
        layout.store_original(self.path, original, sha256)
        if name is None and (known := self.work_with_hash(sha256, marking.medium)):
            return known
        return self._add_work(name or original.name, sha256, marking, max_colluders, descriptor)

    def register_code(
        self, name: str, length: int, max_colluders: int = MAX_COLLUDERS, medium: str = EXTERNAL
    ) -> Work:
        """Add a work that is marked and read by other tools. Hold the lock."""
        if self.find_work(name):
            raise InputError(f"the vault already has a work called {name!r}")
        layout.make_private_folder(self.path / layout.ORIGINALS)  # Tells that records have existed.
        marking = Marking(medium, "", {}, length, 0.0, "", 0)
        return self._add_work(name, None, marking, max_colluders, b"")

    def original(self, work: Work) -> Path:
        """The vault's copy of a work's original, checked against its hash."""
        self._check_traces()
        if work.sha256 is None:
            raise InputError(f"{work.name} was registered without an original")
        path = self.path / layout.ORIGINALS / work.sha256
        if not self._is_sound(path):
            raise VaultError(
                f"the original of {work.name} is missing from the vault or damaged: copy it, or"
                f" its backup, to {path}"
            )
        return path

    def work_key(self, work: Work) -> Key:
        """The key from which a work's codewords and carriers follow, and no other work's."""
        if self._key is None:
            key = layout.read_key(self.path / layout.WORK_KEYS / work.id)
        else:
            key = self._key.derive("work", work.id)
        if work.expected_seal(key, self._salt) != work.seal:
            raise VaultError(f"the record of {work.name} in {self.path} has been altered")
        return key

    def codebook(self, work: Work, identifiers: Sequence[bytes]) -> Codebook:
        """The work's code, with a row for each of these people."""
        if not identifiers:
            advice = f": {BRING_HOME}" if work.is_stream else ""
            raise InputError(f"nobody has been issued a codeword in {work.name}{advice}")
        return code_of(work, self.work_key(work), identifiers)

    def record_package(self, work: Work, description: str) -> None:
        """Remember how a stream was encoded, for its viewers' playlists."""
        with self._write() as db:
            query = f"INSERT INTO packages (work, description) VALUES ({WORK}, ?)"
            db.execute(query, (work.id, description))

    def packages(self, work: Work) -> list[str]:
        """The descriptions that `record_package` took, earliest first."""
        query = f"SELECT description FROM packages WHERE work = {WORK} ORDER BY number"
        with self._read() as db:
            return [description for (description,) in db.execute(query, (work.id,))]

    def _descriptor(self, work_id: str) -> bytes:
        query = f"SELECT descriptor, sha256 FROM descriptors WHERE work = {WORK}"
        with self._read() as db:
            if not (row := db.execute(query, (work_id,)).fetchone()):
                raise VaultError(f"the records are damaged: {work_id} has lost its descriptor")
        return _checked(work_id, *row)

    def _is_sound(self, original: Path) -> bool:
        """A film takes long to hash, so that is repeated only if its file has been touched."""
        if not original.exists():
            return False
        stat = original.stat()
        state = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        if self._sound_originals.get(original) != state and file_sha256(original) != original.name:
            return False
        self._sound_originals[original] = state
        return True

    def _check_traces(self) -> None:
        if self.is_issue_only:
            raise VaultError(f"{self.path} can only issue: trace with the vault that it came from")

    def _add_work(
        self, name: str, sha256: str | None, marking: Marking, colluders: int, descriptor: bytes
    ) -> Work:
        work_id = secrets.token_hex(8)
        key = self._main_key().derive("work", work_id)
        code = Codebook.tardos(key, users=1, length=marking.length, max_colluders=colluders)
        marking = replace(marking, parameters=json.loads(json.dumps(dict(marking.parameters))))
        work = Work(work_id, name, sha256, now(), marking, code.max_colluders, code.biases)
        work = replace(work, seal=work.expected_seal(key, self._salt))
        with self._write() as db:
            store_work(db, work, descriptor)
        return work

    def _works(self, condition: str, value: object) -> list[Work]:
        query = f"SELECT {WORK_COLUMNS} FROM works WHERE {condition} ORDER BY number"
        with self._read() as db:
            return [load_work(row) for row in db.execute(query, (value,))]


def _checked(work_id: str, descriptor: object, sha256: str) -> bytes:
    if not isinstance(descriptor, bytes) or hashlib.sha256(descriptor).hexdigest() != sha256:
        raise VaultError(f"the records are damaged: the descriptor of {work_id} has changed")
    return descriptor


def code_of(work: Work, work_key: Key, identifiers: Sequence[bytes]) -> Codebook:
    return Codebook.tardos(
        work_key.derive("code"),
        users=identifiers,
        length=work.marking.length,
        max_colluders=work.max_colluders,
        biases=work.biases,
        memory=_CODE_BYTES,
    )
