"""Finding where a leak and a work have the same landmarks, at any speed within 5%.

Playing faster raises all frequencies and shortens all gaps alike. So a pair of landmarks is
known by what that leaves alone: the ratio of their frequencies, and their gap in cycles.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leaktrace.media.audio.landmarks import Landmarks

Numbers = NDArray[np.int64]

WINDOW_SECONDS = 3.0
"""Each such window of a leak votes by itself, so that a few seconds of a long file are noticed."""

_MOST_SPEED = 0.056  # as a logarithm
_PARTNERS = 32
_GAPS = (0.1, 0.9)
_MOST_INTERVAL = 0.4
# The cells of a pair's key, all on logarithmic scales, and how many there are of each.
_PITCH_CELL, _INTERVAL_CELL, _CYCLES_CELL = 2.1 * _MOST_SPEED, 0.006, 0.04
_SHAPE = (32, 134, 64)
# A key that a leak has more often than this says little, and would cost much.
_MOST_ALIKE = 64
_SPEED_CELL, _OFFSET_CELL = 0.01, 0.08
_LEAST_VOTES = 5
# Unrelated music seldom gets this many votes in any window, and a second of the work does.
_SURE_VOTES = 8
_MOST_GUESSES = 64
_LANDMARKS_AT_ONCE = 2048

_GUESS = np.dtype(
    [("window", "i4"), ("votes", "i4"), ("leak", "f8"), ("work", "f8"), ("speed", "f8")]
)


class LandmarkMatch(NamedTuple):
    """The leak at one second is the work at another, played at some speed."""

    window: int
    votes: int
    leak: float
    work: float
    speed: float


def likeness(guesses: list[LandmarkMatch]) -> float:
    """The votes of each window's best guess, if any are convincing."""
    votes = [next(window).votes for _, window in groupby(guesses, lambda guess: guess.window)]
    return float(sum(votes)) if max(votes, default=0) >= _SURE_VOTES else 0.0


def seconds_matched(guesses: list[LandmarkMatch]) -> float:
    return WINDOW_SECONDS * len({each.window for each in guesses if each.votes >= _SURE_VOTES})


def _parts(landmarks: Landmarks) -> Iterator[Landmarks]:
    for first in range(0, len(landmarks), _LANDMARKS_AT_ONCE):
        yield landmarks[first : first + _LANDMARKS_AT_ONCE + _PARTNERS]


def _pairs(part: Landmarks, leeway: float = 0) -> tuple[Numbers, Numbers]:
    """Each pair's key, and its first landmark. With leeway, also the key of the nearest pitch."""
    firsts = np.arange(min(len(part), _LANDMARKS_AT_ONCE))[:, None]
    seconds = np.minimum(firsts + 1 + np.arange(_PARTNERS), len(part))
    gaps = np.append(part.times, np.inf)[seconds] - part.times[firsts]
    intervals = np.append(part.pitches, np.float64(0))[seconds] - part.pitches[firsts]
    is_pair = (gaps > _GAPS[0]) & (gaps < _GAPS[1]) & (abs(intervals) < _MOST_INTERVAL)
    first = np.nonzero(is_pair)[0]
    pitch = part.pitches[first]
    interval = ((intervals[is_pair] + _MOST_INTERVAL) / _INTERVAL_CELL).astype(np.int64)
    cycles = ((np.log(gaps[is_pair] / _GAPS[0]) + pitch) / _CYCLES_CELL).astype(np.int64)
    low, high = (((pitch + side) / _PITCH_CELL + 1).astype(np.int64) for side in (-leeway, leeway))
    keys = np.ravel_multi_index((low, interval, cycles), _SHAPE, mode="wrap")
    other = low != high
    return np.append(keys, keys[other] + _SHAPE[1] * _SHAPE[2]), np.append(first, first[other])


class PairIndex:
    """A leak's pairs of landmarks, by key."""

    def __init__(self, leak: Landmarks) -> None:
        self._leak = leak
        entries = [np.zeros(0, np.int64)]
        for number, (keys, firsts) in enumerate(map(_pairs, _parts(leak))):
            entries.append(keys << 32 | firsts + number * _LANDMARKS_AT_ONCE)
        table = np.concatenate(entries)
        table.sort()
        self._starts = np.searchsorted(table, np.arange(np.prod(_SHAPE) + 1) << 32)
        self._firsts = table.astype(np.int32)

    def guesses(self, work: Landmarks) -> list[LandmarkMatch]:
        """By window, and within a window the best supported first."""
        found = np.zeros(0, _GUESS)
        for part in _parts(work):
            if len(more := self._vote(part)):
                found = np.append(found, more)
                found = found[np.lexsort((-found["votes"], found["window"]))]
                leader = np.searchsorted(found["window"], found["window"])
                is_rival = 3 * found["votes"] >= found["votes"][leader]
                found = found[is_rival & (np.arange(len(found)) - leader < _MOST_GUESSES)]
        return [LandmarkMatch(*each) for each in found.tolist()]

    def _twins(self, part: Landmarks) -> tuple[Numbers, Numbers]:
        """Landmarks of the leak and of the work that begin at least two like pairs."""
        keys, firsts = _pairs(part, _MOST_SPEED)
        starts = self._starts[keys]
        counts = np.minimum(self._starts[keys + 1] - starts, _MOST_ALIKE)
        entries = np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)
        twins = np.sort(firsts.repeat(counts) << 32 | self._firsts[entries])
        twins = np.unique(twins[1:][twins[1:] == twins[:-1]])
        return twins & 0xFFFFFFFF, twins >> 32

    def _vote(self, part: Landmarks) -> NDArray[np.void]:
        ours, theirs = self._twins(part)
        speeds = self._leak.pitches[ours] - part.pitches[theirs]
        is_near = abs(speeds) < _MOST_SPEED
        ours, theirs, speeds = ours[is_near], theirs[is_near], speeds[is_near]
        leak, work = self._leak.times[ours], part.times[theirs]
        window = (leak / WINDOW_SECONDS).astype(np.int64)
        middle = work + np.exp(speeds) * ((window + 0.5) * WINDOW_SECONDS - leak)
        offset = ((middle + WINDOW_SECONDS) / _OFFSET_CELL).astype(np.int64)
        speed = np.rint(speeds / _SPEED_CELL).astype(np.int64) + 128
        cells, cell, votes = np.unique(
            window << 40 | offset << 8 | speed, return_inverse=True, return_counts=True
        )
        found = np.zeros(len(cells), _GUESS)
        found["window"], found["votes"] = cells >> 40, votes
        found["leak"], found["work"] = (np.bincount(cell, each) / votes for each in (leak, work))
        # All frequencies are measured to about as many hertz, so high ones tell the speed best.
        trust = np.exp(2 * part.pitches[theirs])
        found["speed"] = np.exp(np.bincount(cell, trust * speeds) / np.bincount(cell, trust))
        return found[votes >= _LEAST_VOTES]
