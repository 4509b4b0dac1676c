"""The map from an original's pixels to a leak's: a matrix, and perhaps a smooth field on top.

A homography describes crops, turns and flat screens seen at a slant. A lens or a curled print
also moves each part of the picture a little, which a displacement field describes. A point is
first displaced in the original's frame, and the matrix then takes it to the leak:

    warp(point) = matrix × (point + field(point))

That is the order in which a field is measured: sample the leak through the matrix, and find the
optical flow from the original to those samples. It also lets a field outlast a change of the
matrix, as when a lens stays and the camera shakes.
"""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Matrix, Plane, Pyramid, Shape


@dataclass(frozen=True, eq=False)
class DisplacementField:
    """Displacements at the nodes of a grid. They are bilinear between nodes, and level outside.

    They are held in the grid's own units, so that one field serves the original at any size or
    turn: only `to_grid` changes.
    """

    offsets: Plane
    """Rows × columns × (right, down)."""
    to_grid: Matrix

    @classmethod
    def over(cls, shape: Shape, offsets: Plane) -> Self:
        """From offsets in a frame's pixels, on a grid of any size that is stretched over it."""
        to_grid = geometry.stretching(shape, geometry.shape_of(offsets))
        return cls((offsets * to_grid.diagonal()[:2]).astype(np.float32), to_grid)

    def displaced(self, shape: Shape) -> Plane:
        """Where each pixel of a frame goes, as (x, y)."""
        on_grid = cv2.perspectiveTransform(_pixels(shape), self.to_grid)
        on_grid += _interpolated(self.offsets, on_grid, cv2.INTER_LINEAR)
        return cv2.perspectiveTransform(on_grid, geometry.inverse(self.to_grid))


@dataclass(frozen=True, eq=False)
class Warp:
    """`@` composes it with matrices on either side, as it does matrices with each other."""

    matrix: Matrix
    field: DisplacementField | None = None
    """It must be smooth and small beside the frame. The matrix alone gives scale and rotation."""

    # With this, NumPy leaves `matrix @ warp` to `__rmatmul__`.
    __array_ufunc__ = None

    def __matmul__(self, first: Matrix) -> "Warp":
        field = self.field and replace(self.field, to_grid=self.field.to_grid @ first)
        return Warp(self.matrix @ first, field)

    def __rmatmul__(self, last: Matrix) -> "Warp":
        return Warp(last @ self.matrix, self.field)

    def magnification(self, shape: Shape) -> float:
        return geometry.magnification(self.matrix, shape)

    def positions(self, shape: Shape) -> Plane:
        """Where each pixel of a frame lies in the leak, as (x, y)."""
        points = self.field.displaced(shape) if self.field else _pixels(shape)
        return cv2.perspectiveTransform(points, self.matrix)

    def offsets(self, shape: Shape) -> Plane:
        """How far the field moves each pixel of a frame, as (right, down)."""
        pixels = _pixels(shape)
        return (self.field.displaced(shape) if self.field else pixels) - pixels

    def sample(self, leak: Pyramid, shape: Shape, method: int = cv2.INTER_LINEAR) -> Plane:
        """The leak on a frame's grid, without aliasing."""
        if self.field is None:
            return leak.sample(self.matrix, shape, method)
        source, to_source = leak.prefiltered(self.magnification(shape))
        return _interpolated(source, (to_source @ self).positions(shape), method)

    def covers(self, leak: Pyramid, shape: Shape) -> Plane:
        """1 at the pixels of a frame that the leak shows, else 0."""
        covered = self.inside(leak.shape, shape)
        if leak.known is not None:
            covered *= self.sample(leak.known, shape) > 254
        return covered

    def inside(self, leak_shape: Shape, shape: Shape) -> Plane:
        """1 at the pixels of a frame that lie within the leak's edges, else 0."""
        if self.field is None:
            return geometry.covered(leak_shape, self.matrix, shape)
        return geometry.covered_at(leak_shape, self.matrix, *cv2.split(self.field.displaced(shape)))

    def resample(self, image: Plane, shape: Shape, border: int = cv2.BORDER_CONSTANT) -> Plane:
        """A picture of any channels on a frame's grid, unfiltered. By default it is 0 outside."""
        if self.field is None:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpPerspective(
                image, self.matrix, shape[::-1], flags=flags, borderMode=border
            )
        return _interpolated(image, self.positions(shape), cv2.INTER_LINEAR, border)


def _pixels(shape: Shape) -> Plane:
    return np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in shape[::-1])))


def _interpolated(
    image: Plane, positions: Plane, method: int, border: int = cv2.BORDER_REPLICATE
) -> Plane:
    return cv2.remap(image, positions, None, method, borderMode=border)
