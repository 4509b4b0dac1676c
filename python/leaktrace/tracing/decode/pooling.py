"""The codes of one decoding: a single work's, or several whose evidence is pooled.

Pooling puts each user's codewords end to end and decodes them as one long code. The bound assumes
that its positions are independent. Two leaks of the same code are not: an innocent who matches one
by chance matches the other too, and would be counted twice. So leaks of one code are averaged into
one first, and imported codes are checked for columns that they share.
"""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leaktrace.errors import InputError
from leaktrace.keys import Key
from leaktrace.tracing.code.codebook import Codebook
from leaktrace.tracing.code.origins import packed_bytes
from leaktrace.tracing.soft import Floats, SoftSymbols, combine

if TYPE_CHECKING:
    from leaktrace._native_types import Users, Work


class PooledCodes:
    """Independent codes of the same users. A code that is given twice is kept once."""

    def __init__(self, codes: Sequence[Codebook]) -> None:
        _check_same_users(codes)
        self.codes: list[Codebook] = []
        self._place_of: list[int] = []
        for code in codes:
            same = (place for place, kept in enumerate(self.codes) if _same_code(code, kept))
            self._place_of.append(next(same, len(self.codes)))
            if self._place_of[-1] == len(self.codes):
                self.codes.append(code)
        self.biases: Floats = np.concatenate([code.biases for code in self.codes])
        if len(self.codes) > 1 and any(code.keyed is None for code in self.codes):
            from leaktrace.tracing.code.repeats import COLUMN_SAMPLE, check_repeated_columns

            sample = np.arange(min(codes[0].users, COLUMN_SAMPLE))
            symbols = np.hstack([code.codewords(sample) for code in self.codes])
            check_repeated_columns(symbols, self.biases)

    def combine_by_code(self, readings: Sequence[SoftSymbols]) -> list["Work"]:
        """One reading for each distinct code, from one for each code as given."""
        groups: list[list[SoftSymbols]] = [[] for _ in self.codes]
        for place, reading in zip(self._place_of, readings, strict=True):
            groups[place].append(reading)
        works = []
        for code, group in zip(self.codes, groups, strict=True):
            reading = combine(group, code.biases)
            works.append((code.biases, reading.soft, reading.reliability))
        return works

    def seed(self) -> bytes:
        """The seed of the searches, which follows from the codes' keys or biases.

        With a fresh seed, every rerun would give an innocent another chance of being named. A seed
        taken from the codewords would make a suspect's tests depend on their own codeword.
        """
        labels = [
            code.keyed.secret if code.keyed else hashlib.sha256(code.biases.tobytes()).digest()
            for code in self.codes
        ]
        return Key(bytes(32)).derive("search", *labels).secret_bytes()

    def tags(self) -> bytes | None:
        """The hashes of the users' identifiers, if any. They seed each suspect's own search."""
        rosters = (code.keyed.users for code in self.codes if code.keyed)
        return next((roster for roster in rosters if isinstance(roster, bytes)), None)

    def unpadded(self) -> NDArray[np.bool_]:
        """Which of the native decoder's positions are real."""
        masks = [np.arange(8 * packed_bytes(code.length)) < code.length for code in self.codes]
        return np.concatenate(masks)

    def zero_extended(self, number: int, weights: NDArray[np.int32]) -> NDArray[np.int32]:
        """Weights for the code given as `number`, with zeros for all the other codes."""
        parts = [np.zeros(code.length, np.int32) for code in self.codes]
        parts[self._place_of[number]] = weights
        return np.concatenate(parts)

    def users(self, cluster: Any) -> "Users":
        if cluster is None:
            return [code.native for code in self.codes]
        from leaktrace.tracing.decode.remote_scan import remote_scan

        return self.codes[0].users, remote_scan(cluster, self.codes)


def _check_same_users(codes: Sequence[Codebook]) -> None:
    rosters = {code.keyed.users for code in codes if code.keyed}
    if len(rosters) > 1 or len({code.users for code in codes}) > 1:
        raise InputError("pooled codes must list the same users in the same order")


def _same_code(first: Codebook, second: Codebook) -> bool:
    if first.keyed and second.keyed:
        return first.keyed.secret == second.keyed.secret
    # Biases are not compared: an import may have rounded them.
    sample = np.arange(min(first.users, 64))
    return first.length == second.length and np.array_equal(
        first.packed(sample), second.packed(sample)
    )
