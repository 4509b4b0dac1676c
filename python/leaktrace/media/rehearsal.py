"""What every medium needs to try a mark on an original before it is chosen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaktrace.keys import Key

REHEARSAL_KEY = Key.from_seed(0)


def total_snr(soft: NDArray[Any], signs: NDArray[Any]) -> float:
    """The signal-to-noise ratio of one copy's reading, summed over its symbols."""
    agreement = np.nan_to_num(soft) * signs
    return float(len(signs) * max(0, agreement.mean()) ** 2 / (agreement.var() + 1e-12))
