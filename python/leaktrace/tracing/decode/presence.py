"""Whether soft symbols carry any trace of a code, judged from its biases alone.

As +1 or -1, a symbol with bias p has the mean 2p - 1. So every copy correlates with these mean
symbols, whoever holds it, and so does a mix of copies. That lets us detect a mark without knowing
whose it is. The docs say that such a leak "leans with the biases".
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leaktrace.arguments import numeric_array, per_position
from leaktrace.tracing.soft import Floats, unit_scale

PRESENCE_LEVEL = 1e-4
"""The chance that an unmarked input is called marked."""

# Odd powers of 2p - 1. The higher ones look where colluders were unanimous, and so had no choice.
_POWERS = (1, 5, 21)
# The mark's share of the power in what a good detector reads: 10 dB.
_GOOD_SHARE = 10 / 11
# The 99th percentile of a standard normal.
_Z_99 = 2.33


def mark_presence(biases: ArrayLike, soft: ArrayLike) -> float:
    """A bound on the chance that symbols unrelated to the code look as marked as these.

    Whatever colluders do, their leak leans towards 1 where the bias is high. For anything else,
    each bias might as well have been its mirror image, and Hoeffding's inequality applies. No
    codeword is used, so choosing among readings by this figure keeps the accusation's bound.
    """
    mean_symbols = 2 * numeric_array("biases", biases).astype(np.float64).ravel() - 1
    values = unit_scale(per_position("soft", soft, len(mean_symbols)))
    best = 0.0
    for power in _POWERS:
        terms = values * mean_symbols**power
        if terms.sum() > 0:
            best = max(best, terms.sum() ** 2 / (2 * (terms @ terms)))
    return min(1.0, len(_POWERS) * math.exp(-best))


@dataclass(frozen=True, order=True)
class Shortfall:
    """How far a leak is from one in which a mark would show 99 times in 100."""

    factor: float
    """How many times as much it would take. It is infinite if nothing of use was read."""
    positions: int
    """How many more positions that is, if they are read as well as these."""


def shortfall(biases: Floats, soft: Floats, gain: float | None = None) -> Shortfall | None:
    """What `soft` lacks for `mark_presence` to rule a mark out, or None if it is enough.

    A marked leak stands about √(share × Σ (2p - 1)²) standard deviations above chance, where the
    sum is over the positions read and `share` is the mark's part of the values' power. Values at an
    unknown scale do not tell that share, so a good detector is assumed. If a symbol is known to
    read as ±`gain`, then values much larger than that are mostly noise, and count for less.
    """
    squares, read = (2 * biases - 1) ** 2, ~np.isnan(soft)
    if not squares.any():
        return None
    share = _GOOD_SHARE
    if gain is not None and read.any():
        share = min(share, gain**2 / (np.mean(soft[read] ** 2) + 1e-12))
    # The test of a leak that lasts gives half of its level to the windows.
    threshold = math.sqrt(2 * math.log(2 * len(_POWERS) / PRESENCE_LEVEL))
    spread = math.sqrt(1 - share * (squares @ squares) / squares.sum())
    needed, present = (threshold + _Z_99 * spread) ** 2 / share, squares[read].sum()
    if present >= needed:
        return None
    factor = float(needed / present) if present else math.inf
    return Shortfall(factor, math.ceil((needed - present) / squares.mean()))
