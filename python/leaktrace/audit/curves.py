"""Accuracy by number of observations, and the curves that the formulas predict."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from leaktrace import spread
from leaktrace.audit import theory

Points = dict[int, float]


@dataclass(frozen=True)
class Curve:
    """Mean |ρ| by number of observations; `needed` is None if the target was not reached."""

    name: str
    knows_messages: bool
    observations: tuple[int, ...]
    correlations: tuple[float, ...]
    needed: int | None


def find_curve(
    name: str,
    knows_messages: bool,
    measure: Callable[[int], float],
    target: float,
    counts: tuple[int, int],
    halvings: int,
) -> Curve:
    """Measures at enough of the counts, from the least to the most, to place the target."""
    points, needed = _search(measure, target, *counts, halvings)
    tried = tuple(sorted(points))
    return Curve(name, knows_messages, tried, tuple(points[count] for count in tried), needed)


def _search(
    measure: Callable[[int], float], target: float, least: int, most: int, halvings: int
) -> tuple[Points, int | None]:
    """Double the count until the target is reached, narrow the gap, then interpolate."""
    points, low, high = {least: measure(least)}, least, least
    while points[high] < target:
        if high == most:
            return points, None
        low, high = high, min(2 * high, most)
        points[high] = measure(high)
    for _ in range(halvings):
        if high - low > 1:
            middle = round(math.sqrt(low * high))
            points[middle] = measure(middle)
            low, high = (middle, high) if points[middle] < target else (low, middle)
    return points, math.ceil(np.interp(target, [points[low], points[high]], [low, high]))


def theory_curves(scheme: spread.Scheme, target: float) -> tuple[Curve, ...]:
    """The formulas that cover this scheme. Each carrier is taken as add-SS of the same SNR."""
    linear = (spread.AdditiveSS, spread.AttenuatedSS, spread.ImprovedSS)
    # A subclass marks in its own way, which the formulas know nothing of.
    if not isinstance(scheme, linear) or type(scheme) not in linear:
        return ()
    size, rejection = scheme.dimension, getattr(scheme, "rejection", 0.0)
    host = scheme.host_variance * max(1 - getattr(scheme, "attenuation", 0.0), 1e-9) ** 2

    def decibels(energy: float) -> float:
        return float(np.clip(10 * math.log10(size * host / max(energy, 1e-300)), -200, 200))

    symbol_db = decibels(scheme.amplitude**2)
    whole_db = decibels(scheme.amplitude**2 + rejection**2 * host)
    formulas: dict[str, Callable[[int], ArrayLike]] = {
        "theory-pca": partial(
            theory.pca_correlation, dwr_db=whole_db, dimension=size, rejection=rejection
        ),
        "theory-mmse": partial(theory.mmse_correlation, dwr_db=symbol_db, dimension=size),
    }
    if rejection == 0:
        formulas["theory-bound"] = partial(
            theory.correlation_bound, dwr_db=symbol_db, dimension=size
        )
    return tuple(_solved(name, formula, target) for name, formula in formulas.items())


def _solved(name: str, formula: Callable[[int], ArrayLike], target: float) -> Curve:
    def measure(count: int) -> float:
        return float(np.asarray(formula(count)).item())

    return find_curve(name, name != "theory-pca", measure, target, (1, 10**9), halvings=30)
