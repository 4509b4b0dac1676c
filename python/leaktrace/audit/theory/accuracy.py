"""How well a carrier can be estimated."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from leaktrace.audit.theory.parameters import Values, attenuated, count_of, dimension_of, improved

_TWO_PI_E = 2 * np.pi * math.e


def error_bound(equivocation: ArrayLike) -> Values:
    """The least mean squared error of any estimate of a sample with this equivocation (24)."""
    return np.exp(2 * np.asarray(equivocation, np.float64)) / _TWO_PI_E


def direction_equivocation(
    observations: ArrayLike, *, dwr_db: ArrayLike, dimension: ArrayLike, attenuation: ArrayLike = 0
) -> Values:
    """A lower bound on the entropy left in the direction of an add-SS or γ-SS carrier (30)."""
    size, snr = dimension_of(dimension), _total_snr(observations, dwr_db, attenuation)
    across = (size - 1) / 2 * (np.log(_TWO_PI_E / size) - np.log1p(snr))
    entropy: Values = across - np.log(_length_variance(size, size * snr)) / 2
    return entropy


def correlation_bound(
    observations: ArrayLike, *, dwr_db: ArrayLike, dimension: ArrayLike, attenuation: ArrayLike = 0
) -> Values:
    """No estimator's mean ρ is higher, even with the messages, for add-SS or γ-SS.

    This is 26 with n - 1 for n, as a direction has n - 1 degrees of freedom.
    """
    freedom = dimension_of(dimension) - 1
    entropy = direction_equivocation(
        observations, dwr_db=dwr_db, dimension=dimension, attenuation=attenuation
    )
    return 1 - freedom / 2 * error_bound(entropy / freedom)


def mmse_correlation(
    observations: ArrayLike, *, dwr_db: ArrayLike, dimension: ArrayLike, attenuation: ArrayLike = 0
) -> Values:
    """The exact mean ρ of the known-message MMSE estimator, for add-SS or γ-SS."""
    size, snr = dimension_of(dimension), _total_snr(observations, dwr_db, attenuation)
    share, lower = np.broadcast_arrays(snr / (1 + snr), size / 2 + 1)
    # SciPy's 2F1 fails at a large third argument, where its series needs few terms.
    terms = np.arange(40)
    ratios = (terms + 0.5) ** 2 / ((terms + 1) * (lower[..., None] + terms)) * share[..., None]
    series = 1 + np.cumprod(ratios, axis=-1).sum(axis=-1)
    factor = np.where(lower > 30, series, special.hyp2f1(0.5, 0.5, np.minimum(lower, 30), share))
    mean: Values = np.sqrt(share) * 2 / size * special.poch(size / 2, 0.5) ** 2 * factor
    return mean


def pca_correlation(
    observations: ArrayLike, *, dwr_db: ArrayLike, dimension: ArrayLike, rejection: ArrayLike = 0
) -> Values:
    """The |ρ| of PCA at the better end of the spectrum, for ISS at large n."""
    power, host = improved(dwr_db, dimension, rejection)
    spike, crowding = power + host - 1, dimension_of(dimension) / count_of(observations, 1)
    clear = spike**2 > crowding
    return np.sqrt(
        np.where(clear, spike**2 - crowding, 0) / np.where(clear, spike**2 + crowding * spike, 1)
    )


def _total_snr(observations: ArrayLike, dwr_db: ArrayLike, attenuation: ArrayLike) -> Values:
    carrier, host = attenuated(dwr_db, attenuation)
    return count_of(observations) * carrier / np.maximum(host, 1e-100)


def _length_variance(size: Values, offset: Values) -> Values:
    """The variance of the root of a noncentral chi-squared variable (84)."""
    total = size + offset
    # The closed form subtracts two numbers near `total`; far out, its expansion is more exact.
    far = total > 2e4
    second, third = 2 * (size + 2 * offset) / total, 8 * (size + 3 * offset) / total
    expansion = second / 4 + (7 * second**2 / 32 - third / 8) / total
    # SciPy's 1F1 loses digits here, so E √T comes from T's Laplace transform instead.
    rates = np.exp(np.arange(-75, 75, 0.25)) / total[..., None]
    log_transform = -size[..., None] / 2 * np.log1p(2 * rates)
    log_transform = log_transform - offset[..., None] * rates / (1 + 2 * rates)
    mean = np.sum(-np.expm1(log_transform) / np.sqrt(rates), axis=-1) / (8 * np.sqrt(np.pi))
    return np.where(far, expansion, total - mean**2)
