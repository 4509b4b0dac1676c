"""Trying a mark on an original before it is chosen, and choosing the code's length from that.

In a rehearsal a medium marks the original, or a part of it, with a trial codeword, edits the copy
as a leaker typically would, and reads it back. The key is a public one, so a plan follows from the
original alone and tells nothing of any vault.

What is measured is the total signal-to-noise ratio: that of one symbol, times the number of
symbols. A mark has a fixed energy, which a longer code only divides more finely. So the total
hardly depends on the length of the trial codeword, and one rehearsal serves for every length.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaktrace.keys import Key

REHEARSAL_KEY = Key.from_seed(0)
EXCERPT_SECONDS = 60
"""A plan for a longer film or recording says how well an excerpt of this length will read."""
_EXCERPT_EDIT = "a cut to one minute"

_CODEWORD_KEY = REHEARSAL_KEY.derive("codeword")


class TrialCodeword:
    def __init__(self, length: int, key: Key = _CODEWORD_KEY) -> None:
        self.length = length
        self._signs = key.signs(length)
        self.bits: NDArray[np.uint8] = (self._signs > 0).astype(np.uint8)

    def total_snr(self, soft: NDArray[Any]) -> float:
        """Of a reading of a copy that carries this codeword."""
        agreement = np.nan_to_num(soft) * self._signs
        return float(self.length * max(0, agreement.mean()) ** 2 / (agreement.var() + 1e-12))


def code_length(total_snr: float, lengths: Sequence[int], ample_snr: float) -> int:
    """The longest of `lengths` that leaves each symbol `ample_snr`, or else the shortest.

    Against colluders who average, only the total matters. Against those who choose among their
    symbols, more symbols are better, until each is so faint that it is lost in noise.
    """
    return max((n for n in lengths if total_snr / n >= ample_snr), default=min(lengths))


def after_removal(edit: str, seconds: float = 0) -> str:
    """What a plan allows for, of an original that lasts so long."""
    cut = f"{_EXCERPT_EDIT} and " if seconds > EXCERPT_SECONDS else ""
    return f"{cut}an attempt at removal, then {edit}"


def decibels(snr: float) -> float:
    """Rounded as a plan states it."""
    return round(10 * math.log10(snr), 1)
