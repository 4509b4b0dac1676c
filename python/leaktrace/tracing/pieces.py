"""Evidence on symbols in a form that adds up, so that any part of a leak can be read alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .soft import Floats, Reading


@dataclass(frozen=True, eq=False)
class Piece:
    """What one part of a leak says of the positions from `first` on."""

    evidence: NDArray[np.floating[Any]]
    """About `precision` × the symbol, plus noise whose variance is in proportion to `precision`."""
    precision: NDArray[np.floating[Any]]
    first: int = 0

    @property
    def positions(self) -> slice:
        return slice(self.first, self.first + len(self.evidence))

    @classmethod
    def joined(cls, pieces: Sequence["Piece"]) -> Self:
        first = min((piece.first for piece in pieces), default=0)
        stop = max((piece.positions.stop for piece in pieces), default=0)
        evidence, precision = np.zeros((2, stop))
        for piece in pieces:
            evidence[piece.positions] += piece.evidence
            precision[piece.positions] += piece.precision
        return cls(evidence[first:], precision[first:], first)

    def soft(self, length: int) -> Floats:
        """A soft symbol for each position of a code: NaN where nothing was seen."""
        soft, seen = np.full(length, np.nan), self.precision > 0
        if seen.any():
            # A symbol of which little was seen is drawn towards 0, lest its noise be magnified.
            caution = self.precision[seen].mean() / 4
            np.divide(self.evidence, self.precision + caution, out=soft[self.positions], where=seen)
        return soft


def one_by_one(reading: Reading) -> list[Piece]:
    """The pieces of a leak whose positions follow one another in time."""
    seen = np.flatnonzero(~np.isnan(reading.soft))
    precision = np.ones(len(reading.soft)) if reading.reliability is None else reading.reliability
    evidence = reading.soft * precision
    return [Piece(evidence[at : at + 1], precision[at : at + 1], at) for at in seen.tolist()]
