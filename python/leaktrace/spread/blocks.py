"""Hosts made of a picture's block-DCT coefficients, and the way back to the picture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leaktrace.arguments import numeric_array
from leaktrace.errors import InputError
from leaktrace.spread import additive
from leaktrace.spread.carriers import DenseCarriers, Signal

MAX_BLOCK_SIZE = 64


@dataclass(frozen=True, kw_only=True)
class BlockLayout:
    """One host is the zigzag positions `first` to `last` of `blocks` consecutive blocks.

    Blocks have `size` pixels a side and run in reading order; position 0 is a block's mean.
    Pixels past the last whole block, and blocks past the last whole host, are left alone.
    """

    first: int = 6
    last: int = 25
    blocks: int = 10
    size: int = 8

    def __post_init__(self) -> None:
        if not 2 <= self.size <= MAX_BLOCK_SIZE:
            raise InputError(f"the block size must be 2 to {MAX_BLOCK_SIZE}, not {self.size}")
        if not 0 <= self.first <= self.last < self.size**2:
            raise InputError(
                f"zigzag positions must rise within 0 to {self.size**2 - 1}, "
                f"not run from {self.first} to {self.last}"
            )
        if self.blocks < 1:
            raise InputError(f"a host needs at least one block, not {self.blocks}")

    @property
    def dimension(self) -> int:
        """The number of coefficients in a host."""
        return (self.last - self.first + 1) * self.blocks

    def hosts(self, picture: ArrayLike) -> Signal:
        """The hosts (count x dimension) of a grey picture (height x width)."""
        tiles = self._tiles(_grey(picture)).reshape(-1, self.size**2)
        used = len(tiles) - len(tiles) % self.blocks
        return self._patterns().correlate(tiles[:used]).reshape(-1, self.dimension)

    def restore(self, picture: ArrayLike, hosts: ArrayLike) -> Signal:
        """A floating-point copy of the picture, with these hosts in place of its own."""
        restored = _grey(picture).copy()
        old, new = self.hosts(restored), np.asarray(hosts)
        if new.shape != old.shape:
            raise InputError(f"this picture has hosts of shape {old.shape}, not {new.shape}")
        changes = (new - old).reshape(len(old) * self.blocks, -1)
        grid = self._tiles(restored)
        tiles = grid.reshape(-1, self.size**2)
        tiles[: len(changes)] = additive.embed(tiles[: len(changes)], changes, self._patterns())
        grid[...] = tiles.reshape(grid.shape)
        return restored

    def _tiles(self, picture: Signal) -> Signal:
        """A view of the picture as rows x columns x size x size."""
        rows, columns = (side // self.size for side in picture.shape)
        if rows * columns < self.blocks:
            raise InputError(
                f"a picture of {picture.shape[1]} x {picture.shape[0]} pixels is too small for "
                f"one host of {self.blocks} blocks of {self.size} x {self.size}"
            )
        whole = picture[: rows * self.size, : columns * self.size]
        return whole.reshape(rows, self.size, columns, self.size).swapaxes(1, 2)

    def _patterns(self) -> DenseCarriers:
        """The orthonormal DCT basis pictures of the chosen positions, in JPEG's zigzag order."""
        from scipy.fft import dct

        waves = dct(np.eye(self.size), norm="ortho", axis=0)
        down, across = np.indices((self.size, self.size)).reshape(2, -1)
        diagonal = down + across
        zigzag = np.lexsort((np.where(diagonal % 2, down, across), diagonal))
        chosen = zigzag[self.first : self.last + 1]
        patterns = waves[down[chosen], :, None] * waves[across[chosen], None, :]
        return DenseCarriers(patterns.reshape(len(chosen), -1))


def _grey(picture: ArrayLike) -> Signal:
    pixels = numeric_array("the picture", picture)
    if pixels.ndim != 2:
        raise InputError(f"a picture must be grey, height x width, not of shape {pixels.shape}")
    if not np.isfinite(pixels).all():
        raise InputError("the picture holds NaN or infinity")
    return pixels.astype(np.result_type(pixels, np.float32), copy=False)
