"""The best quality at which a remover lets the leaker escape, in as few readings as it takes."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

ESCAPE_SCORE = 10 ** (19 / 20)
"""One leaker among 100 needs a total signal-to-noise ratio of about 19 dB."""
_LEAST_GAIN, _MOST_GAIN = 2**-8, 2**14
_MOST_REFINEMENTS = 6
_CLOSE_DB = 0.7


class Trial(NamedTuple):
    gain: float
    quality: float
    """In dB; higher is closer to the original."""
    score: float

    @property
    def escapes(self):
        return abs(self.score) < ESCAPE_SCORE


def gain_leaving(quality_at, quality):
    """The greatest gain that leaves this quality, to within 2%."""
    low, high = _LEAST_GAIN, _MOST_GAIN
    while high > 1.02 * low:
        middle = (low * high) ** 0.5
        low, high = (middle, high) if quality_at(middle) >= quality else (low, middle)
    return low


def best_escape(attempt, trials):
    """The escape of the best quality, or None. `trials` must hold the untouched copy's.

    Too great a gain inverts the mark, and the decoder names an inverted mark too. But on the way
    there the score passes through zero, so the escape may lie between two trials that both fail.
    """
    trials = list(trials)
    for _ in range(_MOST_REFINEMENTS):
        if not (interval := _interval(trials, ESCAPE_SCORE)):
            break
        low, high = interval
        is_close = low.quality - high.quality < _CLOSE_DB or high.score > 0.7 * ESCAPE_SCORE
        if high.escapes and is_close:
            break
        trials.append(attempt(_between(low, high, 0.7 * ESCAPE_SCORE)))
    escapes = (each for each in trials if each.escapes)
    return max(escapes, key=lambda each: each.quality, default=None)


def cancelling_gain(attempt, trials):
    """The gain that brings the score nearest to zero."""
    trials = list(trials)
    for _ in range(_MOST_REFINEMENTS):
        if min(abs(each.score) for each in trials) < 2 or not (interval := _interval(trials, 0)):
            break
        trials.append(attempt(_between(*interval, 0)))
    return min(trials, key=lambda each: abs(each.score)).gain


def _interval(trials, score):
    """The first two trials, in order of gain, between which the score falls below this."""
    return next((pair for pair in pairwise(sorted(trials)) if pair[1].score < score), None)


def _between(low, high, score):
    """A step of false position. Scores level off at great gains, so both axes are compressed."""
    above, below, wanted = np.arcsinh(np.array([low.score, high.score, score]) / 50)
    share = np.clip((above - wanted) / (above - below), 0.1, 0.9)
    return float(np.expm1((1 - share) * np.log1p(low.gain) + share * np.log1p(high.gain)))
