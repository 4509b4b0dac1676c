"""Works pasted into a larger picture, too small for a search of the whole to see."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Self

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.descriptor import THUMBNAIL_PIXELS, Descriptor
from leaktrace.media.imaging.geometry import Matrix, Plane, Pyramid
from leaktrace.media.imaging.raster import Raster
from leaktrace.media.imaging.registration import features, matches
from leaktrace.media.imaging.registration.alignment import refine
from leaktrace.media.imaging.registration.sliding import least_part, places
from leaktrace.media.imaging.view import View, view_of, view_of_rgb
from leaktrace.media.protocol import Reading

# A picture is scanned at half size, or at this many pixels if that is less.
_MOST_SCANNED_PIXELS = 6_500_000
_TILE_SIDE, _TILE_OVERLAP, _TILE_FEATURES = 700, 60, 2500
_MOST_MISSES = 8
_LEAST_AGREEMENT = 0.3
_MARGIN = 0.1
# In a tile of this side, `places` finds parts of 70 × 50 pixels. Smaller ones name nobody.
_SLIDING_SIDE = 1500

Box = Matrix
"""The top left and bottom right corners, as (x, y) in the pixels as decoded."""


class Canvas:
    """A picture whose parts are cut out, to be read as leaks of their own."""

    def __init__(self, decode: Callable[[], Raster], look: Callable[[], View]) -> None:
        """Each is called only if it is needed: for all the pixels, and for a view of the whole."""
        self._decode, self._look = decode, look

    @classmethod
    def of_view(cls, view: View) -> Self:
        return cls(lambda: Raster(view.rgb, colours=3, encode=None), lambda: view_of_rgb(view.rgb))

    @cached_property
    def _raster(self) -> Raster:
        return self._decode()

    @cached_property
    def _size(self) -> Matrix:
        return np.array(self._raster.pixels.shape[1::-1])

    @cached_property
    def _whole(self) -> View:
        return self._look()

    def insets(
        self, descriptors: Sequence[Descriptor], read: Collection[int], owners: Sequence[int] = ()
    ) -> Iterator[tuple[int, View]]:
        """Each place where a work appears. Those already `read` count only where they are small.

        Descriptors with the same one of `owners` are of one work, and give each place once.
        """
        seen: dict[int, list[Box]] = {}
        for tile, pixels in self._tiles():
            view = self._view(tile)
            to_canvas = geometry.shifting(*tile[0]) @ geometry.inverse(view.from_stored)
            index = features.FeatureIndex(features.detect(view, pixels, _TILE_FEATURES))
            misses = 0
            for number in _by_votes(descriptors, index):
                work, shown = descriptors[number], False
                boxes = seen.setdefault(owners[number] if owners else number, [])
                matched, found = index.match(work.features["code"])
                for guess in matches.from_matches(work.features[matched], index, found, work.shape):
                    box = self._around(
                        geometry.apply(to_canvas @ guess, geometry.corners(work.shape))
                    )
                    large = number in read and 4 * _area(box) > self._size.prod()
                    if large or any(_same(box, other) for other in boxes):
                        shown = True
                    elif _agrees(work, view, guess):
                        shown = True
                        boxes.append(box)
                        yield number, self._view(box)
                if (misses := 0 if shown else misses + 1) == _MOST_MISSES:
                    break

    def part_shown(self, reading: Reading) -> View:
        """The part that a leak shows, given its reading against this picture."""
        left, top, width, height = cv2.boundingRect(reading.aligned[..., 3].copy())
        corners = geometry.corners((height, width)) + np.array([left, top])
        to_whole = geometry.stretching(geometry.shape_of(reading.aligned), self._whole.shape)
        return self._view(self._box_of(geometry.apply(to_whole, corners)))

    def parts_like(self, leak: Sequence[Pyramid], least_pixels: float) -> Iterator[View]:
        """The parts that look like a leak, given its `guises`. Smaller parts need not be found."""
        seen: list[Box] = []
        for box in self._boxes_like(leak, least_pixels):
            if not any(_same(box, other) for other in seen):
                seen.append(box)
                yield self._view(box)

    def _boxes_like(self, leak: Sequence[Pyramid], least_pixels: float) -> Iterator[Box]:
        for guise in leak:
            yield from map(self._box_of, places(guise, self._whole.luma))
        shape = self._whole.stored_shape
        if least_part(shape) <= max(least_pixels, least_part((_SLIDING_SIDE,) * 2)):
            return
        overlap = min(1.6 * math.sqrt(least_part(shape)), _SLIDING_SIDE / 2)
        # Any part that was too small to be found above lies whole in one of these tiles.
        for tile in self._grid(_SLIDING_SIDE - overlap, overlap):
            view = self._view(tile)
            to_canvas = geometry.shifting(*tile[0]) @ geometry.inverse(view.from_stored)
            for corners in (each for guise in leak for each in places(guise, view.luma)):
                yield self._bounding(geometry.apply(to_canvas, corners))

    def _box_of(self, points: Matrix) -> Box:
        """Around points of the whole, upright view."""
        decoded = geometry.stretching(
            self._whole.stored_shape, geometry.shape_of(self._raster.pixels)
        )
        to_canvas = decoded @ geometry.inverse(self._whole.from_stored)
        return self._bounding(geometry.apply(to_canvas, points))

    def _bounding(self, points: Matrix) -> Box:
        return self._clipped(np.array([points.min(axis=0), points.max(axis=0)]) + 0.5)

    def _tiles(self) -> Iterator[tuple[Box, int]]:
        """Overlapping tiles, each with the number of pixels at which to scan it."""
        pixels = int(self._size.prod())
        reduction = max(min(2, math.sqrt(pixels) / _TILE_SIDE), 1)
        reduction = max(reduction, math.sqrt(pixels / _MOST_SCANNED_PIXELS))
        for box in self._grid(_TILE_SIDE * reduction, _TILE_OVERLAP * reduction):
            if np.ptp(box, axis=0).min() >= 16 * reduction:
                yield box, round(_area(box) / reduction**2)

    def _grid(self, step: float, overlap: float) -> Iterator[Box]:
        """Overlapping tiles that cover the picture, at most `step` apart."""
        counts = np.ceil((self._size - overlap) / step).clip(1).astype(int)
        steps = (self._size - overlap) / counts
        for place in product(*map(range, counts)):
            yield self._clipped(np.array([steps * place, steps * place + steps + overlap]))

    def _around(self, points: Matrix) -> Box:
        margin = _MARGIN * np.ptp(points, axis=0) + 8
        return self._clipped(np.array([points.min(axis=0) - margin, points.max(axis=0) + margin]))

    def _clipped(self, box: Box) -> Box:
        return np.asarray(np.rint(box).clip([[0], [1]], [self._size - 1, self._size]))

    def _view(self, box: Box) -> View:
        left, top, right, bottom = box.astype(int).ravel()
        right, bottom = max(right, left + 1), max(bottom, top + 1)
        pixels = self._raster.pixels[top:bottom, left:right]
        return view_of(replace(self._raster, pixels=pixels, reduced_from=None))


def guises(leak: View | None, reading: Reading) -> list[Pyramid]:
    """A leak as it is, and straightened and trimmed to the work that it was read against."""
    left, top, width, height = cv2.boundingRect(reading.aligned[..., 3].copy())
    as_it_is = [leak.luma] if leak else []
    if not width:
        return as_it_is
    shown = reading.original_preview[top : top + height, left : left + width]
    straight = Pyramid(cv2.cvtColor(shown.astype(np.float32), cv2.COLOR_RGB2GRAY))
    return [straight, *as_it_is]


def least_source_pixels(reading: Reading) -> float:
    """How many pixels a leak's source must have had, judging by the original's detail in it.

    Enlarging a small picture does not bring back the original's finer detail, so a leak that has
    that detail did not come from a small part of a poster, and those need not be searched for. Of
    the finest octave that it has, only a sixteenth of the pixels are counted, since sharpening
    can restore some of it.
    """
    left, top, width, height = cv2.boundingRect(reading.aligned[..., 3].copy())
    part = np.s_[top : top + height, left : left + width]
    if min(width, height) < 32:
        return 0
    leak, original = (
        cv2.cvtColor(np.ascontiguousarray(image[part][..., :3]), cv2.COLOR_RGB2GRAY).astype("f4")
        for image in (reading.aligned, reading.original_preview)
    )
    while min(leak.shape) >= 32:
        ours, theirs = _finest_octave(leak), _finest_octave(original)
        if ours @ theirs > 0.6 * max(ours @ ours, theirs @ theirs):
            return leak.size / 16
        leak, original = cv2.pyrDown(leak), cv2.pyrDown(original)
    return 0


def _finest_octave(image: Plane) -> Plane:
    for _ in range(3):  # Once would let much of a smooth picture's coarse detail through.
        image = image - cv2.pyrUp(cv2.pyrDown(image), dstsize=image.shape[::-1])
    return image[8:-8, 8:-8].ravel()


def _by_votes(works: Sequence[Descriptor], index: features.FeatureIndex) -> list[int]:
    """The works with enough matches that agree on turn and scale, those with most first."""
    if not index.count:
        return []
    votes = matches.votes([work.features for work in works], index)
    order = np.argsort(-votes, kind="stable")
    return list(order[votes[order] >= matches.LEAST_MATCHES].tolist())


def _agrees(work: Descriptor, view: View, guess: Matrix) -> bool:
    start = guess @ geometry.stretching(geometry.shape_of(work.thumbnail), work.shape)
    fit = refine(Pyramid(work.thumbnail), view.luma, start, THUMBNAIL_PIXELS)
    return fit is not None and fit.agreement >= _LEAST_AGREEMENT


def _area(box: Box) -> float:
    return float((box[1] - box[0]).clip(0).prod())


def _same(one: Box, other: Box) -> bool:
    shared = np.array([np.maximum(one[0], other[0]), np.minimum(one[1], other[1])])
    return _area(shared) > 0.6 * max(_area(one), _area(other))
