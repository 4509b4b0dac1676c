"""Evidence on symbols in a form that adds up, so that any part of a leak can be read alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leaktrace.tracing.soft import Floats, SoftSymbols

GROUP_POSITIONS = 16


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
        evidence, precision = np.zeros((2, stop - first))
        for piece in pieces:
            place = slice(piece.first - first, piece.positions.stop - first)
            evidence[place] += piece.evidence
            precision[place] += piece.precision
        return cls(evidence, precision, first)

    def soft(self, length: int) -> Floats:
        """A soft symbol for each position of a code: NaN where nothing was seen."""
        soft, seen = np.full(length, np.nan), self.precision > 0
        if seen.any():
            # A symbol of which little was seen is drawn towards 0, lest its noise be magnified.
            shrinkage = self.precision[seen].mean() / 4
            np.divide(
                self.evidence, self.precision + shrinkage, out=soft[self.positions], where=seen
            )
        return soft


def grouped(pieces: Sequence[Piece]) -> tuple[list[Piece], int]:
    """Pieces too narrow to say anything alone, joined with the next; and how many went in each."""
    size = -(-GROUP_POSITIONS // max((len(piece.evidence) for piece in pieces), default=1))
    if size == 1:
        return list(pieces), 1
    return [Piece.joined(pieces[at : at + size]) for at in range(0, len(pieces), size)], size


def one_by_one(reading: SoftSymbols) -> list[Piece]:
    """The pieces of a leak whose positions follow one another in time."""
    seen = np.flatnonzero(~np.isnan(reading.soft))
    precision = np.ones(len(reading.soft)) if reading.reliability is None else reading.reliability
    evidence = reading.soft * precision
    return [Piece(evidence[at : at + 1], precision[at : at + 1], at) for at in seen.tolist()]
