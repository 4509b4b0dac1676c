"""Whether there is enough of a leak to say that it has no mark, and how much more it takes."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaktrace.tracing.decode.presence import shortfall


@dataclass(frozen=True)
class MoreNeeded:
    """How much more of a leak it would take to tell whether it is marked. These are estimates."""

    factor: float
    """How many times as much as there is. It is infinite if nothing was read."""
    positions: int | None = None
    """Of a code that another detector reads."""
    segments: int | None = None
    """Of a stream. For a recording of one, it is no more than the rest of the stream."""
    seconds: int | None = None

    def to_dict(self) -> dict[str, Any]:
        factor = math.ceil(10 * self.factor) / 10 if math.isfinite(self.factor) else None
        return asdict(self) | {"factor": factor}


def mean_reading(softs: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    """NaN where none of them read anything."""
    return np.asarray(np.ma.masked_invalid(softs).mean(axis=0).filled(np.nan))


def more_needed(
    biases: NDArray[np.float64],
    softs: Sequence[NDArray[np.float64]],
    gain: float | None,
    seconds: float,
) -> MoreNeeded | None:
    """For readings that together last so many `seconds`, or 0 if they are of stills."""
    if not (lacking := shortfall(biases, mean_reading(softs), gain)):
        return None
    if seconds and math.isfinite(lacking.factor):
        return MoreNeeded(lacking.factor, seconds=math.ceil(seconds * (lacking.factor - 1)))
    return MoreNeeded(lacking.factor)
