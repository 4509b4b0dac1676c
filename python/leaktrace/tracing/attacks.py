"""How colluders may fuse their copies, for simulations.

The MCMC paper (section IV-C) has two types of attack. Type I, `blending` here, outputs a level
between the two symbols. Type II, `copying` here, outputs one colluder's symbol.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import comb, entr

from leaktrace.tracing.binomial import counts_of_ones
from leaktrace.tracing.choices import look_up
from leaktrace.tracing.soft import Floats

Bits = NDArray[np.uint8]

Attack = Callable[[Bits, np.random.Generator], Floats]
"""From the colluders' codewords, one a row, to an output from -1 to 1 at each position."""

_NEWTON_STEPS = 60
# Among many colluders, most patterns in a rule change nothing. This keeps them from growing.
_DAMPING = 1e-3


@dataclass(frozen=True)
class Outputs:
    """The levels that an attack can output, and their chances: a row for each count of ones."""

    levels: Floats
    chances: Floats


@dataclass(frozen=True)
class CountingAttack:
    """An attack that sees only how many colluders hold a 1. `outputs` takes their number."""

    outputs: Callable[[int], Outputs]

    def __call__(self, codewords: Bits, random: np.random.Generator) -> Floats:
        outputs = self.outputs(len(codewords))
        ones, draws = codewords.sum(axis=0), random.random(len(codewords[0]))
        chosen = np.empty(len(ones))
        for count in np.unique(ones):
            limits, here = np.cumsum(outputs.chances[count])[:-1], ones == count
            chosen[here] = outputs.levels[np.searchsorted(limits, draws[here], side="right")]
        return chosen


def _means(rule: Callable[[Floats], Any], colluders: int) -> Floats:
    """The mean output for each count, from a rule on the balance of ones, -1 to 1."""
    means = np.zeros(colluders + 1)
    means[:] = rule((2 * np.arange(colluders + 1) - colluders) / colluders)
    # Where all copies agree, the colluders have no choice.
    means[0], means[-1] = -1, 1
    return means


def _copied(means: Floats) -> Outputs:
    return Outputs(np.array([-1.0, 1.0]), np.column_stack([1 - means, 1 + means]) / 2)


def copying(rule: Callable[[Floats], Any]) -> CountingAttack:
    """Outputs +1 or -1, with the mean that `rule` gives for the balance of ones."""
    return CountingAttack(lambda colluders: _copied(_means(rule, colluders)))


def blending(rule: Callable[[Floats], Any]) -> CountingAttack:
    """Outputs what `rule` gives for the balance of ones."""
    return CountingAttack(lambda size: Outputs(_means(rule, size), np.eye(size + 1)))


def _groups(group: int, colluders: int) -> Outputs:
    group = min(group, colluders)
    drawn, ones = np.arange(group + 1), np.arange(colluders + 1)[:, None]
    ways = comb(ones, drawn) * comb(colluders - ones, group - drawn)
    return Outputs(2 * drawn / group - 1, np.asarray(ways / comb(colluders, group)))


@cache
def _worst_case(colluders: int) -> Outputs:
    """The copying rule that leaves least information on one colluder, under Tardos's biases."""
    p = np.sin(np.pi / 2 * (np.arange(200) + 0.5) / 200) ** 2
    others = counts_of_ones(colluders - 1, p)
    one, zero = np.pad(others, ((0, 0), (1, 0))), np.pad(others, ((0, 0), (0, 1)))
    # The chance of outputting 1 is linear in the rule: overall, given a 1 and given a 0.
    chances = np.vstack([counts_of_ones(colluders, p), one, zero])
    signs = np.r_[np.ones_like(p), -p, p - 1]

    def information(rule: Floats) -> float:
        ones = np.clip(chances @ rule, 0, 1)
        return float(signs @ (entr(ones) + entr(1 - ones)))

    # Projected Newton steps, as this is convex. Importing scipy.optimize would slow every plan.
    rule: Floats = np.arange(colluders + 1) / colluders
    for _ in range(_NEWTON_STEPS):
        ones = np.clip(chances @ rule, 1e-12, 1 - 1e-12)
        gradient = signs * np.log((1 - ones) / ones) @ chances
        free = np.where(gradient > 0, rule > 1e-6, rule < 1 - 1e-6)
        free[[0, -1]] = False
        hessian = chances.T[free] * (signs / (ones * (ones - 1))) @ chances[:, free]
        step = np.zeros(colluders + 1)
        step[free] = np.linalg.solve(hessian + _DAMPING * np.eye(len(hessian)), gradient[free])
        tries = (np.clip(rule - step / 2**halvings, 0, 1) for halvings in range(20))
        best = next((each for each in tries if information(each) < information(rule)), None)
        if best is None:
            break
        rule = best
    return _copied(rule - rule[::-1])


def _falling_shares(colluders: int) -> Floats:
    shares = 1 / np.arange(1, colluders + 1)
    return np.asarray(shares / shares.sum())


def _unequal_average(codewords: Bits, random: np.random.Generator) -> Floats:
    return 2 * (_falling_shares(len(codewords)) @ codewords) - 1


def _unequal_uniform(codewords: Bits, random: np.random.Generator) -> Floats:
    colluders, length = codewords.shape
    source = random.choice(colluders, length, p=_falling_shares(colluders))
    return np.where(codewords[source, np.arange(length)], 1.0, -1.0)


ATTACKS: dict[str, Attack] = {
    "uniform": copying(lambda balance: balance),
    "majority": copying(np.sign),
    "minority": copying(lambda balance: -np.sign(balance)),
    "coin-flip": copying(lambda balance: 0),
    "all-ones": copying(lambda balance: 1),
    "worst-case": CountingAttack(_worst_case),
    "average": blending(lambda balance: balance),
    "average2": blending(lambda balance: 0),
    "median": blending(np.sign),
    "pairs": CountingAttack(partial(_groups, 2)),
    "triples": CountingAttack(partial(_groups, 3)),
    "unequal-average": _unequal_average,
    "unequal-uniform": _unequal_uniform,
}


def attack_named(attack: str | Attack) -> Attack:
    return look_up("attack", attack, ATTACKS)
