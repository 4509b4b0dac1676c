"""A picture's original on the grid of its mark, ready to be subtracted from a leak."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Plane, Pyramid, Shape
from leaktrace.media.imaging.registration.warp import Warp
from leaktrace.media.imaging.residual import Host, TileResidual
from leaktrace.media.imaging.view import View
from leaktrace.media.picture.layout import PictureLayout

_LEAST_OPACITY = 0.5
# In tiles: how far an alignment may stray from the whole frame, and how far does no harm.
_MOST_DRIFT, _HARMLESS_DRIFT = 4.0, 0.1


@dataclass(frozen=True)
class PictureResidual(TileResidual):
    difference: Plane
    """The leak's brightness less the original's in each tile, with nothing fitted."""
    whole_frame: "PictureResidual | None" = None
    """What is left if the leak is instead taken to be the whole picture, uncropped and unbent."""


class Reference:
    """The original on its layout's grid, at two samples a tile."""

    def __init__(self, view: View, layout: PictureLayout) -> None:
        self.shape = (2 * layout.tiles[0], 2 * layout.tiles[1])
        self._tiles, self._view_shape = layout.tiles, view.shape
        self._tile_in_view = layout.tile / view.reduction
        self.to_view = view.from_stored @ layout.to_stored(samples_per_tile=2)
        self._inside = view.luma.covers(self.to_view, self.shape)
        opacity = None
        if view.opacity is not None:
            opacity = Pyramid(view.opacity).sample(self.to_view, self.shape) / 255
            # A leak may show anything through the rest.
            self._inside *= opacity > _LEAST_OPACITY * opacity.max()
        chroma = cv2.cvtColor(view.rgb, cv2.COLOR_RGB2YCrCb)[..., 1:]
        red, blue = cv2.split(Pyramid(chroma).sample(self.to_view, self.shape) - 128)
        self._luma = view.luma.sample(self.to_view, self.shape, cv2.INTER_LANCZOS4)
        self._host = Host(self._luma, red, blue, opacity=opacity)

    def subtract_from(self, leak: Pyramid, view_to_leak: Warp) -> PictureResidual:
        """With the residual of the whole frame too, if the alignment is nearly that.

        An attempt at removal moves nothing, but it spoils the detail by which a smooth picture is
        aligned. The alignment then drifts by a tile or so, which is enough to lose a faint mark.
        """
        residual = self.subtract_as_aligned(leak, view_to_leak)
        if frame := self._whole_frame(leak.shape, view_to_leak):
            return replace(residual, whole_frame=self.subtract_as_aligned(leak, frame))
        return residual

    def subtract_as_aligned(self, leak: Pyramid, view_to_leak: Warp) -> PictureResidual:
        to_leak = view_to_leak @ self.to_view
        samples = to_leak.sample(leak, self.shape, cv2.INTER_LANCZOS4)
        rest = self._host.subtract_from(samples, to_leak.covers(leak, self.shape) * self._inside)
        difference = geometry.resized(samples - self._luma, self._tiles)
        return PictureResidual(rest.evidence, rest.precision, difference)

    def _whole_frame(self, leak: Shape, near: Warp) -> Warp | None:
        """The map from corners to corners, in whichever way the leak is turned or mirrored."""
        own, corners = geometry.corners(self._view_shape), geometry.corners(leak)
        distances = np.linalg.norm(geometry.apply(near.matrix, own)[:, None] - corners, axis=2)
        tile = self._tile_in_view * near.magnification(self._view_shape)
        nearest, drift = distances.argmin(axis=1), distances.min(axis=1).max() / tile
        is_same = drift < _HARMLESS_DRIFT and near.field is None
        if is_same or drift > _MOST_DRIFT or len(set(nearest)) < 4:
            return None
        return Warp(geometry.between(own, corners[nearest]))
