"""Finding which work a file shows. No codeword is used, so the choice favours nobody."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..media import Leak, MarkedWork, Medium, Reading, medium_for
from ..tracing import mark_presence
from ..vault import Vault, Work

Progress = Callable[[int, int], None]
"""Called with how much is done, and the total."""

MAX_WORKS_TRIED = 48
"""In the first round. Stills may differ in nothing but their marks, so more rounds may follow."""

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
    leak: Leak
    match: Match | None
    alike: list[str]
    """The ids of the works that the file resembles, the likeliest first."""
    tried: frozenset[str]
    """The id of every work that the file was read against."""
    shown: frozenset[str]
    """Those of them that it shows."""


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
        alike: dict[str, None] = {}
        tried, shown = set(), set()
        for ranking in _rankings(leak, list(descriptors.values())):
            alike |= dict.fromkeys(ids[index] for index in ranking)
            for work_id in [work_id for work_id in alike if work_id not in tried]:
                tried.add(work_id)
                if match := read_against(leak, self.vault.work(work_id), self.vault):
                    shown.add(work_id)
                    best = match if best is None or match.presence < best.presence else best
                    if match.presence <= CLEARLY_MARKED:
                        break
            if best and best.presence <= CLEARLY_MARKED:
                break
        return Search(leak, best, list(alike), frozenset(tried), frozenset(shown))


def _rankings(leak: Leak, descriptors: Sequence[bytes]) -> Iterator[list[int]]:
    """Ever longer lists of look-alikes, until one has them all."""
    limit = MAX_WORKS_TRIED
    while True:
        ranking = [candidate.index for candidate in leak.rank(descriptors, limit)]
        yield ranking
        if len(ranking) < limit:
            return
        limit *= 4


def read_against(leak: Leak, work: Work, vault: Vault) -> Match | None:
    reading = leak.read(marked_work(vault, work))
    if reading is None:
        return None
    return Match(work, reading, mark_presence(work.biases, reading.soft))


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
