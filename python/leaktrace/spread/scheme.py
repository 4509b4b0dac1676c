"""What every scheme of the security paper shares: a distortion budget and unit carriers."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leaktrace.arguments import numeric_array, real_number, whole_number
from leaktrace.errors import InputError
from leaktrace.spread import additive
from leaktrace.spread.carriers import DenseCarriers, Signal

Seed = int | np.random.Generator | None
DWR_LIMIT_DB = 200.0


@dataclass(frozen=True, kw_only=True)
class Scheme(ABC):
    """Marks hosts of `dimension` samples (n) with one bit on each of `carriers` carriers (K).

    `dwr_db` is the hosts' variance over the power of the whole mark. Only the direction of a
    carrier matters. For a scheme of your own, subclass this and write `mark`.
    """

    dimension: int
    dwr_db: float
    carriers: int = 1
    host_variance: float = 1.0

    def __post_init__(self) -> None:
        whole_number("the dimension", self.dimension, 2, 2**31)
        whole_number("the number of carriers", self.carriers, 1, self.dimension - 1)
        real_number("the DWR in dB", self.dwr_db, -DWR_LIMIT_DB, DWR_LIMIT_DB)
        if not 0 < self.host_variance < math.inf:
            raise InputError(f"the host variance must be positive, not {self.host_variance}")

    @property
    def distortion(self) -> float:
        """The mean squared change of a sample, D_w."""
        return self.host_variance * math.pow(10, -self.dwr_db / 10)

    @property
    def energy(self) -> float:
        """The mean squared change of a host that each carrier may cause."""
        return self.dimension * self.distortion / self.carriers

    def random_carriers(self, seed: Seed = None) -> Signal:
        """Orthonormal rows, uniform over all such sets. For experiments: they are not keyed."""
        draws = np.random.default_rng(seed).standard_normal((self.dimension, self.carriers))
        basis, triangle = np.linalg.qr(draws)
        rows: Signal = (basis * np.sign(np.diag(triangle))).T
        return rows

    def embed(
        self, hosts: ArrayLike, bits: ArrayLike, carriers: ArrayLike, seed: Seed = None
    ) -> Signal:
        """Mark hosts (... x dimension) with bits (... x carriers). Bit 1 is the positive one."""
        signal = self._signal(hosts, "hosts")
        symbols = additive.antipodal(bits, signal.dtype)
        shape = (*signal.shape[:-1], self.carriers)
        if symbols.shape != shape and (*symbols.shape, 1) != shape:
            raise InputError(
                f"hosts of shape {signal.shape} need bits of shape {shape}, not {symbols.shape}"
            )
        rng = np.random.default_rng(seed)
        return self.mark(signal, symbols.reshape(shape), self._unit(carriers), rng)

    def read(self, marked: ArrayLike, carriers: ArrayLike) -> Signal:
        """Blind soft symbols (... x carriers), positive for bit 1."""
        return additive.read(self._signal(marked, "marked signals"), self._unit(carriers))

    @abstractmethod
    def mark(
        self, hosts: Signal, symbols: Signal, carriers: DenseCarriers, rng: np.random.Generator
    ) -> Signal:
        """The embedding function, given checked hosts, symbols of ±1 and unit carriers."""

    def _signal(self, values: ArrayLike, name: str) -> Signal:
        signal = numeric_array(f"the {name}", values)
        if signal.shape[-1:] != (self.dimension,):
            raise InputError(
                f"the {name} must have {self.dimension} samples on their last axis, "
                f"but their shape is {signal.shape}"
            )
        if not np.isfinite(signal).all():
            raise InputError(f"the {name} hold NaN or infinity")
        return signal.astype(np.result_type(signal, np.float32), copy=False)

    def _unit(self, carriers: ArrayLike) -> DenseCarriers:
        rows = DenseCarriers(carriers).rows
        if rows.shape != (self.carriers, self.dimension):
            raise InputError(
                f"the carriers must have shape {self.carriers, self.dimension}, not {rows.shape}"
            )
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        if not lengths.all():
            raise InputError("a carrier is all zeros")
        return DenseCarriers(rows / lengths)
