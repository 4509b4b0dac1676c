"""The Vault: the key, the originals, and who received which copy."""

import json
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

import filelock

from ..errors import InputError
from ..keys import Key
from ..tracing import Codebook
from . import layout, upkeep
from .database import check_format, now, transaction
from .errors import VaultError
from .files import OWNER_ONLY, PARTIAL_SUFFIX, file_sha256
from .people import IDENTIFIER_BYTES, Person, Recipient, enrol, load_person
from .records import Issue, Marking, PastTrace, Work, load_work, store_work

MAX_COLLUDERS = 10
"""The coalition that a new work's biases are tuned for. The bound holds for any size."""

_WORK = "(SELECT number FROM works WHERE id = ?)"
_PERSON = "(SELECT number FROM people WHERE identifier = ?)"
_ISSUE = f"(SELECT number FROM issues WHERE work = {_WORK} AND person = {_PERSON})"


class Vault:
    """Opens the vault in a folder: by default $LEAKTRACE_VAULT, or the user's data folder.

    It keeps nothing open, so threads and processes may share it, and it needs no closing.
    """

    def __init__(self, path: str | PathLike[str] | None = None) -> None:
        self.path = layout.vault_folder(path)
        if not self.exists(self.path):
            if (self.path / layout.ORIGINALS).exists():
                layout.check_unused(self.path)
            raise VaultError(
                f"there is no vault in {self.path}: `leaktrace mark` makes one, and --vault names"
                " one that is elsewhere"
            )
        with self._read() as db:
            check_format(db, self.path)
            (check,) = db.execute("SELECT key_check FROM vault").fetchone()
        self._key = None if check is None else layout.read_key(self.path / layout.KEY)
        if self._key is not None and layout.key_check(self._key) != check:
            raise VaultError(f"the key in {self.path} is not the key of its records")

    @staticmethod
    def exists(path: str | PathLike[str] | None = None) -> bool:
        return (layout.vault_folder(path) / layout.RECORDS).exists()

    @classmethod
    def create(cls, path: str | PathLike[str] | None = None) -> "Vault":
        """Open the vault, first making it, with a new key, if there is none."""
        folder = layout.vault_folder(path)
        if not cls.exists(folder):
            layout.check_unused(folder)
            layout.make_private_folder(folder)
            with filelock.FileLock(folder / layout.LOCK, mode=OWNER_ONLY):
                if not cls.exists(folder):
                    layout.initialise(folder)
        return cls(folder)

    def __repr__(self) -> str:
        return f"Vault({str(self.path)!r})"

    @property
    def is_export(self) -> bool:
        """Whether it holds only some works' keys, and not the main key."""
        return self._key is None

    @contextmanager
    def lock(self, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Be the only one to add originals and write copies. Death releases the lock."""
        lock = filelock.FileLock(self.path / layout.LOCK, mode=OWNER_ONLY)
        try:
            held = lock.acquire(blocking=False)
        except filelock.Timeout:
            on_wait()
            held = lock.acquire()
        with held:
            for leftover in (self.path / layout.ORIGINALS).glob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            yield

    # Works

    def works(self) -> list[Work]:
        return self._works("1 = ?", 1)

    def work(self, reference: str) -> Work:
        """The work with this id or name, or whose id starts with these six or more characters."""
        if (work := self.find_work(reference)) is None:
            raise InputError(f"no work in the vault is called {reference!r}")
        return work

    def find_work(self, reference: str) -> Work | None:
        found = self._works("id = ?", reference) or self._works("name = ?", reference)
        if not found and len(reference) >= 6:
            found = self._works("instr(id, ?) = 1", reference)
        if len(found) > 1:
            choices = ", ".join(work.id for work in found[:5])
            raise InputError(f"{len(found)} works match {reference!r}: give an id ({choices})")
        return found[0] if found else None

    def work_with_hash(self, sha256: str, medium: str) -> Work | None:
        """One file can be two works: a film that is sent as screeners, and also streamed."""
        return next(
            (w for w in self._works("sha256 = ?", sha256) if w.marking.medium == medium), None
        )

    def media(self) -> list[str]:
        """The media of the works that have an original."""
        query = "SELECT medium FROM works WHERE sha256 IS NOT NULL GROUP BY medium"
        with self._read() as db:
            return [medium for (medium,) in db.execute(query)]

    def descriptors(self, medium: str) -> dict[str, bytes]:
        """By id, for every work of a medium that anyone has received."""
        query = """SELECT id, descriptor FROM works WHERE medium = ?
            AND EXISTS (SELECT 1 FROM issues WHERE work = works.number) ORDER BY number"""
        with self._read() as db:
            return dict(db.execute(query, (medium,)).fetchall())

    def works_made_after(self, work: Work) -> dict[str, str]:
        """The media of the works that could hold a copy of this one, by id, the largest first."""
        query = f"""SELECT id, medium FROM works WHERE number > {_WORK}
            AND registered >= (SELECT min(issued) FROM issues WHERE work = {_WORK})
            ORDER BY copy_bytes DESC, number"""
        with self._read() as db:
            return dict(db.execute(query, (work.id, work.id)).fetchall())

    def register(self, original: Path, sha256: str, marking: Marking, descriptor: bytes) -> Work:
        """Keep a copy of an original, and give it a code of its own. Hold the lock."""
        self._main_key()
        layout.store_original(self.path, original, sha256)
        known = self.work_with_hash(sha256, marking.medium)
        return known or self._add_work(original.name, sha256, marking, MAX_COLLUDERS, descriptor)

    def register_code(self, name: str, length: int, max_colluders: int = MAX_COLLUDERS) -> Work:
        """Add a work that is marked and read by other tools. Hold the lock."""
        if self.find_work(name):
            raise InputError(f"the vault already has a work called {name!r}")
        layout.make_private_folder(self.path / layout.ORIGINALS)  # Tells that records have existed.
        marking = Marking("external", "", {}, length, 0.0, "", 0)
        return self._add_work(name, None, marking, max_colluders, b"")

    def original(self, work: Work) -> Path:
        """The vault's copy of a work's original, checked against its hash."""
        if work.sha256 is None:
            raise InputError(f"{work.name} was registered without an original")
        path = self.path / layout.ORIGINALS / work.sha256
        if not path.exists() or file_sha256(path) != work.sha256:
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
        if work.expected_seal(key) != work.seal:
            raise VaultError(f"the record of {work.name} in {self.path} has been altered")
        return key

    def codebook(self, work: Work, identifiers: Sequence[bytes]) -> Codebook:
        """The work's code, with a row for each of these people."""
        return Codebook.tardos(
            self.work_key(work).derive("code"),
            users=list(identifiers),
            length=work.marking.length,
            max_colluders=work.max_colluders,
            biases=work.biases,
        )

    # People and their copies

    def enrol(self, recipients: Sequence[Recipient], *, renamed: bool = False) -> list[Person]:
        """The person behind each recipient. `renamed` accepts new details for a known one."""
        with self._write() as db:
            return enrol(db, recipients, renamed)

    def issue(self, work: Work, people: Iterable[Person]) -> None:
        """Record that these people hold their codeword in a work, before it is used."""
        time = now()
        with self._write() as db:
            db.executemany(
                f"INSERT INTO issues VALUES (NULL, {_WORK}, {_PERSON}, ?) ON CONFLICT DO NOTHING",
                ((work.id, person.identifier, time) for person in people),
            )

    def first_issued(self) -> dict[bytes, str]:
        """By identifier, when each person was first issued a codeword in any work."""
        query = """SELECT identifier, first FROM people JOIN
            (SELECT person, min(issued) AS first FROM issues GROUP BY person) ON person = number"""
        with self._read() as db:
            return dict(db.execute(query).fetchall())

    def holders(self, work: Work) -> list[bytes]:
        """The identifier of everyone who was issued a codeword in a work, earliest first."""
        query = f"""SELECT identifier FROM issues JOIN people ON people.number = person
            WHERE work = {_WORK} ORDER BY issues.number"""
        with self._read() as db:
            return [identifier for (identifier,) in db.execute(query, (work.id,))]

    def issues(self, work: Work, identifiers: Iterable[bytes] | None = None) -> list[Issue]:
        """Who received a work and when: everyone, or those among these people who did."""
        identifiers = self.holders(work) if identifiers is None else identifiers
        query = f"SELECT * FROM issues WHERE number = {_ISSUE}"
        with self._read() as db:
            rows = (db.execute(query, (work.id, person)).fetchone() for person in identifiers)
            return [_load_issue(db, row) for row in rows if row]

    def record_copies(self, work: Work, hashes: Iterable[tuple[Person, str]]) -> None:
        with self._write() as db:
            db.executemany(
                f"INSERT INTO copies VALUES ({_ISSUE}, ?) ON CONFLICT DO NOTHING",
                ((work.id, person.identifier, sha256) for person, sha256 in hashes),
            )

    def owners(self, hashes: Iterable[str]) -> dict[str, Person]:
        """For each of these files that is a recorded copy, whose copy it is."""
        query = "SELECT person FROM copies JOIN issues ON number = issue WHERE sha256 = ?"
        with self._read() as db:
            rows = ((sha256, db.execute(query, (sha256,)).fetchone()) for sha256 in hashes)
            return {sha256: load_person(db, row[0]) for sha256, row in rows if row}

    def record_delivery_list(self, sha256: str) -> None:
        with self._write() as db:
            db.execute("INSERT OR IGNORE INTO delivery_lists VALUES (?)", (sha256,))

    def wrote_delivery_list(self, sha256: str) -> bool:
        with self._read() as db:
            query = "SELECT 1 FROM delivery_lists WHERE sha256 = ?"
            return db.execute(query, (sha256,)).fetchone() is not None

    # Traces

    def record_trace(self, work: Work, trace: PastTrace) -> None:
        facts = trace.traced, trace.leak_sha256, trace.false_accusation, trace.outcome
        with self._write() as db:
            db.execute(
                f"INSERT INTO traces VALUES (NULL, {_WORK}, ?, ?, ?, ?, ?)",
                (work.id, *facts, b"".join(trace.accused)),
            )

    def traces(self, work: Work) -> list[PastTrace]:
        query = f"""SELECT traced, leak_sha256, false_accusation, outcome, accused FROM traces
            WHERE work = {_WORK} ORDER BY number"""
        with self._read() as db:
            return [
                PastTrace(traced, leak, rate, outcome, _split_identifiers(accused))
                for traced, leak, rate, outcome, accused in db.execute(query, (work.id,))
            ]

    # Upkeep

    def verify(self) -> list[str]:
        """Check the records, the keys and every original. Returns what is wrong."""
        return upkeep.verify(self)

    def backup(self, destination: str | PathLike[str]) -> "Vault":
        """Copy the whole vault, even while it is in use, to a new or empty folder."""
        return Vault(upkeep.backup(self, Path(destination).expanduser()))

    def export(self, works: Work | Sequence[Work], destination: str | PathLike[str]) -> "Vault":
        """Make a vault that can trace these works, without the main key or any other work."""
        works = [works] if isinstance(works, Work) else works
        return Vault(upkeep.export(self, works, Path(destination).expanduser()))

    def _main_key(self) -> Key:
        if self._key is None:
            raise VaultError(f"{self.path} is an export, and cannot take new works")
        return self._key

    def _add_work(
        self, name: str, sha256: str | None, marking: Marking, colluders: int, descriptor: bytes
    ) -> Work:
        work_id = secrets.token_hex(8)
        key = self._main_key().derive("work", work_id)
        code = Codebook.tardos(key, users=1, length=marking.length, max_colluders=colluders)
        marking = replace(marking, parameters=json.loads(json.dumps(dict(marking.parameters))))
        work = Work(work_id, name, sha256, now(), marking, code.max_colluders, code.biases)
        work = replace(work, seal=work.expected_seal(key))
        with self._write() as db:
            store_work(db, work, descriptor)
        return work

    def _works(self, condition: str, value: object) -> list[Work]:
        with self._read() as db:
            rows = db.execute(f"SELECT * FROM works WHERE {condition} ORDER BY number", (value,))
            return [load_work(row) for row in rows]

    def _read(self) -> AbstractContextManager[sqlite3.Connection]:
        return transaction(self.path / layout.RECORDS)

    def _write(self) -> AbstractContextManager[sqlite3.Connection]:
        return transaction(self.path / layout.RECORDS, write=True)


def _load_issue(db: sqlite3.Connection, row: sqlite3.Row) -> Issue:
    hashes = db.execute("SELECT sha256 FROM copies WHERE issue = ?", (row["number"],)).fetchall()
    return Issue(load_person(db, row["person"]), row["issued"], tuple(h for (h,) in hashes))


def _split_identifiers(joined: bytes) -> tuple[bytes, ...]:
    starts = range(0, len(joined), IDENTIFIER_BYTES)
    return tuple(joined[start : start + IDENTIFIER_BYTES] for start in starts)
