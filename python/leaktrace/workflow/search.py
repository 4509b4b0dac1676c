"""Finding which tracks of which works a file shows.

Each signal of a file, its picture and its sound, is searched by itself, since a dubbed film has
them from different places. No codeword is used, so the choices favour nobody.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from leaktrace.errors import InputError
from leaktrace.files.outputs import temporary_file
from leaktrace.media import (
    Leak,
    MarkedTrack,
    Medium,
    Reading,
    UnreadableFileError,
    media_showing,
    medium_for,
)
from leaktrace.media.protocol import Advance, Signal, unwatched
from leaktrace.tracing import mark_presence
from leaktrace.tracing.decode.windows import Windows
from leaktrace.vault import Track, Vault, Work

FIRST_ROUND = 48
"""Tracks ranked at first. Stills may differ in nothing but their marks, so more may follow."""

CLEARLY_MARKED = 1e-6
"""A `mark_presence` at or below this ends the search."""


@dataclass(frozen=True)
class Match:
    """A file read against a track that it shows."""

    work: Work
    track: Track
    reading: Reading
    presence: float


@dataclass
class SearchResult:
    """What was found in a file. Tracks are given by their numbers."""

    leaks: dict[str, Leak]
    """The file as each medium reads it."""
    best: dict[Signal, Match] = field(default_factory=dict)
    """In each signal, the track whose mark it most plainly carries."""
    alike: dict[int, None] = field(default_factory=dict)
    """The tracks that the file resembles, the likeliest first."""
    tried: set[int] = field(default_factory=set)
    """Every track that the file was read against."""
    shown: set[int] = field(default_factory=set)
    """Those of them that it shows."""

    @property
    def matches(self) -> list[Match]:
        """The most plainly marked first."""
        return sorted(self.best.values(), key=lambda match: match.presence)

    def presence(self, signal: Signal) -> float:
        return self.best[signal].presence if signal in self.best else math.inf


class TrackDescriptors(Sequence[bytes]):
    """A medium's descriptors in order. A film's is large, and is not held."""

    def __init__(self, by_track: Mapping[int, bytes]) -> None:
        self._by_track, self.tracks = by_track, list(by_track)

    def __len__(self) -> int:
        return len(self.tracks)

    def __getitem__(self, index: Any) -> Any:
        return self._by_track[self.tracks[index]]


class Catalogue:
    """The tracks that anyone had received when each medium was first searched."""

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self._descriptors: dict[str, TrackDescriptors] = {}

    def descriptors(self, medium: Medium) -> TrackDescriptors:
        if medium.name not in self._descriptors:
            self._descriptors[medium.name] = TrackDescriptors(self.vault.descriptors(medium.name))
        return self._descriptors[medium.name]

    def search(self, path: Path, advance: Advance = unwatched) -> SearchResult:
        """Search what a file shows and plays and, unless it shows a clear mark, its cover art."""
        search = self.search_content(path, advance)
        is_settled = search.presence("picture") <= CLEARLY_MARKED
        for cover in () if is_settled else medium_for(path).covers(path):
            with temporary_file(cover) as file, suppress(UnreadableFileError):
                other = self.search_content(file)
                search.tried |= other.tried
                if other.presence("picture") < search.presence("picture"):
                    search.best |= other.best
                    search.leaks |= other.leaks
                    search.alike |= other.alike
        return search

    def search_content(self, path: Path, advance: Advance = unwatched) -> SearchResult:
        media = [*filter(self.descriptors, media_showing(path, self.vault.media()))]
        search = SearchResult({medium.name: medium.open_leak(path, advance) for medium in media})
        if not media:  # A damaged file is an error in any vault.
            medium_for(path).open_leak(path)
        for signal in dict.fromkeys(medium.signal for medium in media):
            self._search_signal(search, signal, [each for each in media if each.signal == signal])
        return search

    def _search_signal(self, search: SearchResult, signal: Signal, media: Sequence[Medium]) -> None:
        """Read it against the tracks that it resembles, until one's mark is clearly there."""
        rankings = (_rankings(search.leaks[each.name], self.descriptors(each)) for each in media)
        for ranking in zip_longest(*rankings, fillvalue=()):
            search.alike |= dict.fromkeys(chain(*ranking))
            for number in [each for each in chain(*ranking) if each not in search.tried]:
                search.tried.add(number)
                work, track = self.vault.track(number)
                leak = search.leaks[track.marking.medium]
                if match := read_against(leak, work, track, self.vault):
                    search.shown.add(number)
                    if match.presence < search.presence(signal):
                        search.best[signal] = match
                    if match.presence <= CLEARLY_MARKED:
                        return


def _rankings(leak: Leak, descriptors: TrackDescriptors) -> Iterator[list[int]]:
    """Ever longer lists of look-alike tracks, until one has them all."""
    limit = FIRST_ROUND
    while True:
        ranking = [descriptors.tracks[each.index] for each in leak.rank(descriptors, limit)]
        yield ranking
        if len(ranking) < limit:
            return
        limit *= 4


def read_against(leak: Leak, work: Work, track: Track, vault: Vault) -> Match | None:
    reading = leak.read(marked_track(vault, work, track))
    if reading is None:
        return None
    windows = Windows(reading.pieces, track.biases)
    return Match(work, track, reading, windows.presence(mark_presence(track.biases, reading.soft)))


def marked_track(vault: Vault, work: Work, track: Track) -> MarkedTrack:
    """What a medium may know of a track: neither its codewords nor the key to them."""
    return MarkedTrack(
        vault.original(work),
        vault.track_key(work, track).derive("carriers"),
        track.marking.marker_version,
        track.marking.parameters,
        track.biases,
        vault.descriptor(track.number),
    )


def check_is_file(path: Path) -> None:
    """Refuse folders, and pipes and devices, which would hang a reader."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
