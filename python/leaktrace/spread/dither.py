"""Spread-transform dither modulation: the bit picks one of two interleaved quantisers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from leaktrace.errors import InputError
from leaktrace.spread import additive
from leaktrace.spread.carriers import DenseCarriers, Signal
from leaktrace.spread.scheme import Scheme


@dataclass(frozen=True, kw_only=True)
class SpreadTransformDM(Scheme):
    """ST-DM: each projection moves the share `compensation`, α, of the way to its centroid."""

    compensation: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.compensation <= 1:
            raise InputError(
                f"the compensation α must be above 0 and at most 1, not {self.compensation}"
            )

    @cached_property
    def step(self) -> float:
        """The step Δ along a unit carrier that spends the distortion on a Gaussian host."""
        from scipy.optimize import brentq

        error = self.energy / self.compensation**2 / self.host_variance
        # The mean squared error lies between Δ²/16 and Δ²/12.
        low, high = math.sqrt(11 * error), math.sqrt(17 * error)
        step = brentq(lambda step: _quantisation_error(step) - error, low, high, xtol=1e-14 * low)
        return step * math.sqrt(self.host_variance)

    def mark(
        self, hosts: Signal, symbols: Signal, carriers: DenseCarriers, rng: np.random.Generator
    ) -> Signal:
        in_steps = carriers.correlate(hosts) / self.step - symbols / 4
        moves = self.compensation * self.step * (np.round(in_steps) - in_steps)
        return additive.embed(hosts, moves, carriers)

    def read(self, marked: ArrayLike, carriers: ArrayLike) -> Signal:
        soft: Signal = np.sin(2 * np.pi / self.step * super().read(marked, carriers))
        return soft


def _quantisation_error(step: float) -> float:
    """The mean squared distance from a standard normal value to step * (an integer ± 1/4)."""
    if step > 40:
        return step**2 / 16 + 1  # only the centroids next to zero are ever used
    # The Fourier series of the squared sawtooth; the two offsets cancel its odd terms.
    terms = np.arange(1, 41)
    fading = np.exp(-8 * (np.pi * terms / step) ** 2)
    return step**2 * (1 / 12 + float(np.sum((-1.0) ** terms * fading / (2 * np.pi * terms) ** 2)))
