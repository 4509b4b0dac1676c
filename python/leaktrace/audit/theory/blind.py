"""What the messages are worth: to the fair user, and to an attacker who lacks them."""

import math
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.special import entr

from leaktrace.audit.estimators.costs import normal_log_cosh
from leaktrace.audit.theory.known_messages import iss_leakage_bound, leakage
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

# Past this amplitude a binary symbol in unit noise carries log 2, to double precision.
_SURE = 9.0
_EXACT_TERMS = 128


class Bounds(NamedTuple):
    lower: Values
    upper: Values


class Tradeoff(NamedTuple):
    """For each γ or λ: the fair user's rate and the leakage of one observation, by sample."""

    parameter: Values
    rate: Values
    leakage: Values


def fair_user_rate(
    *,
    dwr_db: ArrayLike,
    dimension: ArrayLike,
    attenuation: ArrayLike = 0,
    rejection: ArrayLike = 0,
    noise_variance: ArrayLike = 0,
) -> Values:
    """What one observation tells the key's holder of its bit (54): at most log 2."""
    if np.any(np.logical_and(attenuation, rejection)):
        raise InputError("a scheme has either an attenuation γ or a rejection λ, not both")
    size = dimension_of(dimension)
    carrier, host = attenuated(dwr_db, attenuation)
    power, along = improved(dwr_db, size, rejection)
    noise = host * along + within("noise variance", noise_variance, 0)
    snr = np.minimum(size * carrier, power) / np.maximum(noise, 1e-200)
    return np.asarray(np.vectorize(_information, otypes=[float])(snr, size))


def blind_leakage_bounds(
    observations: ArrayLike, *, dwr_db: ArrayLike, dimension: ArrayLike, attenuation: ArrayLike = 0
) -> Bounds:
    """Bounds on the leakage of add-SS or γ-SS by sample, when messages are unknown (8, 9)."""

    def losses(count: float, snr: float, size: float) -> tuple[float, float]:
        fair = _information(size * snr, size)

        def loss(index: ArrayLike) -> Values:
            return fair - _information(size * _attacker_snr(index, snr), size)

        return _sum_to(loss, count) / size, count * float(loss(count)) / size

    carrier, host = attenuated(dwr_db, attenuation)
    most, least = np.vectorize(losses, otypes=[float, float])(
        np.floor(count_of(observations, 1)),
        carrier / np.maximum(host, 1e-100),
        dimension_of(dimension),
    )
    known = leakage(observations, dwr_db=dwr_db, attenuation=attenuation)
    return Bounds(np.maximum(known - most, 0), np.maximum(known - least, 0))


def loss_bound(observations: ArrayLike, *, dwr_db: ArrayLike, dimension: ArrayLike) -> Values:
    """At most this is lost, in all, by not knowing add-SS's messages (11, with 68's exponent)."""

    def bound(count: float, snr: float, size: float) -> float:
        def entropy(index: ArrayLike) -> Values:
            error = np.exp(-size / 2 * np.log1p(_attacker_snr(index, snr))) / 2
            return np.asarray(entr(error) + entr(1 - error))

        return _sum_to(entropy, count)

    arguments = np.floor(count_of(observations, 1)), distortion_of(dwr_db), dimension_of(dimension)
    return np.asarray(np.vectorize(bound, otypes=[float])(*arguments))


def tradeoff(
    scheme: Literal["attenuated", "improved"], *, dwr_db: float, dimension: int, points: int = 101
) -> Tradeoff:
    """Robustness against security, as γ or λ runs from 0 to its limit (figures 3a and 4a)."""
    distortion = float(distortion_of(dwr_db))
    if scheme == "attenuated":
        shares = np.linspace(0, min(1, math.sqrt(distortion)), points)
        rate = fair_user_rate(dwr_db=dwr_db, dimension=dimension, attenuation=shares)
        leaked = leakage(1, dwr_db=dwr_db, attenuation=shares)
    elif scheme == "improved":
        shares = np.linspace(0, min(1, math.sqrt(dimension_of(dimension) * distortion)), points)
        rate = fair_user_rate(dwr_db=dwr_db, dimension=dimension, rejection=shares)
        leaked = iss_leakage_bound(1, dwr_db=dwr_db, dimension=dimension, rejection=shares)
    else:
        raise InputError(f"the scheme must be 'attenuated' or 'improved', not {scheme!r}")
    return Tradeoff(shares, rate / dimension, leaked)


def _attacker_snr(index: ArrayLike, snr: float) -> Values:
    """By sample, at observation `index`, for one who knows the messages before it (57)."""
    earlier = (np.asarray(index, np.float64) - 1) * snr
    return np.asarray(earlier * snr / (1 + earlier + snr))


def _information(snr: ArrayLike, dimension: float) -> Values:
    """The information in a binary symbol at this mean SNR, over a Gaussian carrier's length."""
    half = dimension / 2
    reach = 40 / half + 9 / math.sqrt(half)
    # The trapezoid rule in the logarithm of a chi-squared variable converges geometrically.
    logs = np.linspace(-reach, math.log1p(reach), 160)
    weights = np.exp(half * (logs - np.expm1(logs)))
    amplitudes = np.minimum(np.sqrt(np.asarray(snr)[..., None] * np.exp(logs)), _SURE)
    return np.asarray(amplitudes**2 * _information_over_snr()(amplitudes) @ weights / weights.sum())


@cache
def _information_over_snr() -> Callable[[Values], Values]:
    """A table by amplitude a. The information is a² - E log cosh(a² + a * noise)."""
    amplitudes = np.linspace(0, _SURE, 2000)[1:]
    ratios = 1 - normal_log_cosh(amplitudes, amplitudes**2) / amplitudes**2
    return CubicSpline(np.r_[0, amplitudes], np.r_[0.5, ratios], bc_type=("clamped", "not-a-knot"))


def _sum_to(term: Callable[[ArrayLike], Values], count: float) -> float:
    """term(1) + ... + term(count) in constant time; the smooth tail goes by Euler-Maclaurin."""
    total = float(term(np.arange(1, min(count, _EXACT_TERMS) + 1)).sum())
    if count <= _EXACT_TERMS:
        return total
    nodes, weights = _legendre()
    low, high = math.log(_EXACT_TERMS + 0.5), math.log(count + 0.5)
    places = np.exp(low + (high - low) * (nodes + 1) / 2)
    integral = (high - low) / 2 * (places * term(places)) @ weights
    bend = term([_EXACT_TERMS, _EXACT_TERMS + 1, count, count + 1]) @ np.array([1, -1, -1, 1])
    return float(total + integral - bend / 24)


@cache
def _legendre() -> tuple[Values, Values]:
    return np.polynomial.legendre.leggauss(96)
