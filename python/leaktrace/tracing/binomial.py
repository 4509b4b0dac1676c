"""The binomial law, without the second that importing scipy.stats takes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import binom


def counts_of_ones(draws: int, bias: ArrayLike) -> NDArray[np.float64]:
    """The chance of each count from 0 to `draws`, along a new last axis."""
    ones, p = np.arange(draws + 1), np.asarray(bias, np.float64)[..., None]
    return np.asarray(binom(draws, ones) * p**ones * (1 - p) ** (draws - ones))
