"""What a set of carriers must do, and the plain matrix that does it."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leaktrace.errors import InputError

Signal = NDArray[np.floating[Any]]


class Carriers(Protocol):
    """A linear map between one value a carrier and a signal. Leading axes are a batch."""

    def synthesize(self, amplitudes: Signal, /) -> Signal:
        """The sum of the carriers, each times its amplitude, in a new array."""

    def correlate(self, signal: Signal, /) -> Signal:
        """The inner product of the signal with each carrier."""


class DenseCarriers:
    """Carriers held as the rows of a matrix. Results keep the precision of the argument."""

    def __init__(self, rows: ArrayLike) -> None:
        self.rows: Signal = np.atleast_2d(np.asarray(rows, dtype=np.float64))
        if self.rows.ndim != 2 or self.rows.size == 0:
            raise InputError(f"carriers must be carriers x dimension, not {self.rows.shape}")
        if not np.isfinite(self.rows).all():
            raise InputError("the carriers hold NaN or infinity")

    def synthesize(self, amplitudes: Signal, /) -> Signal:
        if amplitudes.shape[-1:] != self.rows.shape[:1]:
            raise InputError(
                f"{len(self.rows)} carriers need {len(self.rows)} symbols on the last axis, "
                f"not an array of shape {amplitudes.shape}"
            )
        return amplitudes @ self._rows_like(amplitudes)

    def correlate(self, signal: Signal, /) -> Signal:
        if signal.shape[-1:] != self.rows.shape[1:]:
            raise InputError(
                f"the carriers have dimension {self.rows.shape[1]}, "
                f"but the signal has shape {signal.shape}"
            )
        return signal @ self._rows_like(signal).T

    def _rows_like(self, values: Signal) -> Signal:
        return self.rows.astype(np.result_type(values, np.float32), copy=False)
