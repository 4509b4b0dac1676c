"""Putting the mark on a frame that may have only 255 colours.

Adding the mark and taking the nearest colour would undo it, since it is smaller than the steps of
a palette. Instead, each colour is given a slightly lighter and a slightly darker partner, and just
enough pixels are switched to them to move the local mean as far as the mark asks. That is ordered
dithering. Every other pixel keeps its colour exactly.
"""

from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from leaktrace.media.imaging.geometry import Plane, Shape
from leaktrace.media.imaging.raster import Pixels
from leaktrace.media.picture.formats.palette import LUMA, shades_of
from leaktrace.media.video.formats.gif import CLEAR

# From RGB to video's luma, in which marks are given, and which spans 219 levels.
_LUMA = LUMA.astype(np.float32) * np.float32(219 / 255)
# Spare places in the palette go to shades this far from the commonest colours.
_SHADES = (3, -3)
# In levels of luma. A smaller step could not carry the mark even if every pixel took it.
_LEAST_STEP = 1.5
# The root mean square over red, green and blue. A partner that is further would show as specks.
_FURTHEST = 20
# The plastic number, whose inverse powers spread thresholds evenly without a visible grid.
_PLASTIC = 1.324717957244746


class Paletted:
    """One frame, ready to take any mark."""

    def __init__(self, rgba: Pixels) -> None:
        opaque = rgba[..., 3] > 0
        colours, found = _reduced(rgba[opaque][:, :3])
        shades = shades_of(colours, np.bincount(found, minlength=len(colours)), _SHADES)
        colours = np.concatenate([colours, shades])[:CLEAR]
        self.palette = np.full((256, 3), 255, np.uint8)
        self.palette[: len(colours)] = colours
        self._indexes = np.full(opaque.shape, CLEAR, np.uint8)
        self._indexes[opaque] = found
        thresholds = _thresholds(opaque.shape)
        self._switches = [
            (sign, partners[self._indexes], steps[self._indexes] * thresholds)
            for sign in (1, -1)
            for partners, steps in [_partners(colours, sign)]
        ]

    def marked(self, marks: Plane) -> Iterator[Pixels]:
        """The index of each pixel's colour, for each of `marks`."""
        for mark in marks:
            field = cv2.resize(mark, self._indexes.shape[::-1], interpolation=cv2.INTER_LINEAR)
            indexes = self._indexes.copy()
            for sign, partners, least in self._switches:
                np.copyto(indexes, partners, where=sign * field > least)
            yield indexes


def _reduced(pixels: Pixels) -> tuple[Pixels, NDArray[np.intp]]:
    """At most 255 colours for a list of pixels, and which of them each pixel takes."""
    packed = pixels.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)
    _, firsts, found, counts = np.unique(
        packed, return_index=True, return_inverse=True, return_counts=True
    )
    colours = pixels[firsts]
    if len(colours) == CLEAR + 1:  # A full palette gives up only its rarest colour.
        kept = np.delete(colours, counts.argmin(), axis=0)
        distances = np.square(colours[:, None].astype(int) - kept).sum(axis=2)
        return kept, distances.argmin(axis=1)[found]
    if len(colours) > CLEAR:  # Frames with palettes of their own are laid over each other.
        image = Image.fromarray(pixels[None]).quantize(CLEAR)
        colours = np.array(image.getpalette(), np.uint8).reshape(-1, 3)[:CLEAR]
        return colours, np.asarray(image)[0].astype(np.intp)
    return colours, found


def _partners(colours: Pixels, sign: int) -> tuple[Pixels, Plane]:
    """For each index, the lighter (1) or darker (-1) colour that moves luma at the least error.

    Also the step in luma to it. An index that has no such colour is its own partner.
    """
    partners, steps = np.arange(256, dtype=np.uint8), np.ones(256, np.float32)
    if len(colours):
        changes = colours.astype(np.float32) - colours[:, None]
        gains, errors = sign * changes @ _LUMA, np.square(changes).mean(axis=2)
        usable = (gains >= _LEAST_STEP) & (errors <= _FURTHEST**2)
        best = np.where(usable, errors / gains.clip(_LEAST_STEP), np.inf).argmin(axis=1)
        rows = np.flatnonzero(usable.any(axis=1))
        partners[rows], steps[rows] = best[rows], gains[rows, best[rows]]
    return partners, steps


@lru_cache(4)
def _thresholds(shape: Shape) -> Plane:
    """From 0 to 1. They are the same in every frame, so that a still part does not shimmer."""
    rows, columns = np.indices(shape)
    return np.asarray((0.5 + columns / _PLASTIC + rows / _PLASTIC**2) % 1, np.float32)
