"""What one symbol of a leak multiplies each user's test martingale by.

A user whose symbol is x, at a position with bias p, gets the factor 1 + slope × (x - p). Its mean
under the bias is 1 whatever the slope, so the models here bear on who is caught and never on the
bound, as long as no user's slope depends on their own x.
"""

import numpy as np

from leaktrace.tracing.soft import Floats, unit_scale

# Each coalition size has a martingale of its own, and these are their weights in the mixture.
SIZES = np.array([1, 2, 3, 4, 6, 8, 12, 16])
SIZE_WEIGHTS = np.array([0.3, 0.15, 0.15, 0.15, 0.1, 0.05, 0.05, 0.05])

FITTED_SYMBOLS = 256
_FIT_ROUNDS = 3
# No reading is trusted fully, or one wrong symbol would take a factor to zero.
_MAX_CONFIDENCE = 0.998


def confidence(values: Floats, biases: Floats) -> float:
    """What the last value says of its symbol: from -1, surely 0, to 1, surely 1.

    The values are fitted as ±gain plus Gaussian noise, by expectation-maximization.
    """
    scaled = unit_scale(values)
    prior = np.arctanh((2 * biases - 1) * _MAX_CONFIDENCE)
    count, energy = len(scaled), float(scaled @ scaled)
    symbols = np.sign(scaled)
    for _ in range(_FIT_ROUNDS):
        gain = max(float(scaled @ symbols) / count, 0.0)
        # One made-up residual keeps the first few values from looking free of noise.
        variance = (max(energy - count * gain**2, 0.0) + 0.2) / count
        symbols = np.tanh(scaled * (gain / variance) + prior)
    return _MAX_CONFIDENCE * float(np.tanh(scaled[-1] * gain / variance))


def slopes(reading: float, bias: float, symbols: Floats, chances: Floats) -> Floats:
    """A row for each leading suspect and a last one for everyone else; a column for each size.

    The model is that one of c colluders, at random, supplies the symbol. The suspects hold
    `symbols`, and are colluders with these `chances`. Knowing what the other colluders hold
    explains part of the leak, so the rest says more about the user under test. `reading` is the
    value's `confidence`.
    """
    # The zeros on the diagonal keep each suspect's own symbol out of their slope.
    others = chances * (1 - np.eye(len(chances) + 1, len(chances)))
    # A coalition of c has room for c - 1 others, which also keeps every factor positive.
    room = np.minimum(1, (SIZES - 1) / np.maximum(others.sum(axis=1), 1e-9)[:, None])
    chance_of_one = bias + (others @ (symbols - bias))[:, None] * room / SIZES
    return np.asarray(2 * reading / (SIZES * (1 + reading * (2 * chance_of_one - 1))))
