"""Checked arrays of parameters, and the powers that follow from them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leaktrace.errors import InputError
from leaktrace.spread.scheme import DWR_LIMIT_DB

Values = NDArray[np.float64]


def within(name: str, values: ArrayLike, low: float, high: ArrayLike = np.inf) -> Values:
    """The values as an array, if all are finite and from `low` to `high`."""
    array, limits = np.asarray(values, np.float64), np.asarray(high, np.float64)
    # The margin admits a limit that the caller has computed in another order.
    wrong = ~(np.isfinite(array) & (low <= array) & (array <= limits * (1 + 1e-12)))
    if wrong.any():
        value, limit = (np.broadcast_to(each, wrong.shape)[wrong][0] for each in (array, limits))
        span = f"at least {low:g}" if np.isinf(limit) else f"between {low:g} and {limit:.4g}"
        raise InputError(f"the {name} must be {span}, not {value:g}")
    return np.minimum(array, limits)


def count_of(observations: ArrayLike, least: int = 0) -> Values:
    return within("number of observations", observations, least)


def dimension_of(dimension: ArrayLike) -> Values:
    return within("dimension", dimension, 2)


def distortion_of(dwr_db: ArrayLike) -> Values:
    """D_w, which is 1 / ξ."""
    return 10 ** (-within("DWR", dwr_db, -DWR_LIMIT_DB, DWR_LIMIT_DB) / 10)


def attenuated(dwr_db: ArrayLike, attenuation: ArrayLike) -> tuple[Values, Values]:
    """The variances of a carrier's sample and of the attenuated host, in γ-SS."""
    distortion = distortion_of(dwr_db)
    gamma = within("attenuation γ", attenuation, 0, np.sqrt(np.minimum(distortion, 1)))
    return np.maximum(distortion - gamma**2, 0), (1 - gamma) ** 2


def improved(
    dwr_db: ArrayLike, dimension: ArrayLike, rejection: ArrayLike, carriers: ArrayLike = 1
) -> tuple[Values, Values]:
    """ν² for a unit carrier, and the variance of the host along it, (1 - λ)², in ISS."""
    energy = dimension_of(dimension) * distortion_of(dwr_db) / within("carriers", carriers, 1)
    share = within("rejection λ", rejection, 0, np.sqrt(np.minimum(energy, 1)))
    return np.maximum(energy - share**2, 0), (1 - share) ** 2
