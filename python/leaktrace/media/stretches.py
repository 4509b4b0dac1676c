"""What a film or recording says of the symbols, stretch by stretch."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from leaktrace.tracing.decode.pieces import Piece

_LEAST_SECONDS = 2.0
_MOST_STRETCHES = 128


@dataclass(frozen=True)
class Stretch:
    """A part of a leak. Times are in seconds."""

    start: float
    end: float
    work_start: float
    """Where in the work it begins."""
    piece: Piece


class Stretches:
    """Gathers stretches in the leak's order, and joins neighbours so that memory stays bounded."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._seconds = _LEAST_SECONDS
        self.all: list[Stretch] = []

    def add(self, stretch: Stretch) -> None:
        self._append(stretch)
        # A stream's stretches hold a symbol each, so there can be no more than a code's worth.
        while len(self.all) > _MOST_STRETCHES and len(stretch.piece.evidence) == self._length:
            self._seconds *= 2
            shorter, self.all = self.all, []
            for each in shorter:
                self._append(each)

    def soft(self) -> NDArray[np.float64]:
        """The soft symbols of the whole leak."""
        return Piece.joined([each.piece for each in self.all]).soft(self._length)

    def _append(self, stretch: Stretch) -> None:
        last = self.all[-1] if self.all else None
        if (
            last
            and last.piece.first == stretch.piece.first
            and stretch.end - last.start <= 1.25 * self._seconds
        ):
            piece = Piece.joined([last.piece, stretch.piece])
            self.all[-1] = replace(last, end=stretch.end, piece=piece)
        else:
            self.all.append(stretch)
