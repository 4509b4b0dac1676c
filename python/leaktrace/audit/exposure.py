"""How many observations expose a scheme's carriers, in theory and to each estimator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from leaktrace import charts, spread
from leaktrace.arguments import whole_number
from leaktrace.audit import theory
from leaktrace.audit.estimate import ROWS_PER_CARRIER
from leaktrace.audit.estimators.methods import METHODS, Method, name_of
from leaktrace.audit.experiment import (
    KNOWN_SUFFIX,
    MAX_TRIALS,
    Draw,
    Experiment,
    gaussian_hosts,
    needs_messages,
    scaled_hosts,
)
from leaktrace.audit.observations import Array
from leaktrace.errors import InputError
from leaktrace.spread.cones import DoubleCone

MAX_ENTRIES = 1 << 29
SIMULATED = (*METHODS, "best" + KNOWN_SUFFIX, "ml" + KNOWN_SUFFIX)


@dataclass(frozen=True)
class Curve:
    """Mean |ρ| by number of observations; `needed` is None if the target was not reached."""

    name: str
    knows_messages: bool
    observations: tuple[int, ...]
    correlations: tuple[float, ...]
    needed: int | None


@dataclass(frozen=True)
class Exposure:
    """`theory` is for white Gaussian hosts, whatever hosts the `estimators` were run on."""

    scheme: spread.Scheme
    target: float
    max_observations: int
    estimators: tuple[Curve, ...]
    theory: tuple[Curve, ...]

    def strongest(self, *, knows_messages: bool = False) -> Curve | None:
        """The estimator that reached the target soonest, if any did."""
        curves = [c for c in self.estimators if c.needed and c.knows_messages == knows_messages]
        return min(curves, key=lambda curve: curve.needed or 0, default=None)

    @property
    def summary(self) -> str:
        """The finding, in a sentence for each kind of attacker tried. It never says "secure"."""
        lines = []
        for known in sorted({curve.knows_messages for curve in self.estimators}):
            best = self.strongest(knows_messages=known)
            finding = (
                f"{best.needed:,} observations expose the carriers ({best.name})"
                if best
                else f"not broken by these estimators within {self.max_observations:,} observations"
            )
            lines.append(f"{'With' if known else 'Without'} the messages: {finding}.")
        return "\n".join(lines)

    def save_plot(self, path: str | PathLike[str]) -> None:
        """Draw the curves, in the format that the suffix names (.png, .svg or .pdf)."""
        charts.save_plot([self._panel()], path)

    def save_csv(self, path: str | PathLike[str]) -> None:
        charts.save_csv([self._panel()], path)

    def _panel(self) -> charts.Panel:
        lines = [charts.Line(c.name, c.observations, c.correlations, "o-") for c in self.estimators]
        lines += [charts.Line(c.name, c.observations, c.correlations, ":") for c in self.theory]
        scheme = self.scheme
        title = f"{type(scheme).__name__}, n = {scheme.dimension}, DWR {scheme.dwr_db:g} dB"
        return charts.Panel(title, "observations", "mean |ρ|", lines, level=self.target)


def audit_scheme(
    scheme: spread.Scheme,
    hosts: ArrayLike | Draw | None = None,
    *,
    target: float = 0.9,
    methods: Sequence[Method] | None = None,
    trials: int = 6,
    max_observations: int = 12_800,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Exposure:
    """Simulate attacks with more and more observations, until the mean |ρ| reaches `target`.

    `hosts` is a pool (hosts x dimension) drawn from without repeats, or a function
    (rng, count) -> hosts; by default they are white Gaussian. `methods` are as for
    `estimate_carriers`, and "mmse" and "ml-known" are given the messages.
    """
    if not 0 < target < 1:
        raise InputError(f"the target correlation must be between 0 and 1, not {target}")
    whole_number("the number of trials", trials, 1, MAX_TRIALS)
    whole_number("the seed", seed, 0, 2**128)
    if hosts is None or callable(hosts):
        draw = hosts or gaussian_hosts(scheme)
    else:
        pool = scaled_hosts(scheme, hosts)
        draw, max_observations = partial(_draw_from, pool), min(max_observations, len(pool))
    least = 2 * ROWS_PER_CARRIER * scheme.carriers
    if max_observations < least:
        raise InputError(f"too few observations: {least} are needed, not {max_observations}")
    if max_observations * scheme.dimension > MAX_ENTRIES:
        raise InputError(
            f"at dimension {scheme.dimension:,} at most {MAX_ENTRIES // scheme.dimension:,} "
            f"observations can be simulated, not {max_observations:,}"
        )
    methods = _default_methods(scheme) if methods is None else methods
    for method in methods:
        if not callable(method) and method not in SIMULATED:
            raise InputError(f"there is no method {method!r}: choose from {', '.join(SIMULATED)}")

    experiment, curves = Experiment(scheme, draw, seed), []
    for done, method in enumerate(methods):
        if progress:
            progress(done, len(methods))
        measure = partial(_mean_correlation, experiment, method, trials, target)
        points, needed = _search(measure, target, least, max_observations, halvings=2)
        curves.append(_curve(name_of(method), needs_messages(method), points, needed))
    return Exposure(scheme, target, max_observations, tuple(curves), _theory(scheme, target))


def _draw_from(pool: Array, rng: np.random.Generator, count: int) -> Array:
    return pool[rng.choice(len(pool), count, replace=False)]


def _default_methods(scheme: spread.Scheme) -> list[str]:
    if scheme.carriers == 1:
        blind = ["ml", "pca", "least-variance", "cm", "informed-ica"]
    else:
        blind = ["ml", "pca-ica", "cn" if isinstance(scheme, spread.CircularISS) else "cm"]
    return blind if isinstance(scheme, DoubleCone) else [*blind, "ml-known", "mmse"]


def _mean_correlation(
    experiment: Experiment, method: Method, trials: int, target: float, count: int
) -> float:
    results = experiment.correlations(method, count, trials)
    first = list(islice(results, 3))
    hopeless = max(first) < target / 2
    return float(np.mean(first if hopeless else [*first, *results]))


def _search(
    measure: Callable[[int], float], target: float, least: int, most: int, halvings: int
) -> tuple[dict[int, float], int | None]:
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


def _curve(name: str, known: bool, points: dict[int, float], needed: int | None) -> Curve:
    counts = tuple(sorted(points))
    return Curve(name, known, counts, tuple(points[count] for count in counts), needed)


def _theory(scheme: spread.Scheme, target: float) -> tuple[Curve, ...]:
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
    points, needed = _search(lambda count: np.asarray(formula(count)).item(), target, 1, 10**9, 30)
    return _curve(name, name != "theory-pca", points, needed)
