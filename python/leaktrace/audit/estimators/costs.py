"""The paper's costs, of projections (batch x K x observations) of unit-variance data."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from leaktrace.audit.observations import Array
from leaktrace.audit.optimize.manifolds import TINY, inner

_ANGLES = np.arange(-64, 64, dtype=np.float32) * (np.pi / 128)
_NORMAL_NODES = np.linspace(-8, 8, 401)
_NORMAL_WEIGHTS = np.exp(-(_NORMAL_NODES**2) / 2) / np.exp(-(_NORMAL_NODES**2) / 2).sum()


def log_cosh(values: Array) -> Array:
    size = np.abs(values)
    # Past 20 the correction vanishes, and float32 would slow down on denormal numbers.
    result: Array = size + np.log(0.5 + 0.5 * np.exp(-2 * np.minimum(size, 20)))
    return result


def normal_log_cosh(deviation: ArrayLike, mean: ArrayLike = 0.0) -> Array:
    """E log cosh of a normal variable."""
    values = np.asarray(mean)[..., None] + np.asarray(deviation)[..., None] * _NORMAL_NODES
    return np.asarray(log_cosh(values) @ _NORMAL_WEIGHTS)


@dataclass(frozen=True)
class Variance:
    """The projections' variance times `sign`: -1 leads to the top of the spectrum."""

    sign: float

    def __call__(self, projections: Array) -> tuple[Array, Array]:
        weight = self.sign / projections.shape[-1]
        return weight * inner(projections, projections), 2 * weight * projections


@dataclass(frozen=True)
class ConstantNorm:
    """E (|z|² - K ν²)², equation 48. With one carrier it is the constant modulus, 40."""

    amplitude: float

    def __call__(self, projections: Array) -> tuple[Array, Array]:
        _, carriers, count = projections.shape
        excess = projections * projections
        if carriers > 1:
            excess = excess.sum(axis=1, keepdims=True)
        excess -= carriers * self.amplitude**2
        values = inner(excess, excess) / count
        excess *= 4 / count
        return values, excess * projections

    def best_angle(self, start: Array, direction: Array) -> Array:
        """On a great circle the cost is a quadratic form in (cos² θ, sin² θ, sin 2θ)."""
        terms = np.empty((len(start), 3, start.shape[-1]), start.dtype)
        np.multiply(start, start, out=terms[:, :1])
        np.multiply(direction, direction, out=terms[:, 1:2])
        np.multiply(start, direction, out=terms[:, 2:])
        terms[:, :2] -= self.amplitude**2
        form = np.vecdot(terms[:, :, None], terms[:, None]).reshape(-1, 9)
        curve = (form @ _circle_table()).reshape(-1, 3, len(_ANGLES))
        lowest = curve[:, 0].argmin(axis=1)
        # One step of Newton's method: near convergence the lowest angle is 0, and it is exact.
        _, slope, curvature = curve[np.arange(len(curve)), :, lowest].T
        best: Array = _ANGLES[lowest] - slope / np.maximum(curvature, 40 * np.abs(slope) + TINY)
        return best


@cache
def _circle_table() -> Array:
    """Turns that form's 9 entries into its value, slope and bend at each of `_ANGLES`."""
    cos, sin = np.cos(2 * _ANGLES.astype(np.float64)), np.sin(2 * _ANGLES.astype(np.float64))
    waves = np.stack([(1 + cos) / 2, (1 - cos) / 2, sin])
    slopes, curvatures = np.stack([-sin, sin, 2 * cos]), np.stack([-2 * cos, 2 * cos, -4 * sin])
    left, right = waves[:, None], slopes[:, None]
    table = np.stack(
        [left * waves, 2 * left * slopes, 2 * (left * curvatures + right * slopes)], axis=2
    )
    return table.reshape(9, -1).astype(np.float32)


@dataclass(frozen=True)
class InformedContrast:
    """`sign` times the root of the informed ICA cost: E log cosh(a z) less a unit normal's."""

    sign: float
    slope: float = 1.0

    def __call__(self, projections: Array) -> tuple[Array, Array]:
        scaled = self.slope * projections
        contrast = log_cosh(scaled).mean(axis=-1) - float(normal_log_cosh(self.slope))
        weight = self.sign * self.slope / projections.shape[-1]
        return self.sign * contrast.sum(axis=1), weight * np.tanh(scaled)


@dataclass(frozen=True)
class BlindContrast:
    """Minus the blind ICA cost, 37: the normal has the projection's own variance."""

    slope: float = 1.0

    def __call__(self, projections: Array) -> tuple[Array, Array]:
        scaled = self.slope * projections
        deviation = np.sqrt(np.mean(scaled**2, axis=-1, dtype=np.float64) + TINY)
        contrast = log_cosh(scaled).mean(axis=-1, dtype=np.float64) - normal_log_cosh(deviation)
        normal_slope = np.tanh(deviation[..., None] * _NORMAL_NODES) @ (
            _NORMAL_NODES * _NORMAL_WEIGHTS
        )
        gradient = (
            np.tanh(scaled) - (normal_slope / deviation).astype(scaled.dtype)[..., None] * scaled
        )
        gradient *= -2 * self.slope / projections.shape[-1] * contrast[..., None]
        return -np.sum(contrast**2, axis=1), gradient
