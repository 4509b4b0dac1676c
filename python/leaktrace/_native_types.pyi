"""The shapes of what the native module takes and returns. Only type checkers read this."""

from collections.abc import Callable
from typing import TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from leaktrace._native import Codebook

_Floats: TypeAlias = NDArray[np.float64]

# A work's biases, soft values and reliabilities.
Work: TypeAlias = tuple[_Floats, _Floats, _Floats | None]
# Whether the attack copies, its shape, its gain and its noise.
Model: TypeAlias = tuple[bool, list[float], float, float]
# Weights and the score to reach; the users who reach it and their packed codewords.
Query: TypeAlias = tuple[NDArray[np.float32], float]
Hits: TypeAlias = tuple[NDArray[np.uint32], NDArray[np.uint8]]
# Starts a scan elsewhere, and returns a function that waits briefly for it.
Scan: TypeAlias = Callable[[list[Query]], Callable[[], list[Hits] | None]]
Users: TypeAlias = list[Codebook] | tuple[int, Scan]

class RawVerdict(TypedDict):
    suspects: list[tuple[int, float, NDArray[np.int32] | None]]
    attacks: list[tuple[str, list[float], float, float]]
    unequal_shares: bool
    sizes: list[float]
    chain_agreement: float
    single_weights: NDArray[np.float32]
