"""Verifying a vault, backing it up, exporting works from it and merging their viewers back."""

import hashlib
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from leaktrace.errors import InputError, OutputError
from leaktrace.files.outputs import real_path
from leaktrace.vault import layout
from leaktrace.vault.database import Database, has_sound_wal, now
from leaktrace.vault.errors import DamagedVaultError, VaultError
from leaktrace.vault.holders import Holders
from leaktrace.vault.outgoing import check_not_outgoing
from leaktrace.vault.records import Work, load_works
from leaktrace.vault.viewers import identifier_of
from leaktrace.vault.works import Works

# In an order that satisfies the foreign keys. "main" is the export.
_ROWS_FOR_ISSUING = {
    "works": "id IN (SELECT id FROM chosen)",
    "tracks": "work IN (SELECT number FROM main.works)",
    "packages": "work IN (SELECT number FROM main.works)",
}
_ROWS_FOR_TRACING = _ROWS_FOR_ISSUING | {
    "descriptors": "track IN (SELECT number FROM main.tracks)",
    "viewers": "work IN (SELECT number FROM main.works)",
    "people": "number IN (SELECT person FROM source.issues JOIN main.works w ON w.number = work)",
    "former_names": "person IN (SELECT number FROM main.people)",
    "issues": "work IN (SELECT number FROM main.works)",
    "copies": "issue IN (SELECT number FROM main.issues)",
    "traces": "work IN (SELECT number FROM main.works)",
}


def verify(vault: Works) -> list[str]:
    if problems := _record_problems(vault.records):
        return problems
    vault = type(vault)(vault.path)  # This one has taken no original on trust yet.
    for work in vault.works():
        has_original = work.sha256 and not vault.is_issue_only
        for check in (vault.work_key, vault.original) if has_original else (vault.work_key,):
            try:
                check(work)
            except VaultError as error:
                problems.append(str(error))
    return problems


def backup(vault: Works, destination: Path) -> Path:
    with _new_vault(vault, destination) as records:
        with vault.records.connect() as source, records.connect() as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # So that it opens on a read-only disk.
            # A backup of a backup knows no more than the first.
            copy.execute("UPDATE vault SET copied = coalesce(copied, ?)", (now(),))
        if not vault.is_export:
            layout.write_key(destination / layout.KEY, layout.read_key(vault.path / layout.KEY))
        _copy_works(vault, records, destination, with_keys=vault.is_export)
    return destination


def export(vault: Works, works: Sequence[Work], destination: Path, issue_only: bool) -> Path:
    issue_only = issue_only or vault.is_issue_only
    if issue_only and (other := next((work for work in works if not work.is_stream), None)):
        raise InputError(f"{other.name} is not a stream, so it has no viewers to issue")
    with _new_vault(vault, destination) as records:
        # Rows are copied into an empty file: a pruned copy would keep others' names in free pages.
        with vault.records.transaction() as db:
            records.initialise(None, _salt(db), issue_only=issue_only)
        with records.connect() as db:
            db.execute("ATTACH ? AS source", (vault.records.uri,))
            db.execute("BEGIN")
            db.execute("UPDATE main.vault SET copied = ?", (vault.copied or now(),))
            db.execute("CREATE TEMP TABLE chosen (id TEXT)")
            db.executemany("INSERT INTO chosen (id) VALUES (?)", [(work.id,) for work in works])
            for table, wanted in (_ROWS_FOR_ISSUING if issue_only else _ROWS_FOR_TRACING).items():
                names = ", ".join(row["name"] for row in db.execute(f"PRAGMA table_info({table})"))
                rows = f"SELECT {names} FROM source.{table} WHERE {wanted}"
                db.execute(f"INSERT INTO main.{table} ({names}) {rows}")
            db.execute("COMMIT")
            if issue_only and has_sound_wal():
                # One wait for the disk a viewer, and readers hold nobody up. Other vaults do
                # without, as a write-ahead log cannot be read from a read-only disk.
                db.execute("PRAGMA main.journal_mode = WAL")
        _copy_works(vault, records, destination, with_keys=True)
    return destination


def merge(vault: Holders, other: Holders) -> list[tuple[Work, int]]:
    if real_path(other.path) == real_path(vault.path):
        raise InputError(f"{other.path} is this vault: name an export or a backup of it")
    if problems := _record_problems(other.records):
        raise DamagedVaultError(f"{other.path}: {problems[0]}")
    if not (streams := [work for work in other.works() if work.is_stream]):
        raise InputError(f"{other.path} holds no stream, and only a stream's viewers are merged")
    known = {work.id: work.main_track.seal for work in vault.works()}
    for work in streams:
        if known.get(work.id) != work.main_track.seal:
            raise InputError(f"{work.name} in {other.path} is not a work of this vault")
    merged = []
    for work in streams:
        rows = other.viewers(work)
        viewers, times = [viewer for viewer, _ in rows], [time for _, time in rows]
        merged.append((work, vault.ledger(work).record_all(viewers, times)))
    return merged


def _salt(db: sqlite3.Connection) -> bytes:
    return bytes(db.execute("SELECT salt FROM vault").fetchone()[0])


@contextmanager
def _new_vault(vault: Works, folder: Path) -> Iterator[Database]:
    """The records come last, so that a folder left by a kill is never taken for a whole vault."""
    if real_path(folder).is_relative_to(real_path(vault.path)):
        raise OutputError(f"{folder} is inside the vault: choose a folder elsewhere")
    check_not_outgoing(folder)
    layout.make_private_folder(folder)
    try:
        if any(folder.iterdir()):
            raise FileExistsError
        (folder / layout.ORIGINALS).mkdir(0o700)  # Of two commands at once, one fails here.
    except FileExistsError:
        raise OutputError(f"{folder} is not empty: choose a new folder") from None
    try:
        with layout.new_records(folder) as records:
            yield records
    except BaseException:
        if not (folder / layout.RECORDS).exists():
            (folder / layout.KEY).unlink(missing_ok=True)
            for name in (layout.WORK_KEYS, layout.ORIGINALS):
                shutil.rmtree(folder / name, ignore_errors=True)
        raise


def _copy_works(vault: Works, records: Database, folder: Path, *, with_keys: bool) -> None:
    """Copy what the new records list. Damage is refused, so a finished copy is a sound one."""
    if problems := _record_problems(records):
        raise DamagedVaultError(problems[0])
    with records.transaction() as db:
        (issue_only,) = db.execute("SELECT issue_only FROM vault").fetchone()
        for work in load_works(db):
            key = vault.work_key(work)
            if work.sha256 and not issue_only:
                layout.store_original(folder, vault.original(work), work.sha256)
            if with_keys:
                layout.make_private_folder(folder / layout.WORK_KEYS)
                layout.write_key(folder / layout.WORK_KEYS / work.id, key)


def _record_problems(records: Database) -> list[str]:
    with records.transaction() as db:
        found = [text for (text,) in db.execute("PRAGMA integrity_check") if text != "ok"]
        broken = {row["table"] for row in db.execute("PRAGMA foreign_key_check")}
        query = """SELECT w.name, d.sha256, descriptor FROM works w
            JOIN tracks t ON t.work = w.number JOIN descriptors d ON track = t.number"""
        found += [
            f"the descriptor by which {name} is found has changed"
            for name, sha256, descriptor in db.execute(query)
            if hashlib.sha256(descriptor).hexdigest() != sha256
        ]
        if db.execute("SELECT 1 FROM packages WHERE NOT json_valid(description)").fetchone():
            found.append("a package's description cannot be read")
        salt, viewers = _salt(db), db.execute("SELECT id, identifier FROM viewers")
        if any(identifier_of(salt, viewer) != identifier for viewer, identifier in viewers):
            found.append("a viewer's id has changed")
    found += [f"{table} refers to rows that are missing" for table in sorted(broken)]
    return [f"the records are damaged: {text}" for text in found]
