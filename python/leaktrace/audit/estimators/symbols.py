"""What an attacker assumes of the symbols b, each of mean square 1.

The data gives each observation a `field` θ (... x K x observations): its likelihood is
proportional to exp(θ · b).
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from leaktrace.audit.estimators.costs import log_cosh
from leaktrace.audit.observations import Array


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
        order, pull = self._order_and_pull(field)
        log_bessel = np.log(special.ive(order, pull)) + pull
        total: Array = math.lgamma(order + 1) + order * np.log(2 / pull) + log_bessel
        return total

    def mean(self, field: Array) -> Array:
        order, pull = self._order_and_pull(field)
        shrink = field.shape[-2] * special.ive(order + 1, pull) / special.ive(order, pull) / pull
        mean: Array = shrink.astype(field.dtype)[..., None, :] * field
        return mean

    def variance(self, mean: Array) -> Array:
        """Taken as equal along every carrier."""
        return np.broadcast_to(1 - np.mean(mean**2, axis=-2, keepdims=True), mean.shape)

    def constant(self, weights: Array) -> Array:
        average: Array = weights.mean(axis=-2, keepdims=True)
        return average

    @staticmethod
    def _order_and_pull(field: Array) -> tuple[float, Array]:
        carriers = field.shape[-2]
        pull = np.sqrt(carriers * np.sum(field**2, axis=-2, dtype=np.float64))
        return carriers / 2 - 1, pull.clip(1e-3 * carriers, 1e8)


@dataclass(frozen=True)
class Known(Binary):
    """The attacker knows the signs (K x observations)."""

    signs: Array

    def evidence(self, field: Array) -> Array:
        total: Array = np.sum(field * self.signs, axis=-2)
        return total

    def mean(self, field: Array) -> Array:
        return np.broadcast_to(self.signs, field.shape)
