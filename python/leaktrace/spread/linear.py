"""Schemes that add a carrier and take away a fixed share of the host."""

import math
from dataclasses import dataclass

import numpy as np

from leaktrace.errors import InputError
from leaktrace.spread import additive
from leaktrace.spread.carriers import DenseCarriers, Signal
from leaktrace.spread.scheme import Scheme


def check_share(name: str, value: float, limit: float, scheme: Scheme) -> None:
    """Refuse to remove more of the host than the distortion pays for."""
    # The margin admits a limit that the caller has computed in another order.
    if not 0 <= value <= min(1.0, limit * (1 + 1e-12)):
        raise InputError(
            f"the {name} must be between 0 and {limit:.4g} at dimension {scheme.dimension}, "
            f"{scheme.carriers} carrier(s) and a DWR of {scheme.dwr_db:g} dB, not {value:g}"
        )


@dataclass(frozen=True, kw_only=True)
class AdditiveSS(Scheme):
    """Add-SS: the host plus or minus each carrier."""

    @property
    def amplitude(self) -> float:
        """How far a symbol moves the host along its unit carrier, ν."""
        return math.sqrt(self.energy)

    def mark(
        self, hosts: Signal, symbols: Signal, carriers: DenseCarriers, rng: np.random.Generator
    ) -> Signal:
        return additive.embed(hosts, self.amplitude * symbols, carriers)


@dataclass(frozen=True, kw_only=True)
class AttenuatedSS(Scheme):
    """γ-SS: the whole host is first turned down by the share `attenuation`, γ."""

    attenuation: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_share("attenuation γ", self.attenuation, self.max_attenuation, self)

    @property
    def max_attenuation(self) -> float:
        """The γ at which no distortion is left for the symbols."""
        return min(1.0, math.sqrt(self.distortion / self.host_variance))

    @property
    def amplitude(self) -> float:
        """How far a symbol moves the host along its unit carrier, ν."""
        spent = self.attenuation**2 * self.host_variance * self.dimension / self.carriers
        return math.sqrt(max(self.energy - spent, 0.0))

    def mark(
        self, hosts: Signal, symbols: Signal, carriers: DenseCarriers, rng: np.random.Generator
    ) -> Signal:
        return additive.embed((1 - self.attenuation) * hosts, self.amplitude * symbols, carriers)


@dataclass(frozen=True, kw_only=True)
class ImprovedSS(Scheme):
    """ISS: the share `rejection`, λ, of the host is removed along each carrier."""

    rejection: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_share("rejection λ", self.rejection, self.max_rejection, self)

    @property
    def max_rejection(self) -> float:
        """The λ at which the host is gone, or no distortion is left for the symbols."""
        return min(1.0, math.sqrt(self.energy / self.host_variance))

    @property
    def amplitude(self) -> float:
        """How far a symbol moves the host along its unit carrier, ν."""
        return math.sqrt(max(self.energy - self.rejection**2 * self.host_variance, 0.0))

    def mark(
        self, hosts: Signal, symbols: Signal, carriers: DenseCarriers, rng: np.random.Generator
    ) -> Signal:
        moves = self.amplitude * symbols - self.rejection * carriers.correlate(hosts)
        return additive.embed(hosts, moves, carriers)


@dataclass(frozen=True, kw_only=True)
class CircularISS(ImprovedSS):
    """ISS whose symbols get random sizes, so that they cover a sphere and hide the carriers."""

    carriers: int = 2

    def __post_init__(self) -> None:
        if self.carriers == 1:
            raise InputError("circular ISS needs at least 2 carriers")
        super().__post_init__()

    def mark(
        self, hosts: Signal, symbols: Signal, carriers: DenseCarriers, rng: np.random.Generator
    ) -> Signal:
        sizes = np.abs(rng.standard_normal(symbols.shape))
        sizes /= np.sqrt(np.mean(sizes**2, axis=-1, keepdims=True))
        return super().mark(hosts, symbols * sizes, carriers, rng)
