"""The best quality at which a remover lets the leaker escape, in as few readings as it takes."""

from typing import NamedTuple

import numpy as np

ESCAPE_SCORE = 10 ** (19 / 20)
"""One leaker among 100 needs a total signal-to-noise ratio of about 19 dB."""
_MOST_GAIN = 256
_MOST_REFINEMENTS = 4
_CLOSE_DB = 0.7


class Trial(NamedTuple):
    gain: float
    quality: float
    """In dB; higher is closer to the original."""
    score: float

    @property
    def escapes(self):
        return self.score < ESCAPE_SCORE


def gain_leaving(quality_at, quality):
    """The greatest gain that leaves this quality, to within 2%."""
    low, high = 1 / _MOST_GAIN, _MOST_GAIN
    while high > 1.02 * low:
        middle = (low * high) ** 0.5
        low, high = (middle, high) if quality_at(middle) >= quality else (low, middle)
    return low


def best_escape(attempt, trials):
    """The escape of the best quality, or None. `trials` must hold the untouched copy's.

    Too great a gain turns the mark over, which a reader could notice. But the score passes through
    zero on the way there, so the search closes in on the least gain that escapes. It is the method
    of false position, kept away from the ends of its interval.
    """
    trials = list(trials)
    if not any(each.escapes for each in trials):
        return None
    for _ in range(_MOST_REFINEMENTS):
        high = min(each for each in trials if each.escapes)
        low = max((each for each in trials if each.gain < high.gain), default=high)
        if low.quality - high.quality < _CLOSE_DB:
            break
        share = (low.score - 0.8 * ESCAPE_SCORE) / (low.score - high.score)
        share = float(np.clip(share, 0.2, 0.8))
        # Scores level off at great gains, so a wide interval is divided by ratio.
        if low.gain:
            trials.append(attempt(low.gain * (high.gain / low.gain) ** share))
        else:
            trials.append(attempt(share * high.gain))
    return max((each for each in trials if each.escapes), key=lambda each: each.quality)
