"""How many colluders a mark withstands."""

import math
from functools import lru_cache

from leaktrace.tracing import plan


def colluders_withstood(users: int, length: int, snr_db: float, tuned_for: int) -> int:
    """The most who may mix their copies, in the hardest way known, with 90% of them still named."""
    # Rounding lets the stills of one shoot share a plan.
    return _planned(users, length, math.floor(2 * snr_db) / 2, tuned_for)


@lru_cache
def _planned(users: int, length: int, snr_db: float, tuned_for: int) -> int:
    return plan(users=users, length=length, snr_db=snr_db, max_colluders=tuned_for).colluders
