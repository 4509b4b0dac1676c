"""Finding which work a file shows. No codeword is used, so the choice favours nobody."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..media import MarkedWork, Medium, Reading, medium_for
from ..tracing import mark_presence
from ..vault import Vault, Work

Progress = Callable[[int, int], None]
"""Called with how much is done, and the total."""

MAX_WORKS_TRIED = 48
"""Of the works that look most like a file. Stills may differ in nothing but their marks."""

CLEARLY_MARKED = 1e-6
"""A `mark_presence` at or below this ends the search."""


@dataclass(frozen=True)
class Match:
    """A file read against the work whose mark it most plainly carries."""

    work: Work
    reading: Reading
    presence: float


@dataclass(frozen=True)
class Search:
    match: Match | None
    tried: frozenset[str]
    """The id of every work that the file was read against."""


class Catalogue:
    """The works that anyone had received when each medium was first searched."""

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self._descriptors: dict[str, dict[str, bytes]] = {}

    def descriptors(self, medium: Medium) -> dict[str, bytes]:
        if medium.name not in self._descriptors:
            self._descriptors[medium.name] = self.vault.descriptors(medium.name)
        return self._descriptors[medium.name]

    def search(self, path: Path) -> Search:
        """Read a file against the works that it resembles, until one's mark is clearly there."""
        medium = medium_for(path)
        descriptors = self.descriptors(medium)
        ids = list(descriptors)
        leak = medium.open_leak(path)
        best: Match | None = None
        tried = set()
        for candidate in leak.rank(list(descriptors.values()), MAX_WORKS_TRIED):
            work = self.vault.work(ids[candidate.index])
            tried.add(work.id)
            reading = leak.read(marked_work(self.vault, work))
            if reading is None:
                continue
            presence = mark_presence(work.biases, reading.soft)
            if best is None or presence < best.presence:
                best = Match(work, reading, presence)
            if presence <= CLEARLY_MARKED:
                break
        return Search(best, frozenset(tried))


def marked_work(vault: Vault, work: Work) -> MarkedWork:
    """What a medium may know of a work: neither its codewords nor the key to them."""
    return MarkedWork(
        vault.original(work),
        vault.work_key(work).derive("carriers"),
        work.marking.marker_version,
        work.marking.parameters,
        work.biases,
    )


def check_is_file(path: Path) -> None:
    """Refuse folders, and pipes and devices, which would hang a reader."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
