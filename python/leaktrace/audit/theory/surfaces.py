"""The estimators' costs with endless observations of ISS, at correlation ρ with the carrier."""

import numpy as np
from numpy.typing import ArrayLike

from leaktrace.audit.estimators.costs import normal_log_cosh
from leaktrace.audit.theory.parameters import Values, dimension_of, improved, within


def projected_variance(
    correlation: ArrayLike, *, dwr_db: ArrayLike, dimension: ArrayLike, rejection: ArrayLike = 0
) -> Values:
    """What PCA maximises (32)."""
    power, noise = _mixture(correlation, *improved(dwr_db, dimension, rejection))
    return power + noise


def blind_ica_cost(
    correlation: ArrayLike,
    *,
    dwr_db: ArrayLike,
    dimension: ArrayLike,
    rejection: ArrayLike = 0,
    slope: float = 1.0,
) -> Values:
    """What blind ICA maximises (37); `slope` is the paper's a."""
    power, noise = _mixture(correlation, *improved(dwr_db, dimension, rejection))
    return _contrast(power, noise, power + noise, slope)


def informed_ica_cost(
    correlation: ArrayLike,
    *,
    dwr_db: ArrayLike,
    dimension: ArrayLike,
    rejection: ArrayLike = 0,
    slope: float = 1.0,
) -> Values:
    """What informed ICA maximises: the normal has the observations' mean variance (39)."""
    mark, host = improved(dwr_db, dimension, rejection)
    reference = 1 + (mark + host - 1) / dimension_of(dimension)
    return _contrast(*_mixture(correlation, mark, host), reference, slope)


def cm_cost(
    correlation: ArrayLike,
    *,
    dwr_db: ArrayLike,
    dimension: ArrayLike,
    rejection: ArrayLike = 0,
    carriers: int = 1,
    blind: bool = True,
) -> Values:
    """What CM minimises (43), or with several carriers CN (48), every principal cosine being ρ.

    It aims at the ν of equation 45 if `blind`, and else at the true one.
    """
    mark, host = improved(dwr_db, dimension, rejection, carriers)
    power, noise = _mixture(correlation, mark, host)
    aim = np.maximum(mark + host, 1) if blind else mark
    return (carriers * (power + noise - aim)) ** 2 + carriers * noise * (4 * power + 2 * noise)


def pca_dwr_limit(*, dimension: ArrayLike, rejection: ArrayLike) -> Values:
    """The DWR above which the carrier is the smallest eigenvector, not the largest (34)."""
    with np.errstate(divide="ignore"):
        return 10 * np.log10(dimension_of(dimension) / (2 * within("rejection λ", rejection, 0, 1)))


def cm_dwr_limit(correlation: ArrayLike, *, dimension: ArrayLike) -> Values:
    """The DWR above which CM with the true ν cannot reach this |ρ| on add-SS (44)."""
    room = 1 - within("correlation", correlation, -1, 1) ** 2
    with np.errstate(divide="ignore"):
        return 10 * np.log10(dimension_of(dimension) * room / 3)


def _mixture(correlation: ArrayLike, mark: Values, host: Values) -> tuple[Values, Values]:
    """A projection is ± the root of the first, plus normal noise of the second's variance (38)."""
    square = within("correlation", correlation, -1, 1) ** 2
    return square * mark, 1 + square * (host - 1)


def _contrast(power: Values, noise: Values, reference: Values, slope: float) -> Values:
    marked = normal_log_cosh(slope * np.sqrt(noise), slope * np.sqrt(power))
    return np.asarray(marked - normal_log_cosh(slope * np.sqrt(reference)), np.float64) ** 2
