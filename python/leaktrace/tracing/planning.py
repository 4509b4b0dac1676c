"""How long a code must be, from the information that each position carries.

A colluder's log-likelihood ratio is a sum over positions, so it is nearly Gaussian, and its mean
grows with the number of other colluders whom the search has found. The share found is a fixed
point: each is found if their ratio outweighs the prior, given those found already.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import expit, log_ndtr, ndtr

from leaktrace import _native
from leaktrace.arguments import real_number, whole_number
from leaktrace.errors import InputError
from leaktrace.tracing.attacks import CountingAttack, attack_named
from leaktrace.tracing.binomial import counts_of_ones
from leaktrace.tracing.code.biases import SCALE, BiasLaw, cutoff
from leaktrace.tracing.decode.decoding import checked_level
from leaktrace.tracing.soft import Floats

# No other attack that the tests know needs a longer code than the hardest of these.
_HARD_ATTACKS = ("uniform", "worst-case", "coin-flip", "average", "pairs")
# What `decode` loses, in nats, by having to learn the attack. Fitted to simulation.
_LEARNING_LOSS = 0.7
_LENGTH_STEP = 8
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


@dataclass(frozen=True)
class Plan:
    """With `length` positions, `decode` names on average `share` of `colluders` under `attack`."""

    users: int
    length: int
    colluders: int
    snr_db: float
    false_accusation: float
    attack: str
    share: float
    biases: BiasLaw
    max_colluders: int | None

    def share_named(self, length: int) -> float:
        """The share of this coalition, or of single leakers, that another length would name."""
        setting = _Setting(
            self.users, self.snr_db, self.false_accusation, self.biases, self.max_colluders
        )
        length = whole_number("length", length, 1, 2 * _native.MAX_LENGTH)
        return setting.share_named(self.attack, max(self.colluders, 1), length)


@dataclass(frozen=True)
class _Setting:
    users: int
    snr_db: float
    false_accusation: float
    biases: str
    max_colluders: int | None

    def least_length(self, attack: str, colluders: int, share: float, start: int) -> int:
        def suffices(length: int) -> bool:
            return self.share_named(attack, colluders, length) >= share

        lengths = range(start, _native.MAX_LENGTH + 1, _LENGTH_STEP)
        place = 0 if suffices(start) else bisect_left(lengths, True, key=suffices)
        if place == len(lengths):
            raise InputError(f"that would take over {_native.MAX_LENGTH:,} positions, the limit")
        return lengths[place]

    def most_colluders(self, attack: str, length: int, share: float, most: int) -> int:
        def escape(colluders: int) -> bool:
            return self.share_named(attack, colluders, length) < share

        # Large coalitions are slow to work out, and no code traces more than this.
        most = min(most, math.isqrt(length))
        return bisect_left(range(1, most), True, key=escape) if most and escape(most) else most

    def share_named(self, attack: str, colluders: int, length: int) -> float:
        lowest = cutoff(self.biases, self.max_colluders or colluders)[0] / SCALE
        means, variances = length * _information(attack, colluders, self.snr_db, lowest)
        spreads = np.sqrt(variances + 1e-6)
        prior = math.log(max(self.users - colluders, 1e-9) / colluders)
        if_known = expit((means - prior)[:, None] + spreads[:, None] * _NODES) @ _NODE_WEIGHTS
        if_known /= _NODE_WEIGHTS.sum()
        found = 0.0
        for _ in range(25):
            chances = counts_of_ones(colluders - 1, min(found, 1.0))
            found = chances @ if_known
        level = math.log(self.false_accusation / self.users) - _LEARNING_LOSS
        power = _power(means, spreads, level)
        # The chain reaches that fixed point only if a few stand out alone: more of them, and
        # more plainly, if it must learn the attack's shape from them. Fitted to simulation.
        margin, part = (0.7, 4) if attack == "worst-case" else (-0.5, 10)
        stands_out = ndtr((means[0] - math.log(self.users) - margin) / spreads[0])
        started = counts_of_ones(colluders - 1, stands_out)[math.ceil(colluders / part) :].sum()
        return float(started * (chances @ power) + (1 - started) * power[0])


def plan(
    users: int,
    colluders: int | None = None,
    length: int | None = None,
    snr_db: float = 10.0,
    false_accusation: float = 1e-6,
    *,
    share: float = 0.9,
    attack: str | None = None,
    biases: BiasLaw = "tuned",
    max_colluders: int | None = None,
) -> Plan:
    """The `length` at which `decode` names on average `share` of `colluders`; or, given a length,
    the most colluders for which it does, which is 0 if even one leaker would escape.

    Without `attack`, the hardest one is assumed. Without `max_colluders`, the code is taken to be
    built for the coalition in question. `simulate` can confirm the answer.
    """
    if (colluders is None) == (length is None):
        raise InputError("give either colluders, to learn the length, or length, for the reverse")
    if max_colluders is not None:
        whole_number("max_colluders", max_colluders, 1, 1000)
    setting = _Setting(
        whole_number("users", users, 1, _native.MAX_USERS),
        real_number("snr_db", snr_db, -100),
        checked_level(false_accusation),
        biases,
        max_colluders,
    )
    share = real_number("share", share, 0.05, 0.999)
    attacks = _HARD_ATTACKS if attack is None else (str(attack).lower(),)
    most = min(users, _native.MAX_COLLUDERS)

    # Each attack in turn starts from the answer so far, and most leave it as it is.
    if colluders is not None:
        size, length = whole_number("colluders", colluders, 1, most), _LENGTH_STEP
        for name in attacks:
            length = setting.least_length(name, size, share, length)
    else:
        size, length = most, whole_number("length", length, 1, _native.MAX_LENGTH)
        for name in attacks:
            size = setting.most_colluders(name, length, share, size)
    reached, name = min((setting.share_named(each, max(size, 1), length), each) for each in attacks)
    return Plan(users, length, size, snr_db, false_accusation, name, reached, biases, max_colluders)


@lru_cache(maxsize=256)
def _information(attack: str, colluders: int, snr_db: float, lowest_bias: float) -> Floats:
    """The mean and the variance, for one position, of a colluder's log-likelihood ratio: a column
    for each number of other colluders who are known."""
    strategy = attack_named(attack)
    if not isinstance(strategy, CountingAttack):
        raise InputError(f"{attack} depends on who holds which share: simulate it instead")
    outputs = strategy.outputs(colluders)
    # The decoder's model of noise has a floor too, and above it a fixed grid of values will do.
    sigma = max(10 ** (-snr_db / 20), 0.04)
    values = np.linspace(-1 - 5 * sigma, 1 + 5 * sigma, int(2 / sigma) + 21)
    by_level = np.exp(-0.5 * ((values - outputs.levels[:, None]) / sigma) ** 2)
    by_count = outputs.chances @ (by_level / by_level.sum(axis=1, keepdims=True))
    edge = math.asin(math.sqrt(lowest_bias))
    p = np.sin(edge + (math.pi / 2 - 2 * edge) * (np.arange(16) + 0.5) / 16)[:, None, None] ** 2
    # By bias, count of ones among those known and the colluder, and value.
    table = np.broadcast_to(by_count + 1e-12, (len(p), *by_count.shape))
    # The moments change smoothly, so a large coalition needs them only here and there.
    knots = np.unique(np.rint(np.linspace(0, colluders - 1, 8)))
    moments = []
    for known in reversed(range(colluders)):
        zero, one = table[:, :-1], table[:, 1:]
        table = zero + p * (one - zero)
        if known in knots:
            chances = counts_of_ones(known, p.ravel())[..., None] / len(p)
            first = second = 0.0
            for prior, density in ((1 - p, zero), (p, one)):
                ratio = np.log(density / table)
                term = chances * prior * density * ratio
                first, second = first + term.sum(), second + (term * ratio).sum()
            moments.append((first, max(second - first**2, 0)))
    return np.array([np.interp(range(colluders), knots, m) for m in np.transpose(moments[::-1])])


def _power(means: Floats, spreads: Floats, ln_level: float) -> Floats:
    """The chance that a colluder's ratio passes the threshold that innocents pass at that level."""
    low, high = np.full_like(means, -10), np.full_like(means, 10)
    for _ in range(20):
        middle = (low + high) / 2
        # An innocent's density is a colluder's, times e to the minus ratio.
        passes = spreads**2 / 2 - means + log_ndtr(-middle - spreads) > ln_level
        low, high = np.where(passes, middle, low), np.where(passes, high, middle)
    return np.asarray(ndtr(-high))
