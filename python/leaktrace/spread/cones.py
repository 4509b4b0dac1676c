"""Zero-bit schemes: a signal counts as marked if it lies in a double cone around the carrier."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leaktrace.errors import InputError
from leaktrace.spread import additive
from leaktrace.spread.carriers import DenseCarriers, Signal
from leaktrace.spread.scheme import Scheme, Seed


@dataclass(frozen=True, kw_only=True)
class DoubleCone(Scheme):
    """Every host moves by the same distance. An isotropic one is detected at `false_alarm`."""

    false_alarm: float = 1e-6

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.carriers != 1:
            raise InputError(f"a double cone has one carrier, not {self.carriers}")
        if not 0 < self.false_alarm < 1:
            raise InputError(f"the false alarm must be between 0 and 1, not {self.false_alarm}")

    @cached_property
    def half_angle(self) -> float:
        """The angle φ between the cone's axis and its boundary, in radians."""
        from scipy.special import betaincinv

        return math.asin(math.sqrt(betaincinv((self.dimension - 1) / 2, 0.5, self.false_alarm)))

    def embed(
        self, hosts: ArrayLike, bits: ArrayLike | None, carriers: ArrayLike, seed: Seed = None
    ) -> Signal:
        """Mark hosts (... x dimension). There is no message, so `bits` may be None."""
        return super().embed(hosts, np.ones(np.shape(hosts)[:-1]), carriers, seed)

    def read(self, marked: ArrayLike, carriers: ArrayLike) -> Signal:
        """The cosine of each signal's angle to the axis (... x 1), 0 for a silent signal."""
        signal = self._signal(marked, "marked signals")
        lengths = np.linalg.norm(signal, axis=-1, keepdims=True)
        cosines: Signal = np.abs(super().read(signal, carriers)) / np.where(lengths, lengths, 1)
        return cosines

    def detect(self, marked: ArrayLike, carriers: ArrayLike) -> NDArray[np.bool_]:
        """Whether each signal lies in the cone."""
        return self.read(marked, carriers)[..., 0] > math.cos(self.half_angle)

    def mark(
        self, hosts: Signal, symbols: Signal, carriers: DenseCarriers, rng: np.random.Generator
    ) -> Signal:
        along = carriers.correlate(hosts)
        across = hosts - carriers.synthesize(along)
        radius = np.linalg.norm(across, axis=-1, keepdims=True)
        inward = self._towards_axis(np.abs(along), radius)
        onward = np.copysign(np.sqrt(np.maximum(self.energy - inward**2, 0)), along)
        narrowed = hosts - inward / np.where(radius, radius, 1) * across
        return additive.embed(narrowed, onward, carriers)

    @abstractmethod
    def _towards_axis(self, height: Signal, radius: Signal) -> Signal:
        """How much nearer the axis a host comes. The rest of its move is along the axis."""


@dataclass(frozen=True, kw_only=True)
class BrokenArrows(DoubleCone):
    """Moves at right angles to the boundary as far as the axis, then along the axis."""

    def _towards_axis(self, height: Signal, radius: Signal) -> Signal:
        return np.clip(radius, 0, math.sqrt(self.energy) * math.cos(self.half_angle))


@dataclass(frozen=True, kw_only=True)
class ComesanaCone(DoubleCone):
    """Comesaña's rule: moves at right angles to the boundary until on it, then along the axis."""

    def _towards_axis(self, height: Signal, radius: Signal) -> Signal:
        cosine, sine = math.cos(self.half_angle), math.sin(self.half_angle)
        outside: Signal = np.clip(radius * cosine - height * sine, 0, math.sqrt(self.energy))
        return outside * cosine
