"""A picture as it is seen: upright, 8-bit RGB on white, and small enough to analyse quickly."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from leaktrace.media.picture import formats, geometry
from leaktrace.media.picture.formats import jpeg
from leaktrace.media.picture.formats.raster import Pixels, Raster, with_channel_axis
from leaktrace.media.picture.geometry import Matrix, Plane, Pyramid, Shape

_MOST_PIXELS = 4_200_000
# For each Exif orientation: transpose, then flip left-right, then flip top-bottom.
_TURNS = {1: "", 2: "x", 3: "xy", 4: "y", 5: "t", 6: "tx", 7: "txy", 8: "ty"}


@dataclass(frozen=True)
class View:
    rgb: Pixels
    opacity: Pixels | None
    from_stored: Matrix
    """From the pixels as the file stores them to this view's."""
    stored_shape: Shape

    @property
    def shape(self) -> Shape:
        return geometry.shape_of(self.rgb)

    @property
    def reduction(self) -> float:
        return 1 / geometry.magnification(self.from_stored, self.stored_shape)

    @cached_property
    def luma(self) -> Pyramid:
        return Pyramid(cv2.cvtColor(self.rgb.astype(np.float32), cv2.COLOR_RGB2GRAY))

    def grey(self, pixels: float) -> Plane:
        """The whole view's brightness in about so many pixels."""
        shape = geometry.fitted(self.shape, pixels)
        return self.luma.sample(geometry.stretching(shape, self.shape), shape)


def open_view(path: Path) -> View:
    is_jpeg = formats.format_of(path) == "jpeg"
    with formats.decoding(path):
        return view_of_jpeg(path) if is_jpeg else view_of(formats.read_raster(path))


def view_of_rgb(rgb: Pixels, orientation: int = 1) -> View:
    return view_of(Raster(rgb, colours=3, encode=None, orientation=orientation))


def view_of_jpeg(path: Path) -> View:
    raster, reduction, (width, height) = jpeg.read_reduced(path, _MOST_PIXELS)
    return view_of(raster, reduction, (height, width))


def view_of(raster: Raster, reduction: int = 1, stored_shape: Shape | None = None) -> View:
    """`reduction` is the factor by which a decoder has already shrunk a `stored_shape`."""
    pixels = raster.pixels
    stored_shape = stored_shape or geometry.shape_of(pixels)
    factor = 1
    while pixels.shape[0] * pixels.shape[1] > _MOST_PIXELS * factor**2:
        factor *= 2
    # Colour under transparent pixels must not bleed, so it is flattened before it is reduced.
    rows = 64 * factor
    strips = (pixels[start : start + rows] for start in range(0, len(pixels), rows))
    seen = np.concatenate([_reduced(_on_white(strip, raster), factor) for strip in strips])

    matrix = geometry.scaling(1 / (reduction * factor))
    for turn in _TURNS[raster.orientation]:
        if turn == "t":
            seen, step = seen.swapaxes(0, 1), [[0, 1, 0], [1, 0, 0]]
        elif turn == "x":
            seen, step = seen[:, ::-1], [[-1, 0, seen.shape[1] - 1], [0, 1, 0]]
        else:
            seen, step = seen[::-1], [[1, 0, 0], [0, -1, seen.shape[0] - 1]]
        matrix = np.array([*step, [0, 0, 1]]) @ matrix
    translucent = seen.shape[2] == 4 and seen[..., 3].min() < 255
    opacity = np.ascontiguousarray(seen[..., 3]) if translucent else None
    return View(np.ascontiguousarray(seen[..., :3]), opacity, matrix, stored_shape)


def _on_white(pixels: Pixels, raster: Raster) -> Pixels:
    """8-bit RGB, followed by opacity if there is any."""
    if pixels.dtype == np.uint16:
        pixels = with_channel_axis(cv2.convertScaleAbs(pixels, alpha=1 / 257))
    colour = pixels[..., : raster.colours]
    colour = 255 - colour if raster.inked else colour
    if raster.colours == 4:
        colour = cv2.multiply(colour[..., :3], colour[..., 3:].repeat(3, axis=2), scale=1 / 255)
    elif raster.colours == 1:
        colour = colour.repeat(3, axis=2)
    if raster.alpha is None:
        return colour
    alpha = cv2.merge([pixels[..., raster.alpha]] * 3)
    if not raster.premultiplied:
        colour = cv2.multiply(colour, alpha, scale=1 / 255)
    return np.dstack([cv2.add(colour, 255 - alpha), alpha[..., 0]])


def _reduced(pixels: Pixels, factor: int) -> Pixels:
    if factor == 1:
        return pixels
    below, right = -pixels.shape[0] % factor, -pixels.shape[1] % factor
    padded = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE)
    return cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
