"""How near an estimate is to the secret carriers."""

import math

import numpy as np
from numpy.typing import ArrayLike

from leaktrace.audit.observations import Array
from leaktrace.audit.optimize import orthonormal
from leaktrace.errors import InputError


def correlation(estimate: ArrayLike, carriers: ArrayLike) -> float:
    """The mean |ρ| (25) between estimated and true rows, in the order that pairs them best."""
    from scipy.optimize import linear_sum_assignment

    first, second = _unit_rows(estimate, carriers)
    cosines = np.abs(first @ second.T)
    return min(1.0, float(cosines[linear_sum_assignment(cosines, maximize=True)].mean()))


def chordal_distance(first: ArrayLike, second: ArrayLike, *, normalised: bool = False) -> float:
    """The distance between two row spaces: 0 to √K, or 0 to 1 if `normalised`."""
    one, other = (orthonormal(rows) for rows in _unit_rows(first, second))
    distance = float(np.linalg.norm(one - one @ other.T @ other))
    return distance / math.sqrt(len(one)) if normalised else distance


def subspace_correlation(estimate: ArrayLike, carriers: ArrayLike) -> float:
    """√(1 - d²) for the normalised chordal distance d. With one carrier it is |ρ|."""
    return math.sqrt(max(0.0, 1 - chordal_distance(estimate, carriers, normalised=True) ** 2))


def _unit_rows(*pair: ArrayLike) -> list[Array]:
    first, second = (np.atleast_2d(np.asarray(rows, dtype=np.float64)) for rows in pair)
    if first.shape != second.shape or first.ndim != 2:
        raise InputError(
            f"both sets must be carriers x dimension alike, not {first.shape} and {second.shape}"
        )
    lengths = np.linalg.norm([first, second], axis=-1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise InputError("a carrier is all zeros, or holds NaN or infinity")
    return [first / lengths[0], second / lengths[1]]
