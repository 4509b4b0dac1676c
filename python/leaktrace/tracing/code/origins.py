"""Where a codebook's codewords come from: a key, or someone else's array."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leaktrace import _native
from leaktrace.arguments import numeric_array, whole_number
from leaktrace.errors import InputError
from leaktrace.tracing.threads import threads_for

TAG_BYTES = 12


@dataclass(frozen=True, eq=False)
class Keyed:
    """All that rederives one code. The secret is that code's own, and opens no other."""

    secret: bytes = field(repr=False)
    thresholds: NDArray[np.uint16] = field(repr=False)
    # Users' numbers, or the tags of their identifiers end to end.
    users: range | bytes = field(repr=False)
    memory: int

    @property
    def count(self) -> int:
        return len(self.users) // (1 if isinstance(self.users, range) else TAG_BYTES)

    def part(self, start: int, stop: int) -> Self:
        width = 1 if isinstance(self.users, range) else TAG_BYTES
        return replace(self, users=self.users[start * width : stop * width])

    def build(self, threads: int | None) -> _native.Codebook:
        users = (self.users.start, self.count) if isinstance(self.users, range) else self.users
        # Deriving a symbol costs about as much as scanning 32.
        work = 32 * min(self.count * len(self.thresholds), 8 * self.memory)
        return _native.Codebook.derive(
            self.secret, self.thresholds, users, self.memory, threads_for(work, threads)
        )


@dataclass(frozen=True, eq=False)
class Imported:
    """Codewords packed as the native codebook takes them, one row a user."""

    packed: NDArray[np.uint8] = field(repr=False)
    biases: NDArray[np.float64] = field(repr=False)

    @property
    def count(self) -> int:
        return len(self.packed)

    def part(self, start: int, stop: int) -> Self:
        return replace(self, packed=self.packed[start:stop])

    def build(self, threads: int | None) -> _native.Codebook:
        return _native.Codebook.from_packed(self.packed.ravel(), self.biases)


def as_symbols(bits: ArrayLike) -> NDArray[np.uint8]:
    array = numeric_array("bits", bits)
    if array.ndim != 2 or not array.size:
        raise InputError(f"bits must be users × length, not shape {array.shape}")
    whole_number("the code's length", array.shape[1], 1, _native.MAX_LENGTH)
    whole = array.dtype.kind != "f" or np.array_equal(array, np.rint(array))
    if not (whole and array.min() >= 0 and array.max() <= 1):
        raise InputError("bits must hold only 0 and 1")
    return array.astype(np.uint8, copy=False)


def packed_bytes(length: int) -> int:
    """The size of a packed codeword, which is padded to 32 symbols."""
    return (length + 31) // 32 * 4


def pack(symbols: NDArray[np.uint8]) -> NDArray[np.uint8]:
    users, length = symbols.shape
    packed = np.zeros((users, packed_bytes(length)), np.uint8)
    packed[:, : (length + 7) // 8] = np.packbits(symbols, axis=1, bitorder="little")
    return packed
