"""What `decode` reports."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leaktrace.tracing.decode.presence import Shortfall
from leaktrace.tracing.decode.reasons import Reason

Outcome = Literal["traced", "inconclusive", "no-mark"]


class Suspect(NamedTuple):
    """A user who was tested. Only the bound says whether they may be accused."""

    user: int
    bound: float
    weights: NDArray[np.int32] | None
    """Those of the search without this user, if one was run, or of a window that did better."""


@dataclass(frozen=True)
class AttackEstimate:
    """The likeliest attack on one work. No bound rests on it."""

    name: str
    # The mean output, from -1 to 1, for each count of ones among the colluders.
    shape: tuple[float, ...]
    snr_db: float
    flips: float


@dataclass(frozen=True)
class Verdict:
    """Who is named, and why. Only `accused` and `bounds` are guaranteed; the rest are estimates."""

    outcome: Outcome
    """"traced" if anyone is named; "inconclusive" if the leak is marked but the evidence falls
    short, or is too short to tell; "no-mark" if a mark would have shown, and did not."""
    accused: list[int]
    """User indexes, strongest evidence first."""
    bounds: list[float]
    """For each accused, the smallest `false_accusation` at which they are named."""
    false_accusation: float
    attacks: list[AttackEstimate]
    """One for each work of which anything was read; none without a mark."""
    colluders: int
    """The likeliest size of the coalition, named or not."""
    unequal_shares: bool
    unnamed_probability: float
    """The posterior probability that the coalition is larger than those named. It is 0 if some are
    named and nothing in the leak points beyond them."""
    chain_agreement: float
    """1 if independent chains found the same people, and 0 if they found different ones."""
    weights: NDArray[np.float64] = field(compare=False, repr=False)
    """The single-user weights, with pooled works end to end, for `Codebook.standard_scores`."""
    joint_weights: dict[int, NDArray[np.int32]] = field(compare=False, repr=False)
    """For each accused whom the single-user test did not settle, the weights found without them."""
    reason: Reason | None = None
    """Why nobody is named."""
    shortfall: Shortfall | None = None
    """If the leak is too short to tell, how much more it would take."""

    @property
    def attack(self) -> str:
        return ", ".join(dict.fromkeys(attack.name for attack in self.attacks)) or "none"

    @property
    def snr_db(self) -> float:
        """The best work's ratio of one copy's symbol to the noise; NaN without a mark."""
        return max((attack.snr_db for attack in self.attacks), default=math.nan)

    @property
    def unnamed_remain(self) -> bool:
        return self.unnamed_probability > 0.5

    def summary(self) -> dict[str, Any]:
        """The estimates, as JSON can hold them."""
        return {
            "attack": self.attack,
            "colluders": self.colluders,
            "snr_db": round(self.snr_db, 1) if self.attacks else None,
            "unequal_shares": self.unequal_shares,
            "unnamed_remain": self.unnamed_remain,
            "chain_agreement": round(self.chain_agreement, 2),
        }
