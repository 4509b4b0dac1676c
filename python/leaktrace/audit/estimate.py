"""Estimate secret carriers from marked signals, and judge the estimate without the key."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leaktrace.arguments import whole_number
from leaktrace.audit.estimators import held_out
from leaktrace.audit.estimators.methods import Attempt, Method, Trial, battery
from leaktrace.audit.metrics import subspace_correlation
from leaktrace.audit.observations import Array, Observations
from leaktrace.errors import InputError
from leaktrace.spread.additive import antipodal
from leaktrace.spread.scheme import Seed

MAX_CARRIERS = 32
ROWS_PER_CARRIER = 4
CONFIDENT = 1e-3
STABLE = 0.5
SMALLEST_BOUND = 1e-30

Outcome = Literal["found", "unconfirmed", "not-found"]


@dataclass(frozen=True)
class Trust:
    """What each half of the observations says of an estimate made from the other half."""

    false_find_bound: float
    """Bounds the chance that unmarked hosts look this marked, counting every method tried."""
    agreement: float
    """The correlation between the two halves' estimates."""
    tried: dict[str, float]
    """The bound of each method that was tried."""

    @property
    def outcome(self) -> Outcome:
        """Unconfirmed means a stable direction with no sign of symbols: it may be the hosts'."""
        if self.false_find_bound <= CONFIDENT:
            return "found"
        return "unconfirmed" if self.agreement > STABLE else "not-found"

    @property
    def expected_correlation(self) -> float | None:
        """A forecast of |ρ| with the true carriers, for a find on which the halves agree."""
        if self.outcome != "found" or self.agreement <= STABLE:
            return None
        # Each half has ρ² = agreement, and twice the rows halve the odds 1 / ρ² - 1.
        return math.sqrt(2 * self.agreement / (1 + self.agreement))


@dataclass(frozen=True)
class CarrierEstimate:
    """`carriers` is carriers x dimension, with unit rows. Blind, their signs and order are lost."""

    carriers: Array
    method: str
    observations: int
    """How many were used: repeats and rows of zeros are not."""
    trust: Trust | None
    amplitude: float | None = None
    """The fitted ν, in the observations' units, from maximum likelihood."""
    rejection: float | None = None
    """The fitted λ, which is too low while observations are few."""
    circular: bool = False
    """The symbols fill a sphere, so only the span of the rows means anything."""


def estimate_carriers(
    observations: ArrayLike,
    carriers: int = 1,
    *,
    method: Method = "best",
    messages: ArrayLike | None = None,
    check: bool = True,
    seed: Seed = 0,
) -> CarrierEstimate:
    """Estimate the carriers shared by the rows of `observations` (observations x dimension).

    "best" is maximum likelihood, unless held-out rows confirm another method and not that one.
    `method` may also be a name from `METHODS`, or a function (observations, carriers, rng) ->
    rows. `messages` are the known bits, observations x carriers. `check=False` skips the
    held-out test, and the choice that rests on it.
    """
    data = Observations.of(observations)
    carriers = whole_number("the number of carriers", carriers, 1, MAX_CARRIERS)
    if carriers >= data.dimension:
        raise InputError(f"dimension {data.dimension} has no room for {carriers} carriers")
    whole = Trial(data, carriers, _signs(messages, data.count, carriers))
    rng = np.random.default_rng(seed)
    distinct = _distinct(data)
    if len(distinct) < ROWS_PER_CARRIER * carriers:
        raise InputError(
            f"too few observations: {carriers} carrier(s) need {ROWS_PER_CARRIER * carriers} "
            f"that differ and are not all zero, and there are {len(distinct)}"
        )
    if len(distinct) < data.count:
        whole = whole.subset(distinct)

    attempts = battery(method, whole)
    name, trust = next(iter(attempts)), None
    if check:
        name, trust = _choose(attempts, whole, rng)
    whole = whole.seen_by(name)
    rows, fit = attempts[name](whole, rng)
    if fit is None:
        return CarrierEstimate(rows, name, len(distinct), trust)
    # The fit is in units of the data's root mean square.
    amplitude = fit.amplitude * whole.data.deviation
    return CarrierEstimate(rows, name, len(distinct), trust, amplitude, fit.rejection, fit.circular)


def _choose(
    attempts: dict[str, Attempt], whole: Trial, rng: np.random.Generator
) -> tuple[str, Trust]:
    """The first method that held-out rows confirm, or else the first of all."""
    halves = np.array_split(rng.permutation(whole.data.count), 2)
    bounds: dict[str, float] = {}
    trusts: dict[str, Trust] = {}
    for name, attempt in attempts.items():
        trial = whole.seen_by(name)
        estimates = [attempt(trial.subset(half), rng)[0] for half in halves]
        # The first method has half of the error budget, and the rest share the other half.
        shares = 1 if len(attempts) == 1 else 2 * (len(attempts) - 1 if bounds else 1)
        log_bound = min(math.log(shares) - _evidence(trial, estimates, halves), 0)
        bounds[name] = max(math.exp(log_bound), SMALLEST_BOUND)
        trusts[name] = Trust(bounds[name], subspace_correlation(*estimates), bounds)
        if trusts[name].outcome == "found":
            return name, trusts[name]
    return next(iter(trusts.items()))


def _evidence(trial: Trial, estimates: list[Array], halves: list[NDArray[np.intp]]) -> float:
    """The log evidence for each half's estimate in the other half, averaged."""
    data, signs, pairs = trial.data, trial.signs, zip(estimates, halves[::-1], strict=True)
    stable = subspace_correlation(*estimates) > 0.8
    if signs is not None:
        each = [
            held_out.message_evidence(data.project(r)[:, held], signs[:, held]) for r, held in pairs
        ]
    elif any(held_out.is_sparse(rows, stable=stable) for rows in estimates):
        return 0.0
    else:
        each = [held_out.gap_evidence(data, rows, held) for rows, held in pairs]
    return held_out.log_mean_exp(each)


def _signs(messages: ArrayLike | None, count: int, carriers: int) -> Array | None:
    if messages is None:
        return None
    signs = antipodal(messages)
    if (count, carriers) not in (signs.shape, (*signs.shape, 1)):
        raise InputError(
            f"{count} observations of {carriers} carrier(s) need messages of shape "
            f"{count, carriers}, not {signs.shape}"
        )
    signs = signs.reshape(count, carriers).T
    if count >= carriers and np.linalg.matrix_rank(signs) < carriers:
        raise InputError("these messages cannot tell the carriers apart: their columns are alike")
    return signs


def _distinct(data: Observations) -> NDArray[np.intp]:
    """Rows that repeat no earlier one and are not zero. A repeat would confirm its twin."""
    first: dict[int, int] = {}
    for index, row in enumerate(data.values):
        first.setdefault(hash(row.tobytes()), index)
    kept = np.fromiter(first.values(), np.intp)
    return kept[data.energies()[kept] > 0]
