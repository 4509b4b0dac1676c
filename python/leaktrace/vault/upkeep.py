"""Verifying a vault, and backing it up."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from leaktrace.errors import OutputError
from leaktrace.files.outputs import real_path
from leaktrace.vault import layout
from leaktrace.vault.database import Database, now, salt_of
from leaktrace.vault.errors import DamagedVaultError, VaultError
from leaktrace.vault.locations import note_location
from leaktrace.vault.outgoing import check_not_outgoing
from leaktrace.vault.records import load_works
from leaktrace.vault.viewers import identifier_of
from leaktrace.vault.works import Works


def verify(vault: Works) -> list[str]:
    if problems := record_problems(vault.records):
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
    with new_vault(vault, destination) as records:
        with vault.records.connect() as source, records.connect() as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # So that it opens on a read-only disk.
            # A backup of a backup knows no more than the first.
            copy.execute("UPDATE vault SET copied = coalesce(copied, ?)", (now(),))
            note_location(copy, "export" if vault.is_export else "original vault", vault.path)
        if not vault.is_export:
            layout.write_key(destination / layout.KEY, layout.read_key(vault.path / layout.KEY))
        copy_works(vault, records, destination, with_keys=vault.is_export)
    vault.note_location("backup", destination)
    return destination


@contextmanager
def new_vault(vault: Works, folder: Path) -> Iterator[Database]:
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


def copy_works(vault: Works, records: Database, folder: Path, *, with_keys: bool) -> None:
    """Copy what the new records list. Damage is refused, so a finished copy is a sound one."""
    if problems := record_problems(records):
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


def record_problems(records: Database) -> list[str]:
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
        salt, viewers = salt_of(db), db.execute("SELECT id, identifier FROM viewers WHERE id != ''")
        if any(identifier_of(salt, viewer) != identifier for viewer, identifier in viewers):
            found.append("a viewer's id has changed")
    found += [f"{table} refers to rows that are missing" for table in sorted(broken)]
    return [f"the records are damaged: {text}" for text in found]
