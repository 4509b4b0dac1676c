"""Natural watermarking: the bit is the sign of the host's own projection."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from leaktrace.errors import InputError
from leaktrace.spread import additive
from leaktrace.spread.carriers import DenseCarriers, Signal
from leaktrace.spread.scheme import Scheme


@dataclass(frozen=True, kw_only=True)
class NaturalWatermarking(Scheme):
    """Gives each projection the symbol's sign, and scales it by `gain` to spend the distortion.

    At a gain of 1, marked Gaussian hosts are distributed exactly as unmarked ones.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.energy <= self.host_variance:
            limit = 10 * math.log10(self.dimension / self.carriers)
            raise InputError(
                f"natural watermarking needs a DWR under {limit:.4g} dB at dimension "
                f"{self.dimension} with {self.carriers} carrier(s), not {self.dwr_db:g}"
            )

    @classmethod
    def undetectable(cls, *, dimension: int, carriers: int = 1, host_variance: float = 1.0) -> Self:
        """The scheme at the one DWR that makes the gain 1."""
        if not 0 < carriers < dimension:
            raise InputError(f"dimension {dimension} has no room for {carriers} carrier(s)")
        dwr_db = 10 * math.log10(dimension / (2 * carriers))
        return cls(
            dimension=dimension, dwr_db=dwr_db, carriers=carriers, host_variance=host_variance
        )

    @property
    def gain(self) -> float:
        """The size of a marked projection over the host's, η."""
        return math.sqrt(self.energy / self.host_variance - 1)

    def mark(
        self, hosts: Signal, symbols: Signal, carriers: DenseCarriers, rng: np.random.Generator
    ) -> Signal:
        along = carriers.correlate(hosts)
        return additive.embed(hosts, self.gain * symbols * np.abs(along) - along, carriers)
