"""Writing copies. Like the layout, this is integer arithmetic, fixed by the marker version."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray

from leaktrace.media.imaging.raster import BAYER, Pixels, Raster
from leaktrace.media.picture.formats.jpeg import JpegTemplate
from leaktrace.media.picture.layout import MASK_UNITS, PictureLayout, PicturePattern
from leaktrace.media.protocol import Advance, unwatched

_BLEND = 8
# After blending both ways, one grey level is this many units.
_LEVEL = MASK_UNITS * _BLEND**2
_STRIP_ROWS = 32


def block_moves(layout: PictureLayout, moves: NDArray[np.int16], blocks: tuple[int, int]) -> Pixels:
    """The chips' moves for each 8 × 8 block of a JPEG."""
    across = max(1, layout.tile // 8)
    return moves.repeat(across, 1).repeat(across, 2)[:, : blocks[0], : blocks[1]]


class _OneByOne(ABC):
    copies_at_once = 1

    def write_copies(
        self,
        codewords: Sequence[NDArray[np.uint8]],
        destinations: Sequence[BinaryIO],
        threads: int = 1,
        advance: Advance = unwatched,
    ) -> None:
        for codeword, destination in zip(codewords[0], destinations, strict=True):
            self.write_copy(codeword, destination)

    @abstractmethod
    def write_copy(self, codeword: NDArray[np.uint8], destination: BinaryIO) -> None: ...


class JpegMarker(_OneByOne):
    def __init__(self, template: JpegTemplate, pattern: PicturePattern) -> None:
        self._template = template
        self._pattern = pattern
        self.bytes_per_call = 200 * template.blocks[0] * template.blocks[1]

    def write_copy(self, codeword: NDArray[np.uint8], destination: BinaryIO) -> None:
        destination.writelines(self._template.encode(self.mark(codeword)))

    def mark(self, codeword: NDArray[np.uint8]) -> Pixels:
        moves = self._pattern.moves(codeword)
        return block_moves(self._pattern.layout, moves, self._template.blocks)


def blend(length: int, tile: int, *, hard: bool = False) -> tuple[Pixels, Pixels]:
    """For each pixel along an axis: the tile before it, counted from -1, and the next one's share.

    A tile is level over its middle third and slopes to its neighbours, so that no edge shows.
    """
    if hard:
        return np.arange(length) // tile, np.full(length, _BLEND, np.int16)
    before, offset = np.divmod(2 * np.arange(length) + 1 + tile, 2 * tile)
    share = (3 * _BLEND * (offset - tile) + 2 * tile * (_BLEND + 1)) // (4 * tile)
    return before, share.clip(0, _BLEND).astype(np.int16)


def blend_power(tile: int) -> float:
    """The mean square of blended tiles of ±1."""
    share = blend(tile, tile)[1] / _BLEND
    return float(np.mean(share**2 + (1 - share) ** 2) ** 2)


class RasterMarker(_OneByOne):
    def __init__(self, raster: Raster, pattern: PicturePattern) -> None:
        assert raster.encode is not None
        self._raster, self._encode, self._pattern = raster, raster.encode, pattern
        rows, columns = pattern.layout.shape
        self._down = blend(rows, pattern.layout.tile, hard=bool(pattern.layout.steps))
        self._across = blend(columns, pattern.layout.tile, hard=bool(pattern.layout.steps))
        self._mask_units_per_move = int(pattern.layout.levels_per_move().item() * MASK_UNITS)
        # An ordered dither lets 8 bits hold a mark of less than one level.
        dither = np.tile((2 * BAYER + 1) * (_LEVEL // 32), (_STRIP_ROWS // 4, -(-columns // 4)))
        self._dither = dither[:, :columns]
        self.bytes_per_call = 4 * raster.pixels.nbytes

    def write_copy(self, codeword: NDArray[np.uint8], destination: BinaryIO) -> None:
        destination.writelines(self._encode(self.mark(codeword)))

    def mark(self, codeword: NDArray[np.uint8]) -> Pixels:
        raster = self._raster
        moves = self._pattern.moves(codeword)[0] * self._mask_units_per_move
        tiles = np.pad(-moves if raster.inked else moves, 1, mode="edge")
        left, share = self._across
        lines = tiles.take(left, axis=1) * (_BLEND - share) + tiles.take(left + 1, axis=1) * share
        slopes, lines = np.diff(lines, axis=0), lines * _BLEND

        marked = np.empty_like(raster.pixels)
        for start in range(0, len(marked), _STRIP_ROWS):
            strip = slice(start, start + _STRIP_ROWS)
            above, share = self._down[0][strip], self._down[1][strip]
            field = slopes[above]
            field *= share[:, None]
            field += lines[above]
            self._add(raster.pixels[strip], field, marked[strip])
        return marked

    def _add(self, pixels: Pixels, field: Pixels, marked: Pixels) -> None:
        raster = self._raster
        if pixels.dtype == np.uint8:
            field += self._dither[: len(field)]
            field //= _LEVEL
            depth = cv2.CV_8U
        else:
            field //= _LEVEL // 256
            depth = cv2.CV_16U
        # Black ink and alpha are left as they are.
        moved = min(raster.colours, 3)
        change = cv2.merge([field] * moved + [np.zeros_like(field)] * (pixels.shape[2] - moved))
        rows = len(pixels)
        cv2.add(
            pixels.reshape(rows, -1),
            change.reshape(rows, -1),
            marked.reshape(rows, -1),
            dtype=depth,
        )
        if raster.premultiplied:
            ceiling = np.maximum(pixels, pixels[..., raster.alpha, None])
            np.minimum(marked, ceiling, out=marked)
