"""The laws from which a code's biases are drawn."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leaktrace import _native
from leaktrace.arguments import per_position
from leaktrace.errors import InputError
from leaktrace.keys import Key

BiasLaw = Literal["tuned", "arcsine"]

# A bias is a whole number of these parts, so that the tail bound uses the true probabilities.
SCALE = 2**16


def cutoff(law: str, max_colluders: int) -> tuple[int, int]:
    """The lowest threshold that `law` draws, and the step that it rounds to."""
    if law == "arcsine":
        return -(-SCALE // (300 * max_colluders)), 1
    if law == "tuned":
        # A higher cut-off wastes fewer positions, and a lower one leaves the colluders less choice.
        # With steps of 1/256 a symbol costs one byte of cipher stream instead of two.
        return max(256, SCALE // (5 * max(max_colluders, 3))), 256
    raise InputError(f'biases must be "tuned", "arcsine" or an array, not {law!r}')


def draw_thresholds(key: Key, law: str, length: int, max_colluders: int) -> NDArray[np.uint16]:
    lowest, step = cutoff(law, max_colluders)
    secret = key.derive("biases", f"{length} {lowest} {step}").secret_bytes()
    return _native.arcsine_thresholds(secret, length, lowest, step)


def round_to_thresholds(biases: ArrayLike, length: int) -> NDArray[np.uint16]:
    values = per_position("biases", biases, length)
    if not np.all((values > 0) & (values < 1)):
        raise InputError("every bias must lie strictly between 0 and 1")
    return np.clip(np.rint(values * SCALE), 1, SCALE - 1).astype(np.uint16)


def score_deviation(
    weights: NDArray[np.float64], biases: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The standard deviation of a random codeword · weights, for each row of `weights`."""
    return np.asarray(np.sqrt(weights**2 @ (biases * (1 - biases))))
