from collections.abc import Callable, Sequence
from typing import TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Bytes: TypeAlias = NDArray[np.uint8]

# A work's biases, soft values and reliabilities.
Work: TypeAlias = tuple[_Floats, _Floats, _Floats | None]
# Whether the attack copies, its shape, its gain and its noise.
Model: TypeAlias = tuple[bool, list[float], float, float]
# Weights and the score to reach; the users who reach it and their packed codewords.
Query: TypeAlias = tuple[NDArray[np.float32], float]
Hits: TypeAlias = tuple[NDArray[np.uint32], _Bytes]
# Starts a scan elsewhere, and returns a function that waits briefly for it.
Scan: TypeAlias = Callable[[list[Query]], Callable[[], list[Hits] | None]]
Users: TypeAlias = list[Codebook] | tuple[int, Scan]

@type_check_only
class RawVerdict(TypedDict):
    suspects: list[tuple[int, float, NDArray[np.int32] | None]]
    attacks: list[tuple[str, list[float], float, float]]
    unequal_shares: bool
    sizes: list[float]
    chain_agreement: float
    single_weights: NDArray[np.float32]

VERSION: str
MAX_USERS: int
MAX_LENGTH: int
MAX_COLLUDERS: int

@final
class Codebook:
    @staticmethod
    def derive(
        secret: bytes,
        thresholds: NDArray[np.uint16],
        users: bytes | tuple[int, int],
        memory: int,
        threads: int,
    ) -> Codebook: ...
    @staticmethod
    def from_packed(codewords: _Bytes, biases: _Floats) -> Codebook: ...
    def packed(self, users: NDArray[np.uint32], threads: int) -> _Bytes: ...
    def top(
        self, weights: _Floats, count: int, threads: int
    ) -> tuple[NDArray[np.int64], _Floats]: ...
    def scores(self, weights: _Floats, threads: int) -> _Floats: ...

@final
class JointTest:
    def weights(self) -> NDArray[np.int32]: ...
    def share(self) -> float: ...
    def mixture_bounds(self, codewords: _Bytes) -> list[float]: ...

def backend() -> str: ...
def backends() -> list[str]: ...
def identify(identifiers: Sequence[bytes]) -> bytes: ...
def derive_key(secret: bytes, labels: Sequence[bytes]) -> bytes: ...
def key_stream(secret: bytes, offset: int, out: _Bytes) -> None: ...
def arcsine_thresholds(
    secret: bytes, length: int, cutoff: int, step: int
) -> NDArray[np.uint16]: ...
def decode(
    users: Users, leaks: Sequence[Sequence[Work]], seed: bytes, attempts: float, threads: int
) -> list[RawVerdict]: ...
def tests_without(
    users: Users, works: Sequence[Work], seed: bytes, excluded: Sequence[int], threads: int
) -> list[JointTest]: ...
def round_weights(weights: NDArray[np.float32], biases: _Floats) -> NDArray[np.int32]: ...
def ln_tails(
    weights: NDArray[np.int32], biases: _Floats, scores: Sequence[int], threads: int
) -> list[float]: ...
def harvest(codes: Sequence[Codebook], queries: Sequence[Query], threads: int) -> list[Hits]: ...
def estimate_attack(
    soft: _Floats, biases: _Floats, copies: bool, size: int, symmetric: bool
) -> tuple[Model, list[float]]: ...
def estimate_attacks(
    soft: _Floats, biases: _Floats, max_colluders: int, symmetric: bool, threads: int
) -> list[Model]: ...
def sample_coalitions(
    code: Codebook,
    soft: _Floats,
    models: Sequence[Model],
    schedule: tuple[int, int, int],
    seed: int,
    threads: int,
) -> NDArray[np.int32]: ...
