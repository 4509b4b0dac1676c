"""The folder of copies: one folder a recipient, and the list of deliveries beside them."""

import hashlib
import io
import os
import shutil
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from leaktrace.errors import InputError, OutputError
from leaktrace.files.durable import draft_of, durable_file, file_sha256, partial_path, publish
from leaktrace.files.outputs import real_path
from leaktrace.files.tables import read_table, write_table
from leaktrace.media import medium_named
from leaktrace.vault import Person, Track, Vault, Work
from leaktrace.vault.folder_names import folder_key
from leaktrace.vault.outgoing import DELIVERIES, DELIVERY_COLUMNS
from leaktrace.workflow.mark.staging import stage_copies
from leaktrace.workflow.search import marked_track


@dataclass(frozen=True)
class Copy:
    """One person's marked file."""

    recipient: Person
    work: Work
    path: Path
    sha256: str
    new: bool
    """False if an earlier run had written it."""


class OutputFolder:
    """Writes a vault's copies into a folder. The caller holds the vault's lock on it."""

    def __init__(self, folder: Path, vault: Vault) -> None:
        self.folder = folder
        self._vault = vault
        # Unfinished files stay out of the recipients' folders, which may be sent as they are.
        tag = hashlib.sha256(os.fsencode(real_path(vault.path))).hexdigest()[:12]
        self._staging = folder / f".leaktrace-unfinished-{tag}"

    def check_folders(self, people: Sequence[Person]) -> None:
        """Refuse to add to a folder that holds a copy made for someone else.

        Folders are sent whole. Within one vault each is one person's for good, but another vault,
        or this one before it was restored from a backup, may have used the same folder name for a
        namesake. The lists of deliveries show that without hashing every file.
        """
        by_folder = {folder_key(person.folder): person for person in people}
        for path in sorted(self.folder.glob("deliveries*.csv")):
            listed = _read_deliveries(path)
            owners = self._vault.owners(sha256 for *_, sha256 in listed)
            for name, email, where, sha256 in listed:
                person = by_folder.get(folder_key(where.partition("/")[0]))
                if not (person and (self.folder / where).exists()):
                    continue
                if owner := owners.get(sha256):
                    is_theirs = owner.identifier == person.identifier
                else:  # The list has no ids, so it cannot vouch for someone known by theirs.
                    same = (name.removeprefix("'"), email or None) == (person.name, person.email)
                    is_theirs = same and bool(email or not person.id)
                if not is_theirs:
                    raise OutputError(
                        f"{self.folder / where} is not on record as a copy for {person}, but would"
                        " be sent with theirs: choose another folder for the copies"
                    )

    def finished(self, work: Work | None, name: str, people: Sequence[Person]) -> list[Copy]:
        """The copies that are already there. Anything else in a copy's place is refused."""
        present = [p for p in people if os.path.lexists(self.folder / p.folder / name)]
        issues = self._vault.issues(work, [p.identifier for p in present]) if work else []
        hashes = {issue.person.identifier: issue.copy_hashes for issue in issues}
        copies = []
        for person in present:
            path = self.folder / person.folder / name
            sha256 = file_sha256(path) if path.is_file() else ""
            if work is None or sha256 not in hashes.get(person.identifier, ()):
                raise OutputError(
                    f"{path} exists, and this vault has no record of it as a copy of this file for"
                    f" {person}: move it, or choose another folder"
                )
            copies.append(Copy(person, work, path, sha256, new=False))
        return copies

    @contextmanager
    def open(self) -> Iterator[None]:
        """Make room for unfinished files, and clear any that a killed run left."""
        self._staging.mkdir(parents=True, exist_ok=True)
        try:
            yield
        finally:
            shutil.rmtree(self._staging, ignore_errors=True)

    def write(
        self,
        work: Work,
        tracks: Sequence[Track],
        name: str,
        people: Sequence[Person],
        threads: int,
        written: Callable[[float], None],
    ) -> Generator[Copy, None, None]:
        """Write copies. Each is issued, then written, then recorded, and only then named."""
        marked = [marked_track(self._vault, work, track) for track in tracks]
        marker = medium_named(work.medium).open_marker(marked)
        identifiers = [person.identifier for person in people]
        codes = [self._vault.codebook(work, identifiers, track) for track in tracks]
        self._vault.issue(work, people)
        with closing(stage_copies(marker, codes, self._staging, threads, written)) as rounds:
            for staged in rounds:
                self._vault.record_copies(work, [(people[s.user], s.sha256) for s in staged])
                for user, partial, sha256 in staged:
                    path = self.folder / people[user].folder / name
                    path.parent.mkdir(exist_ok=True)
                    publish(partial, path)
                    yield Copy(people[user], work, path, sha256, new=True)

    def list_deliveries(self, copies: Sequence[Copy]) -> Path:
        """Add copies to the list. A list that someone has edited is left, and another begun."""
        names = (f"deliveries-{n}.csv" if n > 1 else DELIVERIES for n in count(1))
        path = next(path for name in names if self._may_write(path := self.folder / name))
        replacing = path.exists()
        entries = self._listed(path) if replacing else {}
        for copy in copies:
            entries[f"{copy.recipient.folder}/{copy.path.name}"] = copy.recipient, copy.sha256
        text = io.StringIO(newline="")
        rows = [(who.name, who.email, where, sha256) for where, (who, sha256) in entries.items()]
        write_table(text, DELIVERY_COLUMNS, sorted(rows, key=lambda row: row[2]))
        with draft_of(path, partial_path(self._staging), replace=replacing) as partial:
            with durable_file(partial) as file:
                file.write(text.getvalue().encode("utf-8-sig"))
            self._vault.record_delivery_list(file_sha256(partial))
        return path

    def _may_write(self, path: Path) -> bool:
        if path.is_file():
            return self._vault.wrote_delivery_list(file_sha256(path))
        return not os.path.lexists(path)

    def _listed(self, path: Path) -> dict[str, tuple[Person, str]]:
        hashes = {where: sha256 for _, _, where, sha256 in _read_deliveries(path)}
        owners = self._vault.owners(hashes.values())
        return {
            where: (owners[sha256], sha256)
            for where, sha256 in hashes.items()
            if (self.folder / where).exists()
        }


def _read_deliveries(path: Path) -> list[tuple[str, ...]]:
    """Each row's name, email, path and hash. A list that was edited beyond reading has none."""
    try:
        table = read_table(path, DELIVERY_COLUMNS)
        columns = [table.column(name) for name in DELIVERY_COLUMNS]
    except (InputError, IsADirectoryError):
        return []
    return [tuple(map(row.cell, columns)) for row in table.rows]
