"""From the suspects' bounds and the search's estimates to a verdict.

One rule decides who is accused: a suspect is named if their bound is at most `false_accusation`,
unless another row of an imported code has the same codeword. The search's posterior has no say in
it, because that is only as good as its model of the attack. Everything else in this module
explains the result, by saying why nobody was named or whether other sources remain.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from leaktrace.tracing.code.codebook import Codebook
from leaktrace.tracing.decode.presence import PRESENCE_LEVEL, shortfall
from leaktrace.tracing.decode.reasons import Reason, reason_for_mark, shares_codeword
from leaktrace.tracing.decode.unnamed_sources import unexplained_correlation
from leaktrace.tracing.decode.verdict import AttackEstimate, Suspect, Verdict
from leaktrace.tracing.soft import Floats

if TYPE_CHECKING:
    from leaktrace._native_types import RawVerdict

Leaks = Sequence[tuple[Codebook, Floats]]

# Evidence of a source who is not named: a bound under the first, or an `unexplained_correlation`
# over the second. Chance gives each about once in a thousand times.
_NEARLY_NAMED, _SIGNIFICANT_CORRELATION = 1e-3, 3.1
# From here up, the search can tell symbols that are all ±1 from an average of several copies.
_CLEAR_SNR_DB = 3.0


def conclude(
    raw: "RawVerdict",
    leaks: Leaks,
    suspects: list[Suspect],
    level: float,
    presence: float,
    unpadded: NDArray[np.bool_],
) -> Verdict:
    """`leaks` has one reading for each distinct code, and `presence` is that of their mark."""
    passed = [suspect for suspect in suspects if suspect.bound <= level]
    named = [s for s in passed if not any(shares_codeword(code, s.user) for code, _ in leaks)]
    verdict = Verdict(
        outcome="traced" if named else "inconclusive",
        accused=[suspect.user for suspect in named],
        bounds=[suspect.bound for suspect in named],
        false_accusation=level,
        attacks=[
            AttackEstimate(name, tuple(shape), 10 * math.log10(ratio), flips)
            for name, shape, ratio, flips in raw["attacks"]
        ],
        colluders=max(len(named), int(np.argmax(raw["sizes"]))),
        unequal_shares=raw["unequal_shares"],
        unnamed_probability=min(1.0, sum(raw["sizes"][len(named) + 1 :])),
        chain_agreement=raw["chain_agreement"],
        weights=raw["single_weights"][unpadded].astype(np.float64),
        joint_weights={user: weights for user, _, weights in named if weights is not None},
    )
    nearly_named = any(s.bound <= _NEARLY_NAMED and s.user not in verdict.accused for s in suspects)
    if named:
        return verdict if nearly_named else _without_unsupported_sources(verdict, leaks)
    if passed:
        return replace(verdict, reason="shared-codeword")
    if presence > PRESENCE_LEVEL:
        return _without_mark(verdict, leaks)
    if nearly_named:
        return replace(verdict, reason="too-weak")
    return _with_unmatched_mark(verdict, leaks)


def _without_unsupported_sources(verdict: Verdict, leaks: Leaks) -> Verdict:
    """The search's estimate of more sources stands only if the leak points beyond the named."""
    count = len(verdict.accused)
    if (
        not verdict.unnamed_remain
        or unexplained_correlation(leaks, verdict.accused) > _SIGNIFICANT_CORRELATION
    ):
        return verdict
    verdict = replace(verdict, colluders=count, unnamed_probability=0.0)
    return _as_one_copy(verdict) if count == 1 else verdict


def _with_unmatched_mark(verdict: Verdict, leaks: Leaks) -> Verdict:
    two_levels = all(
        attack.name == "uniform" and attack.snr_db >= _CLEAR_SNR_DB for attack in verdict.attacks
    )
    verdict = replace(verdict, reason=reason_for_mark(leaks, two_levels=two_levels))
    # Any number of copies can give such symbols, so the search's count is only that of its prior.
    return _as_one_copy(verdict) if two_levels and verdict.reason == "not-on-record" else verdict


def _as_one_copy(verdict: Verdict) -> Verdict:
    attacks = [replace(each, name="uniform", shape=(-1.0, 1.0)) for each in verdict.attacks]
    return replace(verdict, attacks=attacks, colluders=1, unequal_shares=False)


def _without_mark(verdict: Verdict, leaks: Leaks) -> Verdict:
    """No mark shows. That rules one out only if it would have shown, in every work."""
    lacking = max(
        filter(None, (shortfall(code.biases, soft) for code, soft in leaks)), default=None
    )
    reason: Reason = "too-short" if lacking else "unmarked"
    # Such a code leaves no sign in a leak but its codewords, however much of it is read.
    if any(np.all(code.biases == 0.5) and np.nan_to_num(soft).any() for code, soft in leaks):
        reason, lacking = "no-lean", None
    return replace(
        verdict,
        outcome="no-mark" if reason == "unmarked" else "inconclusive",
        reason=reason,
        shortfall=lacking,
        attacks=[],
        colluders=0,
        unequal_shares=False,
        unnamed_probability=0.0,
    )
