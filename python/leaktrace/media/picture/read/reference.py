"""A picture's original on the grid of its mark, ready to be subtracted from a leak."""

import cv2

from leaktrace.media.imaging.geometry import Pyramid
from leaktrace.media.imaging.registration.warp import Warp
from leaktrace.media.imaging.residual import Host, TileResidual
from leaktrace.media.imaging.view import View
from leaktrace.media.picture.layout import PictureLayout

_LEAST_OPACITY = 0.5


class Reference:
    """The original on its layout's grid, at two samples a tile."""

    def __init__(self, view: View, layout: PictureLayout) -> None:
        self.shape = (2 * layout.tiles[0], 2 * layout.tiles[1])
        self.to_view = view.from_stored @ layout.to_stored(samples_per_tile=2)
        self._inside = view.luma.covers(self.to_view, self.shape)
        opacity = None
        if view.opacity is not None:
            opacity = Pyramid(view.opacity).sample(self.to_view, self.shape) / 255
            # A leak may show anything through the rest.
            self._inside *= opacity > _LEAST_OPACITY * opacity.max()
        chroma = cv2.cvtColor(view.rgb, cv2.COLOR_RGB2YCrCb)[..., 1:]
        red, blue = cv2.split(Pyramid(chroma).sample(self.to_view, self.shape) - 128)
        luma = view.luma.sample(self.to_view, self.shape, cv2.INTER_LANCZOS4)
        self._host = Host(luma, red, blue, opacity=opacity)

    def subtract_from(self, leak: Pyramid, view_to_leak: Warp) -> TileResidual:
        to_leak = view_to_leak @ self.to_view
        samples = to_leak.sample(leak, self.shape, cv2.INTER_LANCZOS4)
        return self._host.subtract_from(samples, to_leak.covers(leak, self.shape) * self._inside)
