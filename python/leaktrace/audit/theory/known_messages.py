"""What observations with known messages tell of the carrier, for each of its samples."""

import math

import numpy as np
from numpy.typing import ArrayLike

from leaktrace.audit.theory.parameters import (
    Values,
    attenuated,
    count_of,
    dimension_of,
    distortion_of,
    improved,
    within,
)
from leaktrace.errors import InputError
from leaktrace.spread.additive import antipodal


def posterior(
    observations: ArrayLike, bits: ArrayLike, *, host_variance: float, carrier_variance: float
) -> tuple[Values, float]:
    """The mean, which is the MMSE estimate, and the variance of an add-SS carrier (3, 4)."""
    rows, signs = np.asarray(observations, np.float64), antipodal(bits)
    if rows.ndim != 2 or signs.shape != rows.shape[:1]:
        raise InputError(
            f"observations of shape {rows.shape} need one bit a row, not {signs.shape}"
        )
    if not np.isfinite(rows).all():
        raise InputError("the observations hold NaN or infinity")
    within("variance", [host_variance, carrier_variance], 1e-300)
    gain = carrier_variance / (len(rows) * carrier_variance + host_variance)
    return gain * (signs @ rows), gain * host_variance


def leakage(observations: ArrayLike, *, dwr_db: ArrayLike, attenuation: ArrayLike = 0) -> Values:
    """The information leaked by add-SS (6), or by γ-SS. Rank schemes by this."""
    carrier, host = attenuated(dwr_db, attenuation)
    with np.errstate(divide="ignore"):
        return np.log1p(count_of(observations) * carrier / host) / 2


def equivocation(
    observations: ArrayLike, *, dwr_db: ArrayLike, attenuation: ArrayLike = 0
) -> Values:
    """The entropy that remains (5, 14). It falls with γ mostly because the carrier shrinks."""
    leaked = leakage(observations, dwr_db=dwr_db, attenuation=attenuation)
    return _entropy(attenuated(dwr_db, attenuation)[0]) - leaked


def iss_leakage_bound(
    observations: ArrayLike, *, dwr_db: ArrayLike, dimension: ArrayLike, rejection: ArrayLike
) -> Values:
    """An upper bound on the information leaked by ISS (22, 23); infinite at λ = 1."""
    count, size = count_of(observations), dimension_of(dimension)
    power, host = improved(dwr_db, size, rejection)
    shrink = (host - 1) / size
    with np.errstate(divide="ignore"):
        by_variance = np.where(count > 0, np.log1p(shrink) - np.log(host) / size, 0)
    bound: Values = (count * by_variance + np.log1p(count * power / size / (1 + shrink))) / 2
    return bound


def iss_equivocation_bound(
    observations: ArrayLike, *, dwr_db: ArrayLike, dimension: ArrayLike, rejection: ArrayLike
) -> Values:
    """The matching lower bound on the entropy that remains."""
    leaked = iss_leakage_bound(
        observations, dwr_db=dwr_db, dimension=dimension, rejection=rejection
    )
    return _entropy(distortion_of(dwr_db)) - leaked


def _entropy(variance: Values) -> Values:
    with np.errstate(divide="ignore"):
        return np.log(2 * np.pi * math.e * variance) / 2
