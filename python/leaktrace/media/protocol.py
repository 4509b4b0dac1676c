"""What a medium provides: the way from symbols to a file, and from a leaked file to soft symbols.

A medium sees symbols and biases, never recipients. Reading sees no codeword at all, so whatever
it chooses (the work, the alignment, the weights) is independent of every innocent's codeword.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
from numpy.typing import NDArray

from leaktrace.errors import InputError
from leaktrace.keys import Key


class UnreadableFileError(InputError):
    """A file of no supported kind, or one that is damaged or past a stated limit."""


class UnmarkableError(InputError):
    """A sound file that cannot carry a mark."""


@dataclass(frozen=True)
class MarkPlan:
    """How an original will be marked. It follows from the original alone."""

    marker_version: str
    parameters: Mapping[str, Any]
    """JSON-able. With the key and the original, it fixes the carriers for ever."""
    length: int
    """The number of symbols."""
    snr_db: float
    """The per-symbol signal-to-noise ratio to expect after `typical_edit`."""
    typical_edit: str
    """Completes the phrase "after ...", such as "half size and JPEG 75"."""
    copy_bytes: int
    """A generous estimate of the size of one copy."""


@dataclass(frozen=True)
class MarkedWork:
    """All that marking and reading need to know of one work."""

    original: Path
    """Its format is told from its content, so it may have any name."""
    key: Key
    """A subkey that serves this work's carriers and nothing else."""
    marker_version: str
    parameters: Mapping[str, Any]
    biases: NDArray[np.float64]


@dataclass(frozen=True)
class Candidate:
    """A work that a leak may come from."""

    index: int
    """Its place among the descriptors searched."""
    likeness: float
    """Higher is more alike; comparable only within one search."""


@dataclass(frozen=True)
class Reading:
    """A leak read against one work, in the one alignment that fitted best."""

    soft: NDArray[np.float64]
    """gain × (the mix of the sources' ±1 symbols) + noise; NaN is an erasure."""
    aligned: NDArray[np.uint8]
    """The leak laid on the original's frame, upright: RGBA, at most 1,024 pixels a side, and
    transparent where the leak shows nothing of the original."""
    original_preview: NDArray[np.uint8]
    """The original in that same frame and size, as RGB. It carries no mark."""
    facts: Mapping[str, float | bool | str]
    """JSON-able facts on the alignment, under names that a report can print."""


class Marker(Protocol):
    """One original, opened once to write many copies."""

    def write_copy(self, codeword: NDArray[np.uint8], destination: BinaryIO) -> None:
        """Write the copy that carries `codeword` (0s and 1s) to a seekable, empty file.

        The same codeword gives the same copy. Threads may call this at once.
        """

    @property
    def bytes_per_thread(self) -> int:
        """The working memory of one call, so that a caller can limit its threads."""


class Leak(Protocol):
    """One suspect file, opened once to be compared with many works."""

    def rank(self, descriptors: Sequence[bytes], limit: int) -> list[Candidate]:
        """At most `limit` works that are worth reading against, the likeliest first."""

    def read(self, work: MarkedWork) -> Reading | None:
        """Read the leak against one work; None if it does not show that work."""


class Medium(Protocol):
    """A kind of file. Methods raise `UnreadableFileError` for a file that they cannot use."""

    @property
    def name(self) -> str:
        """Stored with each work, and never changed."""

    def recognises(self, path: Path) -> bool:
        """Whether the file's first bytes are of this medium."""

    def plan(self, original: Path) -> MarkPlan:
        """Choose the mark for an original, or raise `UnmarkableError` with the reason."""

    def describe(self, original: Path) -> bytes:
        """A compact descriptor by which `Leak.rank` finds this work."""

    def open_marker(self, work: MarkedWork) -> Marker: ...

    def open_leak(self, path: Path) -> Leak: ...
