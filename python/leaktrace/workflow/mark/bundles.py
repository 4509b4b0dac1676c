"""Each person's archive and draft, which lie beside their folder and hold what it holds.

They are made from those files in the folder that are on record as that person's, and from nothing
else. One that no longer matches the folder is never left to be sent: it is written again if it is
asked for, and is otherwise removed.
"""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from leaktrace.errors import OutputError
from leaktrace.files.durable import draft_of, durable_file, file_sha256, partial_path
from leaktrace.vault import Person, Vault
from leaktrace.vault.sendings import BundleRecord
from leaktrace.workflow.mark.archives import Enclosure, write_archive
from leaktrace.workflow.mark.drafts import write_draft
from leaktrace.workflow.mark.message import Message
from leaktrace.workflow.mark.output_folder import OutputFolder

ARCHIVE, DRAFT = ".zip", ".eml"


@dataclass(frozen=True)
class Bundle:
    """One person's archive or draft."""

    recipient: Person
    path: Path
    sha256: str
    size: int
    new: bool
    """False if an earlier run had written it."""


class Bundles:
    def __init__(
        self, output: OutputFolder, vault: Vault, zipped: bool, message: Message | None
    ) -> None:
        self._output, self._vault, self._message = output, vault, message
        self.wanted = [ARCHIVE] * zipped + [DRAFT] * bool(message)
        self.written: dict[str, list[Bundle]] = {ARCHIVE: [], DRAFT: []}
        self.removed: list[Path] = []

    def concern(self, person: Person) -> bool:
        """Whether this person has any, or is to have."""
        return bool(self.wanted) or any(self.path(person, k).exists() for k in (ARCHIVE, DRAFT))

    def check_places(self, person: Person) -> None:
        for kind in self.wanted:
            if os.path.lexists(self.path(person, kind)) and not self._records(person, kind):
                raise self._in_the_way(person, kind)

    def update(self, person: Person, files: Sequence[Enclosure]) -> None:
        contents = _digest([(each.place, each.sha256) for each in files])
        message = self._message
        archive = self._settle(
            person, ARCHIVE, BundleRecord(contents), files, lambda to: write_archive(to, files)
        )
        attached = (
            [Enclosure(archive.path.name, archive.path, archive.sha256)] if archive else files
        )
        # Even without the message, a draft can be seen to be addressed to someone's old mailbox.
        addressed = _digest([contents, person.name, person.email])
        record = BundleRecord(addressed, _digest([repr(message), bool(archive)]))

        def write(to: BinaryIO) -> None:
            assert message
            write_draft(to, message, person, attached)

        self._settle(person, DRAFT, record, files, write)

    def _settle(
        self,
        person: Person,
        kind: str,
        record: BundleRecord,
        files: Sequence[Enclosure],
        write: Callable[[BinaryIO], None],
    ) -> Bundle | None:
        path, known = self.path(person, kind), self._records(person, kind)
        if not (files and kind in self.wanted):
            if known and record.contents not in [each.contents for each in known]:
                path.unlink()
                self.removed.append(path)
            return None
        if os.path.lexists(path) and not known:
            raise self._in_the_way(person, kind)
        if is_new := record not in known:
            with draft_of(path, partial_path(self._output.staging), replace=bool(known)) as partial:
                with durable_file(partial) as file:
                    write(file)
                sha256 = file_sha256(partial)
                self._vault.record_bundle(person, sha256, record)
        else:
            sha256 = self._output.hash_of(path)
        self.written[kind].append(Bundle(person, path, sha256, path.stat().st_size, is_new))
        return self.written[kind][-1]

    def path(self, person: Person, kind: str) -> Path:
        return self._output.folder / f"{person.folder}{kind}"

    def _records(self, person: Person, kind: str) -> list[BundleRecord]:
        sha256 = self._output.hash_of(self.path(person, kind))
        return self._vault.bundle_records(sha256, person) if sha256 else []

    def _in_the_way(self, person: Person, kind: str) -> OutputError:
        return OutputError(
            f"{self.path(person, kind)} exists, and is not a file that this vault wrote for"
            f" {person}, or has been edited: move it, or choose another folder"
        )


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
