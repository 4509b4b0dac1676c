"""The smooth field that a photo's tiles stand for, as pixels and as JPEG coefficients.

A mark can be estimated, and so taken off, wherever it has energy and the picture has none. A photo
has little fine detail that lines up with a grid, so the edge of a tile or a block gives its level
away. The field therefore has no edges: it is the Catmull-Rom spline through the tiles' levels.

A spline is separable. With `down` and `across` as matrices of weights, the field is
`down @ tiles @ across.T`. The block DCT is separable too, so it is folded into those matrices, and
a JPEG's coefficients come straight from the tiles. All weights are whole numbers, and are fixed by
the marker version.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leaktrace.media.imaging.geometry import Plane

UNIT = 256
"""A weight of 1."""

# Twice the weights of four neighbouring tiles, as coefficients of 1, t, t² and t³.
_CATMULL_ROM = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]])
# None of these lies near enough to a half for the platform's cosine to matter.
_DCT = np.rint(
    UNIT / 2 * np.cos(np.outer(range(8), np.arange(1, 16, 2)) * np.pi / 16)
    / np.sqrt([2, 1, 1, 1, 1, 1, 1, 1])[:, None]
).astype(np.int32)  # fmt: skip


def pixel_weights(length: int, tile: int) -> sparse.csr_array:
    """Pixels × tiles, along one axis."""
    pixels, period = np.arange(length, dtype=np.int64), 2 * tile
    before, offset = np.divmod(2 * pixels + 1 - tile, period)
    powers = np.stack([offset**n * period ** (3 - n) for n in range(4)], axis=1)
    weights = (UNIT * powers @ _CATMULL_ROM + period**3) // (2 * period**3)
    # The layout has tiles in pairs. Beyond the last, the same tile stands in.
    tiles = 2 * -(-length // period)
    neighbours = (before[:, None] + np.arange(-1, 3)).clip(0, tiles - 1)
    places = pixels.repeat(4), neighbours.ravel()
    return sparse.csr_array((weights.ravel().astype(np.int32), places), shape=(length, tiles))


def flat_weights(length: int, tile: int) -> sparse.csr_array:
    """Likewise for a graphic, whose tiles are flat."""
    pixels = np.arange(length)
    shape = length, 2 * -(-length // (2 * tile))
    return sparse.csr_array(
        (np.full(length, UNIT, np.int32), (pixels, pixels // tile)), shape=shape
    )


def block_weights(length: int, tile: int, frequency: int) -> sparse.csr_array:
    """Blocks × tiles, along one axis, for one frequency of the DCT."""
    pixels = np.arange(8 * -(-length // 8))
    # An encoder fills the last block by repeating the last pixel.
    places = pixels // 8, pixels.clip(0, length - 1)
    transform = sparse.csr_array((_DCT[frequency, pixels % 8], places))
    weights: sparse.csr_array = transform @ pixel_weights(length, tile)
    weights.data = (weights.data + UNIT // 2) // UNIT
    return weights


def drawn(coefficients: Plane, frequencies: Sequence[tuple[int, int]], side: int) -> Plane:
    """Coefficients × rows × columns of blocks as grey levels, at `side` samples a block."""
    along = _DCT.reshape(8, side, -1).mean(axis=2, dtype=np.float32) / UNIT
    patterns = [np.outer(along[v], along[u]) for v, u in frequencies[: len(coefficients)]]
    blocks = np.tensordot(coefficients, patterns, (0, 0))
    return blocks.swapaxes(1, 2).reshape(side * len(blocks), -1)


def power(tile: int) -> float:
    """The mean square of the field of tiles that are ±1 at random."""
    return _mean_square(pixel_weights(64 * tile, tile)) ** 2


def coefficient_powers(tile: int, frequencies: Sequence[tuple[int, int]]) -> NDArray[np.float64]:
    """Likewise for the coefficients of these frequencies, down and across."""
    along = [
        _mean_square(block_weights(64 * tile, tile, n)) for n in range(1 + np.max(frequencies))
    ]
    return np.array([along[down] * along[across] for down, across in frequencies])


def _mean_square(weights: sparse.csr_array) -> float:
    return float(np.sum((weights.data / UNIT) ** 2) / weights.shape[0])
