"""Verifying a vault, backing it up and exporting works from it."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from . import layout
from .database import connect, start_records, transaction
from .errors import VaultError
from .records import Work, load_work

if TYPE_CHECKING:
    from .store import Vault

# In an order that satisfies the foreign keys. "main" is the export.
_EXPORTED_ROWS = {
    "works": "id IN (SELECT id FROM chosen)",
    "people": "number IN (SELECT person FROM source.issues JOIN main.works w ON w.number = work)",
    "former_names": "person IN (SELECT number FROM main.people)",
    "issues": "work IN (SELECT number FROM main.works)",
    "copies": "issue IN (SELECT number FROM main.issues)",
    "traces": "work IN (SELECT number FROM main.works)",
}


def verify(vault: "Vault") -> list[str]:
    if problems := _record_problems(vault.path / layout.RECORDS):
        return problems
    for work in vault.works():
        for check in (vault.work_key, vault.original) if work.sha256 else (vault.work_key,):
            try:
                check(work)
            except VaultError as error:
                problems.append(str(error))
    return problems


def backup(vault: "Vault", destination: Path) -> Path:
    with _new_vault(vault, destination) as records:
        with connect(vault.path / layout.RECORDS) as source, connect(records) as copy:
            source.backup(copy)
        if not vault.is_export:
            layout.write_key(destination / layout.KEY, layout.read_key(vault.path / layout.KEY))
        _copy_works(vault, records, destination, with_keys=vault.is_export)
    return destination


def export(vault: "Vault", works: Sequence[Work], destination: Path) -> Path:
    with _new_vault(vault, destination) as records:
        # Rows are copied into an empty file: a pruned copy would keep others' names in free pages.
        with connect(records) as db:
            db.execute("ATTACH ? AS source", ((vault.path / layout.RECORDS).as_uri(),))
            start_records(db, key_check=None)
            db.execute("CREATE TEMP TABLE chosen (id TEXT)")
            db.executemany("INSERT INTO chosen VALUES (?)", [(work.id,) for work in works])
            for table, wanted in _EXPORTED_ROWS.items():
                db.execute(f"INSERT INTO main.{table} SELECT * FROM source.{table} WHERE {wanted}")
            db.execute("COMMIT")
        _copy_works(vault, records, destination, with_keys=True)
    return destination


@contextmanager
def _new_vault(vault: "Vault", folder: Path) -> Iterator[Path]:
    """The records come last, so that a folder left by a kill is never taken for a whole vault."""
    if folder.resolve().is_relative_to(vault.path.resolve()):
        raise InputError(f"{folder} is inside the vault: choose a folder elsewhere")
    layout.make_private_folder(folder)
    try:
        if any(folder.iterdir()):
            raise FileExistsError
        (folder / layout.ORIGINALS).mkdir(0o700)  # Of two commands at once, one fails here.
    except FileExistsError:
        raise InputError(f"{folder} is not empty: choose a new folder") from None
    try:
        with layout.new_records(folder) as records:
            yield records
    except BaseException:
        if not (folder / layout.RECORDS).exists():
            (folder / layout.KEY).unlink(missing_ok=True)
            for name in (layout.WORK_KEYS, layout.ORIGINALS):
                shutil.rmtree(folder / name, ignore_errors=True)
        raise


def _copy_works(vault: "Vault", records: Path, folder: Path, *, with_keys: bool) -> None:
    """Copy what the new records list. Damage is refused, so a finished copy is a sound one."""
    if problems := _record_problems(records):
        raise VaultError(problems[0])
    with transaction(records) as db:
        for work in map(load_work, db.execute("SELECT * FROM works")):
            key = vault.work_key(work)
            if work.sha256:
                layout.store_original(folder, vault.original(work), work.sha256)
            if with_keys:
                layout.make_private_folder(folder / layout.WORK_KEYS)
                layout.write_key(folder / layout.WORK_KEYS / work.id, key)


def _record_problems(records: Path) -> list[str]:
    with transaction(records) as db:
        found = [text for (text,) in db.execute("PRAGMA integrity_check") if text != "ok"]
        broken = {row["table"] for row in db.execute("PRAGMA foreign_key_check")}
        found += [
            f"the descriptor by which {row['name']} is found has changed"
            for row in db.execute("SELECT name, descriptor, descriptor_sha256 FROM works")
            if hashlib.sha256(row["descriptor"]).hexdigest() != row["descriptor_sha256"]
        ]
    found += [f"{table} refers to rows that are missing" for table in sorted(broken)]
    return [f"the records are damaged: {text}" for text in found]
