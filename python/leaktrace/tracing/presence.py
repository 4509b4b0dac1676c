"""Whether soft symbols carry any trace of a code, judged from its biases alone."""

import math

import numpy as np
from numpy.typing import ArrayLike

from leaktrace.arguments import numeric_array, per_position
from leaktrace.tracing.soft import unit_scale

# Odd powers of 2p - 1. The higher ones look where colluders were unanimous, and so had no choice.
_POWERS = (1, 5, 21)


def mark_presence(biases: ArrayLike, soft: ArrayLike) -> float:
    """A bound on the chance that symbols unrelated to the code look as marked as these.

    Whatever colluders do, their leak leans towards 1 where the bias is high. For anything else,
    each bias might as well have been its mirror image, and Hoeffding's inequality applies. No
    codeword is used, so choosing among readings by this figure keeps the accusation's bound.
    """
    lean = 2 * numeric_array("biases", biases).astype(np.float64).ravel() - 1
    values = unit_scale(per_position("soft", soft, len(lean)))
    best = 0.0
    for power in _POWERS:
        terms = values * lean**power
        if terms.sum() > 0:
            best = max(best, terms.sum() ** 2 / (2 * (terms @ terms)))
    return min(1.0, len(_POWERS) * math.exp(-best))
