"""Why a verdict names nobody."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from leaktrace.tracing.code.codebook import Codebook
from leaktrace.tracing.decode.mark_strength import MarkStrength
from leaktrace.tracing.soft import Floats

Reason = Literal[
    "unmarked",
    "too-short",
    "no-lean",
    "too-weak",
    "not-on-record",
    "mixed-or-not-on-record",
    "shared-codeword",
]
"""docs/decoding.md says what each means."""


def reason_for_mark(leaks: Sequence[tuple[Codebook, Floats]], *, two_levels: bool) -> Reason:
    """Why a marked leak points to no user. `two_levels` says that its symbols read clearly as ±1.

    One copy reads like that, but so does a leak in which each symbol was taken from one of many
    copies. Only the users' scores can tell the two apart, and only if the users are few.
    """
    strength = MarkStrength.of(leaks)
    if strength.rules_out_all_users():
        return "not-on-record"
    return "mixed-or-not-on-record" if two_levels and strength.rules_out_each_user() else "too-weak"


def shares_codeword(code: Codebook, user: int) -> bool:
    """Whether another row of an imported code is the same as this one, and hardly by chance.

    `from_array` cannot refuse every such code: in a short one, some pair of users is alike by
    chance too often. But evidence against one of the two is as much against the other.
    """
    if code.keyed or code.users == 1:
        return False
    codeword = code.codewords(user)
    # The short codes of a pool may each have common codewords, and still tell users apart together.
    if code.users * np.prod(np.where(codeword, code.biases, 1 - code.biases)) > 0.01:
        return False
    _, (own, runner_up) = code.top(2.0 * codeword - 1, 2)
    return bool(own == runner_up)
