"""The test martingales of a code's users, as in docs/guarantee.md.

Every user has one, but only those of a few candidates are kept up to date. Scans of the codebook
choose the candidates, and a new candidate's martingale is worked out from the first symbol on.
Missing a user delays their naming; it changes nobody's bound for the worse.
"""

import math

import numpy as np
from numpy.typing import NDArray

from leaktrace.tracing.code.codebook import Codebook
from leaktrace.tracing.soft import Floats
from leaktrace.tracing.watch.factors import (
    FITTED_SYMBOLS,
    SIZE_WEIGHTS,
    SIZES,
    confidence,
    slopes,
)

Users = NDArray[np.int64]

# A pirate who takes over would have to win back all that they lost while others leaked. So a
# martingale is a mixture of products that start this many symbols apart.
START_STEP = 8
_FIRST_START_WEIGHT = 0.75

# A member of a coalition of c stands out of a million users after about 32 c² symbols. That is the
# window over which each size is scanned, except that the largest takes in everything.
_WINDOWS = np.append(32 * SIZES[:-1] ** 2, 2**62)
_SCAN_STEPS = 2 * START_STEP * SIZES
_CANDIDATES_A_SCAN = 16

_MAX_LEADERS = 32
_MIN_LEADER_CHANCE = 0.05
# A suspect whose martingale has fallen this far from its peak, in nats, has probably stopped.
_STOPPED_AFTER = 6.0


def start_weights(starts: NDArray[np.int64]) -> Floats:
    """The weights of the starts with these numbers. Over 0, 1, 2… they sum to one."""
    later = (1 - _FIRST_START_WEIGHT) * 16 / ((starts + 15.0) * (starts + 16.0))
    return np.where(starts == 0, _FIRST_START_WEIGHT, later)


class Martingales:
    def __init__(self, code: Codebook, threads: int | None) -> None:
        self.code, self._threads = code, threads
        self.steps = 0
        # By step: what was read, and the log factors of a user who was not a leader then.
        self._positions = np.zeros(code.length, np.int64)
        self._values = np.zeros(code.length)
        self._log_if_zero = np.zeros((code.length, len(SIZES)))
        self._weights = np.zeros((code.length, len(SIZES)))
        self._scanned: list[Users] = [np.zeros(0, np.int64)] * len(SIZES)
        # By candidate.
        self.users: Users = np.zeros(0, np.int64)
        self.log_values: Floats = np.zeros(0)
        self._log_by_size: Floats = np.zeros((0, len(SIZES)))
        self._peaks: Floats = np.zeros(0)
        self._has_led: NDArray[np.bool_] = np.zeros(0, np.bool_)
        self._packed = code.packed(self.users)

    def step(self, position: int, value: float) -> None:
        """Take in the value at a position that has not been read before."""
        now, bias = self.steps, float(self.code.biases[position])
        self._positions[now], self._values[now] = position, value
        recent = slice(max(0, now + 1 - FITTED_SYMBOLS), now + 1)
        reading = confidence(self._values[recent], self.code.biases[self._positions[recent]])

        # Leaders are chosen before anyone's symbol at this position is looked at.
        leaders, chances = self._leaders()
        self._has_led[leaders] = True
        symbols = (self._packed[:, position // 8] >> position % 8 & 1).astype(np.float64)
        slope = slopes(reading, bias, symbols[leaders], chances)
        self._log_if_zero[now] = np.log1p(-slope[-1] * bias)
        self._weights[now] = np.log1p(slope[-1] * (1 - bias)) - self._log_if_zero[now]
        log_factors = self._log_if_zero[now] + symbols[:, None] * self._weights[now]
        log_factors[leaders] = np.log1p(slope[:-1] * (symbols[leaders, None] - bias))

        if now % START_STEP == 0:
            started = np.log(start_weights(np.array(now // START_STEP)))
            self._log_by_size = np.logaddexp(self._log_by_size, started)
        self._log_by_size += log_factors
        self.steps += 1
        if self.steps % _SCAN_STEPS[0] == 0:
            self._scan(len(leaders))
        self.log_values = _log_weighted_sum(self._log_by_size, SIZE_WEIGHTS)
        self._peaks = np.maximum(self._peaks, self.log_values)

    def _leaders(self) -> tuple[Users, Floats]:
        """The candidates most likely to be leaking now, and a rough chance that each is."""
        even_odds = math.log(max(self.code.users, 100) / 4)
        log_odds = self.log_values - np.maximum(even_odds, self._peaks - _STOPPED_AFTER)
        chances = (1 + np.tanh(log_odds / 2)) / 2
        likely = np.flatnonzero(chances > _MIN_LEADER_CHANCE)
        leaders = likely[np.argsort(-chances[likely], kind="stable")[:_MAX_LEADERS]]
        return leaders, chances[leaders]

    def _scan(self, leaders: int) -> None:
        due = np.flatnonzero(self.steps % _SCAN_STEPS == 0)
        queries = np.zeros((len(due), self.code.length))
        for query, size in zip(queries, due, strict=True):
            window = slice(max(0, self.steps - _WINDOWS[size]), self.steps)
            query[self._positions[window]] = self._weights[window, size]
        tops, _ = self.code.top(queries, _CANDIDATES_A_SCAN + leaders, threads=self._threads)
        for size, top in zip(due, tops, strict=True):
            self._scanned[size] = top

        wanted = np.concatenate(self._scanned)
        # A leader had factors of their own, which are not on record, so they are never dropped.
        kept = self._has_led | np.isin(self.users, wanted)
        new = np.setdiff1d(wanted, self.users)
        packed = self.code.packed(new)
        self.users = np.concatenate([self.users[kept], new])
        self._packed = np.concatenate([self._packed[kept], packed])
        self._log_by_size = np.concatenate([self._log_by_size[kept], self._from_start(packed)])
        self._peaks = np.concatenate([self._peaks[kept], np.full(len(new), -np.inf)])
        self._has_led = np.concatenate([self._has_led[kept], np.zeros(len(new), np.bool_)])

    def _from_start(self, packed: NDArray[np.uint8]) -> Floats:
        """The log martingales, by size, of users who have never led. A start must be due."""
        starts, read = self.steps // START_STEP, slice(self.steps)
        symbols = np.unpackbits(packed, axis=1, bitorder="little")[:, self._positions[read]]
        by_start = (starts, START_STEP, len(SIZES))
        blocks = symbols.reshape(len(packed), starts, START_STEP).transpose(1, 0, 2)
        sums = blocks.astype(np.float64) @ self._weights[read].reshape(by_start)
        sums += self._log_if_zero[read].reshape(by_start).sum(axis=1)[:, None]
        since_start = np.cumsum(sums[::-1], axis=0)[::-1]
        return _log_weighted_sum(since_start.transpose(1, 2, 0), start_weights(np.arange(starts)))


def _log_weighted_sum(logs: Floats, weights: Floats) -> Floats:
    """Over the last axis. SciPy's `logsumexp` takes longer than all the rest of a step."""
    largest = logs.max(axis=-1)
    return np.asarray(largest + np.log(np.exp(logs - largest[..., None]) @ weights))
