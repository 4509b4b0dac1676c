"""Finding which work a file shows. No codeword is used, so the choice favours nobody."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from leaktrace.errors import InputError
from leaktrace.files.outputs import temporary_file
from leaktrace.media import (
    Leak,
    MarkedWork,
    Medium,
    Reading,
    UnreadableFileError,
    media_showing,
    medium_for,
)
from leaktrace.media.protocol import Advance, unwatched
from leaktrace.tracing import mark_presence
from leaktrace.tracing.decode.windows import Windows
from leaktrace.vault import Vault, Work

FIRST_ROUND = 48
"""Works ranked at first. Stills may differ in nothing but their marks, so more may follow."""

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
    leaks: dict[str, Leak]
    """The file as each medium reads it."""
    match: Match | None
    alike: list[str]
    """The ids of the works that the file resembles, the likeliest first."""
    tried: frozenset[str]
    """The id of every work that the file was read against."""
    shown: frozenset[str]
    """Those of them that it shows."""

    @property
    def presence(self) -> float:
        return self.match.presence if self.match else math.inf


class Descriptors(Sequence[bytes]):
    """A medium's descriptors in order. A film's is large, and is not held."""

    def __init__(self, by_id: Mapping[str, bytes]) -> None:
        self._by_id, self.ids = by_id, list(by_id)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, number: Any) -> Any:
        return self._by_id[self.ids[number]]


class Catalogue:
    """The works that anyone had received when each medium was first searched."""

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self._descriptors: dict[str, Descriptors] = {}

    def descriptors(self, medium: Medium) -> Descriptors:
        if medium.name not in self._descriptors:
            self._descriptors[medium.name] = Descriptors(self.vault.descriptors(medium.name))
        return self._descriptors[medium.name]

    def search(self, path: Path, advance: Advance = unwatched) -> Search:
        """Search what a file shows or plays and, unless that is clearly marked, its cover art."""
        best = self.search_content(path, advance)
        for cover in medium_for(path).covers(path) if best.presence > CLEARLY_MARKED else ():
            with temporary_file(cover) as file, suppress(UnreadableFileError):
                other = self.search_content(file)
                tried = best.tried | other.tried
                best = replace(min(best, other, key=lambda each: each.presence), tried=tried)
        return best

    def search_content(self, path: Path, advance: Advance = unwatched) -> Search:
        """Read a file against the works that it resembles, until one's mark is clearly there."""
        media = [*filter(self.descriptors, media_showing(path, self.vault.media()))]
        leaks = {medium.name: medium.open_leak(path, advance) for medium in media}
        if not media:  # A damaged file is an error in any vault.
            medium_for(path).open_leak(path)
        rankings = (_rankings(leaks[medium.name], self.descriptors(medium)) for medium in media)
        best: Match | None = None
        alike: dict[str, None] = {}
        tried, shown = set(), set()
        for ranking in zip_longest(*rankings, fillvalue=()):
            alike |= dict.fromkeys(chain(*ranking))
            for work in map(self.vault.work, [each for each in alike if each not in tried]):
                tried.add(work.id)
                if match := read_against(leaks[work.marking.medium], work, self.vault):
                    shown.add(work.id)
                    best = match if best is None or match.presence < best.presence else best
                    if match.presence <= CLEARLY_MARKED:
                        break
            if best and best.presence <= CLEARLY_MARKED:
                break
        return Search(leaks, best, list(alike), frozenset(tried), frozenset(shown))


def _rankings(leak: Leak, descriptors: Descriptors) -> Iterator[list[str]]:
    """Ever longer lists of the ids of look-alikes, until one has them all."""
    limit = FIRST_ROUND
    while True:
        ranking = [descriptors.ids[each.index] for each in leak.rank(descriptors, limit)]
        yield ranking
        if len(ranking) < limit:
            return
        limit *= 4


def read_against(leak: Leak, work: Work, vault: Vault) -> Match | None:
    reading = leak.read(marked_work(vault, work))
    if reading is None:
        return None
    windows = Windows(reading.pieces, work.biases)
    return Match(work, reading, windows.presence(mark_presence(work.biases, reading.soft)))


def marked_work(vault: Vault, work: Work) -> MarkedWork:
    """What a medium may know of a work: neither its codewords nor the key to them."""
    return MarkedWork(
        vault.original(work),
        vault.work_key(work).derive("carriers"),
        work.marking.marker_version,
        work.marking.parameters,
        work.biases,
        vault.descriptor(work),
    )


def check_is_file(path: Path) -> None:
    """Refuse folders, and pipes and devices, which would hang a reader."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
