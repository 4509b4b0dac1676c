"""The outcome of maximising a likelihood from one start."""

from dataclasses import dataclass

from leaktrace.audit.estimators.symbols import Circular, Symbols
from leaktrace.audit.observations import Array


@dataclass(frozen=True)
class Fit:
    """`amplitude` is ν at the data's unit variance. Only scores of one host model compare."""

    carriers: Array
    amplitude: float
    rejection: float
    symbols: Symbols
    field: Array
    score: float

    @property
    def circular(self) -> bool:
        return isinstance(self.symbols, Circular)
