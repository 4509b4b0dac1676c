"""How far edges move, and which symbol moves which. This file is marker version "edges-1".

The picture is cut into square cells. A cell has two chips, its shift to the right and its shift
down, and each chip that has an edge to move belongs to one symbol's carrier. All that follows
from the parameters, the key and the pixels is integer arithmetic, and must never change.
"""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leaktrace.keys import Key
from leaktrace.media.imaging.edges.graphic import Graphic, Integers, Places
from leaktrace.media.imaging.edges.movers import HardMover, Mover, SoftMover
from leaktrace.media.imaging.geometry import Shape
from leaktrace.media.imaging.raster import Pixels
from leaktrace.spread.keyed_carriers import KeyedCarriers

MARKER_VERSION = "edges-1"

_BLEND = 16
WHOLE_WEIGHT = _BLEND**2


@dataclass(frozen=True)
class Grid:
    shape: Shape
    """Of the pixels."""
    cell: int
    """Its side in pixels."""
    hard: bool
    """Whether the edges lack anti-aliasing. Such an edge follows its own cell alone."""

    @property
    def cells(self) -> Shape:
        return -(-self.shape[0] // self.cell), -(-self.shape[1] // self.cell)

    def weights(self, places: Places) -> "sparse.csr_array[np.int64]":
        """Places × cells: how much each cell's shift counts there, out of `WHOLE_WEIGHT`."""
        y, x = np.divmod(places, self.shape[1])
        (rows, down), (columns, across) = self._between(y, 0), self._between(x, 1)
        cells = rows[:, :, None] * self.cells[1] + columns[:, None]
        weights = down[:, :, None] * across[:, None]
        return sparse.csr_array(
            (weights.ravel(), cells.ravel(), 4 * np.arange(len(places) + 1)),
            shape=(len(places), self.cells[0] * self.cells[1]),
        )

    def _between(self, positions: Places, axis: int) -> tuple[Integers, Integers]:
        """The two cells whose centres lie on either side of each position, and their weights."""
        span = 2 * self.cell
        after, past = np.divmod(2 * np.arange(self.shape[axis]) + 1 + self.cell, span)
        # The cubic 3t² − 2t³ leaves no kink at a cell's centre.
        weight = (2 * _BLEND * past**2 * (3 * span - 2 * past) + span**3) // (2 * span**3)
        if self.hard:
            weight = _BLEND * (past >= self.cell)
        cells = np.stack([after - 1, after], axis=1).clip(0, self.cells[axis] - 1)
        return cells[positions], np.stack([_BLEND - weight, weight], axis=1)[positions]


@dataclass(frozen=True)
class EdgeLayout:
    grid: Grid
    amplitude: int
    """Out of `PIXEL`: the shift at a cell's centre, or the share of hard edges' steps that move."""
    grades: NDArray[np.uint8]
    """Cells × 2: how much edge each chip has to move, on a scale of doublings. 0 is none."""

    def to_parameters(self) -> dict[str, Any]:
        return {
            "height": self.grid.shape[0],
            "width": self.grid.shape[1],
            "cell": self.grid.cell,
            "hard": self.grid.hard,
            "amplitude": self.amplitude,
            "grades": base64.b64encode(zlib.compress(self.grades.tobytes())).decode(),
        }

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> Self:
        shape = parameters["height"], parameters["width"]
        grades = np.frombuffer(zlib.decompress(base64.b64decode(parameters["grades"])), np.uint8)
        grid = Grid(shape, parameters["cell"], parameters["hard"])
        return cls(grid, parameters["amplitude"], grades.reshape(-1, 2))


class EdgePattern:
    """A layout on its picture, under one key: the way from symbols to pixels."""

    def __init__(self, graphic: Graphic, layout: EdgeLayout, key: Key, length: int) -> None:
        self.graphic, self.layout, self.length = graphic, layout, length
        self.mover: Mover = (
            HardMover(graphic, key, layout.amplitude)
            if layout.grid.hard
            else SoftMover(graphic, key)
        )
        self._weights = layout.grid.weights(self.mover.places)
        grades = layout.grades
        if layout.grid.hard:
            # Which chips have a step that moves depends on the key.
            counts = self._weights.T @ changes_by_axis(self.mover, graphic).astype(np.int64)
            grades = ((counts // WHOLE_WEIGHT).clip(0, 255) * (grades > 0)).astype(np.uint8)
        numbered = KeyedCarriers(key, length, grades).synthesize(np.arange(1.0, length + 1))
        self.signs: Integers = np.sign(numbered).astype(np.int64)
        """Cells × 2: the way that each chip moves for a symbol of 1, or 0 if it is not used."""
        self.owners: Places = (abs(numbered).astype(np.intp) - 1).clip(0)
        """Cells × 2: each chip's symbol."""

    def values(self, codeword: NDArray[np.uint8]) -> Pixels:
        """What a copy has at the mover's places."""
        chips = self.signs * (2 * codeword.astype(np.int64) - 1)[self.owners]
        return self.mover.moved(self._weights @ chips * self.layout.amplitude // WHOLE_WEIGHT)

    def embed(self, codeword: NDArray[np.uint8]) -> Pixels:
        """The pixels of the copy that carries a codeword of 0s and 1s."""
        marked = self.graphic.raster.pixels.copy()
        marked.reshape(-1, marked.shape[2])[self.mover.places] = self.values(codeword)
        return marked


def swings(mover: Mover, graphic: Graphic, amplitude: int) -> Integers:
    """2 × places × channels: from a shift left to one right, and from a shift up to one down."""

    def at(shift: Integers) -> Integers:
        return graphic.mixable(mover.moved(np.broadcast_to(shift, (len(mover.places), 2))))

    return np.stack([at(shift) - at(-shift) for shift in amplitude * np.eye(2, dtype=np.int64)])


def changes_by_axis(mover: Mover, graphic: Graphic) -> NDArray[np.bool_]:
    """Places × 2: whether the least shift along each axis changes the pixel."""
    return np.asarray(swings(mover, graphic, 1).any(axis=2).T)
