"""Finding a frame that was cropped to another shape, such as 9:16, by sliding it over fingerprints.

Landmarks find most crops. In a dark scene they have few features, a narrow crop keeps a third of
those, and bright captions outweigh them. But such a crop keeps the frame's height, or nearly, so
only its place along the width is unknown, and every place can be tried against every moment.
"""

import math
from functools import cached_property
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Matrix, Plane, Pyramid, Shape, blurred
from leaktrace.media.video.index import FINGERPRINT, FilmIndex, fingerprint_detail

# Shares of the frame's height that a crop may keep, about its middle.
_ZOOMS = (1.0, 0.9, 0.8)
# A crop keeps between these shares of the width. Outlines find wider ones.
_KEPT = (0.2, 0.85)
# Of a place with a fingerprint. A long film is tried at fewer zooms, and then at fewer moments.
_MOST_COMPARISONS = 1_000_000
_PIXELS = 60_000
# A caption's strokes span this many grey levels, and so many times what most of the frame does.
_STROKE_LEVELS, _STROKE_RATIO = 70, 8
_MOST_CAPTIONED = 0.5


class Crop(NamedTuple):
    matrix: Matrix
    """From the film's stored pixels to the picture's."""
    likeness: float
    time: float


class _Places(NamedTuple):
    """The picture as the fingerprint that it would give at each place, at one zoom."""

    fingerprints: Plane
    shown: Plane
    to_picture: list[Matrix]


class CropSearch:
    def __init__(self, picture: Pyramid) -> None:
        self._picture = picture
        self._places: dict[tuple[float, float], _Places] = {}

    def best(self, index: FilmIndex) -> Crop | None:
        """None unless the picture is much narrower than the film, or much flatter."""
        shares = np.divide(self._picture.shape, index.shape)
        shares /= shares.max()
        if not _KEPT[0] < shares.min() < _KEPT[1]:
            return None
        found, spare = list[Crop](), _MOST_COMPARISONS
        for zoom in _ZOOMS:
            places = self._at(*(zoom * shares * FINGERPRINT))
            comparisons = len(places.to_picture) * len(index.fingerprints)
            if (spare := spare - comparisons) < 0 and found:
                break
            every = math.ceil(comparisons / _MOST_COMPARISONS)
            scores = index.likenesses(places.fingerprints, places.shown, every)
            place, moment = divmod(int(scores.argmax()), scores.shape[1])
            matrix = places.to_picture[place] @ geometry.stretching(index.shape, FINGERPRINT)
            found.append(Crop(matrix, float(scores.max()), float(index.times[moment * every])))
        return max(found, key=lambda crop: crop.likeness)

    def _at(self, height: float, width: float) -> _Places:
        """For a crop of this size, in a fingerprint's pixels."""
        if (height, width) not in self._places:
            self._places[height, width] = self._slid(height, width)
        return self._places[height, width]

    def _slid(self, height: float, width: float) -> _Places:
        shape = int(height + 1e-6), int(width + 1e-6)
        rows, columns = self._picture.shape
        to_picture = geometry.scaling(columns / width, rows / height)
        part = np.dstack(self._fingerprint(to_picture, shape))
        slack = np.subtract(FINGERPRINT, (height, width))
        tops, lefts = (
            np.linspace(0, side, round(2 * side) + 1) if side == slack.max() else [side / 2]
            for side in slack
        )
        mirror = np.array([[-1, 0, width - 1], [0, 1, 0], [0, 0, 1]])
        maps = [
            flip @ geometry.shifting(-left, -top)
            for flip, top, left in product((np.eye(3), mirror), tops, lefts)
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        slid = np.stack([cv2.warpAffine(part, m[:2], FINGERPRINT[::-1], flags=flags) for m in maps])
        shown = (slid[..., 1] > 0.7).astype(np.float32)
        return _Places(slid[..., 0].copy(), shown, [to_picture @ each for each in maps])

    def _fingerprint(self, to_picture: Matrix, shape: Shape) -> tuple[Plane, Plane]:
        """With the share of each of its pixels that no caption covers."""
        clear, grey, to_small = self._uncaptioned
        shown, sums = (each.sample(to_small @ to_picture, shape) for each in (clear, grey))
        shading = blurred(sums, 1.5) / (blurred(shown, 1.5) + 1e-6)
        return fingerprint_detail(sums + (1 - shown) * shading), shown

    @cached_property
    def _uncaptioned(self) -> tuple[Pyramid, Pyramid, Matrix]:
        """Where there is no caption, the picture there, and the map to both."""
        shape = geometry.fitted(self._picture.shape, _PIXELS)
        to_picture = geometry.stretching(shape, self._picture.shape)
        grey = self._picture.sample(to_picture, shape)
        span = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        strokes = span > max(_STROKE_LEVELS, _STROKE_RATIO * float(np.quantile(span, 0.7)))
        captions = cv2.dilate(strokes.astype(np.float32), np.ones((7, 7), np.uint8))
        clear = 1 - captions * (captions.mean() < _MOST_CAPTIONED)
        return Pyramid(clear), Pyramid(grey * clear), geometry.inverse(to_picture)
