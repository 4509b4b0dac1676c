"""What an attacker assumes of the symbols b, each of mean square 1.

The data gives each observation a `field` θ (... x K x observations): its likelihood is
proportional to exp(θ · b).
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Protocol

import numpy as np
from scipy import special

from leaktrace.audit.estimators.costs import log_cosh
from leaktrace.audit.observations import Array

if TYPE_CHECKING:
    from scipy.interpolate import CubicSpline

_PULLS = (1e-4, 1e8)


class Symbols(Protocol):
    def evidence(self, field: Array) -> Array:
        """log E exp(θ · b), one value an observation."""

    def mean(self, field: Array) -> Array:
        """The posterior mean of b, which is also the derivative of `evidence`."""

    def variance(self, mean: Array) -> Array:
        """The posterior variance of each symbol."""

    def constant(self, weights: Array) -> Array:
        """The part w of these weights for which Σ w b² is the same for every b."""


@dataclass(frozen=True)
class Binary:
    """Independent signs."""

    def evidence(self, field: Array) -> Array:
        total: Array = log_cosh(field).sum(axis=-2)
        return total

    def mean(self, field: Array) -> Array:
        return np.tanh(field)

    def variance(self, mean: Array) -> Array:
        return 1 - mean**2

    def constant(self, weights: Array) -> Array:
        return weights


@dataclass(frozen=True)
class Circular:
    """Uniform on the sphere of radius √K, so that the posterior is von Mises-Fisher."""

    def evidence(self, field: Array) -> Array:
        pull = self._pull(field)
        total: Array = _bessel_tables(field.shape[-2])[0](np.log(pull)) + pull
        return total

    def mean(self, field: Array) -> Array:
        pull = self._pull(field)
        shrink = np.exp(_bessel_tables(field.shape[-2])[1](np.log(pull)))
        mean: Array = shrink.astype(field.dtype)[..., None, :] * field
        return mean

    def variance(self, mean: Array) -> Array:
        """Taken as equal along every carrier."""
        return np.broadcast_to(1 - np.mean(mean**2, axis=-2, keepdims=True), mean.shape)

    def constant(self, weights: Array) -> Array:
        average: Array = weights.mean(axis=-2, keepdims=True)
        return average

    @staticmethod
    def _pull(field: Array) -> Array:
        """The concentration κ = √K |θ|."""
        pull: Array = np.sqrt(field.shape[-2] * np.sum(field**2, axis=-2, dtype=np.float64))
        return pull.clip(*_PULLS)


@cache
def _bessel_tables(carriers: int) -> tuple["CubicSpline", "CubicSpline"]:
    """By log κ: the evidence less κ, and the log of the mean over the field."""
    from scipy.interpolate import CubicSpline

    order, pull = carriers / 2 - 1, np.geomspace(*_PULLS, 1000)
    bessel = special.ive(order, pull)
    evidence = math.lgamma(order + 1) + order * np.log(2 / pull) + np.log(bessel)
    shrink = carriers * special.ive(order + 1, pull) / bessel / pull
    return CubicSpline(np.log(pull), evidence), CubicSpline(np.log(pull), np.log(shrink))


@dataclass(frozen=True)
class Known(Binary):
    """The attacker knows the signs (K x observations)."""

    signs: Array

    def evidence(self, field: Array) -> Array:
        total: Array = np.sum(field * self.signs, axis=-2)
        return total

    def mean(self, field: Array) -> Array:
        return np.broadcast_to(self.signs, field.shape)
